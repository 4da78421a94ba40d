/* The 128-bit register word, under each of its views. */
#ifndef TYVAL_REGISTERS_H
#define TYVAL_REGISTERS_H

#include "floats.h"

typedef tv_u16 tv_f16; /* its bits */

#define TV_LANE_COUNT(Lane) ((tv_i64)(16 / sizeof(tv_##Lane)))

#define TV_VIEW(T, Lane)                                                                            \
    typedef tv_##Lane tv_##T __attribute__((vector_size(16), aligned(1)));                          \
    TV_INLINE tv_##T tv_reg_splat_##T(tv_##Lane x) {                                                \
        tv_##T word = {0};                                                                          \
        for (int i = 0; i < TV_LANE_COUNT(Lane); i++) word[i] = x;                                  \
        return word;                                                                                \
    }                                                                                               \
    TV_INLINE tv_##Lane tv_lane_##T(tv_##T word, tv_i64 i, tv_u64 *fail) {                          \
        return word[tv_lane_index(i, TV_LANE_COUNT(Lane), fail)];                                   \
    }                                                                                               \
    TV_INLINE tv_##T tv_reg_with_lane_##T(tv_##T word, tv_i64 i, tv_##Lane x, tv_u64 *fail) {       \
        word[tv_lane_index(i, TV_LANE_COUNT(Lane), fail)] = x;                                      \
        return word;                                                                                \
    }                                                                                               \
    TV_INLINE tv_##T tv_reg_shuffle_bytes_##T(tv_##T word, tv_bytes16 mask) {                       \
        return (tv_##T)tv_shuffle((tv_bytes16)word, mask);                                          \
    }

/* Integer lanes compute without their sign, so that they wrap. */
#define TV_LANEWISE(T, Lane, Computed)                                                              \
    TV_VIEW(T, Lane)                                                                                \
    typedef tv_##Computed tv_computed_##T __attribute__((vector_size(16)));                         \
    TV_INLINE tv_##T tv_add_##T(tv_##T x, tv_##T y) { return (tv_##T)((tv_computed_##T)x + (tv_computed_##T)y); } \
    TV_INLINE tv_##T tv_sub_##T(tv_##T x, tv_##T y) { return (tv_##T)((tv_computed_##T)x - (tv_computed_##T)y); } \
    TV_INLINE tv_##T tv_mul_##T(tv_##T x, tv_##T y) { return (tv_##T)((tv_computed_##T)x * (tv_computed_##T)y); }

typedef tv_u8 tv_bytes16 __attribute__((vector_size(16), aligned(1)));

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
TV_VIEW(f16x8, f16)
TV_LANEWISE(i8x16, i8, u8)
TV_LANEWISE(i16x8, i16, u16)
TV_LANEWISE(i32x4, i32, u32)
TV_LANEWISE(i64x2, i64, u64)
TV_LANEWISE(f32x4, f32, f32)
TV_LANEWISE(f64x2, f64, f64)

TV_INLINE tv_f32 tv_reg_dot_f32(tv_f32x4 a, tv_f32x4 b) {
    tv_f32x4 products = a * b;
    return (products[0] + products[1]) + (products[2] + products[3]);
}

#endif
