/* Nearest-even from f32 to f16 and bf16, and from f64 to f32, close to the speed of a copy.
 * A span is converted without a branch. If it may hold an edge or a pending flag, to_float.h redoes it. */
#define LANE_BITS 32
#include <float.h>

#include "lanes.h"

enum { SPAN = 256 };

/* Converts n rows, and returns whether they need a second look. */
typedef bool (*span_converter)(size_t n, void *out, const void *in, uint32_t pending, bool quantizes);

TV_INLINE bool f32_to_bf16(size_t n, void *restrict out, const void *restrict in, uint32_t pending, bool quantizes) {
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
    return largest > largest_code(&BF16) << 16 || (uint16_t)watched_bits;
}

TV_INLINE bool f64_to_f32(size_t n, void *restrict out, const void *restrict in, uint32_t pending, bool quantizes) {
    const double watched = f64_from_bits(watched_below(pending, f64_bits(FLT_MIN), f64_bits(__builtin_inf())));
    uint64_t doubts = 0;
    for (size_t i = 0; i < n; i++) {
        double value = ((const double *)in)[i], magnitude = __builtin_fabs(value);
        float rounded = (float)value;
        if (quantizes) ((double *)out)[i] = rounded;
        else ((float *)out)[i] = rounded;
        uint64_t changed_bits = f64_bits(value) ^ f64_bits(rounded);
        doubts |= (magnitude < watched ? changed_bits : 0) | (magnitude > FLT_MAX ? f64_bits(value) : 0);
    }
    return doubts != 0;
}

#ifdef __F16C__
TV_INLINE bool f32_to_f16(size_t n, void *restrict out, const void *restrict in, uint32_t pending, bool quantizes) {
    const uint32_t watched = watched_below(pending, f32_bits(0x1p-14f), f32_bits(__builtin_inff()));
    const uint32_t limit = f32_bits(65504.0f);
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
#endif

TV_INLINE int convert_spans(TV_KERNEL_PARAMETERS, span_converter convert, size_t source_size, bool quantizes) {
    const cast_plan *plan = params;
    for (size_t start = 0; start < n; start += SPAN) {
        size_t count = smaller(SPAN, n - start);
        const void *sources = (const char *)in[0] + start * source_size;
        void *results = (char *)out + start * (quantizes ? source_size : source_size / 2);
        uint32_t pending = pending_flags(plan, context);
        /* The constant length lets the compiler drop the loop's remainder. */
        bool doubtful = count == SPAN ? convert(SPAN, results, sources, pending, quantizes)
                                      : convert(count, results, sources, pending, quantizes);
        if (LIKELY(!doubtful)) continue;
        tv_kernel thorough = (source_size == sizeof(float) ? f32_to_float_kernel : f64_to_float_kernel)(&plan->spec);
        int failure = thorough(count, results, &sources, live_from(live, start), plan, context);
        if (failure) return failure;
    }
    return TV_OK;
}

/* One row stays out of the function that sets up the vector loops. */
#define DEFINE_KERNEL(name, convert, source, quantizes)                                                    \
    __attribute__((noinline)) static int name##_spans(TV_KERNEL_PARAMETERS) {                              \
        return convert_spans(n, out, in, live, params, context, convert, sizeof(source), quantizes);       \
    }                                                                                                      \
    static int name(TV_KERNEL_PARAMETERS) {                                                                \
        if (n == 1 && !convert(1, out, in[0], pending_flags(params, context), quantizes)) return TV_OK;    \
        return name##_spans(n, out, in, live, params, context);                                            \
    }

DEFINE_KERNEL(cast_to_bf16, f32_to_bf16, float, false)
DEFINE_KERNEL(quantize_to_bf16, f32_to_bf16, float, true)
DEFINE_KERNEL(cast_to_f32, f64_to_f32, double, false)
DEFINE_KERNEL(quantize_to_f32, f64_to_f32, double, true)
#ifdef __F16C__
DEFINE_KERNEL(cast_to_f16, f32_to_f16, float, false)
DEFINE_KERNEL(quantize_to_f16, f32_to_f16, float, true)
#endif

tv_kernel nearest_kernel(const tv_cast_spec *spec) {
    if (spec->rounding != TV_NEAREST_EVEN || spec->write == TV_WRITE_FLAGS) return NULL;
    bool quantizes = spec->write == TV_WRITE_SOURCE, from_f32 = is_format(&spec->source, &F32);
    if (is_format(&spec->source, &F64) && is_format(&spec->target, &F32)) return quantizes ? quantize_to_f32 : cast_to_f32;
    if (from_f32 && is_format(&spec->target, &BF16)) return quantizes ? quantize_to_bf16 : cast_to_bf16;
#ifdef __F16C__
    if (from_f32 && is_format(&spec->target, &F16)) return quantizes ? quantize_to_f16 : cast_to_f16;
#endif
    return NULL;
}
