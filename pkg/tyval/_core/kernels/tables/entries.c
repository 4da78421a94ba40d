/* From what is known of a dictionary's entries to its rows. */
#include "entries.h"

#include <string.h>

#include "fetching.h"

#if defined(__AVX2__)
#include <immintrin.h>

/* Replaces each byte by its item, which lies in one of the table's rows of 16. Returns how many it did. */
static size_t shuffle_bytes(size_t n, uint8_t *codes, const char *items, int64_t last) {
    size_t i = 0;
    for (; i + 64 <= n; i += 64) {
        __m256i *at = (__m256i *)(codes + i), found[2] = {{0}, {0}};
        __m256i code[2] = {_mm256_loadu_si256(at), _mm256_loadu_si256(at + 1)};
        for (int64_t first = 0; first <= last; first += 16) {
            __m256i row = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(items + first)));
            for (int k = 0; k < 2; k++) {
                /* A code outside this row gets its top bit set, for which a shuffle gives zero. */
                found[k] |= _mm256_shuffle_epi8(row, _mm256_adds_epu8(code[k], _mm256_set1_epi8(0x70)));
                code[k] = _mm256_sub_epi8(code[k], _mm256_set1_epi8(16));
            }
        }
        for (int k = 0; k < 2; k++) _mm256_storeu_si256(at + k, found[k]);
    }
    return i;
}
#else
#define shuffle_bytes(...) 0
#endif

#define EACH_ROW(statement)                                             \
    for (size_t first = 0; first < n / 64 * 64; first += 64) {          \
        tv_fetch_ahead(codes + first, 64 * sizeof *codes);              \
        for (size_t k = 0, i = first; k < 64; k++, i++) statement;      \
    }                                                                   \
    for (size_t i = n / 64 * 64; i < n; i++) statement
#define EACH_ITEM(size) \
    for (size_t i = 0; i < n; i++) memcpy(out + i * (size), items + (size_t)CLAMPED(i) * (size), size)
#define CLAMPED(i) (codes[i] < last ? codes[i] : last)

#define PICK(T)                                                                                              \
    static void pick_##T(size_t n, uint8_t *restrict out, const tv_##T *restrict codes, tv_entry_table table) { \
        const char *restrict items = table.items;                                                            \
        const tv_##T most = -1, last = (uint64_t)table.last < most ? table.last : most, lone = table.lone;   \
        if (table.lone >= 0 && (uint64_t)table.lone <= most) {                                               \
            const uint8_t usual = items[table.last];                                                         \
            EACH_ROW(out[i] = (codes[i] == lone) ^ usual);                                                   \
        } else if (table.item_size == 1 && last <= UINT8_MAX) {                                              \
            EACH_ROW(out[i] = CLAMPED(i));                                                                   \
            for (size_t i = shuffle_bytes(n, out, items, last); i < n; i++) out[i] = items[out[i]];          \
        } else if (table.item_size == 1) {                                                                   \
            _Pragma("GCC unroll 8") EACH_ITEM(1);                                                            \
        } else if (table.item_size == 2) {                                                                   \
            EACH_ITEM(2);                                                                                    \
        } else if (table.item_size == 4) {                                                                   \
            EACH_ITEM(4);                                                                                    \
        } else if (table.item_size == 8) {                                                                   \
            _Pragma("GCC unroll 4") EACH_ITEM(8);                                                            \
        } else {                                                                                             \
            EACH_ITEM(16);                                                                                   \
        }                                                                                                    \
    }

PICK(u8)
PICK(u16)
PICK(u32)
PICK(u64)

static void pick(size_t n, void *out, const void *codes, tv_entry_table table) {
    if (table.code_size == 1) pick_u8(n, out, codes, table);
    if (table.code_size == 2) pick_u16(n, out, codes, table);
    if (table.code_size == 4) pick_u32(n, out, codes, table);
    if (table.code_size == 8) pick_u64(n, out, codes, table);
}

TV_KERNEL(compare_to_bits_u32);
TV_KERNEL(pack_bits);

TV_KERNEL(pick_entries) {
    const tv_entry_table table = *(const tv_entry_table *)params;
    uint64_t *words = out;
    if (!table.gives_bits) {
        pick(n, out, in[0], table);
    } else if (table.lone >= 0 && table.code_size == 4) {
        const uint32_t lone = (uint32_t)table.lone;
        const uint8_t equals_scalar[] = {0, 1};
        TV_AT_LEVEL(compare_to_bits_u32)(n, out, (const void *[]){in[0], &lone}, NULL, equals_scalar, context);
        for (size_t i = 0; table.items[table.last] && i < (n + 63) / 64; i++) words[i] = ~words[i];
    } else {
        uint8_t truths[1024] __attribute__((aligned(64)));
        for (size_t first = 0; first < n; first += sizeof truths) {
            size_t count = n - first < sizeof truths ? n - first : sizeof truths;
            pick(count, truths, (const char *)in[0] + first * table.code_size, table);
            TV_AT_LEVEL(pack_bits)(count, words + first / 64, (const void *[]){truths}, NULL, NULL, context);
        }
    }
    return TV_OK;
}

/* Fails in the rows whose entry failed or raised a flag, so that the scalar loop says what becomes of them. */
TV_KERNEL(check_entries) {
    const uint8_t *is_troubled = in[0];
    uint8_t any = 0;
    if (!live) live = is_troubled;
    for (size_t i = 0; i < n; i++) any |= is_troubled[i] & live[i];
    return any ? TV_FAIL_VALUE : TV_OK;
}
