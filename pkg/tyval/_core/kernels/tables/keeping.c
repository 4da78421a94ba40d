/* Keeping the elements whose bit is set. */
#include <string.h>

#include "fetching.h"

#if defined(__AVX2__)
#include <immintrin.h>

/* For four bits, the 32-bit lanes that bring their words to the front, a byte each. */
#define LANES_OF(word) (0x0100ULL + 0x0202ULL * (word))
#define THEN(bits, word, rest) ((bits) >> (word) & 1 ? LANES_OF(word) | (rest) << 16 : (rest))
#define FRONT(bits) THEN(bits, 0, THEN(bits, 1, THEN(bits, 2, THEN(bits, 3, 0ULL))))
#define FOUR_FRONTS(bits) FRONT(bits), FRONT(bits + 1), FRONT(bits + 2), FRONT(bits + 3)
static const uint64_t fronts[16] = {FOUR_FRONTS(0), FOUR_FRONTS(4), FOUR_FRONTS(8), FOUR_FRONTS(12)};

enum { DENSE = 20 };

TV_INLINE char *keep_words(char *out, const char *values, uint64_t bits) {
    for (int at = 0; at < 16; at++, bits >>= 4) {
        __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)&fronts[bits & 15]));
        __m256i four = _mm256_loadu_si256((const __m256i *)values + at);
        _mm256_storeu_si256((__m256i *)out, _mm256_permutevar8x32_epi32(four, lanes));
        out += 8 * __builtin_popcountll(bits & 15);
    }
    return out;
}
#endif

TV_INLINE int are_zeros(const char *bytes) {
    uint64_t words[8], any = 0;
    memcpy(words, bytes, sizeof words);
    for (int k = 0; k < 8; k++) any |= words[k];
    return !any;
}

TV_INLINE void keep_sized(size_t n, char *out, const char *values, const uint64_t *words, size_t size) {
    for (size_t first = 0; first < n; first += 64, values += 64 * size) {
        uint64_t bits = *words++;
        const int is_whole = first + 64 <= n, count = __builtin_popcountll(bits);
        if (count) tv_fetch_ahead(values, 64 * size);
#if defined(__AVX2__)
        if (size == 8 && is_whole && count > DENSE) out = keep_words(out, values, bits), bits = 0;
#endif
        /* As most of a mask is. */
        if (size == 1 && is_whole && are_zeros(values)) out = (char *)memset(out, 0, 64) + count, bits = 0;
        for (; bits; bits &= bits - 1, out += size) memcpy(out, values + __builtin_ctzll(bits) * size, size);
    }
}

/* The operands are the elements, and bits that are zero past the last. The parameter is an element's size.
 * It may write 64 bytes past those that it keeps. */
TV_KERNEL(keep_elements) {
    const size_t size = *(const size_t *)params;
    switch (size) {
    case 1: keep_sized(n, out, in[0], in[1], 1); break;
    case 4: keep_sized(n, out, in[0], in[1], 4); break;
    case 8: keep_sized(n, out, in[0], in[1], 8); break;
    case 16: keep_sized(n, out, in[0], in[1], 16); break;
    default: keep_sized(n, out, in[0], in[1], size);
    }
    return TV_OK;
}
