/* Rounds f32 or f64 to any integer that fits a lane, by integer arithmetic on its bits.
 * A vector takes the short way unless a row is out of range or may raise a pending flag. */
#include "lane_rounding.h"

/* The exponent field at which the source's last place is 1. */
enum { UNIT_FIELD = SOURCE_BIAS + SOURCE_MANTISSA_BITS };

TV_INLINE int to_integer(size_t n, void *restrict out, const void *const *in, const uint8_t *live,
                         const cast_plan *restrict plan, tv_context *context, const int method, const int output) {
    const void *sources = in[0], *counters = method == BY_CHANCE ? in[1] : NULL;
    const threshold_table table = tabulate_thresholds(plan);
    const lane code_mask = low_bits(plan->spec.target.bits);
    const lane positive_limit = plan->to_integer.largest_magnitude[0];
    const lane limit_flip = positive_limit ^ plan->to_integer.largest_magnitude[1];
    const bool wraps = plan->spec.policy == TV_POLICY_WRAP;
    uint32_t pending = pending_flags(plan, context), raised = 0;

    for (size_t i = 0; i < n; i += LANE_COUNT) {
        lanes bits = load_lanes(sources, i, sizeof(lane)), magnitude = bits & ~TOP_BIT, sign = spread_sign(bits);
        lanes field = max_small(magnitude >> SOURCE_MANTISSA_BITS, splat(1));
        lanes significand = magnitude - ((field - 1) << SOURCE_MANTISSA_BITS);

        /* One of the two counts wraps around, and shifts everything out. */
        lanes shift = UNIT_FIELD - field;
        lanes kept = shift_right(significand, shift) | shift_left(significand, -shift);
        lanes capped_shift = UNIT_FIELD - max_small(field, splat(UNIT_FIELD - LANE_BITS + 1));
        lanes fraction = dropped_fraction(significand, capped_shift);
        lanes even = even_thresholds(method, &table, bits, counters, i);
        lanes whole = increment(rounds_up(method, &table, even, kept & 1, fraction, significand, shift), kept);
        lanes results = ((whole ^ sign) - sign) & code_mask;

        lane_mask beyond = above(whole, positive_limit ^ (sign & limit_flip)) |
                           less(splat(SOURCE_BIAS + LANE_BITS - 1), field);
        if (output == OUTPUT_FLAGS || any(beyond) || (pending & (TV_INEXACT | TV_FLUSHED) && any(nonzero(fraction)))) {
            lane_mask negative = nonzero(sign);
            lanes inexact_flags = choose(nonzero(whole), splat(TV_INEXACT), splat(TV_INEXACT | TV_FLUSHED));
            outcome rows = {results, only(nonzero(fraction), inexact_flags)};
            rows = apply_edge(rows, beyond, plan, EDGE_HUGE, negative);
            if (wraps) rows.results = results;
            rows = apply_nonfinite(rows, plan, magnitude, negative);

            uint32_t fresh = fresh_flags(rows.flags, pending, live, i);
            raised |= fresh;
            pending &= ~fresh;
            results = output == OUTPUT_FLAGS ? rows.flags & (uint8_t)written_flags(&plan->spec) : rows.results;
        }
        store_lanes(out, i, bytes_of(output), results);
    }
    return settle(plan, raised, context);
}

#define FOR_EACH_INTEGER_KERNEL(action)                                                      \
    FOR_EACH_METHOD(action, to_integer, 1) FOR_EACH_METHOD(action, to_integer, 2)            \
    FOR_EACH_METHOD(action, to_integer, 4) FOR_EACH_METHOD(action, to_integer, OUTPUT_FLAGS) \
    BY_WIDTH(, FOR_EACH_METHOD(action, to_integer, 8))

FOR_EACH_INTEGER_KERNEL(DEFINE_LANE_KERNEL)

static tv_kernel thorough_to_integer(const tv_cast_spec *spec) {
    static const tv_kernel kernels[METHOD_COUNT][OUTPUT_COUNT] = {FOR_EACH_INTEGER_KERNEL(LANE_KERNEL_ENTRY)};
    if (spec->target.bits > LANE_BITS || spec->write == TV_WRITE_SOURCE) return NULL;
    return kernels[method_for(spec->rounding)][spec->write == TV_WRITE_FLAGS ? OUTPUT_FLAGS : spec->target.size];
}
