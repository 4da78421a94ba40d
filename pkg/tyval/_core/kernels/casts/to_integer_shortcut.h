/* The shortcut to integers, toward zero and to nearest even. The processor converts to i32 or i64, so a source
 * is first clamped to what that type and the target share. If that is the target's range, the clamp saturates. */
#include "shortcut.h"
#include "source.h"

/* AVX2 converts vectors to i32 only. There, larger values are left to the thorough kernel. */
enum { CONVERTS_VECTORS_TO_I64 = VECTOR_BYTES != 32 };

TV_INLINE real nearest_whole(real value) {
    const real first_without_fraction = (lane)1 << SOURCE_MANTISSA_BITS;
    real magnitude = real_from_bits(real_bits(value) & ~TOP_BIT);
    real addend = magnitude < first_without_fraction ? first_without_fraction : 0;
    return real_from_bits(real_bits((magnitude + addend) - addend) | (real_bits(value) & TOP_BIT));
}

TV_INLINE bool convert_clamped(SHORTCUT_PARAMETERS, const int size, const bool to_nearest) {
    const uint64_t *limits = plan->to_integer.largest_magnitude;
    const bool through_i64 = size == 8 && (CONVERTS_VECTORS_TO_I64 || __builtin_constant_p(n));
    const int64_t least = through_i64 || limits[1] <= INT32_MAX ? (int64_t)-limits[1] : INT32_MIN;
    const int64_t all_ones = limits[0] & (through_i64 ? INT64_MAX : INT32_MAX);
    const int64_t greatest = all_ones & ~(all_ones >> (SOURCE_MANTISSA_BITS + 1)); /* exact in the source */
    const real low = (real)least, high = (real)greatest;
    const bool saturates = plan->spec.policy == TV_POLICY_SATURATE && (uint64_t)greatest == limits[0];
    const lane largest_excess = saturates && !watches_overflow(plan, pending) ? SOURCE_INFINITY - 1 : 0;
    const real tolerated = real_from_bits(largest_excess);
    const uint64_t code_mask = size == 1 ? low_bits(plan->spec.target.bits) : UINT64_MAX;

    lane outside = 0, changed = 0;
    for (size_t i = 0; i < n; i++) {
        real value = ((const real *)in)[i], clamped = value > low ? value : low;
        clamped = clamped < high ? clamped : high;
        real rounded = to_nearest ? nearest_whole(clamped) : clamped;
        int64_t whole = through_i64 ? (int64_t)rounded : (int32_t)rounded;
        if (!to_nearest) rounded = through_i64 ? (real)whole : (real)(int32_t)whole;
        store_code(out, i, size, whole & code_mask);

        real excess = real_from_bits(real_bits(value - clamped) & ~TOP_BIT);
        outside |= excess <= tolerated ? 0 : real_bits(excess);
        changed |= real_bits(value) ^ real_bits(rounded);
    }
    return outside || (pending & (TV_INEXACT | TV_FLUSHED) && changed & ~TOP_BIT);
}

#define DEFINE_CONVERSIONS(size)                                      \
    DEFINE_SHORTCUT(truncate_to_##size, convert_clamped, size, false) \
    DEFINE_SHORTCUT(round_to_##size, convert_clamped, size, true)

DEFINE_CONVERSIONS(1)
DEFINE_CONVERSIONS(2)
DEFINE_CONVERSIONS(4)
BY_WIDTH(, DEFINE_CONVERSIONS(8))

#define BY_SIZE(name) {[1] = name##_1, [2] = name##_2, [4] = name##_4, [8] = BY_WIDTH(NULL, name##_8)}

static tv_kernel integer_shortcut(const tv_cast_spec *spec) {
    static const tv_kernel truncating[] = BY_SIZE(truncate_to), rounding[] = BY_SIZE(round_to);
    if (spec->write != TV_WRITE_TARGET) return NULL;
    if (spec->rounding == TV_TOWARD_ZERO) return truncating[spec->target.size];
    return spec->rounding == TV_NEAREST_EVEN ? rounding[spec->target.size] : NULL;
}
