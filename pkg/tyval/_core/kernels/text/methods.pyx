"""Kernels for Python's methods that search, trim and pad text."""

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Context, Ref, tv_i64, tv_u64
from tyval._core.kernels.elements cimport bad_value, new_value, view
from tyval._core.kernels.text.code_points cimport (
    after, code_point_at, code_point_size, count_code_points, is_code_point, locate, measure, pad, walk_to,
    write_code_point,
)
from tyval._core.kernels.text.searching cimport occurrences, search, search_backward
from tyval._core.kernels.text.unicode cimport is_space
from tyval._core.values.arena cimport spend

cdef enum:
    SEARCH_WORK = 6  # for a byte


# Searching

cdef inline int window(Ref text, tv_i64 start, tv_i64 stop, Ref *inside, Context *context) noexcept nogil:
    """`text[start:stop]`. Its size is negative if it starts after its own end or the text's, where nothing is found."""
    cdef Py_ssize_t first = 0, last = text.size
    cdef tv_i64 length = 0
    if (start and locate(text, start, &first, context)) or (stop < text.size and locate(text, stop, &last, context)):
        return TV_FAIL_STEPS
    if start > 0 and first == text.size:
        if measure(text, &length, context):
            return TV_FAIL_STEPS
        if start > length or 0 <= stop < start:
            last = 0
            first = 1
    first = max(first, 0)
    inside[0] = view(text.data + min(first, text.size), max(last, 0) - first)
    return TV_OK


cdef inline int position(
    Ref text, Ref part, tv_i64 start, tv_i64 stop, bint is_backward, tv_i64 *result, Context *context
) noexcept nogil:
    """It pays for the bytes that it passes, so that a loop over the matches in a long text is linear."""
    cdef Ref inside
    cdef Py_ssize_t offset
    result[0] = -1
    cdef int failure = window(text, start, stop, &inside, context)
    if failure or inside.size < part.size:
        return failure
    if part.size == 0:
        offset = inside.size * is_backward
    else:
        offset = search_backward(inside, part) if is_backward else search(inside, part)
    cdef Py_ssize_t passed = inside.size if offset < 0 else inside.size - offset if is_backward else offset + part.size
    failure = spend(context, <double>SEARCH_WORK * passed)
    if failure or offset < 0:
        return failure
    return measure(view(text.data, inside.data + offset - text.data), result, context)


cdef inline int find(Ref text, Ref part, tv_i64 start, tv_i64 stop, tv_i64 *result, Context *context) noexcept nogil:
    return position(text, part, start, stop, False, result, context)


cdef inline int rfind(Ref text, Ref part, tv_i64 start, tv_i64 stop, tv_i64 *result, Context *context) noexcept nogil:
    return position(text, part, start, stop, True, result, context)


cdef inline int require_found(const tv_i64 *found, Context *context) noexcept nogil:
    return TV_OK if found[0] >= 0 else bad_value(context, "the part is not in the text")


cdef inline int index(Ref text, Ref part, tv_i64 start, tv_i64 stop, tv_i64 *result, Context *context) noexcept nogil:
    return find(text, part, start, stop, result, context) or require_found(result, context)


cdef inline int rindex(Ref text, Ref part, tv_i64 start, tv_i64 stop, tv_i64 *result, Context *context) noexcept nogil:
    return rfind(text, part, start, stop, result, context) or require_found(result, context)


cdef inline int count_parts(
    Ref text, Ref part, tv_i64 start, tv_i64 stop, tv_i64 *result, Context *context
) noexcept nogil:
    cdef Ref inside
    result[0] = 0
    cdef int failure = window(text, start, stop, &inside, context)
    if not failure and inside.size >= part.size:
        result[0] = occurrences(inside, part, <tv_u64>-1) if part.size else count_code_points(inside) + 1
    return failure


# Trimming

cdef inline bint is_among(const char *character, const Ref *chars) noexcept nogil:
    if chars == NULL:
        return is_space(code_point_at(character))
    return search(chars[0], view(character, code_point_size(character[0]))) >= 0


cdef inline int trim(
    Ref text, const Ref *chars, bint at_start, bint at_end, Ref *result, Context *context
) noexcept nogil:
    """Without `chars`, of white space."""
    cdef Py_ssize_t last
    cdef double work = 8 + (0 if chars == NULL else 2.0 * chars.size)
    while at_start and text.size and is_among(text.data, chars):
        text = after(text, code_point_size(text.data[0]))
        if spend(context, work):
            return TV_FAIL_STEPS
    while at_end and text.size and is_among(text.data + (last := walk_to(text, -1)), chars):
        text.size = last
        if spend(context, work):
            return TV_FAIL_STEPS
    result[0] = text
    return TV_OK


cdef inline int strip(Ref text, Ref *result, Context *context) noexcept nogil:
    return trim(text, NULL, True, True, result, context)


cdef inline int lstrip(Ref text, Ref *result, Context *context) noexcept nogil:
    return trim(text, NULL, True, False, result, context)


cdef inline int rstrip(Ref text, Ref *result, Context *context) noexcept nogil:
    return trim(text, NULL, False, True, result, context)


cdef inline int strip_str(Ref text, Ref chars, Ref *result, Context *context) noexcept nogil:
    return trim(text, &chars, True, True, result, context)


cdef inline int lstrip_str(Ref text, Ref chars, Ref *result, Context *context) noexcept nogil:
    return trim(text, &chars, True, False, result, context)


cdef inline int rstrip_str(Ref text, Ref chars, Ref *result, Context *context) noexcept nogil:
    return trim(text, &chars, False, True, result, context)


# Padding

cdef inline bint is_one_character(Ref text) noexcept nogil:
    return text.size and text.size == code_point_size(text.data[0])


cdef inline int justify(Ref text, tv_i64 width, Ref fill, char align, Ref *result, Context *context) noexcept nogil:
    if not is_one_character(fill):
        return bad_value(context, "the fill must be one character")
    cdef Py_ssize_t spare = max(max(width, 0) - count_code_points(text), 0)
    # An odd one goes to the left only in an odd width, as in Python.
    cdef Py_ssize_t left = spare if align == c'>' else 0 if align == c'<' else spare // 2 + (spare & width & 1)
    return pad(text, fill, left, spare - left, result, context)


cdef inline int ljust(Ref text, tv_i64 width, Ref fill, Ref *result, Context *context) noexcept nogil:
    return justify(text, width, fill, c'<', result, context)


cdef inline int rjust(Ref text, tv_i64 width, Ref fill, Ref *result, Context *context) noexcept nogil:
    return justify(text, width, fill, c'>', result, context)


cdef inline int center(Ref text, tv_i64 width, Ref fill, Ref *result, Context *context) noexcept nogil:
    return justify(text, width, fill, c'^', result, context)


cdef inline int zfill(Ref text, tv_i64 width, Ref *result, Context *context) noexcept nogil:
    cdef int failure = rjust(text, width, view("0", 1), result, context)
    cdef char *out = <char *>result.data
    if not failure and 0 < text.size < result.size and text.data[0] in b"+-":
        out[result.size - text.size] = c'0'
        out[0] = text.data[0]
    return failure


# Code points as numbers

cdef inline int ord(Ref text, tv_i64 *result, Context *context) noexcept nogil:
    if not is_one_character(text):
        return bad_value(context, "expected one character")
    result[0] = code_point_at(text.data)
    return TV_OK


cdef inline int chr(tv_i64 point, Ref *result, Context *context) noexcept nogil:
    if not is_code_point(<tv_u64>point):
        return bad_value(context, "text has no such code point")
    cdef char *out = new_value(context, result, 4, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    result.size = write_code_point(out, point) - out
    return TV_OK


include "methods_loops.pxi"
