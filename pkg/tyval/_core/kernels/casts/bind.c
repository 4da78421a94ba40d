/* Picks the way a cast runs: one vector kernel, else a chain that widens without loss and then
 * rounds once, else the exact routine. */
#include "exact.h"
#include "rounding.h"

/* Vector kernels take their special results from the exact routine, so policies are written once. */
static void record_edges(cast_plan *plan) {
    enum { BEYOND_EVERY_FORMAT = 1 << 16 };
    for (int edge = 0; edge < EDGE_COUNT; edge++) {
        exact_number number = {.negative = edge & 1};
        switch (edge & ~1) {
        case EDGE_HUGE: number.magnitude = 1, number.exponent = BEYOND_EVERY_FORMAT; break;
        case EDGE_INFINITY: number.kind = KIND_INFINITE; break;
        case EDGE_NAN: number.kind = KIND_NAN; break;
        }
        uint32_t flags = 0;
        plan->edge_results[edge] = (uint64_t)cast_number(&plan->spec, &number, 0, &flags);
        plan->edge_flags[edge] = (uint8_t)flags;
    }
}

static uint64_t largest_magnitude(const tv_format *integer, bool negative) {
    if (!integer->is_signed) return negative ? 0 : low_bits(integer->bits);
    return low_bits(integer->bits - 1) + negative;
}

static uint64_t shared_magnitude(const tv_format *a, const tv_format *b, bool negative) {
    uint64_t of_a = largest_magnitude(a, negative), of_b = largest_magnitude(b, negative);
    return of_a < of_b ? of_a : of_b;
}

static void record_limits(cast_plan *plan) {
    const tv_format *source = &plan->spec.source, *target = &plan->spec.target;
    if (!is_integer(target)) {
        tv_cast_spec to_source = {.target = *source, .rounding = TV_TOWARD_ZERO};
        exact_number largest = decode_float(target, largest_code(target));
        plan->to_float.largest_code = largest_code(target);
        plan->to_float.largest_source = (uint64_t)cast_number(&to_source, &largest, 0, &(uint32_t){0});
    } else if (is_integer(source)) {
        plan->shared_range.low = -shared_magnitude(source, target, true);
        plan->shared_range.high = shared_magnitude(source, target, false);
    } else {
        plan->to_integer.largest_magnitude[0] = largest_magnitude(target, false);
        plan->to_integer.largest_magnitude[1] = largest_magnitude(target, true);
    }
}

static bool fits_lane(const tv_format *format) {
    return format->size == 1 || !is_integer(format) || (format->size <= 8 && fills_storage(format));
}

static bool fits_lanes(const tv_cast_spec *spec) { return fits_lane(&spec->source) && fits_lane(&spec->target); }

void prepare_plan(cast_plan *plan, const tv_cast_spec *spec) {
    *plan = (cast_plan){.kernel = cast_exactly, .spec = *spec, .random_key = random_key(spec->seed)};
    plan->spec.report &= PUBLIC_FLAGS | TV_FLUSHED;
    if (spec->write != TV_WRITE_FLAGS) {
        plan->failing = spec->forbid | FLAG_SOURCE_CANNOT_HOLD;
        if (spec->policy == TV_POLICY_RAISE) plan->failing |= TV_OVERFLOW | TV_INVALID;
    }
    if (fits_lanes(spec)) {
        record_edges(plan);
        record_limits(plan);
    }
}

static tv_kernel vector_kernel(const tv_cast_spec *spec) {
    bool to_integer = is_integer(&spec->target);
    if (!fits_lanes(spec)) return wide_kernel(spec);
    if (is_integer(&spec->source)) return to_integer ? integer_kernel(spec) : integer_to_float_kernel(spec);

    tv_kernel kernel = widening_kernel(spec);
    if (kernel || !(is_format(&spec->source, &F32) || is_format(&spec->source, &F64))) return kernel;
    if (spec->write == TV_WRITE_FLAGS) return thorough_kernel(spec);
    kernel = nearest_kernel(spec);
    if (!kernel) kernel = is_format(&spec->source, &F32) ? f32_shortcut_kernel(spec) : f64_shortcut_kernel(spec);
    return kernel ? kernel : thorough_kernel(spec);
}

bool bind_step(cast_plan *plan, const tv_cast_spec *spec) {
    tv_kernel kernel = vector_kernel(spec);
    prepare_plan(plan, spec);
    if (kernel) plan->kernel = kernel;
    return kernel != NULL;
}

/* The next format on the way to f64 that holds the source's values. Only a 64-bit integer may not fit. */
static bool find_carrier(const tv_format *source, tv_format *carrier) {
    if (is_integer(source) && !fills_storage(source)) {
        *carrier = (tv_format){.encoding = TV_INTEGER, .size = 1, .bits = 8, .is_signed = source->is_signed};
    } else if (is_integer(source)) {
        *carrier = source->bits <= F32.mantissa_bits ? F32 : F64;
    } else {
        *carrier = is_format(source, &F32) ? F64 : F32;
    }
    return !is_format(source, &F64);
}

static bool append_step(cast_chain *chain, const tv_cast_spec *spec) {
    return chain->step_count < MAX_STEPS && bind_step(&chain->steps[chain->step_count++], spec);
}

/* Widens until a vector kernel can finish the cast. */
static bool append_cast(cast_chain *chain, tv_cast_spec spec) {
    while (!vector_kernel(&spec)) {
        tv_cast_spec widening = {.source = spec.source, .policy = TV_POLICY_RAISE, .forbid = TV_INEXACT};
        if (!find_carrier(&spec.source, &widening.target) || !append_step(chain, &widening)) return false;
        spec.source = widening.target;
    }
    return append_step(chain, &spec);
}

static bool append_round_trip(cast_chain *chain, const tv_cast_spec *spec) {
    tv_cast_spec there = *spec, back = *spec;
    there.write = back.write = TV_WRITE_TARGET;
    back.source = spec->target;
    back.target = spec->source;
    back.policy = policy_back_to_source(spec);
    return append_cast(chain, there) && append_cast(chain, back);
}

tv_kernel TV_AT_LEVEL(bind_cast)(const tv_cast_spec *spec, void *params) {
    cast_chain *chain = params;
    if (bind_step(&chain->whole, spec) || !fits_lanes(spec)) return chain->whole.kernel;
    chain->step_count = 0;
    bool chained = spec->write == TV_WRITE_SOURCE ? append_round_trip(chain, spec) : append_cast(chain, *spec);
    return chained ? cast_in_steps : cast_exactly;
}
