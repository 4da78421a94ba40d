/* Common divisors and multiples, which are never negative. */
#ifndef TYVAL_DIVISORS_H
#define TYVAL_DIVISORS_H

#include "integers.h"

#define TV_DIVISORS(T, U)                                                                                       \
    static inline tv_##U tv_common_divisor_##T(tv_##T x, tv_##T y) {                                            \
        tv_##U divisor = tv_magnitude_##T(x), next = tv_magnitude_##T(y);                                       \
        while (next) {                                                                                          \
            tv_##U rest = divisor % next;                                                                       \
            divisor = next, next = rest;                                                                        \
        }                                                                                                       \
        return divisor;                                                                                         \
    }                                                                                                           \
    TV_INLINE tv_##T tv_gcd_##T##_wrap(tv_##T x, tv_##T y, tv_##U *fail) { return tv_common_divisor_##T(x, y); } \
    TV_BINARY_POLICIES(gcd, T, U, r < 0, 0)                                                                     \
                                                                                                                \
    static inline int tv_common_multiple_##T(tv_##T x, tv_##T y, tv_##T *product) {                             \
        tv_##U factor = x ? tv_magnitude_##T(x) / tv_common_divisor_##T(x, y) : 0;                              \
        return __builtin_mul_overflow(factor, tv_magnitude_##T(y), product);                                    \
    }                                                                                                           \
    TV_INLINE tv_##T tv_lcm_##T##_wrap(tv_##T x, tv_##T y, tv_##U *fail) {                                      \
        tv_##T product;                                                                                         \
        tv_common_multiple_##T(x, y, &product);                                                                 \
        return product;                                                                                         \
    }                                                                                                           \
    TV_BINARY_POLICIES(lcm, T, U, tv_common_multiple_##T(x, y, &r), 0)

TV_DIVISORS(u8, u8)
TV_DIVISORS(u16, u16)
TV_DIVISORS(u32, u32)
TV_DIVISORS(u64, u64)
TV_DIVISORS(u128, u128)
TV_DIVISORS(i8, u8)
TV_DIVISORS(i16, u16)
TV_DIVISORS(i32, u32)
TV_DIVISORS(i64, u64)
TV_DIVISORS(i128, u128)

#endif
