"""Kernels for text and bytes. UTF-8 sorts and matches byte by byte, so most serve both."""

from libc.string cimport memcmp

from tyval._core.kernels.abi cimport (
    TV_FAIL_INDEX, TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Context, Ref, tv_i64, tv_u8, tv_u64,
)
from tyval._core.kernels.elements cimport append, fail, new_value, same_bytes, view
from tyval._core.kernels.text.ascii cimport (
    TV_LOOSE, new_loose_text, tv_copy_loosely, tv_is_short_ascii, tv_sorting_head, tv_start_alike, tv_stays_short,
)
from tyval._core.kernels.text.code_points cimport (
    after, code_point_size, count_code_points, is_near, locate, measure, walk_to,
)
from tyval._core.kernels.text.searching cimport occurrences, occurs, search


# Comparisons

cdef inline int order(Ref left, Ref right) noexcept nogil:
    """Negative, zero or positive."""
    cdef tv_u64 left_head = tv_sorting_head(left), right_head = tv_sorting_head(right)
    if left_head != right_head:
        return 2 * (left_head > right_head) - 1
    cdef Py_ssize_t shared = min(left.size, right.size)
    cdef int rest = memcmp(left.data + 8, right.data + 8, shared - 8) if shared > 8 else 0
    return rest if rest else <int>(left.size > right.size) - <int>(left.size < right.size)


cdef inline bint eq(Ref left, Ref right) noexcept nogil:
    cdef bint is_alike = tv_start_alike(left, right)
    return same_bytes(left.data + 16, right.data + 16, right.size - 16) if is_alike & (right.size > 16) else is_alike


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

cdef inline bint contains(Ref text, Ref part) noexcept nogil:
    return part.size == 0 or occurs(text, part)


cdef inline bint startswith(Ref text, Ref prefix) noexcept nogil:
    return prefix.size <= text.size and same_bytes(text.data, prefix.data, prefix.size)


cdef inline bint endswith(Ref text, Ref suffix) noexcept nogil:
    return suffix.size <= text.size and same_bytes(text.data + text.size - suffix.size, suffix.data, suffix.size)


cdef inline Ref removeprefix(Ref text, Ref prefix) noexcept nogil:
    return after(text, prefix.size) if startswith(text, prefix) else text


cdef inline Ref removesuffix(Ref text, Ref suffix) noexcept nogil:
    return view(text.data, text.size - suffix.size) if endswith(text, suffix) else text


# Lengths and slices

cdef inline tv_i64 len_bytes(Ref data) noexcept nogil:
    return data.size


cdef inline int len_str(Ref text, tv_i64 *result, size_t *sizes, Context *context) noexcept nogil:
    result[0] = text.size
    return TV_OK if tv_is_short_ascii(text, sizes) else measure(text, result, context)


cdef inline Ref clamped_slice(Ref text, tv_i64 start, tv_i64 stop) noexcept nogil:
    start = min(max(start, 0), text.size)
    stop = min(max(stop, start), text.size)
    return view(text.data + start, stop - start)


cdef inline int substr_str(
    Ref text, tv_i64 start, tv_i64 stop, Ref *result, size_t *sizes, Context *context
) noexcept nogil:
    # Nothing after the stop matters, unless a bound counts from the end.
    cdef Ref head = view(text.data, min(text.size, stop))
    if start | stop >= 0 and tv_is_short_ascii(head, sizes):
        result[0] = after(head, min(start, head.size))
        return TV_OK
    if start | stop < 0 and tv_is_short_ascii(text, sizes):
        result[0] = substr_bytes(text, start, stop)
        return TV_OK
    return substr_walking(text, start, stop, result, context)


cdef int substr_walking(Ref text, tv_i64 start, tv_i64 stop, Ref *result, Context *context) noexcept nogil:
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


# New text

cdef inline int add(Ref left, Ref right, Ref *result, size_t *sizes, Context *context) noexcept nogil:
    cdef char *out = new_loose_text(context, result, left.size + right.size)
    if out == NULL:
        return TV_FAIL_MEMORY
    if tv_stays_short(left.size | right.size, sizes):
        tv_copy_loosely(out, left, 16)
        tv_copy_loosely(out + left.size, right, 16)
    else:
        tv_copy_loosely(out, left, TV_LOOSE)
        tv_copy_loosely(out + left.size, right, TV_LOOSE)
    return TV_OK


cdef inline char *make_room(
    Ref text, Ref old, Ref fresh, Py_ssize_t count, Ref *result, Context *context
) noexcept nogil:
    if <double>count * fresh.size > 2.0 ** 60:
        return NULL
    return new_value(context, result, text.size + count * (fresh.size - old.size), 1)


cdef int interleave(Ref text, Ref fresh, tv_u64 most, bint is_text, Ref *result, Context *context) noexcept nogil:
    """What replacing the empty text does: `fresh` goes around every code point or byte."""
    cdef Py_ssize_t size, count = min(<tv_u64>(count_code_points(text) if is_text else text.size) + 1, most)
    cdef char *out = make_room(text, view(NULL, 0), fresh, count, result, context)
    if out == NULL:
        return TV_FAIL_MEMORY
    while count:
        count -= 1
        size = code_point_size(text.data[0]) if is_text and text.size else min(text.size, 1)
        out = append(append(out, fresh.data, fresh.size), text.data, size)
        text = after(text, size)
    append(out, text.data, text.size)
    return TV_OK


cdef int substitute(
    Ref text, Ref old, Ref fresh, tv_u64 most, bint is_text, Ref *result, Context *context
) noexcept nogil:
    if old.size == 0:
        return interleave(text, fresh, most, is_text, result, context)
    cdef Py_ssize_t offset, count = occurrences(text, old, most)
    if count == 0:
        result[0] = text
        return TV_OK

    cdef char *out = make_room(text, old, fresh, count, result, context)
    if out == NULL:
        return TV_FAIL_MEMORY
    while count:
        count -= 1
        offset = search(text, old)
        out = append(append(out, text.data, offset), fresh.data, fresh.size)
        text = after(text, offset + old.size)
    append(out, text.data, text.size)
    return TV_OK


cdef inline int replace_str(Ref text, Ref old, Ref fresh, tv_i64 count, Ref *result, Context *context) noexcept nogil:
    return substitute(text, old, fresh, count, True, result, context)


cdef inline int replace_bytes(Ref data, Ref old, Ref fresh, tv_i64 count, Ref *result, Context *context) noexcept nogil:
    return substitute(data, old, fresh, count, False, result, context)


include "text_loops.pxi"
