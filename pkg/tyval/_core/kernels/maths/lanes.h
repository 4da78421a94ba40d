/* Vectors of `real`, which is float or double as the including file sets REAL_BITS.
 *
 * This is the only file that knows the CPU. Every operation here is exact or correctly rounded, so the functions
 * written with them give the same bits at every level.
 */
#ifndef TYVAL_MATHS_LANES_H
#define TYVAL_MATHS_LANES_H

#include <float.h>
#include <string.h>

#include "abi.h"

#if REAL_BITS == 32
#define BY_WIDTH(f32, f64) f32
#else
#define BY_WIDTH(f32, f64) f64
#endif

typedef BY_WIDTH(float, double) real;
typedef BY_WIDTH(uint32_t, uint64_t) word;
typedef BY_WIDTH(int32_t, int64_t) signed_word;

#define FRACTION_BITS BY_WIDTH(23, 52)
#define EXPONENT_BIAS BY_WIDTH(127, 1023)
#define SIGN_BIT ((word)1 << (REAL_BITS - 1))
#define FRACTION_MASK (((word)1 << FRACTION_BITS) - 1)
#define SMALLEST_NORMAL BY_WIDTH(FLT_MIN, DBL_MIN)
#define LARGEST BY_WIDTH(FLT_MAX, DBL_MAX)
#define INFINITE ((real)__builtin_inf())
#define NOT_A_NUMBER ((real)__builtin_nan(""))
/* From here on, every value is a whole number. */
#define ALL_WHOLE BY_WIDTH(0x1p23f, 0x1p52)
/* Adding this rounds to a whole number, and leaves that number in the low bits. */
#define ROUNDER BY_WIDTH(0x1.8p23f, 0x1.8p52)
/* Below this, x^2 vanishes beside 1. */
#define NEGLIGIBLE BY_WIDTH(0x1p-13f, 0x1p-28)

#if defined(__AVX512DQ__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define X86(operation) TV_PASTE(_mm512_##operation, BY_WIDTH(ps, pd))
#elif defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define X86(operation) TV_PASTE(_mm256_##operation, BY_WIDTH(ps, pd))
#else
#define VECTOR_BYTES 16
#endif

#define LANES (VECTOR_BYTES / (REAL_BITS / 8))
#define EACH_LANE(lane) for (int lane = 0; lane < LANES; lane++)
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define UNUSED __attribute__((unused))
#define OUT_OF_LINE static __attribute__((noinline, unused))

typedef real vreal __attribute__((vector_size(VECTOR_BYTES)));
typedef word vword __attribute__((vector_size(VECTOR_BYTES)));
typedef signed_word vsigned __attribute__((vector_size(VECTOR_BYTES)));

TV_INLINE vreal splat(real x) { return x - (vreal){0}; }
TV_INLINE vreal unchanged(vreal x) { return x; }
/* Lets an operand be a vector or a scalar. */
#define VECTOR(x) _Generic((x), vreal: unchanged, default: splat)(x)

TV_INLINE vreal load(const real *from) {
    vreal x;
    memcpy(&x, from, sizeof x);
    return x;
}

TV_INLINE void store(real *to, vreal x) { memcpy(to, &x, sizeof x); }

/* Signs */

TV_INLINE vword sign_of(vreal x) { return (vword)x & SIGN_BIT; }
TV_INLINE vreal magnitude(vreal x) { return (vreal)((vword)x & ~SIGN_BIT); }
TV_INLINE vreal flip_sign(vreal x, vword sign) { return (vreal)((vword)x ^ sign); }
TV_INLINE vreal with_sign_of(vreal x, vreal source) { return flip_sign(magnitude(x), sign_of(source)); }

/* Masks, which combine with & | ^ ~. Comparisons with NaN are false. */

#if VECTOR_BYTES == 64
typedef BY_WIDTH(__mmask16, __mmask8) vmask;
#define COMPARE(a, operator, predicate, b) BY_WIDTH(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, predicate)
TV_INLINE unsigned lane_bits(vmask mask) { return mask; }
TV_INLINE vreal choose_lanes(vmask mask, vreal yes, vreal no) { return X86(mask_blend)(mask, no, yes); }
TV_INLINE vmask has_bit(vreal x, word bit) {
    return BY_WIDTH(_mm512_test_epi32_mask, _mm512_test_epi64_mask)((__m512i)x, (__m512i)((vword){0} + bit));
}
#else
typedef vsigned vmask;
#define COMPARE(a, operator, predicate, b) ((vmask)((a) operator (b)))
TV_INLINE vmask has_bit(vreal x, word bit) { return (vmask)(((vword)x & bit) == bit); }
#if VECTOR_BYTES == 32
TV_INLINE unsigned lane_bits(vmask mask) { return X86(movemask)((vreal)mask); }
TV_INLINE vreal choose_lanes(vmask mask, vreal yes, vreal no) { return X86(blendv)(no, yes, (vreal)mask); }
#else
TV_INLINE unsigned lane_bits(vmask mask) {
    unsigned bits = 0;
    EACH_LANE(lane) bits |= mask[lane] & 1 << lane;
    return bits;
}
TV_INLINE vreal choose_lanes(vmask mask, vreal yes, vreal no) {
    return (vreal)((mask & (vmask)yes) | (~mask & (vmask)no));
}
#endif
#endif

#define choose(mask, yes, no) choose_lanes(mask, VECTOR(yes), VECTOR(no))
#define less(a, b) COMPARE(VECTOR(a), <, _CMP_LT_OQ, VECTOR(b))
#define less_equal(a, b) COMPARE(VECTOR(a), <=, _CMP_LE_OQ, VECTOR(b))
#define equal(a, b) COMPARE(VECTOR(a), ==, _CMP_EQ_OQ, VECTOR(b))
#define greater(a, b) less(b, a)
#define greater_equal(a, b) less_equal(b, a)

TV_INLINE int any(vmask mask) { return lane_bits(mask) != 0; }
TV_INLINE int all(vmask mask) { return !any(~mask); }
TV_INLINE vmask is_nan(vreal x) { return COMPARE(x, !=, _CMP_NEQ_UQ, x); }

/* Arithmetic. at_most and at_least keep a NaN in their first operand. */

#define mul_add(a, b, c) mul_add_lanes(VECTOR(a), VECTOR(b), VECTOR(c))
#define at_most(x, limit) at_most_lanes(x, VECTOR(limit))
#define at_least(x, limit) at_least_lanes(x, VECTOR(limit))

#ifdef X86
TV_INLINE vreal mul_add_lanes(vreal a, vreal b, vreal c) { return X86(fmadd)(a, b, c); }
TV_INLINE vreal square_root(vreal x) { return X86(sqrt)(x); }
TV_INLINE vreal at_most_lanes(vreal x, vreal limit) { return X86(min)(limit, x); }
TV_INLINE vreal at_least_lanes(vreal x, vreal limit) { return X86(max)(limit, x); }
#if VECTOR_BYTES == 64
TV_INLINE vreal round_down(vreal x) { return X86(roundscale)(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
#else
TV_INLINE vreal round_down(vreal x) { return X86(floor)(x); }
#endif
#else
/* Where fma is a library call, inlining a call for each lane would only bloat the code. */
#ifdef __x86_64__
OUT_OF_LINE
#else
TV_INLINE
#endif
vreal mul_add_lanes(vreal a, vreal b, vreal c) {
    EACH_LANE(lane) a[lane] = BY_WIDTH(__builtin_fmaf, __builtin_fma)(a[lane], b[lane], c[lane]);
    return a;
}
TV_INLINE vreal square_root(vreal x) {
    EACH_LANE(lane) x[lane] = BY_WIDTH(__builtin_sqrtf, __builtin_sqrt)(x[lane]);
    return x;
}
TV_INLINE vreal round_down(vreal x) {
    EACH_LANE(lane) x[lane] = BY_WIDTH(__builtin_floorf, __builtin_floor)(x[lane]);
    return x;
}
TV_INLINE vreal at_most_lanes(vreal x, vreal limit) { return choose(less(limit, x), limit, x); }
TV_INLINE vreal at_least_lanes(vreal x, vreal limit) { return choose(greater(limit, x), limit, x); }
#endif

TV_INLINE vreal clamp(vreal x, real low, real high) { return at_most(at_least(x, low), high); }

/* Which NaN an operation passes on depends on the CPU and on the compiler's choice of operand order. */
TV_INLINE vreal canonical(vreal x) {
#if VECTOR_BYTES == 64
    /* A nibble for each class of x: 0 takes the first operand (for both kinds of NaN), and 1 keeps x. */
    return X86(fixupimm)(splat(NOT_A_NUMBER), x, (__m512i)((vword){0} + 0x11111100), 0);
#else
    return choose(is_nan(x), NOT_A_NUMBER, x);
#endif
}

/* Exponents, held as whole numbers in `vreal`. */

/* 2^k, which must be normal. */
TV_INLINE vreal power_of_two(vreal k) { return (vreal)((vword)(k + (ROUNDER + EXPONENT_BIAS)) << FRACTION_BITS); }

/* x 2^k, rounded once, provided that 2^(k/2) and x 2^(k/2) are normal. */
TV_INLINE vreal scale(vreal x, vreal k) {
#if VECTOR_BYTES == 64
    return X86(scalef)(x, k);
#else
    vreal biased_half = mul_add(k, 0.5, ROUNDER + EXPONENT_BIAS);
    vword biased_rest = (vword)(k + (ROUNDER + 2 * EXPONENT_BIAS)) - (vword)biased_half;
    return x * (vreal)((vword)biased_half << FRACTION_BITS) * (vreal)(biased_rest << FRACTION_BITS);
#endif
}

/* The same, where 2^k is normal. */
TV_INLINE vreal scale_moderately(vreal x, vreal k) { return VECTOR_BYTES == 64 ? scale(x, k) : x * power_of_two(k); }

/* The signed number in the bits above the fraction. */
TV_INLINE vreal exponent_field(vword bits) {
#if REAL_BITS == 64 && VECTOR_BYTES < 64
    /* These CPUs cannot convert 64-bit integers in vectors. */
    return (vreal)((bits >> FRACTION_BITS) ^ (vword)splat(ALL_WHOLE + 2048)) - (ALL_WHOLE + 2048);
#else
    return __builtin_convertvector((vsigned)bits >> FRACTION_BITS, vreal);
#endif
}

/* table[index % 32] */
TV_INLINE vreal look_up(const real table[32], vword index) {
#if VECTOR_BYTES == 64
    vreal low = X86(permutex2var)(load(table), (__m512i)index, load(table + LANES));
#if REAL_BITS == 32
    return low;
#else
    vreal high = X86(permutex2var)(load(table + 16), (__m512i)index, load(table + 24));
    return choose(has_bit((vreal)index, 16), high, low);
#endif
#elif VECTOR_BYTES == 32 && REAL_BITS == 32
    vreal quarters[4];
    for (int i = 0; i < 4; i++) quarters[i] = _mm256_permutevar8x32_ps(load(table + 8 * i), (__m256i)index);
    vreal low = _mm256_blendv_ps(quarters[0], quarters[1], (vreal)(index << 28));
    vreal high = _mm256_blendv_ps(quarters[2], quarters[3], (vreal)(index << 28));
    return _mm256_blendv_ps(low, high, (vreal)(index << 27));
#else
    vreal found = {0};
    index &= 31;
    EACH_LANE(lane) found[lane] = table[index[lane]];
    return found;
#endif
}

#endif
