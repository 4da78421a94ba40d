/* What the real functions share: polynomials, numbers of twice the precision, and splitting off an exponent. */
#ifndef TYVAL_MATHS_TOOLKIT_H
#define TYVAL_MATHS_TOOLKIT_H

#include "lanes.h"

#if REAL_BITS == 32
#include "coefficients_f32.h"
#else
#include "coefficients_f64.h"
#endif

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define UNROLLED _Pragma("GCC unroll 32")

/* Horner's rule on terms[first], terms[first + step], ... */
TV_INLINE vreal horner(vreal x, const real *terms, int first, int step, int count) {
    int last = first + (count - 1 - first) / step * step;
    vreal sum = splat(terms[last]);
    UNROLLED for (int i = last - step; i >= first; i -= step) sum = mul_add(sum, x, terms[i]);
    return sum;
}

/* A long polynomial runs as two chains to halve its latency. The constant term joins last, to be rounded once. */
TV_INLINE vreal evaluate_terms(vreal x, const real *terms, int count) {
    if (count < 7) return horner(x, terms, 0, 1, count);
    vreal square = x * x;
    vreal rest = mul_add(horner(square, terms, 2, 2, count), x, horner(square, terms, 1, 2, count));
    return mul_add(rest, x, terms[0]);
}

#define polynomial(x, terms) evaluate_terms(x, terms, COUNT(terms))

/* The result of a branch-free shortcut. Its valid lanes are not NaN, and have the bits that the full function gives. */
typedef struct {
    vreal value;
    vmask valid;
} attempt;

/* The unevaluated sum hi + lo. */
typedef struct {
    vreal hi, lo;
} pair;

TV_INLINE pair as_pair(vreal x) { return (pair){x, splat(0)}; }
TV_INLINE vreal collapse(pair x) { return x.hi + x.lo; }

TV_INLINE pair choose_pair(vmask mask, pair yes, pair no) {
    return (pair){choose(mask, yes.hi, no.hi), choose(mask, yes.lo, no.lo)};
}

/* Exact if `large` is a multiple of the last place of `small`, as it is when it is the larger, or zero. */
TV_INLINE pair ordered_sum(vreal large, vreal small) {
    vreal sum = large + small;
    return (pair){sum, (large - sum) + small};
}

TV_INLINE pair exact_sum(vreal a, vreal b) {
    vreal sum = a + b, b_part = sum - a;
    return (pair){sum, (a - (sum - b_part)) + (b - b_part)};
}

TV_INLINE pair exact_product(vreal a, vreal b) {
    vreal product = a * b;
    return (pair){product, mul_add(a, b, -product)};
}

/* a b + large, where the sum is within a factor of two of `large`. */
TV_INLINE pair ordered_mul_add(vreal a, vreal b, vreal large) {
    vreal sum = mul_add(a, b, large);
    return (pair){sum, mul_add(a, b, large - sum)};
}

TV_INLINE pair normalise(pair x) { return ordered_sum(x.hi, x.lo); }

/* large + small, under the condition of ordered_sum. */
TV_INLINE pair add_pair(vreal large, pair small) {
    pair sum = ordered_sum(large, small.hi);
    return (pair){sum.hi, sum.lo + small.lo};
}

/* The divisor must be normalised. */
TV_INLINE pair divide_pairs(pair dividend, pair divisor) {
    vreal inverse = 1 / divisor.hi, quotient = dividend.hi * inverse;
    vreal rest = mul_add(-quotient, divisor.hi, dividend.hi) + mul_add(-quotient, divisor.lo, dividend.lo);
    return (pair){quotient, rest * inverse};
}

TV_INLINE pair root_of_pair(pair x) {
    vreal root = square_root(x.hi);
    return (pair){root, (mul_add(-root, root, x.hi) + x.lo) / at_least(root + root, SMALLEST_NORMAL)};
}

/* mantissa 2^exponent. `offset` counts the representable numbers from the start of the mantissa's octave. */
typedef struct {
    vreal mantissa, exponent;
    vword offset;
} split;

TV_INLINE vmask is_positive_normal(vreal x) { return greater_equal(x, SMALLEST_NORMAL) & less_equal(x, LARGEST); }

/* For a positive normal x; start <= mantissa < 2 start. */
TV_INLINE split split_normal(vreal x, real start) {
    vword offset = (vword)x - (vword)splat(start);
    return (split){(vreal)((vword)x - (offset & ~FRACTION_MASK)), exponent_field(offset), offset};
}

TV_INLINE split split_positive(vreal x, real start) {
    vmask subnormal = less(x, SMALLEST_NORMAL);
    split parts = split_normal(choose(subnormal, x * ALL_WHOLE, x), start);
    parts.exponent = choose(subnormal, parts.exponent - FRACTION_BITS, parts.exponent);
    return parts;
}

/* A power of two that takes a positive x to about 2^30 (or as near as it can), far from overflow and underflow. */
TV_INLINE vreal taming_factor(vreal x) {
    vword exponent = (vword)clamp(x, SMALLEST_NORMAL * 0x1p32f, LARGEST) & ~FRACTION_MASK;
    return (vreal)(((word)(2 * EXPONENT_BIAS + 30) << FRACTION_BITS) - exponent);
}

#endif
