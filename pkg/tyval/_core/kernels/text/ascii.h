/* Text sixteen bytes at a time. */
#ifndef TYVAL_ASCII_H
#define TYVAL_ASCII_H

#include "peeking.h"

typedef int8_t tv_sixteen __attribute__((vector_size(16)));

TV_INLINE tv_sixteen tv_load_sixteen(const char *data) { return (tv_sixteen)tv_load_two_words(data); }

/* The top bit of each byte. */
TV_INLINE uint64_t tv_top_bits(tv_sixteen bytes) {
#ifdef __SSE2__
    return (uint32_t)__builtin_ia32_pmovmskb128((char __attribute__((vector_size(16))))bytes);
#else
    tv_two_words tops = (tv_two_words)bytes & 0x8080808080808080;
    return tops[0] * 0x0002040810204081 >> 56 | tops[1] * 0x0002040810204081 >> 56 << 8;
#endif
}

TV_INLINE int tv_are_zeros(tv_two_words words) {
#ifdef __SSE2__
    return tv_top_bits((tv_sixteen)words == 0) == 0xffff;
#else
    return !(words[0] | words[1]);
#endif
}

/* Up to sixteen bytes, padded with zeros. */
TV_INLINE tv_sixteen tv_peek(tv_ref text) {
    const char *data = tv_readable(text);
    if (tv_can_peek(data, 16)) return tv_load_sixteen(data) & tv_load_sixteen(tv_mask_for(text.size));
    char padded[16] = {0};
    memcpy(padded, data, text.size);
    return tv_load_sixteen(padded);
}

/* Whether the block's texts have all been short so far. Unlike the size of each, that can be foreseen. */
TV_INLINE int tv_stays_short(size_t size, size_t *sizes) { return (*sizes |= size) < 16; }

TV_INLINE int tv_is_ascii_within(tv_ref text, size_t width) {
    if (__builtin_expect((size_t)text.size - 1 >= width, 0) || !tv_can_peek(text.data, width)) return 0;
    tv_sixteen seen = {0};
    _Pragma("GCC unroll 3") for (size_t at = 0; at < width; at += 16) {
        seen |= tv_load_sixteen(text.data + at) & tv_load_sixteen(tv_mask_for(text.size) + at);
    }
    return __builtin_expect(!tv_top_bits(seen), 1);
}

/* False too for a text of which that cannot be told at a glance. */
TV_INLINE int tv_is_short_ascii(tv_ref text, size_t *sizes) {
    return tv_stays_short(text.size, sizes) ? tv_is_ascii_within(text, 16) : tv_is_ascii_within(text, TV_LOOSE);
}

TV_INLINE tv_sixteen tv_flip_letters(tv_sixteen bytes, char first) {
    return bytes ^ ((bytes >= (int8_t)first) & (bytes < (int8_t)(first + 26)) & 0x20);
}

/* Changes the case of the 26 letters from `first`, and tells whether all is ASCII. `out` has `TV_LOOSE` to spare. */
TV_INLINE int tv_change_ascii_case(char *out, tv_ref text, char first, size_t *sizes) {
    tv_sixteen seen = {0}, bytes;
    if (!tv_stays_short(text.size, sizes) && tv_is_ascii_within(text, TV_LOOSE)) {
        _Pragma("GCC unroll 3") for (int at = 0; at < TV_LOOSE; at += 16) {
            bytes = tv_flip_letters(tv_load_sixteen(text.data + at), first);
            memcpy(out + at, &bytes, 16);
        }
        return 1;
    }
    for (; text.size > 16; text.data += 16, text.size -= 16, out += 16) {
        seen |= bytes = tv_load_sixteen(text.data);
        bytes = tv_flip_letters(bytes, first);
        memcpy(out, &bytes, 16);
    }
    seen |= bytes = tv_peek(text);
    bytes = tv_flip_letters(bytes, first);
    memcpy(out, &bytes, 16);
    return !tv_top_bits(seen);
}

/* Whether two texts have one size, and the same first sixteen bytes. */
TV_INLINE int tv_start_alike(tv_ref left, tv_ref right) {
    int is_as_long = left.size == right.size;
    left.size = right.size = (right.size < 16 ? right.size : 16) & -(ptrdiff_t)is_as_long;
    return is_as_long & tv_are_zeros((tv_two_words)(tv_peek(left) ^ tv_peek(right)));
}

/* The first eight bytes, padded with zeros, as a number that sorts as they do. */
TV_INLINE uint64_t tv_sorting_head(tv_ref text) {
    text.size = text.size < 8 ? text.size : 8;
    return __builtin_bswap64(((tv_two_words)tv_peek(text))[0]);
}

/* A bit for each of the `TV_LOOSE` places from `data` that has the first and the last byte of `part` where they belong. */
TV_INLINE uint64_t tv_likely_places(const char *data, tv_ref part) {
    uint64_t places = 0;
    _Pragma("GCC unroll 3") for (int at = 0; at < TV_LOOSE; at += 16) {
        tv_sixteen starts = tv_load_sixteen(data + at) == (int8_t)part.data[0];
        tv_sixteen ends = tv_load_sixteen(data + at + part.size - 1) == (int8_t)part.data[part.size - 1];
        places |= tv_top_bits(starts & ends) << at;
    }
    return places;
}

/* A bit for each of the `TV_LOOSE` bytes from `data` that is ASCII, and white space to Python. */
TV_INLINE uint64_t tv_space_places(const char *data) {
    uint64_t places = 0;
    _Pragma("GCC unroll 3") for (int at = 0; at < TV_LOOSE; at += 16) {
        tv_sixteen bytes = tv_load_sixteen(data + at);
        places |= tv_top_bits(((bytes >= '\t') & (bytes <= '\r')) | ((bytes >= 0x1c) & (bytes <= ' '))) << at;
    }
    return places;
}

TV_INLINE int tv_is_ascii(tv_ref text) {
    tv_sixteen seen = {0};
    for (; text.size > 16; text.data += 16, text.size -= 16) seen |= tv_load_sixteen(text.data);
    return !tv_top_bits(seen | tv_peek(text));
}

#endif
