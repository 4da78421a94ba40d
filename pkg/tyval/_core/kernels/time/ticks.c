/* Times and durations as counts of ticks. Each kernel's parameters are `int64_t`s, in the order of its row's operands. */
#include <string.h>

#include "calendar.h"
#include "fetching.h"

typedef struct {
    int64_t low, high;
} bounds;

TV_INLINE uint64_t is_outside(uint64_t x, bounds range) { return x - range.low > (uint64_t)range.high - range.low; }

/* A power of two that the bounds reach on both sides of zero, or 0. Values within it are the quickest to check: with
 * it added, none has a bit as high as twice it. */
TV_INLINE uint64_t reach_of(bounds range) {
    int64_t reach = ~range.low < range.high ? ~range.low : range.high;
    return reach > 0 ? (uint64_t)1 << (63 - __builtin_clzll(reach)) : 0;
}

/* The parameters are the bounds. */
TV_KERNEL(check_ticks) {
    const int64_t *x = in[0];
    const bounds range = *(const bounds *)params;
    const uint64_t reach = reach_of(range);
    tv_words seen = {0};
    size_t i = 0;
    for (; i + 32 <= n; i += 32) {
        tv_fetch_ahead(x + i, 32 * sizeof *x);
        for (int k = 0; k < 32; k += TV_WORDS) seen |= *(const tv_words *)(x + i + k) + reach;
    }
    for (i = tv_union_of(seen) < 2 * reach ? i : 0; i < n; i++)
        if (is_outside(x[i], range) && IS_LIVE(i)) return TV_FAIL_RANGE;
    return TV_OK;
}

TV_KERNEL(bounded_ticks) {
    memcpy(out, in[0], n * sizeof(int64_t));
    return TV_AT_LEVEL(check_ticks)(n, out, in, live, params, context);
}

/* Sums, or with a `sign` of all ones differences, if all the operands are near zero. Returns how many it has made. */
TV_INLINE size_t combine_near(size_t n, int64_t *result, const int64_t *a, const int64_t *b, uint64_t sign,
                              uint64_t reach) {
    tv_words seen = {0};
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        tv_fetch_ahead(result + i, 16 * sizeof *result);
        for (int k = 0; k < 16; k += TV_WORDS) {
            tv_words x = *(const tv_words *)(a + i + k), y = *(const tv_words *)(b + i + k);
            *(tv_words *)(result + i + k) = sign ? x - y : x + y;
            seen |= (x + reach / 2) | (y + reach / 2);
        }
    }
    return tv_union_of(seen) < reach / 2 * 2 ? i : 0;
}

/* The bounds are those of the operand. */
#define SCALE_TICKS(T)                                                                                    \
    TV_KERNEL(scale_ticks_##T) {                                                                          \
        const tv_##T *restrict x = in[0];                                                                 \
        int64_t *restrict result = out;                                                                   \
        const struct { uint64_t factor; bounds range; } *given = params;                                  \
        const uint64_t factor = given->factor;                                                            \
        const bounds range = given->range;                                                                \
        uint64_t any = 0;                                                                                 \
        for (size_t i = 0; i < n; i++) result[i] = x[i] * factor, any |= is_outside(x[i], range);         \
        for (size_t i = 0; any && i < n; i++)                                                             \
            if (IS_LIVE(i) && is_outside(x[i], range)) return TV_FAIL_RANGE;                              \
        return TV_OK;                                                                                     \
    }

SCALE_TICKS(i32)
SCALE_TICKS(i64)

/* The bounds are those of the result. */
TV_KERNEL(coarsen_ticks) {
    const int64_t *x = in[0];
    int64_t *result = out;
    const struct { int64_t divisor; bounds range; } *given = params;
    const bounds range = given->range;
    FOR_UNIT(given->divisor, for (size_t i = 0; i < n; i++) {
        int64_t count = result[i] = x[i] / PER_SECOND;
        if (count * PER_SECOND != x[i] && IS_LIVE(i)) return refuse(context, LOSES_DIGITS);
        if (is_outside(count, range) && IS_LIVE(i)) return TV_FAIL_RANGE;
    })
    return TV_OK;
}

/* The sum of each operand times its factor. */
TV_KERNEL(combine_ticks) {
    const int64_t *restrict a = in[0], *restrict b = in[1];
    int64_t *restrict result = out;
    const struct { int64_t first, second; bounds range; } *given = params;
    const int64_t first = given->first, second = given->second;
    const bounds range = given->range;
    if (first == 1 && (second == 1 || second == -1)) {
        uint64_t any = 0, sign = second >> 1;
        for (size_t i = combine_near(n, result, a, b, sign, reach_of(range)); i < n; i++) {
            uint64_t x = a[i], y = (b[i] ^ sign) - sign, sum = x + y;
            result[i] = sum;
            any |= ((x ^ sum) & (y ^ sum)) >> 63 | is_outside(sum, range);
        }
        if (!any) return TV_OK;
    }
    for (size_t i = 0; i < n; i++) {
        __int128 sum = (__int128)a[i] * first + (__int128)b[i] * second;
        result[i] = (int64_t)sum;
        if ((sum != (int64_t)sum || is_outside(sum, range)) && IS_LIVE(i)) return TV_FAIL_RANGE;
    }
    return TV_OK;
}

/* -1, 0 or 1, for operands times their factors. */
TV_KERNEL(order_ticks) {
    const int64_t *a = in[0], *b = in[1], *factors = params, first = factors[0], second = factors[1];
    int8_t *restrict result = out;
    for (size_t i = 0; i < n; i++) {
        __int128 x = (__int128)a[i] * first, y = (__int128)b[i] * second;
        result[i] = (x > y) - (x < y);
    }
    return TV_OK;
}

/* The parameter is the ticks in a second. */
#define OF_TICKS(name, T, value)                                      \
    TV_KERNEL(name##_of_ticks) {                                      \
        const int64_t *restrict each = in[0];                         \
        tv_##T *restrict result = out;                                \
        FOR_UNIT(*(const int64_t *)params, for (size_t i = 0; i < n; i++) { \
            int64_t ticks = each[i];                                  \
            result[i] = (tv_##T)(value);                              \
        })                                                            \
        return TV_OK;                                                 \
    }

#define IN_DAY floor_remainder(ticks, SECONDS_IN_DAY * PER_SECOND)
#define NANOS(ticks) ((uint64_t)(ticks) * (NANOS_IN_SECOND / PER_SECOND))

OF_TICKS(days, i32, floor_divide(ticks, SECONDS_IN_DAY * PER_SECOND))
OF_TICKS(clock, i64, NANOS(IN_DAY) / 1000)
OF_TICKS(seconds, i32, (uint64_t)IN_DAY / PER_SECOND)
OF_TICKS(hour, i32, (uint64_t)IN_DAY / (3600 * PER_SECOND))
OF_TICKS(minute, i32, (uint64_t)floor_remainder(ticks, 3600 * PER_SECOND) / (60 * PER_SECOND))
OF_TICKS(second, i32, (uint64_t)floor_remainder(ticks, 60 * PER_SECOND) / PER_SECOND)
OF_TICKS(microsecond, i32, NANOS(floor_remainder(ticks, PER_SECOND)) / 1000)
OF_TICKS(nanosecond, i32, NANOS(floor_remainder(ticks, PER_SECOND)) % 1000)

/* Rows that lie near the first are divided as doubles, which vectorises. It says whether all did. */
TV_INLINE int floor_near_first(size_t n, int64_t *restrict result, const int64_t *restrict x, int64_t step) {
    const uint64_t two_to_52 = UINT64_C(0x433) << 52;
    const double size = step, inverse = 1 / size;
    if (n < 16 || x[0] < INT64_MIN / 2 || x[0] > INT64_MAX / 2) return 0;
    const uint64_t base = floor_divide(x[0] - (INT64_C(1) << 49), step) * step;
    uint64_t distances = 0;
    for (size_t i = 0; i < n; i++) {
        uint64_t distance = x[i] - base, bits = distance | two_to_52;
        double real;
        distances |= distance;
        memcpy(&real, &bits, sizeof real);
        real -= 0x1p52;
        /* What the nearest quotient leaves, moved up so that its bits are an integer's. */
        real = real - (real * inverse + 0x1p52 - 0x1p52) * size + 0x1.8p52;
        memcpy(&bits, &real, sizeof bits);
        int64_t rest = bits - (two_to_52 | UINT64_C(1) << 51);
        result[i] = (uint64_t)x[i] - rest - (rest < 0 ? step : 0);
    }
    return distances >> 50 == 0;
}

/* The start of the step that each lies in. A step divides a day. */
TV_KERNEL(floor_ticks) {
    const int64_t *x = in[0];
    int64_t *result = out;
    const struct { int64_t step; bounds range; } *given = params;
    const uint64_t step = given->step, inverse = UINT64_MAX / step;
    const int64_t low = given->range.low;
    if (floor_near_first(n, result, x, step)) return TV_OK;
    for (size_t i = 0; i < n; i++) {
        /* The estimate of the quotient is at most one too small. */
        uint64_t sign = -(uint64_t)(x[i] < 0), size = x[i] ^ sign;
        uint64_t rest = size - (uint64_t)((unsigned __int128)size * inverse >> 64) * step;
        rest -= rest >= step ? step : 0;
        rest = (rest ^ sign) + (step & sign);
        result[i] = (uint64_t)x[i] - rest;
        if ((uint64_t)x[i] - low < rest && IS_LIVE(i)) return TV_FAIL_RANGE;
    }
    return TV_OK;
}

/* The same time of day, on the day that the second operand gives. */
TV_KERNEL(ticks_on_day) {
    const int64_t *ticks = in[0];
    const int32_t *days = in[1];
    int64_t *result = out;
    const struct { int64_t per_second; bounds range; } *given = params;
    const bounds range = given->range;
    FOR_UNIT(given->per_second, for (size_t i = 0; i < n; i++) {
        const int64_t in_day = SECONDS_IN_DAY * PER_SECOND;
        __int128 moved = (__int128)days[i] * in_day + floor_remainder(ticks[i], in_day);
        result[i] = (int64_t)moved;
        if ((moved != (int64_t)moved || is_outside(moved, range)) && IS_LIVE(i)) return TV_FAIL_RANGE;
    })
    return TV_OK;
}

/* Microseconds since midnight. */
TV_KERNEL(clock_of_parts) {
    const uint64_t *hour = in[0], *minute = in[1], *second = in[2], *micros = in[3];
    int64_t *result = out;
    for (size_t i = 0; i < n; i++) {
        result[i] = ((hour[i] * 60 + minute[i]) * 60 + second[i]) * 1000000 + micros[i];
        if ((hour[i] > 23 || minute[i] > 59 || second[i] > 59 || micros[i] > 999999) && IS_LIVE(i))
            return refuse(context, NO_SUCH_TIME);
    }
    return TV_OK;
}
