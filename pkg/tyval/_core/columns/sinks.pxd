# Where the block loop puts a result of one axis whose rows differ in size.

cimport numpy as cnp
from cpython.pythread cimport PyThread_type_lock

from tyval._core.columns.column cimport Column
from tyval._core.kernels.abi cimport Context, Ref
from tyval._core.runs.run cimport Run


cdef class Sink:
    cdef Run run
    cdef object type
    cdef Py_ssize_t rows
    cdef PyThread_type_lock lock

    cdef int open(self, Run run, object type_, Py_ssize_t rows) except -1

    # Copies a block's values. Threads may bring blocks in any order, but each row once. Returns TV_OK or a failure.
    cdef int store(self, Py_ssize_t start, Py_ssize_t count, const Ref *values, Context *context) noexcept nogil

    # For another number of rows, which is not below that of those stored. No block may be on its way.
    cdef int resize(self, Py_ssize_t rows) except -1

    # The column, once every row has been stored.
    cdef Column close(self)


# A new array with the same start, or a shorter one where it lies.
cdef cnp.ndarray resized(Run run, cnp.ndarray array, Py_ssize_t length)
