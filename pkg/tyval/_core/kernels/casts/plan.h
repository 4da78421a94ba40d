/* What binding precomputes for a cast, and the rules about flags that every cast kernel shares.
 *
 *   bind.c                            picks one kernel, or a chain of them, for a spec
 *   exact.c                           any cast, one element at a time; all the others must agree with it
 *   from_f32.c, from_f64.c            thorough vector kernels for every mode, and shortcuts for the common ones
 *   nearest.c                         quicker shortcuts to f16, bf16 and f32
 *   widen.c                           narrow floats to f32, and f32 to f64
 *   integers.c, integer_to_float.c    casts from integers
 *   staging.c                         runs chains, shortcuts, and lengths that do not fill a vector
 *   counters.c                        numbers the elements of an array for stochastic rounding
 *   overflow.c                        finds where narrow arithmetic overflowed its wide type too
 *   accumulate.c                      acc + a*b, rounded once
 *
 * All of them assume the default floating-point environment.
 */
#ifndef TYVAL_CASTS_PLAN_H
#define TYVAL_CASTS_PLAN_H

#include <stdbool.h>
#include <string.h>

#include "formats.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { PUBLIC_FLAGS = TV_FLUSHED - 1 };

/* Sources whose result is the policy's choice. Each negative one follows its positive one. */
enum { EDGE_HUGE = 0, EDGE_INFINITY = 2, EDGE_NAN = 4, EDGE_ZERO = 6, EDGE_COUNT };

typedef struct {
    tv_kernel kernel;
    tv_cast_spec spec;
    uint32_t failing; /* the flags that fail a row */
    uint8_t edge_flags[EDGE_COUNT];
    uint64_t edge_results[EDGE_COUNT];
    uint64_t random_key;
    union {
        struct { uint64_t largest_code, largest_source; } to_float; /* the latter as the source's bits */
        struct { uint64_t largest_magnitude[2]; } to_integer;       /* by sign */
        struct { uint64_t low, high; } shared_range;                /* of two integer formats */
    };
} cast_plan;

/* Quantizing widens, rounds, widens again and rounds back. */
enum { MAX_STEPS = 4 };

typedef struct {
    cast_plan whole;
    size_t step_count;
    cast_plan steps[MAX_STEPS];
} cast_chain;

_Static_assert(sizeof(cast_chain) <= TV_CAST_PARAMS_SIZE, "a chain must fit a kernel's params");

/* The flags that would still change the outcome of the run. Kernels need not look for others. */
TV_INLINE uint32_t pending_flags(const cast_plan *plan, const tv_context *context) {
    return (plan->spec.report & ~context->flags) | plan->failing;
}

/* Turns the union of the live rows' flags into a kernel's result. */
TV_INLINE int settle(const cast_plan *plan, uint32_t flags, tv_context *context) {
    uint32_t causes = flags & plan->failing;
    if (UNLIKELY(causes)) return causes == TV_INEXACT ? TV_FAIL_FRACTION : TV_FAIL_RANGE;
    context->flags |= flags & plan->spec.report;
    return TV_OK;
}

/* An inexact source raises a pending flag only if its magnitude, as bits, is below this. */
TV_INLINE uint64_t watched_below(uint32_t pending, uint64_t smallest_normal, uint64_t infinity) {
    if (pending & TV_INEXACT) return infinity;
    return pending & (TV_UNDERFLOW | TV_FLUSHED) ? smallest_normal : 0;
}

/* Whether a positive, finite source that overflows would raise a pending flag. */
TV_INLINE bool watches_overflow(const cast_plan *plan, uint32_t pending) {
    return pending & plan->edge_flags[EDGE_HUGE];
}

/* What TV_WRITE_FLAGS writes: the internal flag appears only on request. */
TV_INLINE uint32_t written_flags(const tv_cast_spec *spec) { return PUBLIC_FLAGS | spec->report | spec->forbid; }

TV_INLINE size_t output_size(const tv_cast_spec *spec) {
    if (spec->write == TV_WRITE_FLAGS) return 1;
    return spec->write == TV_WRITE_SOURCE ? spec->source.size : spec->target.size;
}

TV_INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
TV_INLINE const uint8_t *live_from(const uint8_t *live, size_t start) { return live ? live + start : NULL; }

TV_INLINE const void *counters_from(const cast_plan *plan, const void *const *in, size_t start) {
    return plan->spec.rounding == TV_STOCHASTIC ? (const uint64_t *)in[1] + start : NULL;
}

/* Each CPU level has its own copy of every function that crosses a file. */
#define prepare_plan TV_AT_LEVEL(cast_prepare_plan)
#define bind_step TV_AT_LEVEL(cast_bind_step)
#define cast_exactly TV_AT_LEVEL(cast_exactly)
#define cast_ragged TV_AT_LEVEL(cast_ragged)
#define cast_in_steps TV_AT_LEVEL(cast_in_steps)
#define f32_thorough_kernel TV_AT_LEVEL(cast_f32_thorough_kernel)
#define f64_thorough_kernel TV_AT_LEVEL(cast_f64_thorough_kernel)
#define f32_shortcut_kernel TV_AT_LEVEL(cast_f32_shortcut_kernel)
#define f64_shortcut_kernel TV_AT_LEVEL(cast_f64_shortcut_kernel)
#define nearest_kernel TV_AT_LEVEL(cast_nearest_kernel)
#define widening_kernel TV_AT_LEVEL(cast_widening_kernel)
#define wide_kernel TV_AT_LEVEL(cast_wide_kernel)
#define integer_kernel TV_AT_LEVEL(cast_integer_kernel)
#define integer_to_float_kernel TV_AT_LEVEL(cast_integer_to_float_kernel)

/* Fills in all of a plan, with cast_exactly as its kernel. */
void prepare_plan(cast_plan *plan, const tv_cast_spec *spec);

/* Prepares a plan, and returns whether one vector kernel does the whole cast. */
bool bind_step(cast_plan *plan, const tv_cast_spec *spec);

int cast_exactly(TV_KERNEL_PARAMETERS);
int cast_in_steps(TV_KERNEL_PARAMETERS);

/* Runs a kernel that takes only whole vectors on any number of rows. */
enum { MAX_LANES = 16 };
int cast_ragged(TV_KERNEL_PARAMETERS, tv_kernel kernel, size_t lane_count);

/* Each returns its family's kernel for the spec, or NULL if it has none. */
tv_kernel f32_thorough_kernel(const tv_cast_spec *spec);
tv_kernel f64_thorough_kernel(const tv_cast_spec *spec);
tv_kernel f32_shortcut_kernel(const tv_cast_spec *spec);
tv_kernel f64_shortcut_kernel(const tv_cast_spec *spec);
tv_kernel nearest_kernel(const tv_cast_spec *spec);
tv_kernel widening_kernel(const tv_cast_spec *spec);
tv_kernel integer_kernel(const tv_cast_spec *spec);
tv_kernel wide_kernel(const tv_cast_spec *spec);
tv_kernel integer_to_float_kernel(const tv_cast_spec *spec);

/* For a source of f32 or f64. */
TV_INLINE tv_kernel thorough_kernel(const tv_cast_spec *spec) {
    return spec->source.size == sizeof(float) ? f32_thorough_kernel(spec) : f64_thorough_kernel(spec);
}

#endif
