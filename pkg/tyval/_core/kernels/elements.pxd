# What the element functions for text, bytes, JSON and vecs share. Words are little-endian.

from libc.string cimport memcmp, memcpy

from tyval._core.kernels.abi cimport TV_FAIL_VALUE, Bound, Context, Format, Reducer, Ref, tv_u8, tv_u32, tv_u64
from tyval._core.values.arena cimport allocate, spend


cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(tv_u64 nonzero)
    int trailing_zeros "__builtin_ctzll"(tv_u64 nonzero)
    tv_u64 swap_bytes "__builtin_bswap64"(tv_u64 word)


# The parameters of a kernel. Each kernel reads only those that it needs.
cdef struct Options:
    Format source, target  # of the numbers at the two ends of the whole adapter
    Bound cast  # for the elements of a vec
    const Reducer *reducer
    bint to_odd  # a cast to a narrower float follows, and the two must round only once
    bint refuse_fraction


# Functions that hold the GIL fail by raising. The block loop turns the exception into a failure.
cdef int refuse(int failure, const char *detail) except -1
cdef int failure_of(object error, Context *context) noexcept


cdef inline int require(int failure) except -1:
    return refuse(failure, NULL) if failure else 0


cdef inline int pay(Context *context, double work) except -1:
    return require(spend(context, work))


cdef inline int fail(Context *context, int failure, const char *detail) noexcept nogil:
    context.detail = detail
    return failure


cdef inline int bad_value(Context *context, const char *detail) noexcept nogil:
    return fail(context, TV_FAIL_VALUE, detail)


cdef inline Ref view(const char *data, Py_ssize_t size) noexcept nogil:
    cdef Ref made
    made.data = data
    made.size = size
    return made


cdef inline char *new_value(Context *context, Ref *result, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """Makes `result` a value of `count` unwritten items of `size` bytes. NULL if there is no room."""
    cdef char *data = allocate(context, count * size)
    result.data = data
    result.size = count
    return data


cdef inline tv_u64 each_byte(tv_u8 byte) noexcept nogil:
    return 0x0101010101010101ULL * byte


cdef inline tv_u64 load_word(const char *data) noexcept nogil:
    cdef tv_u64 word = 0
    memcpy(&word, data, 8)
    return word


cdef inline tv_u64 load_half(const char *data) noexcept nogil:
    cdef tv_u32 half = 0
    memcpy(&half, data, 4)
    return half


cdef inline tv_u64 load_short(const char *data, Py_ssize_t size) noexcept nogil:
    """Up to eight bytes, padded with zeros. Loads overlap, so that none reads past the end."""
    cdef const tv_u8 *octets = <const tv_u8 *>data
    if size >= 4:
        return load_half(data) | load_half(data + size - 4) << 8 * (size - 4)
    if size == 0:
        return 0
    return octets[0] | <tv_u64>octets[size >> 1] << 8 * (size >> 1) | <tv_u64>octets[size - 1] << 8 * (size - 1)


cdef inline void store_word(char *data, tv_u64 word) noexcept nogil:
    memcpy(data, &word, 8)


cdef inline char *append(char *out, const char *data, Py_ssize_t size) noexcept nogil:
    """Copies, and returns the end of the copy. Most values are too short to repay a call of memcpy."""
    if size > 16:
        memcpy(out, data, size)
    elif size >= 8:
        memcpy(out, data, 8)
        memcpy(out + size - 8, data + size - 8, 8)
    elif size >= 4:
        memcpy(out, data, 4)
        memcpy(out + size - 4, data + size - 4, 4)
    elif size:
        out[0] = data[0]
        out[size >> 1] = data[size >> 1]
        out[size - 1] = data[size - 1]
    return out + size


cdef inline bint same_bytes(const char *left, const char *right, Py_ssize_t size) noexcept nogil:
    if size <= 8:
        return load_short(left, size) == load_short(right, size)
    if load_word(left) != load_word(right):
        return False
    if size <= 16:
        return load_word(left + size - 8) == load_word(right + size - 8)
    return memcmp(left, right, size) == 0


cdef inline bint is_ascii_space(char byte) noexcept nogil:
    return byte == c' ' or c'\t' <= byte <= c'\r'


cdef inline Ref trimmed(Ref text) noexcept nogil:
    while text.size and is_ascii_space(text.data[text.size - 1]):
        text.size -= 1
    while text.size and is_ascii_space(text.data[0]):
        text.data += 1
        text.size -= 1
    return text
