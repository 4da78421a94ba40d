/* A shortcut converts a span of rows without a branch, with the processor's own rounding. If the span may
 * hold an edge or a pending flag, the thorough kernel of to_float.h or to_integer.h redoes it. */
#ifndef TYVAL_CASTS_SHORTCUT_H
#define TYVAL_CASTS_SHORTCUT_H

#include "plan.h"

enum { SPAN = 1024 };

/* A shortcut returns whether it has doubts about its rows. */
#define SHORTCUT_PARAMETERS                                                                       \
    size_t n, void *restrict out, const void *restrict in, const void *restrict counters,         \
        const cast_plan *restrict plan, uint32_t pending
typedef bool (*shortcut)(SHORTCUT_PARAMETERS);

#define cast_in_spans TV_AT_LEVEL(cast_in_spans)
int cast_in_spans(TV_KERNEL_PARAMETERS, shortcut convert);

/* Defines a kernel from an inline shortcut and its constant arguments. One row skips the setup of the vector loop. */
#define DEFINE_SHORTCUT(name, convert, ...)                                                                            \
    static bool name##_span(SHORTCUT_PARAMETERS) { return convert(n, out, in, counters, plan, pending, __VA_ARGS__); } \
    static int name(TV_KERNEL_PARAMETERS) {                                                                            \
        const void *counters = counters_from(params, in, 0);                                                           \
        if (n == 1 && !convert(1, out, in[0], counters, params, pending_flags(params, context), __VA_ARGS__))        \
            return TV_OK;                                                                                              \
        return cast_in_spans(n, out, in, live, params, context, name##_span);                                          \
    }

#endif
