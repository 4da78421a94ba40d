/* Runs kernels piece by piece: one after another, behind a shortcut, or padded to a whole vector. */
#include "shortcut.h"

enum { STAGE_ROWS = 512 };

int cast_in_steps(TV_KERNEL_PARAMETERS) {
    const cast_chain *chain = params;
    const cast_plan *whole = &chain->whole;
    _Alignas(64) uint64_t stages[2][STAGE_ROWS];

    for (size_t start = 0; start < n; start += STAGE_ROWS) {
        size_t count = smaller(STAGE_ROWS, n - start);
        const void *sources = (const char *)in[0] + start * whole->spec.source.size;
        const void *operands[] = {sources, counters_from(whole, in, start)};
        void *results = (char *)out + start * output_size(&whole->spec);

        int failure = TV_OK;
        for (size_t i = 0; i < chain->step_count && !failure; i++) {
            void *stage = i + 1 == chain->step_count ? results : stages[i % 2];
            failure = chain->steps[i].kernel(count, stage, operands, live_from(live, start), &chain->steps[i], context);
            operands[0] = stage;
        }
        if (UNLIKELY(failure)) {
            /* It may only be that f64 cannot carry a large integer. */
            operands[0] = sources;
            failure = cast_exactly(count, results, operands, live_from(live, start), whole, context);
            if (failure) return failure;
        }
    }
    return TV_OK;
}

int cast_in_spans(TV_KERNEL_PARAMETERS, shortcut convert) {
    const cast_plan *plan = params;
    for (size_t start = 0; start < n; start += SPAN) {
        size_t count = smaller(SPAN, n - start);
        const void *sources = (const char *)in[0] + start * plan->spec.source.size;
        void *results = (char *)out + start * output_size(&plan->spec);
        const void *operands[] = {sources, counters_from(plan, in, start)};
        if (LIKELY(!convert(count, results, sources, operands[1], plan, pending_flags(plan, context)))) continue;
        int failure = thorough_kernel(&plan->spec)(count, results, operands, live_from(live, start), plan, context);
        if (failure) return failure;
    }
    return TV_OK;
}

int cast_ragged(TV_KERNEL_PARAMETERS, tv_kernel kernel, size_t lane_count) {
    if (n == 1) return cast_exactly(n, out, in, live, params, context);
    const cast_plan *plan = params;
    size_t rest = n & (lane_count - 1), start = n - rest;
    int failure = start ? kernel(start, out, in, live, params, context) : TV_OK;
    if (failure) return failure;

    size_t source_size = plan->spec.source.size, result_size = output_size(&plan->spec);
    uint64_t sources[MAX_LANES] = {0}, counters[MAX_LANES] = {0}, results[MAX_LANES];
    uint8_t padded_live[MAX_LANES] = {0};
    memcpy(sources, (const char *)in[0] + start * source_size, rest * source_size);
    if (plan->spec.rounding == TV_STOCHASTIC) memcpy(counters, counters_from(plan, in, start), rest * sizeof *counters);
    if (live) memcpy(padded_live, live + start, rest);
    else memset(padded_live, 1, rest);

    failure = kernel(lane_count, results, (const void *[]){sources, counters}, padded_live, params, context);
    memcpy((char *)out + start * result_size, results, rest * result_size);
    return failure;
}
