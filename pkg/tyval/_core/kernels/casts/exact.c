/* Any cast, one element at a time, in integer arithmetic. This file defines what every cast means. */
#include "exact.h"

#include "rounding.h"

typedef struct {
    int rounding, policy;
    uint32_t draw;
} cast_rules;

typedef struct {
    wide_bits whole; /* modulo 2^128 */
    bool inexact;
} rounded_magnitude;

TV_INLINE wide_bits wide_low_bits(int count) { return count ? ~(wide_bits)0 >> (128 - count) : 0; }

/* Rounds a magnitude to a whole number of units of 2^unit_exponent. */
TV_INLINE rounded_magnitude round_to_unit(const exact_number *number, int unit_exponent, cast_rules rules) {
    int shift = unit_exponent - number->exponent;
    if (shift <= 0) return (rounded_magnitude){shift > -128 ? number->magnitude << -shift : 0, false};

    wide_bits whole = 0, dropped;
    if (shift < 128) {
        whole = number->magnitude >> shift;
        dropped = number->magnitude << (128 - shift);
    } else {
        dropped = shift < 256 ? number->magnitude >> (shift - 128) : 0;
        dropped |= shift > 128 && number->magnitude != 0;
    }
    uint64_t fraction = (uint64_t)(dropped >> 64) | ((uint64_t)dropped != 0);
    whole += fraction > rounding_threshold(rules.rounding, number->negative, whole & 1, rules.draw);
    return (rounded_magnitude){whole, fraction != 0};
}

TV_INLINE exact_number decode(const tv_format *format, wide_bits code) {
    if (!is_integer(format)) return decode_float(format, (uint64_t)code);
    bool negative = format->is_signed && (code >> (format->bits - 1) & 1);
    return (exact_number){.magnitude = (negative ? -code : code) & wide_low_bits(format->bits), .negative = negative};
}

static wide_bits encode_integer(const tv_format *format, const exact_number *number, cast_rules rules,
                                uint32_t *flags) {
    if (number->kind == KIND_NAN || (number->kind == KIND_INFINITE && rules.policy == TV_POLICY_WRAP)) {
        *flags |= TV_INVALID;
        return 0;
    }
    wide_bits limit = wide_low_bits(format->bits - !!format->is_signed), magnitude = 0;
    if (number->negative) limit = format->is_signed ? limit + 1 : 0;

    bool overflows = number->kind == KIND_INFINITE;
    if (!overflows && number->magnitude) {
        rounded_magnitude rounded = round_to_unit(number, 0, rules);
        magnitude = rounded.whole;
        overflows = magnitude > limit || bit_length(number->magnitude) + number->exponent > 128;
        if (rounded.inexact) *flags |= magnitude ? TV_INEXACT : TV_INEXACT | TV_FLUSHED;
    }
    if (overflows) {
        *flags |= TV_INEXACT | TV_OVERFLOW;
        if (rules.policy == TV_POLICY_SATURATE) *flags |= TV_SATURATED;
        if (rules.policy == TV_POLICY_WRAP) *flags |= TV_WRAPPED;
        else magnitude = limit;
    }
    return (number->negative ? -magnitude : magnitude) & wide_low_bits(format->bits);
}

static bool overflow_stays_finite(int rounding, bool negative) {
    return rounding == TV_TOWARD_ZERO || rounding == TV_TO_ODD || rounding == (negative ? TV_UP : TV_DOWN);
}

static uint64_t overflow_code(const tv_format *format, const exact_number *number, cast_rules rules, uint32_t *flags) {
    *flags |= TV_INEXACT | TV_OVERFLOW;
    if (rules.policy == TV_POLICY_SATURATE) {
        *flags |= TV_SATURATED;
        return largest_code(format);
    }
    bool stays_finite = number->kind == KIND_FINITE && overflow_stays_finite(rules.rounding, number->negative);
    if (stays_finite) return largest_code(format);
    if (has_infinity(format)) return largest_code(format) + 1;
    return has_nan(format) ? nan_code(format) : largest_code(format);
}

/* Whether a number below the smallest normal stays there when the exponent is unbounded. */
static bool stays_tiny(const tv_format *format, const exact_number *number, int top_exponent, cast_rules rules) {
    if (top_exponent + 1 < smallest_normal_exponent(format)) return true;
    return round_to_unit(number, top_exponent - format->mantissa_bits, rules).whole >> format->mantissa_bits < 2;
}

/* The code, without its sign, for a finite number that is not zero. */
TV_INLINE uint64_t round_to_float(const tv_format *format, const exact_number *number, cast_rules rules,
                                  uint32_t *flags) {
    int top_exponent = number->exponent + bit_length(number->magnitude) - 1;
    int binade = top_exponent - smallest_normal_exponent(format);
    if (binade >= 1 << format->exponent_bits) return overflow_code(format, number, rules, flags);

    bool tiny = binade < 0;
    if (tiny) binade = 0;
    uint64_t code = 0;
    bool inexact = true;
    if (format->has_zero || !tiny) {
        int unit_exponent = smallest_normal_exponent(format) + binade - format->mantissa_bits;
        rounded_magnitude rounded = round_to_unit(number, unit_exponent, rules);
        /* The hidden bit, and any carry out of the mantissa, add to the exponent field. */
        code = ((uint64_t)(binade - !format->has_zero) << format->mantissa_bits) + (uint64_t)rounded.whole;
        inexact = rounded.inexact;
    }
    if (code > largest_code(format)) return overflow_code(format, number, rules, flags);
    *flags |= inexact ? TV_INEXACT : 0;
    if (tiny && inexact && stays_tiny(format, number, top_exponent, rules)) *flags |= TV_UNDERFLOW;
    if (code == 0 && format->has_zero) *flags |= TV_FLUSHED;
    return code;
}

TV_INLINE uint64_t encode_float(const tv_format *format, const exact_number *number, cast_rules rules,
                                uint32_t *flags) {
    uint64_t sign = sign_bit(format) & -(uint64_t)number->negative;
    if (UNLIKELY(number->kind == KIND_NAN)) {
        if (has_nan(format)) return sign | nan_code(format);
        *flags |= TV_INVALID;
        return 0;
    }
    bool is_zero = number->kind == KIND_FINITE && number->magnitude == 0;
    if (UNLIKELY(is_zero && !format->has_zero && rules.policy == TV_POLICY_SATURATE)) {
        *flags |= TV_INEXACT | TV_UNDERFLOW;
        return 0;
    }
    if (UNLIKELY(is_zero ? !format->has_zero : !format->is_signed && number->negative)) {
        *flags |= TV_INVALID;
        return has_nan(format) ? nan_code(format) : 0;
    }
    if (UNLIKELY(number->kind == KIND_INFINITE)) {
        bool kept = has_infinity(format) && rules.policy != TV_POLICY_SATURATE;
        return sign | (kept ? largest_code(format) + 1 : overflow_code(format, number, rules, flags));
    }
    uint64_t code = is_zero ? 0 : round_to_float(format, number, rules, flags);
    return has_negative_zero(format) || code ? sign | code : 0;
}

TV_INLINE wide_bits encode(const tv_format *format, const exact_number *number, cast_rules rules, uint32_t *flags) {
    if (is_integer(format)) return encode_integer(format, number, rules, flags);
    return encode_float(format, number, rules, flags);
}

static wide_bits back_to_source(const tv_cast_spec *spec, wide_bits code, uint32_t draw, uint32_t *flags) {
    exact_number rounded = decode(&spec->target, code);
    cast_rules rules = {spec->rounding, policy_back_to_source(spec), draw};
    uint32_t added = 0;
    code = encode(&spec->source, &rounded, rules, &added);
    if (rules.policy == TV_POLICY_RAISE && added & (TV_OVERFLOW | TV_INVALID)) added |= FLAG_SOURCE_CANNOT_HOLD;
    *flags |= added;
    return code;
}

TV_INLINE wide_bits cast_inline(const tv_cast_spec *spec, const exact_number *number, uint32_t draw, uint32_t *flags) {
    wide_bits code = encode(&spec->target, number, (cast_rules){spec->rounding, spec->policy, draw}, flags);
    return spec->write == TV_WRITE_SOURCE ? back_to_source(spec, code, draw, flags) : code;
}

wide_bits cast_number(const tv_cast_spec *spec, const exact_number *number, uint32_t draw, uint32_t *flags) {
    return cast_inline(spec, number, draw, flags);
}

int cast_exactly(TV_KERNEL_PARAMETERS) {
    const cast_plan *plan = params;
    const tv_cast_spec *spec = &plan->spec;
    uint32_t raised = 0;
    for (size_t i = 0; i < n; i++) {
        uint32_t draw = 0, flags = 0;
        if (spec->rounding == TV_STOCHASTIC) {
            uint64_t counter = ((const uint64_t *)in[1])[i];
            draw = RANDOM_DRAW(plan->random_key, (uint32_t)counter, (uint32_t)(counter >> 32));
        }
        exact_number number = decode(&spec->source, load_code(in[0], i, spec->source.size));
        wide_bits code = cast_inline(spec, &number, draw, &flags);
        if (spec->write == TV_WRITE_FLAGS) code = flags & written_flags(spec);
        if (output_size(spec) == sizeof code) ((tv_u128 *)out)[i] = code;
        else store_code(out, i, output_size(spec), (uint64_t)code);
        if (!live || live[i]) raised |= flags;
    }
    return settle(plan, raised, context);
}
