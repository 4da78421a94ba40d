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

/* Up to sixteen bytes, padded with zeros. */
TV_INLINE tv_sixteen tv_peek(tv_ref text) {
    const char *data = tv_readable(text);
    if (tv_can_peek(data, 16)) return tv_load_sixteen(data) & tv_load_sixteen(tv_mask_for(text.size));
    char padded[16] = {0};
    memcpy(padded, data, text.size);
    return tv_load_sixteen(padded);
}

TV_INLINE tv_sixteen tv_flip_letters(tv_sixteen bytes, char first) {
    return bytes ^ ((bytes >= (int8_t)first) & (bytes < (int8_t)(first + 26)) & 0x20);
}

/* Changes the case of the 26 letters from `first`, and tells whether all is ASCII. `out` has 16 bytes to spare. */
TV_INLINE int tv_change_ascii_case(char *out, tv_ref text, char first) {
    tv_sixteen seen = {0}, bytes;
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

TV_INLINE int tv_is_ascii(tv_ref text) {
    tv_sixteen seen = {0};
    for (; text.size > 16; text.data += 16, text.size -= 16) seen |= tv_load_sixteen(text.data);
    return !tv_top_bits(seen | tv_peek(text));
}

#endif
