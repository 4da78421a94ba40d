/* pow, cbrt, rsqrt and hypot. */
#ifndef TYVAL_MATHS_POWER_H
#define TYVAL_MATHS_POWER_H

#include "exponential.h"

/* log(x) with a dozen extra bits, since exp turns its absolute error into a relative one. */
TV_INLINE pair precise_log(split x) {
    vword cell = x.offset >> (FRACTION_BITS - 5);
    vreal r = mul_add(x.mantissa, look_up(LOG_TABLE_INVERSE, cell), -1);
    vreal coarse = mul_add(x.exponent, LN2_SHORT, look_up(LOG_TABLE_SHORT, cell));
    vreal rest = mul_add(x.exponent, LN2_REST, look_up(LOG_TABLE_REST, cell));
    pair fine = ordered_mul_add(r * -0.5f, r, r);
    pair head = ordered_sum(coarse, fine.hi);
    return ordered_sum(head.hi, mul_add(r * r * r, polynomial(r, POW_LOG_TERMS), (rest + fine.lo) + head.lo));
}

TV_INLINE vreal exp_of_product(pair log, vreal y) {
    pair product = exact_product(log.hi, y);
    vreal lo = choose(less(magnitude(product.hi), EXP_LIMIT), mul_add(log.lo, y, product.lo), 0);
    scaled_pair power = precise_exp((pair){clamp(product.hi, -EXP_LIMIT, EXP_LIMIT), lo});
    return scale(collapse(power.value), power.exponent);
}

/* Adds the signs and the special cases of C99. */
OUT_OF_LINE vreal pow_of_any(vreal x, vreal y) {
    vreal base = magnitude(x);
    pair log = precise_log(split_positive(base, LOG_TABLE_START));
    log.hi = choose(equal(base, 0), -INFINITE, choose(less(base, INFINITE), log.hi, base));
    vreal power = choose(equal(base, 1) & ~is_nan(y), 1, exp_of_product(log, y));

    vmask whole = equal(round_down(y), y);
    vmask odd = whole & less(round_down(y * 0.5f), y * 0.5f);
    power = choose(odd, flip_sign(power, sign_of(x)), power);
    power = choose(less(x, 0) & less(base, INFINITE) & ~whole, NOT_A_NUMBER, power);
    return choose(equal(y, 2), x * x, choose(equal(x, 1) | equal(y, 0), 1, power));
}

TV_INLINE vreal vector_pow(vreal x, vreal y) {
    vmask squared = equal(y, 2);
    if (RARELY(any(squared | ~(is_positive_normal(x) & less(magnitude(y), INFINITE)))))
        return all(squared) ? x * x : pow_of_any(x, y);
    return exp_of_product(precise_log(split_normal(x, LOG_TABLE_START)), y);
}

TV_INLINE attempt attempt_pow(vreal x, vreal y) {
    pair log = precise_log(split_normal(x, LOG_TABLE_START));
    pair product = exact_product(log.hi, y);
    scaled_pair power = precise_exp((pair){product.hi, mul_add(log.lo, y, product.lo)});
    vmask valid = is_positive_normal(x) & less(magnitude(product.hi), MODERATE_EXPONENT) & ~equal(y, 2);
    return (attempt){scale_moderately(collapse(power.value), power.exponent), valid};
}

/* A guess with half the bits, then one Newton step on an exact residual. */
TV_INLINE vreal vector_cbrt(vreal x) {
    vreal a = magnitude(x);
    split parts = split_positive(a, SQRT_HALF);
    vreal third = nearest_whole_product(parts.exponent, 1.0 / 3), left_over = mul_add(third, -3, parts.exponent);
    vreal guess = polynomial(parts.mantissa - 1, CBRT_TERMS);
    guess *= choose(equal(left_over, 0), 1, choose(less(left_over, 0), CBRT_HALF, CBRT_TWO));
    pair square = exact_product(guess, guess);
    vreal excess = mul_add(square.lo, guess, mul_add(square.hi, guess, -parts.mantissa * power_of_two(left_over)));
    vreal root = (guess - excess / (3 * square.hi)) * power_of_two(third);
    return choose(greater(a, 0) & less(a, INFINITE), flip_sign(root, sign_of(x)), x);
}

/* The root and the division each round, so a Newton step follows. */
TV_INLINE vreal vector_rsqrt(vreal x) {
    vreal guess = 1 / square_root(x);
    pair root = exact_product(x, guess);
    vreal shortfall = mul_add(-root.lo, guess, mul_add(-root.hi, guess, 1));
    return choose(is_nan(shortfall), guess, mul_add(guess * 0.5f, shortfall, guess));
}

TV_INLINE vreal vector_hypot(vreal x, vreal y) {
    vreal a = magnitude(x), b = magnitude(y);
    vreal larger = at_least(a, b), smaller = at_most(b, a), factor = taming_factor(larger);
    larger *= factor;
    smaller *= factor;
    pair large_square = exact_product(larger, larger);
    pair sum = add_pair(large_square.hi, exact_product(smaller, smaller));
    sum.lo += large_square.lo;
    vreal inverse_factor = (vreal)(((word)(2 * EXPONENT_BIAS) << FRACTION_BITS) - (vword)factor);
    return choose(equal(a, INFINITE) | equal(b, INFINITE), INFINITE, collapse(root_of_pair(sum)) * inverse_factor);
}

#endif
