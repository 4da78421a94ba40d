# A column, and how its rows are read where they lie.

cimport numpy as cnp
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype dtype, int rank, const Py_ssize_t *shape, const Py_ssize_t *strides, void *data,
        int flags, void *base,
    )


cdef enum Layout:
    STRIDED  # an array of any rank
    BITS  # a bool in each bit, lowest first
    OFFSETS  # each row is a stretch of the one child's items: the bytes of text, or the numbers of a vec
    VIEWS  # 16 bytes: a length, then short text itself or its place in one of the children
    DICTIONARY  # an index into the one child
    CHUNKS  # the children, end to end
    CELLS  # one cell of each of a column's lists: offsets into the one child, which has any layout
    LENGTHS  # of lists, from their offsets
    NESTED  # records or collections, which only `source` knows


# What can be read of a column without the GIL.
cdef struct Buffers:
    Layout layout
    Py_ssize_t length
    const char *data
    Py_ssize_t item_size, stride  # of `data`
    const char *stops  # for offsets, where each row ends
    Py_ssize_t first_bit
    Py_ssize_t first_item, cell_size  # for cells, the offset of the child's first row, and the size of one as loaded
    uint8_t flip  # all ones if a bit that is set means False
    const Buffers **children
    Py_ssize_t *child_stops  # for chunks, the row after each one's last
    Py_ssize_t child_count


cdef class Column:
    cdef object __weakref__
    cdef Buffers storage
    cdef cnp.ndarray array  # what `storage.data` points into
    cdef cnp.ndarray stops
    cdef tuple children
    cdef object stated_type, unpacked_nulls
    cdef readonly object nulls, dtype
    cdef readonly tuple shape
    cdef public object source  # what can give the rows as the leaves of records or collections, or None

    cdef int hold(self, Layout layout, cnp.ndarray array, tuple children) except -1
    cdef bint can_be_child(self) except -1
    cdef Column nulls_as_column(self)

    # An array with no memory behind it, whose element `i` has the address of element 0 plus `i`.
    cdef object positions(self)


# Where the rows lie, if they are aligned numbers side by side; otherwise NULL.
cdef char *rows_in_place(const Buffers *storage, Py_ssize_t row, Py_ssize_t count) noexcept nogil

# Numbers as they are, a byte for each bit, and a `Ref` for text or a vec. `size` is that of one row in `buffer`.
cdef void load_rows(
    const Buffers *storage, Py_ssize_t row, Py_ssize_t count, char *buffer, Py_ssize_t size
) noexcept nogil


cdef inline Py_ssize_t chunk_of(const Buffers *chunks, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t low = 0, high = chunks.child_count - 1, middle
    while low < high:
        middle = (low + high) // 2
        if chunks.child_stops[middle] <= row:
            low = middle + 1
        else:
            high = middle
    return low


# Arrow does not promise alignment, so every read is a memcpy.
cdef inline uint64_t read_unsigned(const char *items, int size, Py_ssize_t at) noexcept nogil:
    cdef uint16_t half = 0
    cdef uint32_t single = 0
    cdef uint64_t whole = 0
    if size == 1:
        return <uint8_t>items[at]
    if size == 2:
        memcpy(&half, items + 2 * at, 2)
        return half
    if size == 4:
        memcpy(&single, items + 4 * at, 4)
        return single
    memcpy(&whole, items + 8 * at, 8)
    return whole
