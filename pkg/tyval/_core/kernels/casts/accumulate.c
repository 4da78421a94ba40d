/* acc + a*b with one rounding to a float T, all held as f64.
 * The sum is first rounded to odd in f64, which any narrower format then rounds as it would the exact sum. */
#include "exact.h"

enum { STAGE_ROWS = 512 };

typedef struct {
    cast_plan quantize;       /* from f64 to T, kept as f64 */
    uint64_t smallest_normal; /* of T, as the bits of an f64 */
    uint64_t sign_mask;       /* clears the sign, if T has one */
    int dropped_bits;         /* of an f64's mantissa; none if T is f64 */
} accumulate_plan;

_Static_assert(sizeof(accumulate_plan) <= TV_CAST_PARAMS_SIZE, "the plan must fit a kernel's params");

typedef struct {
    double nearest, error; /* the error has the sign of (exact - nearest) */
} inexact_sum;

TV_INLINE inexact_sum add(double a, double b) {
    double sum = a + b, b_part = sum - a;
    return (inexact_sum){sum, (a - (sum - b_part)) + (b - b_part)};
}

/* Boldo and Muller's error of a fused multiply-add. It is NaN if an operand is not finite. */
TV_INLINE inexact_sum multiply_add(double acc, double a, double b) {
    double nearest = __builtin_fma(a, b, acc), product = a * b;
    inexact_sum low = add(acc, __builtin_fma(a, b, -product)), high = add(product, low.nearest);
    return (inexact_sum){nearest, ((high.nearest - nearest) + high.error) + low.error};
}

TV_INLINE bool is_finite(double value) { return __builtin_fabs(value) < __builtin_inf(); }
TV_INLINE bool is_inexact(inexact_sum sum) { return __builtin_fabs(sum.error) > 0; }

/* Not zero if multiply_add could overflow or underflow on the way. Selects of words vectorise; bools do not. */
TV_INLINE uint64_t extremeness(double acc, double a, double b) {
    double product = __builtin_fabs(a * b), size = __builtin_fabs(acc);
    double smaller_factor = __builtin_fabs(a) < __builtin_fabs(b) ? __builtin_fabs(a) : __builtin_fabs(b);
    uint64_t finite_size = size < __builtin_inf() ? f64_bits(size) : 0;
    return (product < 0x1p-900 ? f64_bits(smaller_factor) : 0) | (product > 0x1p1000 ? f64_bits(product) : 0) |
           (size > 0x1p1000 ? finite_size : 0);
}

TV_INLINE uint64_t round_to_odd(inexact_sum sum) {
    uint64_t bits = f64_bits(sum.nearest), overshot = (bits ^ f64_bits(sum.error)) >> 63;
    return is_inexact(sum) ? (bits - overshot) | 1 : bits;
}

/* Leaves room above for a carry, and at least 20 zero bits below. */
static exact_number normalized(exact_number number) {
    int shift = 126 - bit_length(number.magnitude);
    number.magnitude <<= shift;
    number.exponent -= shift;
    return number;
}

/* For finite operands. Bits that are too low to affect any rounding leave only a trace in the last place. */
static exact_number exact_multiply_add(double acc, double a, double b) {
    exact_number addend = decode_float(&F64, f64_bits(acc));
    exact_number product = decode_float(&F64, f64_bits(a)), factor = decode_float(&F64, f64_bits(b));
    product.magnitude *= factor.magnitude;
    product.exponent += factor.exponent;
    product.negative ^= factor.negative;
    if (!product.magnitude) return decode_float(&F64, f64_bits(acc + a * b));
    if (!addend.magnitude) return product;

    product = normalized(product), addend = normalized(addend);
    bool product_leads = product.exponent != addend.exponent ? product.exponent > addend.exponent
                                                             : product.magnitude > addend.magnitude;
    exact_number sum = product_leads ? product : addend, lesser = product_leads ? addend : product;
    int gap = sum.exponent - lesser.exponent;
    if (gap > 127) gap = 127;
    wide_bits aligned = lesser.magnitude >> gap;
    aligned |= aligned << gap != lesser.magnitude;
    sum.magnitude = sum.negative == lesser.negative ? sum.magnitude + aligned : sum.magnitude - aligned;
    sum.negative &= sum.magnitude != 0;
    return sum;
}

__attribute__((noinline)) static int accumulate_exactly(TV_KERNEL_PARAMETERS) {
    const cast_plan *plan = &((const accumulate_plan *)params)->quantize;
    const double *acc = in[0], *a = in[1], *b = in[2];
    uint32_t raised = 0;
    for (size_t i = 0; i < n; i++) {
        exact_number sum = is_finite(acc[i]) && is_finite(a[i]) && is_finite(b[i])
                               ? exact_multiply_add(acc[i], a[i], b[i])
                               : decode_float(&F64, f64_bits(__builtin_fma(a[i], b[i], acc[i])));
        uint32_t flags = 0;
        ((uint64_t *)out)[i] = (uint64_t)cast_number(&plan->spec, &sum, 0, &flags);
        if (!live || live[i]) raised |= flags;
    }
    return settle(plan, raised, context);
}

typedef struct {
    uint64_t extremes, errors;
} findings;

/* Rounds each sum to odd, or to nearest if T is f64. Only then is INEXACT lost, so only then are errors noted. */
TV_INLINE findings stage_sums(size_t n, uint64_t *restrict sums, const void *const *in, const uint8_t *live,
                              bool to_odd) {
    const double *acc = in[0], *a = in[1], *b = in[2];
    uint64_t extremes = 0, errors = 0;
    for (size_t i = 0; i < n; i++) {
        inexact_sum sum = multiply_add(acc[i], a[i], b[i]);
        uint64_t row_mask = live ? -(uint64_t)live[i] : UINT64_MAX;
        sums[i] = to_odd ? round_to_odd(sum) : f64_bits(sum.nearest);
        extremes |= extremeness(acc[i], a[i], b[i]) & row_mask;
        if (!to_odd) errors |= (is_inexact(sum) ? f64_bits(sum.error) : 0) & row_mask;
    }
    return (findings){extremes, errors};
}

TV_INLINE findings stage_live_sums(size_t n, uint64_t *sums, const void *const *in, const uint8_t *live, bool to_odd) {
    return live ? stage_sums(n, sums, in, live, to_odd) : stage_sums(n, sums, in, NULL, to_odd);
}

__attribute__((noinline)) static int accumulate_rows(TV_KERNEL_PARAMETERS) {
    const accumulate_plan *plan = params;
    _Alignas(64) uint64_t sums[STAGE_ROWS];
    for (size_t start = 0; start < n; start += STAGE_ROWS) {
        size_t count = smaller(STAGE_ROWS, n - start);
        const void *operands[3];
        for (int i = 0; i < 3; i++) operands[i] = (const double *)in[i] + start;
        const uint8_t *rows = live_from(live, start);
        double *results = (double *)out + start;

        findings found = plan->dropped_bits ? stage_live_sums(count, sums, operands, rows, true)
                                            : stage_live_sums(count, sums, operands, rows, false);
        int failure;
        if (UNLIKELY(found.extremes)) {
            failure = accumulate_exactly(count, results, operands, rows, plan, context);
        } else {
            failure = plan->quantize.kernel(count, results, (const void *[]){sums}, rows, &plan->quantize, context);
            if (!failure) failure = settle(&plan->quantize, found.errors ? TV_INEXACT : 0, context);
        }
        if (failure) return failure;
    }
    return TV_OK;
}

/* A running sum waits for each result, so the error is kept off the path that leads to it. */
static int accumulate(TV_KERNEL_PARAMETERS) {
    if (n != 1 || live) return accumulate_rows(n, out, in, live, params, context);
    const accumulate_plan *plan = params;
    double acc = *(const double *)in[0], a = *(const double *)in[1], b = *(const double *)in[2];
    inexact_sum sum = b == 1 ? add(acc, a) : multiply_add(acc, a, b);

    uint64_t bits = f64_bits(sum.nearest), magnitude = bits & plan->sign_mask;
    bool is_normal = magnitude > plan->smallest_normal && magnitude < plan->quantize.to_float.largest_source;
    bool is_plain = is_normal || (bits == 0 && plan->quantize.spec.target.has_zero);
    if (UNLIKELY(!is_plain || extremeness(acc, a, b))) return accumulate_exactly(n, out, in, live, params, context);

    const uint64_t hidden_bit = (uint64_t)1 << F64.mantissa_bits;
    uint64_t unit = (uint64_t)1 << plan->dropped_bits, dropped = bits & (unit - 1);
    uint64_t odd = (bits | hidden_bit) >> plan->dropped_bits & 1;
    if (plan->dropped_bits) {
        bool is_false_tie = is_inexact(sum) && dropped == unit / 2;
        if (UNLIKELY(is_false_tie)) return accumulate_exactly(n, out, in, live, params, context);
        bits = (bits + (unit / 2 - 1) + odd) & -unit;
    }
    *(uint64_t *)out = bits;
    return settle(&plan->quantize, dropped || is_inexact(sum) ? TV_INEXACT : 0, context);
}

tv_kernel TV_AT_LEVEL(bind_accumulate)(const tv_cast_spec *spec, void *params) {
    accumulate_plan *plan = params;
    tv_cast_spec quantize = *spec;
    quantize.source = F64;
    quantize.rounding = TV_NEAREST_EVEN;
    quantize.write = is_format(&spec->target, &F64) ? TV_WRITE_TARGET : TV_WRITE_SOURCE;
    bind_step(&plan->quantize, &quantize);
    plan->smallest_normal = power_of_two(&F64, smallest_normal_exponent(&spec->target));
    plan->sign_mask = spec->target.is_signed ? INT64_MAX : UINT64_MAX;
    plan->dropped_bits = F64.mantissa_bits - spec->target.mantissa_bits;
    return accumulate;
}
