"""`Column`: elements in any of NumPy's or Arrow's layouts, and which of them are None."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memchr, memcpy, memset

from tyval._core.kernels.abi cimport Ref

from copy import deepcopy

import numpy as np

from tyval._language.types.scalars import BOOL, HOST, I64
from tyval._language.types.specs import from_dtype

cnp.import_array()

cdef extern from "columns/views.h" nogil:
    void tv_read_ahead(const char *view)

cdef enum:
    VIEW_SIZE = 16
    LONGEST_INLINE = 12
    SCANNED_ROWS = 1024
    FEW_ENTRIES = 256

cdef object BOOL_DTYPE = BOOL.dtype
cdef uint8_t BITS_OF[256][8]
for byte in range(256):
    for bit in range(8):
        BITS_OF[byte][bit] = byte >> bit & 1


@cython.final
@cython.no_gc
cdef class Column:
    """An array's elements, and `nulls`: a bool for each that says it is None, or None if none can be.

    `nulls` is an array of the same shape, or a column itself, such as Arrow's bits. What lies under a null may be
    anything. The static methods make the other layouts, which have one axis. No memory is copied.
    """

    def __init__(self, cnp.ndarray values not None, nulls=None, type=None):
        self.hold(STRIDED, values, ())
        self.nulls, self.stated_type = nulls, type
        self.dtype, self.shape = (<object>values).dtype, (<object>values).shape

    @staticmethod
    def of_bits(cnp.ndarray packed not None, Py_ssize_t first, Py_ssize_t length, nulls=None, bint inverted=False):
        """The bools in `length` bits, from bit number `first`."""
        if min(first, length) < 0 or (length and first + length > 8 * cnp.PyArray_NBYTES(packed)):
            raise ValueError("there are fewer bits than rows")
        cdef Column made = laid_out(BITS, packed, (), length, nulls, BOOL, BOOL_DTYPE)
        made.storage.first_bit, made.storage.flip = first, 0xff * inverted
        return made

    @staticmethod
    def of_offsets(cnp.ndarray starts not None, cnp.ndarray stops not None, items, nulls, type):
        """Text, bytes or vecs: row `i` is `items[starts[i]:stops[i]]`, or empty if that is out of bounds."""
        if len(starts) != len(stops) or starts.dtype != stops.dtype or not cnp.PyArray_IS_C_CONTIGUOUS(stops):
            raise SystemError("a column's starts and stops must be alike")
        cdef Column made = laid_out(OFFSETS, starts, (buffer_of(items),), len(starts), nulls, type, type.dtype)
        made.stops, made.storage.stops = stops, cnp.PyArray_BYTES(stops)
        return made

    @staticmethod
    def of_cells(cnp.ndarray starts not None, cnp.ndarray stops not None, Column items, first, nulls, type, size):
        """One cell of lists: `items[starts[i] - first:stops[i] - first]`, which the caller has found to be in bounds.

        A loaded item takes `size` bytes.
        """
        cdef Column made = laid_out(CELLS, starts, (items,), len(starts), nulls, type, type.dtype)
        made.stops, made.storage.stops = stops, cnp.PyArray_BYTES(stops)
        made.storage.first_item, made.storage.cell_size = first, size
        return made

    @staticmethod
    def of_lengths(cnp.ndarray starts not None, cnp.ndarray stops not None, nulls):
        cdef Column made = laid_out(LENGTHS, starts, (), len(starts), nulls, I64, I64.dtype)
        made.stops, made.storage.stops = stops, cnp.PyArray_BYTES(stops)
        return made

    @staticmethod
    def of_source(source, Py_ssize_t length, nulls=None):
        """Records or collections. `source` has their `type`, and gives them as `objects` if it can."""
        cdef Column made = laid_out(NESTED, None, (), length, nulls, None, HOST.dtype)
        made.source = source
        return made

    @staticmethod
    def of_views(cnp.ndarray views not None, buffers, nulls, type):
        """Text or bytes, as Arrow's views into any of the buffers."""
        cdef tuple children = tuple([buffer_of(buffer) for buffer in buffers])
        return laid_out(VIEWS, views, children, cnp.PyArray_NBYTES(views) // VIEW_SIZE, nulls, type, type.dtype)

    @staticmethod
    def of_dictionary(cnp.ndarray indices not None, Column entries not None, nulls):
        """The entries that unsigned `indices` pick. `nulls` must cover the rows whose entry is None or is missing."""
        if entries.can_be_child():
            return laid_out(DICTIONARY, indices, (entries,), len(indices), nulls, entries.stated_type, entries.dtype)
        shape = (len(indices), *entries.shape[1:])
        if not len(entries):
            values = np.full(shape, None) if entries.dtype.hasobject else np.zeros(shape, entries.dtype)
        else:
            values = entries.values.take(indices.astype(np.intp), 0, mode="clip")
        return Column(values, None if nulls is None else across_rows(nulls, shape), entries.stated_type)

    @staticmethod
    def of_chunks(chunks):
        """One or more columns of one type, end to end."""
        cdef Column first = chunks[0], chunk
        if len(chunks) == 1:
            return first
        nulls = None
        if any([chunk.nulls is not None for chunk in chunks]):
            nulls = Column.of_chunks([chunk.nulls_as_column() for chunk in chunks])
        if not all([chunk.can_be_child() for chunk in chunks]):
            values = np.concatenate([chunk.values for chunk in chunks])
            return Column(values, None if nulls is None else nulls.values, first.stated_type)
        return laid_out(CHUNKS, None, tuple(chunks), sum(map(len, chunks)), nulls, first.stated_type, first.dtype)

    cdef int hold(self, Layout layout, cnp.ndarray array, tuple children) except -1:
        cdef Py_ssize_t i, rows = 0, count = len(children)
        if self.children is not None:
            raise SystemError("a column never changes")
        self.storage.layout, self.array, self.children = layout, array, children
        if array is not None:
            self.storage.data, self.storage.item_size = cnp.PyArray_BYTES(array), cnp.PyArray_ITEMSIZE(array)
            if cnp.PyArray_NDIM(array) == 1:
                self.storage.length, self.storage.stride = cnp.PyArray_DIM(array, 0), cnp.PyArray_STRIDE(array, 0)
        if count:
            self.storage.children = <const Buffers **>calloc(count, sizeof(Buffers *) + sizeof(Py_ssize_t))
            if self.storage.children == NULL:
                raise MemoryError
            self.storage.child_stops, self.storage.child_count = <Py_ssize_t *>(self.storage.children + count), count
        for i in range(count):
            self.storage.children[i] = &(<Column?>children[i]).storage
            rows += self.storage.children[i].length
            self.storage.child_stops[i] = rows
        return 0

    def __dealloc__(self):
        free(self.storage.children)

    @property
    def type(self):
        """The type that the source gave the elements; failing that, the one that their dtype stores."""
        if self.stated_type is not None:
            return self.stated_type
        if self.source is not None:
            return self.source.type
        return HOST if self.dtype.kind == "O" else from_dtype(self.dtype)

    @property
    def is_strided(self):
        """Whether the elements lie in one array, so that `values` costs nothing."""
        return self.storage.layout == STRIDED

    @property
    def values(self):
        """The elements as one array. Only the block loop reads text and vecs that are not in one already."""
        if self.storage.layout == STRIDED:
            return self.array
        if self.storage.layout == NESTED:
            return self.source.objects
        if self.dtype.kind in "OT":
            raise SystemError(f"a column of {self.type} was not admitted before its use")
        cdef cnp.ndarray made = np.empty(self.shape, self.dtype)
        load_rows(&self.storage, 0, self.storage.length, cnp.PyArray_BYTES(made), cnp.PyArray_ITEMSIZE(made))
        return made

    @property
    def mask(self):
        """`nulls` as an array, or None."""
        if type(self.nulls) is not Column:
            return self.nulls
        if self.unpacked_nulls is None:
            unpacked = self.nulls.values
            with cython.critical_section(self):
                if self.unpacked_nulls is None:
                    self.unpacked_nulls = unpacked
        return self.unpacked_nulls

    @property
    def buffers(self):
        """Every array that reading the column reads."""
        cdef list found = [array for array in (self.array, self.stops, self.nulls) if cnp.PyArray_Check(array)]
        for part in (*self.children, self.nulls):
            if type(part) is Column:
                found += part.buffers
        return found

    def with_nulls(self, nulls):
        """The same elements under other nulls."""
        cdef Column made = Column.__new__(Column)
        made.hold(self.storage.layout, self.array, self.children)
        made.storage.length, made.storage.stops, made.stops = self.storage.length, self.storage.stops, self.stops
        made.storage.first_bit, made.storage.flip = self.storage.first_bit, self.storage.flip
        made.storage.first_item, made.storage.cell_size = self.storage.first_item, self.storage.cell_size
        made.source = self.source
        made.nulls, made.stated_type, made.dtype, made.shape = nulls, self.stated_type, self.dtype, self.shape
        return made

    def some_rows(self, choose, Py_ssize_t first=0):
        """A column of text in the same layout, without nulls. `choose(array, first)` keeps some of one for each row."""
        cdef Column made, chunk
        cdef list chunks = []
        if self.storage.layout == CHUNKS:
            for chunk in self.children:
                chunks.append(chunk.some_rows(choose, first))
                first += len(chunk)
            return Column.of_chunks(chunks)
        rows = self.array.reshape(-1).view(f"V{VIEW_SIZE}") if self.storage.layout == VIEWS else self.array
        rows = choose(rows, first)
        made = laid_out(self.storage.layout, rows, self.children, len(rows), None, self.stated_type, self.dtype)
        if self.stops is not None:
            made.stops = choose(self.stops, first)
            made.storage.stops = cnp.PyArray_BYTES(made.stops)
        return made

    def any(self):
        """Whether a column of bools has a True. It unpacks no more than a few rows at a time."""
        cdef char truths[SCANNED_ROWS]
        cdef Py_ssize_t row = 0, count
        if self.storage.layout == STRIDED or self.dtype.kind != "b":
            return bool(self.values.any())
        while row < self.storage.length:
            count = min(self.storage.length - row, <Py_ssize_t>SCANNED_ROWS)
            load_rows(&self.storage, row, count, truths, 1)
            if memchr(truths, 1, count) != NULL:
                return True
            row += count
        return False

    cdef bint can_be_child(self) except -1:
        """Whether `load_rows` can read it, which takes one axis and no Python objects."""
        return self.storage.layout != STRIDED or (len(self.shape) == 1 and self.dtype.kind not in "OTUS")

    cdef Column nulls_as_column(self):
        if type(self.nulls) is Column:
            return self.nulls
        return Column(np.broadcast_to(False, self.shape) if self.nulls is None else self.nulls)

    cdef object positions(self):
        return cnp.PyArray_SimpleNewFromData(1, <cnp.npy_intp *>&self.storage.length, cnp.NPY_UINT8, &self.storage)

    # What follows lets an operation on whole tensors treat a column as it does an ndarray.

    def rearranged(self, arrange):
        """What a function that only moves an array's elements makes of the column."""
        return Column(arrange(self.values), None if self.nulls is None else arrange(self.mask), self.stated_type)

    @property
    def ndim(self):
        return len(self.shape)

    @property
    def size(self):
        return cnp.PyArray_SIZE(self.array) if self.storage.layout == STRIDED else self.storage.length

    @property
    def itemsize(self):
        return self.dtype.itemsize

    @property
    def nbytes(self):
        return self.size * self.dtype.itemsize

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, index):
        return self.rearranged(lambda array: array[index])

    def reshape(self, *shape):
        return self.rearranged(lambda array: array.reshape(*shape))

    def transpose(self, *axes):
        return self.rearranged(lambda array: array.transpose(*axes))

    def copy(self):
        return self.rearranged(lambda array: array.copy("K"))

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        return self.rearranged(lambda array: deepcopy(array, memo))

    def __array__(self, dtype=None, copy=None):
        raise SystemError("a column was handed to NumPy, which would lose its nulls")


cdef Column laid_out(Layout layout, cnp.ndarray array, tuple children, Py_ssize_t length, nulls, type_, dtype):
    cdef Column made = Column.__new__(Column)
    if array is not None and not cnp.PyArray_IS_C_CONTIGUOUS(array):
        raise SystemError("a column's buffers must be contiguous")
    made.hold(layout, array, children)
    made.storage.length, made.shape = length, (length,)
    made.nulls, made.stated_type, made.dtype = nulls, type_, dtype
    return made


cdef Column buffer_of(cnp.ndarray items):
    if items is None or cnp.PyArray_NDIM(items) != 1 or not cnp.PyArray_IS_C_CONTIGUOUS(items):
        raise SystemError("a column's buffers must be contiguous")
    return Column(items)


def across_rows(nulls, tuple shape):
    """The nulls of rows, as those of each element of a column whose rows have further axes."""
    if len(shape) == 1:
        return nulls
    marks = nulls.values if type(nulls) is Column else nulls
    return np.broadcast_to(marks.reshape(marks.shape + (1,) * (len(shape) - marks.ndim)), shape)


cdef char *rows_in_place(const Buffers *storage, Py_ssize_t row, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t at
    if storage.layout == CHUNKS:
        at = chunk_of(storage, row)
        row -= storage.child_stops[at] - storage.children[at].length
        storage = storage.children[at]
    if storage.layout != STRIDED or storage.stride != storage.item_size or row + count > storage.length:
        return NULL
    if <size_t>storage.data & (min(storage.item_size, 8) - 1):
        return NULL
    return <char *>storage.data + row * storage.stride


cdef void load_rows(
    const Buffers *storage, Py_ssize_t row, Py_ssize_t count, char *buffer, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    if storage.layout == CHUNKS:
        load_chunks(storage, row, count, buffer, size)
    elif storage.layout == DICTIONARY:
        load_entries(storage, row, count, buffer, size)
    elif storage.layout == BITS:
        load_bits(storage, storage.first_bit + row, count, <uint8_t *>buffer)
    elif storage.layout == LENGTHS and storage.item_size == 4:
        load_lengths(storage.data + 4 * row, storage.stops + 4 * row, 4, count, <uint64_t *>buffer)
    elif storage.layout == LENGTHS:
        load_lengths(storage.data + 8 * row, storage.stops + 8 * row, 8, count, <uint64_t *>buffer)
    elif storage.layout != STRIDED:
        load_refs(storage[0], row, count, <Ref *>buffer)
    elif storage.stride == size:
        memcpy(buffer, storage.data + row * size, count * size)
    elif storage.stride == 0 and size == 1 and count:
        memset(buffer, storage.data[0], count)
    else:
        for i in range(count):
            memcpy(buffer + i * size, storage.data + (row + i) * storage.stride, size)


cdef inline void load_lengths(
    const char *starts, const char *stops, int width, Py_ssize_t count, uint64_t *lengths
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        lengths[i] = read_unsigned(stops, width, i) - read_unsigned(starts, width, i)


cdef void load_chunks(
    const Buffers *chunks, Py_ssize_t row, Py_ssize_t count, char *buffer, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t at = chunk_of(chunks, row), taken
    while count:
        taken = min(count, chunks.child_stops[at] - row)
        load_rows(chunks.children[at], row - chunks.child_stops[at] + chunks.children[at].length, taken, buffer, size)
        buffer += taken * size
        row += taken
        count -= taken
        at += 1


cdef void load_bits(const Buffers *bits, Py_ssize_t first, Py_ssize_t count, uint8_t *truths) noexcept nogil:
    cdef const uint8_t *packed = <const uint8_t *>bits.data + first // 8
    cdef Py_ssize_t skipped = first % 8, taken = min(count, 8 - skipped) if skipped else 0, i
    cdef uint8_t flip = bits.flip
    if taken:
        memcpy(truths, &BITS_OF[packed[0] ^ flip][skipped], taken)
        packed, truths, count = packed + 1, truths + taken, count - taken
    for i in range(count // 8):
        memcpy(truths + 8 * i, BITS_OF[packed[i] ^ flip], 8)
    if count % 8:
        memcpy(truths + count - count % 8, BITS_OF[packed[count // 8] ^ flip], count % 8)


cdef void load_entries(
    const Buffers *dictionary, Py_ssize_t row, Py_ssize_t count, char *buffer, Py_ssize_t size
) noexcept nogil:
    """An index under a null may be anything, so one that is out of range reads as zero or as empty."""
    cdef Buffers entries = dictionary.children[0][0]
    cdef const char *indices = dictionary.data
    cdef int width = dictionary.item_size
    cdef bint has_refs = entries.layout == OFFSETS or entries.layout == VIEWS
    cdef Py_ssize_t i
    cdef uint64_t at
    cdef Ref few[FEW_ENTRIES + 1]
    if has_refs and entries.length <= min(count, <Py_ssize_t>FEW_ENTRIES):
        load_refs(entries, 0, entries.length, few)
        few[entries.length] = Ref(indices, 0)
        for i in range(count):
            (<Ref *>buffer)[i] = few[min(read_unsigned(indices, width, row + i), <uint64_t>entries.length)]
        return
    for i in range(count):
        at = read_unsigned(indices, width, row + i)
        if has_refs:
            (<Ref *>buffer)[i] = ref_at(&entries, at) if at < <uint64_t>entries.length else Ref(indices, 0)
        elif at >= <uint64_t>entries.length:
            memset(buffer + i * size, 0, size)
        elif entries.layout == STRIDED and size == 8:
            memcpy(buffer + i * 8, entries.data + <Py_ssize_t>at * entries.stride, 8)
        elif entries.layout == STRIDED:
            memcpy(buffer + i * size, entries.data + <Py_ssize_t>at * entries.stride, size)
        else:
            load_rows(dictionary.children[0], at, 1, buffer + i * size, size)


cdef inline Ref ref_at(const Buffers *storage, Py_ssize_t row) noexcept nogil:
    """What lies under a null may be anything, so a place outside the children reads as empty."""
    cdef uint64_t start, size, which = 0
    cdef const char *view
    cdef const Buffers *items
    if storage.layout == OFFSETS:
        start = read_unsigned(storage.data, storage.item_size, row)
        size = read_unsigned(storage.stops, storage.item_size, row) - start
    else:
        view = storage.data + row * VIEW_SIZE
        size = read_unsigned(view, sizeof(int32_t), 0)
        if size <= LONGEST_INLINE:
            return Ref(view + sizeof(int32_t), size)
        which, start = read_unsigned(view, sizeof(int32_t), 2), read_unsigned(view, sizeof(int32_t), 3)
        if which >= <uint64_t>storage.child_count:
            return Ref(storage.data, 0)
    items = storage.children[which]
    if max(start, size, start + size) > <uint64_t>items.length:
        return Ref(storage.data, 0)
    return Ref(items.data + start * items.item_size, size)


cdef inline bint load_in_order(Buffers *offsets, int width, Py_ssize_t row, Py_ssize_t count, Ref *refs) noexcept nogil:
    """The usual case, of text whose rows follow one another and end within their buffer. False if they do not."""
    cdef const char *bounds = offsets.data + row * width
    cdef const char *text = offsets.children[0].data
    cdef uint64_t start = read_unsigned(bounds, width, 0), stop, signs = start
    cdef Py_ssize_t i
    for i in range(count):
        stop = read_unsigned(bounds, width, i + 1)
        refs[i].data, refs[i].size = <const char *>(<size_t>text + start), stop - start
        signs |= stop | (stop - start)
        start = stop
    return signs >> 63 == 0 and start <= <uint64_t>offsets.children[0].length


cdef void load_views(const Buffers *storage, Py_ssize_t row, Py_ssize_t count, Ref *refs) noexcept nogil:
    """As `ref_at` does, but with no branch on whether a text is long, which no CPU could foresee."""
    cdef const char *view = storage.data + row * VIEW_SIZE
    cdef const Buffers **buffers = storage.children
    cdef uint64_t size, start, which, if_long, buffer_count = storage.child_count
    cdef Py_ssize_t i
    for i in range(0 if buffer_count else count):
        tv_read_ahead(view + i * VIEW_SIZE)
        size = read_unsigned(view, sizeof(int32_t), 4 * i)
        refs[i] = Ref(view + i * VIEW_SIZE + sizeof(int32_t), size if size <= LONGEST_INLINE else 0)
    for i in range(count if buffer_count else 0):
        tv_read_ahead(view)
        size, start = read_unsigned(view, sizeof(int32_t), 0), read_unsigned(view, sizeof(int32_t), 3)
        if_long = -<uint64_t>(size > LONGEST_INLINE)
        which = read_unsigned(view, sizeof(int32_t), 2) & if_long
        view += sizeof(int32_t)
        if which < buffer_count and (start + size) & if_long <= <uint64_t>buffers[which].length:
            refs[i] = Ref(view + ((<size_t>buffers[which].data + start - <size_t>view) & if_long), size)
        else:
            refs[i] = Ref(view, 0)
        view += VIEW_SIZE - sizeof(int32_t)


cdef void load_refs(Buffers storage, Py_ssize_t row, Py_ssize_t count, Ref *refs) noexcept nogil:
    cdef Py_ssize_t i
    if storage.layout == VIEWS:
        load_views(&storage, row, count, refs)
        return
    if count and storage.stops == storage.data + storage.item_size and storage.children[0].item_size == 1:
        if load_in_order(&storage, 4, row, count, refs) if storage.item_size == 4 else (
            load_in_order(&storage, 8, row, count, refs)
        ):
            return
    for i in range(count):
        refs[i] = ref_at(&storage, row + i)
