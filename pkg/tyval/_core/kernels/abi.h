/* The one calling convention that every kernel follows, in C or in Cython. */
#ifndef TYVAL_ABI_H
#define TYVAL_ABI_H

#include <stddef.h>
#include <stdint.h>

/* The bits of tyval.Status. FLUSHED (not zero, but became zero) is internal. */
enum {
    TV_INEXACT = 1,
    TV_OVERFLOW = 2,
    TV_UNDERFLOW = 4,
    TV_INVALID = 8,
    TV_SATURATED = 16,
    TV_WRAPPED = 32,
    TV_FLUSHED = 64,
};

/* Why a row failed. The message is built later, and only for the row that is reported. */
enum {
    TV_OK = 0,
    TV_FAIL_OVERFLOW,
    TV_FAIL_ZERO_DIVISION,
    TV_FAIL_NEGATIVE_EXPONENT,
    TV_FAIL_NEGATIVE_SHIFT,
    TV_FAIL_RANGE,     /* a conversion's target lacks the value */
    TV_FAIL_FRACTION,  /* a conversion would drop a fraction, and may not */
    TV_FAIL_INDEX,
    TV_FAIL_VALUE,     /* anything else about the operands; `detail` says what */
    TV_FAIL_MEMORY,
    TV_FAIL_RAISED,    /* a Python exception is in `exception` */
    TV_FAIL_STEPS,
    TV_FAIL_DEPTH,
    TV_FAIL_INTERRUPTED,
};

/* A borrowed heap value: UTF-8 text or bytes (size in bytes), a vec (size in elements),
 * or a Python object (data is the PyObject *, size is 0). */
typedef struct {
    const char *data;
    ptrdiff_t size;
} tv_ref;

/* What one thread's kernels share during a run. */
typedef struct tv_context {
    uint32_t flags;     /* the union of the flags that live rows raised */
    const char *detail; /* a static phrase that explains the latest failure, or NULL */
    void *arena;        /* memory and references that last until the end of the block */
    void *exception;    /* an owned PyObject *, after TV_FAIL_RAISED */
    char *(*allocate)(struct tv_context *, ptrdiff_t size); /* from the arena; NULL is TV_FAIL_MEMORY */
} tv_context;

/* Computes out[i] from in[0][i], in[1][i], ... for i < n, where n may be 1.
 *
 * Operands are contiguous, aligned to their element (at most 8 bytes) and never overlap `out`.
 * Constants arrive repeated n times. Bools are bytes that hold 0 or 1.
 * `live` is NULL or n such bytes. A dead row holds any bits, may get any result, and
 * neither fails nor raises a flag. The result is TV_OK, or the failure of some live row.
 */
#define TV_KERNEL_PARAMETERS \
    size_t n, void *out, const void *const *in, const uint8_t *live, const void *params, tv_context *context
typedef int (*tv_kernel)(TV_KERNEL_PARAMETERS);

/* Kernels are compiled once per CPU level, with TV_LEVEL as baseline, avx2 or avx512. */
#define TV_PASTE_(a, b) a##_##b
#define TV_PASTE(a, b) TV_PASTE_(a, b)
#define TV_AT_LEVEL(name) TV_PASTE(tv_##name, TV_LEVEL)
#define TV_KERNEL(name) int TV_AT_LEVEL(name)(TV_KERNEL_PARAMETERS)

#define TV_INLINE static inline __attribute__((always_inline))

/* Element types, under their tyval names. */
typedef uint8_t tv_bool;
typedef uint8_t tv_u8;
typedef uint16_t tv_u16;
typedef uint32_t tv_u32;
typedef uint64_t tv_u64;
typedef int8_t tv_i8;
typedef int16_t tv_i16;
typedef int32_t tv_i32;
typedef int64_t tv_i64;
typedef unsigned __int128 tv_u128 __attribute__((aligned(8)));
typedef __int128 tv_i128 __attribute__((aligned(8)));
typedef float tv_f32;
typedef double tv_f64;
typedef struct { float re, im; } tv_c64;
typedef struct { double re, im; } tv_c128;

#endif
