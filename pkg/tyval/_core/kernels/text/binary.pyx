"""Kernels between bytes and numbers, vecs, hexadecimal and Base64."""

from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport (
    TV_FAIL_MEMORY, TV_FAIL_RANGE, TV_OK, Context, Ref, tv_bool, tv_u8, tv_u32, tv_u64, tv_u128,
)
from tyval._core.kernels.elements cimport (
    Options, bad_value, fail, load_word, new_value, store_word, swap_bytes, trimmed, view,
)

cdef enum:
    NOT_A_DIGIT = 0xff

cdef const char *HEX_DIGITS = "0123456789abcdef"
cdef const char *BASE64_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
cdef tv_u8[256] hex_values, base64_values


cdef void index_digits(tv_u8 *values, bytes digits):
    for value, digit in enumerate(digits):
        values[digit] = value


memset(hex_values, NOT_A_DIGIT, 256)
memset(base64_values, NOT_A_DIGIT, 256)
index_digits(hex_values, HEX_DIGITS)
index_digits(hex_values, (<bytes>HEX_DIGITS).upper())
index_digits(base64_values, BASE64_DIGITS)


cdef inline int code_to_bytes(
    tv_u128 code, Ref *result, Py_ssize_t size, const Options *options, Context *context
) noexcept nogil:
    cdef char *out = new_value(context, result, size, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    if size <= 4:
        code &= (1ULL << options.source.bits) - 1
    memcpy(out, &code, size)
    return TV_OK


cdef inline int bytes_to_code(
    Ref data, void *result, Py_ssize_t size, const Options *options, Context *context
) noexcept nogil:
    cdef tv_u64 code = 0
    if data.size != size:
        return bad_value(context, "the number of bytes is not the size of the type")
    if size <= 4:
        memcpy(&code, data.data, size)
        if code >> options.target.bits:
            return fail(context, TV_FAIL_RANGE, "a bit is set beyond the width of the type")
    memcpy(result, data.data, size)
    return TV_OK


cdef inline int bytes_to_code_bool(Ref data, tv_bool *result, Context *context) noexcept nogil:
    if data.size != 1:
        return bad_value(context, "a bool is one byte")
    result[0] = data.data[0] != 0
    return TV_OK


cdef inline Ref vec_to_bytes(Ref vec, Py_ssize_t size) noexcept nogil:
    return view(vec.data, vec.size * size)


cdef inline int bytes_to_vec(Ref data, Ref *result, Py_ssize_t size, Context *context) noexcept nogil:
    if data.size % size:
        return bad_value(context, "the number of bytes is not a multiple of the size of an element")
    result[0] = view(data.data, data.size // size)
    return TV_OK


cdef inline int pack_u64_be(tv_u64 value, Ref *result, Context *context) noexcept nogil:
    cdef char *out = new_value(context, result, 8, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    store_word(out, swap_bytes(value))
    return TV_OK


cdef inline int unpack_u64_be(Ref data, tv_u64 *result, Context *context) noexcept nogil:
    if data.size != 8:
        return bad_value(context, "expected exactly 8 bytes")
    result[0] = swap_bytes(load_word(data.data))
    return TV_OK


cdef inline int hex_encode(Ref data, Ref *result, Context *context) noexcept nogil:
    cdef Py_ssize_t i
    cdef char *out = new_value(context, result, 2 * data.size, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    for i in range(data.size):
        out[2 * i] = HEX_DIGITS[<tv_u8>data.data[i] >> 4]
        out[2 * i + 1] = HEX_DIGITS[data.data[i] & 15]
    return TV_OK


cdef inline int hex_decode(Ref text, Ref *result, Context *context) noexcept nogil:
    text = trimmed(text)
    cdef Py_ssize_t i
    cdef tv_u8 high, low, seen = 0
    cdef char *out = new_value(context, result, text.size // 2, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    for i in range(text.size // 2):
        high = hex_values[<tv_u8>text.data[2 * i]]
        low = hex_values[<tv_u8>text.data[2 * i + 1]]
        seen |= high | low
        out[i] = <char>(high << 4 | low)
    if text.size % 2 or seen == NOT_A_DIGIT:
        return bad_value(context, "expected pairs of hexadecimal digits")
    return TV_OK


cdef inline void encode_group(char *out, const tv_u8 *octets, Py_ssize_t count) noexcept nogil:
    """Four digits for one to three bytes."""
    cdef tv_u32 group = octets[0] << 16 | (octets[1] << 8 if count > 1 else 0) | (octets[2] if count > 2 else 0)
    out[0] = BASE64_DIGITS[group >> 18]
    out[1] = BASE64_DIGITS[group >> 12 & 63]
    out[2] = BASE64_DIGITS[group >> 6 & 63] if count > 1 else c'='
    out[3] = BASE64_DIGITS[group & 63] if count > 2 else c'='


cdef inline int base64_encode(Ref data, Ref *result, Context *context) noexcept nogil:
    cdef Py_ssize_t groups = data.size // 3, i
    cdef const tv_u8 *octets = <const tv_u8 *>data.data
    cdef char *out = new_value(context, result, (data.size + 2) // 3 * 4, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    for i in range(groups):
        encode_group(out + 4 * i, octets + 3 * i, 3)
    if data.size % 3:
        encode_group(out + 4 * groups, octets + 3 * groups, data.size % 3)
    return TV_OK


cdef inline int base64_decode(Ref text, Ref *result, Context *context) noexcept nogil:
    cdef Py_ssize_t digits = text.size, i
    while digits and digits > text.size - 2 and text.data[digits - 1] == c'=':
        digits -= 1
    cdef char *out = new_value(context, result, digits * 3 // 4, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    cdef tv_u32 pending = 0, pending_bits = 0
    cdef tv_u8 value, seen = 0
    for i in range(digits):
        value = base64_values[<tv_u8>text.data[i]]
        seen |= value
        pending = pending << 6 | value
        pending_bits += 6
        if pending_bits >= 8:
            pending_bits -= 8
            out[0] = <char>(pending >> pending_bits)
            out += 1
    if text.size % 4 or seen == NOT_A_DIGIT:
        return bad_value(context, "expected standard, padded Base64")
    return TV_OK


include "binary_loops.pxi"
