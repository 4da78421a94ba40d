/* The complex maths kernels. c64 computes in c128 and rounds once. */
#include "complex_functions.h"

#define ABS_CHUNK 128

typedef tv_c128 (*unary_function)(tv_c128);

static tv_c128 widen(tv_c64 z) { return make(z.re, z.im); }
static tv_c64 narrow(tv_c128 z) { return (tv_c64){(float)z.re, (float)z.im}; }

static __attribute__((noinline)) int map_c128(size_t n, tv_c128 *out, const tv_c128 *z, unary_function function) {
    for (size_t i = 0; i < n; i++) out[i] = canonical(function(z[i]));
    return TV_OK;
}

static __attribute__((noinline)) int map_c64(size_t n, tv_c64 *out, const tv_c64 *z, unary_function function) {
    for (size_t i = 0; i < n; i++) out[i] = narrow(canonical(function(widen(z[i]))));
    return TV_OK;
}

#define UNARY_KERNELS(name)                                                  \
    TV_KERNEL(name##_c64) { return map_c64(n, out, in[0], complex_##name); } \
    TV_KERNEL(name##_c128) { return map_c128(n, out, in[0], complex_##name); }

UNARY_KERNELS(sqrt)
UNARY_KERNELS(exp)
UNARY_KERNELS(expm1)
UNARY_KERNELS(log)
UNARY_KERNELS(log2)
UNARY_KERNELS(log10)
UNARY_KERNELS(log1p)
UNARY_KERNELS(sin)
UNARY_KERNELS(cos)
UNARY_KERNELS(tan)
UNARY_KERNELS(sinh)
UNARY_KERNELS(cosh)
UNARY_KERNELS(tanh)
UNARY_KERNELS(arcsin)
UNARY_KERNELS(arccos)
UNARY_KERNELS(arctan)
UNARY_KERNELS(arcsinh)
UNARY_KERNELS(arccosh)
UNARY_KERNELS(arctanh)
UNARY_KERNELS(sign)

TV_KERNEL(div_c64) {
    const tv_c64 *a = in[0], *b = in[1];
    for (size_t i = 0; i < n; i++) ((tv_c64 *)out)[i] = narrow(canonical(complex_div(widen(a[i]), widen(b[i]))));
    return TV_OK;
}

TV_KERNEL(div_c128) {
    const tv_c128 *a = in[0], *b = in[1];
    for (size_t i = 0; i < n; i++) ((tv_c128 *)out)[i] = canonical(complex_div(a[i], b[i]));
    return TV_OK;
}

/* Equals z * z, which rounds each product to f32. */
static tv_c128 square_c64(tv_c64 z) {
    volatile float re_re = z.re * z.re, im_im = z.im * z.im, re_im = z.re * z.im;
    return make(re_re - im_im, re_im + re_im);
}

TV_KERNEL(pow_c64) {
    const tv_c64 *z = in[0], *w = in[1];
    for (size_t i = 0; i < n; i++) {
        tv_c128 power = w[i].re == 2 && w[i].im == 0 ? square_c64(z[i]) : complex_pow(widen(z[i]), widen(w[i]));
        ((tv_c64 *)out)[i] = narrow(canonical(power));
    }
    return TV_OK;
}

TV_KERNEL(pow_c128) {
    const tv_c128 *z = in[0], *w = in[1];
    for (size_t i = 0; i < n; i++) ((tv_c128 *)out)[i] = canonical(complex_pow(z[i], w[i]));
    return TV_OK;
}

#define ABS_KERNEL(type, part)                                                                      \
    TV_KERNEL(abs_##type) {                                                                         \
        const tv_##type *z = in[0];                                                                 \
        tv_##part re[ABS_CHUNK], im[ABS_CHUNK];                                                     \
        const void *parts[] = {re, im};                                                             \
        for (size_t start = 0; start < n; start += ABS_CHUNK) {                                     \
            size_t count = n - start < ABS_CHUNK ? n - start : ABS_CHUNK;                           \
            for (size_t i = 0; i < count; i++) re[i] = z[start + i].re, im[i] = z[start + i].im;    \
            TV_AT_LEVEL(hypot_##part)(count, (tv_##part *)out + start, parts, NULL, NULL, context); \
        }                                                                                           \
        return TV_OK;                                                                               \
    }

TV_KERNEL(hypot_f32);
ABS_KERNEL(c64, f32)
ABS_KERNEL(c128, f64)
