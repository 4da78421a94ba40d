/* Arrow's views: a length of four bytes, then up to 12 bytes of text, or its first four and its place in a buffer. */
#ifndef TYVAL_VIEWS_H
#define TYVAL_VIEWS_H

#include "text/ascii.h"

enum { TV_LONGEST_INLINE = 12 };

/* The CPU's own prefetching starts afresh in each page. */
TV_INLINE void tv_read_ahead(const char *view) { __builtin_prefetch((const char *)((uintptr_t)view + 2048)); }

/* Writes the length and the start of each text. Returns how many bytes those that do not fit take. */
static inline size_t tv_start_views(size_t n, char *views, const tv_ref *texts) {
    size_t outside = 0;
    for (size_t i = 0; i < n; i++) {
        size_t size = texts[i].size, is_long = size > TV_LONGEST_INLINE, kept = is_long ? TV_LONGEST_INLINE : size;
        const char *window = (const char *)((uintptr_t)tv_readable(texts[i]) - 4);
        tv_two_words view = {0, 0};
        if (tv_can_peek(window, 16)) view = tv_load_two_words(window) & tv_load_two_words(tv_mask_for(4 + kept));
        else {
            char padded[16] = {0};
            memcpy(padded + 4, tv_readable(texts[i]), kept);
            view = tv_load_two_words(padded);
        }
        uint32_t length = (uint32_t)size;
        memcpy(views + 16 * i, &view, 16);
        memcpy(views + 16 * i, &length, 4);
        outside += size & -is_long;
    }
    return outside;
}

/* Copies the texts that do not fit to a buffer from `offset`, and zeros the `TV_WIDEST_PEEK` bytes after them. */
static inline void tv_finish_views(size_t n, char *views, const tv_ref *texts, char *buffer, size_t which, size_t offset) {
    size_t longest = 0;
    for (size_t i = 0; i < n; i++) {
        uint64_t size = texts[i].size, if_long = -(uint64_t)(size > TV_LONGEST_INLINE), place;
        longest |= size;
        if (longest < 32) tv_copy_loosely(buffer + offset, texts[i], 32);
        else tv_copy_loosely(buffer + offset, texts[i], TV_WIDEST_PEEK);
        memcpy(&place, views + 16 * i + 8, 8);
        place ^= (place ^ (which | (uint64_t)offset << 32)) & if_long;
        memcpy(views + 16 * i + 8, &place, 8);
        offset += size & if_long;
    }
    memset(buffer + offset, 0, TV_WIDEST_PEEK);
}

/* Tells which views have the length and the inline bytes of their fellows, which lie `stride` bytes apart.
 * Returns whether any fellow is long, so that a match may yet differ. */
TV_INLINE int tv_match_views(size_t n, uint8_t *restrict matches, const char *views, const char *others, size_t stride) {
    /* By length, a bit for each byte that tells. */
    static const uint16_t telling[] = {
        0xf, 0x1f, 0x3f, 0x7f, 0xff, 0x1ff, 0x3ff, 0x7ff, 0xfff, 0x1fff, 0x3fff, 0x7fff, 0xffff, 0xff,
    };
    uint32_t size, longest = 0;
    _Pragma("GCC unroll 4") for (size_t i = 0; i < n; i++) {
        tv_read_ahead(views + 16 * i);
        if (stride) tv_read_ahead(others + stride * i);
        memcpy(&size, others + stride * i, 4);
        longest = size > longest ? size : longest;
        uint32_t same = tv_top_bits(tv_load_sixteen(views + 16 * i) == tv_load_sixteen(others + stride * i));
        matches[i] = !(~same & telling[size <= TV_LONGEST_INLINE ? size : TV_LONGEST_INLINE + 1]);
    }
    return longest > TV_LONGEST_INLINE;
}

#endif
