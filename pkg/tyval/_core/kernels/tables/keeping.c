/* Keeping the elements, or the bits, whose bit is set. */
#include <string.h>

#include "fetching.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

/* `keep_dense` takes 64 elements of 4, 8 or 16 bytes, with no branch on their bits. */
#if defined(__AVX512F__)
TV_INLINE void keep_dense(char *out, const char *values, uint64_t bits, size_t size) {
    const int lanes = 64 / size;
    _Pragma("GCC unroll 16") for (size_t at = 0; at < size; at++, bits >>= lanes) {
        const unsigned own = bits & ((1u << lanes) - 1);
        __m512i some = _mm512_loadu_si512(values + 64 * at);
        /* Zeroing the other lanes, or compressing straight to memory, is slow on some processors. */
        some = size == 4 ? _mm512_mask_compress_epi32(some, own, some)
                         : _mm512_mask_compress_epi64(some, size == 8 ? own : 3 * _pdep_u32(own, 0x55), some);
        _mm512_storeu_si512(out, some);
        out += size * __builtin_popcount(own);
    }
}

enum { DENSE = 4 };
#else
#if defined(__AVX2__)
/* For eight bits, the 32-bit lanes that bring their elements to the front, a byte each; and the same for four pairs. */
#define THEN(bits, lane, rest) ((bits) >> (lane) & 1 ? (lane) | (rest) << 8 : (rest))
#define FRONT(b) THEN(b, 0, THEN(b, 1, THEN(b, 2, THEN(b, 3, 0ULL))))
#define BACK(b) THEN(b, 4, THEN(b, 5, THEN(b, 6, THEN(b, 7, 0ULL))))
#define LANES(b) (FRONT(b) | BACK(b) << 8 * (((b) & 1) + ((b) >> 1 & 1) + ((b) >> 2 & 1) + ((b) >> 3 & 1)))
#define PAIRS(b) LANES(((b) & 1) * 3 | ((b) & 2) * 6 | ((b) & 4) * 12 | ((b) & 8) * 24)
#define FOUR(f, b) f(b), f(b + 1), f(b + 2), f(b + 3)
#define SIXTEEN(f, b) FOUR(f, b), FOUR(f, b + 4), FOUR(f, b + 8), FOUR(f, b + 12)
#define SIXTY_FOUR(f, b) SIXTEEN(f, b), SIXTEEN(f, b + 16), SIXTEEN(f, b + 32), SIXTEEN(f, b + 48)
static const uint64_t pair_lanes[16] = {SIXTEEN(PAIRS, 0)};
static const uint64_t single_lanes[256] = {
    SIXTY_FOUR(LANES, 0), SIXTY_FOUR(LANES, 64), SIXTY_FOUR(LANES, 128), SIXTY_FOUR(LANES, 192),
};
#endif

TV_INLINE void keep_dense(char *out, const char *values, uint64_t bits, size_t size) {
#if defined(__AVX2__)
    const size_t lanes = 32 / size, vectors = size < 16 ? 2 * size : 0;
    _Pragma("GCC unroll 16") for (size_t at = 0; at < vectors; at++, bits >>= lanes) {
        const unsigned own = bits & ((1u << lanes) - 1);
        const __m128i order = _mm_loadl_epi64((const __m128i *)((size == 4 ? single_lanes : pair_lanes) + own));
        const __m256i some = _mm256_loadu_si256((const __m256i *)values + at);
        _mm256_storeu_si256((__m256i *)out, _mm256_permutevar8x32_epi32(some, _mm256_cvtepu8_epi32(order)));
        out += size * __builtin_popcount(own);
    }
    if (size < 16) return;
#endif
    _Pragma("GCC unroll 8") for (size_t at = 0; at < 64; at++, bits >>= 1) {
        memcpy(out, values + at * size, size);
        out += size * (bits & 1);
    }
}

enum { DENSE = TV_VECTOR_BYTES == 32 ? 8 : 32 };
#endif

TV_INLINE void keep_sized(size_t n, char *out, const char *values, const uint64_t *words, size_t size, int has_dense) {
    for (size_t first = 0; first < n; first += 64, values += 64 * size) {
        uint64_t bits = *words++;
        const size_t count = __builtin_popcountll(bits);
        const int is_dense = has_dense && first + 64 <= n && count > DENSE * (size == 16 ? 3 : 1);
        if (count > 1) tv_fetch_ahead(values, 64 * size);
        if (count == 64) memcpy(out, values, 64 * size);
        else if (is_dense) keep_dense(out, values, bits, size);
        else {
            for (char *to = out; bits; bits &= bits - 1, to += size) {
                memcpy(to, values + __builtin_ctzll(bits) * size, size);
            }
        }
        out += count * size;
    }
}

/* The operands are the elements, and bits that are zero past the last. The parameter is an element's size.
 * It may write 64 bytes past those that it keeps. */
TV_KERNEL(keep_elements) {
    const size_t size = *(const size_t *)params;
    switch (size) {
    case 1: keep_sized(n, out, in[0], in[1], 1, 0); break;
    case 2: keep_sized(n, out, in[0], in[1], 2, 0); break;
    case 4: keep_sized(n, out, in[0], in[1], 4, 1); break;
    case 8: keep_sized(n, out, in[0], in[1], 8, 1); break;
    case 16: keep_sized(n, out, in[0], in[1], 16, 1); break;
    default: keep_sized(n, out, in[0], in[1], size, 0);
    }
    return TV_OK;
}

TV_INLINE uint64_t kept_of(uint64_t word, uint64_t bits) {
#if defined(__BMI2__)
    return _pext_u64(word, bits);
#else
    uint64_t kept = 0;
    for (word &= bits; word; word &= word - 1) kept |= 1ULL << __builtin_popcountll(bits & ((word & -word) - 1));
    return kept;
#endif
}

/* The same for elements that are bits, in whole words. It writes one word past those that it fills. */
TV_KERNEL(keep_bits) {
    const uint64_t *words = in[0], *chosen = in[1];
    uint64_t *kept = out, open = 0;
    for (size_t i = 0, filled = 0; i < (n + 63) / 64; i++) {
        const uint64_t own = kept_of(words[i], chosen[i]), total = filled + __builtin_popcountll(chosen[i]);
        *kept = open |= own << filled;
        open = total < 64 ? open : own >> 1 >> (63 - filled);
        kept += total / 64, filled = total % 64;
    }
    *kept = open;
    return TV_OK;
}
