/* A decimal is an integer that counts units of 10^-scale, in 64 bits up to 18 digits and in 128 up to 38. */
#ifndef TYVAL_DECIMALS_H
#define TYVAL_DECIMALS_H

#include <stdbool.h>

#include "abi.h"

enum { WORD_DIGITS = 18, MOST_DIGITS = 38 };

#define TEN_POWERS(first) \
    first, first * 10, first * 100, first * 1000, first * 10000, first * 100000, first * 1000000, first * 10000000, \
    first * 100000000, first * 1000000000
#define E10 ((tv_u128)10000000000)
#define E30 (E10 * E10 * E10)

static const tv_u128 POWERS[MOST_DIGITS + 1] = {
    TEN_POWERS((tv_u128)1), TEN_POWERS(E10), TEN_POWERS(E10 * E10),
    E30, E30 * 10, E30 * 100, E30 * 1000, E30 * 10000, E30 * 100000, E30 * 1000000, E30 * 10000000, E30 * 100000000,
};

static const char TOO_LARGE[] = "it has too many digits before the point";
static const char TOO_FINE[] = "it would lose digits after the point";

TV_INLINE int refuse(tv_context *context, const char *detail) {
    context->detail = detail;
    return TV_FAIL_VALUE;
}

TV_INLINE bool is_word(tv_i128 x) { return x == (tv_i64)x; }
TV_INLINE tv_u128 size_of(tv_i128 x) { return x < 0 ? -(tv_u128)x : (tv_u128)x; }
TV_INLINE tv_i128 with_sign(tv_u128 size, bool is_negative) { return (tv_i128)(is_negative ? -size : size); }

/* Whether |x| > most, for most < 2^127. */
TV_INLINE bool exceeds(tv_i128 x, tv_u128 most) { return (tv_u128)x + most > 2 * most; }

/* `is_wide` is a constant wherever these are inlined. */
TV_INLINE tv_i128 load(const void *values, size_t i, bool is_wide) {
    return is_wide ? ((const tv_i128 *)values)[i] : ((const tv_i64 *)values)[i];
}

TV_INLINE void store(void *values, size_t i, tv_i128 x, bool is_wide) {
    if (is_wide) ((tv_i128 *)values)[i] = x;
    else ((tv_i64 *)values)[i] = (tv_i64)x;
}

#endif
