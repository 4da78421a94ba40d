/* Reading a fixed number of bytes around a text, so that loops need no branch on its length.
 *
 * Memory is readable in whole pages, so a window that lies in one page with a byte of the text can be loaded.
 * What it holds beyond the text may be anything, and must reach no result. */
#ifndef TYVAL_PEEKING_H
#define TYVAL_PEEKING_H

#include <string.h>

#include "abi.h"

#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define TV_IS_SANITIZED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(__ARM_FEATURE_MEMORY_TAGGING)
#define TV_IS_SANITIZED
#endif

enum { TV_SMALLEST_PAGE = 4096, TV_WIDEST_PEEK = 64 };

/* Most texts in tables are no longer. */
enum { TV_LOOSE = 48 };

typedef uint64_t tv_two_words __attribute__((vector_size(16)));

/* Ones, then zeros. The bytes from `TV_WIDEST_PEEK - n` are a mask that keeps the first `n`. */
static const uint64_t tv_masks[2 * TV_WIDEST_PEEK / 8] __attribute__((aligned(128))) = {
    ~0ULL, ~0ULL, ~0ULL, ~0ULL, ~0ULL, ~0ULL, ~0ULL, ~0ULL,
};

TV_INLINE const char *tv_mask_for(size_t size) { return (const char *)tv_masks + TV_WIDEST_PEEK - size; }

/* The start of a text, or for an empty one, whose address may be anything, a place that can be read. */
TV_INLINE const char *tv_readable(tv_ref text) {
    uintptr_t spare = (uintptr_t)tv_mask_for(0);
    return (const char *)(spare ^ ((spare ^ (uintptr_t)text.data) & -(uintptr_t)(text.size != 0)));
}

/* Whether so many bytes from here lie in one page. */
TV_INLINE int tv_can_peek(const char *start, size_t width) {
#ifdef TV_IS_SANITIZED
    return 0;
#else
    return __builtin_expect((uintptr_t)start % TV_SMALLEST_PAGE <= TV_SMALLEST_PAGE - width, 1);
#endif
}

TV_INLINE tv_two_words tv_load_two_words(const char *data) {
    tv_two_words words;
    memcpy(&words, data, sizeof words);
    return words;
}

/* Whether `TV_LOOSE` bytes can be read from any byte of the text, which is not empty. */
TV_INLINE int tv_can_overrun(tv_ref text) { return text.size && tv_can_peek(text.data + text.size - 1, TV_LOOSE); }

/* Copies a text, and may write anything after it as far as `width` bytes from `out`. */
TV_INLINE void tv_copy_loosely(char *out, tv_ref text, size_t width) {
    const char *data = tv_readable(text);
    if (__builtin_expect((size_t)text.size <= width, 1) && tv_can_peek(data, width)) memcpy(out, data, width);
    else memcpy(out, data, text.size);
}

#endif
