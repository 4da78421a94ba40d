/* exp, exp2 and expm1. */
#ifndef TYVAL_MATHS_EXPONENTIAL_H
#define TYVAL_MATHS_EXPONENTIAL_H

#include "toolkit.h"

/* Beyond these, exp is zero or infinite, even when halved or doubled. */
#define EXP_LIMIT BY_WIDTH(110.0f, 750.0)
#define EXP2_LIMIT BY_WIDTH(160.0f, 1080.0)
/* Within this, exp is normal. */
#define MODERATE_EXPONENT BY_WIDTH(86.0f, 707.0)

/* value 2^exponent */
typedef struct {
    pair value;
    vreal exponent;
} scaled_pair;

TV_INLINE vreal nearest_whole_product(vreal x, real factor) { return mul_add(x, factor, ROUNDER) - ROUNDER; }

/* exp(x) = (1 + value) 2^exponent, a few bits beyond the working precision, for |x| <= EXP_LIMIT. */
TV_INLINE scaled_pair reduced_expm1(pair x) {
    vreal k = nearest_whole_product(x.hi, LOG2_E_HI);
    vreal r = mul_add(k, -LN2_HI, x.hi), r_lo = mul_add(k, -LN2_LO, x.lo);
    pair head = ordered_mul_add(r * 0.5f, r, r);
    vreal tail = mul_add(r * r * r, polynomial(r, EXPM1_TERMS), head.lo);
    return (scaled_pair){{head.hi, tail + mul_add(r_lo, head.hi + tail, r_lo)}, k};
}

TV_INLINE scaled_pair precise_exp(pair x) {
    scaled_pair reduced = reduced_expm1(x);
    return (scaled_pair){add_pair(splat(1), reduced.value), reduced.exponent};
}

TV_INLINE vreal bounded_exp(vreal x, vreal (*apply_exponent)(vreal, vreal)) {
    vreal k = nearest_whole_product(x, LOG2_E_HI);
    vreal r = mul_add(k, -LN2_LO, mul_add(k, -LN2_HI, x));
    return apply_exponent(mul_add(mul_add(polynomial(r, EXP_TERMS), r, 1), r, 1), k);
}

TV_INLINE vreal vector_exp(vreal x) { return bounded_exp(clamp(x, -EXP_LIMIT, EXP_LIMIT), scale); }

TV_INLINE attempt attempt_exp(vreal x) {
    return (attempt){bounded_exp(x, scale_moderately), less(magnitude(x), MODERATE_EXPONENT)};
}

/* For |x| <= EXP2_LIMIT. */
TV_INLINE vreal bounded_exp2(vreal x) {
    vreal k = (x + ROUNDER) - ROUNDER, r = x - k;
    return scale(mul_add(mul_add(polynomial(r, EXP2_TERMS), r, LN2_HI), r, 1), k);
}

TV_INLINE vreal vector_exp2(vreal x) { return bounded_exp2(clamp(x, -EXP2_LIMIT, EXP2_LIMIT)); }

/* (1 - 2^-k + value) 2^k */
TV_INLINE vreal vector_expm1(vreal x) {
    scaled_pair reduced = reduced_expm1(as_pair(clamp(x, -40, EXP_LIMIT)));
    pair offset = exact_sum(splat(1), -power_of_two(-at_most(reduced.exponent, 64)));
    pair sum = add_pair(offset.hi, reduced.value);
    return with_sign_of(scale(sum.hi + (sum.lo + offset.lo), reduced.exponent), x);
}

#endif
