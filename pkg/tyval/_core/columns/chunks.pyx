"""Columns in Arrow's layouts: reading them in place, and packing results into them."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport Ref
from tyval._core.columns.strings cimport (
    NpyString_acquire_allocator, NpyString_load, NpyString_release_allocator, PyArray_StringDTypeObject,
    npy_packed_static_string, npy_static_string, npy_string_allocator,
)

import numpy as np

cnp.import_array()

cdef enum:
    VIEW_SIZE = 16
    LONGEST_INLINE = 12


@cython.final
cdef class Chunks:
    """The column of `dtype` that these pieces make. Each is `(values, texts, indices)`, of contiguous arrays.

    With `texts` None the values are numbers. Otherwise they are offsets into the one array of `texts`, or views into
    any of them. `indices` is None, or picks a value for each row; one out of range reads as zero or as empty.
    """

    def __cinit__(self, list pieces not None, dtype):
        cdef Chunk *chunk
        cdef Py_ssize_t rows = 0, i
        self.pieces, self.dtype = list(pieces), dtype
        self.held.chunks = <Chunk *>calloc(len(pieces) + 1, sizeof(Chunk))
        if self.held.chunks == NULL:
            raise MemoryError
        for values, texts, indices in self.pieces:
            chunk = &self.held.chunks[self.held.count]
            self.held.count += 1
            chunk.values, chunk.value_size = contiguous(values), cnp.PyArray_ITEMSIZE(values)
            chunk.layout = NUMBERS if texts is None else VIEWS if chunk.value_size == VIEW_SIZE else OFFSETS
            chunk.length = chunk.value_count = len(values) - (chunk.layout == OFFSETS)
            if texts is not None:
                chunk.text_count = len(texts)
                chunk.texts = <Buffer *>calloc(len(texts) + 1, sizeof(Buffer))
                if chunk.texts == NULL:
                    raise MemoryError
                for i in range(chunk.text_count):
                    chunk.texts[i] = Buffer(contiguous(texts[i]), len(texts[i]))
            if indices is not None:
                chunk.indices, chunk.index_size = contiguous(indices), cnp.PyArray_ITEMSIZE(indices)
                chunk.length = len(indices)
            rows += chunk.length
            chunk.stop = rows
        self.shape = (rows,)

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.held.count):
            free(self.held.chunks[i].texts)
        free(self.held.chunks)

    @property
    def ndim(self):
        return 1

    def joined(self):
        """Numbers as one new array; text stays as it is."""
        if self.dtype.kind in "ST":
            return self
        cdef cnp.ndarray array = np.empty(self.shape, self.dtype)
        load_rows(&self.held, 0, self.shape[0], cnp.PyArray_BYTES(array))
        return array

    cdef object positions(self):
        cdef cnp.npy_intp rows = self.shape[0]
        return cnp.PyArray_SimpleNewFromData(1, &rows, cnp.NPY_UINT8, &self.held)


cdef const char *contiguous(cnp.ndarray array) except NULL:
    if array is None or not cnp.PyArray_IS_C_CONTIGUOUS(array):
        raise SystemError("a chunk's arrays must be contiguous")
    return cnp.PyArray_BYTES(array)


cdef inline const Chunk *chunk_of(const ChunkList *held, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t low = 0, high = held.count - 1, middle
    while low < high:
        middle = (low + high) // 2
        if held.chunks[middle].stop <= row:
            low = middle + 1
        else:
            high = middle
    return &held.chunks[low]


cdef char *rows_in_place(const ChunkList *held, Py_ssize_t row, Py_ssize_t count) noexcept nogil:
    cdef const Chunk *chunk = chunk_of(held, row)
    if chunk.layout != NUMBERS or chunk.indices != NULL or row + count > chunk.stop:
        return NULL
    if <size_t>chunk.values & (min(chunk.value_size, 8) - 1):
        return NULL
    return <char *>chunk.values + (row - chunk.stop + chunk.length) * chunk.value_size


cdef void load_rows(const ChunkList *held, Py_ssize_t row, Py_ssize_t count, char *buffer) noexcept nogil:
    cdef const Chunk *chunk = chunk_of(held, row)
    cdef Py_ssize_t taken
    while count:
        taken = min(count, chunk.stop - row)
        if chunk.layout == NUMBERS:
            load_numbers(chunk[0], row - chunk.stop + chunk.length, taken, buffer)
        else:
            load_texts(chunk[0], row - chunk.stop + chunk.length, taken, <Ref *>buffer)
        buffer += taken * (chunk.value_size if chunk.layout == NUMBERS else <Py_ssize_t>sizeof(Ref))
        row += taken
        count -= taken
        chunk += 1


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


cdef void load_numbers(Chunk chunk, Py_ssize_t first, Py_ssize_t count, char *buffer) noexcept nogil:
    cdef Py_ssize_t i, size = chunk.value_size
    cdef uint64_t at
    if chunk.indices == NULL:
        memcpy(buffer, chunk.values + first * size, count * size)
        return
    for i in range(count):
        at = read_unsigned(chunk.indices, chunk.index_size, first + i)
        if at >= <uint64_t>chunk.value_count:
            memset(buffer + i * size, 0, size)
        elif size == 8:
            memcpy(buffer + i * 8, chunk.values + at * 8, 8)
        else:
            memcpy(buffer + i * size, chunk.values + at * size, size)


cdef inline bint load_in_order(Chunk *chunk, int width, Py_ssize_t first, Py_ssize_t count, Ref *refs) noexcept nogil:
    """The usual case, of offsets that rise and end within their buffer. False if they do not."""
    cdef const char *offsets = chunk.values + first * width
    cdef const char *text = chunk.texts[0].data
    cdef uint64_t start = read_unsigned(offsets, width, 0), stop, signs = start
    cdef Py_ssize_t i
    for i in range(count):
        stop = read_unsigned(offsets, width, i + 1)
        refs[i].data, refs[i].size = <const char *>(<size_t>text + start), stop - start
        signs |= stop | (stop - start)
        start = stop
    return signs >> 63 == 0 and start <= <uint64_t>chunk.texts[0].size


cdef void load_texts(Chunk chunk, Py_ssize_t first, Py_ssize_t count, Ref *refs) noexcept nogil:
    """What lies under a null may be anything, so a place outside the buffers reads as empty."""
    cdef Py_ssize_t i
    cdef uint64_t at, start, size, which
    cdef const char *view
    if chunk.layout == OFFSETS and chunk.indices == NULL and chunk.text_count:
        if load_in_order(&chunk, 4, first, count, refs) if chunk.value_size == 4 else (
            load_in_order(&chunk, 8, first, count, refs)
        ):
            return
    for i in range(count):
        at = first + i if chunk.indices == NULL else read_unsigned(chunk.indices, chunk.index_size, first + i)
        refs[i].data, refs[i].size = chunk.values, 0
        if at >= <uint64_t>chunk.value_count:
            continue
        if chunk.layout == OFFSETS:
            which, start = 0, read_unsigned(chunk.values, chunk.value_size, at)
            size = read_unsigned(chunk.values, chunk.value_size, at + 1) - start
        else:
            view = chunk.values + at * VIEW_SIZE
            size = read_unsigned(view, sizeof(int32_t), 0)
            if size <= LONGEST_INLINE:
                refs[i].data, refs[i].size = view + sizeof(int32_t), size
                continue
            which, start = read_unsigned(view, sizeof(int32_t), 2), read_unsigned(view, sizeof(int32_t), 3)
        if which < <uint64_t>chunk.text_count and max(start, size, start + size) <= <uint64_t>chunk.texts[which].size:
            refs[i].data, refs[i].size = chunk.texts[which].data + start, size


def pack_text(cnp.ndarray column not None):
    """`(offsets, bytes)` for one axis of StringDType, or of objects, where all but `str` and `bytes` are empty."""
    cdef Py_ssize_t rows = len(column), i
    cdef cnp.ndarray offsets = np.zeros(rows + 1, np.int64), found = np.empty(rows * sizeof(Ref), np.uint8), packed
    cdef int64_t *ends = <int64_t *>cnp.PyArray_DATA(offsets) + 1
    cdef Ref *refs = <Ref *>cnp.PyArray_DATA(found)
    cdef npy_static_string text
    cdef npy_string_allocator *allocator = NULL
    cdef list items = column.tolist() if cnp.PyArray_TYPE(column) == cnp.NPY_OBJECT else None
    if items is None:
        if column.dtype.kind != "T":
            raise SystemError(f"an array of {column.dtype} is not text")
        allocator = NpyString_acquire_allocator(<PyArray_StringDTypeObject *>cnp.PyArray_DESCR(column))
    try:
        for i in range(rows):
            refs[i].data, refs[i].size = "", 0
            if items is None:
                if not NpyString_load(allocator, <npy_packed_static_string *>cnp.PyArray_GETPTR1(column, i), &text):
                    refs[i].data, refs[i].size = text.buf, text.size
            elif isinstance(items[i], str):
                refs[i].data = PyUnicode_AsUTF8AndSize(items[i], &refs[i].size)
            elif isinstance(items[i], bytes):
                refs[i].data, refs[i].size = PyBytes_AS_STRING(items[i]), len(items[i])
            ends[i] = ends[i - 1] + refs[i].size
        packed = np.empty(ends[rows - 1], np.uint8)
        for i in range(rows):
            if refs[i].size:
                memcpy(cnp.PyArray_BYTES(packed) + ends[i - 1], refs[i].data, refs[i].size)
    finally:
        if allocator != NULL:
            NpyString_release_allocator(allocator)
    return offsets, packed


def split_lists(cnp.ndarray items not None, list starts not None, list stops not None):
    """An object array of the views `items[start:stop]`."""
    cdef Py_ssize_t i
    return np.fromiter([(<object>items)[starts[i]:stops[i]] for i in range(len(starts))], object, len(starts))


def pack_lists(cnp.ndarray column not None, dtype):
    """`(offsets, items)` for an object array of vecs, where None is empty."""
    nothing = np.empty(0, dtype)
    cdef list vecs = [nothing] + [nothing if vec is None else vec for vec in column.tolist()]
    return np.cumsum([len(vec) for vec in vecs], dtype=np.int64), np.concatenate(vecs)
