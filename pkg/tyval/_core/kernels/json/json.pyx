"""Kernels that read, compare and serialise JSON. All of them hold the GIL."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_Concat, PyUnicode_DecodeUTF8, PyUnicode_GET_LENGTH, PyUnicode_Substring
from libc.float cimport DBL_MAX
from libc.math cimport NAN, isfinite

from tyval._core.kernels.abi cimport TV_FAIL_VALUE, TV_OK, tv_bool, tv_i64, tv_u8, tv_u64, tv_u128
from tyval._core.kernels.elements cimport append, load_short, pay, refuse, require, same_bytes, view
from tyval._core.kernels.json.data cimport (
    MEMBER_WORK, checked, checked_key, checked_number, enter_container, field_of, give, is_array, is_decimal, is_number,
    is_time, opened, spelling_of, utf8_of,
)
from tyval._core.kernels.text.numerals cimport NUMERAL_ROOM, write_f64, write_i64
from tyval._core.kernels.text.parsing cimport parse_any_float, round_ratio
from tyval._core.values.arena cimport allocate, claim_objects, keep
from tyval._core.values.sharing cimport owned, peek_member, unpeek

import datetime

cdef enum:
    KEY_CACHE_BITS = 8
    LONGEST_CACHED_KEY = 64
    OBJECT_BYTES = 88
    WIDEST_WHOLE = 38  # digits

# Text that grows in the arena, and so within the run's limit on memory.
cdef struct Writer:
    char *start
    char *cursor
    char *end
    Context *context

cdef object DATE = datetime.date, FAR = 2**62

# Keys are nearly always constants, so most lookups need neither a new string nor its hash.
cdef list recent_keys = [""] * (1 << KEY_CACHE_BITS)


cdef object decoded(Ref text):
    if text.size > LONGEST_CACHED_KEY:
        return PyUnicode_DecodeUTF8(text.data, text.size, NULL)
    cdef Py_ssize_t width = min(text.size, 8)
    cdef tv_u64 ends = load_short(text.data, width) + 31 * load_short(text.data + text.size - width, width)
    cdef size_t slot = ((ends + text.size) * 0x9e3779b97f4a7c15ULL) >> (64 - KEY_CACHE_BITS)
    key = recent_keys[slot]
    cdef Ref cached = utf8_of(key)
    if cached.size != text.size or not same_bytes(cached.data, text.data, text.size):
        key = recent_keys[slot] = PyUnicode_DecodeUTF8(text.data, text.size, NULL)
    return key


# Access. A member is kept, because a payload call or another thread may drop it from its container.

cdef inline bint json_present(object value) noexcept:
    return value is not None


cdef inline int json_get_str(object value, Ref key, Ref *result, Context *context) except -1:
    cdef PyObject *member
    if isinstance(value, dict):
        name = decoded(key)
        member = peek_member(<PyObject *>value, <PyObject *>name)
        return give(None if member == NULL else checked(owned(member)), result, context)
    if isinstance(checked(value), (str, list, int, float)):
        return give(None, result, context)
    pay(context, 4 * MEMBER_WORK)
    return give(checked(field_of(value, decoded(key))), result, context)


@cython.boundscheck(True)
cdef inline int json_get_i64(object value, tv_i64 index, Ref *result, Context *context) except -1:
    """A named tuple has positions as well as names, and a dict from Python may have integers as keys."""
    if isinstance(value, dict):
        return give(checked(dict.get(value, index)), result, context)
    cdef Py_ssize_t count = len(value) if isinstance(checked(value), (list, tuple, str)) else 0
    if not -count <= index < count:
        return give(None, result, context)
    if isinstance(value, str):
        return json_slice(value, index, index + 1 or count, result, context)
    return give(checked(value[index]), result, context)


cdef int json_get_json(object value, object key, Ref *result, Context *context) except -1:
    cdef Ref text
    if type(key := checked(key)) is int:
        return json_get_i64(value, max(-FAR, min(key, FAR)), result, context)
    require(json_text(key, &text, context))
    pay(context, text.size)
    return json_get_str(value, text, result, context)


cdef int make_sequence(Context *context, Py_ssize_t count) except -1:
    pay(context, 8.0 * count)
    return require(claim_objects(context, OBJECT_BYTES + 8 * count))


cdef int json_slice(object value, tv_i64 start, tv_i64 stop, Ref *result, Context *context) except -1:
    value = checked(value)
    if not (isinstance(value, str) or is_array(value)):
        refuse(TV_FAIL_VALUE, "expected a JSON array or string")
    start, stop, _ = slice(start, stop).indices(PyUnicode_GET_LENGTH(value) if isinstance(value, str) else len(value))
    make_sequence(context, max(0, stop - start))
    part = PyUnicode_Substring(value, start, stop) if isinstance(value, str) else value[start:stop]
    return give(part, result, context)


cdef inline tv_i64 len_json(object value, Context *context) except -1:
    value = opened(value, context)
    if not isinstance(value, (str, dict, list, tuple)):
        refuse(TV_FAIL_VALUE, "expected a JSON array, object or string")
    return len(value)


cdef int number_to_f64(object number, bint to_odd, double *result, Context *context) except -1:
    if type(number) is float:
        result[0] = PyFloat_AS_DOUBLE(number)
        return TV_OK
    if is_decimal(number):
        text = spelling_of(number)
        pay(context, 12.0 * len(text))
        return parse_any_float(utf8_of(text), to_odd, result, context)
    cdef int overflow = 0
    cdef tv_i64 small = PyLong_AsLongLongAndOverflow(number, &overflow)
    if not overflow and -(1LL << 53) <= small <= 1LL << 53:
        result[0] = <double>small
        return TV_OK
    cdef int failure = round_ratio(abs(number), 1, to_odd, result, context)
    if number < 0 and not failure:
        result[0] = -result[0]
    return failure


cdef int json_number(object value, double *result, Context *context) except -1:
    number = checked_number(value)
    if is_decimal(number):
        refuse(TV_FAIL_VALUE, "a decimal is no float; convert it with `as decimal` or `as f64`")
    if type(number) is int and (abs(number) > DBL_MAX or number != float(number)):
        refuse(TV_FAIL_VALUE, "f64 would round this integer; convert it with `as i64`, or with `as f64` to round it")
    result[0] = number
    return TV_OK


cdef tv_i128 json_integer(object value) except? -1:
    number = checked_number(value)
    if not -(<object>1 << 127) <= number < <object>1 << 127:
        refuse(TV_FAIL_VALUE, "expected an integer that i128 holds")
    if number != int(number):
        refuse(TV_FAIL_VALUE, "expected a whole number")
    return int(number)


cdef int json_text(object value, Ref *result, Context *context) except -1:
    """A date is in order beside the text of others. Times with offsets are not, nor are decimals."""
    if isinstance(value, str):
        result[0] = utf8_of(value)
        return TV_OK
    if not (type(value) is DATE or isinstance(checked(value), str)):
        refuse(TV_FAIL_VALUE, "expected a JSON string")
    return json_spelling(value, result, context)


cdef int json_spelling(object value, Ref *result, Context *context) except -1:
    value = checked(value)
    if is_number(value):
        return to_json(value, result, context)
    if is_decimal(value) or is_time(value):
        pay(context, 20 * MEMBER_WORK)
        value = spelling_of(value)
    elif not isinstance(value, str):
        refuse(TV_FAIL_VALUE, "expected a JSON string or number")
    result[0] = utf8_of(value)
    return keep(context, value)


cdef inline bint are_numbers(object left, object right) noexcept:
    return (is_number(left) or is_decimal(left)) and (is_number(right) or is_decimal(right))


cdef int add(object left, object right, Ref *result, Context *context) except -1:
    cdef double first = 0, second = 0
    left, right = checked(left), checked(right)
    if (isinstance(left, str) and isinstance(right, str)) or (is_array(left) and is_array(right)):
        make_sequence(context, len(left) + len(right))
        return give(PyUnicode_Concat(left, right) if isinstance(left, str) else [*left, *right], result, context)
    if not are_numbers(left, right):
        refuse(TV_FAIL_VALUE, "expected two JSON numbers, two strings or two arrays")
    json_number(left, &first, context)
    json_number(right, &second, context)
    return give(first + second, result, context)


cdef inline bint json_bool(object value) except -1:
    value = checked(value)
    if value is not True and value is not False:
        refuse(TV_FAIL_VALUE, "expected a JSON true or false")
    return value is True


cdef inline bint json_truth(object value, Context *context) except -1:
    value = opened(value, context)
    if value is True or value is False:
        return value is True
    if not isinstance(value, (str, dict, list, tuple)):
        refuse(TV_FAIL_VALUE, "expected a JSON true or false, a string, an array or an object")
    return len(value) > 0


cdef inline bint json_no_array(object value) except -1:
    if is_array(checked(value)):
        refuse(TV_FAIL_VALUE, "expected a JSON object; for the items of each row, write a comprehension")
    return True


cdef inline int ext_text(object wrapper, Ref *result, Context *context) except -1:
    text = wrapper.text
    if not isinstance(text, str):
        refuse(TV_FAIL_VALUE, "the text form of the ext is not a str")
    result[0] = utf8_of(text)
    return keep(context, text)


cdef inline int ext_json(object wrapper, Ref *result, Context *context) except -1:
    return give(checked(wrapper.json), result, context)


# Comparisons. Python compares an int with a float exactly. Beside a float, a decimal is its nearest f64.

cdef inline double order(object left, object right) except? -2:
    if (type(left) is float and is_decimal(right)) or (type(right) is float and is_decimal(left)):
        left, right = float(left), float(right)
    return -1 if left < right else 0 if left == right else 1 if left > right else NAN


cdef inline double json_order_i64(object value, tv_i64 number) except? -2:
    if type(value) is not int:
        return order(checked_number(value), number)
    cdef int overflow = 0
    cdef tv_i64 small = PyLong_AsLongLongAndOverflow(value, &overflow)
    return overflow if overflow else <int>(small > number) - <int>(small < number)


cdef inline double json_order_u128(object value, tv_u128 number) except? -2:
    return order(checked_number(value), number)


cdef inline double json_order_integer(object value, tv_i128 number) except? -2:
    return order(checked_number(value), number)


cdef inline double json_order_f64(object value, double number) except? -2:
    return order(checked_number(value), number)


cdef inline double json_order_json(object left, object right, Context *context) except? -2:
    left, right = checked(left), checked(right)
    if isinstance(left, str) and isinstance(right, str):
        pay(context, 3.0 * min(utf8_of(left).size, utf8_of(right).size))
    elif not (are_numbers(left, right) or (is_time(left) and is_time(right))):
        refuse(TV_FAIL_VALUE, "expected two JSON numbers, two strings or two times")
    try:
        return order(left, right)
    except TypeError:
        refuse(TV_FAIL_VALUE, "times of different kinds have no order")


cdef tv_i128 key_of(object number) except? -1:
    cdef int overflow = 0
    if is_decimal(number):
        number = int(number) if number.adjusted() < WIDEST_WHOLE and number == int(number) else float(number)
    if type(number) is float:
        return key_of_float(PyFloat_AS_DOUBLE(number))
    cdef tv_i64 small = PyLong_AsLongLongAndOverflow(number, &overflow)
    if not overflow:
        return small
    if number.bit_length() <= 126:
        return number
    return <tv_i128>3 << 125 if abs(number) > DBL_MAX or number != float(number) else key_of_float(number)


cdef inline tv_i128 json_key(object value) except? -1:
    return key_of(checked_number(value))


def number_key(number):
    """What `json_key` gives for an int or a float."""
    return key_of(number)


@cython.boundscheck(True)
cdef bint are_equal(object left, object right, int depth, Context *context) except -1:
    """Unlike Python's `==`, this keeps true apart from 1, and takes a tuple for a list."""
    cdef Ref left_text, right_text
    cdef PyObject *other
    left, right = opened(left, context), opened(right, context)
    if isinstance(left, str) != isinstance(right, str):
        left, right = [spelling_of(side) if is_decimal(side) or is_time(side) else side for side in (left, right)]
    if isinstance(left, str) and isinstance(right, str):
        left_text, right_text = utf8_of(left), utf8_of(right)
        pay(context, 0.2 * left_text.size)
        return left_text.size == right_text.size and same_bytes(left_text.data, right_text.data, left_text.size)
    if are_numbers(left, right):
        return order(left, right) == 0
    if is_time(left) and is_time(right):
        return left == right
    if not (is_array(left) and is_array(right) or isinstance(left, dict) and isinstance(right, dict)):
        return left is right
    if len(left) != len(right):
        return False
    enter_container(left, depth, context)
    if is_array(left):
        for position, member in enumerate(left):
            if not are_equal(member, right[position], depth + 1, context):
                return False
        return True
    for key, member in left.items():
        pay(context, 0.5 * len(checked_key(key)))
        other = peek_member(<PyObject *>right, <PyObject *>key)
        if other == NULL or not are_equal(member, owned(other), depth + 1, context):
            return False
    return True


cdef inline bint eq(object left, object right, Context *context) except -1:
    return are_equal(left, right, 0, context)


cdef inline bint ne(object left, object right, Context *context) except -1:
    return not are_equal(left, right, 0, context)


cdef bint json_contains_json(object container, object wanted, Context *context) except -1:
    container = opened(container, context)
    if is_array(container):
        for member in container:
            pay(context, MEMBER_WORK)
            if are_equal(member, wanted, 0, context):
                return True
        return False
    if not isinstance(container, (dict, str)):
        refuse(TV_FAIL_VALUE, "expected a JSON array, object or string")
    if not isinstance(wanted := checked(wanted), str):
        refuse(TV_FAIL_VALUE, "only text can be in a JSON object or string")
    pay(context, 0.5 * len(wanted) + (8.0 * len(container) if isinstance(container, str) else 0))
    return wanted in container


cdef inline bint json_contains_str(object container, Ref text, Context *context) except -1:
    return json_contains_json(container, decoded(text), context)


cdef inline bint json_contains_bool(object container, tv_bool truth, Context *context) except -1:
    return json_contains_json(container, truth != 0, context)


cdef inline bint json_contains_u128(object container, tv_u128 number, Context *context) except -1:
    return json_contains_json(container, number, context)


cdef inline bint json_contains_integer(object container, tv_i128 number, Context *context) except -1:
    return json_contains_json(container, number, context)


cdef inline bint json_contains_f64(object container, double number, Context *context) except -1:
    if not isfinite(number) and is_array(container):
        return False
    return json_contains_json(container, number, context)


# Serialising

cdef int grow(Writer *writer, Py_ssize_t needed) except -1:
    cdef Py_ssize_t used = writer.cursor - writer.start, capacity = max(2 * used + needed, 64)
    cdef char *start = allocate(writer.context, capacity)
    if start == NULL:
        raise MemoryError
    writer.cursor = append(start, writer.start, used)
    writer.start = start
    writer.end = start + capacity
    return 0


cdef inline int reserve(Writer *writer, Py_ssize_t needed) except -1:
    return grow(writer, needed) if writer.end - writer.cursor < needed else 0


cdef inline int write(Writer *writer, const char *data, Py_ssize_t size) except -1:
    reserve(writer, size)
    writer.cursor = append(writer.cursor, data, size)
    return 0


cdef int write_escape(Writer *writer, tv_u8 byte) except -1:
    cdef Py_ssize_t i
    cdef const char *named = b'"\\\b\f\n\r\t'
    cdef const char *names = b'"\\bfnrt'
    cdef const char *digits = b"0123456789abcdef"
    write(writer, b"\\", 1)
    for i in range(7):
        if byte == named[i]:
            return write(writer, names + i, 1)
    write(writer, b"u00", 3)
    write(writer, digits + (byte >> 4), 1)
    return write(writer, digits + (byte & 15), 1)


cdef int write_string(Writer *writer, object string) except -1:
    cdef Ref text = utf8_of(string)
    cdef Py_ssize_t written = 0, i
    cdef tv_u8 byte
    pay(writer.context, 2.0 * text.size)
    write(writer, b'"', 1)
    for i in range(text.size):
        byte = text.data[i]
        if byte < 0x20 or byte == c'"' or byte == c'\\':
            write(writer, text.data + written, i - written)
            write_escape(writer, byte)
            written = i + 1
    write(writer, text.data + written, text.size - written)
    return write(writer, b'"', 1)


cdef int write_number(Writer *writer, object number) except -1:
    cdef int overflow = 0
    reserve(writer, NUMERAL_ROOM)
    if type(number) is float:
        writer.cursor = write_f64(writer.cursor, PyFloat_AS_DOUBLE(number))
        return 0
    cdef tv_i64 small = PyLong_AsLongLongAndOverflow(number, &overflow)
    if not overflow:
        writer.cursor = write_i64(writer.cursor, small)
        return 0
    pay(writer.context, 20.0 * number.bit_length())
    try:
        digits = repr(number)
    except ValueError:
        refuse(TV_FAIL_VALUE, "an integer has more digits than Python will write")
    return write(writer, utf8_of(digits).data, len(digits))


cdef int write_value(Writer *writer, object value, int depth) except -1:
    cdef bint follows = False
    value = opened(value, writer.context)
    if isinstance(value, str):
        return write_string(writer, value)
    if is_decimal(value) or is_time(value):
        pay(writer.context, 20 * MEMBER_WORK)
        return write_string(writer, spelling_of(value))
    if is_number(value):
        return write_number(writer, value)
    if value is None:
        return write(writer, b"null", 4)
    if value is True or value is False:
        return write(writer, b"true", 4) if value is True else write(writer, b"false", 5)
    enter_container(value, depth, writer.context)
    if is_array(value):
        write(writer, b"[", 1)
        for member in value:
            write(writer, b",", follows)
            write_value(writer, member, depth + 1)
            follows = True
        return write(writer, b"]", 1)
    write(writer, b"{", 1)
    for key, member in value.items():
        write(writer, b",", follows)
        write_string(writer, checked_key(key))
        write(writer, b":", 1)
        write_value(writer, member, depth + 1)
        follows = True
    return write(writer, b"}", 1)


cdef int to_json(object value, Ref *result, Context *context) except -1:
    cdef Writer writer = Writer(NULL, NULL, NULL, context)
    write_value(&writer, value, 0)
    result[0] = view(writer.start, writer.cursor - writer.start)
    return TV_OK


include "json_loops.pxi"
include "quick.pxi"
