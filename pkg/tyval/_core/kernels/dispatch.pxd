from tyval._core.kernels.abi cimport Bound, Format, Reducer


cdef class Routine:
    cdef Bound bound
    cdef readonly str name
    cdef readonly bint needs_gil, takes_scalars, is_binder
    cdef public object instance
    cdef readonly object held  # what the parameters point to


cdef const Reducer *find_reducer(str name) except NULL
cdef Format format_of(object type_) except *
