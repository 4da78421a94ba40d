# Columns as they are encoded: bools as bits, and the rows of a dictionary as codes.

from libc.stdint cimport uint8_t, uint64_t

from tyval._core.columns.column cimport Buffers


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *)
    const uint64_t LOW_BITS "UINT64_C(0x0101010101010101)"


# Rows that share one dictionary.
cdef struct Stretch:
    const char *codes
    int code_size
    Py_ssize_t count
    const Buffers *entries


# Bools in any layout, as whole words of bits. Past the last row they may hold anything.
cdef void load_packed(const Buffers *bools, Py_ssize_t row, Py_ssize_t count, uint64_t *words) noexcept nogil

# Writes `count` bits from bit `first` on. It keeps those before, and may change the rest of the last byte.
cdef void store_packed(uint8_t *packed, Py_ssize_t first, Py_ssize_t count, const uint64_t *words) noexcept nogil

# The first of these rows of a dictionary or of chunks of them, and as many more as lie beside it.
cdef Stretch stretch_at(const Buffers *storage, Py_ssize_t row, Py_ssize_t count) noexcept nogil

# Whether both read the same memory in the same way.
cdef bint are_same(const Buffers *first, const Buffers *second) noexcept nogil

# A byte for each operand, which says how a plan may read it; None unless the columns have one and the same axis.
# Operands past the end of `is_column` are columns.
cdef bytes encodings_in(list operands, list is_column)


cdef inline uint64_t ones_in(uint64_t word) noexcept nogil:
    """In steps that the baseline has for vectors."""
    word -= word >> 1 & 0x55 * LOW_BITS
    word = (word & 0x33 * LOW_BITS) + (word >> 2 & 0x33 * LOW_BITS)
    word = (word + (word >> 4)) & 0x0f * LOW_BITS
    word += word >> 8
    word += word >> 16
    return (word + (word >> 32)) & 0x7f


cdef inline Py_ssize_t ones_among(const uint64_t *words, Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t count = 0, i
    for i in range((rows + 63) // 64):
        count += ones_in(words[i])
    return count
