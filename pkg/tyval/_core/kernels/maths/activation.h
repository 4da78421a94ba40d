/* erf, and the activations of neural networks: gelu, sigmoid and softplus. */
#ifndef TYVAL_MATHS_ACTIVATION_H
#define TYVAL_MATHS_ACTIVATION_H

#include "exponential.h"
#include "logarithm.h"

TV_INLINE vreal vector_erf(vreal x) {
    vreal a = magnitude(x);
    vreal near = mul_add(x, polynomial(x * x, ERF_NEAR_TERMS), x);
    vmask is_far = greater(a, 1);
    if (!any(is_far)) return near;
    vreal far = 1 - bounded_exp2(polynomial(at_most(a, ERF_SATURATES) - 1, ERF_FAR_TERMS));
    return choose(is_far, flip_sign(far, sign_of(x)), near);
}

/* x Phi(x) = max(x, 0) - a Phi(-a), where a = |x|. The tail is computed as such, so nothing cancels. */
TV_INLINE vreal vector_gelu(vreal x) {
    vreal a = at_most(magnitude(x), GELU_VANISHES);
    scaled_pair decay = precise_exp(exact_product(a * -0.5f, a));
    pair ratio = divide_pairs(as_pair(a), exact_sum(a, splat(GELU_SHIFT)));
    vreal u = (a - GELU_PIVOT) / (a + GELU_PIVOT);
    vreal slope = evaluate_terms(u, NORMAL_TAIL_TERMS + 1, COUNT(NORMAL_TAIL_TERMS) - 1);
    pair shape = ordered_mul_add(slope, u, splat(NORMAL_TAIL_TERMS[0]));
    vreal weight = mul_add(decay.value.hi, shape.hi, mul_add(decay.value.hi, shape.lo, decay.value.lo * shape.hi));
    vreal tail = scale(mul_add(ratio.hi, weight, ratio.lo * weight), decay.exponent);
    return with_sign_of(at_least(x, 0) - tail, x);
}

TV_INLINE vreal vector_sigmoid(vreal x) {
    vreal small = vector_exp(-magnitude(x));
    return choose(less(x, 0), small, 1) / (1 + small);
}

TV_INLINE vreal vector_softplus(vreal x) {
    return at_least(x, 0) + log_of_pair(ordered_sum(splat(1), vector_exp(-magnitude(x))), splat(0));
}

#endif
