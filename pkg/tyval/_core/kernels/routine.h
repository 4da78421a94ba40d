/* What each CPU level offers, and a kernel bound to its parameters. */
#ifndef TYVAL_ROUTINE_H
#define TYVAL_ROUTINE_H

#include "cast.h"

typedef struct {
    tv_kernel kernel;
    const void *params;
} tv_routine;

/* A reduction, through partial results. Every reduction follows one tree: neighbours are paired, an odd one out
 * is carried up, and so on. A run of 2**k elements that starts at a multiple of 2**k is therefore a subtree. */
typedef struct {
    const char *name;
    size_t partial_size;
    int keeps_elements; /* whether an element is its own partial */
    /* One partial for each of `rows` consecutive runs of `length` elements; a length of 0 gives the identity. */
    void (*fold)(size_t rows, size_t length, void *partials, const void *in);
    /* left[i] = left[i] and right[i], combined. */
    void (*combine)(size_t n, void *left, const void *right);
    /* Returns n, or the position of the first result that overflows under TV_POLICY_RAISE. */
    size_t (*finish)(size_t n, void *out, const void *partials, int policy);
    /* These two take `depth` rows of n elements, `stride` bytes apart. Either may be NULL.
     * Where order does not matter, the first adds fewer than 2**30 rows to n partials.
     * The second makes n partials from 4 or 8 rows. */
    void (*absorb)(size_t n, size_t depth, void *partials, const void *in, ptrdiff_t stride);
    void (*fold_down)(size_t n, size_t depth, void *partials, const void *in, ptrdiff_t stride);
} tv_reducer;

typedef struct {
    const char *name;
    const tv_kernel *kernels;   /* in the order of tv_kernel_names */
    const tv_reducer *reducers; /* up to one with no name */
    tv_cast_binder bind_cast, bind_accumulate;
} tv_level;

extern const char *const tv_kernel_names[];

/* The levels that this processor runs, from the lowest; NULL past the last. */
const tv_level *tv_supported_level(int rank);

#endif
