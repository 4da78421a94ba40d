from tyval._core.kernels.abi cimport Reducer
from tyval._core.loops.blocks cimport BlockPlan
from tyval._core.runs.run cimport Run

cdef enum:
    MAX_REDUCERS = 2


cdef class Reducers:
    cdef const Reducer *each[MAX_REDUCERS]
    cdef int count, policy
    cdef list total_types
    cdef tuple axes
    cdef bint keepdims
    cdef bint needs_order  # whether a total depends on the order of its elements
    cdef object overflow


# The reduced outputs, then how many rows went into each element.
cdef list reduce_rows(BlockPlan plan, Reducers reducers, Run run, list arguments)
