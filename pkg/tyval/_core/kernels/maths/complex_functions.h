/* Functions of a c128, with the branch cuts, signed zeros and special values of NumPy. */
#ifndef TYVAL_MATHS_COMPLEX_FUNCTIONS_H
#define TYVAL_MATHS_COMPLEX_FUNCTIONS_H

#include <math.h>

#include "scalar.h"

/* Beyond these, a square may overflow or underflow. */
#define HUGE_PART 0x1p500
#define TINY_PART 0x1p-500
/* exp is finite up to here. */
#define EXP_STEP 700
/* From here on, exp(-x) vanishes beside exp(x). */
#define ONE_SIDED 22

static tv_c128 make(double re, double im) { return (tv_c128){re, im}; }
static tv_c128 swap_parts(tv_c128 z) { return make(z.im, z.re); }
static tv_c128 times_i(tv_c128 z) { return make(-z.im, z.re); }
static tv_c128 over_i(tv_c128 z) { return make(z.im, -z.re); }
static int is_finite(tv_c128 z) { return isfinite(z.re) && isfinite(z.im); }
static int is_infinite(tv_c128 z) { return isinf(z.re) || isinf(z.im); }
static int is_zero(tv_c128 z) { return z.re == 0 && z.im == 0; }
static int is_huge(tv_c128 z) { return fabs(z.re) > HUGE_PART || fabs(z.im) > HUGE_PART; }
static int is_tiny(tv_c128 z) { return fabs(z.re) < TINY_PART && fabs(z.im) < TINY_PART; }

/* A power of two that keeps |z| clear of overflow and underflow. Its square root is one too. */
static double safe_factor(tv_c128 z) {
    if (fabs(z.re) > 0x1p1020 || fabs(z.im) > 0x1p1020) return 0.25;
    return is_tiny(z) ? 0x1p200 : 1;
}

/* Which NaN an operation passes on depends on the CPU and on the compiler's choice of operand order. */
static tv_c128 canonical(tv_c128 z) { return make(isnan(z.re) ? NAN : z.re, isnan(z.im) ? NAN : z.im); }

/* Arithmetic */

/* GCC's vectoriser fuses alternating sums of products even under -ffp-contract=off, unless they pass through memory. */
static double unfused(double product) {
    volatile double stored = product;
    return stored;
}

static tv_c128 multiply(tv_c128 a, tv_c128 b) {
    return make(unfused(a.re * b.re) - unfused(a.im * b.im), unfused(a.re * b.im) + unfused(a.im * b.re));
}

/* Smith's method. Like NumPy, it rounds each product. */
static tv_c128 complex_div(tv_c128 a, tv_c128 b) {
    if (is_zero(b)) return make(a.re / 0.0, a.im / 0.0);
    double factor = is_huge(a) && is_huge(b) ? 0.25 : is_tiny(b) && !is_huge(a) ? 0x1p200 : 1;
    a = make(a.re * factor, a.im * factor);
    b = make(b.re * factor, b.im * factor);
    if (fabs(b.re) >= fabs(b.im)) {
        double ratio = b.im / b.re, divisor = b.re + b.im * ratio;
        return make((a.re + unfused(a.im * ratio)) / divisor, (a.im - unfused(a.re * ratio)) / divisor);
    }
    double ratio = b.re / b.im, divisor = b.im + b.re * ratio;
    return make((unfused(a.re * ratio) + a.im) / divisor, (unfused(a.im * ratio) - a.re) / divisor);
}

static tv_c128 complex_sign(tv_c128 z) {
    if (is_zero(z)) return make(0, 0);
    if (isinf(z.re)) return isinf(z.im) ? make(NAN, NAN) : make(copysign(1, z.re), 0);
    if (isinf(z.im)) return make(0, copysign(1, z.im));
    double factor = safe_factor(z), length = real_hypot(z.re * factor, z.im * factor);
    return make(z.re * factor / length, z.im * factor / length);
}

static tv_c128 complex_sqrt(tv_c128 z) {
    if (is_zero(z)) return make(0, z.im);
    if (isinf(z.im)) return make(INFINITY, z.im);
    double factor = safe_factor(z), re = fabs(z.re) * factor;
    double larger = sqrt((re + real_hypot(re, z.im * factor)) / 2) / sqrt(factor);
    double smaller = fabs(z.im) / (2 * larger);
    return z.re >= 0 ? make(larger, copysign(smaller, z.im)) : make(smaller, copysign(larger, z.im));
}

/* Exponentials and logarithms */

/* z exp(x), which may be finite where exp(x) is not. */
static tv_c128 times_exp(tv_c128 z, double x) {
    for (int i = 0; i < 2 && x > EXP_STEP; i++, x -= EXP_STEP) {
        double step = real_exp(EXP_STEP);
        z = make(z.re * step, z.im * step);
    }
    double rest = real_exp(x);
    return make(z.re * rest, z.im * rest);
}

static tv_c128 complex_exp(tv_c128 z) {
    if (z.im == 0) return make(real_exp(z.re), z.im);
    if (isinf(z.re) && !isfinite(z.im)) return z.re < 0 ? make(0, copysign(0, z.im)) : make(INFINITY, NAN);
    return times_exp(make(real_cos(z.im), real_sin(z.im)), z.re);
}

static tv_c128 complex_expm1(tv_c128 z) {
    if (z.re > EXP_STEP && is_finite(z)) return complex_exp(z);
    double half_sine = real_sin(z.im / 2);
    return make(fma(real_expm1(z.re), real_cos(z.im), -2 * half_sine * half_sine), real_exp(z.re) * real_sin(z.im));
}

/* x^2 + y^2 + addend, accurate even when the terms cancel. */
static double squares_plus(double x, double y, double addend) {
    double terms[] = {fma(x, x, -(x * x)), fma(y, y, -(y * y)), x * x, y * y, addend};
    /* Each sweep of exact sums moves the bulk to the last term, and leaves the rounding errors in the others. */
    for (int sweep = 0; sweep < 2; sweep++) {
        for (int i = 1; i < 5; i++) {
            double a = terms[i - 1], b = terms[i], sum = a + b, b_part = sum - a;
            terms[i - 1] = (a - (sum - b_part)) + (b - b_part);
            terms[i] = sum;
        }
    }
    return terms[0] + terms[1] + terms[2] + terms[3] + terms[4];
}

static int is_near_unit_circle(double x, double y) {
    double square = fma(x, x, y * y);
    return square > 0.5 && square < 2;
}

static double log_of_abs(tv_c128 z) {
    if (is_near_unit_circle(z.re, z.im)) return real_log1p(squares_plus(z.re, z.im, -1)) / 2;
    double factor = safe_factor(z), log = real_log(real_hypot(z.re * factor, z.im * factor));
    return factor == 1 ? log : log - real_log(factor);
}

static tv_c128 complex_log(tv_c128 z) { return make(log_of_abs(z), real_arctan2(z.im, z.re)); }

/* On the real axis, the real function keeps the exact cases exact. */
static tv_c128 log_in_base(tv_c128 z, double (*on_axis)(double), double log_of_e) {
    return make(z.im == 0 ? on_axis(fabs(z.re)) : log_of_abs(z) * log_of_e, real_arctan2(z.im, z.re) * log_of_e);
}

static tv_c128 complex_log2(tv_c128 z) { return log_in_base(z, real_log2, M_LOG2E); }
static tv_c128 complex_log10(tv_c128 z) { return log_in_base(z, real_log10, M_LOG10E); }

static tv_c128 complex_log1p(tv_c128 z) {
    if (!is_near_unit_circle(z.re + 1, z.im)) return complex_log(make(z.re + 1, z.im));
    return make(real_log1p(squares_plus(z.re, z.im, 2 * z.re)) / 2, real_arctan2(z.im, z.re + 1));
}

static tv_c128 whole_power(tv_c128 z, int exponent) {
    if (exponent == 1) return z;
    if (exponent == 3) return multiply(z, multiply(z, z));
    tv_c128 power = make(1, 0);
    for (int bits = exponent < 0 ? -exponent : exponent; bits; bits >>= 1, z = multiply(z, z))
        if (bits & 1) power = multiply(power, z);
    return exponent < 0 ? complex_div(make(1, 0), power) : power;
}

/* The direction of an infinite z, or else z, without NaNs. */
static tv_c128 direction_of(tv_c128 z) {
    if (is_infinite(z)) return make(copysign(isinf(z.re) != 0, z.re), copysign(isinf(z.im) != 0, z.im));
    return make(isnan(z.re) ? 0 : z.re, isnan(z.im) ? 0 : z.im);
}

static tv_c128 complex_pow(tv_c128 z, tv_c128 w) {
    if (w.re == 2 && w.im == 0) return multiply(z, z);
    if (is_zero(w)) return make(1, 0);
    if (is_zero(z)) return w.re > 0 ? make(0, 0) : make(NAN, NAN);
    if (w.im == 0 && fabs(w.re) < 100 && w.re == (int)w.re) return whole_power(z, (int)w.re);
    tv_c128 log = complex_log(z), exponent = multiply(w, log);
    if (isnan(exponent.re) && isnan(exponent.im) && (is_infinite(w) || is_infinite(log))) {
        /* In C99, a product with an infinite factor is infinite. */
        exponent = multiply(direction_of(w), direction_of(log));
        exponent = make(exponent.re * INFINITY, exponent.im * INFINITY);
    }
    /* The sign of a NaN here could become that of a zero in the result. */
    return complex_exp(canonical(exponent));
}

/* Hyperbolic and circular functions */

static tv_c128 complex_sinh(tv_c128 z) {
    if (z.im == 0) return make(real_sinh(z.re), z.im);
    if (!isfinite(z.im)) return make(z.re == 0 || isinf(z.re) ? z.re : NAN, NAN);
    double cosine = real_cos(z.im), sine = real_sin(z.im);
    if (fabs(z.re) > EXP_STEP) {
        tv_c128 half = times_exp(make(copysign(1, z.re) * cosine, sine), EXP_STEP);
        return times_exp(make(half.re / 2, half.im / 2), fabs(z.re) - EXP_STEP);
    }
    return make(real_sinh(z.re) * cosine, real_cosh(z.re) * sine);
}

static tv_c128 complex_cosh(tv_c128 z) {
    if (z.im == 0) return make(real_cosh(z.re), copysign(1, z.re) * z.im);
    if (!isfinite(z.im)) return make(isinf(z.re) ? INFINITY : NAN, z.re == 0 ? 0 : NAN);
    if (fabs(z.re) > EXP_STEP) return complex_sinh(z.re > 0 ? z : make(-z.re, -z.im));
    return make(real_cosh(z.re) * real_cos(z.im), real_sinh(z.re) * real_sin(z.im));
}

static tv_c128 complex_tanh(tv_c128 z) {
    if (z.im == 0) return make(real_tanh(z.re), z.im);
    if (!isfinite(z.im) && isinf(z.re)) return make(copysign(1, z.re), copysign(0, z.im));
    if (!isfinite(z.im)) return make(z.re == 0 ? z.re : NAN, NAN);
    double cosine = real_cos(z.im), sine = real_sin(z.im);
    if (fabs(z.re) > ONE_SIDED) return make(copysign(1, z.re), 4 * sine * cosine * real_exp(-2 * fabs(z.re)));
    double sinh = real_sinh(z.re), divisor = fma(sinh, sinh, cosine * cosine);
    return make(sinh * real_cosh(z.re) / divisor, sine * cosine / divisor);
}

static tv_c128 complex_sin(tv_c128 z) { return over_i(complex_sinh(times_i(z))); }
static tv_c128 complex_cos(tv_c128 z) { return complex_cosh(times_i(z)); }
static tv_c128 complex_tan(tv_c128 z) { return over_i(complex_tanh(times_i(z))); }

/* Their inverses. Kahan's forms in sqrt(1 - z) and sqrt(1 + z) neither cancel nor lose the side of a cut. */

static double arcsin_height(tv_c128 below, tv_c128 above) {
    return real_arcsinh(fma(below.re, fabs(above.im), fabs(below.im) * above.re));
}

static tv_c128 complex_arcsin(tv_c128 z) {
    if (z.re == 0) return make(z.re, real_arcsinh(z.im));
    if (is_huge(z)) return make(real_arctan2(z.re, fabs(z.im)), copysign(log_of_abs(z) + M_LN2, z.im));
    tv_c128 below = complex_sqrt(make(1 - z.re, -z.im)), above = complex_sqrt(make(1 + z.re, z.im));
    double run = fma(below.re, above.re, -below.im * above.im);
    return make(real_arctan2(z.re, run), copysign(arcsin_height(below, above), z.im));
}

static tv_c128 complex_arccos(tv_c128 z) {
    if (z.re == 0) return make(M_PI_2, -real_arcsinh(z.im));
    if (is_huge(z)) return make(real_arctan2(fabs(z.im), z.re), -copysign(log_of_abs(z) + M_LN2, z.im));
    tv_c128 below = complex_sqrt(make(1 - z.re, -z.im)), above = complex_sqrt(make(1 + z.re, z.im));
    return make(2 * real_arctan2(below.re, above.re), -copysign(arcsin_height(below, above), z.im));
}

static tv_c128 complex_arctanh(tv_c128 z) {
    if (is_infinite(z)) return make(copysign(0, z.re), isnan(z.im) ? NAN : copysign(M_PI_2, z.im));
    if (isnan(z.re) || isnan(z.im)) return make(z.re == 0 ? z.re : NAN, NAN);
    if (is_huge(z)) {
        double half_length = real_hypot(z.re / 2, z.im / 2);
        return make(z.re / 4 / half_length / half_length, copysign(M_PI_2, z.im));
    }
    double a = fabs(z.re), height = real_arctan2(2 * z.im, 0 - squares_plus(a, z.im, -1)) / 2;
    if (a == 1 && fabs(z.im) < TINY_PART) return make(copysign((M_LN2 - real_log(fabs(z.im))) / 2, z.re), height);
    return make(copysign(real_log1p(4 * a / fma(1 - a, 1 - a, z.im * z.im)) / 4, z.re), height);
}

static tv_c128 complex_arccosh(tv_c128 z) {
    tv_c128 arc = complex_arccos(z);
    return make(fabs(arc.im), copysign(arc.re, z.im));
}

static tv_c128 complex_arcsinh(tv_c128 z) { return swap_parts(complex_arcsin(swap_parts(z))); }
static tv_c128 complex_arctan(tv_c128 z) { return swap_parts(complex_arctanh(swap_parts(z))); }

#endif
