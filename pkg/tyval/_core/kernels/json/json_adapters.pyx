"""Kernels that convert to and from JSON. All of them hold the GIL."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc cimport math
from libc.string cimport memcpy

from tyval._core.kernels.abi cimport (
    TV_FAIL_FRACTION, TV_FAIL_MEMORY, TV_FAIL_RANGE, TV_FAIL_VALUE, TV_INEXACT, TV_OK, Context, Ref, tv_bool, tv_i64,
    tv_u64, tv_u128,
)
from tyval._core.values.arena cimport allowance_of, claim_objects
from tyval._core.kernels.elements cimport Options, load_word, new_value, pay, refuse, require
from tyval._core.kernels.json.data cimport (
    MAX_DEPTH, checked, checked_number, give, is_decimal, is_time, utf8_of,
)
from tyval._core.kernels.json.json cimport json_spelling, number_to_f64, to_json
from tyval._core.kernels.text.parsing cimport parse_integer, store_integer

import json


cdef enum:
    # Rough sizes of Python's objects, in bytes.
    MEMBER_BYTES = 40
    LIST_BYTES = 88
    DICT_BYTES = 184
    TEXT_BYTES = 56
    MOST_DIGITS = 40  # of any integer type


cdef inline int make_room(Context *context, Py_ssize_t size) except -1:
    pay(context, 8.0 * size)
    return require(claim_objects(context, size))


# To JSON

cdef inline int as_json_bool(tv_bool value, Ref *result, Context *context) except -1:
    return give(value != 0, result, context)


cdef inline int as_json_i64(tv_i64 value, Ref *result, Context *context) except -1:
    return give(value, result, context)


cdef inline int as_json_u64(tv_u64 value, Ref *result, Context *context) except -1:
    return give(value, result, context)


cdef inline int as_json_f64(double value, Ref *result, Context *context) except -1:
    return give(checked(value), result, context)


cdef inline int as_json_str(Ref text, Ref *result, Context *context) except -1:
    require(claim_objects(context, TEXT_BYTES + text.size))
    return give(PyUnicode_DecodeUTF8(text.data, text.size, NULL), result, context)


cdef int vec_as_json_integer(Ref vec, Ref *result, Context *context) except -1:
    make_room(context, LIST_BYTES + MEMBER_BYTES * vec.size)
    return give([<tv_i64>load_word(vec.data + 8 * i) for i in range(vec.size)], result, context)


cdef int vec_as_json_float(Ref vec, Ref *result, Context *context) except -1:
    cdef Py_ssize_t i
    cdef double value = 0
    make_room(context, LIST_BYTES + MEMBER_BYTES * vec.size)
    members = []
    for i in range(vec.size):
        memcpy(&value, vec.data + 8 * i, 8)
        members.append(checked(value))
    return give(members, result, context)


# From text

class NotStandard(Exception):
    """NaN or Infinity, which Python's decoder would take."""


def reject_constant(name):
    raise NotStandard(f"{name} is not a JSON value")


def read_float(numeral):
    value = float(numeral)
    if not math.isfinite(value):
        refuse(TV_FAIL_VALUE, "a number is beyond the range of f64")
    return value


cdef object decoder = json.JSONDecoder(parse_float=read_float, parse_constant=reject_constant)
cdef object scan = decoder.scan_once


cdef object decode(str raw):
    """The decoder's own method is Python code around its compiled scanner, so it is left to explain failures."""
    bare = raw.strip(" \t\n\r")
    try:
        value, end = scan(bare, 0)
        if end == len(bare):
            return value
    except (StopIteration, json.JSONDecodeError):
        pass
    return decoder.decode(raw)


cdef bint nests_too_deep(Ref text) noexcept:
    cdef Py_ssize_t depth = 0, i = 0
    cdef bint in_string = False
    cdef char byte
    while i < text.size and depth <= MAX_DEPTH:
        byte = text.data[i]
        i += 1 + (byte == c'\\')
        if byte == c'"':
            in_string = not in_string
        elif not in_string:
            depth += <int>(byte == c'[' or byte == c'{') - <int>(byte == c']' or byte == c'}')
    return depth > MAX_DEPTH


cdef Py_ssize_t parsed_bytes(Ref text) noexcept:
    """About what the data will take. Punctuation inside strings only makes the guess higher."""
    cdef Py_ssize_t total = MEMBER_BYTES + 2 * text.size, i
    cdef char byte
    for i in range(text.size):
        byte = text.data[i]
        total += MEMBER_BYTES * (byte == c',') + LIST_BYTES * (byte == c'[') + DICT_BYTES * (byte == c'{')
        total += TEXT_BYTES // 2 * (byte == c'"')
    return total


cdef int parse_json(Ref text, Ref *result, Context *context) except -1:
    if allowance_of(context).counts_steps or allowance_of(context).counts_memory:
        make_room(context, parsed_bytes(text))
    if text.size > MAX_DEPTH and nests_too_deep(text):
        refuse(TV_FAIL_VALUE, "the JSON is nested more than 500 deep")
    raw = PyUnicode_DecodeUTF8(text.data, text.size, NULL)
    try:
        value = decode(raw)
    except (json.JSONDecodeError, NotStandard) as error:
        make_room(context, DICT_BYTES + 3 * TEXT_BYTES)
        value = {"error": "invalid JSON", "message": str(error), "raw": raw}
    except ValueError:
        refuse(TV_FAIL_VALUE, "an integer has more digits than Python will read")
    except RecursionError:
        refuse(TV_FAIL_VALUE, "the JSON is nested too deep for what is left of Python's stack")
    return give(value, result, context)


cdef int span_value(Ref span, Ref *result, Context *context) except -1:
    return parse_json(span, result, context) if span.size else give(None, result, context)


# From JSON

cdef int store_number(object number, void *result, Py_ssize_t size, bint is_signed) except -1:
    """`number` is an int."""
    cdef int overflow = 0
    cdef tv_i64 small = PyLong_AsLongLongAndOverflow(number, &overflow)
    if not overflow:
        return store_integer(-<tv_u64>small if small < 0 else <tv_u64>small, small < 0, result, size, is_signed)
    if number.bit_length() > 128:
        return TV_FAIL_RANGE
    cdef tv_u128 magnitude = abs(number)
    return store_integer(magnitude, overflow < 0, result, size, is_signed)


cdef object whole_number(object value, bint to_nearest, const Options *options, Context *context):
    number = checked_number(value)
    if type(number) is int:
        return number
    if not is_decimal(number):
        whole = math.round(PyFloat_AS_DOUBLE(number)) if to_nearest else math.trunc(PyFloat_AS_DOUBLE(number))
    elif number and number.adjusted() > MOST_DIGITS:
        refuse(TV_FAIL_RANGE, NULL)
    else:
        whole = number.to_integral_value("ROUND_HALF_UP" if to_nearest else "ROUND_DOWN")
    if whole != number:
        if options.refuse_fraction:
            refuse(TV_FAIL_FRACTION, NULL)
        context.flags |= TV_INEXACT
    return int(whole)


cdef inline int json_as_integer(
    object value, void *result, Py_ssize_t size, bint is_signed, const Options *options, Context *context
) except -1:
    if size == 16 and isinstance(value, str):
        pay(context, 5.0 * len(value))
        return parse_integer(utf8_of(value), result, size, is_signed, context)
    return store_number(whole_number(value, False, options, context), result, size, is_signed)


cdef inline int json_as_f64(object value, double *result, const Options *options, Context *context) except -1:
    return number_to_f64(checked_number(value), options.to_odd, result, context)


cdef inline int json_as_str(object value, Ref *result, Context *context) except -1:
    if isinstance(value, str):
        result[0] = utf8_of(value)
        return TV_OK
    value = checked(value)
    if not (isinstance(value, str) or is_decimal(value) or is_time(value)):
        return to_json(value, result, context)
    return json_spelling(value, result, context)


@cython.boundscheck(True)
cdef int read_array(object value, bint as_integers, Ref *result, const Options *options, Context *context) except -1:
    if not isinstance(checked(value), (list, tuple)):
        refuse(TV_FAIL_VALUE, "expected a JSON array of numbers")
    cdef Py_ssize_t count = len(value), i
    cdef double *out = <double *>new_value(context, result, count, 8)
    if out == NULL:
        return TV_FAIL_MEMORY
    pay(context, 150.0 * count)
    cdef int failure
    for i in range(count):
        if as_integers:
            failure = store_number(whole_number(value[i], True, options, context), &out[i], 8, True)
        else:
            failure = json_as_f64(value[i], &out[i], options, context)
        if failure:
            return failure
    return TV_OK


cdef inline int json_as_vec_integer(object value, Ref *result, const Options *options, Context *context) except -1:
    return read_array(value, True, result, options, context)


cdef inline int json_as_vec_float(object value, Ref *result, const Options *options, Context *context) except -1:
    return read_array(value, False, result, options, context)


cdef inline int json_as_complex(object value, Ref *result, const Options *options, Context *context) except -1:
    parts = value if isinstance(value, (list, tuple)) else (value, 0)
    if len(parts) != 2:
        refuse(TV_FAIL_VALUE, "expected a JSON number, or an array of two")
    return read_array(parts, False, result, options, context)


include "json_adapters_loops.pxi"
