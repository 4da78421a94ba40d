/* Times and durations as text. */
#include "formats.h"

typedef struct {
    int32_t days;
    civil date;
    uint32_t hour, minute, second, nanos;
    const period *period; /* NULL without a zone */
} moment;

static char *write_padded(char *text, int width, uint32_t number, char padding) {
    if (padding == '-') return write_number(text, number);
    char *end = write_digits(text, width, number);
    for (; padding == ' ' && text + 1 < end && *text == '0'; text++) *text = ' ';
    return end;
}

static char *write_name(char *text, const char *name, size_t most) {
    for (; most && *name; most--) *text++ = *name++;
    return text;
}

static char *write_offset(char *text, int32_t offset, int has_colons) {
    uint32_t size = offset < 0 ? -offset : offset;
    *text++ = offset < 0 ? '-' : '+';
    text = write_digits(text, 2, size / 3600);
    if (has_colons) *text++ = ':';
    text = write_digits(text, 2, size / 60 % 60);
    if (has_colons && size % 60) *text++ = ':';
    return size % 60 ? write_digits(text, 2, size % 60) : text;
}

static char *write_step(char *text, step step, const moment *at) {
    uint32_t weekday = weekday_of(at->days);
    switch (step.letter) {
        case 'Y': return write_padded(text, 4, at->date.year, step.byte);
        case 'y': return write_padded(text, 2, at->date.year % 100, step.byte);
        case 'm': return write_padded(text, 2, at->date.month, step.byte);
        case 'd': return write_padded(text, 2, at->date.day, step.byte);
        case 'H': return write_padded(text, 2, at->hour, step.byte);
        case 'I': return write_padded(text, 2, (at->hour + 11) % 12 + 1, step.byte);
        case 'M': return write_padded(text, 2, at->minute, step.byte);
        case 'S': return write_padded(text, 2, at->second, step.byte);
        case 'f': return write_digits(text, 6, at->nanos / 1000);
        case 'j': return write_padded(text, 3, day_in_year(at->days), step.byte);
        case 'G': return write_padded(text, 4, civil_of(thursday_of(at->days)).year, step.byte);
        case 'V': return write_padded(text, 2, iso_week_of(at->days), step.byte);
        case 'U': return write_padded(text, 2, (day_in_year(at->days) + 6 - (weekday + 1) % 7) / 7, step.byte);
        case 'W': return write_padded(text, 2, (day_in_year(at->days) + 6 - weekday) / 7, step.byte);
        case 'u': return write_digits(text, 1, weekday + 1);
        case 'w': return write_digits(text, 1, (weekday + 1) % 7);
        case 'a': case 'A': return write_name(text, WEEKDAYS[weekday], step.letter == 'a' ? 3 : 9);
        case 'b': case 'B': return write_name(text, MONTHS[at->date.month - 1], step.letter == 'b' ? 3 : 9);
        case 'p': return write_name(text, at->hour < 12 ? "AM" : "PM", 2);
        case 'Z': return at->period ? write_name(text, at->period->name, sizeof at->period->name) : text;
        case 'z': case ISO_OFFSET: return at->period ? write_offset(text, at->period->offset, step.letter != 'z') : text;
        case ISO_FRACTION:
            if (!at->nanos) return text;
            *text++ = '.';
            return at->nanos % 1000 ? write_digits(text, 9, at->nanos) : write_digits(text, 6, at->nanos / 1000);
    }
    *text = step.byte;
    return text + 1;
}

enum { ROWS_AT_ONCE = 64 };

/* The head is written a slot at a time over several rows, so that the format is not read again for each. */
TV_KERNEL(format_ticks) {
    const frame *zone = params;
    const format *form = after_frame(zone);
    const size_t longest = form->longest;
    for (size_t start = 0; start < n; start += ROWS_AT_ONCE) {
        const int64_t *ticks = (const int64_t *)in[0] + start;
        tv_ref *result = (tv_ref *)out + start;
        size_t rows = n - start < ROWS_AT_ONCE ? n - start : ROWS_AT_ONCE;
        char *texts = context->allocate(context, longest * rows + 1);
        if (!texts) return TV_FAIL_MEMORY;

        const period *periods[ROWS_AT_ONCE];
        int32_t days[ROWS_AT_ONCE];
        uint32_t seconds[ROWS_AT_ONCE], nanos[ROWS_AT_ONCE];
        FOR_UNIT(zone->per_second, for (size_t i = 0; i < rows; i++) {
            int64_t own = IS_LIVE(start + i) ? ticks[i] : 0, second = floor_divide(own, PER_SECOND);
            periods[i] = zone->is_zoned ? period_at(zone, second) : NULL;
            second += zone->is_zoned ? periods[i]->offset : 0;
            days[i] = floor_divide(second, SECONDS_IN_DAY);
            seconds[i] = floor_remainder(second, SECONDS_IN_DAY);
            nanos[i] = floor_remainder(own, PER_SECOND) * (NANOS_IN_SECOND / PER_SECOND);
        })
        uint32_t years[ROWS_AT_ONCE], months[ROWS_AT_ONCE], dates[ROWS_AT_ONCE], hours[ROWS_AT_ONCE], minutes[ROWS_AT_ONCE];
        for (size_t i = 0; i < rows; i++) {
            civil date = civil_of(days[i]);
            years[i] = date.year, months[i] = date.month, dates[i] = date.day;
            hours[i] = seconds[i] / 3600, minutes[i] = seconds[i] / 60 % 60, seconds[i] %= 60;
        }

        for (size_t i = 0; i < rows; i++) {
            memcpy(texts + i * longest, head_of(form), form->head);
            result[i] = (tv_ref){texts + i * longest, form->head};
        }
        for (const step *slot = slots_of(form); slot < slots_of(form) + form->slots; slot++) {
            char *text = texts + slot->byte, letter = slot->letter;
            const uint32_t *pairs = letter == 'm' ? months : letter == 'd' ? dates : letter == 'H' ? hours
                                  : letter == 'M' ? minutes : seconds;
            if (letter == 'Y')
                for (size_t i = 0; i < rows; i++) write_digits(text + i * longest, 4, years[i]);
            else
                for (size_t i = 0; i < rows; i++) memcpy(text + i * longest, DIGIT_PAIRS + 2 * pairs[i], 2);
        }
        for (size_t i = 0; form->first_after_head < form->steps && i < rows; i++) {
            moment at = {days[i], {years[i], months[i], dates[i]}, hours[i], minutes[i], seconds[i], nanos[i], periods[i]};
            char *end = texts + i * longest + form->head;
            for (int32_t k = form->first_after_head; k < form->steps; k++) end = write_step(end, form->step[k], &at);
            result[i].size = end - result[i].data;
        }
    }
    return TV_OK;
}

static char *write_amount(char *text, uint32_t amount, char letter) {
    if (!amount) return text;
    text = write_number(text, amount);
    *text = letter;
    return text + 1;
}

/* As ISO 8601, with a sign for the whole. The parameter is the ticks in a second. */
TV_KERNEL(spell_span) {
    const size_t longest = sizeof "-P999999999DT23H59M59.999999999S";
    const int64_t *ticks = in[0];
    const uint64_t per_second = *(const int64_t *)params;
    tv_ref *result = out;
    char *text = context->allocate(context, longest * n);
    if (!text) return TV_FAIL_MEMORY;
    for (size_t i = 0; i < n; i++) {
        int64_t own = IS_LIVE(i) ? ticks[i] : 0;
        uint64_t size = own < 0 ? -(uint64_t)own : (uint64_t)own, whole = size / per_second;
        uint32_t seconds = whole % SECONDS_IN_DAY, nanos = size % per_second * (NANOS_IN_SECOND / per_second);
        result[i].data = text;
        if (own < 0) *text++ = '-';
        *text++ = 'P';
        text = write_amount(text, whole / SECONDS_IN_DAY, 'D');
        if (seconds || nanos || !size) *text++ = 'T';
        text = write_amount(write_amount(text, seconds / 3600, 'H'), seconds / 60 % 60, 'M');
        if (seconds % 60 || nanos || !size) {
            text = write_number(text, seconds % 60);
            if (nanos) {
                *text++ = '.';
                for (text = write_digits(text, 9, nanos); text[-1] == '0';) text--;
            }
            *text++ = 'S';
        }
        result[i].size = text - result[i].data;
    }
    return TV_OK;
}
