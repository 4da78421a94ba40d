# A column in pieces, laid out as Arrow has them, which the block loop reads where they lie.

from libc.stdint cimport int64_t


cdef enum Layout:
    NUMBERS
    OFFSETS  # into one buffer of text; the next offset ends the value
    VIEWS  # 16 bytes: a length, then short text itself or the place of longer text


cdef struct Buffer:
    const char *data
    int64_t size


cdef struct Chunk:
    Py_ssize_t stop  # the row after its last
    Py_ssize_t length
    Layout layout
    const char *values
    Py_ssize_t value_count, value_size
    Buffer *texts
    Py_ssize_t text_count
    const char *indices  # into the values, one for each row; or NULL
    int index_size


cdef struct ChunkList:
    Chunk *chunks
    Py_ssize_t count


cdef class Chunks:
    cdef ChunkList held
    cdef list pieces
    cdef readonly object dtype
    cdef readonly tuple shape

    # An array with no memory behind it, whose element `i` has the address of element 0 plus `i`.
    cdef object positions(self)


# Where the rows lie, if they are aligned numbers within one chunk; otherwise NULL.
cdef char *rows_in_place(const ChunkList *held, Py_ssize_t row, Py_ssize_t count) noexcept nogil

# Numbers as they are, and text as a `Ref` for each row.
cdef void load_rows(const ChunkList *held, Py_ssize_t row, Py_ssize_t count, char *buffer) noexcept nogil
