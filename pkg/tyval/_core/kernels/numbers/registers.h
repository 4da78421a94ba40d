/* The 128-bit register word, under each of its views. */
#ifndef TYVAL_REGISTERS_H
#define TYVAL_REGISTERS_H

#include "floats.h"

typedef tv_u16 tv_f16; /* its bits */

#define TV_LANE_COUNT(Lane) ((tv_i64)(16 / sizeof(tv_##Lane)))

#define TV_VIEW(T, Lane)                                                                                 \
    typedef tv_##Lane tv_##T __attribute__((vector_size(16), aligned(1)));                               \
    TV_INLINE tv_##T tv_reg_splat_##T(tv_##Lane x) {                                                     \
        tv_##T word = {0};                                                                               \
        for (int i = 0; i < TV_LANE_COUNT(Lane); i++) word[i] = x;                                       \
        return word;                                                                                     \
    }                                                                                                    \
    TV_INLINE tv_##Lane tv_lane_##T(tv_##T word, tv_i64 i, tv_u64 *fail) {                               \
        return word[tv_lane_index(i, TV_LANE_COUNT(Lane), fail)];                                        \
    }                                                                                                    \
    TV_INLINE tv_##T tv_reg_with_lane_##T(tv_##T word, tv_i64 i, tv_##Lane x, tv_u64 *fail) {            \
        word[tv_lane_index(i, TV_LANE_COUNT(Lane), fail)] = x;                                           \
        return word;                                                                                     \
    }                                                                                                    \
    TV_INLINE tv_##T tv_reg_shuffle_bytes_##T(tv_##T word, tv_bytes16 mask) {                            \
        return (tv_##T)tv_shuffle((tv_bytes16)word, mask);                                               \
    }                                                                                                    \
    TV_INLINE tv_##T tv_bitand_##T(tv_##T x, tv_##T y) { return (tv_##T)((tv_halves)x & (tv_halves)y); } \
    TV_INLINE tv_##T tv_bitor_##T(tv_##T x, tv_##T y) { return (tv_##T)((tv_halves)x | (tv_halves)y); }  \
    TV_INLINE tv_##T tv_bitxor_##T(tv_##T x, tv_##T y) { return (tv_##T)((tv_halves)x ^ (tv_halves)y); } \
    TV_INLINE tv_##T tv_invert_##T(tv_##T x) { return (tv_##T) ~(tv_halves)x; }

/* A comparison of vectors gives a mask: each lane has all of its bits set, or none. */
#define TV_CHOOSE(mask, x, y) (((tv_halves)(mask) & (tv_halves)(x)) | (~(tv_halves)(mask) & (tv_halves)(y)))

#define TV_EQUALITY(T, equal_lanes)                                                                   \
    TV_INLINE tv_bool tv_ne_##T(tv_##T x, tv_##T y) { return tv_any_bit(~(tv_halves)(equal_lanes)); } \
    TV_INLINE tv_bool tv_eq_##T(tv_##T x, tv_##T y) { return !tv_ne_##T(x, y); }

/* Each lane meets its neighbour, then the next pair, and so on. */
#define TV_ACROSS(name, step, T, Lane)                                                    \
    TV_INLINE tv_##Lane tv_##name##_##T(tv_##T x) {                                       \
        const tv_bytes16 places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; \
        for (tv_u8 apart = sizeof(tv_##Lane); apart < 16; apart *= 2)                     \
            x = tv_##step##_##T(x, tv_reg_shuffle_bytes_##T(x, places ^ apart));          \
        return x[0];                                                                      \
    }
#define TV_EXTREMES(T, Lane) TV_ACROSS(reg_min, minimum, T, Lane) TV_ACROSS(reg_max, maximum, T, Lane)

/* Integer lanes compute without their sign, so that they wrap. */
#define TV_LANEWISE(T, Lane, Computed)                                                                            \
    TV_VIEW(T, Lane)                                                                                              \
    TV_EQUALITY(T, x == y)                                                                                        \
    typedef tv_##Computed tv_computed_##T __attribute__((vector_size(16)));                                       \
    TV_INLINE tv_##T tv_add_##T(tv_##T x, tv_##T y) { return (tv_##T)((tv_computed_##T)x + (tv_computed_##T)y); } \
    TV_INLINE tv_##T tv_sub_##T(tv_##T x, tv_##T y) { return (tv_##T)((tv_computed_##T)x - (tv_computed_##T)y); } \
    TV_INLINE tv_##T tv_mul_##T(tv_##T x, tv_##T y) { return (tv_##T)((tv_computed_##T)x * (tv_computed_##T)y); } \
    TV_INLINE tv_##T tv_neg_##T(tv_##T x) { return (tv_##T) - (tv_computed_##T)x; }

/* Each lane has its own count, and one of the lane's width or more moves every bit out. */
#define TV_INTEGER_LANES(T, Lane, Unsigned)                                                                 \
    TV_LANEWISE(T, Lane, Unsigned)                                                                          \
    TV_INLINE tv_##T tv_minimum_##T(tv_##T x, tv_##T y) { return (tv_##T)TV_CHOOSE(x < y, x, y); }          \
    TV_INLINE tv_##T tv_maximum_##T(tv_##T x, tv_##T y) { return (tv_##T)TV_CHOOSE(x > y, x, y); }          \
    TV_EXTREMES(T, Lane)                                                                                    \
    TV_INLINE tv_##T tv_shift_count_##T(tv_##T counts, tv_u64 *fail) {                                      \
        *fail |= tv_any_bit((tv_halves)(counts < 0)) ? TV_FAIL_NEGATIVE_SHIFT : 0;                          \
        return counts;                                                                                      \
    }                                                                                                       \
    TV_INLINE tv_##T tv_shl_##T(tv_##T x, tv_##T counts) {                                                  \
        tv_computed_##T by = (tv_computed_##T)counts;                                                       \
        return (tv_##T)((tv_computed_##T)x << (by & (TV_WIDTH(Lane) - 1))) & (tv_##T)(by < TV_WIDTH(Lane)); \
    }                                                                                                       \
    TV_INLINE tv_##T tv_shr_##T(tv_##T x, tv_##T counts) {                                                  \
        tv_##T is_beyond = (tv_##T)((tv_computed_##T)counts >= TV_WIDTH(Lane));                             \
        return x >> ((counts | is_beyond) & (TV_WIDTH(Lane) - 1));                                          \
    }

/* The total of these lanes always fits, so the policies do not differ. */
#define TV_SHORT_TOTAL(T, Lane, policy)                                  \
    TV_INLINE tv_i64 tv_reg_sum_##T##_##policy(tv_##T x, tv_u64 *fail) { \
        tv_i64 total = 0;                                                \
        for (int i = 0; i < TV_LANE_COUNT(Lane); i++) total += x[i];     \
        return total;                                                    \
    }
#define TV_TOTALS(policy)                                                                                                  \
    TV_SHORT_TOTAL(i8x16, i8, policy)                                                                                      \
    TV_SHORT_TOTAL(i16x8, i16, policy)                                                                                     \
    TV_SHORT_TOTAL(i32x4, i32, policy)                                                                                     \
    TV_INLINE tv_i64 tv_reg_sum_i64x2_##policy(tv_i64x2 x, tv_u64 *fail) { return tv_add_i64_##policy(x[0], x[1], fail); }

/* As on one float, ORing the two selections keeps -0 and NaN. */
#define TV_FLOAT_LANES(T, Lane)                                                                                               \
    TV_LANEWISE(T, Lane, Lane)                                                                                                \
    TV_INLINE tv_##T tv_minimum_##T(tv_##T x, tv_##T y) { return (tv_##T)(TV_CHOOSE(x < y, x, y) | TV_CHOOSE(y < x, y, x)); } \
    TV_INLINE tv_##T tv_maximum_##T(tv_##T x, tv_##T y) { return -tv_minimum_##T(-x, -y); }                                   \
    TV_EXTREMES(T, Lane)                                                                                                      \
    TV_ACROSS(reg_sum, add, T, Lane)

typedef tv_u64 tv_halves __attribute__((vector_size(16), aligned(1)));
typedef tv_u8 tv_bytes16 __attribute__((vector_size(16), aligned(1)));

TV_INLINE tv_bool tv_any_bit(tv_halves word) { return (word[0] | word[1]) != 0; }

TV_INLINE tv_i64 tv_lane_index(tv_i64 i, tv_i64 count, tv_u64 *fail) {
    *fail |= i < -count || i >= count ? TV_FAIL_INDEX : 0;
    return i & (count - 1);
}

TV_INLINE tv_bytes16 tv_shuffle(tv_bytes16 word, tv_bytes16 mask) {
#if defined(__clang__)
    tv_bytes16 shuffled = {0};
    for (int i = 0; i < 16; i++) shuffled[i] = word[mask[i] & 15];
    return shuffled;
#else
    return __builtin_shuffle(word, mask);
#endif
}

TV_VIEW(reg128, u8)
TV_EQUALITY(reg128, x == y)
TV_INTEGER_LANES(i8x16, i8, u8)
TV_INTEGER_LANES(i16x8, i16, u16)
TV_INTEGER_LANES(i32x4, i32, u32)
TV_INTEGER_LANES(i64x2, i64, u64)
TV_TOTALS(raise)
TV_TOTALS(wrap)
TV_TOTALS(saturate)
TV_FLOAT_LANES(f32x4, f32)
TV_FLOAT_LANES(f64x2, f64)

/* What needs no rounding is done on the bits of f16 lanes. half_lanes.c has the rest. */
TV_VIEW(f16x8, f16)
#define TV_HALF_IS_NAN(x) (((x) & 0x7fff) > 0x7c00)
TV_EQUALITY(f16x8, ((x == y) & ~TV_HALF_IS_NAN(x)) | (((x | y) & 0x7fff) == 0))
TV_INLINE tv_f16x8 tv_neg_f16x8(tv_f16x8 x) { return x ^ 0x8000; }
TV_INLINE tv_i16x8 tv_half_ranks(tv_f16x8 x) { return (tv_i16x8)x ^ (((tv_i16x8)x >> 15) & 0x7fff); }
TV_INLINE tv_f16x8 tv_minimum_f16x8(tv_f16x8 x, tv_f16x8 y) {
    return (tv_f16x8)TV_CHOOSE(TV_HALF_IS_NAN(x) | (~TV_HALF_IS_NAN(y) & (tv_half_ranks(x) < tv_half_ranks(y))), x, y);
}
TV_INLINE tv_f16x8 tv_maximum_f16x8(tv_f16x8 x, tv_f16x8 y) {
    return tv_neg_f16x8(tv_minimum_f16x8(tv_neg_f16x8(x), tv_neg_f16x8(y)));
}
TV_EXTREMES(f16x8, f16)

TV_INLINE tv_f32 tv_half_as_f32(tv_f16 half) {
    tv_i32 size = (half & 0x7fff) << 13;
    tv_f32 wide = (half & 0x7c00) == 0x7c00 ? tv_from_bits_f32(size | 0x7f800000) : tv_from_bits_f32(size) * 0x1p112f;
    return half >> 15 ? -wide : wide;
}

TV_INLINE tv_f32 tv_reg_sum_f16x8(tv_f16x8 x) {
    tv_f32x4 pairs = {0};
    for (int i = 0; i < 4; i++) pairs[i] = tv_half_as_f32(x[2 * i]) + tv_half_as_f32(x[2 * i + 1]);
    return tv_reg_sum_f32x4(pairs);
}

TV_INLINE tv_f32 tv_reg_dot_f32(tv_f32x4 a, tv_f32x4 b) { return tv_reg_sum_f32x4(a * b); }

#endif
