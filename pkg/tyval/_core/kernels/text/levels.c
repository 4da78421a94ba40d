/* Between an enum's codes and the text of its levels. */
#include <string.h>

#include "abi.h"

/* The parameters are 64-bit words and then bytes: how many levels there are; where each starts in the text, and where
 * the last ends; the codes, sorted by their levels' sizes and then by their bytes; and the text. */
typedef struct {
    uint64_t count;
    const char *starts, *sorted, *text;
} levels;

TV_INLINE uint64_t word_at(const char *words, uint64_t at) {
    uint64_t word;
    memcpy(&word, words + 8 * at, 8);
    return word;
}

TV_INLINE levels levels_in(const char *params) {
    uint64_t count = word_at(params, 0);
    return (levels){count, params + 8, params + 8 * (count + 2), params + 8 * (2 * count + 2)};
}

TV_INLINE tv_ref level_of(levels all, uint64_t code) {
    uint64_t start = word_at(all.starts, code);
    return (tv_ref){all.text + start, (ptrdiff_t)(word_at(all.starts, code + 1) - start)};
}

/* The number of levels, if the text is none of them. Unlike hashing, a search has no slow choice of levels. */
static uint64_t code_of(levels all, tv_ref text) {
    uint64_t low = 0, high = all.count;
    while (low < high) {
        uint64_t middle = (low + high) / 2, code = word_at(all.sorted, middle);
        tv_ref level = level_of(all, code);
        ptrdiff_t order = level.size - text.size;
        if (!order && text.size) order = memcmp(level.data, text.data, (size_t)text.size);
        if (!order) return code;
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return all.count;
}

#define LEVEL_KERNELS(T)                                                                          \
    TV_KERNEL(spell_level_##T) {                                                                  \
        const tv_##T *codes = in[0];                                                              \
        tv_ref *result = out;                                                                     \
        levels all = levels_in(params);                                                           \
        for (size_t i = 0; i < n; i++) result[i] = level_of(all, codes[i] < all.count ? codes[i] : 0); \
        return TV_OK;                                                                             \
    }                                                                                             \
                                                                                                  \
    TV_KERNEL(find_level_##T) {                                                                   \
        const tv_ref *texts = in[0];                                                              \
        tv_##T *result = out;                                                                     \
        levels all = levels_in(params);                                                           \
        for (size_t i = 0; i < n; i++) result[i] = !live || live[i] ? (tv_##T)code_of(all, texts[i]) : 0; \
        return TV_OK;                                                                             \
    }                                                                                             \
                                                                                                  \
    TV_KERNEL(parse_level_##T) {                                                                  \
        const tv_##T *result = out;                                                               \
        tv_##T count = (tv_##T)levels_in(params).count;                                           \
        int any = 0;                                                                              \
        TV_AT_LEVEL(find_level_##T)(n, out, in, live, params, context);                           \
        for (size_t i = 0; i < n; i++) any |= result[i] == count;                                 \
        if (any) context->detail = "it is not one of the levels";                                 \
        return any ? TV_FAIL_VALUE : TV_OK;                                                       \
    }

LEVEL_KERNELS(u8)
LEVEL_KERNELS(u16)
LEVEL_KERNELS(u32)
