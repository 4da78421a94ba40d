/* Bools that are packed into 64-bit words, lowest bit first. Past its last row, a word may hold anything.
 *
 * A byte of the parameters is 1 where an operand is to be read as its negation.
 */
#include <string.h>

#include "fetching.h"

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

/* Of 32 rows, those whose bits are set, and `other` for the rest. */
#if defined(__AVX2__)
TV_INLINE void blend_u32(uint32_t *result, const uint32_t *x, uint32_t other, uint32_t word) {
    __m256i tops = _mm256_sllv_epi32(_mm256_set1_epi32((int)word), _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
    _Pragma("GCC unroll 4") for (int k = 0; k < 32; k += 8) {
        __m256 is_kept = (__m256)_mm256_slli_epi32(tops, 24 - k), value = _mm256_loadu_ps((const float *)(x + k));
        _mm256_storeu_ps((float *)(result + k), _mm256_blendv_ps((__m256)_mm256_set1_epi32((int)other), value, is_kept));
    }
}

TV_INLINE void blend_u64(uint64_t *result, const uint64_t *x, uint64_t other, uint32_t word) {
    __m256i tops = _mm256_sllv_epi64(_mm256_set1_epi64x(word), _mm256_setr_epi64x(35, 34, 33, 32));
    __m256d others = (__m256d)_mm256_set1_epi64x((int64_t)other);
    _Pragma("GCC unroll 8") for (int k = 0; k < 32; k += 4) {
        __m256d is_kept = (__m256d)_mm256_slli_epi64(tops, 28 - k), value = _mm256_loadu_pd((const double *)(x + k));
        _mm256_storeu_pd((double *)(result + k), _mm256_blendv_pd(others, value, is_kept));
    }
}
#else
#define BLEND(T)                                                                                         \
    TV_INLINE void blend_##T(tv_##T *result, const tv_##T *x, tv_##T other, uint32_t word) {             \
        for (int k = 0; k < 32; k++) result[k] = other ^ ((x[k] ^ other) & -(tv_##T)(word >> k & 1));    \
    }
BLEND(u32)
BLEND(u64)
#endif

/* `keep_where` gives the second operand where the first holds, and elsewhere the third, which is one value for all
 * rows. `fill_where` changes the second operand itself, and passes over the rows that it keeps. */
#define KEEP_WHERE(T)                                                                                      \
    TV_INLINE void keep_##T(size_t n, tv_##T *result, const void *const *in, uint64_t flip, int is_in_place) { \
        const uint64_t *words = in[0];                                                                     \
        const tv_##T *x = in[1], other = *(const tv_##T *)in[2];                                           \
        size_t i = 0;                                                                                      \
        for (; i + 64 <= n; i += 64) {                                                                     \
            uint64_t word = words[i / 64] ^ flip;                                                          \
            if (is_in_place && word == UINT64_MAX) continue;                                               \
            for (size_t at = i; at < i + 64; at += 32, word >>= 32) {                                      \
                if (!is_in_place) tv_fetch_ahead(x + at, 32 * sizeof *x);                                  \
                blend_##T(result + at, x + at, other, (uint32_t)word);                                     \
            }                                                                                              \
        }                                                                                                  \
        for (; i < n; i++) result[i] = (words[i / 64] ^ flip) >> i % 64 & 1 ? x[i] : other;                \
    }                                                                                                      \
    TV_KERNEL(keep_where_##T) {                                                                            \
        keep_##T(n, out, in, flip_of(params, 0), 0);                                                       \
        return TV_OK;                                                                                      \
    }                                                                                                      \
    TV_KERNEL(fill_where_##T) {                                                                            \
        keep_##T(n, (tv_##T *)in[1], in, flip_of(params, 0), 1);                                           \
        return TV_OK;                                                                                      \
    }

KEEP_WHERE(u32)
KEEP_WHERE(u64)

/* The top bit of each lane of a vector. */
#if defined(__AVX2__)
#define TOPS(lanes) (sizeof(lanes[0]) == 1 ? _mm256_movemask_epi8((__m256i)lanes) : \
    sizeof(lanes[0]) == 4 ? _mm256_movemask_ps((__m256)lanes) : _mm256_movemask_pd((__m256d)lanes))
#elif defined(__x86_64__)
#define TOPS(lanes) (sizeof(lanes[0]) == 1 ? _mm_movemask_epi8((__m128i)lanes) : \
    sizeof(lanes[0]) == 4 ? _mm_movemask_ps((__m128)lanes) : _mm_movemask_pd((__m128d)lanes))
#else
#define TOPS(lanes) ({                                                                  \
    int tops_ = 0;                                                                      \
    for (size_t k_ = 0; k_ < sizeof(lanes) / sizeof(lanes[0]); k_++) tops_ |= (lanes[k_] < 0) << k_; \
    tops_;                                                                              \
})
#endif

#define COMPARE_ROWS(operator)                                                                 \
    for (size_t i = 0; i < n; i += 32) {                                                       \
        uint32_t word = 0;                                                                     \
        if (i + 32 <= n) {                                                                     \
            tv_fetch_ahead(xs + i, 32 * sizeof *xs);                                           \
            if (!is_scalar) tv_fetch_ahead(ys + i, 32 * sizeof *ys);                           \
            _Pragma("GCC unroll 16") for (int k = 0; k < 32; k += LANES) {                     \
                Vector x = *(const Vector *)(xs + i + k), y = is_scalar ? repeated : *(const Vector *)(ys + i + k); \
                __auto_type holds = x operator y;                                              \
                word |= (uint32_t)TOPS(holds) << k;                                            \
            }                                                                                  \
        } else {                                                                               \
            for (size_t k = 0; k < n - i; k++) {                                               \
                __auto_type x = xs[i + k];                                                     \
                __auto_type y = ys[is_scalar ? 0 : i + k];                                     \
                word |= (uint32_t)(x operator y) << k;                                         \
            }                                                                                  \
        }                                                                                      \
        halves[i / 32] = word;                                                                 \
    }

/* The parameters are the comparison, in the order of lower/bits.py, and whether the second operand is a scalar. */
#define COMPARE_TO_BITS(T)                                                                     \
    TV_INLINE void compare_##T(size_t n, uint32_t *halves, const void *const *in, int which, int is_scalar) { \
        typedef tv_##T Vector __attribute__((vector_size(TV_VECTOR_BYTES), aligned(1)));       \
        enum { LANES = TV_VECTOR_BYTES / sizeof(tv_##T) };                                     \
        const tv_##T *xs = in[0], *ys = in[1];                                                 \
        Vector repeated;                                                                       \
        for (int k = 0; k < LANES; k++) repeated[k] = ys[0];                                   \
        if (which == 0) COMPARE_ROWS(==)                                                       \
        if (which == 1) COMPARE_ROWS(<)                                                        \
        if (which == 2) COMPARE_ROWS(>)                                                        \
        if (which == 3) COMPARE_ROWS(<=)                                                       \
        if (which == 4) COMPARE_ROWS(>=)                                                       \
    }                                                                                          \
    TV_KERNEL(compare_to_bits_##T) {                                                           \
        const uint8_t *given = params;                                                         \
        if (given[1]) compare_##T(n, out, in, given[0], 1);                                    \
        else compare_##T(n, out, in, given[0], 0);                                             \
        return TV_OK;                                                                          \
    }

COMPARE_TO_BITS(u8)
COMPARE_TO_BITS(u32)
COMPARE_TO_BITS(i32)
COMPARE_TO_BITS(i64)
COMPARE_TO_BITS(f32)
COMPARE_TO_BITS(f64)
