/* The casts between floats that change no value: narrow floats to f32, and f32 to f64. */
#define LANE_BITS 32
#include "lanes.h"

typedef float float_lanes __attribute__((vector_size(VECTOR_BYTES)));

TV_INLINE void decode_lanes(size_t n, void *restrict out, const void *restrict codes, const tv_format *format,
                            size_t size) {
    const bool nan_is_negative_zero = format->encoding == TV_FNUZ;
    const lane mask = magnitude_mask(format), sign = sign_bit(format), largest = largest_code(format);
    const lanes to_mantissa = splat(F32.mantissa_bits - format->mantissa_bits);
    const lanes to_sign = splat(31 - format->exponent_bits - format->mantissa_bits);
    const lane rebias = (lane)(F32.bias - format->bias) << F32.mantissa_bits, sign_mask = sign ? TOP_BIT : 0;
    const lane infinity_code = has_infinity(format) ? largest + 1 : ~(lane)0;
    const lane infinity = largest_code(&F32) + 1;

    /* Subnormals are their code times the smallest value, unless they are already those of f32.
     * A format without a zero has one such code, and its value is a constant. */
    const bool scales = format->has_zero && format->bias != F32.bias;
    const lane smallest = power_of_two(&F32, smallest_normal_exponent(format) - format->mantissa_bits);
    const lane first_normal = scales || !format->has_zero ? (lane)1 << format->mantissa_bits : 0;
    const float unit = scales ? f32_from_bits(smallest) : 0;
    const lane lowest = format->has_zero ? 0 : smallest;

    for (size_t i = 0; i < n; i += LANE_COUNT) {
        lanes code = load_lanes(codes, i, size), magnitude = code & mask;
        lanes subnormal = (lanes)(__builtin_convertvector((signed_lanes)magnitude, float_lanes) * unit) | lowest;
        lanes normal = shift_left(magnitude, to_mantissa) + rebias;
        lanes bits = choose(less(magnitude, splat(first_normal)), subnormal, normal);
        lane_mask nonfinite = nan_is_negative_zero ? equal(code & (mask | sign), splat(sign))
                                                   : less(splat(largest), magnitude);
        if (UNLIKELY(any(nonfinite))) {
            lanes special = choose(equal(magnitude, splat(infinity_code)), splat(infinity), splat(nan_code(&F32)));
            bits = choose(nonfinite, special, bits);
        }
        store_lanes(out, i, sizeof(float), bits | (shift_left(code, to_sign) & sign_mask));
    }
}

static int narrow_vectors_to_f32(TV_KERNEL_PARAMETERS) {
    const tv_format *format = &((const cast_plan *)params)->spec.source;
    if (format->size == 1) decode_lanes(n, out, in[0], format, 1);
    else if (format->size == 2) decode_lanes(n, out, in[0], format, 2);
    else decode_lanes(n, out, in[0], format, 4);
    return TV_OK;
}

static int narrow_to_f32(TV_KERNEL_PARAMETERS) {
    const tv_format *format = &((const cast_plan *)params)->spec.source;
    if (n == 1 && format->size == 1) {
        uint32_t code = *(const uint8_t *)in[0], magnitude = code & magnitude_mask(format);
        if (magnitude >> format->mantissa_bits && magnitude <= largest_code(format)) {
            uint32_t rebias = (uint32_t)(F32.bias - format->bias) << F32.mantissa_bits;
            uint32_t sign = code & sign_bit(format) ? TOP_BIT : 0;
            *(uint32_t *)out = sign | ((magnitude << (F32.mantissa_bits - format->mantissa_bits)) + rebias);
            return TV_OK;
        }
    }
    if (n % LANE_COUNT == 0) return narrow_vectors_to_f32(n, out, in, live, params, context);
    return cast_ragged(n, out, in, live, params, context, narrow_vectors_to_f32, LANE_COUNT);
}

static int bf16_to_f32(TV_KERNEL_PARAMETERS) {
    const uint16_t *restrict codes = in[0];
    uint32_t *restrict results = out;
    for (size_t i = 0; i < n; i++) results[i] = (uint32_t)codes[i] << 16;
    return TV_OK;
}

#ifdef __F16C__
static int f16_to_f32(TV_KERNEL_PARAMETERS) {
    const uint16_t *codes = in[0];
    float *results = out;
    size_t i = 0;
    for (; i + LANE_COUNT <= n; i += LANE_COUNT) {
#if VECTOR_BYTES == 64
        _mm512_storeu_ps(results + i, _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(codes + i))));
#else
        _mm256_storeu_ps(results + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(codes + i))));
#endif
    }
    for (; i < n; i++) results[i] = _cvtsh_ss(codes[i]);
    return TV_OK;
}
#endif

static int f32_to_f64(TV_KERNEL_PARAMETERS) {
    const float *restrict sources = in[0];
    double *restrict results = out;
    for (size_t i = 0; i < n; i++) results[i] = sources[i];
    return TV_OK;
}

static int copy_floats(TV_KERNEL_PARAMETERS) {
    memcpy(out, in[0], n * ((const cast_plan *)params)->spec.source.size);
    return TV_OK;
}

tv_kernel widening_kernel(const tv_cast_spec *spec) {
    const tv_format *source = &spec->source, *target = &spec->target;
    bool changes_infinity = spec->policy == TV_POLICY_SATURATE && has_infinity(source);
    if (spec->write != TV_WRITE_TARGET || changes_infinity) return NULL;
    if (is_format(source, target) && fills_storage(source)) return copy_floats;
    if (is_format(source, &F32)) return is_format(target, &F64) ? f32_to_f64 : NULL;
    if (!is_format(target, &F32) || !nests_in(source, &F32)) return NULL;
#ifdef __F16C__
    if (is_format(source, &F16)) return f16_to_f32;
#endif
    return is_format(source, &BF16) ? bf16_to_f32 : narrow_to_f32;
}
