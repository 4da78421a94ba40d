/* Loading runs whose elements are `stride` bytes apart, and neighbours of the next run's. */
#ifndef TYVAL_TRANSPOSING_H
#define TYVAL_TRANSPOSING_H

#include <string.h>

#include "abi.h"

typedef uint64_t tv_two_words __attribute__((vector_size(16), aligned(1)));

/* `count` runs of words, by squares of two. */
TV_INLINE void tv_transpose_words(char *buffer, const char *address, int count, ptrdiff_t length, ptrdiff_t stride) {
    for (ptrdiff_t next = 0; next < length; next += 2) {
        const ptrdiff_t i = next + 2 <= length ? next : length - 2;
        for (int run = 0; run < count; run += 2) {
            const char *square = address + i * stride + 8 * run;
            tv_two_words left = *(const tv_two_words *)square, right = *(const tv_two_words *)(square + stride);
            *(tv_two_words *)(buffer + 8 * (run * length + i)) = (tv_two_words){left[0], right[0]};
            *(tv_two_words *)(buffer + 8 * ((run + 1) * length + i)) = (tv_two_words){left[1], right[1]};
        }
    }
}

/* Returns how many runs it did, which may leave a few. */
TV_INLINE ptrdiff_t tv_load_transposed(char *buffer, const char *address, ptrdiff_t runs, ptrdiff_t length,
                                       ptrdiff_t stride, size_t size) {
    ptrdiff_t done = 0;
    if (size == 8 && length > 1) {
        for (; done + 8 <= runs; done += 8)
            tv_transpose_words(buffer + 8 * done * length, address + 8 * done, 8, length, stride);
        for (; done + 2 <= runs; done += 2)
            tv_transpose_words(buffer + 8 * done * length, address + 8 * done, 2, length, stride);
        return done;
    }
    for (; done + 4 <= runs; done += 4)
        for (ptrdiff_t i = 0; i < length; i++)
            for (ptrdiff_t run = done; run < done + 4; run++)
                memcpy(buffer + (run * length + i) * size, address + i * stride + run * size, size);
    return done;
}

#endif
