/* The source of the kernels that are compiled twice: f32 in lanes of 32 bits, and f64 in lanes of 64. */
#ifndef TYVAL_CASTS_SOURCE_H
#define TYVAL_CASTS_SOURCE_H

#include "lanes.h"

typedef BY_WIDTH(float, double) real;
#define real_bits BY_WIDTH(f32_bits, f64_bits)
#define real_from_bits BY_WIDTH(f32_from_bits, f64_from_bits)

#define SOURCE BY_WIDTH(F32, F64)
enum { SOURCE_MANTISSA_BITS = BY_WIDTH(23, 52), SOURCE_BIAS = BY_WIDTH(127, 1023) };
#define SOURCE_INFINITY ((lane)(2 * SOURCE_BIAS + 1) << SOURCE_MANTISSA_BITS)

/* A loop's output is a code of 1, 2, 4 or 8 bytes, or one of these. */
enum { OUTPUT_FLAGS = 0, OUTPUT_SOURCE = 3, OUTPUT_COUNT = 9 };

TV_INLINE size_t bytes_of(int output) {
    return output == OUTPUT_FLAGS ? 1 : output == OUTPUT_SOURCE ? sizeof(lane) : (size_t)output;
}

#endif
