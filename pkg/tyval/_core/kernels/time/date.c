/* Dates, as days since 1970-01-01 in the Gregorian calendar. */
#include "calendar.h"
#include "digits.h"

enum { DATE_LENGTH = 10 };

#define OF_DAYS(name, value)                  \
    TV_KERNEL(name##_of_days) {               \
        const int32_t *restrict each = in[0]; \
        int32_t *restrict result = out;       \
        for (size_t i = 0; i < n; i++) {      \
            int32_t days = each[i];           \
            result[i] = (int32_t)(value);     \
        }                                     \
        return TV_OK;                         \
    }

OF_DAYS(year, civil_of(days).year)
OF_DAYS(month, civil_of(days).month)
OF_DAYS(day, civil_of(days).day)
OF_DAYS(quarter, ((uint32_t)civil_of(days).month + 2) / 3)
OF_DAYS(weekday, weekday_of(days))
OF_DAYS(isoweekday, weekday_of(days) + 1)
OF_DAYS(day_of_year, day_in_year(days))
OF_DAYS(iso_week, iso_week_of(days))
OF_DAYS(week_start, (uint32_t)days - weekday_of(days))
OF_DAYS(month_start, (uint32_t)days - civil_of(days).day + 1)
OF_DAYS(quarter_start, days_of((civil){civil_of(days).year, ((uint32_t)civil_of(days).month - 1) / 3 * 3 + 1, 1}))
OF_DAYS(year_start, days_of((civil){civil_of(days).year, 1, 1}))

TV_KERNEL(days_of_parts) {
    const int64_t *year = in[0], *month = in[1], *day = in[2];
    int32_t *result = out;
    for (size_t i = 0; i < n; i++) {
        int exists = is_day(year[i], month[i], day[i]);
        if (!exists && IS_LIVE(i)) return refuse(context, year[i] < 1 || year[i] > 9999 ? BEYOND_DATES : NO_SUCH_DAY);
        result[i] = exists ? days_of((civil){year[i], month[i], day[i]}) : 0;
    }
    return TV_OK;
}

/* The parameter is how many ticks of the second operand make a day, and is negative to subtract them. */
TV_KERNEL(shift_days) {
    const int32_t *days = in[0];
    const int64_t *ticks = in[1], in_day = *(const int64_t *)params;
    int32_t *result = out;
    int64_t latest = 0, count = 0;
    for (size_t i = 0; i < n; i++) {
        if (ticks[i] != latest && IS_LIVE(i)) {
            latest = ticks[i], count = in_day == 1 ? latest : latest / in_day;
            if (count * in_day != latest) return refuse(context, "a date moves only by whole days");
        }
        uint64_t moved = (uint64_t)days[i] + (uint64_t)count;
        if (moved - (uint64_t)FIRST_DAY > LAST_DAY - FIRST_DAY && IS_LIVE(i)) return refuse(context, BEYOND_DATES);
        result[i] = (int32_t)moved;
    }
    return TV_OK;
}

enum { MOST_MONTHS = 10000 * 12 };

/* The day stops at the month's end. */
TV_INLINE int32_t months_on(int32_t days, int64_t count, uint32_t step, uint32_t *is_beyond) {
    civil date = civil_of(days);
    uint32_t months = 12u * date.year + date.month - 1 + (uint32_t)count * step;
    uint32_t year = months / 12, month = months % 12 + 1, length = month_length(year, month);
    *is_beyond |= ((uint64_t)count + MOST_MONTHS > 2 * MOST_MONTHS) | (year - 1 > 9998);
    return days_of((civil){year, month, (uint32_t)date.day < length ? (uint32_t)date.day : length});
}

/* The parameter is how many months each of the second operand stands for. */
TV_KERNEL(shift_months) {
    const int32_t *restrict days = in[0];
    const int64_t *restrict counts = in[1];
    int32_t *restrict result = out;
    uint32_t step = *(const int64_t *)params, any = 0;
    for (size_t i = 0; i < n; i++) result[i] = months_on(days[i], counts[i], step, &any);
    for (size_t i = 0; any && i < n; i++) {
        uint32_t is_beyond = 0;
        months_on(days[i], counts[i], step, &is_beyond);
        if (is_beyond && IS_LIVE(i)) return refuse(context, BEYOND_DATES);
    }
    return TV_OK;
}

#define CHECK_DAYS(T, U)                                                              \
    TV_KERNEL(check_days_##T) {                                                       \
        const tv_##T *restrict days = in[0];                                          \
        int32_t *restrict result = out;                                               \
        tv_##U any = 0;                                                               \
        for (size_t i = 0; i < n; i++) {                                              \
            result[i] = (int32_t)days[i];                                             \
            any |= (tv_##U)days[i] - (tv_##U)FIRST_DAY > LAST_DAY - FIRST_DAY;        \
        }                                                                             \
        for (size_t i = 0; any && i < n; i++)                                         \
            if (IS_LIVE(i) && (days[i] < FIRST_DAY || days[i] > LAST_DAY))            \
                return refuse(context, BEYOND_DATES);                                 \
        return TV_OK;                                                                 \
    }

CHECK_DAYS(i32, u32)
CHECK_DAYS(i64, u64)

/* The parameter is the ticks in a second. */
TV_KERNEL(whole_days) {
    const int64_t *ticks = in[0];
    int32_t *result = out;
    FOR_UNIT(*(const int64_t *)params, for (size_t i = 0; i < n; i++) {
        int64_t days = ticks[i] / (SECONDS_IN_DAY * PER_SECOND);
        result[i] = (int32_t)days;
        if (!IS_LIVE(i)) continue;
        if (days * SECONDS_IN_DAY * PER_SECOND != ticks[i]) return refuse(context, "it has a time of day");
        if (days < FIRST_DAY || days > LAST_DAY) return refuse(context, BEYOND_DATES);
    })
    return TV_OK;
}

TV_KERNEL(spell_days) {
    const int32_t *days = in[0];
    tv_ref *result = out;
    char *text = context->allocate(context, DATE_LENGTH * n);
    if (!text) return TV_FAIL_MEMORY;
    for (size_t i = 0; i < n; i++, text += DATE_LENGTH) {
        civil date = civil_of(days[i]);
        write_digits(text, 4, date.year);
        write_digits(text + 5, 2, date.month);
        write_digits(text + 8, 2, date.day);
        text[4] = text[7] = '-';
        result[i] = (tv_ref){text, DATE_LENGTH};
    }
    return TV_OK;
}

TV_KERNEL(parse_days) {
    static const char FORM[] = "a date is written as YYYY-MM-DD";
    const tv_ref *texts = in[0];
    int32_t *result = out;
    for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        if (!IS_LIVE(i)) continue;
        cursor whole = trimmed(texts[i]);
        const char *text = whole.at;
        if (whole.end - text != DATE_LENGTH || text[4] != '-' || text[7] != '-') return refuse(context, FORM);
        civil date = {read_digits(text, 4), read_digits(text + 5, 2), read_digits(text + 8, 2)};
        if ((date.year | date.month | date.day) < 0) return refuse(context, FORM);
        if (!is_day(date.year, date.month, date.day)) return refuse(context, date.year ? NO_SUCH_DAY : BEYOND_DATES);
        result[i] = days_of(date);
    }
    return TV_OK;
}
