# Moving a block of rows between an array of any layout and a contiguous buffer. No kernel knows of layout.

from cpython.object cimport PyObject

from tyval._core.kernels.abi cimport Context
from tyval._core.columns.column cimport Buffers
from tyval._core.values.value cimport Descriptor


cdef enum:
    MAX_RANK = 64


# The indices that a run visits, in C order, after axes have been permuted and merged.
cdef struct Space:
    int rank
    Py_ssize_t size
    Py_ssize_t shape[MAX_RANK]


cdef enum Encoding:
    NATIVE  # as kernels read it
    UNALIGNED
    SWAPPED
    TRUTH  # any byte but 0 is true
    STRINGS  # StringDType
    UCS4
    PADDED_BYTES
    BY_ROW  # a `Column` that is not one array; an address is `data` plus the row
    LAST_AXIS  # a vec
    OBJECTS


# How a run walks one of its inputs or outputs.
cdef struct Track:
    char *data
    Py_ssize_t *strides  # one for each axis of the space
    Encoding encoding
    int size  # of an element in the buffer
    int part_size
    bint is_flat  # the last stride alone takes it through the whole space
    bint is_swapped
    Py_ssize_t width, width_stride  # of fixed-width text or a vec
    const Buffers *buffers
    PyObject *descriptor
    PyObject *dtype


# Fills in all but the strides. Returns the array whose leading `rank[0]` axes are the rows.
cdef object describe_column(Track *column, object given, Descriptor descriptor, int *rank)

# Where the rows lie in the array, if they are contiguous there and kernels can use them; otherwise NULL.
cdef char *in_place(const Track *column, const Space *space, Py_ssize_t start, Py_ssize_t count) noexcept nogil

cdef int transfer(
    const Track *column, const Space *space, Py_ssize_t start, Py_ssize_t count, char *buffer, bint storing,
    Context *context,
) noexcept nogil

cdef void repeat_first(char *buffer, int size, Py_ssize_t count) noexcept nogil
