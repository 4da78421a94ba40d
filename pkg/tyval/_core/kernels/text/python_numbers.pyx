"""Kernels that read numbers as Python's `int` and `float` do: with underscores, and the digits of any script."""

from libc.math cimport INFINITY

from tyval._core.kernels.abi cimport (
    TV_FAIL_MEMORY, TV_FAIL_RANGE, TV_FAIL_VALUE, TV_INEXACT, TV_OK, TV_OVERFLOW, Context, Ref, tv_i64, tv_u8, tv_u32,
    tv_u128,
)
from tyval._core.kernels.elements cimport bad_value, new_value, trimmed
from tyval._core.kernels.text.ascii cimport tv_is_ascii
from tyval._core.kernels.text.code_points cimport after, code_point_at, code_point_size
from tyval._core.kernels.text.parsing cimport parse_any_float, store_integer
from tyval._core.kernels.text.unicode cimport decimal_value, is_space

cdef enum:
    NO_DIGIT = 99


cdef int in_ascii(Ref text, Ref *result, Context *context) noexcept nogil:
    """A copy with ASCII's digits and spaces for all others, and trimmed."""
    cdef char *out = new_value(context, result, text.size, 1)
    cdef tv_u32 point
    if out == NULL:
        return TV_FAIL_MEMORY
    while text.size:
        point = code_point_at(text.data)
        if point >= 0x80:
            point = c' ' if is_space(point) else c'0' + decimal_value(point) if decimal_value(point) >= 0 else c'?'
        out[0] = point
        out, text = out + 1, after(text, code_point_size(text.data[0]))
    result.size = out - result.data
    result[0] = trimmed(result[0])
    return TV_OK


cdef inline int digit_of(char byte) noexcept nogil:
    if <tv_u8>(byte - c'0') < 10:
        return byte - c'0'
    return (byte | 0x20) - c'a' + 10 if <tv_u8>((byte | 0x20) - c'a') < 26 else NO_DIGIT


cdef inline int base_named(Ref digits) noexcept nogil:
    """By a prefix such as `0x`; 0 if there is none."""
    cdef char letter = digits.data[1] | 0x20 if digits.size > 1 and digits.data[0] == c'0' else 0
    return 16 if letter == c'x' else 8 if letter == c'o' else 2 if letter == c'b' else 0


cdef int int_str(Ref text, tv_i64 base, tv_i64 *result, Context *context) noexcept nogil:
    if base and not 2 <= base <= 36:
        return bad_value(context, "the base must be 0, or from 2 to 36")
    if not tv_is_ascii(text) and in_ascii(text, &text, context):
        return TV_FAIL_MEMORY
    text = trimmed(text)
    cdef bint is_negative = text.size and text.data[0] == c'-'
    text = after(text, text.size and text.data[0] in b"+-")
    cdef int named = base_named(text)
    cdef bint must_be_zero = False
    if named and (base == 0 or base == named):
        base, text = named, after(text, 2 + (text.size > 2 and text.data[2] == c'_'))
    elif base == 0:
        base, must_be_zero = 10, text.size and text.data[0] == c'0'

    cdef tv_u128 magnitude = 0
    cdef Py_ssize_t i
    cdef bint follows_digit = False
    for i in range(text.size):
        if digit_of(text.data[i]) < base:
            magnitude, follows_digit = min(magnitude * base + digit_of(text.data[i]), <tv_u128>1 << 64), True
            continue
        follows_digit, was_digit = False, follows_digit
        if text.data[i] != c'_' or not was_digit:
            break
    if not follows_digit or (must_be_zero and magnitude):
        return bad_value(context, "expected the digits of a whole number")
    if store_integer(magnitude, is_negative, result, 8, True):
        return bad_value(context, "the number does not fit in i64")
    return TV_OK


cdef int without_underscores(Ref *text, Context *context) noexcept nogil:
    """Drops those between two digits, from a copy."""
    if in_ascii(text[0], text, context):
        return TV_FAIL_MEMORY
    cdef char *data = <char *>text.data
    cdef char before = 0
    cdef bint is_gap
    cdef Py_ssize_t i, size = 0
    for i in range(text.size):
        is_gap = data[i] == c'_' and digit_of(before) < 10 and i + 1 < text.size and digit_of(data[i + 1]) < 10
        before = data[size] = data[i]
        size += not is_gap
    text.size = size
    return TV_OK


cdef inline int float_str(Ref text, double *result, Context *context) noexcept nogil:
    cdef int failure = parse_any_float(text, False, result, context)
    if failure == TV_FAIL_VALUE:
        context.detail = NULL
        failure = without_underscores(&text, context) or parse_any_float(text, False, result, context)
    if failure != TV_FAIL_RANGE:
        return failure
    result[0] = -INFINITY if trimmed(text).data[0] == c'-' else INFINITY
    context.flags |= TV_OVERFLOW | TV_INEXACT
    return TV_OK


include "python_numbers_loops.pxi"
