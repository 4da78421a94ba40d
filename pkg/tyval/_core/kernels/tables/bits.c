/* Bools that are packed into 64-bit words, lowest bit first. Past its last row, a word may hold anything.
 *
 * A byte of the parameters is 1 where an operand is to be read as its negation.
 */
#include <string.h>

#include "abi.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

TV_INLINE uint64_t flip_of(const void *params, int operand) { return -(uint64_t)((const uint8_t *)params)[operand]; }

TV_INLINE uint64_t pack_word(const uint8_t *truths) {
    uint64_t word = 0;
#if defined(__AVX2__)
    for (int at = 0; at < 64; at += 32) {
        __m256i tops = _mm256_slli_epi16(_mm256_loadu_si256((const __m256i *)(truths + at)), 7);
        word |= (uint64_t)(uint32_t)_mm256_movemask_epi8(tops) << at;
    }
#else
    for (int at = 0; at < 64; at += 8) {
        uint64_t eight;
        memcpy(&eight, truths + at, 8);
        word |= ((eight & 0x0101010101010101) * 0x0102040810204080 >> 56) << at;
    }
#endif
    return word;
}

TV_INLINE void unpack_word(uint8_t *truths, uint64_t word) {
#if defined(__AVX2__)
    const __m256i own_byte = _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
    const __m256i own_bit = _mm256_set1_epi64x((int64_t)0x8040201008040201);
    for (int at = 0; at < 64; at += 32) {
        __m256i spread = _mm256_shuffle_epi8(_mm256_set1_epi32((int)(word >> at)), own_byte) & own_bit;
        _mm256_storeu_si256((__m256i *)(truths + at), _mm256_min_epu8(spread, _mm256_set1_epi8(1)));
    }
#else
    for (int at = 0; at < 64; at += 8) {
        uint64_t spread = (word >> at & 0xff) * 0x0101010101010101 & 0x8040201008040201;
        spread = (spread + 0x7f7f7f7f7f7f7f7f) >> 7 & 0x0101010101010101;
        memcpy(truths + at, &spread, 8);
    }
#endif
}

/* This one leaves zeros past the last row. */
TV_KERNEL(pack_bits) {
    const uint8_t *truths = in[0];
    uint64_t *words = out;
    for (size_t i = 0; i < n / 64; i++) words[i] = pack_word(truths + 64 * i);
    if (n % 64) {
        uint8_t last[64] = {0};
        memcpy(last, truths + n - n % 64, n % 64);
        words[n / 64] = pack_word(last);
    }
    return TV_OK;
}

TV_KERNEL(unpack_bits) {
    const uint64_t *words = in[0], flip = flip_of(params, 0);
    uint8_t *truths = out;
    for (size_t i = 0; i < n / 64; i++) unpack_word(truths + 64 * i, words[i] ^ flip);
    if (n % 64) {
        uint8_t last[64];
        unpack_word(last, words[n / 64] ^ flip);
        memcpy(truths + n - n % 64, last, n % 64);
    }
    return TV_OK;
}

TV_KERNEL(and_bits) {
    const uint64_t *restrict x = in[0], *restrict y = in[1], x_flip = flip_of(params, 0), y_flip = flip_of(params, 1);
    uint64_t *restrict words = out;
    for (size_t i = 0; i < (n + 63) / 64; i++) words[i] = (x[i] ^ x_flip) & (y[i] ^ y_flip);
    return TV_OK;
}

#if defined(__AVX2__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

/* The second operand where the first holds, and elsewhere the third, which is one value for all rows. */
#define KEEP_WHERE(T)                                                                                  \
    TV_KERNEL(keep_where_##T) {                                                                        \
        typedef tv_##T Vector __attribute__((vector_size(VECTOR_BYTES), aligned(1)));                  \
        typedef uint32_t Halves __attribute__((vector_size(VECTOR_BYTES)));                            \
        enum { LANES = VECTOR_BYTES / sizeof(tv_##T) };                                                \
        const uint64_t *words = in[0], flip = flip_of(params, 0);                                      \
        const tv_##T *restrict x = in[1], other = *(const tv_##T *)in[2];                              \
        tv_##T *restrict result = out;                                                                 \
        Halves own_bit;                                                                                \
        for (int k = 0; k < VECTOR_BYTES / 4; k++) own_bit[k] = 1u << (4 * k / sizeof(tv_##T));        \
        size_t i = 0;                                                                                  \
        for (; i + 32 <= n; i += 32) {                                                                 \
            Halves kept = (Halves){0} + (uint32_t)((words[i / 64] ^ flip) >> i % 64);                  \
            _Pragma("GCC unroll 16") for (int k = 0; k < 32; k += LANES, kept >>= LANES) {             \
                Vector is_dropped = (Vector)((kept & own_bit) == 0), value = *(const Vector *)(x + i + k); \
                *(Vector *)(result + i + k) = value ^ ((value ^ other) & is_dropped);                  \
            }                                                                                          \
        }                                                                                              \
        for (; i < n; i++) result[i] = (words[i / 64] ^ flip) >> i % 64 & 1 ? x[i] : other;            \
        return TV_OK;                                                                                  \
    }

KEEP_WHERE(u32)
KEEP_WHERE(u64)
