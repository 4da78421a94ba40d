/* Times and durations from text. */
#include "formats.h"

typedef struct {
    int32_t year, month, day, hour, minute, second, nanos;
    int32_t offset, has_offset;
} fields;

/* Z, or a sign and hours, minutes and seconds, with colons or without. */
static int take_offset(cursor *text, fields *found, int needs_minutes) {
    found->has_offset = 1;
    if (accept(text, 'Z')) return 1;
    int sign = accept(text, '-') ? -1 : accept(text, '+');
    int32_t parts[3] = {sign ? take_digits(text, 2) : -1, needs_minutes ? -1 : 0, 0};
    int has_colons = text->at < text->end && *text->at == ':';
    for (int k = 1; k < 3 && (has_colons ? accept(text, ':') : sees_digit(text)); k++) parts[k] = take_digits(text, 2);
    found->offset = sign * (3600 * parts[0] + 60 * parts[1] + parts[2]);
    return (uint32_t)parts[0] < 24 && (uint32_t)parts[1] < 60 && (uint32_t)parts[2] < 60;
}

/* HH:MM, and then perhaps :SS and a fraction. */
TV_INLINE int take_clock(cursor *text, fields *found) {
    found->hour = take_digits(text, 2);
    found->minute = accept(text, ':') ? take_digits(text, 2) : -1;
    if (accept(text, ':')) {
        found->second = take_digits(text, 2);
        if (accept(text, '.') || accept(text, ',')) found->nanos = take_fraction(text, PTRDIFF_MAX);
    }
    return (found->hour | found->minute | found->second) >= 0 && found->nanos != NO_FRACTION;
}

TV_INLINE int ticks_of(const frame *zone, int64_t per_second, const fields *found, int64_t *result, tv_context *context) {
    const int32_t tick = NANOS_IN_SECOND / per_second;
    if (!is_day(found->year, found->month, found->day)) return refuse(context, found->year ? NO_SUCH_DAY : BEYOND_DATES);
    if (found->hour > 23 || found->minute > 59 || found->second > 59) return refuse(context, NO_SUCH_TIME);
    if (found->nanos == TOO_FINE || found->nanos % tick) return refuse(context, LOSES_DIGITS);
    if (found->has_offset && !zone->is_zoned)
        return refuse(context, "it has an offset from UTC, so its type needs a zone, as in datetime(us, 'UTC')");
    int64_t days = days_of((civil){found->year, found->month, found->day});
    int64_t second = days * SECONDS_IN_DAY + found->hour * 3600 + found->minute * 60 + found->second - found->offset;
    __int128 ticks = (__int128)second * per_second + found->nanos / tick;
    if (ticks != (int64_t)ticks) return TV_FAIL_RANGE;
    if (zone->is_zoned && !found->has_offset) return instant_of(zone, per_second, ticks, 0, (choices){0}, result, context);
    *result = (int64_t)ticks;
    return ticks < zone->low || ticks > zone->high ? TV_FAIL_RANGE : TV_OK;
}

TV_INLINE int take_iso(cursor text, fields *found) {
    const char *at = text.at;
    if (text.end - at < 10 || at[4] != '-' || at[7] != '-') return 0;
    found->year = read_digits(at, 4), found->month = read_digits(at + 5, 2), found->day = read_digits(at + 8, 2);
    text.at += 10;
    if (accept(&text, 'T') || accept(&text, ' ')) {
        if (!take_clock(&text, found)) return 0;
        if (text.at < text.end && (accept(&text, ' '), !take_offset(&text, found, 0))) return 0;
    }
    return text.at == text.end && (found->year | found->month | found->day) >= 0;
}

TV_KERNEL(parse_ticks) {
    const frame *zone = params;
    const tv_ref *texts = in[0];
    int64_t *result = out;
    FOR_UNIT(zone->per_second, for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        if (!IS_LIVE(i)) continue;
        fields found = {0};
        if (!take_iso(trimmed(texts[i]), &found)) return refuse(context, "a datetime is written as YYYY-MM-DDTHH:MM:SS");
        int failure = ticks_of(zone, PER_SECOND, &found, result + i, context);
        if (failure) return failure;
    })
    return TV_OK;
}

TV_KERNEL(parse_clock) {
    static const frame ANY = {.low = INT64_MIN, .high = INT64_MAX};
    const tv_ref *texts = in[0];
    int64_t *result = out;
    for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        if (!IS_LIVE(i)) continue;
        fields found = {1970, 1, 1};
        cursor text = trimmed(texts[i]);
        if (!take_clock(&text, &found) || text.at != text.end) return refuse(context, "a time is written as HH:MM:SS");
        int failure = ticks_of(&ANY, 1000000, &found, result + i, context);
        if (failure) return failure;
    }
    return TV_OK;
}

TV_INLINE char lower(char byte) { return byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte; }

/* As many digits, up to `width`, as keep the number within `most`. */
TV_INLINE int32_t take_number(cursor *text, int width, int32_t most) {
    int32_t number = 0;
    if (!sees_digit(text)) return -1;
    for (; width && sees_digit(text) && 10 * number + (*text->at - '0') <= most; width--)
        number = 10 * number + (*text->at++ - '0');
    return number;
}

/* Which of the names comes next, each cut to `most` letters; or -1. */
static int32_t take_name(cursor *text, const char (*names)[10], int count, int most) {
    for (int index = 0; index < count; index++) {
        int at = 0;
        while (at < most && names[index][at] && at < text->end - text->at && lower(text->at[at]) == lower(names[index][at])) at++;
        if (at == most || !names[index][at]) return text->at += at, index;
    }
    return -1;
}

/* As Python's `strptime` reads it, but that a number never gives back a digit to what follows. */
static int take_format(cursor text, const format *form, fields *found) {
    static const char HALVES[2][10] = {"AM", "PM"};
    int32_t dial = -1, half = 0, ordinal = -1;
    for (const step *next = form->step; next < form->step + form->steps; next++) {
        int32_t got = 0;
        switch (next->letter) {
            case 'Y': got = found->year = take_digits(&text, 4); break;
            case 'y': got = take_digits(&text, 2), found->year = got + (got < 69 ? 2000 : 1900); break;
            case 'm': got = found->month = take_number(&text, 2, 12); break;
            case 'd': got = found->day = take_number(&text, 2 - accept(&text, ' '), 31); break;
            case 'H': got = found->hour = take_number(&text, 2, 23); break;
            case 'I': got = (dial = take_number(&text, 2, 12)) - 1; break;
            case 'M': got = found->minute = take_number(&text, 2, 59); break;
            case 'S': got = found->second = take_number(&text, 2, 61); break;
            case 'f': got = found->nanos = take_fraction(&text, 6); break;
            case 'j': got = (ordinal = take_number(&text, 3, 366)) - 1; break;
            case 'a': case 'A': got = take_name(&text, WEEKDAYS, 7, next->letter == 'a' ? 3 : 9); break;
            case 'b': case 'B': got = take_name(&text, MONTHS, 12, next->letter == 'b' ? 3 : 9), found->month = got + 1; break;
            case 'p': got = half = take_name(&text, HALVES, 2, 2); break;
            case 'z': got = take_offset(&text, found, 1) - 1; break;
            case SPACES:
                for (got = -1; text.at < text.end && is_space(*text.at); text.at++) got = 0;
                break;
            default: got = text.at < text.end && lower(*text.at++) == lower(next->byte) ? 0 : -1;
        }
        if (got < 0) return 0;
    }
    if (dial > 0) found->hour = dial % 12 + 12 * half;
    if (ordinal > 0 && found->year) {
        civil date = civil_of(days_of((civil){found->year, 1, 1}) + ordinal - 1);
        found->month = date.month, found->day = date.year == found->year ? date.day : 0;
    }
    return text.at == text.end;
}

/* For text that is the format's head and nothing more, with every number at its full width. */
TV_INLINE int take_head(const char *text, const format *form, const uint8_t *places, fields *found) {
    const char *head = head_of(form), *slack = head + form->head;
    uint8_t is_bad = 0;
    for (int32_t at = 0; at < form->head; at++) is_bad |= (uint8_t)(text[at] - head[at]) > (uint8_t)slack[at];
    if (places[0] != UINT8_MAX) found->year = read_digits(text + places[0], 4);
#define PAIR(k, field) if (places[k] != UINT8_MAX) found->field = 10 * text[places[k]] + text[places[k] + 1] - 11 * '0'
    PAIR(1, month); PAIR(2, day); PAIR(3, hour); PAIR(4, minute); PAIR(5, second);
    return !is_bad;
}

TV_KERNEL(read_ticks) {
    static const char LETTERS[] = "YmdHMS";
    static const fields DEFAULTS = {1900, 1, 1};
    const frame *zone = params;
    const format *form = after_frame(zone);
    const tv_ref *texts = in[0];
    int64_t *result = out;
    uint8_t places[6];
    memset(places, UINT8_MAX, sizeof places);
    for (const step *slot = slots_of(form); slot < slots_of(form) + form->slots; slot++)
        places[strchr(LETTERS, slot->letter) - LETTERS] = slot->byte;
    ptrdiff_t usual = form->first_after_head == form->steps ? form->head : -1;
    for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        if (!IS_LIVE(i)) continue;
        fields found = DEFAULTS;
        if (texts[i].size != usual || !take_head(texts[i].data, form, places, &found)) {
            fields slowly = DEFAULTS;
            cursor text = {texts[i].data, texts[i].size ? texts[i].data + texts[i].size : texts[i].data};
            if (!take_format(text, form, &slowly)) return refuse(context, "the text does not fit the format");
            found = slowly;
        }
        int failure = ticks_of(zone, 1000000, &found, result + i, context);
        if (failure) return failure;
    }
    return TV_OK;
}

/* Weeks, days, and after a T hours, minutes and seconds. */
static int take_span(cursor text, int64_t per_second, int64_t most, int64_t *result, tv_context *context) {
    static const char FORM[] = "a timedelta is written as in P2DT3H4M5.6S, without years or months", LETTERS[] = "WDHMS";
    static const int32_t SECONDS[] = {7 * SECONDS_IN_DAY, SECONDS_IN_DAY, 3600, 60, 1};
    int is_negative = accept(&text, '-'), next = 0, end = 2;
    __int128 total = 0;
    if (!is_negative) accept(&text, '+');
    if (!accept(&text, 'P')) return refuse(context, FORM);
    do {
        if (end == 2 && accept(&text, 'T')) next = 2, end = 5;
        if (!sees_digit(&text)) return refuse(context, FORM);
        int64_t count = 0;
        for (; sees_digit(&text); text.at++) count = count < INT64_MAX / 100 ? 10 * count + (*text.at - '0') : count;
        int has_fraction = accept(&text, '.') || accept(&text, ',');
        int32_t nanos = has_fraction ? take_fraction(&text, PTRDIFF_MAX) : 0, tick = NANOS_IN_SECOND / per_second;
        if (nanos == TOO_FINE) return refuse(context, LOSES_DIGITS);
        while (next < end && !accept(&text, LETTERS[next])) next++;
        if (next == end || nanos == NO_FRACTION || (has_fraction && LETTERS[next] != 'S')) return refuse(context, FORM);
        if (nanos % tick) return refuse(context, LOSES_DIGITS);
        total += (__int128)count * SECONDS[next++] * per_second + nanos / tick;
    } while (text.at < text.end);
    if (total > most) return TV_FAIL_RANGE;
    *result = is_negative ? -(int64_t)total : (int64_t)total;
    return TV_OK;
}

/* The parameters are the ticks in a second, and the greatest size. */
TV_KERNEL(parse_span) {
    const tv_ref *texts = in[0];
    const int64_t *given = params;
    int64_t *result = out;
    for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        int failure = IS_LIVE(i) ? take_span(trimmed(texts[i]), given[0], given[1], result + i, context) : TV_OK;
        if (failure) return failure;
    }
    return TV_OK;
}
