/* The Gregorian calendar. A date is a count of days since 1970-01-01, and a time a count of ticks since its midnight. */
#ifndef TYVAL_CALENDAR_H
#define TYVAL_CALENDAR_H

#include "abi.h"

enum { FIRST_DAY = -719162, LAST_DAY = 2932896, SECONDS_IN_DAY = 86400, NANOS_IN_SECOND = 1000000000 };

/* Years are counted from March, so that the leap day comes last, and days from 0000-03-01, so that none is negative. */
enum { DAYS_BEFORE_1970 = 719468, DAYS_IN_400_YEARS = 146097, DAYS_IN_4_YEARS = 1461, DAYS_FROM_MARCH = 306 };

typedef struct {
    int32_t year, month, day;
} civil;

/* Only 32-bit unsigned arithmetic, with no branch, so that loops around it vectorise. */
TV_INLINE civil civil_of(int32_t days) {
    uint32_t quarters = 4 * ((uint32_t)days + DAYS_BEFORE_1970) + 3;
    uint32_t century = quarters / DAYS_IN_400_YEARS, in_century = quarters % DAYS_IN_400_YEARS | 3;
    uint32_t year = in_century / DAYS_IN_4_YEARS, in_year = in_century % DAYS_IN_4_YEARS / 4;
    /* Five months have 153 days, and 2141 / 65536 is near enough to 5 / 153. */
    uint32_t month = (2141 * in_year + 1305) >> 16, is_next_year = in_year >= DAYS_FROM_MARCH;
    uint32_t day = in_year - ((979 * month + 18) >> 5) + 1;
    return (civil){100 * century + year + is_next_year, month + 3 - 12 * is_next_year, day};
}

TV_INLINE int32_t days_of(civil date) {
    uint32_t is_early = date.month < 3, year = date.year - is_early, month = date.month - 3 + 12 * is_early;
    uint32_t leap_days = year / 4 - year / 100 + year / 400;
    return 365 * year + leap_days + ((979 * month + 18) >> 5) + date.day - 1 - DAYS_BEFORE_1970;
}

TV_INLINE uint32_t month_length(uint32_t year, uint32_t month) {
    uint32_t is_leap = (year & (year % 25 ? 3 : 15)) == 0;
    return month == 2 ? 28 + is_leap : 30 + ((month ^ month >> 3) & 1);
}

TV_INLINE int is_day(int64_t year, int64_t month, int64_t day) {
    return year >= 1 && year <= 9999 && month >= 1 && month <= 12 && day >= 1 && day <= month_length(year, month);
}

/* Monday is 0, as the first day is one. */
TV_INLINE uint32_t weekday_of(int32_t days) { return ((uint32_t)days - FIRST_DAY) % 7; }

TV_INLINE uint32_t day_in_year(int32_t days) { return (uint32_t)days - days_of((civil){civil_of(days).year, 1, 1}) + 1; }

/* An ISO week belongs to the year of its Thursday. */
TV_INLINE int32_t thursday_of(int32_t days) { return (uint32_t)days - weekday_of(days) + 3; }
TV_INLINE uint32_t iso_week_of(int32_t days) { return (day_in_year(thursday_of(days)) + 6) / 7; }

TV_INLINE int64_t floor_divide(int64_t x, int64_t positive) {
    uint64_t sign = -(uint64_t)(x < 0);
    return (int64_t)((((uint64_t)x ^ sign) / (uint64_t)positive) ^ sign);
}

TV_INLINE int64_t floor_remainder(int64_t x, int64_t positive) {
    return (int64_t)((uint64_t)x - (uint64_t)floor_divide(x, positive) * (uint64_t)positive);
}

/* Runs a statement with PER_SECOND as a constant, so that the compiler multiplies where it would divide. */
#define FOR_UNIT(per_second, ...)                                                 \
    switch (per_second) {                                                         \
        case 1: { const int64_t PER_SECOND = 1; __VA_ARGS__; break; }             \
        case 1000: { const int64_t PER_SECOND = 1000; __VA_ARGS__; break; }       \
        case 1000000: { const int64_t PER_SECOND = 1000000; __VA_ARGS__; break; } \
        default: { const int64_t PER_SECOND = NANOS_IN_SECOND; __VA_ARGS__; }     \
    }

#define IS_LIVE(i) (!live || live[i])

static inline int refuse(tv_context *context, const char *detail) {
    context->detail = detail;
    return TV_FAIL_VALUE;
}

#define NO_SUCH_DAY "there is no such day"
#define NO_SUCH_TIME "there is no such time of day"
#define BEYOND_DATES "dates run from 0001-01-01 to 9999-12-31"
#define LOSES_DIGITS "its unit is too coarse for the part of a second"

#endif
