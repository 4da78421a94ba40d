/* A number of any format, held without loss. */
#ifndef TYVAL_CASTS_EXACT_H
#define TYVAL_CASTS_EXACT_H

#include "plan.h"

enum { KIND_FINITE, KIND_INFINITE, KIND_NAN };

/* A finite one is magnitude * 2^exponent. */
typedef struct {
    wide_bits magnitude;
    int exponent;
    uint8_t kind;
    bool negative;
} exact_number;

TV_INLINE int bit_length(wide_bits nonzero) {
    uint64_t high = (uint64_t)(nonzero >> 64);
    return high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)nonzero);
}

TV_INLINE exact_number decode_float(const tv_format *format, uint64_t code) {
    uint64_t magnitude = code & magnitude_mask(format), hidden_bit = (uint64_t)1 << format->mantissa_bits;
    exact_number number = {.negative = (code & sign_bit(format)) != 0};
    if (UNLIKELY(magnitude > largest_code(format))) {
        number.kind = has_infinity(format) && magnitude == largest_code(format) + 1 ? KIND_INFINITE : KIND_NAN;
    } else if (UNLIKELY(format->encoding == TV_FNUZ && magnitude == 0 && number.negative)) {
        number.kind = KIND_NAN;
    } else {
        int field = (int)(magnitude >> format->mantissa_bits);
        bool subnormal = field == 0 && format->has_zero;
        number.magnitude = subnormal ? magnitude : (magnitude & (hidden_bit - 1)) | hidden_bit;
        number.exponent = field + subnormal - format->bias - format->mantissa_bits;
    }
    return number;
}

/* Casts one number, and adds to `flags`. The code is the source's under TV_WRITE_SOURCE, else the target's. */
#define cast_number TV_AT_LEVEL(cast_number)
wide_bits cast_number(const tv_cast_spec *spec, const exact_number *number, uint32_t draw, uint32_t *flags);

/* The policy for the way back from quantizing, where `ieee` or `wrap` may not apply. */
TV_INLINE int policy_back_to_source(const tv_cast_spec *spec) {
    if (is_integer(&spec->source)) return spec->policy == TV_POLICY_IEEE ? TV_POLICY_RAISE : spec->policy;
    return spec->policy == TV_POLICY_WRAP ? TV_POLICY_IEEE : spec->policy;
}

/* Marks a failure on that way back, when the plan's own policy would not see one. */
enum { FLAG_SOURCE_CANNOT_HOLD = 128 };

#endif
