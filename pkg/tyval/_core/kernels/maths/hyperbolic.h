/* sinh, cosh, tanh and their inverses. */
#ifndef TYVAL_MATHS_HYPERBOLIC_H
#define TYVAL_MATHS_HYPERBOLIC_H

#include "exponential.h"
#include "logarithm.h"

/* From here on, tanh rounds to 1. */
#define TANH_SATURATES BY_WIDTH(10.0f, 20.0)

/* (exp(a) + sign exp(-a)) / 2 */
TV_INLINE vreal mean_of_exponentials(vreal a, real sign) {
    scaled_pair power = precise_exp(as_pair(at_most(a, EXP_LIMIT)));
    pair rising = normalise(power.value);
    pair falling = divide_pairs(as_pair(sign * power_of_two(-2 * at_most(power.exponent, 32))), rising);
    pair sum = add_pair(rising.hi, falling);
    return scale(sum.hi + (sum.lo + rising.lo), power.exponent - 1);
}

TV_INLINE vreal vector_sinh(vreal x) {
    vreal a = magnitude(x);
    return choose(less(a, NEGLIGIBLE), x, flip_sign(mean_of_exponentials(a, -1), sign_of(x)));
}

TV_INLINE vreal vector_cosh(vreal x) { return mean_of_exponentials(magnitude(x), 1); }

/* h / (h + 1), where h = expm1(2a) / 2. */
TV_INLINE vreal vector_tanh(vreal x) {
    vreal a = at_most(magnitude(x), TANH_SATURATES);
    vreal biased = mul_add(a, 2 * LOG2_E_HI, ROUNDER + EXPONENT_BIAS), k = biased - (ROUNDER + EXPONENT_BIAS);
    vreal r = mul_add(k, -LN2_HI / 2, a);
    if (REAL_BITS == 64) r = mul_add(k, -LN2_LO / 2, r); /* as a float, LN2_HI is unusually close */
    vreal power = (vreal)((vword)biased << FRACTION_BITS);
    vreal h = mul_add(power, mul_add(r * r, polynomial(r, TANH_TERMS), r), mul_add(power, 0.5, -0.5));
    return flip_sign(h / (h + 1), sign_of(x));
}

TV_INLINE attempt attempt_tanh(vreal x) { return (attempt){vector_tanh(x), equal(x, x)}; }

/* log(a + sqrt(a^2 + sign)), which for a large a is log(2a). */
TV_INLINE vreal inverse_hyperbolic(vreal a, real sign) {
    pair square = exact_product(a, a), radicand = exact_sum(square.hi, splat(sign));
    pair root = root_of_pair(ordered_sum(radicand.hi, radicand.lo + square.lo));
    pair sum = exact_sum(a, root.hi);
    sum.lo += root.lo;
    vmask large = greater(a, 1 / NEGLIGIBLE);
    return choose(less(a, INFINITE), log_of_pair(choose_pair(large, as_pair(a), sum), choose(large, 1, 0)), a);
}

TV_INLINE vreal vector_arcsinh(vreal x) {
    vreal a = magnitude(x);
    return choose(less(a, NEGLIGIBLE), x, flip_sign(inverse_hyperbolic(a, 1), sign_of(x)));
}

TV_INLINE vreal vector_arccosh(vreal x) { return choose(less(x, 1), NOT_A_NUMBER, inverse_hyperbolic(x, -1)); }

TV_INLINE vreal vector_arctanh(vreal x) {
    vreal a = magnitude(x);
    pair ratio = divide_pairs(ordered_sum(splat(1), a), ordered_sum(splat(1), -a));
    vreal area = choose(less(a, 1), 0.5f * log_of_pair(ratio, splat(0)), choose(equal(a, 1), INFINITE, NOT_A_NUMBER));
    return choose(less(a, NEGLIGIBLE), x, flip_sign(area, sign_of(x)));
}

#endif
