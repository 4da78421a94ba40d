/* Real and complex arithmetic on one element. Both loops are generated around these functions. */
#ifndef TYVAL_FLOATS_H
#define TYVAL_FLOATS_H

#include "integers.h"

/* `f` is the suffix of the compiler's built-in functions, and I the signed integer of the same width. */
#define TV_FLOAT(T, I, f)                                                                                     \
    TV_ORDERED(T)                                                                                             \
    TV_INLINE tv_##I tv_bits_##T(tv_##T x) { return ((union { tv_##T real; tv_##I bits; }){.real = x}).bits; } \
    TV_INLINE tv_##T tv_from_bits_##T(tv_##I x) { return ((union { tv_##T real; tv_##I bits; }){.bits = x}).real; } \
    TV_INLINE tv_##T tv_add_##T(tv_##T x, tv_##T y) { return x + y; }                                         \
    TV_INLINE tv_##T tv_sub_##T(tv_##T x, tv_##T y) { return x - y; }                                         \
    TV_INLINE tv_##T tv_mul_##T(tv_##T x, tv_##T y) { return x * y; }                                         \
    TV_INLINE tv_##T tv_div_##T(tv_##T x, tv_##T y) { return x / y; }                                         \
    TV_INLINE tv_##T tv_neg_##T(tv_##T x) { return -x; }                                                      \
    TV_INLINE tv_##T tv_abs_##T(tv_##T x) { return __builtin_fabs##f(x); }                                    \
    TV_INLINE tv_##T tv_sqrt_##T(tv_##T x) { return __builtin_sqrt##f(x); }                                   \
    TV_INLINE tv_##T tv_floor_##T(tv_##T x) { return __builtin_floor##f(x); }                                 \
    TV_INLINE tv_##T tv_ceil_##T(tv_##T x) { return __builtin_ceil##f(x); }                                   \
    TV_INLINE tv_##T tv_trunc_##T(tv_##T x) { return __builtin_trunc##f(x); }                                 \
    TV_INLINE tv_##T tv_rint_##T(tv_##T x) { return __builtin_rint##f(x); }                                   \
    TV_INLINE tv_##T tv_fma_##T(tv_##T x, tv_##T y, tv_##T z) { return __builtin_fma##f(x, y, z); }           \
    TV_INLINE tv_##T tv_copysign_##T(tv_##T x, tv_##T y) { return __builtin_copysign##f(x, y); }              \
    TV_INLINE tv_##T tv_sign_##T(tv_##T x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; }                \
    TV_INLINE tv_bool tv_isnan_##T(tv_##T x) { return x != x; }                                               \
    TV_INLINE tv_bool tv_isinf_##T(tv_##T x) { return tv_abs_##T(x) == __builtin_inf##f(); }                  \
    TV_INLINE tv_bool tv_isfinite_##T(tv_##T x) { return tv_abs_##T(x) < __builtin_inf##f(); }                \
    TV_INLINE tv_bool tv_signbit_##T(tv_##T x) { return tv_bits_##T(x) < 0; }                                 \
    /* The two selections differ only for zeros of both signs and for NaN; ORing them keeps -0 and NaN. */    \
    TV_INLINE tv_##T tv_minimum_##T(tv_##T x, tv_##T y) {                                                     \
        return tv_from_bits_##T(tv_bits_##T(x < y ? x : y) | tv_bits_##T(y < x ? y : x));                     \
    }                                                                                                         \
    TV_INLINE tv_##T tv_maximum_##T(tv_##T x, tv_##T y) { return -tv_minimum_##T(-x, -y); }                   \
    TV_INLINE tv_##T tv_nextafter_##T(tv_##T x, tv_##T y) {                                                   \
        if (x != x || y != y) return x + y;                                                                   \
        if (x == y) return y;                                                                                 \
        if (x == 0) return tv_copysign_##T(tv_from_bits_##T(1), y);                                           \
        return tv_from_bits_##T(tv_bits_##T(x) + ((x < y) == (x > 0) ? 1 : -1));                              \
    }

TV_FLOAT(f32, i32, f)
TV_FLOAT(f64, i64, )

/* GCC fuses a vectorised complex product whatever -ffp-contract says, unless it cannot see the products. */
#if defined(__x86_64__)
#define TV_OPAQUE(x) __asm__("" : "+x"(x))
#else
#define TV_OPAQUE(x) __asm__("" : "+w"(x))
#endif

#define TV_COMPLEX(T, R)                                                                                      \
    TV_INLINE tv_##T tv_complex_##T(tv_##R re, tv_##R im) { return (tv_##T){re, im}; }                        \
    TV_INLINE tv_##R tv_real_##T(tv_##T z) { return z.re; }                                                   \
    TV_INLINE tv_##R tv_imag_##T(tv_##T z) { return z.im; }                                                   \
    TV_INLINE tv_##T tv_conj_##T(tv_##T z) { return (tv_##T){z.re, -z.im}; }                                  \
    TV_INLINE tv_##T tv_neg_##T(tv_##T z) { return (tv_##T){-z.re, -z.im}; }                                  \
    TV_INLINE tv_##T tv_add_##T(tv_##T x, tv_##T y) { return (tv_##T){x.re + y.re, x.im + y.im}; }            \
    TV_INLINE tv_##T tv_sub_##T(tv_##T x, tv_##T y) { return (tv_##T){x.re - y.re, x.im - y.im}; }            \
    TV_INLINE tv_##T tv_mul_##T(tv_##T x, tv_##T y) {                                                         \
        tv_##R re_re = x.re * y.re, im_im = x.im * y.im, re_im = x.re * y.im, im_re = x.im * y.re;            \
        TV_OPAQUE(re_re);                                                                                     \
        TV_OPAQUE(re_im);                                                                                     \
        return (tv_##T){re_re - im_im, re_im + im_re};                                                        \
    }                                                                                                         \
    TV_INLINE tv_bool tv_eq_##T(tv_##T x, tv_##T y) { return (x.re == y.re) & (x.im == y.im); }               \
    TV_INLINE tv_bool tv_ne_##T(tv_##T x, tv_##T y) { return !tv_eq_##T(x, y); }                              \
    TV_INLINE tv_bool tv_isnan_##T(tv_##T z) { return tv_isnan_##R(z.re) | tv_isnan_##R(z.im); }              \
    TV_INLINE tv_bool tv_isinf_##T(tv_##T z) { return tv_isinf_##R(z.re) | tv_isinf_##R(z.im); }              \
    TV_INLINE tv_bool tv_isfinite_##T(tv_##T z) { return tv_isfinite_##R(z.re) & tv_isfinite_##R(z.im); }

TV_COMPLEX(c64, f32)
TV_COMPLEX(c128, f64)

TV_INLINE tv_u64 tv_f64_to_u64(tv_f64 x) { return x >= 0x1p64 ? UINT64_MAX : x >= 1 ? (tv_u64)x : 0; }
TV_INLINE tv_u64 tv_floor_to_u64(tv_f64 x) { return tv_f64_to_u64(x); }
TV_INLINE tv_u64 tv_ceil_to_u64(tv_f64 x) { return tv_f64_to_u64(tv_ceil_f64(x)); }

TV_INLINE tv_u64 tv_round_to_u64(tv_f64 x) {
    /* x + 0.5 could round up; x - floor(x) is exact. */
    double whole = tv_floor_f64(x);
    return tv_f64_to_u64(x - whole >= 0.5 ? whole + 1 : whole);
}

TV_INLINE tv_u64 tv_discretize(tv_f64 x, tv_f64 range, tv_u64 buckets, tv_u64 *fail) {
    *fail |= range > 0 && tv_isfinite_f64(range) && buckets > 0 && x == x ? 0 : TV_FAIL_VALUE;
    /* Multiplying first puts whole numbers on a bucket's edge in the right bucket. */
    double scaled = x * (double)buckets;
    double position = tv_isfinite_f64(scaled) ? scaled / range : x / range * (double)buckets;
    return tv_minimum_u64(tv_f64_to_u64(position), buckets - 1);
}

#endif
