"""Keeping some of a column's rows. The choice, and the nulls, stay in bits."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint64_t
from libc.string cimport memset

from tyval._core.columns.column cimport STRIDED, VIEWS, Column, load_rows, read_unsigned, rows_in_place
from tyval._core.columns.encodings cimport ones_among
from tyval._core.kernels.abi cimport KernelFunction
from tyval._core.kernels.elements cimport trailing_zeros

import numpy as np

from tyval._core.columns.encodings import packed
from tyval._core.kernels.dispatch import kernel_address

cnp.import_array()

cdef enum:
    BLOCK_ROWS = 1024
    SPARE_ROWS = 64
    FEW_BYTES = 4096
    MOST_WASTE = 8


@cython.final
cdef class Selection:
    """The rows at which bools of one axis, in any layout, are true and not None."""

    cdef cnp.ndarray words
    cdef Py_ssize_t rows
    cdef readonly Py_ssize_t count

    def __init__(self, truths):
        self.words, self.rows = packed(truths), len(truths)
        if type(truths) is Column and truths.nulls is not None:
            self.words &= packed(truths.nulls, True)
        self.count = ones_among(<const uint64_t *>cnp.PyArray_DATA(self.words), self.rows)

    def positions(self):
        return np.flatnonzero(Column.of_bits(self.words, 0, self.rows).values)

    def of(self, given):
        """Of elements of one axis that are no objects. Text stays in its layout, and anything else becomes an array.

        There are zeros under each None, but for text in chunks or with offsets.
        """
        cdef Column column = given if type(given) is Column else Column(given)
        if column.ndim != 1 or len(column) != self.rows:
            raise SystemError("a selection is of as many rows as it has")
        valid = None if column.nulls is None else self.of_bits(column.nulls, True)
        nulls = None if valid is None else Column.of_bits(valid, 0, self.count, None, True)
        if column.dtype.hasobject:
            return self.of_text(column, valid).with_nulls(nulls)
        if column.dtype.kind == "b":
            bits = self.of_bits(column, False)
            values = Column.of_bits(bits if valid is None else bits & valid, 0, self.count).values
        else:
            values = self.of_elements(column, valid)
        return values if nulls is None else Column(values, nulls)

    cdef cnp.ndarray of_bits(self, bools, bint inverted):
        cdef cnp.ndarray given = packed(bools, inverted), made = np.empty(self.count // 64 + 1, np.uint64)
        cdef KernelFunction keep = <KernelFunction><size_t>kernel_address("keep_bits")
        cdef const void *operands[2]
        operands[0], operands[1] = cnp.PyArray_DATA(given), cnp.PyArray_DATA(self.words)
        keep(self.rows, cnp.PyArray_DATA(made), operands, NULL, NULL, NULL)
        return made

    cdef cnp.ndarray of_elements(self, Column column, cnp.ndarray valid):
        cdef size_t size = column.dtype.itemsize
        cdef cnp.ndarray made = np.empty(self.count + SPARE_ROWS, column.dtype)
        cdef cnp.ndarray block = np.empty(min(self.rows, <Py_ssize_t>BLOCK_ROWS), column.dtype)
        cdef KernelFunction keep = <KernelFunction><size_t>kernel_address("keep_elements")
        cdef const uint64_t *words = <const uint64_t *>cnp.PyArray_DATA(self.words)
        cdef char *out = cnp.PyArray_BYTES(made)
        cdef char *loaded = cnp.PyArray_BYTES(block)
        cdef const void *operands[2]
        cdef Py_ssize_t row = 0, rows, count
        cdef bint is_one_array = rows_in_place(&column.storage, 0, self.rows) != NULL
        with nogil:
            while row < self.rows:
                rows = self.rows if is_one_array else min(self.rows - row, <Py_ssize_t>BLOCK_ROWS)
                count = self.count if is_one_array else ones_among(words + row // 64, rows)
                if count:
                    operands[0], operands[1] = rows_in_place(&column.storage, row, rows), words + row // 64
                    if operands[0] == NULL:
                        load_rows(&column.storage, row, rows, loaded, size)
                        operands[0] = loaded
                    keep(rows, out, operands, NULL, &size, NULL)
                out += count * size
                row += rows
        if valid is not None:
            clear_absent(cnp.PyArray_BYTES(made), size, <const uint64_t *>cnp.PyArray_DATA(valid), self.count)
        return made[:self.count]

    cdef Column of_text(self, Column column, cnp.ndarray valid):
        if column.storage.layout == STRIDED:
            raise SystemError("objects cannot be moved as bytes")
        if column.storage.layout == VIEWS:
            return column.some_rows(lambda views, first: self.of_elements(Column(views), valid))
        return column.some_rows(lambda rows, first: self.part(first, len(rows)).of(rows))

    cdef Selection part(self, Py_ssize_t first, Py_ssize_t rows):
        return self if rows == self.rows else Selection(Column.of_bits(self.words, first, rows))


cdef void clear_absent(char *values, size_t size, const uint64_t *valid, Py_ssize_t count) noexcept nogil:
    """`valid` has zeros past the last row, so the spare room after `values` may be cleared too."""
    cdef Py_ssize_t i
    cdef uint64_t absent
    for i in range((count + 63) // 64):
        absent = ~valid[i]
        while absent:
            if size == 8:
                memset(values + (64 * i + trailing_zeros(absent)) * 8, 0, 8)
            else:
                memset(values + (64 * i + trailing_zeros(absent)) * size, 0, size)
            absent &= absent - 1


def are_mostly_used_views(given):
    """Whether it is text as views, whose buffers hold at most a few times the bytes of its own rows."""
    if type(given) is not Column or (<Column>given).storage.layout != VIEWS:
        return False
    cdef Column column = given
    cdef Py_ssize_t unused = sum(map(len, column.children)) - FEW_BYTES, row = 0
    while unused > 0 and row < column.storage.length:
        unused -= MOST_WASTE * read_unsigned(column.storage.data, 4, 4 * row)
        row += 1
    return unused <= 0
