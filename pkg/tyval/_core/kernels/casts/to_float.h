/* Rounds f32 or f64 to any float that nests in it, by integer arithmetic on its bits.
 * A vector takes the short way unless a row is not finite or may raise a pending flag. */
#include "lane_rounding.h"

/* A format without a zero (and without mantissa bits) has one more binade where its subnormals would be.
 * `fraction` is the source divided by the value of code 1. */
TV_INLINE outcome apply_lowest_binade(outcome rows, const cast_plan *plan, int output, lanes magnitude, lanes fraction,
                                      lanes odd_threshold) {
    lane code_one = power_of_two(&SOURCE, 1 - plan->spec.target.bias);
    lane_mask below = less(magnitude, splat(code_one));
    if (LIKELY(!any(below))) return rows;

    lane_mask within = nonzero(fraction & TOP_BIT);
    lane_mask carries = within & above(fraction << 1, odd_threshold);
    lane_mask reaches = nonzero(fraction & TOP_BIT >> 1) & above(fraction << 2, odd_threshold);
    lanes flags = choose(within, only(nonzero(fraction << 1), splat(TV_INEXACT)),
                         choose(reaches, splat(TV_INEXACT), splat(TV_INEXACT | TV_UNDERFLOW)));
    lanes results = only(carries, splat(1));
    if (output == OUTPUT_SOURCE) {
        results = choose(carries, splat(code_one), splat(power_of_two(&SOURCE, -plan->spec.target.bias)));
    }
    lane_mask zero = ~nonzero(magnitude);
    rows.results = choose(zero, splat(plan->edge_results[EDGE_ZERO]), choose(below, results, rows.results));
    rows.flags = choose(zero, splat(plan->edge_flags[EDGE_ZERO]), choose(below, flags, rows.flags));
    return rows;
}

/* The sources that need the long way: those outside a range, and the inexact ones below a magnitude. */
typedef struct {
    lanes range_mask, range_start, range_width, inexact_below;
} watch_list;

TV_INLINE watch_list watch_for(const cast_plan *plan, uint32_t pending, lane smallest_normal) {
    const tv_format *target = &plan->spec.target;
    /* Leaving the sign bit in puts negative sources outside the range. */
    bool watches_sign = !target->is_signed && pending & TV_INVALID;
    lane start = target->has_zero ? 0 : smallest_normal;
    lane end = watches_overflow(plan, pending) ? plan->to_float.largest_source : SOURCE_INFINITY - 1;
    return (watch_list){splat(watches_sign ? ~(lane)0 : ~TOP_BIT), splat(start), splat(end - start),
                        splat(watched_below(pending, smallest_normal, SOURCE_INFINITY))};
}

TV_INLINE int to_float(size_t n, void *restrict out, const void *const *in, const uint8_t *live,
                       const cast_plan *restrict plan, tv_context *context, const int method, const int output) {
    const tv_format *target = &plan->spec.target;
    const void *sources = in[0], *counters = method == BY_CHANCE ? in[1] : NULL;
    const threshold_table table = tabulate_thresholds(plan);
    const bool has_zero = target->has_zero, is_signed = target->is_signed;

    const lane normal_field = SOURCE_BIAS + 1 - target->bias; /* the source's field for the target's field 1 */
    const lane smallest_normal = normal_field << SOURCE_MANTISSA_BITS;
    const lane smallest = power_of_two(&SOURCE, 1 - target->bias - target->mantissa_bits);
    const lane shift_at_field_zero = SOURCE_MANTISSA_BITS - target->mantissa_bits + normal_field;
    const lane parity_mask = target->mantissa_bits ? 1 : ~(lane)0;
    const lane sign = output == OUTPUT_SOURCE ? TOP_BIT : sign_bit(target);
    const lane zero_sign = has_negative_zero(target) ? sign : 0;
    const lane largest_subnormal_code = low_bits(target->mantissa_bits);
    const lane largest_code = plan->to_float.largest_code;
    const lane huge_result = plan->edge_results[EDGE_HUGE], huge_flip = huge_result ^ plan->edge_results[EDGE_HUGE + 1];

    uint32_t pending = pending_flags(plan, context), raised = 0;
    watch_list watch = watch_for(plan, pending, smallest_normal);

    for (size_t i = 0; i < n; i += LANE_COUNT) {
        lanes bits = load_lanes(sources, i, sizeof(lane)), magnitude = bits & ~TOP_BIT;

        /* Rebias the exponent. Below the target's normals that leaves the hidden bit, and a longer shift. */
        lanes field = min_small(max_small(magnitude >> SOURCE_MANTISSA_BITS, splat(1)), splat(normal_field));
        lanes rebias = (field - 1) << SOURCE_MANTISSA_BITS, significand = magnitude - rebias;
        lanes shift = shift_at_field_zero - field;
        lanes kept = shift_right(significand, shift);
        lanes fraction = dropped_fraction(significand, min_small(shift, splat(LANE_BITS - 1)));
        lanes even = even_thresholds(method, &table, bits, counters, i);
        lanes code = increment(rounds_up(method, &table, even, kept & parity_mask, fraction, significand, shift), kept);

        lanes unsigned_result = code;
        if (output == OUTPUT_SOURCE) {
            lane_mask far_below = less(splat(SOURCE_MANTISSA_BITS), shift);
            unsigned_result = only(nonzero(code), choose(far_below, splat(smallest), shift_left(code, shift) + rebias));
        }
        lanes results = unsigned_result | (spread_sign(bits) & choose(nonzero(code), splat(sign), splat(zero_sign)));

        lane_mask beyond = less(splat(largest_code), code), inexact = nonzero(fraction);
        if (!is_signed) beyond |= above(bits, splat(TOP_BIT));
        results = choose(beyond, huge_result ^ (spread_sign(bits) & huge_flip), results);

        lane_mask outside = above((bits & watch.range_mask) - watch.range_start, watch.range_width);
        if (output == OUTPUT_FLAGS || any(outside | (inexact & less(magnitude, watch.inexact_below)))) {
            outcome rows = {results, only(inexact, splat(TV_INEXACT))};
            lanes odd = odd_thresholds(method, &table, even);
            if (output == OUTPUT_FLAGS || pending & (TV_UNDERFLOW | TV_FLUSHED)) {
                /* An unbounded exponent keeps one more bit just below the smallest normal. */
                lane_mask reaches_normal = equal(kept, splat(largest_subnormal_code)) & nonzero(fraction & TOP_BIT) &
                                           above(fraction << 1, odd);
                lane_mask underflows = inexact & less(magnitude, splat(smallest_normal)) & ~reaches_normal;
                rows.flags |= only(underflows, splat(TV_UNDERFLOW)) | only(inexact & ~nonzero(code), splat(TV_FLUSHED));
            }
            if (!has_zero) rows = apply_lowest_binade(rows, plan, output, magnitude, fraction, odd);

            lane_mask negative = nonzero(bits & TOP_BIT);
            rows = apply_nonfinite(apply_edge(rows, beyond, plan, EDGE_HUGE, negative), plan, magnitude, negative);

            uint32_t fresh = fresh_flags(rows.flags, pending, live, i);
            if (UNLIKELY(fresh)) {
                raised |= fresh;
                pending &= ~fresh;
                watch = watch_for(plan, pending, smallest_normal);
            }
            results = output == OUTPUT_FLAGS ? rows.flags & (uint8_t)written_flags(&plan->spec) : rows.results;
        }
        store_lanes(out, i, bytes_of(output), results);
    }
    return settle(plan, raised, context);
}

#define FOR_EACH_FLOAT_KERNEL(action)                                                                              \
    FOR_EACH_METHOD(action, to_float, 1) FOR_EACH_METHOD(action, to_float, 2) FOR_EACH_METHOD(action, to_float, 4) \
    FOR_EACH_METHOD(action, to_float, OUTPUT_SOURCE) FOR_EACH_METHOD(action, to_float, OUTPUT_FLAGS)

FOR_EACH_FLOAT_KERNEL(DEFINE_LANE_KERNEL)

static tv_kernel thorough_to_float(const tv_cast_spec *spec) {
    static const tv_kernel kernels[METHOD_COUNT][OUTPUT_COUNT] = {FOR_EACH_FLOAT_KERNEL(LANE_KERNEL_ENTRY)};
    const tv_format *target = &spec->target;
    if (!nests_in(target, &SOURCE)) return NULL;

    int output = target->size;
    if (spec->write == TV_WRITE_SOURCE || is_format(target, &SOURCE)) output = OUTPUT_SOURCE;
    if (spec->write == TV_WRITE_FLAGS) output = OUTPUT_FLAGS;
    return kernels[method_for(spec->rounding)][output];
}
