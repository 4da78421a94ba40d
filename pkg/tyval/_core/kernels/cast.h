/* Conversions between any two real number formats. A format is data; a cast is bound once. */
#ifndef TYVAL_CAST_H
#define TYVAL_CAST_H

#include "abi.h"

enum { TV_INTEGER, TV_IEEE, TV_FN, TV_FNUZ, TV_FINITE };
enum { TV_NEAREST_EVEN, TV_NEAREST_AWAY, TV_TOWARD_ZERO, TV_UP, TV_DOWN, TV_TO_ODD, TV_STOCHASTIC };
enum { TV_POLICY_IEEE, TV_POLICY_RAISE, TV_POLICY_SATURATE, TV_POLICY_WRAP };

/* What a bound kernel writes for each element. */
enum {
    TV_WRITE_TARGET, /* the target's code */
    TV_WRITE_SOURCE, /* the rounded value in the source's own format: quantize */
    TV_WRITE_FLAGS,  /* one byte of flags; such a kernel never fails */
};

typedef struct {
    int32_t encoding;      /* TV_INTEGER, or how a float spells its special values */
    int32_t size;          /* bytes of storage; a code sits in the low bits */
    int32_t bits;          /* logical width */
    int32_t is_signed;
    int32_t exponent_bits; /* floats only, from here on */
    int32_t mantissa_bits;
    int32_t bias;
    int32_t has_zero;      /* without it, exponent field 0 is a normal number */
} tv_format;

typedef struct {
    tv_format source, target;
    int32_t rounding, policy, write;
    uint32_t report; /* the flags that reach the context */
    uint32_t forbid; /* flags that fail the row, beyond those that TV_POLICY_RAISE fails on */
    uint64_t seed;   /* stochastic rounding reads its u64 counters from in[1] */
} tv_cast_spec;

/* Room for what binding precomputes: the `params` of the kernel, free of pointers to itself. */
#define TV_CAST_PARAMS_SIZE 1024

/* tv_bind_cast_<level>: fills `params` (aligned to 8) and returns the kernel for this cast. */
typedef tv_kernel (*tv_cast_binder)(const tv_cast_spec *spec, void *params);

#endif
