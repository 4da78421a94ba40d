# Testing text for equality on Arrow's views, whose lengths and first bytes settle most rows.

from tyval._core.columns.column cimport CHUNKS, Buffers, chunk_of
from tyval._core.kernels.abi cimport Ref
from tyval._core.kernels.elements cimport same_bytes

cdef extern from "columns/views.h" nogil:
    size_t tv_start_views(size_t n, char *views, const Ref *texts)
    bint tv_match_views(size_t n, uint8_t *matches, const char *views, const char *others, size_t stride)

cdef enum:
    VIEWS_AT_ONCE = 256


cdef inline const char *views_at(const Buffers *storage, Py_ssize_t row, Py_ssize_t *count) noexcept nogil:
    """`count` is cut down to the rows that lie side by side."""
    cdef Py_ssize_t at
    if storage.layout == CHUNKS:
        at = chunk_of(storage, row)
        row -= storage.child_stops[at] - storage.children[at].length
        storage = storage.children[at]
    count[0] = min(count[0], storage.length - row)
    return storage.data + 16 * row


cdef int compare_views(Job job, Lane *lane, const Step *step, const Rows *rows) noexcept nogil:
    """The second operand is another such input, or one text."""
    cdef int other = step.operands[1]
    cdef const Buffers *left = job.columns[step.operands[0]].buffers
    cdef const Buffers *right = NULL
    cdef const Ref *text = <const Ref *>lane.registers[other]
    cdef uint8_t *matches = <uint8_t *>lane.registers[step.target]
    cdef char[16] view
    cdef const char *views
    cdef const char *others
    cdef Py_ssize_t row = rows.start, stop = rows.start + rows.count, count
    cdef bint is_unsettled
    if other < job.plan.input_count and job.plan.is_column[other]:
        right = job.columns[other].buffers
    else:
        tv_start_views(1, view, text)
    while row < stop:
        count = min(stop - row, <Py_ssize_t>VIEWS_AT_ONCE)
        views = views_at(left, row, &count)
        if right == NULL:
            is_unsettled = tv_match_views(count, matches, views, view, 0) or text.size >> 32
        else:
            others = views_at(right, row, &count)
            is_unsettled = tv_match_views(count, matches, views, others, 16)
        if is_unsettled and memchr(matches, True, count):
            settle_matches(left, right, text, row, count, matches)
        row, matches = row + count, matches + count
    return TV_OK


cdef void settle_matches(
    const Buffers *left, const Buffers *right, const Ref *text, Py_ssize_t row, Py_ssize_t count, uint8_t *matches
) noexcept nogil:
    cdef Ref[VIEWS_AT_ONCE] texts, others
    cdef int[VIEWS_AT_ONCE] places
    cdef int found = 0, i, at
    load_rows(left, row, count, <char *>texts, sizeof(Ref))
    if right != NULL:
        load_rows(right, row, count, <char *>others, sizeof(Ref))
    for i in range(count):
        places[found] = i
        found += matches[i]
    for i in range(found):
        at = places[i]
        if right != NULL:
            text = &others[at]
        matches[at] = texts[at].size == text.size and same_bytes(texts[at].data, text.data, text.size)
