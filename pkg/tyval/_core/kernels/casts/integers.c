/* Casts between integers of up to 64 bits.
 * The range that two formats share holds a power of two of values, so the union of the bits of
 * (value - low) over all rows shows whether any of them left it. */
#include "plan.h"

#define DEFINE_LIVE_OFFSETS(type)                                                                                \
    static uint64_t live_offsets_##type(size_t n, const tv_##type *values, const uint8_t *live, tv_##type low) { \
        tv_##type offsets = 0;                                                                                   \
        for (size_t i = 0; i < n; i++) offsets |= (values[i] - low) & -(tv_##type)live[i];                       \
        return offsets;                                                                                          \
    }

DEFINE_LIVE_OFFSETS(u8)
DEFINE_LIVE_OFFSETS(u16)
DEFINE_LIVE_OFFSETS(u32)
DEFINE_LIVE_OFFSETS(u64)

/* Called once some row, live or dead, is known to be out of range. */
static int settle_overflow(size_t n, const void *values, const uint8_t *live, const cast_plan *plan,
                           tv_context *context) {
    uint32_t flags = plan->edge_flags[EDGE_HUGE];
    if (!(flags & pending_flags(plan, context))) return TV_OK;
    if (live) {
        uint64_t low = plan->shared_range.low, offsets;
        switch (plan->spec.source.size) {
        case 1: offsets = live_offsets_u8(n, values, live, (tv_u8)low); break;
        case 2: offsets = live_offsets_u16(n, values, live, (tv_u16)low); break;
        case 4: offsets = live_offsets_u32(n, values, live, (tv_u32)low); break;
        default: offsets = live_offsets_u64(n, values, live, low);
        }
        if (offsets <= plan->shared_range.high - low) return TV_OK;
    }
    return settle(plan, flags, context);
}

#define TRUNCATE(value) (value)
#define CLAMP(value) ((value) < low ? low : (value) > high ? high : (value))

/* Only a target of one byte can be narrower than its storage. */
TV_INLINE uint8_t byte_mask(const cast_plan *plan) { return 0xff >> (8 - plan->spec.target.bits); }

#define DEFINE_KERNEL(source, unsigned_source, target, fit)                                     \
    TV_INLINE int fit##_##source##_##target##_rows(TV_KERNEL_PARAMETERS) {                      \
        const cast_plan *plan = params;                                                         \
        const tv_##source *restrict values = in[0];                                             \
        tv_##target *restrict results = out;                                                    \
        const tv_##source low = plan->shared_range.low, high = plan->shared_range.high;         \
        const tv_##target mask = sizeof mask == 1 ? byte_mask(plan) : (tv_##target)-1;          \
        tv_##unsigned_source offsets = 0;                                                       \
        for (size_t i = 0; i < n; i++) {                                                        \
            offsets |= (tv_##unsigned_source)values[i] - (tv_##unsigned_source)low;             \
            results[i] = (tv_##target)fit(values[i]) & mask;                                    \
        }                                                                                       \
        if (LIKELY(offsets <= (uint64_t)high - (uint64_t)low)) return TV_OK;                    \
        return settle_overflow(n, values, live, plan, context);                                 \
    }                                                                                           \
    static int fit##_##source##_##target(TV_KERNEL_PARAMETERS) {                                \
        if (n == 1) return fit##_##source##_##target##_rows(1, out, in, live, params, context); \
        return fit##_##source##_##target##_rows(n, out, in, live, params, context);             \
    }

#define FOR_EACH_TARGET(action, source, unsigned_source, fit)                          \
    action(source, unsigned_source, u8, fit) action(source, unsigned_source, u16, fit) \
    action(source, unsigned_source, u32, fit) action(source, unsigned_source, u64, fit)

#define FOR_EACH_PAIR(action, fit)                                                \
    FOR_EACH_TARGET(action, u8, u8, fit) FOR_EACH_TARGET(action, i8, u8, fit)     \
    FOR_EACH_TARGET(action, u16, u16, fit) FOR_EACH_TARGET(action, i16, u16, fit) \
    FOR_EACH_TARGET(action, u32, u32, fit) FOR_EACH_TARGET(action, i32, u32, fit) \
    FOR_EACH_TARGET(action, u64, u64, fit) FOR_EACH_TARGET(action, i64, u64, fit)

FOR_EACH_PAIR(DEFINE_KERNEL, TRUNCATE)
FOR_EACH_PAIR(DEFINE_KERNEL, CLAMP)

/* From the low bits of a byte to a whole byte of the same signedness. */
static int extend_to_byte(TV_KERNEL_PARAMETERS) {
    const tv_format *source = &((const cast_plan *)params)->spec.source;
    const uint8_t *restrict codes = in[0];
    uint8_t *restrict results = out;
    const uint8_t mask = low_bits(source->bits), sign = source->is_signed ? 1 << (source->bits - 1) : 0;
    for (size_t i = 0; i < n; i++) results[i] = ((codes[i] & mask) ^ sign) - sign;
    return TV_OK;
}

#define ENTRY(source, unsigned_source, target, fit) fit##_##source##_##target,

tv_kernel integer_kernel(const tv_cast_spec *spec) {
    static const tv_kernel truncating[] = {FOR_EACH_PAIR(ENTRY, TRUNCATE)}, clamping[] = {FOR_EACH_PAIR(ENTRY, CLAMP)};
    const tv_format *source = &spec->source, *target = &spec->target;
    if (spec->write != TV_WRITE_TARGET || source->size > 8 || target->size > 8) return NULL;
    bool is_own_byte = target->bits == 8 && target->is_signed == source->is_signed;
    if (!fills_storage(source)) return is_own_byte ? extend_to_byte : NULL;
    int row = 2 * __builtin_ctz(source->size) + !!source->is_signed;
    return (spec->policy == TV_POLICY_SATURATE ? clamping : truncating)[4 * row + __builtin_ctz(target->size)];
}
