/* sin, cos and tan. */
#ifndef TYVAL_MATHS_TRIGONOMETRIC_H
#define TYVAL_MATHS_TRIGONOMETRIC_H

#include "toolkit.h"

/* Up to here, three parts of pi/2 leave enough bits even beside its multiples. */
#define MODERATE_ANGLE BY_WIDTH(0x1p16f, 0x1p36)

/* quadrant pi/2 + rest, where `quadrant` has ROUNDER added so that its low bits count quarter turns. */
typedef struct {
    pair rest;
    vreal quadrant;
} angle;

/* Payne and Hanek's reduction of a finite x > MODERATE_ANGLE: of 2/pi, only the 192 bits matter that
 * neither give whole turns nor fall below the precision needed. Returns the quadrant. */
static inline int reduce_huge(double x, real *hi, real *lo) {
    typedef unsigned __int128 wide;
    uint64_t bits, window[3];
    memcpy(&bits, &x, sizeof bits);
    uint64_t mantissa = (bits & ((1ull << 52) - 1)) | 1ull << 52;
    int first_bit = (int)(bits >> 52) - 1075 + 62;
    const uint64_t *words = TWO_OVER_PI_WORDS + first_bit / 64;
    for (int i = 0; i < 3; i++) window[i] = (uint64_t)(((wide)words[i] << 64 | words[i + 1]) >> (64 - first_bit % 64));

    /* In units of 2^-128 turns, so whole turns wrap away. */
    wide turns = ((wide)(mantissa * window[0]) << 64) + (wide)mantissa * window[1] + ((wide)mantissa * window[2] >> 64);
    __int128 fraction = (__int128)(turns << 2);
    double top = (double)(int64_t)(fraction >> 80) * 0x1p-48;
    double middle = (double)(int64_t)((uint64_t)(fraction >> 32) & ((1ull << 48) - 1)) * 0x1p-96;
    double sum = top + middle, sum_lo = ((top - sum) + middle) + (double)(uint32_t)fraction * 0x1p-128;

    const double half_pi = BY_WIDTH((double)HALF_PI_HI + HALF_PI_LO, HALF_PI_HI), half_pi_lo = BY_WIDTH(0, HALF_PI_LO);
    *hi = (real)(sum * half_pi);
    *lo = (real)(__builtin_fma(sum, half_pi, -(double)*hi) + (sum * half_pi_lo + sum_lo * half_pi));
    return (int)(turns >> 126) + (fraction < 0);
}

TV_INLINE angle reduce_moderate(vreal a) {
    vreal quadrant = mul_add(a, TWO_OVER_PI, ROUNDER), k = quadrant - ROUNDER;
    vreal exact = mul_add(k, -HALF_PI_HI, a);
    /* Not fused, which makes `exact - hi` exact. */
    vreal hi = exact - k * HALF_PI_LO;
    return (angle){{hi, mul_add(k, -HALF_PI_LOWEST, mul_add(k, -HALF_PI_LO, exact - hi))}, quadrant};
}

TV_INLINE angle reduce_any(vreal a) {
    angle reduced = reduce_moderate(a);
    real hi[LANES], lo[LANES], quadrant[LANES];
    store(hi, reduced.rest.hi);
    store(lo, reduced.rest.lo);
    store(quadrant, reduced.quadrant);
    EACH_LANE(lane) {
        if (!(a[lane] > MODERATE_ANGLE && a[lane] < INFINITE)) continue;
        if (lane > 0 && a[lane] == a[lane - 1]) { /* a lone element fills every lane */
            hi[lane] = hi[lane - 1];
            lo[lane] = lo[lane - 1];
            quadrant[lane] = quadrant[lane - 1];
        } else {
            quadrant[lane] = ROUNDER + (real)reduce_huge(a[lane], &hi[lane], &lo[lane]);
        }
    }
    return (angle){{load(hi), load(lo)}, load(quadrant)};
}

/* The sine of the angle plus some quarter turns. Each lane picks the terms of sin or cos for one polynomial. */
TV_INLINE vreal sine_of(angle x, int quarter_turns) {
    _Static_assert(COUNT(SIN_TERMS) == COUNT(COS_TERMS), "sin and cos share one chain");
    vreal quadrant = (vreal)((vword)x.quadrant + (word)quarter_turns);
    vmask odd = has_bit(quadrant, 1);
    vreal r = x.rest.hi, z = r * r;
    vreal sum = choose(odd, COS_TERMS[COUNT(COS_TERMS) - 1], SIN_TERMS[COUNT(SIN_TERMS) - 1]);
    UNROLLED for (int i = COUNT(SIN_TERMS) - 2; i >= 0; i--)
        sum = mul_add(sum, z, choose(odd, COS_TERMS[i], SIN_TERMS[i]));

    pair cosine = ordered_mul_add(r * -0.5f, r, splat(1));
    vreal correction = choose(odd, mul_add(-r, x.rest.lo, cosine.lo), x.rest.lo * cosine.hi);
    vreal sine = choose(odd, cosine.hi, r) + mul_add(z * choose(odd, z, r), sum, correction);
    return flip_sign(sine, ((vword)quadrant << (REAL_BITS - 2)) & SIGN_BIT);
}

TV_INLINE vreal tangent_of(angle x) {
    pair rest = normalise(x.rest);
    vreal r = rest.hi;
    pair square = exact_product(r, r), cube = exact_product(square.hi, r);
    vreal z = square.hi;
    pair cosine = ordered_mul_add(r * -0.5f, r, splat(1));
    vreal sine_lo = mul_add(mul_add(square.lo, r, cube.lo), TAN_SIN_TERMS[0], rest.lo * cosine.hi);
    pair sine = ordered_sum(r, mul_add(cube.hi, polynomial(z, TAN_SIN_TERMS), sine_lo));
    cosine = ordered_sum(cosine.hi, mul_add(z * z, polynomial(z, COS_TERMS), mul_add(-r, rest.lo, cosine.lo)));

    vmask odd = has_bit(x.quadrant, 1);
    vreal ratio = collapse(divide_pairs(choose_pair(odd, cosine, sine), choose_pair(odd, sine, cosine)));
    return flip_sign(ratio, (vword)x.quadrant << (REAL_BITS - 1));
}

OUT_OF_LINE vreal sine_of_any(vreal a, int quarter_turns) { return sine_of(reduce_any(a), quarter_turns); }
OUT_OF_LINE vreal tangent_of_any(vreal a) { return tangent_of(reduce_any(a)); }

TV_INLINE vreal shifted_sine(vreal a, int quarter_turns) {
    if (RARELY(any(greater(a, MODERATE_ANGLE)))) return sine_of_any(a, quarter_turns);
    return sine_of(reduce_moderate(a), quarter_turns);
}

TV_INLINE vreal vector_sin(vreal x) { return flip_sign(shifted_sine(magnitude(x), 0), sign_of(x)); }
TV_INLINE vreal vector_cos(vreal x) { return shifted_sine(magnitude(x), 1); }

TV_INLINE attempt attempt_sin(vreal x) {
    vreal a = magnitude(x);
    return (attempt){flip_sign(sine_of(reduce_moderate(a), 0), sign_of(x)), less_equal(a, MODERATE_ANGLE)};
}

TV_INLINE attempt attempt_cos(vreal x) {
    vreal a = magnitude(x);
    return (attempt){sine_of(reduce_moderate(a), 1), less_equal(a, MODERATE_ANGLE)};
}

TV_INLINE attempt attempt_tan(vreal x) {
    vreal a = magnitude(x);
    return (attempt){flip_sign(tangent_of(reduce_moderate(a)), sign_of(x)), less_equal(a, MODERATE_ANGLE)};
}

TV_INLINE vreal vector_tan(vreal x) {
    vreal a = magnitude(x);
    vreal tangent = RARELY(any(greater(a, MODERATE_ANGLE))) ? tangent_of_any(a) : tangent_of(reduce_moderate(a));
    return flip_sign(tangent, sign_of(x));
}

#endif
