/* Narrow arithmetic learns of an overflow when it rounds its wide result. If the wide type has overflowed too, the
 * rounding sees only an infinity. These kernels tell such an infinity from an operand's and from a pole's.
 *
 * in[0] is the wide result, and the operands follow. The output is scratch. */
#include "plan.h"

typedef struct {
    uint8_t operand_count;
    uint8_t pole; /* where in `in` a zero makes the result infinite; 0 for nowhere */
} operation;

#define DEFINE_WATCH(T, Bits, magnitude_bits, infinity)                                                              \
    TV_KERNEL(watch_overflow_##T) {                                                                                  \
        const operation *watched = params;                                                                           \
        const Bits *const *values = (const Bits *const *)in, *results = values[0];                                   \
        memset(out, 0, n);                                                                                           \
        if (context->flags & TV_OVERFLOW) return TV_OK;                                                              \
        Bits largest = 0;                                                                                            \
        for (size_t i = 0; i < n; i++) {                                                                             \
            Bits magnitude = results[i] & magnitude_bits;                                                            \
            largest = magnitude > largest ? magnitude : largest;                                                     \
        }                                                                                                            \
        if (LIKELY(largest < infinity)) return TV_OK;                                                                \
                                                                                                                     \
        const Bits *first = values[1], *last = values[watched->operand_count];                                       \
        const Bits *middle = values[1 + watched->operand_count / 2], *pole = values[watched->pole];                  \
        uint8_t *overflows = out, any = 0;                                                                           \
        for (size_t i = 0; i < n; i++) {                                                                             \
            bool finite = ((first[i] & magnitude_bits) < infinity) & ((middle[i] & magnitude_bits) < infinity) &     \
                          ((last[i] & magnitude_bits) < infinity);                                                   \
            overflows[i] = finite & ((results[i] & magnitude_bits) == infinity) & ((pole[i] & magnitude_bits) != 0); \
        }                                                                                                            \
        if (!live) live = overflows;                                                                                 \
        for (size_t i = 0; i < n; i++) any |= overflows[i] & live[i];                                                \
        if (any) context->flags |= TV_OVERFLOW;                                                                      \
        return TV_OK;                                                                                                \
    }

DEFINE_WATCH(f32, uint32_t, INT32_MAX, 0x7f800000u)
DEFINE_WATCH(f64, uint64_t, INT64_MAX, 0x7ff0000000000000u)
