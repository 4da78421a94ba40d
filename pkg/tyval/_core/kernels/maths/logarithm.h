/* log, log2, log10 and log1p. */
#ifndef TYVAL_MATHS_LOGARITHM_H
#define TYVAL_MATHS_LOGARITHM_H

#include "toolkit.h"

/* With f = m - 1 and s = f / (m + 1), log(m) = 2 arctanh(s) = f - f^2/2 + s (f^2/2 + s^2 P(s^2)).
 * In that form the rounding of s reaches only the smallest term. */
TV_INLINE pair log_of_mantissa(vreal m) {
    vreal f = m - 1, minus_half_f = mul_add(m, -0.5, 0.5);
    vreal s = f / (m + 1), z = s * s;
    pair head = ordered_mul_add(minus_half_f, f, f);
    return (pair){head.hi, mul_add(s, mul_add(z, polynomial(z, LOG_TERMS), -minus_half_f * f), head.lo)};
}

/* log(mantissa 2^exponent) + nudge, for a nudge near the last place of 1. */
TV_INLINE vreal nudged_log(split x, vreal nudge) {
    pair log = log_of_mantissa(x.mantissa);
    pair head = ordered_sum(x.exponent * LN2_SHORT, log.hi);
    return head.hi + (log.lo + (head.lo + mul_add(x.exponent, LN2_REST, nudge)));
}

/* The same sum as log_of_mantissa, with f added to the exponent's share, which is cheaper than a pair. */
TV_INLINE vreal natural_log(split x) {
    vreal f = x.mantissa - 1, half_square = mul_add(x.mantissa, 0.5, -0.5) * f;
    vreal s = f / (x.mantissa + 1), z = s * s;
    vreal tail = mul_add(s, mul_add(z, polynomial(z, LOG_TERMS), half_square), x.exponent * LN2_REST);
    return mul_add(x.exponent, LN2_SHORT, f + (tail - half_square));
}

TV_INLINE pair times_constant(pair x, real hi, real lo) {
    pair product = exact_product(x.hi, splat(hi));
    return (pair){product.hi, mul_add(x.lo, hi, mul_add(x.hi, lo, product.lo))};
}

TV_INLINE vreal binary_log(split x) {
    return collapse(add_pair(x.exponent, times_constant(log_of_mantissa(x.mantissa), LOG2_E_HI, LOG2_E_LO)));
}

TV_INLINE vreal decimal_log(split x) {
    pair log = times_constant(log_of_mantissa(x.mantissa), LOG10_E_HI, LOG10_E_LO);
    pair sum = add_pair(x.exponent * LOG10_2_SHORT, log);
    return sum.hi + mul_add(x.exponent, LOG10_2_REST, sum.lo);
}

/* Replaces `log` where x is zero, negative, infinite or NaN. */
TV_INLINE vreal with_log_limits(vreal x, vreal log) {
    log = choose(less(x, INFINITE), log, x);
    return choose(less_equal(x, 0), choose(equal(x, 0), -INFINITE, NOT_A_NUMBER), log);
}

TV_INLINE vreal whole_range_log(vreal x, vreal (*log_of_split)(split)) {
    if (RARELY(!all(is_positive_normal(x)))) return with_log_limits(x, log_of_split(split_positive(x, SQRT_HALF)));
    return log_of_split(split_normal(x, SQRT_HALF));
}

TV_INLINE attempt attempt_log(vreal x) {
    return (attempt){natural_log(split_normal(x, SQRT_HALF)), is_positive_normal(x)};
}

TV_INLINE vreal vector_log(vreal x) { return whole_range_log(x, natural_log); }
TV_INLINE vreal vector_log2(vreal x) { return whole_range_log(x, binary_log); }
TV_INLINE vreal vector_log10(vreal x) { return whole_range_log(x, decimal_log); }

/* log(x 2^doublings), for a positive normal x. */
TV_INLINE vreal log_of_pair(pair x, vreal doublings) {
    split parts = split_normal(x.hi, SQRT_HALF);
    parts.exponent += doublings;
    return nudged_log(parts, x.lo / x.hi);
}

TV_INLINE vreal vector_log1p(vreal x) {
    pair sum = ordered_sum(at_least(x, 1), at_most(x, 1));
    vreal log = with_log_limits(sum.hi, log_of_pair(sum, splat(0)));
    /* Here the sum's low part is as large as the result, and its rounding would show. */
    return choose(less(magnitude(x), NEGLIGIBLE), mul_add(x * x, mul_add(x, 1.0 / 3, -0.5), x), log);
}

#endif
