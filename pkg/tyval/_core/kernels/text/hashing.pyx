"""The hash of text and bytes: XXH64 with a seed of zero. Users store these numbers, so they must never change."""

from tyval._core.kernels.abi cimport Ref, tv_u8, tv_u64
from tyval._core.kernels.elements cimport load_half, load_word

cdef extern from *:
    const tv_u64 PRIME_1 "0x9e3779b185ebca87ULL"
    const tv_u64 PRIME_2 "0xc2b2ae3d27d4eb4fULL"
    const tv_u64 PRIME_3 "0x165667b19e3779f9ULL"
    const tv_u64 PRIME_4 "0x85ebca77c2b2ae63ULL"
    const tv_u64 PRIME_5 "0x27d4eb2f165667c5ULL"


cdef inline tv_u64 rotated(tv_u64 word, int count) noexcept nogil:
    return word << count | word >> (64 - count)


cdef inline tv_u64 absorbed(tv_u64 state, tv_u64 word) noexcept nogil:
    return rotated(state + word * PRIME_2, 31) * PRIME_1


cdef tv_u64 of_stripes(const char *data, Py_ssize_t count) noexcept nogil:
    cdef tv_u64[4] lanes = [PRIME_1 + PRIME_2, PRIME_2, 0, -PRIME_1]
    cdef Py_ssize_t stripe, lane
    for stripe in range(count):
        for lane in range(4):
            lanes[lane] = absorbed(lanes[lane], load_word(data + 32 * stripe + 8 * lane))
    cdef tv_u64 state = rotated(lanes[0], 1) + rotated(lanes[1], 7) + rotated(lanes[2], 12) + rotated(lanes[3], 18)
    for lane in range(4):
        state = (state ^ absorbed(0, lanes[lane])) * PRIME_1 + PRIME_4
    return state


cdef inline tv_u64 hash_bytes(Ref data) noexcept nogil:
    cdef Py_ssize_t at = data.size & ~31
    cdef tv_u64 state = (of_stripes(data.data, at // 32) if at else PRIME_5) + data.size
    while at + 8 <= data.size:
        state = rotated(state ^ absorbed(0, load_word(data.data + at)), 27) * PRIME_1 + PRIME_4
        at += 8
    if at + 4 <= data.size:
        state = rotated(state ^ load_half(data.data + at) * PRIME_1, 23) * PRIME_2 + PRIME_3
        at += 4
    while at < data.size:
        state = rotated(state ^ <tv_u8>data.data[at] * PRIME_5, 11) * PRIME_1
        at += 1
    state = (state ^ state >> 33) * PRIME_2
    state = (state ^ state >> 29) * PRIME_3
    return state ^ state >> 32


cdef inline tv_u64 hash_str(Ref text) noexcept nogil:
    return hash_bytes(text)


include "hashing_loops.pxi"
