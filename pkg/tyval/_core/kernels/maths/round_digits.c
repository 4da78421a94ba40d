/* Python's round(x, digits): the exact value rounds to a decimal place, ties to even, and then back to a float,
 * which is infinite if it overflows. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL_BITS 64
#include "lanes.h"

/* The powers of ten that a double holds exactly. */
#define EXACT_DIGITS 22
static const double POWERS_OF_TEN[EXACT_DIGITS + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
};

/* No double has more significant digits than this. */
#define ALL_DIGITS 767
#define LOG2_10 3.321928094887362
#define CHUNK 256

/* Rounds a positive value to a whole number, given its nearest double and the sign of what that left out. */
TV_INLINE vreal round_exactly(vreal scaled, vreal left_out) {
    vreal nearest = choose(less(scaled, ALL_WHOLE), (scaled + ALL_WHOLE) - ALL_WHOLE, scaled);
    vmask false_tie = equal(magnitude(scaled - nearest), 0.5) & ~equal(left_out, 0);
    return choose(false_tie, scaled + with_sign_of(splat(0.5), left_out), nearest);
}

TV_INLINE vreal round_lanes(vreal x, double power, int is_fractional_place) {
    vreal a = magnitude(x), scaled, rounded;
    if (is_fractional_place) {
        scaled = a * power;
        rounded = round_exactly(scaled, mul_add(a, power, -scaled)) / power;
    } else {
        scaled = a / power;
        rounded = round_exactly(scaled, mul_add(-scaled, power, a)) * power;
    }
    /* From 2^53 on, the decimal places are closer together than the doubles. */
    return canonical(choose(less(scaled, 0x1p53), flip_sign(rounded, sign_of(x)), x));
}

/* For a finite x that has at most 18 digits above the place. The text holds no decimal point, which is the locale's. */
static double round_as_text(double x, int digits) {
    char text[ALL_DIGITS + 32];
    snprintf(text, sizeof text, "%.*e", ALL_DIGITS, fabs(x));
    char *end = strrchr(text, 'e'), *significant = end - ALL_DIGITS - 1;
    *significant = text[0];
    int kept = atoi(end + 1) + 1 + digits;
    if (kept < 0) return copysign(0, x);

    unsigned long long whole = 0;
    for (int i = 0; i < kept; i++) whole = whole * 10 + (unsigned)(significant[i] - '0');
    const char *dropped = significant + kept;
    int has_more = dropped + 1 + strspn(dropped + 1, "0") < end;
    whole += *dropped > '5' || (*dropped == '5' && (has_more || whole % 2));
    snprintf(text, sizeof text, "%llue%d", whole, -digits);
    return copysign(strtod(text, NULL), x);
}

static int is_exact_place(int64_t digits) { return digits >= -EXACT_DIGITS && digits <= EXACT_DIGITS; }
static double power_for(int64_t digits) { return POWERS_OF_TEN[digits < 0 ? -digits : digits]; }

static double round_one(double x, int64_t digits) {
    if (is_exact_place(digits)) return round_lanes(splat(x), power_for(digits), digits >= 0)[0];
    if (x == 0 || !isfinite(x)) return isnan(x) ? NAN : x;
    double scaled_exponent = ilogb(x) + (double)digits * LOG2_10;
    if (scaled_exponent > 55) return x;
    return scaled_exponent < -3 ? copysign(0, x) : round_as_text(x, (int)digits);
}

static void round_many(size_t n, double *out, const double *x, const int64_t *digits) {
    size_t i = 0;
    if (n >= LANES && is_exact_place(digits[0]) && memcmp(digits, digits + 1, (n - 1) * sizeof *digits) == 0) {
        double power = power_for(digits[0]);
        int is_fractional_place = digits[0] >= 0;
        for (; i + LANES <= n; i += LANES) store(out + i, round_lanes(load(x + i), power, is_fractional_place));
    }
    for (; i < n; i++) out[i] = round_one(x[i], digits[i]);
}

TV_KERNEL(round_digits_f64) {
    round_many(n, out, in[0], in[1]);
    return TV_OK;
}

TV_KERNEL(round_digits_f32) {
    double wide[CHUNK], rounded[CHUNK];
    for (size_t start = 0; start < n; start += CHUNK) {
        size_t count = n - start < CHUNK ? n - start : CHUNK;
        for (size_t i = 0; i < count; i++) wide[i] = ((const float *)in[0])[start + i];
        round_many(count, rounded, wide, (const int64_t *)in[1] + start);
        for (size_t i = 0; i < count; i++) ((float *)out)[start + i] = (float)rounded[i];
    }
    return TV_OK;
}
