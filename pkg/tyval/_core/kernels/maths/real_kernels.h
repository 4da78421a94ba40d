/* The loops around the real functions, for the type that REAL_BITS selects.
 *
 * A lane's result never depends on the other lanes, so a block's last vector may overlap the one before it.
 */
#ifndef TYVAL_MATHS_REAL_KERNELS_H
#define TYVAL_MATHS_REAL_KERNELS_H

#include "activation.h"
#include "exponential.h"
#include "hyperbolic.h"
#include "inverse_trigonometric.h"
#include "logarithm.h"
#include "power.h"
#include "remainder.h"
#include "trigonometric.h"
#include "whole_powers.h"

typedef vreal (*vector_function)(vreal, vreal);

static const real LANE_NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* For fewer elements than a vector holds. Spare lanes repeat the first element. */
OUT_OF_LINE void map_few(size_t n, real *out, const real *x, const real *y, vector_function function) {
    vreal first = splat(x[0]), second = splat(y[0]);
    for (size_t i = 1; i < n; i++) {
        vmask here = equal(load(LANE_NUMBERS), (real)i);
        first = choose(here, x[i], first);
        second = choose(here, y[i], second);
    }
    vreal result = function(first, second);
    EACH_LANE(lane) if ((size_t)lane < n) out[lane] = result[lane];
}

/* A function is one long chain of dependent steps, so a few vectors at once keep more of the CPU busy. GCC mixes their
 * instructions only on request, and before version 12 the request would drop -ffp-contract=off. */
#define GROUP (VECTOR_BYTES / 16)
#if __GNUC__ >= 12 && !defined(__clang__) && GROUP > 1
#define INTERLEAVED __attribute__((optimize("schedule-insns", "sched-pressure")))
#else
#define INTERLEAVED
#endif

/* Takes a shortcut until an element rules it out, and returns how many elements are done. */
#define SHORTCUT(name, call)                                                                                     \
    INTERLEAVED OUT_OF_LINE size_t name##_shortcut(size_t n, real *out, const real *first, const real *second) { \
        size_t done = 0;                                                                                         \
        for (; done + GROUP * LANES <= n; done += GROUP * LANES) {                                               \
            attempt attempts[GROUP];                                                                             \
            UNROLLED for (int i = 0; i < GROUP; i++) {                                                           \
                UNUSED vreal x = load(first + done + i * LANES), y = load(second + done + i * LANES);            \
                attempts[i] = call;                                                                              \
            }                                                                                                    \
            vmask valid = attempts[0].valid;                                                                     \
            UNROLLED for (int i = 0; i < GROUP; i++) {                                                           \
                store(out + done + i * LANES, attempts[i].value);                                                \
                valid &= attempts[i].valid;                                                                      \
            }                                                                                                    \
            if (!all(valid)) break;                                                                              \
        }                                                                                                        \
        return done;                                                                                             \
    }

#define REAL_KERNEL(name, call, last_operand, already_done)                                     \
    OUT_OF_LINE vreal name##_once(vreal x, vreal y) { return canonical(call); }                 \
                                                                                                \
    OUT_OF_LINE void name##_many(size_t n, real *out, const real *first, const real *second) {  \
        size_t last = n - LANES;                                                                \
        for (size_t i = already_done; i <= last; i += LANES) {                                  \
            UNUSED vreal x = load(first + i), y = load(second + i);                             \
            store(out + i, canonical(call));                                                    \
        }                                                                                       \
        if (n % LANES) store(out + last, name##_once(load(first + last), load(second + last))); \
    }                                                                                           \
                                                                                                \
    TV_KERNEL(TV_PASTE(name, BY_WIDTH(f32, f64))) {                                             \
        const real *first = in[0], *second = in[last_operand];                                  \
        if (n == 1) *(real *)out = name##_once(splat(*first), splat(*second))[0];               \
        else if (n >= LANES) name##_many(n, out, first, second);                                \
        else if (n > 0) map_few(n, out, first, second, name##_once);                            \
        return TV_OK;                                                                           \
    }

#define UNARY_KERNEL(name) REAL_KERNEL(name, vector_##name(x), 0, 0)
#define BINARY_KERNEL(name) REAL_KERNEL(name, vector_##name(x, y), 1, 0)
#define UNARY_KERNEL_WITH_SHORTCUT(name) \
    SHORTCUT(name, attempt_##name(x)) REAL_KERNEL(name, vector_##name(x), 0, name##_shortcut(n, out, first, second))

UNARY_KERNEL_WITH_SHORTCUT(exp)
UNARY_KERNEL(exp2)
UNARY_KERNEL(expm1)
UNARY_KERNEL_WITH_SHORTCUT(log)
UNARY_KERNEL(log2)
UNARY_KERNEL(log10)
UNARY_KERNEL(log1p)
UNARY_KERNEL_WITH_SHORTCUT(sin)
UNARY_KERNEL_WITH_SHORTCUT(cos)
UNARY_KERNEL_WITH_SHORTCUT(tan)
UNARY_KERNEL(arcsin)
UNARY_KERNEL(arccos)
UNARY_KERNEL(arctan)
UNARY_KERNEL(sinh)
UNARY_KERNEL(cosh)
UNARY_KERNEL_WITH_SHORTCUT(tanh)
UNARY_KERNEL(arcsinh)
UNARY_KERNEL(arccosh)
UNARY_KERNEL(arctanh)
UNARY_KERNEL(erf)
UNARY_KERNEL(cbrt)
UNARY_KERNEL(rsqrt)
UNARY_KERNEL(sigmoid)
UNARY_KERNEL(softplus)
UNARY_KERNEL(gelu)

BINARY_KERNEL(arctan2)
BINARY_KERNEL(hypot)
BINARY_KERNEL(fmod)
BINARY_KERNEL(mod)
BINARY_KERNEL(floordiv)

SHORTCUT(pow, attempt_pow(x, y))
OUT_OF_LINE vreal pow_once(vreal x, vreal y);

static void any_powers(size_t n, real *out, const real *x, const real *y) {
    for (size_t i = pow_shortcut(n, out, x, y); i < n; i += LANES) store(out + i, pow_once(load(x + i), load(y + i)));
}

REAL_KERNEL(pow, vector_pow(x, y), 1,
            whole_powers(n, out, first, second, any_powers) ? n : pow_shortcut(n, out, first, second))

#endif
