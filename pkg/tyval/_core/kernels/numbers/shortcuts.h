/* Quicker ways through a whole block, for operands that allow them.
 *
 * A generated loop first tries TV_SHORTCUT_<its kernel or operation>, if that is defined. That returns 1 when it has
 * written the results that the loop would have, and no row fails; otherwise the loop runs.
 */
#ifndef TYVAL_SHORTCUTS_H
#define TYVAL_SHORTCUTS_H

#include <string.h>

#include "floats.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

/* Below this, setting a shortcut up costs more than it saves. */
enum { TV_SHORTCUT_ROWS = 16 };

#if defined(__AVX512F__)
typedef tv_u64 tv_u64v __attribute__((vector_size(64), aligned(8)));
TV_INLINE tv_u64v tv_mul_low_halves(tv_u64v x, tv_u64v y) { return (tv_u64v)_mm512_mul_epu32((__m512i)x, (__m512i)y); }
#elif defined(__AVX2__)
typedef tv_u64 tv_u64v __attribute__((vector_size(32), aligned(8)));
TV_INLINE tv_u64v tv_mul_low_halves(tv_u64v x, tv_u64v y) { return (tv_u64v)_mm256_mul_epu32((__m256i)x, (__m256i)y); }
#endif

/* Text and decimals are selected whole, as vectors. */
TV_INLINE int tv_select_wide(size_t n, tv_u128 *result, const tv_bool *c, const tv_u128 *x, const tv_u128 *y) {
    typedef tv_u64 halves __attribute__((vector_size(16), aligned(8)));
    static const halves masks[2] = {{0, 0}, {~0ULL, ~0ULL}};
    const halves *yes = (const halves *)x, *no = (const halves *)y;
    _Pragma("GCC unroll 4") for (size_t i = 0; i < n; i++) {
        ((halves *)result)[i] = no[i] ^ ((yes[i] ^ no[i]) & masks[c[i] & 1]);
    }
    return 1;
}
#define TV_SHORTCUT_select_u128 tv_select_wide

/* Division by one divisor d > 1, after Granlund and Montgomery: with s = ceil(log2 d) and
 * m = floor(2**w * (2**s - d) / d) + 1, x / d is (t + (x - t) / 2) >> (s - 1), where t is the high half of m * x.
 * A negative x rounds down as ~(~x / d). */
#define TV_DIVIDE_STEPS(x, sign, high_half_of, shift) ({ \
    __typeof__(x) size_ = (x) ^ (sign), t_ = high_half_of(size_); \
    (__typeof__(x))(((__typeof__(x))(t_ + ((__typeof__(x))(size_ - t_) >> 1)) >> (shift)) ^ (sign)); \
})

#define TV_HIGH_HALF_16(x) ((tv_u16)((tv_u32)(x) * magic >> 16))
#define TV_HIGH_HALF_32(x) ((tv_u32)((tv_u64)(x) * magic >> 32))
#define TV_HIGH_HALF_64(x) ((tv_u64)((tv_u128)(x) * magic >> 64))

#if defined(__AVX2__)
TV_INLINE tv_u64v tv_high_half(tv_u64v x, tv_u64v low, tv_u64v high) {
    tv_u64v top = x >> 32;
    tv_u64v cross = tv_mul_low_halves(top, low) + (tv_mul_low_halves(x, low) >> 32);
    tv_u64v other = tv_mul_low_halves(x, high) + (cross & 0xffffffff);
    return tv_mul_low_halves(top, high) + (cross >> 32) + (other >> 32);
}

/* Compilers do not vectorise a 64-bit high half. Returns how many rows it did. */
TV_INLINE size_t tv_divide_vectors(size_t n, tv_u64 *out, const tv_u64 *x, tv_u64 divisor, tv_u64 magic, int shift,
                                   int is_signed, int wants_rest) {
    const size_t width = sizeof(tv_u64v) / 8;
    const tv_u64v zero = {0}, low = zero + magic, high = low >> 32;
    size_t i = 0;
    for (; i + width <= n; i += width) {
        tv_u64v value = *(const tv_u64v *)(x + i), sign = is_signed ? -(value >> 63) : zero;
#define TV_HIGH_HALF_VECTOR(v) tv_high_half(v, low, high)
        tv_u64v quotient = TV_DIVIDE_STEPS(value, sign, TV_HIGH_HALF_VECTOR, shift);
        *(tv_u64v *)(out + i) = wants_rest ? value - quotient * divisor : quotient;
    }
    return i;
}
#else
#define tv_divide_vectors(...) 0
#endif

#if defined(__AVX2__) || defined(__aarch64__)
/* Most 64-bit columns hold less than 2**50 in size. Then f64 gives the exact floor of a quotient, since (x + 1/2) / y
 * lies further from a whole number than rounding can move it. Adding `bias` converts between the two types. */
TV_INLINE int tv_divide_as_floats(size_t n, tv_u64 *restrict out, const tv_u64 *x, const tv_u64 *y, int is_signed,
                                  int wants_rest, int is_constant) {
    const double bias = 0x1.8p52, reciprocal = 1 / (double)y[0];
    const tv_u64 bias_bits = tv_bits_f64(bias), least = is_signed ? -((tv_u64)1 << 49) : 0;
    tv_u64 excess = (x[0] - least) | (x[n - 1] - least) | (y[0] - 1), differs = 0;
    if (excess >> 50) return 0;
    const double constant = (double)y[0];
    for (size_t i = 0; i < n; i++) {
        excess |= (x[i] - least) | (is_constant ? 0 : y[i] - 1);
        differs |= is_constant ? y[i] ^ y[0] : 0;
        double value = tv_from_bits_f64(x[i] + bias_bits) - bias;
        double divisor = is_constant ? constant : tv_from_bits_f64(y[i] + bias_bits) - bias;
        double quotient = __builtin_floor(is_constant ? (value + 0.5) * reciprocal : (value + 0.5) / divisor);
        out[i] = tv_bits_f64((wants_rest ? __builtin_fma(-quotient, divisor, value) : quotient) + bias) - bias_bits;
    }
    return !(excess >> 50 | differs);
}

TV_INLINE int tv_divide_small(size_t n, tv_u64 *out, const tv_u64 *x, const tv_u64 *y, int is_signed, int wants_rest) {
    int seems_constant = y[0] == y[1] && y[0] == y[n / 2] && y[0] == y[n - 1];
    if (seems_constant && (y[0] & (y[0] - 1)) == 0) return 0;
    return (seems_constant && tv_divide_as_floats(n, out, x, y, is_signed, wants_rest, 1)) ||
           tv_divide_as_floats(n, out, x, y, is_signed, wants_rest, 0);
}
#else
#define tv_divide_small(...) 0
#endif

/* The lanes are `bits` wide, which for 8-bit types is 16. */
#define TV_DIVISION(T, bits)                                                                                     \
    TV_INLINE int tv_divide_##T(size_t n, tv_##T *restrict out, const tv_##T *x, const tv_##T *y, int wants_rest) { \
        if (n < TV_SHORTCUT_ROWS) return 0;                                                                      \
        if (bits == 64 &&                                                                                        \
            tv_divide_small(n, (tv_u64 *)out, (const tv_u64 *)x, (const tv_u64 *)y, TV_IS_SIGNED(T), wants_rest)) \
            return 1;                                                                                            \
        if (y[0] <= 0 || y[0] != y[n - 1]) return 0;                                                             \
        const tv_##T divisor = y[0];                                                                             \
        tv_##T differs = 0;                                                                                      \
        for (size_t i = 0; i < n; i++) differs |= y[i] ^ divisor;                                                \
        if (differs) return 0;                                                                                   \
        const int length = tv_bit_length((tv_u64)divisor - 1);                                                   \
        if ((divisor & (divisor - 1)) == 0) {                                                                    \
            for (size_t i = 0; i < n; i++) out[i] = wants_rest ? x[i] & (divisor - 1) : x[i] >> length;          \
            return 1;                                                                                            \
        }                                                                                                        \
        const tv_u##bits magic = ((((tv_u128)1 << length) - (tv_u64)divisor) << bits) / (tv_u64)divisor + 1;     \
        size_t i = 0;                                                                                            \
        if (bits == 64)                                                                                          \
            i = tv_divide_vectors(n, (tv_u64 *)out, (const tv_u64 *)x, divisor, magic, length - 1,               \
                                  TV_IS_SIGNED(T), wants_rest);                                                  \
        for (; i < n; i++) {                                                                                     \
            tv_u##bits value = x[i], sign = x[i] < 0 ? -1 : 0;                                                   \
            tv_u##bits quotient = TV_DIVIDE_STEPS(value, sign, TV_HIGH_HALF_##bits, (length - 1) & (bits - 1));  \
            out[i] = wants_rest ? value - 1u * quotient * (tv_u##bits)divisor : quotient;                        \
        }                                                                                                        \
        return 1;                                                                                                \
    }

TV_DIVISION(u8, 16)
TV_DIVISION(i8, 16)
TV_DIVISION(u16, 16)
TV_DIVISION(i16, 16)
TV_DIVISION(u32, 32)
TV_DIVISION(i32, 32)
TV_DIVISION(u64, 64)
TV_DIVISION(i64, 64)

#define TV_DIVIDE(out) _Generic(*(out), \
    tv_u8: tv_divide_u8, tv_i8: tv_divide_i8, tv_u16: tv_divide_u16, tv_i16: tv_divide_i16, \
    tv_u32: tv_divide_u32, tv_i32: tv_divide_i32, tv_u64: tv_divide_u64, tv_i64: tv_divide_i64, \
    default: tv_no_division)
TV_INLINE int tv_no_division(size_t n, void *out, const void *x, const void *y, int wants_rest) { return 0; }

#define TV_SHORTCUT_floordiv(n, out, x, y) TV_DIVIDE(out)(n, out, x, y, 0)
#define TV_SHORTCUT_mod(n, out, x, y) TV_DIVIDE(out)(n, out, x, y, 1)

#if defined(__AVX2__)
/* No vector instruction reports a 64-bit product's overflow. None overflows if the widest operands' widths fit. */
#define TV_SMALL_PRODUCTS(T)                                                                       \
    TV_INLINE int tv_small_products_##T(size_t n, tv_##T *restrict out, const tv_##T *x, const tv_##T *y) { \
        if (n < TV_SHORTCUT_ROWS) return 0;                                                        \
        tv_u64 x_bits = 0, y_bits = 0;                                                             \
        for (size_t i = 0; i < n; i++) {                                                           \
            x_bits |= tv_magnitude_##T(x[i]);                                                      \
            y_bits |= tv_magnitude_##T(y[i]);                                                      \
            out[i] = tv_mul_##T##_wrap(x[i], y[i], NULL);                                          \
        }                                                                                          \
        return tv_bit_length(x_bits) + tv_bit_length(y_bits) <= 64 - TV_IS_SIGNED(T);              \
    }
TV_SMALL_PRODUCTS(i64)
TV_SMALL_PRODUCTS(u64)
#define TV_SHORTCUT_mul_i64_raise tv_small_products_i64
#define TV_SHORTCUT_mul_u64_raise tv_small_products_u64
#define TV_SHORTCUT_mul_i64_saturate tv_small_products_i64
#define TV_SHORTCUT_mul_u64_saturate tv_small_products_u64

/* Narrower products are checked in lanes of twice the width, unless the largest operands' product fits. */
#define TV_BOUNDED_PRODUCTS(T, U)                                                                  \
    TV_INLINE int tv_small_products_##T(size_t n, tv_##T *restrict out, const tv_##T *x, const tv_##T *y) { \
        if (n < TV_SHORTCUT_ROWS) return 0;                                                        \
        tv_##U x_most = 0, y_most = 0;                                                             \
        for (size_t i = 0; i < n; i++) {                                                           \
            x_most = tv_maximum_##U(x_most, __builtin_llabs(x[i]));                                \
            y_most = tv_maximum_##U(y_most, __builtin_llabs(y[i]));                                \
            out[i] = tv_mul_##T##_wrap(x[i], y[i], NULL);                                          \
        }                                                                                          \
        return (tv_u64)x_most * y_most <= (tv_u64)TV_MAX(T, U);                                    \
    }
TV_BOUNDED_PRODUCTS(i8, u8)
TV_BOUNDED_PRODUCTS(u8, u8)
TV_BOUNDED_PRODUCTS(i16, u16)
TV_BOUNDED_PRODUCTS(u16, u16)
TV_BOUNDED_PRODUCTS(i32, u32)
TV_BOUNDED_PRODUCTS(u32, u32)
#define TV_SHORTCUT_mul_i8_raise tv_small_products_i8
#define TV_SHORTCUT_mul_u8_raise tv_small_products_u8
#define TV_SHORTCUT_mul_i16_raise tv_small_products_i16
#define TV_SHORTCUT_mul_u16_raise tv_small_products_u16
#define TV_SHORTCUT_mul_i32_raise tv_small_products_i32
#define TV_SHORTCUT_mul_u32_raise tv_small_products_u32

/* The compiler cannot vectorise tv_mul of complex numbers without fusing it. The last vector may overlap another. */
#define TV_COMPLEX_PRODUCTS(T, Vector, suffix, swap, real_parts, imaginary_parts)                                \
    TV_INLINE void tv_vector_product_##T(tv_##T *out, const tv_##T *x, const tv_##T *y) {                        \
        Vector left = *(const Vector *)x, right = *(const Vector *)y;                                            \
        Vector by_real = _mm256_permute_##suffix(left, real_parts) * right;                                      \
        Vector swapped = _mm256_permute_##suffix(right, swap);                                                   \
        Vector by_imaginary = _mm256_permute_##suffix(left, imaginary_parts) * swapped;                          \
        TV_OPAQUE(by_real);                                                                                      \
        *(Vector *)out = _mm256_addsub_##suffix(by_real, by_imaginary);                                          \
    }                                                                                                            \
    TV_INLINE int tv_complex_products_##T(size_t n, tv_##T *restrict out, const tv_##T *x, const tv_##T *y) {    \
        const size_t width = sizeof(Vector) / sizeof(tv_##T), last = n - width;                                  \
        if (n < width) return 0;                                                                                 \
        _Pragma("GCC unroll 4") for (size_t i = 0; i < last; i += width)                                         \
            tv_vector_product_##T(out + i, x + i, y + i);                                                        \
        tv_vector_product_##T(out + last, x + last, y + last);                                                   \
        return 1;                                                                                                \
    }
TV_COMPLEX_PRODUCTS(c64, __m256_u, ps, 0xb1, 0xa0, 0xf5)
TV_COMPLEX_PRODUCTS(c128, __m256d_u, pd, 0x5, 0x0, 0xf)
#define TV_SHORTCUT_mul_c64 tv_complex_products_c64
#define TV_SHORTCUT_mul_c128 tv_complex_products_c128
#endif

#endif
