/* Integer arithmetic on one element. Both loops are generated around these functions.
 *
 * A function that can fail ORs the reason into `*fail`, which is as wide as its operand so that the
 * check stays in the same vector lanes. None of them branches, traps or has undefined behaviour.
 */
#ifndef TYVAL_INTEGERS_H
#define TYVAL_INTEGERS_H

#include "abi.h"

#define TV_WIDTH(T) ((int)sizeof(tv_##T) * 8)
#define TV_IS_SIGNED(T) ((tv_##T)-1 < 0)
#define TV_MAX(T, U) ((tv_##T)((tv_##U)-1 >> TV_IS_SIGNED(T)))
#define TV_MIN(T, U) ((tv_##T) ~TV_MAX(T, U))

#define TV_ORDERED(T)                                                          \
    TV_INLINE tv_bool tv_eq_##T(tv_##T x, tv_##T y) { return x == y; }         \
    TV_INLINE tv_bool tv_ne_##T(tv_##T x, tv_##T y) { return x != y; }         \
    TV_INLINE tv_bool tv_lt_##T(tv_##T x, tv_##T y) { return x < y; }          \
    TV_INLINE tv_bool tv_le_##T(tv_##T x, tv_##T y) { return x <= y; }         \
    TV_INLINE tv_bool tv_gt_##T(tv_##T x, tv_##T y) { return x > y; }          \
    TV_INLINE tv_bool tv_ge_##T(tv_##T x, tv_##T y) { return x >= y; }

#define TV_BITWISE(T)                                                          \
    TV_ORDERED(T)                                                              \
    TV_INLINE tv_##T tv_bitand_##T(tv_##T x, tv_##T y) { return x & y; }       \
    TV_INLINE tv_##T tv_bitor_##T(tv_##T x, tv_##T y) { return x | y; }        \
    TV_INLINE tv_##T tv_bitxor_##T(tv_##T x, tv_##T y) { return x ^ y; }       \
    TV_INLINE tv_##T tv_minimum_##T(tv_##T x, tv_##T y) { return x < y ? x : y; } \
    TV_INLINE tv_##T tv_maximum_##T(tv_##T x, tv_##T y) { return x > y ? x : y; }

#pragma push_macro("bool")
#undef bool
TV_BITWISE(bool)
#pragma pop_macro("bool")
TV_INLINE tv_bool tv_invert_bool(tv_bool x) { return x ^ 1; }

/* The three policies of an operation, from its wrapped result, whether that overflowed, and in which direction. */
#define TV_POLICIES(name, T, U, parameters, arguments, overflows, is_below)                 \
    TV_INLINE tv_##T tv_##name##_##T##_raise(TV_UNPACK parameters, tv_##U *fail) {          \
        tv_##T r = tv_##name##_##T##_wrap(TV_UNPACK arguments, fail);                       \
        *fail |= (overflows) ? (tv_##U)TV_FAIL_OVERFLOW : (tv_##U)0;                        \
        return r;                                                                           \
    }                                                                                       \
    TV_INLINE tv_##T tv_##name##_##T##_saturate(TV_UNPACK parameters, tv_##U *fail) {       \
        tv_##T r = tv_##name##_##T##_wrap(TV_UNPACK arguments, fail);                       \
        tv_##T bound = (is_below) ? TV_MIN(T, U) : TV_MAX(T, U);                            \
        return (overflows) ? bound : r;                                                     \
    }
#define TV_UNPACK(...) __VA_ARGS__
#define TV_UNARY_POLICIES(name, T, U, overflows, is_below) TV_POLICIES(name, T, U, (tv_##T x), (x), overflows, is_below)
#define TV_BINARY_POLICIES(name, T, U, overflows, is_below) \
    TV_POLICIES(name, T, U, (tv_##T x, tv_##T y), (x, y), overflows, is_below)

/* Up to 32 bits, a wider product and a floating-point quotient are exact, and both vectorise. */
#define TV_SMALL(T, Wide, Real, Whole)                                                                  \
    TV_INLINE int tv_mul_overflows_##T(tv_##T x, tv_##T y) {                                            \
        tv_##Wide product = (tv_##Wide)x * (tv_##Wide)y;                                                \
        return product != (tv_##T)product;                                                              \
    }                                                                                                   \
    TV_INLINE tv_##T tv_quotient_##T(tv_##T x, tv_##T y) { return (tv_##T)(tv_##Whole)((Real)x / (Real)y); }

#define TV_LARGE(T)                                                                                     \
    TV_INLINE int tv_mul_overflows_##T(tv_##T x, tv_##T y) {                                            \
        tv_##T product;                                                                                 \
        return __builtin_mul_overflow(x, y, &product);                                                  \
    }                                                                                                   \
    TV_INLINE tv_##T tv_quotient_##T(tv_##T x, tv_##T y) { return x / y; }

TV_SMALL(u8, u16, float, i32)
TV_SMALL(i8, i16, float, i32)
TV_SMALL(u16, u32, float, i32)
TV_SMALL(i16, i32, float, i32)
TV_SMALL(u32, u64, double, u32)
TV_SMALL(i32, i64, double, i32)
TV_LARGE(u64)
TV_LARGE(i64)
TV_LARGE(u128)
TV_LARGE(i128)

TV_INLINE int tv_count_ones(tv_u128 x) { return __builtin_popcountll((tv_u64)x) + __builtin_popcountll((tv_u64)(x >> 64)); }

/* How many bits are needed to write x. */
TV_INLINE int tv_bit_length(tv_u128 x) {
    tv_u64 high = (tv_u64)(x >> 64), low = (tv_u64)x;
    return high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
}

/* A magnitude rounded to a multiple of 10**-digits, ties to even. Sets `*carry` if that passes 128 bits. */
static inline tv_u128 tv_round_magnitude(tv_u128 size, tv_i64 digits, int *carry) {
    *carry = 0;
    if (digits < -38) return 0;
    tv_u128 unit = 1, rounded;
    for (; digits < 0; digits++) unit *= 10;
    tv_u128 units = size / unit, rest = size % unit;
    units += 2 * rest > unit || (2 * rest == unit && (units & 1));
    *carry = __builtin_mul_overflow(units, unit, &rounded);
    return rounded;
}

/* U is T without its sign, and A is U widened to escape C's promotion to signed int. */
#define TV_INTEGER(T, U, A)                                                                                      \
    TV_BITWISE(T)                                                                                                \
    TV_INLINE tv_##T tv_invert_##T(tv_##T x) { return ~x; }                                                      \
    TV_INLINE tv_##T tv_sign_##T(tv_##T x) { return x > 0 ? (tv_##T)1 : x < 0 ? (tv_##T)-1 : (tv_##T)0; }        \
    TV_INLINE tv_##U tv_magnitude_##T(tv_##T x) { return x < 0 ? -(tv_##A)x : (tv_##A)x; }                       \
                                                                                                                 \
    TV_INLINE tv_##T tv_add_##T##_wrap(tv_##T x, tv_##T y, tv_##U *fail) { return (tv_##A)x + (tv_##A)y; }       \
    TV_INLINE tv_##T tv_sub_##T##_wrap(tv_##T x, tv_##T y, tv_##U *fail) { return (tv_##A)x - (tv_##A)y; }       \
    TV_INLINE tv_##T tv_mul_##T##_wrap(tv_##T x, tv_##T y, tv_##U *fail) { return (tv_##A)x * (tv_##A)y; }       \
    TV_INLINE tv_##T tv_neg_##T##_wrap(tv_##T x, tv_##U *fail) { return -(tv_##A)x; }                            \
    TV_INLINE tv_##T tv_abs_##T##_wrap(tv_##T x, tv_##U *fail) { return tv_magnitude_##T(x); }                   \
    TV_BINARY_POLICIES(add, T, U, TV_IS_SIGNED(T) ? (tv_##T)((x ^ r) & (y ^ r)) < 0 : r < x, x < 0)              \
    TV_BINARY_POLICIES(sub, T, U, TV_IS_SIGNED(T) ? (tv_##T)((x ^ y) & (x ^ r)) < 0 : x < y, x < y)              \
    TV_BINARY_POLICIES(mul, T, U, tv_mul_overflows_##T(x, y), (tv_##T)(x ^ y) < 0)                               \
    TV_UNARY_POLICIES(neg, T, U, TV_IS_SIGNED(T) ? x == TV_MIN(T, U) : x != 0, !TV_IS_SIGNED(T))                 \
    TV_UNARY_POLICIES(abs, T, U, r < 0, 0)                                                                       \
                                                                                                                 \
    TV_INLINE int tv_quotient_overflows_##T(tv_##T x, tv_##T y) {                                                \
        return TV_IS_SIGNED(T) & (x == TV_MIN(T, U)) & (y == (tv_##T)-1);                                        \
    }                                                                                                            \
    /* Dividing by 1 instead gives the wrapped quotient and the right remainder. */                              \
    TV_INLINE tv_##T tv_safe_divisor_##T(tv_##T x, tv_##T y, tv_##U *fail) {                                     \
        *fail |= y == 0 ? (tv_##U)TV_FAIL_ZERO_DIVISION : (tv_##U)0;                                             \
        return (y == 0) | tv_quotient_overflows_##T(x, y) ? (tv_##T)1 : y;                                       \
    }                                                                                                            \
    TV_INLINE tv_##T tv_fmod_##T(tv_##T x, tv_##T y, tv_##U *fail) {                                             \
        y = tv_safe_divisor_##T(x, y, fail);                                                                     \
        return (tv_##A)x - (tv_##A)tv_quotient_##T(x, y) * (tv_##A)y;                                            \
    }                                                                                                            \
    TV_INLINE tv_##T tv_mod_##T(tv_##T x, tv_##T y, tv_##U *fail) {                                              \
        tv_##T rest = tv_fmod_##T(x, y, fail);                                                                   \
        return (rest != 0) & ((tv_##T)(rest ^ y) < 0) ? (tv_##T)((tv_##A)rest + (tv_##A)y) : rest;               \
    }                                                                                                            \
    TV_INLINE tv_##T tv_floordiv_##T##_wrap(tv_##T x, tv_##T y, tv_##U *fail) {                                  \
        y = tv_safe_divisor_##T(x, y, fail);                                                                     \
        tv_##T quotient = tv_quotient_##T(x, y), rest = (tv_##A)x - (tv_##A)quotient * (tv_##A)y;                \
        return (rest != 0) & ((tv_##T)(rest ^ y) < 0) ? (tv_##T)((tv_##A)quotient - 1) : quotient;               \
    }                                                                                                            \
    TV_BINARY_POLICIES(floordiv, T, U, tv_quotient_overflows_##T(x, y), 0)                                       \
                                                                                                                 \
    TV_INLINE tv_##T tv_power_##T(tv_##T base, tv_##T exponent, int *overflows) {                                \
        tv_##T result = 1;                                                                                       \
        *overflows = 0;                                                                                          \
        while (exponent > 0) {                                                                                   \
            if (exponent & 1) *overflows |= __builtin_mul_overflow(result, base, &result);                       \
            exponent >>= 1;                                                                                      \
            if (exponent) *overflows |= __builtin_mul_overflow(base, base, &base);                               \
        }                                                                                                        \
        return result;                                                                                           \
    }                                                                                                            \
    TV_INLINE tv_##T tv_pow_##T##_wrap(tv_##T x, tv_##T y, tv_##U *fail) {                                       \
        int overflows;                                                                                           \
        *fail |= y < 0 ? TV_FAIL_NEGATIVE_EXPONENT : 0;                                                          \
        return tv_power_##T(x, y, &overflows);                                                                   \
    }                                                                                                            \
    TV_INLINE int tv_pow_overflows_##T(tv_##T x, tv_##T y) {                                                     \
        int overflows;                                                                                           \
        tv_power_##T(x, y, &overflows);                                                                          \
        return overflows;                                                                                        \
    }                                                                                                            \
    TV_BINARY_POLICIES(pow, T, U, tv_pow_overflows_##T(x, y), x < 0 && (y & 1))                                  \
                                                                                                                 \
    TV_INLINE tv_##T tv_round_digits_##T##_wrap(tv_##T x, tv_i64 digits, tv_##U *fail) {                         \
        int carry;                                                                                               \
        tv_u128 size = tv_round_magnitude(tv_magnitude_##T(x), digits, &carry);                                  \
        return x < 0 ? -size : size;                                                                             \
    }                                                                                                            \
    TV_INLINE int tv_round_overflows_##T(tv_##T x, tv_i64 digits) {                                              \
        int carry;                                                                                               \
        tv_u128 size = tv_round_magnitude(tv_magnitude_##T(x), digits, &carry);                                  \
        return carry || size > (tv_u128)TV_MAX(T, U) + (x < 0);                                                  \
    }                                                                                                            \
    TV_POLICIES(round_digits, T, U, (tv_##T x, tv_i64 digits), (x, digits), tv_round_overflows_##T(x, digits), x < 0) \
                                                                                                                 \
    /* At most 128, which any integer type holds when it is read without its sign. */                            \
    TV_INLINE tv_##T tv_shift_count_##T(tv_##T count, tv_##U *fail) {                                            \
        *fail |= count < 0 ? (tv_##U)TV_FAIL_NEGATIVE_SHIFT : (tv_##U)0;                                         \
        return (tv_##U)count > 128 ? (tv_##T)128 : count;                                                        \
    }                                                                                                            \
    TV_INLINE tv_##T tv_shl_##T(tv_##T x, tv_##T count) {                                                        \
        tv_##T shifted = (tv_##A)x << (count & (TV_WIDTH(T) - 1));                                               \
        return (tv_##U)count < TV_WIDTH(T) ? shifted : (tv_##T)0;                                                \
    }                                                                                                            \
    TV_INLINE tv_##T tv_shr_##T(tv_##T x, tv_##T count) {                                                        \
        tv_##T shifted = x >> (count & (TV_WIDTH(T) - 1)), fill = x < 0 ? (tv_##T)-1 : (tv_##T)0;                \
        return (tv_##U)count < TV_WIDTH(T) ? shifted : fill;                                                     \
    }                                                                                                            \
    TV_INLINE tv_##T tv_rotl_##T(tv_##T x, tv_##T count) {                                                       \
        tv_##A bits = (tv_##U)x, mask = TV_WIDTH(T) - 1;                                                         \
        return bits << ((tv_##A)count & mask) | bits >> (-(tv_##A)count & mask);                                 \
    }                                                                                                            \
    TV_INLINE tv_##T tv_rotr_##T(tv_##T x, tv_##T count) { return tv_rotl_##T(x, (tv_##T)-(tv_##A)count); }      \
    TV_INLINE tv_##T tv_popcount_##T(tv_##T x) { return tv_count_ones((tv_##U)x); }                              \
    TV_INLINE tv_##T tv_clz_##T(tv_##T x) { return TV_WIDTH(T) - tv_bit_length((tv_##U)x); }                     \
    TV_INLINE tv_##T tv_ctz_##T(tv_##T x) { return tv_count_ones((tv_##U)(~(tv_##A)x & ((tv_##A)x - 1))); }

#define TV_WIDTHS(bits, A)                                                                                       \
    TV_INTEGER(u##bits, u##bits, A)                                                                              \
    TV_INTEGER(i##bits, u##bits, A)                                                                              \
    /* No vector holds 128-bit lanes, so there a condition would become a jump. */                               \
    TV_INLINE tv_u##bits tv_select_u##bits(tv_bool c, tv_u##bits x, tv_u##bits y) {                              \
        return bits == 128 ? y ^ ((x ^ y) & (tv_u##bits)-(tv_i64)c) : c ? x : y;                         \
    }

TV_WIDTHS(8, u32)
TV_WIDTHS(16, u32)
TV_WIDTHS(32, u32)
TV_WIDTHS(64, u64)
TV_WIDTHS(128, u128)

TV_INLINE tv_u64 tv_hash(tv_u64 x) {
    x += 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

TV_INLINE tv_f64 tv_unit_interval(tv_u64 x) { return (double)(tv_i64)(x >> 11) * 0x1p-53; }

#endif
