"""Loading the cells of a column of lists, and going between the lists' offsets and their lengths."""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from tyval._core.columns.column cimport CELLS, CHUNKS, Column, chunk_of, load_rows, read_unsigned, rows_in_place
from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Ref
from tyval._core.values.arena cimport allocate, spend

cnp.import_array()

cdef enum:
    PIECE = 1024
    ITEM_WORK = 4

ctypedef fused Offset:
    int32_t
    int64_t


cdef int load_with_items(
    const Buffers *storage, Py_ssize_t row, Py_ssize_t count, char *buffer, Py_ssize_t size, Context *context
) noexcept nogil:
    cdef Py_ssize_t at, first, taken
    cdef int failure
    if storage.layout == CELLS:
        if not count:
            return TV_OK
        if storage.stops != storage.data + storage.item_size:
            return load_scattered(storage, row, count, <Ref *>buffer, context)
        if storage.item_size == 4:
            return load_in_order(storage, 4, row, count, <Ref *>buffer, context)
        return load_in_order(storage, 8, row, count, <Ref *>buffer, context)
    if storage.layout != CHUNKS or storage.children[0].layout != CELLS:
        load_rows(storage, row, count, buffer, size)
        return TV_OK
    while count:
        at = chunk_of(storage, row)
        first, taken = storage.child_stops[at] - storage.children[at].length, min(count, storage.child_stops[at] - row)
        if failure := load_with_items(storage.children[at], row - first, taken, buffer, size, context):
            return failure
        buffer, row, count = buffer + taken * size, row + taken, count - taken
    return TV_OK


cdef int find_items(
    const Buffers *cells, Py_ssize_t low, Py_ssize_t high, char **items, Context *context
) noexcept nogil:
    """Those between two offsets, end to end."""
    cdef Py_ssize_t first = low - cells.first_item, count = high - low
    items[0] = rows_in_place(cells.children[0], first, count) if count else <char *>cells.data
    if items[0] != NULL:
        return TV_OK
    if spend(context, <double>ITEM_WORK * count):
        return TV_FAIL_STEPS
    items[0] = allocate(context, count * cells.cell_size)
    if items[0] == NULL:
        return TV_FAIL_MEMORY
    return load_with_items(cells.children[0], first, count, items[0], cells.cell_size, context)


cdef inline int load_in_order(
    const Buffers *cells, int width, Py_ssize_t row, Py_ssize_t count, Ref *refs, Context *context
) noexcept nogil:
    cdef const char *offsets = cells.data + row * width
    cdef Py_ssize_t start = read_unsigned(offsets, width, 0), size = cells.cell_size, stop, i
    cdef char *items = NULL
    cdef int failure = find_items(cells, start, read_unsigned(offsets, width, count), &items, context)
    cdef size_t origin = <size_t>items - start * size
    for i in range(count):
        stop = read_unsigned(offsets, width, i + 1)
        refs[i].data, refs[i].size = <const char *>(origin + start * size), stop - start
        start = stop
    return failure


cdef int load_scattered(
    const Buffers *cells, Py_ssize_t row, Py_ssize_t count, Ref *refs, Context *context
) noexcept nogil:
    """Lists that may lie in any order. Those that lie far apart are loaded one by one."""
    cdef Py_ssize_t low = INT64_MAX, high = 0, total = 0, start, i
    cdef char *items = NULL
    cdef int failure
    for i in range(count):
        start = read_unsigned(cells.data, cells.item_size, row + i)
        refs[i].size = read_unsigned(cells.stops, cells.item_size, row + i) - start
        if refs[i].size:
            low, high, total = min(low, start), max(high, start + refs[i].size), total + refs[i].size
    low = min(low, high)
    if high - low > 2 * total:
        for i in range(count):
            if failure := load_scattered(cells, row + i, 1, refs + i, context):
                return failure
        return TV_OK
    if failure := find_items(cells, low, high, &items, context):
        return failure
    for i in range(count):
        if refs[i].size:
            start = read_unsigned(cells.data, cells.item_size, row + i)
            refs[i].data = items + (start - low) * cells.cell_size
        else:
            refs[i].data = refs[i - 1].data + refs[i - 1].size * cells.cell_size if i else items
    return TV_OK


cdef inline bint is_tidy_piece(const Offset *offsets, const uint8_t *nulls, Py_ssize_t count) noexcept nogil:
    cdef Offset start = 0, stop = 0, signs = 0, hidden = 0
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&start, offsets + i, sizeof(Offset))
        memcpy(&stop, offsets + i + 1, sizeof(Offset))
        signs |= start | stop | <Offset>(<size_t>stop - <size_t>start)
        if nulls != NULL:
            hidden |= (stop ^ start) & -<Offset>nulls[i]
    return signs >= 0 and hidden == 0


def are_tidy(cnp.ndarray offsets not None, Column nulls):
    """Whether contiguous offsets are not negative and never fall, and each list that is None is empty."""
    cdef uint8_t[PIECE] marks
    cdef const uint8_t *given = NULL if nulls is None else &marks[0]
    cdef Py_ssize_t rows = len(offsets) - 1, row = 0, count
    cdef const char *data = cnp.PyArray_BYTES(offsets)
    cdef bint is_tidy = True, is_narrow = cnp.PyArray_ITEMSIZE(offsets) == 4
    while is_tidy and row < rows:
        count = min(rows - row, <Py_ssize_t>PIECE)
        if nulls is not None:
            load_rows(&nulls.storage, row, count, <char *>marks, 1)
        if is_narrow:
            is_tidy = is_tidy_piece(<const int32_t *>data + row, given, count)
        else:
            is_tidy = is_tidy_piece(<const int64_t *>data + row, given, count)
        row += count
    return is_tidy


def offsets_of(Column lengths not None, Column nulls):
    """Of lists that lie end to end. One that is None is empty, whatever its length says."""
    cdef cnp.npy_intp rows = len(lengths), size = rows + 1, row = 0, count, i
    cdef cnp.ndarray offsets = cnp.PyArray_EMPTY(1, &size, cnp.NPY_INT64, False)
    cdef int64_t *ends = <int64_t *>cnp.PyArray_DATA(offsets) + 1
    cdef int64_t total = 0
    cdef uint8_t[PIECE] marks
    ends[-1] = 0
    memset(marks, False, PIECE)
    while row < rows:
        count = min(rows - row, <Py_ssize_t>PIECE)
        load_rows(&lengths.storage, row, count, <char *>(ends + row), sizeof(int64_t))
        if nulls is not None:
            load_rows(&nulls.storage, row, count, <char *>marks, 1)
        for i in range(count):
            total += ends[row + i] & (<int64_t>marks[i] - 1)
            ends[row + i] = total
        row += count
    return offsets
