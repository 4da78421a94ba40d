/* Every rounding mode is one comparison. A magnitude splits into the part that is kept and a fraction
 * of the last place, aligned to the top of a word; the kept part grows if the fraction is above a threshold. */
#ifndef TYVAL_CASTS_ROUNDING_H
#define TYVAL_CASTS_ROUNDING_H

#include "plan.h"

/* `odd` is about the significand, so with no mantissa bits every value but zero is odd. */
TV_INLINE uint64_t rounding_threshold(int rounding, bool negative, bool odd, uint32_t draw) {
    const uint64_t half = (uint64_t)1 << 63, always = 0, never = UINT64_MAX;
    if (LIKELY(rounding == TV_NEAREST_EVEN)) return half - odd;
    switch (rounding) {
    case TV_NEAREST_AWAY: return half - 1;
    case TV_UP: return negative ? never : always;
    case TV_DOWN: return negative ? always : never;
    case TV_TO_ODD: return odd ? never : always;
    /* Only the fraction's top 32 bits count, so the width of the source cannot matter. */
    case TV_STOCHASTIC: return (uint64_t)draw << 32 | UINT32_MAX;
    default: return never;
    }
}

/* Spreads a seed, so that neighbouring seeds give unrelated draws. */
TV_INLINE uint64_t random_key(uint64_t seed) {
    uint64_t key = seed + 0x9e3779b97f4a7c15u;
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9u;
    key = (key ^ key >> 27) * 0x94d049bb133111ebu;
    return key ^ key >> 31;
}

/* 32 random bits from the halves of a counter, as uint32_t or vectors of them: AVX2 cannot multiply
 * wider lanes. Each step can be undone, so 2^32 counters with one high half give every draw once. */
#define RANDOM_DRAW(key, low, high)                                      \
    ({                                                                   \
        __typeof__(low) mixed = ((low) ^ (uint32_t)(key)) * 0x9e3779b1u; \
        mixed ^= mixed >> 16;                                            \
        mixed += ((high) ^ (uint32_t)((key) >> 32)) * 0x27d4eb2fu;       \
        mixed *= 0x85ebca6bu;                                            \
        mixed ^= mixed >> 13;                                            \
        mixed *= 0xc2b2ae35u;                                            \
        mixed ^ mixed >> 16;                                             \
    })

#endif
