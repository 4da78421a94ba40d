"""Kernels that cut text into a list of its parts, and join one. The parts refer to the text, and are not copied."""

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Context, Ref, tv_bool, tv_i64, tv_u64
from tyval._core.kernels.elements cimport append, bad_value, new_value, trailing_zeros, view
from tyval._core.kernels.text.ascii cimport (
    TV_LOOSE, tv_can_overrun, tv_is_ascii_within, tv_likely_places, tv_space_places,
)
from tyval._core.kernels.text.code_points cimport after, code_point_at, code_point_size, walk_to
from tyval._core.kernels.text.searching cimport search, search_backward
from tyval._core.kernels.text.unicode cimport is_line_break, is_space
from tyval._core.values.arena cimport Arena, spend

cdef enum:
    SHORT_TEXT = 255

cdef enum Cut:
    AT_SEPARATOR
    AT_SPACES
    AT_LINES
    AFTER_LINES


# Each `take` moves the next part from `rest`, whose size becomes negative when none can follow.

cdef inline Ref take_field(Ref *rest, Ref separator, bint is_backward, bint is_last) noexcept nogil:
    cdef Ref text = rest[0]
    cdef Py_ssize_t at = -1 if is_last else search_backward(text, separator) if is_backward else search(text, separator)
    if at < 0:
        rest.size = -1
        return text
    rest[0] = view(text.data, at) if is_backward else after(text, at + separator.size)
    return after(text, at + separator.size) if is_backward else view(text.data, at)


cdef inline void skip_while(Ref *rest, bint are_spaces, bint is_backward) noexcept nogil:
    cdef Py_ssize_t at
    cdef unsigned point
    while rest.size:
        at = walk_to(rest[0], -1) if is_backward else 0
        point = code_point_at(rest.data + at)
        if (is_space(point) != 0) != are_spaces:
            return
        rest[0] = view(rest.data, at) if is_backward else after(rest[0], code_point_size(rest.data[0]))


cdef inline Ref take_word(Ref *rest, bint is_backward, bint is_last) noexcept nogil:
    cdef Ref word = rest[0]
    if is_last:
        rest.size = 0
    else:
        skip_while(rest, False, is_backward)
        word = after(word, rest.size) if is_backward else view(word.data, word.size - rest.size)
        skip_while(rest, True, is_backward)
    rest.size -= rest.size == 0
    return word


cdef inline Ref take_line(Ref *rest, bint keeps_end) noexcept nogil:
    cdef Ref text = rest[0]
    cdef Py_ssize_t end = 0, stop
    while end < text.size and not is_line_break(code_point_at(text.data + end)):
        end += code_point_size(text.data[end])
    stop = end + code_point_size(text.data[end]) if end < text.size else end
    if stop < text.size and text.data[end] == c'\r' and text.data[stop] == c'\n':
        stop += 1
    rest[0] = view(text.data + stop, text.size - stop if stop < text.size else -1)
    return view(text.data, stop if keeps_end else end)


cdef inline Py_ssize_t cut_up(
    Ref rest, Cut cut, Ref separator, tv_u64 most, bint is_backward, Ref *parts
) noexcept nogil:
    """Makes at most so many cuts, and counts the parts. Without `parts` it only counts."""
    cdef Py_ssize_t count = 0
    cdef Ref part
    if cut == AT_SPACES:
        skip_while(&rest, True, is_backward)
    if cut != AT_SEPARATOR and rest.size == 0:
        return 0
    while rest.size >= 0:
        if cut == AT_SEPARATOR:
            part = take_field(&rest, separator, is_backward, <tv_u64>count == most)
        elif cut == AT_SPACES:
            part = take_word(&rest, is_backward, <tv_u64>count == most)
        else:
            part = take_line(&rest, cut == AFTER_LINES)
        if parts != NULL:
            parts[count] = part
        count += 1
    return count


cdef inline int end_list(Ref *result, Py_ssize_t count, Context *context) noexcept nogil:
    """Gives back the room that the newest value did not need."""
    result.size = count
    (<Arena *>context.arena).cursor = <char *>result.data + count * sizeof(Ref)
    return TV_OK


cdef int make_list(
    Ref text, Cut cut, Ref separator, tv_i64 most, bint is_backward, Ref *result, Context *context
) noexcept nogil:
    if cut == AT_SEPARATOR and separator.size == 0:
        return bad_value(context, "the separator is empty")
    cdef Py_ssize_t count = text.size + 1, i
    if text.size > SHORT_TEXT:
        count = cut_up(text, cut, separator, most, is_backward, NULL)
    cdef Ref *parts = <Ref *>new_value(context, result, count, sizeof(Ref))
    if parts == NULL:
        return TV_FAIL_MEMORY
    count = cut_up(text, cut, separator, most, is_backward, parts)
    for i in range(count // 2 if is_backward else 0):
        parts[i], parts[count - 1 - i] = parts[count - 1 - i], parts[i]
    return end_list(result, count, context)


cdef inline int split(Ref text, Ref separator, tv_i64 most, Ref *result, Context *context) noexcept nogil:
    if separator.size != 1 or most >= 0 or text.size > TV_LOOSE or not tv_can_overrun(text):
        return make_list(text, AT_SEPARATOR, separator, most, False, result, context)

    # One look at a short text finds all the places of one byte.
    cdef tv_u64 end = 1ULL << text.size, places = tv_likely_places(text.data, separator) & (end - 1) | end
    cdef Ref *parts = <Ref *>new_value(context, result, text.size + 1, sizeof(Ref))
    cdef Py_ssize_t count = 0, start = 0, stop
    if parts == NULL:
        return TV_FAIL_MEMORY
    while places:
        stop = trailing_zeros(places)
        parts[count] = view(text.data + start, stop - start)
        count, start, places = count + 1, stop + 1, places & (places - 1)
    return end_list(result, count, context)


cdef inline int rsplit(Ref text, Ref separator, tv_i64 most, Ref *result, Context *context) noexcept nogil:
    return make_list(text, AT_SEPARATOR, separator, most, True, result, context)


cdef inline int split_words(Ref text, tv_i64 most, Ref *result, Context *context) noexcept nogil:
    if most >= 0 or not tv_is_ascii_within(text, TV_LOOSE):
        return make_list(text, AT_SPACES, text, most, False, result, context)
    cdef tv_u64 letters = ~tv_space_places(text.data) & ((1ULL << text.size) - 1)
    cdef tv_u64 starts = letters & ~(letters << 1), stops = ~letters & (letters << 1)
    cdef Ref *words = <Ref *>new_value(context, result, text.size, sizeof(Ref))
    cdef Py_ssize_t count = 0
    if words == NULL:
        return TV_FAIL_MEMORY
    while starts:
        words[count] = view(text.data + trailing_zeros(starts), trailing_zeros(stops) - trailing_zeros(starts))
        count, starts, stops = count + 1, starts & (starts - 1), stops & (stops - 1)
    return end_list(result, count, context)


cdef inline int rsplit_words(Ref text, tv_i64 most, Ref *result, Context *context) noexcept nogil:
    return make_list(text, AT_SPACES, text, most, True, result, context)


cdef inline int splitlines(Ref text, tv_bool keeps_ends, Ref *result, Context *context) noexcept nogil:
    return make_list(text, AFTER_LINES if keeps_ends else AT_LINES, text, -1, False, result, context)


cdef inline int join(Ref separator, Ref items, Ref *result, Context *context) noexcept nogil:
    cdef const Ref *texts = <const Ref *>items.data
    cdef Py_ssize_t i
    cdef double size = <double>separator.size * max(items.size - 1, 0)
    for i in range(items.size):
        size += texts[i].size
    if spend(context, 5.0 * items.size):
        return TV_FAIL_STEPS
    cdef char *out = new_value(context, result, <Py_ssize_t>size, 1) if size < 2.0 ** 52 else NULL
    if out == NULL:
        return TV_FAIL_MEMORY
    for i in range(items.size):
        out = append(append(out, separator.data, separator.size if i else 0), texts[i].data, texts[i].size)
    return TV_OK


include "splitting_loops.pxi"
