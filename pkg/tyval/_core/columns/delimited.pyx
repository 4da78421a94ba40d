"""Where the cells of delimited text lie. One pass finds them all, and only the columns that are wanted are copied.

A quote opens a cell only at its start, two in a row are one, and text after the closing one still belongs to the cell.
"""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.unicode cimport Py_UNICODE_ISSPACE
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from tyval._core.kernels.elements cimport trailing_zeros

import numpy as np

cnp.import_array()

cdef extern from *:
    r"""
    typedef uint8_t tv_sixteen __attribute__((vector_size(16)));

    static inline uint64_t tv_notable_bits(const uint8_t *block, uint8_t delimiter, int all_points) {
        const tv_sixteen weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
        const tv_sixteen any = (tv_sixteen){0} - (uint8_t)all_points;
        uint64_t bits = 0, halves[2];
        for (int i = 0; i < 64; i += 16) {
            tv_sixteen c, later;
            memcpy(&c, block + i, 16);
            memcpy(&later, block + i + 4, 16);
            tv_sixteen points = (tv_sixteen)(c == '.') & ((tv_sixteen)(later == '.') | any);
            c = (tv_sixteen)((c == delimiter) | (c == '"') | (c == '\n') | (c == '\r') | (c == ',')) | points;
            c &= weights;
            memcpy(halves, &c, 16);
            /* The product's top byte is the sum of the eight. */
            bits |= (halves[0] * 0x0101010101010101u >> 56 | halves[1] * 0x0101010101010101u >> 56 << 8) << i;
        }
        return bits;
    }
    """
    # A bit for each delimiter, quote, line break, comma and point among 64 bytes. Without `all_points`, a point
    # needs another four bytes on, as between thousands.
    uint64_t notable_bits "tv_notable_bits"(const uint8_t *block, uint8_t delimiter, bint all_points) noexcept

cdef enum:
    BLOCK = 64
    REACH = BLOCK + 4
    MOST_PLAIN_DIGITS = 18


cdef inline const uint8_t *bytes_of(bytes data) noexcept:
    """A zero follows them, so a look at the next byte needs no test."""
    return <const uint8_t *>PyBytes_AS_STRING(data)


cdef inline bint is_digit(uint8_t c) noexcept:
    return <uint8_t>(c - c'0') < 10


cdef inline bint is_break(uint8_t c) noexcept:
    return (c == c'\n') | (c == c'\r')


cdef inline bint is_space(const uint8_t *at) noexcept:
    """True also for a byte that goes on with a character, which its first byte has spoken for."""
    if at[0] < 0xC0:
        return at[0] >= 0x80 or Py_UNICODE_ISSPACE(at[0])
    if at[0] < 0xE0:
        return Py_UNICODE_ISSPACE((at[0] & 0x1F) << 6 | at[1] & 0x3F)
    return at[0] < 0xF0 and Py_UNICODE_ISSPACE((at[0] & 0x0F) << 12 | (at[1] & 0x3F) << 6 | at[2] & 0x3F)


cdef inline bint is_blank(const uint8_t *at, const uint8_t *end, uint8_t delimiter) noexcept:
    while at < end and (at[0] == delimiter or is_space(at)):
        at += 1
    return at == end


cdef inline uint8_t *copy_quoted(uint8_t *out, const uint8_t *at, const uint8_t *end) noexcept:
    """`at` is past the opening quote of a cell that has a closing one."""
    while at[0] != c'"' or at[1] == c'"':
        out[0] = at[0]
        out += 1
        at += 1 + (at[0] == c'"')
    memcpy(out, at + 1, end - at - 1)
    return out + (end - at - 1)


cdef class Split:
    """The rows of some whole records of UTF-8, without the blank ones. It stops at a record that does not fit."""

    cdef readonly bytes data
    cdef uint8_t delimiter
    cdef bint has_quoting
    cdef Py_ssize_t width
    cdef readonly object bounds
    """For each row, the place before its first cell, and then the end of each cell."""
    cdef readonly Py_ssize_t misfit
    """Where the record starts that has too few or too many cells or an open quote, or -1."""
    cdef readonly bint has_open_quote
    cdef readonly bint has_odd_quotes
    """Whether a quoted cell spans lines, or has text after its closing quote."""
    cdef bint shows_point, shows_comma

    def __init__(self, bytes data not None, uint8_t delimiter, bint has_quoting, Py_ssize_t width):
        self.data, self.delimiter, self.has_quoting, self.width = data, delimiter, has_quoting, width
        self.misfit = -1
        cdef const uint8_t *text = bytes_of(data)
        cdef Py_ssize_t size = len(data), room = size // 6 + 4 * BLOCK
        cdef cnp.ndarray bounds = np.empty(room, np.int64)
        cdef int64_t *bound = <int64_t *>cnp.PyArray_DATA(bounds)
        cdef Py_ssize_t block = 0, at, row = 0, count = 1, doubled = -1
        cdef uint8_t last_block[REACH]
        cdef uint8_t c
        cdef uint64_t bits
        cdef bint is_quoted = False
        bound[0] = -1
        while block <= size and self.misfit < 0:
            if count + 2 * BLOCK > room:
                room *= 2
                bounds.resize(room, refcheck=False)
                bound = <int64_t *>cnp.PyArray_DATA(bounds)
            if block + REACH <= size:
                bits = notable_bits(text + block, delimiter, not self.shows_point)
            else:
                # The end of the text ends a record, as a line break does.
                for at in range(REACH):
                    last_block[at] = text[block + at] if block + at < size else c'\n' if block + at == size else c'a'
                bits = notable_bits(last_block, delimiter, True)
            while bits:
                at = block + trailing_zeros(bits)
                bits &= bits - 1
                c = text[at]
                if c == delimiter and not is_quoted and at < size:
                    bound[count] = at
                    count += 1
                elif c == c'.' or c == c',':
                    if at and is_digit(text[at - 1]) and is_digit(text[at + 1]):
                        self.note_mark(text + at)
                elif c == c'"':
                    if not is_quoted:
                        is_quoted = has_quoting and at == bound[count - 1] + 1
                    elif at != doubled:
                        if text[at + 1] == c'"':
                            doubled = at + 1
                        else:
                            is_quoted = False
                            if text[at + 1] != delimiter and not is_break(text[at + 1]) and at + 1 < size:
                                self.has_odd_quotes = True
                elif is_quoted:
                    self.has_odd_quotes |= is_break(c)
                else:
                    bound[count] = at
                    if count - row == width:
                        if self.is_data(text, bound + row):
                            row = count + 1
                    elif not is_blank(text + bound[row] + 1, text + at, delimiter):
                        self.misfit = bound[row] + 1
                        break
                    bound[row] = at
                    count = row + 1
            block += BLOCK
        if is_quoted:
            self.misfit, self.has_open_quote = bound[row] + 1, True
        self.bounds = bounds[:row].reshape(-1, width + 1)

    cdef inline void note_mark(self, const uint8_t *mark) noexcept:
        cdef bint has_thousands = is_digit(mark[2]) and is_digit(mark[3]) and mark[4] == mark[0] and is_digit(mark[5])
        self.shows_point |= mark[0] == c'.' or has_thousands
        self.shows_comma |= mark[0] == c',' or has_thousands

    cdef inline bint is_data(self, const uint8_t *text, const int64_t *row) noexcept:
        """A row of blank cells is data only if `""` is its first cell, and its second has nothing."""
        cdef const uint8_t *at
        cdef const uint8_t *end
        cdef Py_ssize_t column
        for column in range(self.width):
            at, end = text + row[column] + 1, text + row[column + 1]
            if self.has_quoting and at[0] == c'"':
                at += 1
                while is_space(at):
                    at += 1
                if at[0] != c'"':
                    return True
                at += 1
            if not is_blank(at, end, self.delimiter):
                return True
        if not (self.has_quoting and row[1] - row[0] == 3 and text[row[0] + 1] == c'"'):
            return False
        return self.width == 1 or row[2] - row[1] == 1

    def may_show(self, str mark):
        """Whether some cell has this mark between digits, or the other mark twice as between thousands."""
        return self.shows_point if mark == "." else self.shows_comma

    def has_row_as_wide(self, const int64_t[::1] lengths):
        """Whether in some row each cell has at least so many bytes."""
        cdef const int64_t[:, ::1] bounds = self.bounds
        cdef Py_ssize_t row, column
        for row in range(bounds.shape[0]):
            for column in range(self.width):
                if bounds[row, column + 1] - bounds[row, column] <= lengths[column]:
                    break
            else:
                return True
        return False

    def cells(self, const int64_t[:, ::1] bounds, Py_ssize_t first, Py_ssize_t stop):
        """Some columns' cells, one column after another, for some of `self.bounds`.

        It gives their offsets and bytes, whether any is empty, and whether any may have a space at an end.
        """
        cdef const uint8_t *text = bytes_of(self.data)
        cdef const uint8_t *last_word = text + len(self.data) - 16
        cdef Py_ssize_t rows = bounds.shape[0], row, column, size = 16
        if not 0 <= first <= stop <= self.width or bounds.shape[1] != self.width + 1:
            raise IndexError("no such columns")
        for row in range(rows):
            size += bounds[row, stop] - bounds[row, first]
        cdef cnp.ndarray offsets = np.empty(rows * (stop - first) + 1, np.int64), copied = np.empty(size, np.uint8)
        cdef int64_t *offset = <int64_t *>cnp.PyArray_DATA(offsets)
        cdef uint8_t *start = <uint8_t *>cnp.PyArray_DATA(copied)
        cdef uint8_t *out = start
        cdef uint8_t *cell
        cdef const uint8_t *at
        cdef const uint8_t *end
        cdef bint has_empty = False, has_spaces = False, has_quoting = self.has_quoting
        offset[0] = 0
        for column in range(first, stop):
            for row in range(rows):
                at, end, cell = text + bounds[row, column] + 1, text + bounds[row, column + 1], out
                if has_quoting and at[0] == c'"':
                    out = copy_quoted(out, at + 1, end)
                else:
                    # A copy of a fixed size is two instructions.
                    if end - at <= 16 and at <= last_word:
                        memcpy(out, at, 16)
                    else:
                        memcpy(out, at, end - at)
                    out += end - at
                offset += 1
                offset[0] = out - start
                if out == cell:
                    has_empty = True
                else:
                    has_spaces |= (<uint8_t>(cell[0] - 0x21) >= 0x5F) | (<uint8_t>(out[-1] - 0x21) >= 0x5F)
        return offsets, copied[: out - start], has_empty, has_spaces


def count_lines(bytes data not None):
    """How many line breaks there are, of any of the three kinds."""
    cdef const uint8_t *text = bytes_of(data)
    cdef Py_ssize_t size = len(data), start = 0, i, total = 0
    cdef uint8_t count
    while start < size:
        # A narrow count lets the compiler take a vector of bytes at a time.
        count = 0
        for i in range(start, min(start + 240, size)):
            count += (text[i] == c'\n') | ((text[i] == c'\r') & (text[i + 1] != c'\n'))
        total += count
        start += 240
    return total


def tally_plain(const int64_t[::1] offsets, const uint8_t[::1] text):
    """`(integers, fractions, words, has_minus)` if each cell that is not empty is plainly one of these, or else None.

    An integer has at most 18 digits and no leading zero. A word is nothing that could be a number, a bool or a mark
    for a missing value.
    """
    cdef Py_ssize_t row, integers = 0, fractions = 0, words = 0
    cdef const uint8_t *start
    cdef const uint8_t *digits
    cdef const uint8_t *at
    cdef const uint8_t *end
    cdef bint has_minus = False
    for row in range(offsets.shape[0] - 1):
        if offsets[row] == offsets[row + 1]:
            continue
        start = &text[offsets[row]]
        end = start + (offsets[row + 1] - offsets[row])
        at = digits = start + (start[0] == c'-')
        while at < end and is_digit(at[0]):
            at += 1
        if at == digits:
            if not is_word(start, end):
                return None
            words += 1
        elif at == end:
            if end - start > MOST_PLAIN_DIGITS or (digits[0] == c'0' and end - digits > 1):
                return None
            integers += 1
            has_minus |= digits > start
        elif at[0] == c'-' or at[0] == c'/' or at[0] == c':':
            words += 1
        else:
            if at[0] != c'.':
                return None
            at += 1
            while at < end and is_digit(at[0]):
                at += 1
            if at < end:
                return None
            fractions += 1
    return integers, fractions, words, has_minus


cdef inline bint is_word(const uint8_t *start, const uint8_t *end) noexcept:
    """Whether it starts with a letter, and cannot be `true`, `false`, `inf`, `nan`, `null` or the like."""
    cdef uint8_t letter = start[0] | 0x20
    if not c'a' <= letter <= c'z':
        return False
    return not (2 <= end - start <= 6 and letter in b"tfin")
