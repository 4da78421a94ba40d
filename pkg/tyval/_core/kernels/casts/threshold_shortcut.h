/* The shortcuts from f32 for what addition cannot do: stochastic rounding, and targets with the range of f32.
 * They round as to_float.h does, and leave flags and edges to it. */
#include "lane_rounding.h"
#include "to_float_shortcut.h"

TV_INLINE bool round_by_threshold(SHORTCUT_PARAMETERS, const int method, const int output, const bool shares_bias) {
    if (n < LANE_COUNT) return true;
    const bool quantizes = output == OUTPUT_SOURCE;
    const addition_rules rules = rules_for_addition(plan, pending, quantizes);
    const threshold_table table = tabulate_thresholds(plan);
    const tv_format *target = &plan->spec.target;
    const lane normal_field = SOURCE_BIAS + 1 - target->bias, parity_mask = target->mantissa_bits ? 1 : ~(lane)0;
    const lane least = power_of_two(&SOURCE, 1 - target->bias - target->mantissa_bits);
    lanes largest = {0}, smallest = splat(SOURCE_INFINITY), changed_bits = {0}, signs = {0};

    for (size_t start = 0; start < n; start += LANE_COUNT) {
        size_t i = smaller(start, n - LANE_COUNT); /* the last vector may overlap the one before */
        lanes bits = load_lanes(in, i, sizeof(lane)), magnitude = bits & ~TOP_BIT;
        lanes significand = magnitude, shift = rules.dropped_bits, rebias = {0};
        if (!shares_bias) {
            lanes capped = min_small(magnitude, rules.cap);
            lanes field = min_small(max_small(capped >> SOURCE_MANTISSA_BITS, splat(1)), splat(normal_field));
            rebias = (field - 1) << SOURCE_MANTISSA_BITS;
            significand = capped - rebias;
            shift = rules.dropped_bits + normal_field - field;
        }
        lanes kept = shift_right(significand, shift), fraction = shift_left(significand, LANE_BITS - shift);
        if (!shares_bias) fraction |= shift_right(significand, shift - LANE_BITS);
        lanes threshold = even_thresholds(method, &table, bits, counters, i);
        if (method == BY_TABLE) threshold ^= only(nonzero(kept & parity_mask), table.flip_if_odd);
        lanes code = increment(above(fraction, threshold), kept), result = code;
        if (quantizes) result = shift_left(code, shift) + rebias;
        if (quantizes && !shares_bias) {
            result = only(nonzero(code), choose(less(splat(SOURCE_MANTISSA_BITS), shift), splat(least), result));
        }

        largest = max_small(largest, magnitude);
        if (rules.is_watching) {
            lanes dropped = shares_bias ? fraction : significand ^ shift_left(kept, shift);
            changed_bits |= only(less(magnitude, rules.watched), dropped);
        }
        lanes sign = (quantizes ? bits : shift_all_right(bits, rules.sign_shift)) & rules.sign;
        if (LIKELY(rules.has_negative_zero)) {
            result |= sign;
        } else if (rules.is_signed) {
            result |= only(nonzero(code), sign);
        } else {
            signs |= bits;
            smallest = min_small(smallest, magnitude);
            result = choose(above(bits, splat(TOP_BIT)), rules.negative_result, result);
        }
        store_lanes(out, i, bytes_of(output), result);
    }

    lane limit = !shares_bias && trusts_cap(plan, &rules, pending, quantizes) ? SOURCE_INFINITY - 1
                                                                              : plan->to_float.largest_source;
    lane_mask doubts = less(splat(limit), largest) | nonzero(changed_bits);
    if (!target->has_zero) doubts |= less(smallest, rules.smallest_normal);
    return any(pending & TV_INVALID ? doubts | nonzero(signs & TOP_BIT) : doubts);
}

#define FOR_EACH_THRESHOLD_OUTPUT(action, ...) \
    action(1, __VA_ARGS__) action(2, __VA_ARGS__) action(OUTPUT_SOURCE, __VA_ARGS__)
#define FOR_EACH_THRESHOLD_SHORTCUT(action)             \
    FOR_EACH_THRESHOLD_OUTPUT(action, BY_TABLE, 1)      \
    FOR_EACH_THRESHOLD_OUTPUT(action, BY_CHANCE, 0) FOR_EACH_THRESHOLD_OUTPUT(action, BY_CHANCE, 1)
#define DEFINE_THRESHOLD_SHORTCUT(output, method, shares_bias) \
    DEFINE_SHORTCUT(threshold_##method##_##output##_##shares_bias, round_by_threshold, method, output, shares_bias)
#define THRESHOLD_SHORTCUT_ENTRY(output, method, shares_bias) \
    [method][shares_bias][output] = threshold_##method##_##output##_##shares_bias,

FOR_EACH_THRESHOLD_SHORTCUT(DEFINE_THRESHOLD_SHORTCUT)

static tv_kernel threshold_shortcut(const tv_cast_spec *spec) {
    static const tv_kernel kernels[METHOD_COUNT][2][OUTPUT_COUNT] = {
        FOR_EACH_THRESHOLD_SHORTCUT(THRESHOLD_SHORTCUT_ENTRY)};
    const tv_format *target = &spec->target;
    bool shares_bias = target->bias == SOURCE_BIAS, has_normals = largest_code(target) >> target->mantissa_bits;
    bool is_ordinary = nests_in(target, &SOURCE) && has_normals && (target->has_zero || shares_bias);
    if (!is_ordinary || target->mantissa_bits == SOURCE_MANTISSA_BITS) return NULL;
    int output = spec->write == TV_WRITE_SOURCE ? OUTPUT_SOURCE : target->size;
    return kernels[method_for(spec->rounding)][shares_bias][output];
}
