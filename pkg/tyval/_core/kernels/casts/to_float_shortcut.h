/* The shortcut to narrow floats. Adding a power of two whose last place is the target's makes the processor
 * round there, to nearest even, and leaves the target's significand in the low bits of the sum.
 * The other deterministic modes correct that result, or with AVX-512 name their direction in the addition. */
#include "shortcut.h"
#include "source.h"

typedef real real_lanes __attribute__((vector_size(VECTOR_BYTES)));

typedef struct {
    lanes smallest_normal, to_addend, dropped_bits, sign_shift, sign, watched;
    lanes cap, cap_flip; /* the magnitude that gives an overflow's code, and how a negative source changes it */
    lanes tie_breaker;   /* 1 if ties go away from zero */
    lanes outward, outward_flip, only_if_even; /* 0 or 1: when a directed mode rounds an inexact magnitude up */
    lanes outward_sign, outward_state; /* the same for AVX-512: the sign bit if it matters, and its value */
    lanes negative_result;
    bool is_watching, is_signed, has_negative_zero;
} addition_rules;

/* What the rows so far say about flags. */
typedef struct {
    lanes largest, changed_bits, signs;
} evidence;

/* The code for an overflow is the largest or the next one, so a cap on the source gives it. */
TV_INLINE lane overflow_cap(const cast_plan *plan, bool negative, bool quantizes) {
    const tv_format *target = &plan->spec.target;
    lane result = plan->edge_results[EDGE_HUGE + negative], largest = plan->to_float.largest_source;
    bool saturates = quantizes ? result == largest : (result & magnitude_mask(target)) == plan->to_float.largest_code;
    return largest + ((lane)!saturates << (SOURCE_MANTISSA_BITS - target->mantissa_bits));
}

TV_INLINE addition_rules rules_for_addition(const cast_plan *plan, uint32_t pending, bool quantizes) {
    const tv_format *target = &plan->spec.target;
    int rounding = plan->spec.rounding, dropped_bits = SOURCE_MANTISSA_BITS - target->mantissa_bits;
    int sign_shift = quantizes ? 0 : LANE_BITS - target->bits;
    lane smallest_normal = (lane)(SOURCE_BIAS + 1 - target->bias) << SOURCE_MANTISSA_BITS;
    lane watched = watched_below(pending, smallest_normal, SOURCE_INFINITY), cap = overflow_cap(plan, false, quantizes);
    /* The addend's low bits carry the change of bias. It is even, so ties fall the same way. */
    lane rebias = quantizes ? 0 : (uint16_t)-(smallest_normal >> dropped_bits);
    return (addition_rules){
        .smallest_normal = splat(smallest_normal),
        .to_addend = splat(((lane)dropped_bits << SOURCE_MANTISSA_BITS) + rebias),
        .dropped_bits = splat(dropped_bits),
        .sign_shift = splat(sign_shift),
        .sign = splat(TOP_BIT >> sign_shift),
        .watched = splat(watched),
        .cap = splat(cap),
        .cap_flip = splat(cap ^ overflow_cap(plan, true, quantizes)),
        .tie_breaker = splat(rounding == TV_NEAREST_AWAY),
        .outward = splat(rounding == TV_UP || rounding == TV_TO_ODD),
        .outward_flip = splat(rounding == TV_UP || rounding == TV_DOWN),
        .only_if_even = splat(rounding == TV_TO_ODD),
        .outward_sign = splat(rounding == TV_UP || rounding == TV_DOWN ? TOP_BIT : 0),
        .outward_state = splat(rounding == TV_DOWN || rounding == TV_TOWARD_ZERO ? TOP_BIT : 0),
        .negative_result = splat(plan->edge_results[EDGE_HUGE + 1]),
        .is_watching = watched != 0,
        .is_signed = target->is_signed,
        .has_negative_zero = has_negative_zero(target),
    };
}

/* When quantizing, the value above the largest stands for an infinity or a NaN, and is not one. */
TV_INLINE bool trusts_cap(const cast_plan *plan, const addition_rules *rules, uint32_t pending, bool quantizes) {
    bool saturates = rules->cap[0] == plan->to_float.largest_source && !rules->cap_flip[0];
    return !watches_overflow(plan, pending) && (!quantizes || saturates);
}

#if VECTOR_BYTES == 64
enum { ADDS_DIRECTED = true };

TV_INLINE real_lanes add_directed(lanes magnitude, lanes addend, lanes bits, const addition_rules *rules) {
    typedef BY_WIDTH(__m512, __m512d) wide;
    const wide a = (wide)magnitude, b = (wide)addend;
    wide inner = BY_WIDTH(_mm512_add_round_ps, _mm512_add_round_pd)(a, b, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
    lane_mask outward = equal((bits & rules->outward_sign) | ((lanes)inner & rules->only_if_even), rules->outward_state);
    return (real_lanes)BY_WIDTH(_mm512_mask_add_round_ps, _mm512_mask_add_round_pd)(
        inner, outward, a, b, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}
#else
enum { ADDS_DIRECTED = false };
#endif

/* A code is right in its low 16 bits only. */
TV_INLINE lanes add_and_round(lanes bits, const addition_rules *rules, evidence *seen, bool quantizes, bool directed) {
    lanes magnitude = bits & ~TOP_BIT, negative = spread_sign(bits);
    lanes capped = directed ? min_magnitude(magnitude, rules->cap ^ (negative & rules->cap_flip))
                            : min_magnitude(magnitude | rules->tie_breaker, rules->cap);
    lanes binade = max_leading(capped & SOURCE_INFINITY, rules->smallest_normal), addend = binade + rules->to_addend;
    real_lanes sum = (real_lanes)capped + (real_lanes)addend;
#if VECTOR_BYTES == 64
    if (directed) sum = add_directed(capped, addend, bits, rules);
#endif
    lanes nearest = (lanes)(sum - (real_lanes)addend);
    lanes result = quantizes ? nearest : (lanes)sum + shift_all_right(binade, rules->dropped_bits);
    if (directed && !ADDS_DIRECTED) {
        result -= only(less(capped, nearest), splat(1));
        lanes outward = (rules->outward ^ (negative & rules->outward_flip)) & ~(result & rules->only_if_even);
        result += only(~equal(capped, nearest), outward);
    }

    seen->largest = max_magnitude(seen->largest, magnitude);
    if (rules->is_watching) seen->changed_bits |= only(less(magnitude, rules->watched), nearest ^ magnitude);

    lanes sign = quantizes ? bits : shift_all_right(bits, rules->sign_shift);
    if (LIKELY(rules->has_negative_zero)) return result | (sign & rules->sign);
    if (rules->is_signed) return result | only(nonzero(quantizes ? result : result & UINT16_MAX), sign & rules->sign);
    seen->signs |= bits;
    return choose(above(bits, splat(TOP_BIT)), rules->negative_result, result);
}

TV_INLINE bool round_by_addition(SHORTCUT_PARAMETERS, const int output, const bool directed) {
    const bool quantizes = output == OUTPUT_SOURCE;
    const addition_rules rules = rules_for_addition(plan, pending, quantizes);
    evidence seen = {0};
    size_t i = 0;
    for (; i + LANE_COUNT <= n; i += LANE_COUNT) {
        lanes bits = load_lanes(in, i, sizeof(lane));
        store_lanes(out, i, bytes_of(output), add_and_round(bits, &rules, &seen, quantizes, directed));
    }
    for (; i < n; i++) {
        lanes bits = splat(((const lane *)in)[i]);
        store_code(out, i, bytes_of(output), add_and_round(bits, &rules, &seen, quantizes, directed)[0]);
    }

    /* What lies less than half a step above the largest value rounds to it, and is no overflow. */
    lane limit = plan->to_float.largest_source + (directed ? 0 : ((lane)1 << (rules.dropped_bits[0] - 1)) - 1);
    if (trusts_cap(plan, &rules, pending, quantizes)) limit = SOURCE_INFINITY - 1;
    lane_mask doubts = less(splat(limit), seen.largest) | nonzero(seen.changed_bits);
    return any(pending & TV_INVALID ? doubts | nonzero(seen.signs & TOP_BIT) : doubts);
}

DEFINE_SHORTCUT(nearest_in_place, round_by_addition, OUTPUT_SOURCE, false)
DEFINE_SHORTCUT(nearest_one_byte, round_by_addition, 1, false)
DEFINE_SHORTCUT(nearest_two_bytes, round_by_addition, 2, false)
DEFINE_SHORTCUT(directed_in_place, round_by_addition, OUTPUT_SOURCE, true)
DEFINE_SHORTCUT(directed_one_byte, round_by_addition, 1, true)
DEFINE_SHORTCUT(directed_two_bytes, round_by_addition, 2, true)

static tv_kernel float_shortcut(const tv_cast_spec *spec) {
    const tv_format *target = &spec->target;
    int dropped_bits = SOURCE_MANTISSA_BITS - target->mantissa_bits;
    int largest_field = (int)(largest_code(target) >> target->mantissa_bits);
    bool is_ordinary = nests_in(target, &SOURCE) && target->mantissa_bits > 0 && largest_field > 0;
    bool addends_fit = dropped_bits > 1 && largest_field + 1 - target->bias + dropped_bits <= SOURCE_BIAS;
    if (spec->rounding == TV_STOCHASTIC || !is_ordinary || !addends_fit) return NULL;

    bool directed = spec->rounding != TV_NEAREST_EVEN && spec->rounding != TV_NEAREST_AWAY;
    if (spec->write == TV_WRITE_SOURCE) return !directed ? nearest_in_place : ADDS_DIRECTED ? directed_in_place : NULL;
    if (target->size == 1) return directed ? directed_one_byte : nearest_one_byte;
    return target->size > 2 ? NULL : directed ? directed_two_bytes : nearest_two_bytes;
}
