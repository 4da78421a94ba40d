"""Reading bits and dictionaries without decoding them."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from tyval._core.columns.column cimport (
    BITS, CELLS, CHUNKS, DICTIONARY, STRIDED, VIEWS, Column, PyArray_NewFromDescr, chunk_of, load_rows,
)

import numpy as np

cnp.import_array()

cdef cnp.ndarray TRUE = np.ones(1, bool)

cpdef enum:
    PLAIN
    PACKED
    CODED
    VIEWED
    FULL  # a cell of presence in which no item is None

cdef enum:
    PIECE = 1024
    FEW_ENTRIES = 64
    MOST_ENTRIES = 1 << 18  # each thread keeps its results for them all


cdef void load_packed(const Buffers *bools, Py_ssize_t row, Py_ssize_t count, uint64_t *words) noexcept nogil:
    cdef uint64_t piece[PIECE >> 6]
    cdef Py_ssize_t at, taken, done = 0
    if bools.layout == BITS:
        shift_bits(bools, bools.first_bit + row, count, words)
        return
    while done < count:
        taken = min(count - done, <Py_ssize_t>PIECE)
        if bools.layout == CHUNKS:
            at = chunk_of(bools, row)
            taken = min(taken, bools.child_stops[at] - row)
            load_packed(bools.children[at], row - bools.child_stops[at] + bools.children[at].length, taken, piece)
        else:
            pack_rows(bools, row, taken, <uint8_t *>piece)
        store_packed(<uint8_t *>words, done, taken, piece)
        row += taken
        done += taken


cdef void shift_bits(const Buffers *bits, Py_ssize_t first, Py_ssize_t count, uint64_t *words) noexcept nogil:
    """It reads no byte past that of the last row."""
    cdef const uint8_t *source = <const uint8_t *>bits.data + first // 8
    cdef Py_ssize_t skipped = first % 8, size = (skipped + count + 7) // 8, whole = count // 64, i
    cdef uint64_t flip = bits.flip * LOW_BITS, word = 0
    cdef uint8_t last[16]
    # The next block's, which are too few for the processor to see coming.
    for i in range(min(size, <Py_ssize_t>PIECE) // 64 + 1):
        prefetch(<void *>(<size_t>source + size + 64 * i))
    if skipped:
        for i in range(whole):
            words[i] = shifted(source + 8 * i, skipped) ^ flip
    else:
        for i in range(whole):
            memcpy(&word, source + 8 * i, 8)
            words[i] = word ^ flip
    if count % 64:
        memset(last, 0, sizeof(last))
        memcpy(last, source + 8 * whole, size - 8 * whole)
        words[whole] = shifted(last, skipped) ^ flip


cdef inline uint64_t shifted(const uint8_t *nine, int skipped) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, nine, 8)
    return word >> skipped | <uint64_t>nine[8] << 1 << (63 - skipped)


cdef void pack_rows(const Buffers *bools, Py_ssize_t row, Py_ssize_t count, uint8_t *packed) noexcept nogil:
    cdef uint64_t eights[PIECE >> 3]
    cdef uint64_t low_seven = 0x7f * LOW_BITS, truths
    cdef Py_ssize_t i
    if bools.layout == STRIDED and bools.stride == 0:
        memset(packed, 0xff if bools.data[0] else 0, (count + 7) // 8)
        return
    eights[(count - 1) // 8] = 0
    load_rows(bools, row, count, <char *>eights, 1)
    for i in range((count + 7) // 8):
        # Any byte but 0 is true.
        truths = (((eights[i] & low_seven) + low_seven) | eights[i]) >> 7 & LOW_BITS
        packed[i] = truths * <uint64_t>0x0102040810204080 >> 56


cdef void store_packed(uint8_t *packed, Py_ssize_t first, Py_ssize_t count, const uint64_t *words) noexcept nogil:
    cdef const uint8_t *source = <const uint8_t *>words
    cdef Py_ssize_t kept = first % 8, size = (count + 7) // 8, i
    cdef unsigned carried
    packed += first // 8
    if not kept:
        memcpy(packed, source, size)
        return
    carried = packed[0] & ((1 << kept) - 1)
    for i in range(size):
        carried |= source[i] << kept
        packed[i], carried = <uint8_t>carried, carried >> 8
    if kept + count > 8 * size:
        packed[size] = carried


cdef Stretch stretch_at(const Buffers *storage, Py_ssize_t row, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t at
    if storage.layout == CHUNKS:
        at = chunk_of(storage, row)
        row -= storage.child_stops[at] - storage.children[at].length
        storage = storage.children[at]
    count = min(count, storage.length - row)
    return Stretch(storage.data + row * storage.item_size, storage.item_size, count, storage.children[0])


cdef bint are_same(const Buffers *first, const Buffers *second) noexcept nogil:
    cdef Py_ssize_t i
    if first == second:
        return True
    if first.layout != second.layout or first.length != second.length or first.child_count != second.child_count:
        return False
    if first.data != second.data or first.stops != second.stops or first.first_bit != second.first_bit:
        return False
    if first.stride != second.stride or first.item_size != second.item_size or first.flip != second.flip:
        return False
    for i in range(first.child_count):
        if not are_same(first.children[i], second.children[i]):
            return False
    return True


cdef bint has_few_entries(const Buffers *storage) noexcept:
    """Whether it is all dictionaries, and so repetitive that their entries are less work than its rows."""
    cdef const Buffers *chunk
    cdef const Buffers *entries = NULL
    cdef Py_ssize_t total = 0, i
    for i in range(storage.child_count if storage.layout == CHUNKS else 1):
        chunk = storage.children[i] if storage.layout == CHUNKS else storage
        if chunk.layout != DICTIONARY or <size_t>chunk.data % chunk.item_size:
            return False
        if entries == NULL or not are_same(entries, chunk.children[0]):
            entries = chunk.children[0]
            total += entries.length
            if entries.length > MOST_ENTRIES:
                return False
    return total <= storage.length // 2 + FEW_ENTRIES


cdef bint is_all_views(const Buffers *storage) noexcept:
    cdef Py_ssize_t i
    for i in range(storage.child_count if storage.layout == CHUNKS else 0):
        if storage.children[i].layout != VIEWS:
            return False
    return storage.layout == CHUNKS or storage.layout == VIEWS


cdef bint is_all_true(const Buffers *storage) noexcept:
    """Whether it is lists, at any depth, of one True that is repeated."""
    cdef Py_ssize_t i
    for i in range(storage.child_count):
        if storage.layout == CELLS and storage.children[i].layout == STRIDED:
            return storage.children[i].stride == 0 and storage.children[i].data == cnp.PyArray_BYTES(TRUE)
        if not is_all_true(storage.children[i]):
            return False
    return storage.layout == CELLS or storage.layout == CHUNKS


def all_true(Py_ssize_t length):
    """The presence of items none of which is None. Plans know it, and do not read it."""
    cdef Py_ssize_t stride = 0
    cdef cnp.dtype dtype = TRUE.dtype
    Py_INCREF(dtype)
    return Column(PyArray_NewFromDescr(cnp.ndarray, dtype, 1, &length, &stride, cnp.PyArray_DATA(TRUE), 0, NULL))


cdef bytes encodings_in(list operands, list is_column):
    cdef bytearray found = bytearray(len(operands))
    cdef Py_ssize_t rows = -1, length, i
    cdef Column column
    for i, given in enumerate(operands):
        if given is None or (i < len(is_column) and not is_column[i]):
            continue
        if type(given) is Column and (<Column>given).storage.layout != STRIDED:
            column = given
            length = column.storage.length
            found[i] = CODED if has_few_entries(&column.storage) else PACKED if column.dtype.kind == "b" else PLAIN
            if is_all_views(&column.storage):
                found[i] = VIEWED
            elif is_all_true(&column.storage):
                found[i] = FULL
        else:
            array = (<Column>given).array if type(given) is Column else given
            if not cnp.PyArray_Check(array) or cnp.PyArray_NDIM(array) != 1:
                return None
            length = cnp.PyArray_DIM(array, 0)
        if 0 <= rows != length:
            return None
        rows = length
    return bytes(found) if rows >= 0 else None


def packed(bools, bint inverted=False):
    """Bools of one axis as Arrow's bits, in a new array of words with zeros past the last row."""
    cdef Column column = bools if type(bools) is Column else Column(bools)
    cdef cnp.npy_intp rows = column.storage.length, count = (rows + 63) // 64, i
    cdef cnp.ndarray made = cnp.PyArray_ZEROS(1, &count, cnp.NPY_UINT64, False)
    cdef uint64_t *words = <uint64_t *>cnp.PyArray_DATA(made)
    load_packed(&column.storage, 0, rows, words)
    for i in range(count if inverted else 0):
        words[i] = ~words[i]
    if rows % 64:
        words[count - 1] &= (<uint64_t>1 << rows % 64) - 1
    return made


cpdef as_bits(bools, bint inverted=False):
    """The same, but not copied if they are such bits already. Then those past the last row may be anything."""
    cdef const Buffers *storage = &(<Column>bools).storage if type(bools) is Column else NULL
    if storage != NULL and storage.layout == BITS and not storage.first_bit and (storage.flip != 0) == inverted:
        return (<Column>bools).array
    return packed(bools, inverted)


def validity_of(column):
    """How many of its rows are None, and Arrow's bits for those that are not; None for those if all are valid."""
    if type(column) is not Column or (<Column>column).nulls is None:
        return 0, None
    cdef cnp.ndarray valid = as_bits((<Column>column).nulls, True)
    cdef const uint8_t *bits = <const uint8_t *>cnp.PyArray_DATA(valid)
    cdef Py_ssize_t rows = len(column), nulls = rows, i
    cdef uint64_t word = 0
    for i in range(rows // 64):
        memcpy(&word, bits + 8 * i, 8)
        nulls -= ones_in(word)
    for i in range(rows - rows % 64, rows):
        nulls -= bits[i // 8] >> i % 8 & 1
    return nulls, valid if nulls else None


def layouts_of(tag, list values not None):
    """A key that says all that a plan depends on in the columns among the values; and the values as it takes them."""
    cdef list key = [tag], leaves = list(values)
    cdef Column column
    cdef bint is_strided
    for at, value in enumerate(values):
        if type(value) is Column:
            column = value
            is_strided = column.storage.layout == STRIDED
            key += column.stated_type or column.type, column.dtype, len(column.shape), is_strided, column.nulls is None
            if is_strided and column.nulls is None:
                leaves[at] = column.array
    return tuple(key), leaves
