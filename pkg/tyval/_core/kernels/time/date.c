/* Dates, as days since 1970-01-01 in the Gregorian calendar. */
#include "abi.h"

enum { FIRST_DAY = -719162, LAST_DAY = 2932896, DATE_LENGTH = 10 };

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

#define PART_OF_DAYS(part)                                                    \
    TV_KERNEL(part##_of_days) {                                               \
        const int32_t *restrict days = in[0];                                 \
        int32_t *restrict result = out;                                       \
        for (size_t i = 0; i < n; i++) result[i] = civil_of(days[i]).part;    \
        return TV_OK;                                                         \
    }

PART_OF_DAYS(year)
PART_OF_DAYS(month)
PART_OF_DAYS(day)

static int refuse(tv_context *context, const char *detail) {
    context->detail = detail;
    return TV_FAIL_VALUE;
}

static const char OUT_OF_RANGE[] = "dates run from 0001-01-01 to 9999-12-31";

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
            if ((!live || live[i]) && (days[i] < FIRST_DAY || days[i] > LAST_DAY))    \
                return refuse(context, OUT_OF_RANGE);                                 \
        return TV_OK;                                                                 \
    }

CHECK_DAYS(i32, u32)
CHECK_DAYS(i64, u64)

TV_KERNEL(whole_days) {
    const int64_t *milliseconds = in[0], in_day = 86400000;
    int32_t *result = out;
    for (size_t i = 0; i < n; i++) {
        int64_t days = milliseconds[i] / in_day;
        result[i] = (int32_t)days;
        if (live && !live[i]) continue;
        if (days * in_day != milliseconds[i]) return refuse(context, "it has a time of day");
        if (days < FIRST_DAY || days > LAST_DAY) return refuse(context, OUT_OF_RANGE);
    }
    return TV_OK;
}

TV_INLINE void write_digits(char *text, int count, uint32_t number) {
    for (int at = count - 1; at >= 0; at--, number /= 10) text[at] = (char)('0' + number % 10);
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

/* Negative if one is no digit. */
TV_INLINE int32_t read_digits(const char *text, int count) {
    int32_t number = 0, is_bad = 0;
    for (int at = 0; at < count; at++) {
        uint8_t digit = (uint8_t)(text[at] - '0');
        number = 10 * number + digit;
        is_bad |= digit > 9;
    }
    return is_bad ? -1 : number;
}

TV_INLINE int is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

TV_KERNEL(parse_days) {
    static const char FORM[] = "a date is written as YYYY-MM-DD";
    const tv_ref *texts = in[0];
    int32_t *result = out;
    for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        if (live && !live[i]) continue;
        const char *text = texts[i].data;
        ptrdiff_t size = texts[i].size;
        while (size && is_space(text[size - 1])) size--;
        while (size && is_space(*text)) text++, size--;
        if (size != DATE_LENGTH || text[4] != '-' || text[7] != '-') return refuse(context, FORM);
        civil date = {read_digits(text, 4), read_digits(text + 5, 2), read_digits(text + 8, 2)};
        if ((date.year | date.month | date.day) < 0) return refuse(context, FORM);
        if (date.year == 0) return refuse(context, OUT_OF_RANGE);
        result[i] = days_of(date);
        /* A day past its month's end comes back as one of the next month. */
        if (date.month < 1 || date.month > 12 || civil_of(result[i]).month != date.month)
            return refuse(context, "there is no such day");
    }
    return TV_OK;
}
