/* Ruling a text out by three bytes that every match has, at fixed distances. Many places are tried at once. */
#ifndef TYVAL_CLUE_H
#define TYVAL_CLUE_H

#include "text/peeking.h"

enum { TV_PROBES = 3, TV_CLUE_PLACES = 48 };

/* The offsets rise from zero to at most `TV_WIDEST_PEEK - TV_CLUE_PLACES`. A byte of the text is compared once it has
 * the bits of `ignored` set, which makes the two cases of a letter alike. */
typedef struct {
    uint8_t offsets[TV_PROBES], bytes[TV_PROBES], ignored[TV_PROBES];
} tv_clue;

typedef uint8_t tv_octets __attribute__((vector_size(16)));

TV_INLINE tv_two_words tv_probe(tv_clue clue, int probe, const char *data) {
    tv_octets octets = (tv_octets)tv_load_two_words(data + clue.offsets[probe]);
    return (tv_two_words)((octets | clue.ignored[probe]) == clue.bytes[probe]);
}

/* Whether the clue starts at one of the first places. It reads `TV_WIDEST_PEEK` bytes. */
TV_INLINE int tv_clue_among(tv_clue clue, const char *data, ptrdiff_t places) {
    tv_two_words hits = {0, 0};
    for (int at = 0; at < TV_CLUE_PLACES; at += 16)
        hits |= tv_probe(clue, 0, data + at) & tv_probe(clue, 1, data + at) & tv_probe(clue, 2, data + at) &
                tv_load_two_words(tv_mask_for(places) + at);
    return (hits[0] | hits[1]) != 0;
}

TV_INLINE int tv_has_clue(tv_clue clue, tv_ref text) {
    const char *data = tv_readable(text);
    ptrdiff_t span = clue.offsets[TV_PROBES - 1], left = text.size;
    for (; left - span > TV_CLUE_PLACES; left -= TV_CLUE_PLACES, data += TV_CLUE_PLACES) {
        char copy[TV_WIDEST_PEEK] = {0};
        if (tv_clue_among(clue, left < TV_WIDEST_PEEK ? memcpy(copy, data, left) : data, TV_CLUE_PLACES)) return 1;
    }
    ptrdiff_t places = left > span ? left - span : 0;
    if (tv_can_peek(data, TV_WIDEST_PEEK)) return tv_clue_among(clue, data, places);
    char copy[TV_WIDEST_PEEK] = {0};
    return tv_clue_among(clue, memcpy(copy, data, left), places);
}

#endif
