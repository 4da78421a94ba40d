/* Integers of up to 64 bits to f32 and f64, to nearest even. The only flag that can arise is INEXACT. */
#include "fetching.h"
#include "plan.h"

#if defined(__x86_64__) && !defined(__AVX512DQ__)
/* These levels cannot convert vectors of 64-bit integers. Each half becomes a double exactly,
 * as the mantissa of a large constant, and their sum rounds once. */
TV_INLINE double join_halves(uint64_t biased, double bias) {
    double high = f64_from_bits(f64_bits(0x1p84) | biased >> 32) - (0x1p84 + 0x1p52 + bias);
    return high + f64_from_bits(f64_bits(0x1p52) | (biased & UINT32_MAX));
}

/* Beyond 2^53, folds the low 11 bits into the next one: a double holds that, and f32 rounds it the same. */
TV_INLINE uint64_t fold_low_bits(uint64_t value, uint64_t offset) {
    uint64_t folded = (value | ((value & 0x7ff) + 0x7ff)) & ~(uint64_t)0x7ff;
    return (value + offset) >> 53 ? folded : value;
}

TV_INLINE double u64_as_f64(uint64_t value) { return join_halves(value, 0); }
TV_INLINE double i64_as_f64(uint64_t value) { return join_halves(value ^ (uint64_t)1 << 63, 0x1p63); }
TV_INLINE float u64_as_f32(uint64_t value) { return (float)u64_as_f64(fold_low_bits(value, 0)); }
TV_INLINE float i64_as_f32(uint64_t value) { return (float)i64_as_f64(fold_low_bits(value, (uint64_t)1 << 52)); }
#define CONVERT(target, value) \
    _Generic(value, tv_u64: u64_as_##target(value), tv_i64: i64_as_##target(value), default: (tv_##target)(value))
#else
#define CONVERT(target, value) ((tv_##target)(value))
#endif

/* Most columns of i64 hold less than 2**51 in size, and so become f64 by adding a bias and taking it off again. */
TV_INLINE int small_i64_to_f64(size_t n, double *results, const uint64_t *values) {
    typedef double Reals __attribute__((vector_size(TV_VECTOR_BYTES), aligned(8)));
    const uint64_t bias = f64_bits(0x1.8p52), exponent = f64_bits(0x1p52);
    tv_words seen = {0};
    if (n % 16 || ((values[0] + bias) ^ exponent) >> 52) return 0;
    for (size_t i = 0; i < n; i += 16) {
        tv_fetch_ahead(values + i, 16 * sizeof *values);
        for (int k = 0; k < 16; k += TV_WORDS) {
            tv_words biased = *(const tv_words *)(values + i + k) + bias;
            *(Reals *)(results + i + k) = (Reals)biased - 0x1.8p52;
            seen |= biased ^ exponent;
        }
    }
    return !(tv_union_of(seen) >> 52);
}

/* Small rows are exact, which the first loop checks almost for free. Others are exact if the bits from
 * their highest to their lowest fit the significand. */
#define DEFINE_KERNEL(source, unsigned_source, target, precision)                                            \
    TV_INLINE int source##_to_##target##_rows(TV_KERNEL_PARAMETERS) {                                        \
        typedef tv_##unsigned_source bits;                                                                   \
        const tv_##source *restrict values = in[0];                                                          \
        tv_##target *restrict results = out;                                                                 \
        const bits offset = (tv_##source)-1 < 0 ? (bits)((uint64_t)1 << (precision - 1)) : 0;                \
        bits offsets = 0, inexact = 0;                                                                       \
        for (size_t i = 0; i < n; i++) {                                                                     \
            results[i] = CONVERT(target, values[i]);                                                         \
            offsets |= (bits)values[i] + offset;                                                             \
        }                                                                                                    \
        if (LIKELY((uint64_t)offsets >> precision == 0) || !(pending_flags(params, context) & TV_INEXACT)) { \
            return TV_OK;                                                                                    \
        }                                                                                                    \
        for (size_t i = 0; i < n; i++) {                                                                     \
            bits magnitude = values[i] < 0 ? -(bits)values[i] : (bits)values[i];                             \
            bits excess = (bits)((uint64_t)magnitude >> precision) & -(magnitude & -magnitude);              \
            inexact |= live ? excess & -(bits)live[i] : excess;                                              \
        }                                                                                                    \
        return settle(params, inexact ? TV_INEXACT : 0, context);                                            \
    }                                                                                                        \
    static int source##_to_##target(TV_KERNEL_PARAMETERS) {                                                  \
        if (n == 1) return source##_to_##target##_rows(1, out, in, live, params, context);                   \
        if (sizeof(tv_##source) == 8 && (tv_##source)-1 < 0 && precision == 53 && n &&                       \
            small_i64_to_f64(n, out, in[0]))                                                                 \
            return TV_OK;                                                                                    \
        return source##_to_##target##_rows(n, out, in, live, params, context);                               \
    }

#define FOR_EACH_SOURCE(action, target, precision)                          \
    action(u8, u8, target, precision) action(i8, u8, target, precision)     \
    action(u16, u16, target, precision) action(i16, u16, target, precision) \
    action(u32, u32, target, precision) action(i32, u32, target, precision) \
    action(u64, u64, target, precision) action(i64, u64, target, precision)

FOR_EACH_SOURCE(DEFINE_KERNEL, f32, 24)
FOR_EACH_SOURCE(DEFINE_KERNEL, f64, 53)

#define ENTRY(source, unsigned_source, target, precision) source##_to_##target,

tv_kernel integer_to_float_kernel(const tv_cast_spec *spec) {
    static const tv_kernel to_f32[] = {FOR_EACH_SOURCE(ENTRY, f32, 24)}, to_f64[] = {FOR_EACH_SOURCE(ENTRY, f64, 53)};
    const tv_format *source = &spec->source, *target = &spec->target;
    if (spec->write != TV_WRITE_TARGET || source->size > 8 || !fills_storage(source)) return NULL;
    if (spec->rounding != TV_NEAREST_EVEN && source->bits > target->mantissa_bits) return NULL;
    int row = 2 * __builtin_ctz(source->size) + !!source->is_signed;
    return is_format(target, &F32) ? to_f32[row] : is_format(target, &F64) ? to_f64[row] : NULL;
}
