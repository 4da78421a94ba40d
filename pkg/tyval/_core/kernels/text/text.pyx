"""Kernels for text and bytes. UTF-8 sorts and matches byte by byte, so most serve both."""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memcmp

from tyval._core.kernels.abi cimport (
    TV_FAIL_INDEX, TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Context, Ref, tv_i64, tv_u8, tv_u64,
)
from tyval._core.values.arena cimport allowance_of, spend
from tyval._core.kernels.elements cimport (
    append, each_byte, fail, failure_of, load_short, load_word, new_value, same_bytes, store_word, swap_bytes,
    trailing_zeros, view,
)
from tyval._core.kernels.text.code_points cimport (
    after, code_point_size, count_code_points, is_near, locate, measure, walk_to,
)


cdef extern from "Python.h" nogil:
    bint is_space "Py_UNICODE_ISSPACE"(unsigned int code_point)  # only reads a table

cdef extern from "<string.h>" nogil:
    void *memmem(const void *text, size_t size, const void *part, size_t part_size)

cdef enum:
    # Up to here a plain search beats memmem, which first builds a table but is never quadratic.
    SHORT_SEARCH = 128


# Comparisons

cdef inline int order(Ref left, Ref right) noexcept nogil:
    """Negative, zero or positive."""
    cdef Py_ssize_t shared = min(left.size, right.size)
    cdef tv_u64 left_head = load_word(left.data) if shared >= 8 else load_short(left.data, shared)
    cdef tv_u64 right_head = load_word(right.data) if shared >= 8 else load_short(right.data, shared)
    if left_head != right_head:
        return 2 * (swap_bytes(left_head) > swap_bytes(right_head)) - 1
    cdef int rest = memcmp(left.data + 8, right.data + 8, shared - 8) if shared > 8 else 0
    return rest if rest else <int>(left.size > right.size) - <int>(left.size < right.size)


cdef inline bint eq(Ref left, Ref right) noexcept nogil:
    return left.size == right.size and same_bytes(left.data, right.data, left.size)


cdef inline bint ne(Ref left, Ref right) noexcept nogil:
    return not eq(left, right)


cdef inline bint lt(Ref left, Ref right) noexcept nogil:
    return order(left, right) < 0


cdef inline bint le(Ref left, Ref right) noexcept nogil:
    return order(left, right) <= 0


cdef inline bint gt(Ref left, Ref right) noexcept nogil:
    return order(left, right) > 0


cdef inline bint ge(Ref left, Ref right) noexcept nogil:
    return order(left, right) >= 0


cdef inline Ref minimum(Ref left, Ref right) noexcept nogil:
    return left if order(left, right) <= 0 else right


cdef inline Ref maximum(Ref left, Ref right) noexcept nogil:
    return left if order(left, right) >= 0 else right


# Searching

cdef inline Py_ssize_t find(Ref text, Ref part) noexcept nogil:
    """The first offset of a part that is not empty, or -1."""
    cdef Py_ssize_t places = text.size - part.size + 1, offset = 0, candidate
    cdef const char *found
    if places > SHORT_SEARCH:
        found = <const char *>memmem(text.data, text.size, part.data, part.size)
        return found - text.data if found != NULL else -1

    # Eight places at a time, keep those where the first and the last byte match.
    cdef const char *ends = text.data + part.size - 1
    cdef tv_u64 first = each_byte(part.data[0]), last = each_byte(part.data[part.size - 1]), differences, matches
    while offset < places:
        if places >= 8:
            offset = min(offset, places - 8)
            differences = (load_word(text.data + offset) ^ first) | (load_word(ends + offset) ^ last)
        else:
            differences = (load_short(text.data, places) ^ first) | (load_short(ends, places) ^ last)
            differences |= ~0ULL << 8 * places
        matches = ~(((differences & each_byte(0x7f)) + each_byte(0x7f)) | differences) & each_byte(0x80)
        while matches:
            candidate = offset + (trailing_zeros(matches) >> 3)
            if same_bytes(text.data + candidate, part.data, part.size):
                return candidate
            matches &= matches - 1
        offset += 8
    return -1


cdef inline bint contains(Ref text, Ref part) noexcept nogil:
    return part.size == 0 or find(text, part) >= 0


cdef inline bint startswith(Ref text, Ref prefix) noexcept nogil:
    return prefix.size <= text.size and same_bytes(text.data, prefix.data, prefix.size)


cdef inline bint endswith(Ref text, Ref suffix) noexcept nogil:
    return suffix.size <= text.size and same_bytes(text.data + text.size - suffix.size, suffix.data, suffix.size)


# Lengths and slices

cdef inline tv_i64 len_bytes(Ref data) noexcept nogil:
    return data.size


cdef inline int len_str(Ref text, tv_i64 *result, Context *context) noexcept nogil:
    return measure(text, result, context)


cdef inline Ref clamped_slice(Ref text, tv_i64 start, tv_i64 stop) noexcept nogil:
    start = min(max(start, 0), text.size)
    stop = min(max(stop, start), text.size)
    return view(text.data + start, stop - start)


cdef inline int substr_str(Ref text, tv_i64 start, tv_i64 stop, Ref *result, Context *context) noexcept nogil:
    if is_near(text, start) and is_near(text, stop):
        result[0] = clamped_slice(text, walk_to(text, start), walk_to(text, stop))
        return TV_OK
    cdef Py_ssize_t first = 0, last = 0
    cdef int failure = locate(text, start, &first, context) or locate(text, stop, &last, context)
    result[0] = clamped_slice(text, first, last)
    return failure


cdef inline Ref substr_bytes(Ref data, tv_i64 start, tv_i64 stop) noexcept nogil:
    return clamped_slice(data, start + data.size if start < 0 else start, stop + data.size if stop < 0 else stop)


cdef inline int char_at_str(Ref text, tv_i64 index, Ref *result, Context *context) noexcept nogil:
    cdef Py_ssize_t offset = 0
    if is_near(text, index):
        offset = walk_to(text, index)
    elif locate(text, index, &offset, context):
        return TV_FAIL_STEPS
    if not 0 <= offset < text.size:
        return fail(context, TV_FAIL_INDEX, "the text has no such code point")
    result[0] = view(text.data + offset, code_point_size(text.data[offset]))
    return TV_OK


cdef inline int char_at_bytes(Ref data, tv_i64 index, tv_u8 *result, Context *context) noexcept nogil:
    if not -data.size <= index < data.size:
        return fail(context, TV_FAIL_INDEX, "there is no such byte")
    result[0] = data.data[index + data.size if index < 0 else index]
    return TV_OK


cdef inline bint starts_space(const char *data) noexcept nogil:
    cdef tv_u8 lead = data[0]
    if lead < 0x80:
        return is_space(lead)
    if lead < 0xe0:
        return is_space((lead & 0x1f) << 6 | data[1] & 0x3f)
    return lead < 0xf0 and is_space((lead & 0x0f) << 12 | (data[1] & 0x3f) << 6 | data[2] & 0x3f)


cdef inline Ref strip(Ref text) noexcept nogil:
    cdef Py_ssize_t last
    while text.size and starts_space(text.data):
        text = after(text, code_point_size(text.data[0]))
    while text.size:
        last = walk_to(text, -1)
        if not starts_space(text.data + last):
            break
        text.size = last
    return text


# New text

cdef inline int add(Ref left, Ref right, Ref *result, Context *context) noexcept nogil:
    cdef char *out = new_value(context, result, left.size + right.size, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    append(append(out, left.data, left.size), right.data, right.size)
    return TV_OK


cdef int change_case_in_python(Ref text, bint to_upper, Ref *result, Context *context) noexcept with gil:
    cdef bytes changed
    # Python works on three code points of four bytes for each one.
    if 20 * text.size > allowance_of(context).memory:
        return TV_FAIL_MEMORY
    if spend(context, 300 + 20.0 * text.size):
        return TV_FAIL_STEPS
    try:
        decoded = PyUnicode_DecodeUTF8(text.data, text.size, NULL)
        changed = (decoded.upper() if to_upper else decoded.lower()).encode()
    except BaseException as error:
        return failure_of(error, context)
    return add(view(changed, len(changed)), view(NULL, 0), result, context)


cdef inline tv_u64 flip_letters(tv_u64 word, tv_u8 first) noexcept nogil:
    """Changes the case of those ASCII bytes that are among the 26 from `first`."""
    cdef tv_u64 inside = (word + each_byte(0x80 - first)) & ~(word + each_byte(0x80 - first - 26))
    return word ^ (inside & each_byte(0x80)) >> 2


cdef inline int change_case(Ref text, bint to_upper, Ref *result, Context *context) noexcept nogil:
    cdef tv_u8 first = c'a' if to_upper else c'A'
    cdef tv_u64 seen = 0, word
    cdef Py_ssize_t offset = 0
    cdef char *out = new_value(context, result, max(text.size, 8), 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    result.size = text.size
    if text.size <= 8:
        seen = load_short(text.data, text.size)
        store_word(out, flip_letters(seen, first))
    else:
        while offset < text.size:
            offset = min(offset, text.size - 8)
            word = load_word(text.data + offset)
            seen |= word
            store_word(out + offset, flip_letters(word, first))
            offset += 8
    return change_case_in_python(text, to_upper, result, context) if seen & each_byte(0x80) else TV_OK


cdef inline int lower(Ref text, Ref *result, Context *context) noexcept nogil:
    return change_case(text, False, result, context)


cdef inline int upper(Ref text, Ref *result, Context *context) noexcept nogil:
    return change_case(text, True, result, context)


cdef inline char *make_room(
    Ref text, Ref old, Ref fresh, Py_ssize_t count, Ref *result, Context *context
) noexcept nogil:
    if <double>count * fresh.size > 2.0 ** 60:
        return NULL
    return new_value(context, result, text.size + count * (fresh.size - old.size), 1)


cdef int interleave(Ref text, Ref fresh, bint is_text, Ref *result, Context *context) noexcept nogil:
    """What replacing the empty text does: `fresh` goes around every code point or byte."""
    cdef Py_ssize_t size, count = count_code_points(text) if is_text else text.size
    cdef char *out = make_room(text, view(NULL, 0), fresh, count + 1, result, context)
    if out == NULL:
        return TV_FAIL_MEMORY
    out = append(out, fresh.data, fresh.size)
    while text.size:
        size = code_point_size(text.data[0]) if is_text else 1
        out = append(append(out, text.data, size), fresh.data, fresh.size)
        text = after(text, size)
    return TV_OK


cdef int substitute(Ref text, Ref old, Ref fresh, Ref *result, Context *context) noexcept nogil:
    cdef Ref rest = text
    cdef Py_ssize_t count = 0, offset = find(rest, old)
    while offset >= 0:
        count += 1
        rest = after(rest, offset + old.size)
        offset = find(rest, old)
    if count == 0:
        result[0] = text
        return TV_OK

    cdef char *out = make_room(text, old, fresh, count, result, context)
    if out == NULL:
        return TV_FAIL_MEMORY
    while count:
        count -= 1
        offset = find(text, old)
        out = append(append(out, text.data, offset), fresh.data, fresh.size)
        text = after(text, offset + old.size)
    append(out, text.data, text.size)
    return TV_OK


cdef inline int replace_str(Ref text, Ref old, Ref fresh, Ref *result, Context *context) noexcept nogil:
    if old.size == 0:
        return interleave(text, fresh, True, result, context)
    return substitute(text, old, fresh, result, context)


cdef inline int replace_bytes(Ref data, Ref old, Ref fresh, Ref *result, Context *context) noexcept nogil:
    if old.size == 0:
        return interleave(data, fresh, False, result, context)
    return substitute(data, old, fresh, result, context)


include "text_loops.pxi"
