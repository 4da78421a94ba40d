from libc.stdint cimport int32_t

from tyval._core.loops.scalar cimport Port
from tyval._core.values.nested cimport Layout, Store


cdef class NestedArgument:
    cdef Layout layout
    cdef readonly object class_
    cdef int32_t *places  # for each cell, twice its port, plus one if it is that port's validity
    cdef int cell_count, port_count

    # Returns whether the object could be read as it is.
    cdef int fill(self, object given, char *frame, const Port *ports, Store *store) except -1


cdef class NestedResult:
    cdef Layout layout
    cdef int32_t *places
    cdef int cell_count

    cdef object make(self, char *frame, const Port *ports)
