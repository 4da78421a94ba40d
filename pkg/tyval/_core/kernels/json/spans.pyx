"""Kernels on the members that `scanner.c` has found in JSON text. None needs the GIL.

A *span* is the text of one value, which has been checked. It is empty for `null` and for a missing member.
These kernels give no errors of their own: they decline a row, and the scalar loop then does it on Python's objects.
"""

from libc.math cimport fabs, trunc
from libc.stdint cimport int64_t
from libc.string cimport memchr

from tyval._core.kernels.abi cimport (
    TV_FAIL_MEMORY, TV_FAIL_VALUE, TV_INEXACT, TV_OK, Context, Ref, tv_bool, tv_i64, tv_i128, tv_u64, tv_u128,
)
from tyval._core.kernels.elements cimport new_value, view
from tyval._core.kernels.json.json cimport key_of_float
from tyval._core.kernels.text.numerals cimport NUMERAL_ROOM, write_f64
from tyval._core.kernels.text.parsing cimport parse_any_float, store_integer
from tyval._core.values.arena cimport spend


cdef extern from "json/escapes.h" nogil:
    Py_ssize_t tv_unescape(const char *at, const char *end, char *out)
    bint tv_is_digit(char byte)

cdef enum:
    DECLINED = TV_FAIL_VALUE
    MOST_DIGITS = 37
    BYTE_WORK = 4

cdef struct Number:
    bint is_integer
    tv_i128 whole
    double real


cdef inline Ref span_at(Ref scanned, const void *params) noexcept nogil:
    cdef Ref span = (<const Ref *>scanned.data)[(<const int64_t *>params)[0]]
    return view(span.data, span.size if span.size and span.data[0] != c'n' else 0)


cdef inline bint span_present(Ref span) noexcept nogil:
    return span.size != 0


cdef inline int span_bool(Ref span, tv_bool *result) noexcept nogil:
    result[0] = span.data[0] == c't'
    return TV_OK if result[0] | (span.data[0] == c'f') else DECLINED


cdef inline int span_truth(Ref span, tv_bool *result) noexcept nogil:
    cdef Py_ssize_t first = 1
    if span.data[0] not in b'"[{':
        return span_bool(span, result)
    while span.data[0] != c'"' and <unsigned char>span.data[first] <= c' ':
        first += 1
    result[0] = first < span.size - 1
    return TV_OK


cdef inline int span_text(Ref span, Ref *result, Context *context) noexcept nogil:
    if span.data[0] != c'"':
        return DECLINED
    result[0] = content = view(span.data + 1, span.size - 2)
    if failure := spend(context, BYTE_WORK * span.size):
        return failure
    if memchr(content.data, c'\\', content.size) == NULL:
        return TV_OK
    cdef char *out = new_value(context, result, content.size, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    result.size = tv_unescape(content.data, content.data + content.size, out)
    return TV_OK if result.size >= 0 else DECLINED


cdef inline int read_number(Ref span, Number *number, Context *context) noexcept nogil:
    cdef Py_ssize_t first = span.data[0] == c'-', at = first
    cdef tv_u128 magnitude = 0
    cdef tv_u64 small = 0
    if not tv_is_digit(span.data[first]):
        return DECLINED
    while at < min(span.size, 18) and tv_is_digit(span.data[at]):
        small, at = 10 * small + (span.data[at] - c'0'), at + 1
    magnitude = small
    while at < span.size and tv_is_digit(span.data[at]):
        magnitude, at = 10 * magnitude + (span.data[at] - c'0'), at + 1
    number.is_integer = at == span.size
    if number.is_integer:
        number.whole = -<tv_i128>magnitude if first else <tv_i128>magnitude
        return TV_OK if span.size <= MOST_DIGITS else DECLINED
    # Python's decoder rounds without a flag.
    flags = context.flags
    failure = spend(context, 3 * BYTE_WORK * span.size) or parse_any_float(span, False, &number.real, context)
    context.flags = flags
    return failure


cdef inline bint is_small(tv_i128 whole) noexcept nogil:
    return -(1LL << 53) <= whole <= 1LL << 53


cdef inline int span_number(Ref span, double *result, Context *context) noexcept nogil:
    cdef Number number
    if failure := read_number(span, &number, context):
        return failure
    result[0] = <double><tv_i64>number.whole if number.is_integer else number.real
    return DECLINED if number.is_integer and not is_small(number.whole) else TV_OK


cdef inline int span_key(Ref span, tv_i128 *result, Context *context) noexcept nogil:
    cdef Number number
    if failure := read_number(span, &number, context):
        return failure
    result[0] = number.whole if number.is_integer else key_of_float(number.real)
    return TV_OK


cdef inline int span_integer(Ref span, tv_i128 *result, Context *context) noexcept nogil:
    cdef Number number
    if failure := read_number(span, &number, context):
        return failure
    if not number.is_integer and (fabs(number.real) >= 2.0 ** 63 or number.real != trunc(number.real)):
        return DECLINED
    result[0] = number.whole if number.is_integer else <tv_i64>number.real
    return TV_OK


cdef inline int span_order_integer(Ref span, tv_i128 other, double *result, Context *context) noexcept nogil:
    cdef Number number
    if failure := read_number(span, &number, context):
        return failure
    if number.is_integer:
        result[0] = <int>(number.whole > other) - <int>(number.whole < other)
        return TV_OK
    result[0] = <int>(number.real > <tv_i64>other) - <int>(number.real < <tv_i64>other)
    return TV_OK if is_small(other) else DECLINED


cdef inline int span_order_f64(Ref span, double other, double *result, Context *context) noexcept nogil:
    cdef double real = 0
    failure = span_number(span, &real, context)
    result[0] = <int>(real > other) - <int>(real < other) if other == other else other
    return failure


cdef inline int span_as_integer(
    Ref span, void *result, Py_ssize_t size, bint is_signed, Context *context
) noexcept nogil:
    cdef Number number
    if failure := read_number(span, &number, context):
        return failure
    if not number.is_integer:
        if fabs(number.real) >= 2.0 ** 63:
            return DECLINED
        number.whole = <tv_i64>number.real
    cdef bint is_negative = number.whole < 0
    failure = store_integer(-number.whole if is_negative else number.whole, is_negative, result, size, is_signed)
    if not (failure or number.is_integer) and number.real != trunc(number.real):
        context.flags |= TV_INEXACT
    return failure


cdef inline int span_as_f64(Ref span, double *result, Context *context) noexcept nogil:
    return span_number(span, result, context)


cdef inline int span_as_str(Ref span, Ref *result, Context *context) noexcept nogil:
    cdef Number number
    if span.data[0] == c'"':
        return span_text(span, result, context)
    result[0] = span
    if span.data[0] == c't' or span.data[0] == c'f':
        return TV_OK
    if failure := read_number(span, &number, context):
        return failure
    if number.is_integer:
        result[0] = span if number.whole else view(b"0", 1)
        return TV_OK
    cdef char *out = new_value(context, result, NUMERAL_ROOM, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    result.size = write_f64(out, number.real) - out
    return TV_OK


cdef inline int span_spelling(Ref span, Ref *result, Context *context) noexcept nogil:
    return DECLINED if span.data[0] == c't' or span.data[0] == c'f' else span_as_str(span, result, context)


include "spans_loops.pxi"
