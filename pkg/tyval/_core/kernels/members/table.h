/* A table of members, as `tables.pyx` fills it and `search.c` reads it.
 *
 * Every value has a 64-bit key. That of a number of up to 64 bits or of a short text is the value itself. That of
 * anything longer is a hash, so a match is confirmed on the bytes. The seeds are secret, so nobody can choose members
 * that crowd one bucket.
 */
#ifndef TYVAL_MEMBERS_TABLE_H
#define TYVAL_MEMBERS_TABLE_H

#include <string.h>

#include "abi.h"

enum { TV_LISTED, TV_BITMAP, TV_BUCKETS, TV_POSITIONS };
enum { TV_UNSIGNED_ITEMS, TV_SIGNED_ITEMS, TV_FLOAT_ITEMS, TV_TEXT_ITEMS };
enum { TV_BUCKET_SLOTS = 4, TV_LONGEST_IN_KEY = 7 };

/* The top byte of a text's key is its size, or that of a hash. */
#define TV_HASH_MARK (0xffULL << 56)
#define TV_NO_TEXT_KEY (0xfeULL << 56)

typedef struct {
    int form;
    uint64_t *words; /* the keys; the bits; or the buckets, each filled from the front and spilling into the next */
    uint64_t size;   /* how many keys; or the place of a bit that is never set */
    uint64_t last;   /* the last of a power of two of buckets */
    uint64_t lowest; /* the key of the first bit */
    uint64_t filler; /* of the empty slots: a member's key, or one that no value has */
    uint64_t seeds[3];
    const tv_ref *texts; /* the bytes of the members that are hashed */
    int32_t *owners;     /* for each slot, or in the place of each bit: the member's position, or -1 */
    ptrdiff_t longest;
    int item_kind, item_size; /* for a list's table, which `find_member` reads */
} tv_members;

TV_INLINE uint64_t tv_folded_product(uint64_t x, uint64_t y) {
    tv_u128 product = (tv_u128)x * y;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* A bucket is known by its first slot. */
TV_INLINE uint64_t tv_bucket_of(const tv_members *table, uint64_t key) {
    return tv_folded_product(key ^ table->seeds[0], table->seeds[1]) & table->last;
}

TV_INLINE uint64_t tv_next_bucket(const tv_members *table, uint64_t bucket) {
    return (bucket + TV_BUCKET_SLOTS) & table->last;
}

TV_INLINE uint64_t tv_bytes_at(const char *data, size_t count) {
    uint64_t word = 0;
    memcpy(&word, data, count);
    return word;
}

TV_INLINE uint64_t tv_short_key(tv_ref text) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    uint64_t size = (uint64_t)text.size;
    if (size >= 4) return size << 56 | tv_bytes_at(text.data, 4) | tv_bytes_at(text.data + size - 4, 4) >> 8 * (8 - size) << 32;
    return size ? size << 56 | bytes[0] | (uint64_t)bytes[size >> 1] << 8 | (uint64_t)bytes[size - 1] << 16 : 0;
}

TV_INLINE uint64_t tv_hashed_key(const tv_members *table, tv_ref text) {
    const char *at = text.data, *end = at + text.size;
    uint64_t state = table->seeds[1] * (uint64_t)text.size, seed = table->seeds[2];
    for (; end - at > 16; at += 16) state = tv_folded_product(tv_bytes_at(at, 8) ^ seed, tv_bytes_at(at + 8, 8) ^ state);
    at = text.size > 16 ? end - 16 : text.data;
    return tv_folded_product(tv_bytes_at(at, 8) ^ seed, tv_bytes_at(end - 8, 8) ^ state) | TV_HASH_MARK;
}

/* The two zeros are one. No member is a NaN, so none is found. */
TV_INLINE uint64_t tv_float_key(double x) {
    x += 0.0;
    return tv_bytes_at((const char *)&x, 8);
}

/* For a number of up to 64 bits, which may be unaligned. */
TV_INLINE uint64_t tv_item_key(const char *item, int kind, int size) {
    uint64_t word = size == 8 ? tv_bytes_at(item, 8) : size == 4 ? tv_bytes_at(item, 4)
                  : size == 2 ? tv_bytes_at(item, 2) : tv_bytes_at(item, 1);
    if (kind == TV_SIGNED_ITEMS) return (uint64_t)((int64_t)(word << (64 - 8 * size)) >> (64 - 8 * size));
    if (kind == TV_UNSIGNED_ITEMS) return word;
    union { uint64_t word; double wide; float single; } bits = {word};
    return tv_float_key(size == 8 ? bits.wide : bits.single);
}

/* Whether a 128-bit integer is small enough to be its own key. Any other is hashed as its 16 bytes. */
TV_INLINE int tv_is_own_key(tv_u128 wide) { return !((wide + ((tv_u128)1 << 55)) >> 56); }
TV_INLINE uint64_t tv_own_key(tv_u128 wide) { return (uint64_t)wide & ~TV_HASH_MARK; }

TV_INLINE int tv_same_long_text(tv_ref left, tv_ref right) {
    ptrdiff_t size = left.size;
    if (size != right.size) return 0;
    if (size > 16) return !memcmp(left.data, right.data, (size_t)size);
    return (tv_bytes_at(left.data, 8) == tv_bytes_at(right.data, 8))
         & (tv_bytes_at(left.data + size - 8, 8) == tv_bytes_at(right.data + size - 8, 8));
}

#endif
