/* What follows from a format's descriptor. */
#ifndef TYVAL_CASTS_FORMATS_H
#define TYVAL_CASTS_FORMATS_H

#include <stdbool.h>
#include <string.h>

#include "cast.h"

#define IEEE_FORMAT(bytes, exponent, mantissa)                                                         \
    {.encoding = TV_IEEE, .size = bytes, .bits = 8 * bytes, .is_signed = 1, .exponent_bits = exponent, \
     .mantissa_bits = mantissa, .bias = (1 << (exponent - 1)) - 1, .has_zero = 1}

static const tv_format F16 = IEEE_FORMAT(2, 5, 10), BF16 = IEEE_FORMAT(2, 8, 7);
static const tv_format F32 = IEEE_FORMAT(4, 8, 23), F64 = IEEE_FORMAT(8, 11, 52);

TV_INLINE bool is_integer(const tv_format *format) { return format->encoding == TV_INTEGER; }
TV_INLINE bool fills_storage(const tv_format *format) { return format->bits == 8 * format->size; }

TV_INLINE bool is_format(const tv_format *format, const tv_format *known) {
    return memcmp(format, known, sizeof *known) == 0;
}

/* For a count from 0 to 64. */
TV_INLINE uint64_t low_bits(int count) { return count ? UINT64_MAX >> (64 - count) : 0; }

typedef unsigned __int128 wide_bits;

TV_INLINE wide_bits load_code(const void *codes, size_t index, size_t size) {
    switch (size) {
    case 1: return ((const tv_u8 *)codes)[index];
    case 2: return ((const tv_u16 *)codes)[index];
    case 4: return ((const tv_u32 *)codes)[index];
    case 8: return ((const tv_u64 *)codes)[index];
    default: return ((const tv_u128 *)codes)[index];
    }
}

TV_INLINE void store_code(void *codes, size_t index, size_t size, uint64_t code) {
    switch (size) {
    case 1: ((tv_u8 *)codes)[index] = (tv_u8)code; break;
    case 2: ((tv_u16 *)codes)[index] = (tv_u16)code; break;
    case 4: ((tv_u32 *)codes)[index] = (tv_u32)code; break;
    default: ((tv_u64 *)codes)[index] = code;
    }
}

/* The rest is about floats. A magnitude is a code without its sign. */

TV_INLINE uint64_t magnitude_mask(const tv_format *format) {
    return ((uint64_t)1 << (format->exponent_bits + format->mantissa_bits)) - 1;
}

TV_INLINE uint64_t sign_bit(const tv_format *format) { return format->is_signed ? magnitude_mask(format) + 1 : 0; }
TV_INLINE bool has_infinity(const tv_format *format) { return format->encoding == TV_IEEE; }
TV_INLINE bool has_negative_zero(const tv_format *format) { return format->is_signed && format->encoding != TV_FNUZ; }

TV_INLINE bool has_nan(const tv_format *format) {
    return format->encoding == TV_IEEE ? format->mantissa_bits > 0 : format->encoding != TV_FINITE;
}

/* The largest finite magnitude. Infinity, where there is one, comes next. */
TV_INLINE uint64_t largest_code(const tv_format *format) {
    if (format->encoding == TV_IEEE) return magnitude_mask(format) - ((uint64_t)1 << format->mantissa_bits);
    return magnitude_mask(format) - (format->encoding == TV_FN);
}

TV_INLINE uint64_t nan_code(const tv_format *format) {
    if (format->encoding == TV_IEEE) return largest_code(format) + 1 + ((uint64_t)1 << format->mantissa_bits >> 1);
    return format->encoding == TV_FN ? magnitude_mask(format) : sign_bit(format);
}

TV_INLINE int smallest_normal_exponent(const tv_format *format) { return !!format->has_zero - format->bias; }

/* The code of 2^exponent in an IEEE format that holds it. */
TV_INLINE uint64_t power_of_two(const tv_format *format, int exponent) {
    int field = exponent + format->bias;
    if (field > 0) return (uint64_t)field << format->mantissa_bits;
    return (uint64_t)1 << (format->mantissa_bits - 1 + field);
}

/* Whether a format's fields line up with those of f32 or f64 by a shift and a change of bias. */
TV_INLINE bool nests_in(const tv_format *format, const tv_format *wide) {
    return format->bias <= wide->bias && format->mantissa_bits <= wide->mantissa_bits &&
           (format->has_zero || format->mantissa_bits == 0);
}

TV_INLINE uint32_t f32_bits(float value) { return (union { float value; uint32_t bits; }){value}.bits; }
TV_INLINE uint64_t f64_bits(double value) { return (union { double value; uint64_t bits; }){value}.bits; }
TV_INLINE float f32_from_bits(uint32_t bits) { return (union { uint32_t bits; float value; }){bits}.value; }
TV_INLINE double f64_from_bits(uint64_t bits) { return (union { uint64_t bits; double value; }){bits}.value; }

#endif
