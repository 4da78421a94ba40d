/* fmod, mod and floordiv, with the values that NumPy gives. */
#ifndef TYVAL_MATHS_REMAINDER_H
#define TYVAL_MATHS_REMAINDER_H

#include "lanes.h"

OUT_OF_LINE vreal long_remainder(vreal a, vreal b, vreal quotient, vreal rest) {
    EACH_LANE(lane) {
        if (quotient[lane] >= ALL_WHOLE) rest[lane] = BY_WIDTH(__builtin_fmodf, __builtin_fmod)(a[lane], b[lane]);
    }
    return rest;
}

/* A quotient below ALL_WHOLE is right or one too large, and either way the remainder is exact. */
TV_INLINE vreal vector_fmod(vreal x, vreal y) {
    vreal a = magnitude(x), b = magnitude(y), quotient = round_down(a / b);
    vreal rest = mul_add(-quotient, b, a);
    rest = choose(less(a, b), a, choose(less(rest, 0), rest + b, rest));
    if (RARELY(any(greater_equal(quotient, ALL_WHOLE) & greater(b, 0)))) rest = long_remainder(a, b, quotient, rest);
    return flip_sign(rest, sign_of(x));
}

TV_INLINE vmask opposes(vreal rest, vreal y) { return (less(rest, 0) ^ less(y, 0)) & ~equal(rest, 0); }

TV_INLINE vreal vector_mod(vreal x, vreal y) {
    vreal rest = vector_fmod(x, y);
    return with_sign_of(choose(opposes(rest, y), rest + y, rest), y);
}

TV_INLINE vreal vector_floordiv(vreal x, vreal y) {
    vreal rest = vector_fmod(x, y), ratio = x / y;
    vreal nearly_whole = (x - rest) / y - choose(opposes(rest, y), 1, 0);
    vreal whole = round_down(nearly_whole);
    whole = choose(greater(nearly_whole - whole, 0.5), whole + 1, whole);
    return choose(equal(y, 0), ratio, with_sign_of(whole, ratio));
}

#endif
