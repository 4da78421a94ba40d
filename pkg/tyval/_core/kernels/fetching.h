/* A block is too short for the processor to learn to fetch ahead, so the kernels that stream columns ask for it. */
#ifndef TYVAL_FETCHING_H
#define TYVAL_FETCHING_H

#include "abi.h"

/* For the stretch that lies a page beyond this one. */
TV_INLINE void tv_fetch_ahead(const void *start, size_t size) {
    for (size_t at = 0; at < size; at += 64) __builtin_prefetch((const void *)((uintptr_t)start + 4096 + at));
}

#if defined(__AVX2__)
enum { TV_VECTOR_BYTES = 32 };
#else
enum { TV_VECTOR_BYTES = 16 };
#endif

/* Words in a loop that fetches ahead, which the compiler would not keep in a vector from one turn to the next. */
typedef uint64_t tv_words __attribute__((vector_size(TV_VECTOR_BYTES), aligned(8)));
enum { TV_WORDS = TV_VECTOR_BYTES / 8 };

TV_INLINE uint64_t tv_union_of(tv_words words) {
    uint64_t all = 0;
    for (int k = 0; k < TV_WORDS; k++) all |= words[k];
    return all;
}

#endif
