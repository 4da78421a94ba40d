/* The counters for `tyval.cast`, whose seed changes from call to call while its kernel stays bound to seed 0.
 * A draw depends on `counter ^ key` alone, so flipping the bits in which two keys differ changes the seed. */
#include "rounding.h"

/* The operands are a u64 start, a u32 step from it, and the u64 seed, which is the same in every row. */
TV_KERNEL(seeded_counters) {
    uint64_t *restrict counters = out;
    const uint64_t *restrict starts = in[0];
    const uint32_t *restrict steps = in[1];
    const uint64_t flips = random_key(*(const uint64_t *)in[2]) ^ random_key(0);
    for (size_t i = 0; i < n; i++) counters[i] = (starts[i] + steps[i]) ^ flips;
    return TV_OK;
}
