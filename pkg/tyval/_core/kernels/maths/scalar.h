/* The f64 kernels as functions of scalars. From the C library, only exact operations are used. */
#ifndef TYVAL_MATHS_SCALAR_H
#define TYVAL_MATHS_SCALAR_H

#include "abi.h"

TV_INLINE double call_on_scalars(tv_kernel kernel, double x, double y) {
    double result;
    const void *operands[] = {&x, &y};
    kernel(1, &result, operands, NULL, NULL, NULL);
    return result;
}

#define UNARY_SCALAR(name) \
    TV_KERNEL(name##_f64); \
    static inline double real_##name(double x) { return call_on_scalars(TV_AT_LEVEL(name##_f64), x, 0); }

#define BINARY_SCALAR(name) \
    TV_KERNEL(name##_f64);  \
    static inline double real_##name(double x, double y) { return call_on_scalars(TV_AT_LEVEL(name##_f64), x, y); }

UNARY_SCALAR(exp)
UNARY_SCALAR(expm1)
UNARY_SCALAR(log)
UNARY_SCALAR(log2)
UNARY_SCALAR(log10)
UNARY_SCALAR(log1p)
UNARY_SCALAR(sin)
UNARY_SCALAR(cos)
UNARY_SCALAR(sinh)
UNARY_SCALAR(cosh)
UNARY_SCALAR(tanh)
UNARY_SCALAR(arcsinh)
BINARY_SCALAR(arctan2)
BINARY_SCALAR(hypot)

#endif
