/* The shortcut to narrow floats, to nearest even. Adding a power of two whose last place is the target's
 * makes the processor round there, and the mantissa of the sum is then the target's significand. */
#include "shortcut.h"
#include "source.h"

TV_INLINE bool round_by_addition(SHORTCUT_PARAMETERS, const int output) {
    const tv_format *target = &plan->spec.target;
    const bool quantizes = output == OUTPUT_SOURCE;
    const int dropped_bits = SOURCE_MANTISSA_BITS - target->mantissa_bits;
    const int sign_shift = quantizes ? 0 : LANE_BITS - target->bits;
    const lane sign = TOP_BIT >> sign_shift, zero_sign = target->encoding == TV_FNUZ ? 0 : sign;
    const lane smallest_normal = (lane)(SOURCE_BIAS + 1 - target->bias) << SOURCE_MANTISSA_BITS;
    const lane to_addend = (lane)dropped_bits << SOURCE_MANTISSA_BITS, largest = plan->to_float.largest_source;

    /* The code for an overflow is the largest or the next one, so a cap on the source gives it. */
    const bool saturates = plan->edge_results[EDGE_HUGE] == (quantizes ? largest : plan->to_float.largest_code);
    const real cap = real_from_bits(largest + ((lane)!saturates << dropped_bits));
    const bool trusts_cap = (saturates || !quantizes) && !watches_overflow(plan, pending);
    const real limit = real_from_bits(trusts_cap ? SOURCE_INFINITY - 1 : largest);
    const real watched = real_from_bits(watched_below(pending, smallest_normal, SOURCE_INFINITY));
    const real lowest_binade = real_from_bits(smallest_normal);

    lane doubts = 0;
    for (size_t i = 0; i < n; i++) {
        lane bits = ((const lane *)in)[i];
        real magnitude = real_from_bits(bits & ~TOP_BIT), capped = magnitude < cap ? magnitude : cap;
        real binade = real_from_bits(real_bits(capped) & SOURCE_INFINITY);
        binade = binade > lowest_binade ? binade : lowest_binade;
        real addend = real_from_bits(real_bits(binade) + to_addend), sum = capped + addend;

        lane rounded = real_bits(sum - addend), significand = real_bits(sum) - real_bits(addend);
        lane result = quantizes ? rounded : significand + ((real_bits(binade) - smallest_normal) >> dropped_bits);
        store_code(out, i, bytes_of(output), result | (bits >> sign_shift & (sum == addend ? zero_sign : sign)));
        doubts |= (magnitude < watched ? rounded ^ real_bits(magnitude) : 0) | (magnitude <= limit ? 0 : bits);
    }
    return doubts != 0;
}

DEFINE_SHORTCUT(round_to_one_byte, round_by_addition, 1)
DEFINE_SHORTCUT(round_to_two_bytes, round_by_addition, 2)
DEFINE_SHORTCUT(round_in_place, round_by_addition, OUTPUT_SOURCE)

static tv_kernel float_shortcut(const tv_cast_spec *spec) {
    const tv_format *target = &spec->target;
    int dropped_bits = SOURCE_MANTISSA_BITS - target->mantissa_bits;
    int largest_field = (int)(largest_code(target) >> target->mantissa_bits);
    bool is_ordinary = target->is_signed && target->has_zero && target->mantissa_bits > 0 && largest_field > 0;
    bool addends_fit = dropped_bits > 1 && largest_field + 1 - target->bias + dropped_bits <= SOURCE_BIAS;
    if (spec->rounding != TV_NEAREST_EVEN || !nests_in(target, &SOURCE) || !is_ordinary || !addends_fit) return NULL;
    if (spec->write == TV_WRITE_SOURCE) return round_in_place;
    return target->size == 1 ? round_to_one_byte : target->size == 2 ? round_to_two_bytes : NULL;
}
