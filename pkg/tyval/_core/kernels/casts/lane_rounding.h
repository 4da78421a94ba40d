/* What to_float.h and to_integer.h share: rounding and flags, a vector at a time. */
#ifndef TYVAL_CASTS_LANE_ROUNDING_H
#define TYVAL_CASTS_LANE_ROUNDING_H

#include "rounding.h"
#include "source.h"

/* Loops are compiled twice: for all deterministic modes, and for stochastic rounding. */
enum { BY_TABLE, BY_CHANCE, METHOD_COUNT };

/* No mode depends on both sign and parity, so each one flips bits of the threshold by itself. */
typedef struct {
    lanes base, flip_if_negative, flip_if_odd;
    uint64_t random_key;
} threshold_table;

TV_INLINE threshold_table tabulate_thresholds(const cast_plan *plan) {
    int rounding = plan->spec.rounding, unused_bits = 64 - LANE_BITS;
    uint64_t base = rounding_threshold(rounding, false, false, 0);
    return (threshold_table){
        .base = splat(base >> unused_bits),
        .flip_if_negative = splat((base ^ rounding_threshold(rounding, true, false, 0)) >> unused_bits),
        .flip_if_odd = splat((base ^ rounding_threshold(rounding, false, true, 0)) >> unused_bits),
        .random_key = plan->random_key,
    };
}

TV_INLINE lanes random_thresholds(uint64_t key, const uint64_t *counters) {
    lanes first = load_lanes(counters, 0, sizeof(lane));
#if LANE_BITS == 32
    lanes second = load_lanes(counters, LANE_COUNT, sizeof(lane));
#if VECTOR_BYTES == 64
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6, i + 8, i + 10, i + 12, i + 14, \
                       i + 16, i + 18, i + 20, i + 22, i + 24, i + 26, i + 28, i + 30
#elif VECTOR_BYTES == 32
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6, i + 8, i + 10, i + 12, i + 14
#else
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6
#endif
#ifdef __clang__
#define HALVES(i) __builtin_shufflevector(first, second, EVERY_OTHER(i))
#else
#define HALVES(i) __builtin_shuffle(first, second, (lanes){EVERY_OTHER(i)})
#endif
    lanes low = HALVES(0), high = HALVES(1);
    return RANDOM_DRAW(key, low, high);
#elif VECTOR_BYTES == 8
    return splat((lane)RANDOM_DRAW(key, (uint32_t)first[0], (uint32_t)(first[0] >> 32)) << 32 | UINT32_MAX);
#else
    word_lanes low = (word_lanes)first, high = (word_lanes)(first >> 32);
    return (lanes)RANDOM_DRAW(key, low, high) << 32 | UINT32_MAX;
#endif
}

/* The thresholds for rows from `index` on, where the kept part is even. */
TV_INLINE lanes even_thresholds(int method, const threshold_table *table, lanes bits, const void *counters,
                                size_t index) {
    if (method == BY_CHANCE) return random_thresholds(table->random_key, (const uint64_t *)counters + index);
    return table->base ^ (spread_sign(bits) & table->flip_if_negative);
}

TV_INLINE lanes odd_thresholds(int method, const threshold_table *table, lanes even) {
    return method == BY_CHANCE ? even : even ^ table->flip_if_odd;
}

/* The bits that a right shift drops, at the top of the lane. Past the lane's width they shrink no
 * further: a significand is narrower than its lane, so they stay above zero and below one half. */
TV_INLINE lanes dropped_fraction(lanes significand, lanes capped_shift) {
    return shift_left(significand, LANE_BITS - capped_shift);
}

/* `odd_bits` are those of the kept part that make it odd. */
TV_INLINE lane_mask rounds_up(int method, const threshold_table *table, lanes even, lanes odd_bits, lanes fraction,
                              lanes significand, lanes shift) {
    if (method == BY_TABLE) return above(fraction, even ^ only(nonzero(odd_bits), table->flip_if_odd));
    /* Chance needs a tiny fraction at its true size. */
    lanes tiny_fraction = only(less(splat(LANE_BITS), shift), shift_right(significand, shift - LANE_BITS));
    return above(shift_left(significand, LANE_BITS - shift) | tiny_fraction, even);
}

typedef struct {
    lanes results, flags;
} outcome;

/* Gives the masked lanes the outcome that binding found for an edge, by their sign. */
TV_INLINE outcome apply_edge(outcome rows, lane_mask mask, const cast_plan *plan, int edge, lane_mask negative) {
    lanes results = choose(negative, splat(plan->edge_results[edge + 1]), splat(plan->edge_results[edge]));
    lanes flags = choose(negative, splat(plan->edge_flags[edge + 1]), splat(plan->edge_flags[edge]));
    return (outcome){choose(mask, results, rows.results), choose(mask, flags, rows.flags)};
}

TV_INLINE outcome apply_nonfinite(outcome rows, const cast_plan *plan, lanes magnitude, lane_mask negative) {
    if (LIKELY(!any(less(splat(SOURCE_INFINITY - 1), magnitude)))) return rows;
    rows = apply_edge(rows, equal(magnitude, splat(SOURCE_INFINITY)), plan, EDGE_INFINITY, negative);
    return apply_edge(rows, less(splat(SOURCE_INFINITY), magnitude), plan, EDGE_NAN, negative);
}

/* The pending flags that live rows raise. */
TV_INLINE uint32_t fresh_flags(lanes flags, uint32_t pending, const uint8_t *live, size_t index) {
    flags &= pending;
    if (live) flags &= -load_lanes(live, index, 1);
    return UNLIKELY(any(nonzero(flags))) ? (uint32_t)union_of(flags) : 0;
}

/* Defines `loop`_`method`_`output`, a kernel for any number of rows. */
#define DEFINE_LANE_KERNEL(loop, method, output)                                                       \
    static int loop##_##method##_##output(TV_KERNEL_PARAMETERS) {                                      \
        if (n % LANE_COUNT == 0) return loop(n, out, in, live, params, context, method, output);       \
        return cast_ragged(n, out, in, live, params, context, loop##_##method##_##output, LANE_COUNT); \
    }

#define LANE_KERNEL_ENTRY(loop, method, output) [method][output] = loop##_##method##_##output,

#define FOR_EACH_METHOD(action, loop, output) action(loop, BY_TABLE, output) action(loop, BY_CHANCE, output)

TV_INLINE int method_for(int rounding) { return rounding == TV_STOCHASTIC ? BY_CHANCE : BY_TABLE; }

#endif
