/* Nearest-even shortcuts close to the speed of a copy: f64 to f32, and f32 to f16, bf16 or its own exponent. */
#define LANE_BITS 32
#include <float.h>

#include "lanes.h"
#include "shortcut.h"

TV_INLINE bool f32_to_bf16(SHORTCUT_PARAMETERS, bool quantizes) {
    const uint32_t watched = watched_below(pending, f32_bits(FLT_MIN), f32_bits(__builtin_inff()));
    uint32_t largest = 0, watched_bits = 0;
    for (size_t i = 0; i < n; i++) {
        uint32_t bits = ((const uint32_t *)in)[i], magnitude = bits & INT32_MAX;
        uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
        if (quantizes) ((uint32_t *)out)[i] = rounded & 0xffff0000;
        else ((uint16_t *)out)[i] = rounded >> 16;
        largest = magnitude > largest ? magnitude : largest;
        watched_bits |= (int32_t)magnitude < (int32_t)watched ? bits : 0;
    }
    return largest > plan->to_float.largest_source || (uint16_t)watched_bits;
}

DEFINE_SHORTCUT(cast_to_bf16, f32_to_bf16, false)
DEFINE_SHORTCUT(quantize_to_bf16, f32_to_bf16, true)

/* For a format that is the exponent field of f32 alone. The significand, 1, is odd, so ties go up. */
TV_INLINE bool f32_to_exponent(SHORTCUT_PARAMETERS, const uint32_t half) {
    if (n < LANE_COUNT) return true;
    const lanes overflow_code = splat(plan->edge_results[EDGE_HUGE]);
    const lanes negative_code = splat(plan->edge_results[EDGE_HUGE + 1]);
    lanes smallest = splat(INT32_MAX), largest = {0}, all_bits = {0};
    for (size_t start = 0; start < n; start += LANE_COUNT) {
        size_t i = smaller(start, n - LANE_COUNT); /* the last vector may overlap the one before */
        lanes bits = load_lanes(in, i, sizeof(float)), magnitude = bits & INT32_MAX;
        lanes code = min_small((magnitude + half) >> F32.mantissa_bits, overflow_code);
        store_lanes(out, i, 1, choose(equal(bits, magnitude), code, negative_code));
        smallest = min_small(smallest, magnitude);
        largest = max_small(largest, magnitude);
        all_bits |= bits;
    }
    uint32_t watched_bits = (pending & TV_INVALID ? TOP_BIT : 0) | (pending & TV_INEXACT ? 2 * half - 1 : 0);
    return any(less(smallest, splat(f32_bits(FLT_MIN))) | less(splat(plan->to_float.largest_source), largest) |
               nonzero(all_bits & watched_bits));
}

DEFINE_SHORTCUT(cast_to_exponent, f32_to_exponent, 1 << 22)

static bool is_f32_exponent(const tv_format *format) {
    return format->bits == F32.exponent_bits && format->mantissa_bits == 0 && format->bias == F32.bias &&
           !format->is_signed && !format->has_zero;
}

/* A source just below the smallest normal may round up to it, so that one is watched too. */
TV_INLINE bool f64_to_f32(SHORTCUT_PARAMETERS, bool quantizes) {
    const double *sources = in;
    uint32_t largest = 0, smallest = UINT32_MAX;
    for (size_t i = 0; i < n; i++) {
        float rounded = (float)sources[i];
        if (quantizes) ((double *)out)[i] = rounded;
        else ((float *)out)[i] = rounded;
        uint32_t magnitude = f32_bits(rounded) & INT32_MAX;
        largest = magnitude > largest ? magnitude : largest;
        smallest = magnitude < smallest ? magnitude : smallest;
    }
    const uint32_t infinity = f32_bits(__builtin_inff());
    if (largest < infinity && smallest >= watched_below(pending, f32_bits(FLT_MIN) + 1, infinity)) return false;

    /* Zeros, NaNs and exact rows are common, and cheaper to clear here than in the thorough kernel. */
    const double watched = f64_from_bits(watched_below(pending, f64_bits(FLT_MIN), f64_bits(__builtin_inf())));
    uint64_t doubts = 0;
    for (size_t i = 0; i < n; i++) {
        double magnitude = __builtin_fabs(sources[i]);
        uint64_t changed_bits = f64_bits(magnitude) ^ f64_bits((float)magnitude);
        doubts |= (magnitude < watched ? changed_bits : 0) | (magnitude > FLT_MAX ? f64_bits(magnitude) : 0);
    }
    return doubts != 0;
}

DEFINE_SHORTCUT(cast_to_f32, f64_to_f32, false)
DEFINE_SHORTCUT(quantize_to_f32, f64_to_f32, true)

#ifdef __F16C__
TV_INLINE bool f32_to_f16(SHORTCUT_PARAMETERS, bool quantizes) {
    const uint32_t watched = watched_below(pending, f32_bits(0x1p-14f), f32_bits(__builtin_inff()));
    const uint32_t limit = plan->to_float.largest_source;
    size_t i = 0;
    if (n >= LANE_COUNT) {
        lanes largest = {0}, changed_bits = {0};
        for (; i + LANE_COUNT <= n; i += LANE_COUNT) {
            lanes bits = load_lanes(in, i, sizeof(float)), magnitude = bits & INT32_MAX;
#if VECTOR_BYTES == 64
            __m256i codes = _mm512_cvtps_ph((__m512)bits, _MM_FROUND_TO_NEAREST_INT);
            lanes rounded = (lanes)_mm512_cvtph_ps(codes);
#else
            __m128i codes = _mm256_cvtps_ph((__m256)bits, _MM_FROUND_TO_NEAREST_INT);
            lanes rounded = (lanes)_mm256_cvtph_ps(codes);
#endif
            if (quantizes) store_lanes(out, i, sizeof(float), rounded);
            else memcpy((uint16_t *)out + i, &codes, sizeof codes);
            largest = max_small(largest, magnitude);
            if (watched) changed_bits |= only(less(magnitude, splat(watched)), bits ^ rounded);
        }
        if (any(less(splat(limit), largest) | nonzero(changed_bits))) return true;
    }
    for (; i < n; i++) {
        float value = ((const float *)in)[i];
        uint16_t code = _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT);
        float rounded = _cvtsh_ss(code);
        if (quantizes) ((float *)out)[i] = rounded;
        else ((uint16_t *)out)[i] = code;
        uint32_t magnitude = f32_bits(value) & INT32_MAX;
        if (magnitude > limit || (magnitude < watched && rounded != value)) return true;
    }
    return false;
}

DEFINE_SHORTCUT(cast_to_f16, f32_to_f16, false)
DEFINE_SHORTCUT(quantize_to_f16, f32_to_f16, true)
#endif

tv_kernel nearest_kernel(const tv_cast_spec *spec) {
    const tv_format *target = &spec->target;
    if (spec->rounding != TV_NEAREST_EVEN) return NULL;
    bool quantizes = spec->write == TV_WRITE_SOURCE, from_f32 = is_format(&spec->source, &F32);
    if (!from_f32 && is_format(target, &F32)) return quantizes ? quantize_to_f32 : cast_to_f32;
    if (from_f32 && is_format(target, &BF16)) return quantizes ? quantize_to_bf16 : cast_to_bf16;
    if (from_f32 && is_f32_exponent(target) && !quantizes) return cast_to_exponent;
#ifdef __F16C__
    if (from_f32 && is_format(target, &F16)) return quantizes ? quantize_to_f16 : cast_to_f16;
#endif
    return NULL;
}
