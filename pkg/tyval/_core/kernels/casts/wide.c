/* Casts between 128-bit integers and those that fill a word or less. Any value out of range is left to the exact
 * routine, so these know nothing of policies. */
#include "plan.h"

#define DEFINE_WIDE(T)                                                                                       \
    static int extend_##T(TV_KERNEL_PARAMETERS) {                                                            \
        const tv_##T *restrict values = in[0];                                                               \
        tv_u64 *restrict limbs = out, signs = 0;                                                             \
        for (size_t i = 0; i < n; i++) {                                                                     \
            limbs[2 * i] = values[i];                                                                        \
            signs |= limbs[2 * i + 1] = -(tv_u64)(values[i] < 0);                                            \
        }                                                                                                    \
        bool fit = !signs || ((const cast_plan *)params)->spec.target.is_signed;                             \
        return fit ? TV_OK : cast_exactly(n, out, in, live, params, context);                                \
    }                                                                                                        \
    static int shorten_##T(TV_KERNEL_PARAMETERS) {                                                           \
        const tv_u64 *restrict limbs = in[0];                                                                \
        tv_##T *restrict results = out;                                                                      \
        tv_u64 lost = 0, signs = 0;                                                                          \
        for (size_t i = 0; i < n; i++) {                                                                     \
            results[i] = (tv_##T)limbs[2 * i];                                                               \
            lost |= ((tv_u64)results[i] ^ limbs[2 * i]) | (-(tv_u64)(results[i] < 0) ^ limbs[2 * i + 1]);    \
            signs |= limbs[2 * i + 1];                                                                       \
        }                                                                                                    \
        bool fit = !lost && (!signs || ((const cast_plan *)params)->spec.source.is_signed);                  \
        return fit ? TV_OK : cast_exactly(n, out, in, live, params, context);                                \
    }

DEFINE_WIDE(u8)
DEFINE_WIDE(u16)
DEFINE_WIDE(u32)
DEFINE_WIDE(u64)
DEFINE_WIDE(i8)
DEFINE_WIDE(i16)
DEFINE_WIDE(i32)
DEFINE_WIDE(i64)

#define BY_SIGN_AND_SIZE(verb) \
    {{verb##_u8, verb##_u16, verb##_u32, verb##_u64}, {verb##_i8, verb##_i16, verb##_i32, verb##_i64}}

tv_kernel wide_kernel(const tv_cast_spec *spec) {
    static const tv_kernel extend[2][4] = BY_SIGN_AND_SIZE(extend), shorten[2][4] = BY_SIGN_AND_SIZE(shorten);
    bool extends = spec->target.size == 16;
    const tv_format *small = extends ? &spec->source : &spec->target;
    if (!is_integer(&spec->source) || !is_integer(&spec->target) || spec->write != TV_WRITE_TARGET) return NULL;
    if (small->size == 16 || !fills_storage(small) || (!extends && spec->source.size != 16)) return NULL;
    return (extends ? extend : shorten)[small->is_signed != 0][__builtin_ctz(small->size)];
}
