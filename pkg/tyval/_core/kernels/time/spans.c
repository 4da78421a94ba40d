/* Scaling and dividing durations. Each result is the exact one, rounded once to nearest even, as in Python. */
#include <math.h>
#include <string.h>

#include "calendar.h"

typedef unsigned __int128 wide;

#define NOT_FINITE "a duration is a finite number"

TV_INLINE uint64_t size_of(int64_t x) { return x < 0 ? -(uint64_t)x : (uint64_t)x; }

/* Both are below 2^127. */
static wide nearest_quotient(wide top, wide bottom) {
    wide quotient = top / bottom, twice = 2 * (top - quotient * bottom);
    return quotient + (twice > bottom || (twice == bottom && (quotient & 1)));
}

/* `size * 2^shift / bottom` with its sign, where `size` is below 2^117 and `bottom` below 2^64. */
static int scaled(wide size, int shift, uint64_t bottom, int is_negative, int64_t *result) {
    if (size && shift > 0 && (shift > 126 || size >> (127 - shift))) return TV_FAIL_RANGE;
    int vanishes = shift < 0 && -shift > 62 + __builtin_clzll(bottom);
    wide count = !size || vanishes ? 0 : shift < 0 ? nearest_quotient(size, (wide)bottom << -shift)
                                                   : nearest_quotient(size << shift, bottom);
    if (count > INT64_MAX) return TV_FAIL_RANGE;
    *result = is_negative ? -(int64_t)count : (int64_t)count;
    return TV_OK;
}

/* A finite `x` is the result times 2^`shift`. */
TV_INLINE uint64_t significand_of(double x, int *shift) {
    uint64_t significand = (uint64_t)(fabs(frexp(x, shift)) * 0x1p53);
    *shift -= 53;
    return significand;
}

TV_INLINE int multiply_by_real(int64_t ticks, double x, int64_t *result, tv_context *context) {
    int shift;
    if (!isfinite(x)) return refuse(context, NOT_FINITE);
    wide size = (wide)size_of(ticks) * significand_of(x, &shift);
    return scaled(size, shift, 1, (ticks < 0) != (x < 0), result);
}

TV_INLINE int divide_by_real(int64_t ticks, double x, int64_t *result, tv_context *context) {
    int shift;
    if (!isfinite(x)) return refuse(context, NOT_FINITE);
    uint64_t bottom = significand_of(x, &shift);
    return bottom ? scaled(size_of(ticks), -shift, bottom, (ticks < 0) != (x < 0), result) : TV_FAIL_ZERO_DIVISION;
}

TV_INLINE int divide_by_count(int64_t ticks, int64_t count, int64_t *result, tv_context *context) {
    if (!count) return TV_FAIL_ZERO_DIVISION;
    uint64_t top = size_of(ticks), bottom = size_of(count), quotient = top / bottom, twice = 2 * (top % bottom);
    quotient += twice > bottom || (twice == bottom && (quotient & 1));
    *result = (ticks < 0) != (count < 0) ? -quotient : quotient;
    return TV_OK;
}

TV_INLINE int ratio(int64_t a, int64_t b, double *result, tv_context *context) {
    uint64_t top = size_of(a), bottom = size_of(b);
    if (!bottom) return TV_FAIL_ZERO_DIVISION;
    if (!top || (top | bottom) >> 53 == 0) return *result = (double)a / (double)b, TV_OK;
    /* A quotient of 64 bits or more, whose last says if anything was left, rounds as the exact one does. */
    int shift = 64 + __builtin_clzll(top);
    wide shifted = (wide)top << shift, quotient = shifted / bottom;
    double size = ldexp((double)(quotient | (quotient * bottom != shifted)), -shift);
    *result = (a < 0) != (b < 0) ? -size : size;
    return TV_OK;
}

/* `total` and the fractions of ticks that its terms had beyond it. */
TV_INLINE int rounded(int64_t total, double spare, int64_t *result, tv_context *context) {
    int64_t is_odd = total & 1, whole = (int64_t)round(spare);
    if (fabs(whole - spare) == 0.5) whole = 2 * (int64_t)round((spare + is_odd) * 0.5) - is_odd;
    return __builtin_add_overflow(total, whole, result) || *result == INT64_MIN ? TV_FAIL_RANGE : TV_OK;
}

#define BY_ROW(name, Second, Result, function)                                                    \
    TV_KERNEL(name) {                                                                             \
        const int64_t *first = in[0];                                                             \
        const Second *second = in[1];                                                             \
        Result *result = out;                                                                     \
        for (size_t i = 0; i < n; i++) {                                                          \
            result[i] = 0;                                                                        \
            int failure = IS_LIVE(i) ? function(first[i], second[i], result + i, context) : TV_OK; \
            if (failure) return failure;                                                          \
        }                                                                                         \
        return TV_OK;                                                                             \
    }

BY_ROW(ticks_times_real, double, int64_t, multiply_by_real)
BY_ROW(ticks_over_real, double, int64_t, divide_by_real)
BY_ROW(ticks_over_count, int64_t, int64_t, divide_by_count)
BY_ROW(ratio_of_ticks, int64_t, double, ratio)
BY_ROW(round_ticks, double, int64_t, rounded)

/* The parameter is the greatest size of the result. */
TV_KERNEL(ticks_times_count) {
    const int64_t *ticks = in[0], *counts = in[1];
    const uint64_t most = *(const int64_t *)params;
    int64_t *result = out;
    for (size_t i = 0; i < n; i++)
        if ((__builtin_mul_overflow(ticks[i], counts[i], result + i) || size_of(result[i]) > most) && IS_LIVE(i))
            return TV_FAIL_RANGE;
    return TV_OK;
}

/* For both of these, the parameter is the ticks in 1.0. */
TV_KERNEL(whole_ticks) {
    const double *x = in[0];
    const int64_t each = *(const int64_t *)params;
    int64_t *result = out;
    for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        if (!IS_LIVE(i)) continue;
        if (!isfinite(x[i])) return refuse(context, NOT_FINITE);
        if (fabs(x[i]) >= 0x1p63) return TV_FAIL_RANGE;
        int64_t whole = (int64_t)x[i];
        __int128 ticks = (__int128)whole * each + (int64_t)((x[i] - whole) * each);
        if (ticks > INT64_MAX || ticks < -INT64_MAX) return TV_FAIL_RANGE;
        result[i] = (int64_t)ticks;
    }
    return TV_OK;
}

TV_KERNEL(spare_ticks) {
    const double *x = in[0], each = *(const int64_t *)params;
    double *result = out;
    for (size_t i = 0; i < n; i++) {
        double ticks = (x[i] - trunc(x[i])) * each;
        result[i] = isfinite(ticks) ? ticks - trunc(ticks) : 0;
    }
    return TV_OK;
}

/* Arrow's interval of months, days and nanoseconds, as microseconds. */
TV_KERNEL(ticks_of_interval) {
    const struct { int32_t months, days; int64_t nanos; } *intervals = in[0];
    int64_t *result = out;
    for (size_t i = 0; i < n; i++) {
        __int128 ticks = (__int128)intervals[i].days * SECONDS_IN_DAY * 1000000 + intervals[i].nanos / 1000;
        result[i] = (int64_t)ticks;
        if (!IS_LIVE(i)) continue;
        if (intervals[i].months) return refuse(context, "a month has no fixed length");
        if (intervals[i].nanos % 1000) return refuse(context, LOSES_DIGITS);
        if (ticks > INT64_MAX || ticks < -INT64_MAX) return TV_FAIL_RANGE;
    }
    return TV_OK;
}
