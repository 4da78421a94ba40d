/* arcsin, arccos, arctan and arctan2. */
#ifndef TYVAL_MATHS_INVERSE_TRIGONOMETRIC_H
#define TYVAL_MATHS_INVERSE_TRIGONOMETRIC_H

#include "toolkit.h"

/* quarter_turns pi/2 + factor x, where the factor is a signed power of two and the first term is zero or the larger. */
TV_INLINE vreal offset_angle(vreal quarter_turns, vreal factor, pair x) {
    pair offset = exact_product(quarter_turns, splat(HALF_PI_HI));
    pair head = ordered_sum(offset.hi, factor * x.hi);
    return head.hi + mul_add(factor, x.lo, head.lo + mul_add(quarter_turns, HALF_PI_LO, offset.lo));
}

/* arcsin(a), or in the `steep` lanes arcsin(sqrt((1 - a) / 2)), which is half of arccos(a). */
TV_INLINE pair folded_arcsin(vreal a, vmask steep) {
    vreal z = choose(steep, mul_add(a, -0.5, 0.5), a * a);
    pair s = choose_pair(steep, root_of_pair(as_pair(z)), as_pair(a));
    return (pair){s.hi, mul_add(s.hi * z, polynomial(z, ARCSIN_TERMS), s.lo)};
}

TV_INLINE vreal vector_arcsin(vreal x) {
    vmask steep = greater(magnitude(x), 0.5);
    vreal arc = offset_angle(choose(steep, 1, 0), choose(steep, -2, 1), folded_arcsin(magnitude(x), steep));
    return flip_sign(arc, sign_of(x));
}

TV_INLINE vreal vector_arccos(vreal x) {
    vmask steep = greater(magnitude(x), 0.5);
    vreal quarter_turns = choose(steep, choose(less(x, 0), 2, 0), 1);
    return offset_angle(quarter_turns, flip_sign(choose(steep, 2, -1), sign_of(x)), folded_arcsin(magnitude(x), steep));
}

/* quarter_turns pi/2 + direction arctan(smaller / larger). Above 1/2, the ratio is turned back by pi/4. */
TV_INLINE vreal octant_angle(vreal smaller, vreal larger, vreal quarter_turns, vreal direction) {
    vmask turned = greater(smaller + smaller, larger);
    vreal rise = choose(turned, smaller - larger, smaller);
    pair ratio = divide_pairs(as_pair(rise), ordered_sum(larger, choose(turned, smaller, 0)));
    vreal t = ratio.hi, z = t * t;
    vreal slope = mul_add(mul_add(z, 0.8, -1), z, 1); /* about 1 / (1 + z) */
    pair arc = {t, mul_add(t * z, polynomial(z, ARCTAN_TERMS), ratio.lo * slope)};
    return offset_angle(choose(turned, mul_add(direction, 0.5, quarter_turns), quarter_turns), direction, arc);
}

TV_INLINE vreal vector_arctan(vreal x) {
    vreal a = at_most(magnitude(x), 0x1p60);
    vmask steep = greater(a, 1);
    vreal arc = octant_angle(at_most(a, 1), at_least(a, 1), choose(steep, 1, 0), choose(steep, -1, 1));
    return flip_sign(arc, sign_of(x));
}

TV_INLINE vreal vector_arctan2(vreal y, vreal x) {
    vreal rise = magnitude(y), run = magnitude(x);
    vreal larger = at_least(rise, run), smaller = at_most(run, rise), factor = taming_factor(larger);
    /* Only the direction of an infinite or zero vector matters. */
    vmask infinite = equal(larger, INFINITE);
    smaller = choose(infinite, choose(equal(smaller, INFINITE), 1, smaller * 0), smaller * factor);
    larger = choose(infinite | equal(larger, 0), 1, larger * factor);

    vmask steep = greater(rise, run);
    vreal quarter_turns = choose(steep, 1, choose(has_bit(x, SIGN_BIT), 2, 0));
    vreal direction = flip_sign(choose(steep, -1, 1), sign_of(x));
    return flip_sign(octant_angle(smaller, larger, quarter_turns, direction), sign_of(y));
}

#endif
