"""Loops over lines: the runs of a flat array between neighbouring `offsets`. All arrays are contiguous."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport TV_OK, Context, Reducer
from tyval._core.kernels.dispatch cimport Routine, find_reducer
from tyval._core.runs.run cimport Run, tv_enter_ieee, tv_leave_ieee

import numpy as np

from tyval._core.kernels.dispatch import CAST_POLICIES

cnp.import_array()

cdef enum:
    WINDOWS_AT_ONCE = 1024
    LARGEST_PARTIAL = 4  # in words


cdef char *data_of(cnp.ndarray array) except? NULL:
    if array is not None and not cnp.PyArray_ISCARRAY_RO(array):
        raise SystemError("an array must be contiguous and aligned")
    return NULL if array is None else cnp.PyArray_BYTES(array)


cdef char *bytes_of(cnp.ndarray values, Py_ssize_t count) except NULL:
    if count > cnp.PyArray_SIZE(values) or (<object>values).dtype.hasobject or not cnp.PyArray_IS_C_CONTIGUOUS(values):
        raise SystemError("these values cannot be moved as bytes")
    return cnp.PyArray_BYTES(values)


cdef inline void move_sized(
    bint scatters, char *out, const char *values, Py_ssize_t length, const int64_t *groups, int64_t *cursors,
    Py_ssize_t size,
) noexcept nogil:
    cdef Py_ssize_t row, place
    for row in range(length):
        place = cursors[groups[row]]
        cursors[groups[row]] = place + 1
        memcpy(out + (place if scatters else row) * size, values + (row if scatters else place) * size, size)


cdef object moved(bint scatters, cnp.ndarray values, cnp.ndarray groups, cnp.ndarray cursors):
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(values), length = len(groups)
    cdef cnp.ndarray made = np.empty(length, values.dtype)
    cdef char *out = cnp.PyArray_BYTES(made)
    cdef const char *source = bytes_of(values, length)
    cdef const int64_t *owners = <const int64_t *>data_of(groups)
    cdef int64_t *places = <int64_t *>data_of(cursors)
    with nogil:
        if size == 1:
            move_sized(scatters, out, source, length, owners, places, 1)
        elif size == 4:
            move_sized(scatters, out, source, length, owners, places, 4)
        elif size == 8:
            move_sized(scatters, out, source, length, owners, places, 8)
        else:
            move_sized(scatters, out, source, length, owners, places, size)
    return made


def by_group(cnp.ndarray values not None, cnp.ndarray groups not None, cnp.ndarray offsets not None):
    """The rows of each group as a line, in the order that they had."""
    return moved(True, values, groups, offsets.copy())


def by_row(cnp.ndarray values not None, cnp.ndarray groups not None, cnp.ndarray offsets not None):
    """The inverse of `by_group`."""
    return moved(False, values, groups, offsets.copy())


def fold_lines(str name, cnp.ndarray terms not None, cnp.ndarray offsets not None, cnp.ndarray totals not None, policy):
    """A reducer's total of each line. Returns the first line that overflows, or None."""
    cdef const Reducer *reducer = find_reducer(name)
    cdef const char *values = data_of(terms)
    cdef const int64_t *starts = <const int64_t *>data_of(offsets)
    cdef char *out = data_of(totals)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(terms), total_size = cnp.PyArray_ITEMSIZE(totals)
    cdef Py_ssize_t line = 0, lines = len(totals)
    cdef int64_t partial[LARGEST_PARTIAL]
    cdef int code = CAST_POLICIES.index(policy)
    with nogil:
        environment = tv_enter_ieee()
        while line < lines:
            reducer.fold(1, starts[line + 1] - starts[line], partial, values + starts[line] * size)
            if not reducer.finish(1, out + line * total_size, partial, code):
                break
            line += 1
        tv_leave_ieee(environment)
    return line if line < lines else None


cdef void fold_some_windows(
    const Reducer *reducer, const char *terms, Py_ssize_t count, Py_ssize_t width, char *totals, char *level,
    char *spare,
) noexcept nogil:
    """`level` has the subtree of `reach` terms that starts at each term. A window is one for each bit of its width."""
    cdef Py_ssize_t size = reducer.partial_size, reach = 1, length = count + width - 1
    cdef const char *part
    reducer.fold(length, 1, level, terms)
    while True:
        if width & reach:
            part = level + (width & -(2 * reach)) * size
            if width & (reach - 1):
                reducer.combine(count, memcpy(spare, part, count * size), totals)
                part = spare
            memcpy(totals, part, count * size)
        if 2 * reach > width:
            return
        length -= reach
        reducer.combine(length, memcpy(spare, level, length * size), level + reach * size)
        level, spare, reach = spare, level, 2 * reach


def fold_windows(
    str name, cnp.ndarray terms not None, Py_ssize_t width, cnp.ndarray skipped, cnp.ndarray totals not None, policy
):
    """The same for each run of `width` terms, which has the bits of a reduction of those alone.

    `totals` has one for each, and a zero where `skipped` says so. Returns the first that overflows, or None.
    """
    cdef const Reducer *reducer = find_reducer(name)
    cdef Py_ssize_t windows = len(totals), at_once = min(windows, max(WINDOWS_AT_ONCE, width))
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(terms), total_size = cnp.PyArray_ITEMSIZE(totals)
    cdef Py_ssize_t room = (at_once + width) * reducer.partial_size, first = 0, count = 0, done = 0, i
    if not windows:
        return None
    if width < 1 or windows + width - 1 > len(terms):
        raise SystemError("there are fewer terms than the windows take")
    cdef cnp.ndarray memory = np.empty(3 * room // 8 + 3, np.int64)
    cdef char *partials = data_of(memory)
    cdef const char *values = data_of(terms)
    cdef const char *is_skipped = data_of(skipped)
    cdef char *out = data_of(totals)
    cdef int code = CAST_POLICIES.index(policy)
    with nogil:
        environment = tv_enter_ieee()
        while first < windows and done == count:
            count = min(at_once, windows - first)
            fold_some_windows(
                reducer, values + first * size, count, width, partials, partials + room, partials + 2 * room
            )
            for i in range(0 if is_skipped == NULL else count):
                if is_skipped[first + i]:
                    memset(partials + i * reducer.partial_size, 0, reducer.partial_size)
            done = reducer.finish(count, out + first * total_size, partials, code)
            first += done
        tv_leave_ieee(environment)
    return first if first < windows else None


def accumulate_groups(
    Routine step not None, Run run not None, cnp.ndarray terms not None, cnp.ndarray groups not None,
    cnp.ndarray states not None,
):
    """Each row's running total, from each group's in `states`; and the row at which the step failed, or None."""
    cdef cnp.ndarray made = np.empty(len(terms), terms.dtype)
    cdef const int64_t *owners = <const int64_t *>data_of(groups)
    cdef const char *values = data_of(terms)
    cdef char *totals = data_of(states)
    cdef char *out = data_of(made)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(terms), length = len(terms), row = 0
    cdef const void *operands[2]
    cdef Context context
    context.flags, context.exception, context.arena = 0, NULL, NULL
    with nogil:
        environment = tv_enter_ieee()
        while row < length:
            operands[0], operands[1] = totals + owners[row] * size, values + row * size
            if step.bound.kernel(1, out + row * size, operands, NULL, step.bound.params, &context) != TV_OK:
                break
            memcpy(<void *>operands[0], out + row * size, size)
            row += 1
        tv_leave_ieee(environment)
    run.flags |= context.flags
    return made, row if row < length else None


def places_of_least(cnp.ndarray keys not None, cnp.ndarray mask, cnp.ndarray offsets not None):
    """For each of some `i64`s, where the least so far in its line first stands; -1 until one is not None."""
    cdef cnp.ndarray made = np.empty(len(keys), np.int64)
    cdef int64_t *places = <int64_t *>data_of(made)
    cdef const int64_t *values = <const int64_t *>data_of(keys)
    cdef const int64_t *starts = <const int64_t *>data_of(offsets)
    cdef const char *nulls = data_of(mask)
    cdef Py_ssize_t line, lines = len(offsets) - 1, at
    cdef int64_t place, least = 0
    with nogil:
        for line in range(lines):
            place = -1
            for at in range(starts[line], starts[line + 1]):
                if (values[at] < least or place < 0) and not (nulls != NULL and nulls[at]):
                    place, least = at, values[at]
                places[at] = place
    return made
