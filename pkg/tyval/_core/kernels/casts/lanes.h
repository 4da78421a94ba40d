/* Vectors of unsigned lanes, as wide as the CPU level allows. Define LANE_BITS as 32 or 64 first.
 * Arithmetic uses the compiler's vector operators; this file adds what they lack or do badly. */
#ifndef TYVAL_CASTS_LANES_H
#define TYVAL_CASTS_LANES_H

#include "plan.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#elif defined(__SSE2__) && LANE_BITS == 64
#define VECTOR_BYTES 8 /* SSE2 can neither compare such lanes nor shift each by its own count */
#else
#define VECTOR_BYTES 16
#endif

#if VECTOR_BYTES > 16
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

#if LANE_BITS == 32
typedef uint32_t lane;
typedef int32_t signed_lane;
#define BY_WIDTH(for_32, for_64) for_32
#else
typedef uint64_t lane;
typedef int64_t signed_lane;
#define BY_WIDTH(for_32, for_64) for_64
#endif

enum { LANE_COUNT = VECTOR_BYTES / sizeof(lane) };
#define TOP_BIT ((lane)1 << (LANE_BITS - 1))

typedef lane lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef signed_lane signed_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t word_lanes __attribute__((vector_size(VECTOR_BYTES)));

/* LANE_COUNT elements in memory, at any address. */
#define PACKED(type) type __attribute__((vector_size(LANE_COUNT * sizeof(type)), aligned(1)))
typedef PACKED(uint8_t) packed_u8;
typedef PACKED(uint16_t) packed_u16;
typedef PACKED(uint32_t) packed_u32;
typedef PACKED(lane) packed_lanes;

TV_INLINE lanes splat(lane value) { return (lanes){0} + value; }

/* A lane_mask has a truth value for each lane, and combines with &, | and ~.
 * `above` compares any lanes; `less` is cheaper, for lanes without their top bit.
 * `min_small` and `max_small` are for lanes under 2^31. Shifts by LANE_BITS or more give 0. */
#if VECTOR_BYTES == 64

#define WIDE(name) BY_WIDTH(_mm512_##name##32, _mm512_##name##64)
#define WIDE_TEST(name) BY_WIDTH(_mm512_##name##32_mask, _mm512_##name##64_mask)
typedef BY_WIDTH(__mmask16, __mmask8) lane_mask;

TV_INLINE lane_mask above(lanes a, lanes b) { return WIDE_TEST(cmpgt_epu)((__m512i)a, (__m512i)b); }
TV_INLINE lane_mask less(lanes a, lanes b) { return above(b, a); }
TV_INLINE lane_mask equal(lanes a, lanes b) { return WIDE_TEST(cmpeq_epi)((__m512i)a, (__m512i)b); }
TV_INLINE lane_mask nonzero(lanes a) { return WIDE_TEST(test_epi)((__m512i)a, (__m512i)a); }
TV_INLINE bool any(lane_mask mask) { return mask != 0; }
TV_INLINE lanes choose(lane_mask mask, lanes yes, lanes no) {
    return (lanes)WIDE(mask_mov_epi)((__m512i)no, mask, (__m512i)yes);
}
TV_INLINE lanes only(lane_mask mask, lanes a) { return (lanes)WIDE(maskz_mov_epi)(mask, (__m512i)a); }
TV_INLINE lanes increment(lane_mask mask, lanes a) {
    return (lanes)WIDE(mask_add_epi)((__m512i)a, mask, (__m512i)a, (__m512i)splat(1));
}
TV_INLINE lanes min_small(lanes a, lanes b) { return (lanes)WIDE(min_epu)((__m512i)a, (__m512i)b); }
TV_INLINE lanes max_small(lanes a, lanes b) { return (lanes)WIDE(max_epu)((__m512i)a, (__m512i)b); }
TV_INLINE lanes shift_left(lanes a, lanes count) { return (lanes)WIDE(sllv_epi)((__m512i)a, (__m512i)count); }
TV_INLINE lanes shift_right(lanes a, lanes count) { return (lanes)WIDE(srlv_epi)((__m512i)a, (__m512i)count); }

#else

typedef lanes lane_mask;

TV_INLINE lane_mask less(lanes a, lanes b) { return (lanes)((signed_lanes)a < (signed_lanes)b); }
TV_INLINE lane_mask above(lanes a, lanes b) { return less(b ^ TOP_BIT, a ^ TOP_BIT); }
TV_INLINE lane_mask equal(lanes a, lanes b) { return (lanes)(a == b); }
TV_INLINE lane_mask nonzero(lanes a) { return ~equal(a, splat(0)); }
TV_INLINE lanes only(lane_mask mask, lanes a) { return mask & a; }
TV_INLINE lanes increment(lane_mask mask, lanes a) { return a - mask; }

#if VECTOR_BYTES == 32

#define WIDE(name) BY_WIDTH(_mm256_##name##32, _mm256_##name##64)
TV_INLINE bool any(lane_mask mask) { return _mm256_movemask_epi8((__m256i)mask) != 0; }
TV_INLINE lanes choose(lane_mask mask, lanes yes, lanes no) {
    return (lanes)_mm256_blendv_epi8((__m256i)no, (__m256i)yes, (__m256i)mask);
}
TV_INLINE lanes min_small(lanes a, lanes b) { return (lanes)_mm256_min_epi32((__m256i)a, (__m256i)b); }
TV_INLINE lanes max_small(lanes a, lanes b) { return (lanes)_mm256_max_epi32((__m256i)a, (__m256i)b); }
TV_INLINE lanes shift_left(lanes a, lanes count) { return (lanes)WIDE(sllv_epi)((__m256i)a, (__m256i)count); }
TV_INLINE lanes shift_right(lanes a, lanes count) { return (lanes)WIDE(srlv_epi)((__m256i)a, (__m256i)count); }

#else

TV_INLINE bool any(lane_mask mask) {
#if VECTOR_BYTES == 8
    return mask[0] != 0;
#elif defined(__SSE2__)
    return _mm_movemask_epi8((__m128i)mask) != 0;
#else
    typedef uint64_t halves __attribute__((vector_size(16)));
    return (((halves)mask)[0] | ((halves)mask)[1]) != 0;
#endif
}
TV_INLINE lanes choose(lane_mask mask, lanes yes, lanes no) { return (mask & yes) | (~mask & no); }
TV_INLINE lane_mask less_small(lanes a, lanes b) { return (lanes)((signed_lanes)(a - b) >> (LANE_BITS - 1)); }
TV_INLINE lanes min_small(lanes a, lanes b) { return choose(less_small(a, b), a, b); }
TV_INLINE lanes max_small(lanes a, lanes b) { return choose(less_small(a, b), b, a); }
TV_INLINE lane_mask can_shift_by(lanes count) { return (lanes)((count & -(lane)LANE_BITS) == 0); }
TV_INLINE lanes shift_left(lanes a, lanes count) { return only(can_shift_by(count), a << (count & (LANE_BITS - 1))); }
TV_INLINE lanes shift_right(lanes a, lanes count) { return only(can_shift_by(count), a >> (count & (LANE_BITS - 1))); }

#endif
#endif

/* For any lanes without their top bit. `max_leading` also needs the low half of a 64-bit lane to be zero. */
#define max_leading max_small
#if VECTOR_BYTES == 32 && LANE_BITS == 64
TV_INLINE lanes min_magnitude(lanes a, lanes b) { return choose(less(a, b), a, b); }
TV_INLINE lanes max_magnitude(lanes a, lanes b) { return choose(less(a, b), b, a); }
#else
#define min_magnitude min_small
#define max_magnitude max_small
#endif

/* For a count that is the same in every lane, and less than LANE_BITS. */
TV_INLINE lanes shift_all_right(lanes a, lanes count) {
    return VECTOR_BYTES > 16 ? shift_right(a, count) : a >> count[0];
}

/* All ones in the lanes whose top bit is set. */
TV_INLINE lanes spread_sign(lanes a) { return (lanes)((signed_lanes)a >> (LANE_BITS - 1)); }

TV_INLINE lane union_of(lanes a) {
    lane all = 0;
    for (int i = 0; i < LANE_COUNT; i++) all |= a[i];
    return all;
}

/* Reads the elements of `size` bytes from `index` on, one to a lane. */
TV_INLINE lanes load_lanes(const void *elements, size_t index, size_t size) {
    const void *address = (const char *)elements + index * size;
    if (size == sizeof(lane)) return *(const packed_lanes *)address;
#if VECTOR_BYTES > 16
    __m128i bytes = _mm_setzero_si128();
    if (size == 1) return memcpy(&bytes, address, LANE_COUNT), (lanes)WIDE(cvtepu8_epi)(bytes);
#if LANE_BITS == 32 && VECTOR_BYTES == 64
    if (size == 2) return (lanes)_mm512_cvtepu16_epi32(_mm256_loadu_si256(address));
#elif LANE_BITS == 32
    if (size == 2) return (lanes)_mm256_cvtepu16_epi32(_mm_loadu_si128(address));
#endif
#endif
    if (size == 1) return __builtin_convertvector(*(const packed_u8 *)address, lanes);
    if (size == 2) return __builtin_convertvector(*(const packed_u16 *)address, lanes);
    return __builtin_convertvector(*(const packed_u32 *)address, lanes);
}

/* Writes the low `size` bytes of each lane. */
TV_INLINE void store_lanes(void *elements, size_t index, size_t size, lanes values) {
    void *address = (char *)elements + index * size;
    if (size == sizeof(lane)) {
        *(packed_lanes *)address = values;
        return;
    }
#if VECTOR_BYTES == 64
    __m512i wide = (__m512i)values;
    if (size == 1) {
        __m128i bytes = BY_WIDTH(_mm512_cvtepi32_epi8, _mm512_cvtepi64_epi8)(wide);
        memcpy(address, &bytes, LANE_COUNT);
    } else if (size == 2) {
        *(packed_u16 *)address = (packed_u16)BY_WIDTH(_mm512_cvtepi32_epi16, _mm512_cvtepi64_epi16)(wide);
    } else {
        _mm256_storeu_si256(address, _mm512_cvtepi64_epi32(wide));
    }
#elif VECTOR_BYTES == 32
    /* Each half gathers its own bytes into their final places, and has zeros elsewhere. */
    typedef uint8_t byte_lanes __attribute__((vector_size(32)));
    const byte_lanes place = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
                              0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const byte_lanes first_byte = (byte_lanes)_mm256_set_m128i(_mm_set1_epi8(16), _mm_setzero_si128());
    byte_lanes origin = place / (uint8_t)size * (uint8_t)sizeof(lane) + place % (uint8_t)size - first_byte;
    __m256i halves = _mm256_shuffle_epi8((__m256i)values, (__m256i)(origin | (byte_lanes)(origin > 15)));
    __m128i packed = _mm256_castsi256_si128(halves) | _mm256_extracti128_si256(halves, 1);
    memcpy(address, &packed, LANE_COUNT * size);
#else
    if (size == 1) *(packed_u8 *)address = __builtin_convertvector(values, packed_u8);
    else if (size == 2) *(packed_u16 *)address = __builtin_convertvector(values, packed_u16);
    else *(packed_u32 *)address = __builtin_convertvector(values, packed_u32);
#endif
}

#endif
