/* Whether each value is in a table of members. */
#include "members/table.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

/* A bit for each slot of a bucket that holds the key. */
TV_INLINE unsigned slots_with(const uint64_t *slots, uint64_t key) {
#if defined(__AVX2__)
    __m256i same = _mm256_cmpeq_epi64(_mm256_loadu_si256((const __m256i *)slots), _mm256_set1_epi64x((int64_t)key));
    return (unsigned)_mm256_movemask_pd((__m256d)same);
#else
    return (unsigned)((slots[0] == key) | (slots[1] == key) << 1 | (slots[2] == key) << 2 | (slots[3] == key) << 3);
#endif
}

/* Few buckets are full, so the one branch seldom depends on the data. */
TV_INLINE tv_bool in_buckets(const tv_members *table, uint64_t key) {
    for (uint64_t bucket = tv_bucket_of(table, key);; bucket = tv_next_bucket(table, bucket)) {
        const uint64_t *slots = table->words + bucket;
        tv_bool found = slots_with(slots, key) != 0;
        if (__builtin_expect(slots[TV_BUCKET_SLOTS - 1] == table->filler, 1) || found) return found;
    }
}

TV_INLINE tv_bool in_bitmap(const tv_members *table, uint64_t key) {
    uint64_t place = key - table->lowest < table->size ? key - table->lowest : table->size;
    return table->words[place >> 6] >> (place & 63) & 1;
}

static tv_bool in_list(const tv_members *table, uint64_t key) {
    uint64_t found = 0;
    for (uint64_t at = 0; at < table->size; at++) found |= -(uint64_t)(table->words[at] == key);
    return found & 1;
}

/* Where the member with this key stands, or -1. */
TV_INLINE int64_t position_of(const tv_members *table, uint64_t key) {
    for (uint64_t bucket = tv_bucket_of(table, key);; bucket = tv_next_bucket(table, bucket)) {
        unsigned hits = slots_with(table->words + bucket, key);
        int64_t position = table->owners[bucket + (unsigned)__builtin_ctz(hits | 8)] | -(int64_t)!hits;
        if (__builtin_expect(table->words[bucket + TV_BUCKET_SLOTS - 1] == table->filler, 1) || hits) return position;
    }
}

/* Out of line, so that the loops over short texts keep their values in registers. */
static __attribute__((noinline)) int64_t position_of_long(const tv_members *table, tv_ref text) {
    if (text.size > table->longest) return -1;
    uint64_t key = tv_hashed_key(table, text);
    for (uint64_t bucket = tv_bucket_of(table, key);; bucket = tv_next_bucket(table, bucket)) {
        for (unsigned hits = slots_with(table->words + bucket, key); hits; hits &= hits - 1) {
            int32_t position = table->owners[bucket + (unsigned)__builtin_ctz(hits)];
            if (tv_same_long_text(table->texts[position], text)) return position;
        }
        if (table->words[bucket + TV_BUCKET_SLOTS - 1] == table->filler) return -1;
    }
}

TV_INLINE uint64_t integer_key(int64_t x) { return (uint64_t)x; }

#if defined(__AVX2__)
/* Eight rows of a bitmap below 2^31 bits at a time. Returns how many it did. */
static size_t in_bitmap_by_vectors(const tv_members *table, size_t n, tv_bool *result, const uint64_t *keys) {
    const __m256i lowest = _mm256_set1_epi64x((int64_t)table->lowest), unset = _mm256_set1_epi32((int)table->size);
    const int *bitmap = (const int *)table->words;
    size_t i = 0;
    for (n = table->size >> 31 ? 0 : n; i + 8 <= n; i += 8) {
        __builtin_prefetch((const void *)((uintptr_t)(keys + i) + 2048));
        __m256 left = (__m256)_mm256_sub_epi64(_mm256_loadu_si256((const __m256i *)(keys + i)), lowest);
        __m256 right = (__m256)_mm256_sub_epi64(_mm256_loadu_si256((const __m256i *)(keys + i + 4)), lowest);
        __m256i low = (__m256i)_mm256_shuffle_ps(left, right, 0x88), high = (__m256i)_mm256_shuffle_ps(left, right, 0xdd);
        __m256i is_near = _mm256_cmpeq_epi32(high, _mm256_setzero_si256());
        __m256i place = _mm256_permute4x64_epi64(_mm256_blendv_epi8(unset, _mm256_min_epu32(low, unset), is_near), 0xd8);
        __m256i words = _mm256_i32gather_epi32(bitmap, _mm256_srli_epi32(place, 5), 4);
        __m256i bits = _mm256_sllv_epi32(words, _mm256_andnot_si256(place, _mm256_set1_epi32(31)));
        uint64_t spread = (uint64_t)_mm256_movemask_ps((__m256)bits) * 0x0101010101010101ULL & 0x8040201008040201ULL;
        spread = (spread + 0x7f7f7f7f7f7f7f7fULL) >> 7 & 0x0101010101010101ULL;
        memcpy(result + i, &spread, 8);
    }
    return i;
}
#else
#define in_bitmap_by_vectors(...) 0
#endif

#define WORD_KERNEL(T, key_of)                                                                  \
    TV_KERNEL(is_member_##T) {                                                                  \
        const tv_members table = *(const tv_members *)params;                                   \
        const tv_##T *restrict x = in[0];                                                       \
        tv_bool *restrict result = out;                                                         \
        const int are_keys = sizeof *x == 8 && (tv_##T)0.5 == 0;                                \
        if (table.form == TV_BITMAP) {                                                          \
            size_t i = are_keys && n > 1 ? in_bitmap_by_vectors(params, n, result, in[0]) : 0;  \
            _Pragma("GCC unroll 4") for (; i < n; i++) result[i] = in_bitmap(&table, key_of(x[i])); \
        } else if (table.form == TV_BUCKETS) {                                                  \
            for (size_t i = 0; i < n; i++) result[i] = in_buckets(&table, key_of(x[i]));        \
        } else {                                                                                \
            for (size_t i = 0; i < n; i++) result[i] = in_list(params, key_of(x[i]));           \
        }                                                                                       \
        return TV_OK;                                                                           \
    }

WORD_KERNEL(u8, integer_key)
WORD_KERNEL(u16, integer_key)
WORD_KERNEL(u32, integer_key)
WORD_KERNEL(u64, integer_key)
WORD_KERNEL(i8, integer_key)
WORD_KERNEL(i16, integer_key)
WORD_KERNEL(i32, integer_key)
WORD_KERNEL(i64, integer_key)
WORD_KERNEL(f32, tv_float_key)
WORD_KERNEL(f64, tv_float_key)

TV_KERNEL(is_member_u128) {
    const tv_members table = *(const tv_members *)params;
    const tv_u128 *x = in[0];
    tv_bool *restrict result = out;
    for (size_t i = 0; i < n; i++)
        result[i] = tv_is_own_key(x[i]) ? in_buckets(&table, tv_own_key(x[i]))
                                        : position_of_long(params, (tv_ref){(const char *)&x[i], 16}) >= 0;
    return TV_OK;
}

TV_INLINE tv_bool has_text(const tv_members *copy, const tv_members *table, tv_ref text) {
    return text.size <= TV_LONGEST_IN_KEY ? in_buckets(copy, tv_short_key(text)) : position_of_long(table, text) >= 0;
}

TV_KERNEL(is_member_bytes) {
    const tv_members table = *(const tv_members *)params;
    const tv_ref *x = in[0];
    tv_bool *restrict result = out;
    if (live) for (size_t i = 0; i < n; i++) result[i] = live[i] ? has_text(&table, params, x[i]) : 0;
    else for (size_t i = 0; i < n; i++) result[i] = has_text(&table, params, x[i]);
    return TV_OK;
}

TV_KERNEL(is_member_i128) { return TV_AT_LEVEL(is_member_u128)(n, out, in, live, params, context); }
TV_KERNEL(is_member_str) { return TV_AT_LEVEL(is_member_bytes)(n, out, in, live, params, context); }

TV_INLINE void find_numbers(const tv_members *table, size_t n, int64_t *restrict result, const char *x, int size) {
    for (size_t i = 0; table->form == TV_BUCKETS && i < n; i++)
        result[i] = position_of(table, tv_item_key(x + i * (size_t)size, table->item_kind, size));
    for (size_t i = 0; table->form == TV_POSITIONS && i < n; i++) {
        uint64_t place = tv_item_key(x + i * (size_t)size, table->item_kind, size) - table->lowest;
        result[i] = table->owners[place < table->size ? place : table->size];
    }
}

/* Where each value first stands in a list, or -1. */
TV_KERNEL(find_member) {
    const tv_members table = *(const tv_members *)params;
    int64_t *restrict result = out;
    if (table.item_kind == TV_TEXT_ITEMS) {
        const tv_ref *x = in[0];
        for (size_t i = 0; i < n; i++)
            result[i] = live && !live[i] ? -1
                      : x[i].size <= TV_LONGEST_IN_KEY ? position_of(&table, tv_short_key(x[i]))
                                                       : position_of_long(params, x[i]);
    } else if (table.item_size == 16) {
        const tv_u128 *x = in[0];
        for (size_t i = 0; i < n; i++)
            result[i] = tv_is_own_key(x[i]) ? position_of(&table, tv_own_key(x[i]))
                                            : position_of_long(params, (tv_ref){(const char *)&x[i], 16});
    } else if (table.item_size == 8) {
        find_numbers(&table, n, result, in[0], 8);
    } else {
        find_numbers(&table, n, result, in[0], table.item_size);
    }
    return TV_OK;
}
