"""A reduction of lines that come in parts. All arrays are contiguous, and partial results are bytes.

A part of a line is `lengths[i]` elements from its element `starts[i]`. It is held as the largest subtrees of the one
tree that fill it. Without `starts` the order does not matter, and a part is one partial result.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from tyval._core.kernels.abi cimport Reducer
from tyval._core.kernels.dispatch cimport find_reducer
from tyval._core.runs.run cimport tv_enter_ieee, tv_leave_ieee

import numpy as np

from tyval._core.kernels.dispatch import CAST_POLICIES

cdef enum:
    MOST_SUBTREES = 128


cdef inline int64_t reach(int64_t start, int64_t stop) noexcept nogil:
    """How many elements the largest subtree from `start` has, of those that end by `stop`."""
    cdef int64_t size = 1
    while not start & size and 2 * size <= stop - start:
        size *= 2
    return size


cdef inline Py_ssize_t subtrees_in(int64_t start, int64_t stop) noexcept nogil:
    cdef Py_ssize_t count = 0
    while start < stop:
        start, count = start + reach(start, stop), count + 1
    return count


cdef Py_ssize_t bytes_for(const Reducer *reducer, const int64_t[::1] starts, const int64_t[::1] lengths) except -1:
    cdef Py_ssize_t line, count = 0
    if starts is None:
        return len(lengths) * reducer.partial_size
    if len(starts) != len(lengths):
        raise SystemError("each line needs a start")
    for line in range(len(lengths)):
        count += subtrees_in(starts[line], starts[line] + lengths[line])
    return count * reducer.partial_size


cdef object aligned(const uint8_t[::1] partials, Py_ssize_t size):
    """A copy, since what a pickle gives may lie anywhere."""
    if len(partials) != size:
        raise SystemError("these are not the partial results of those lines")
    return np.array(partials)


def fold_subtrees(str name, terms, const int64_t[::1] starts, const int64_t[::1] lengths not None):
    """The partial results for parts that lie end to end in `terms`."""
    cdef const Reducer *reducer = find_reducer(name)
    made = np.empty(bytes_for(reducer, starts, lengths), np.uint8)
    cdef uint8_t[::1] out = made
    cdef const uint8_t[::1] values = terms.view(np.uint8)
    cdef Py_ssize_t size = terms.itemsize, line, read = 0, written = 0
    cdef int64_t start, stop, count
    if np.sum(lengths) != len(terms):
        raise SystemError("the lines do not fill the terms")
    with nogil:
        environment = tv_enter_ieee()
        for line in range(lengths.shape[0]):
            start = 0 if starts is None else starts[line]
            stop = start + lengths[line]
            while start < stop or starts is None:
                count = stop if starts is None else reach(start, stop)
                reducer.fold(1, count, &out[written], &values[read])
                start, read, written = start + count, read + count * size, written + reducer.partial_size
                if starts is None:
                    break
        tv_leave_ieee(environment)
    return made


def join_subtrees(
    str name, const int64_t[::1] starts, const int64_t[::1] lengths not None, left,
    const int64_t[::1] later_lengths not None, right,
):
    """Those of two parts of each line, of which the right one follows the left."""
    cdef const Reducer *reducer = find_reducer(name)
    later_starts = None if starts is None else np.add(starts, lengths)
    left = aligned(left, bytes_for(reducer, starts, lengths))
    right = aligned(right, bytes_for(reducer, later_starts, later_lengths))
    made = left if starts is None else np.empty(len(left) + len(right), np.uint8)
    cdef uint8_t[::1] out = made, first = left, second = right
    cdef Py_ssize_t size = reducer.partial_size, line, depth, top = 0
    cdef uint8_t *sources[2]
    cdef int64_t reaches[MOST_SUBTREES]
    cdef int64_t start, stop
    cdef int side
    sources[0], sources[1] = &first[0], &second[0]
    with nogil:
        environment = tv_enter_ieee()
        if starts is None:
            reducer.combine(lengths.shape[0], sources[0], sources[1])
            top = out.shape[0]
        for line in range(0 if starts is None else lengths.shape[0]):
            start, depth = starts[line], 0
            for side in range(2):
                stop = start + (later_lengths[line] if side else lengths[line])
                while start < stop:
                    reaches[depth] = reach(start, stop)
                    memcpy(&out[top], sources[side], size)
                    sources[side] += size
                    start, top, depth = start + reaches[depth], top + size, depth + 1
                    # Two of a size are siblings if they end at a multiple of twice that.
                    while depth > 1 and reaches[depth - 2] == reaches[depth - 1] and not start & reaches[depth - 1]:
                        top, depth = top - size, depth - 1
                        reducer.combine(1, &out[top - size], &out[top])
                        reaches[depth - 1] *= 2
        tv_leave_ieee(environment)
    return made[:top]


def finish_subtrees(str name, const int64_t[::1] starts, const int64_t[::1] lengths not None, partials, totals, policy):
    """The totals of whole lines. Returns the first line that overflows, or None."""
    cdef const Reducer *reducer = find_reducer(name)
    cdef Py_ssize_t size = reducer.partial_size, total_size = totals.itemsize, line = 0, first = 0, count, at
    cdef uint8_t[::1] held = aligned(partials, bytes_for(reducer, starts, lengths))
    cdef uint8_t[::1] identity = np.empty(size, np.uint8), out = totals.view(np.uint8)
    cdef int code = CAST_POLICIES.index(policy)
    if len(totals) != len(lengths):
        raise SystemError("each line needs a total")
    with nogil:
        environment = tv_enter_ieee()
        reducer.fold(1, 0, &identity[0], NULL)
        while line < lengths.shape[0]:
            count = 1 if starts is None else subtrees_in(0, lengths[line])
            for at in range(count - 1, 0, -1):
                reducer.combine(1, &held[first + (at - 1) * size], &held[first + at * size])
            if not reducer.finish(1, &out[line * total_size], &held[first] if count else &identity[0], code):
                break
            line, first = line + 1, first + count * size
        tv_leave_ieee(environment)
    return line if line < len(lengths) else None
