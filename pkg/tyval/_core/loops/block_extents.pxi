# Where arrays lie in memory, so that a job can tell whether writing one would change another.

cdef void extent_of(cnp.ndarray array, char **low, char **high) noexcept:
    cdef int axis
    cdef Py_ssize_t reach
    low[0] = cnp.PyArray_BYTES(array)
    high[0] = low[0] + cnp.PyArray_ITEMSIZE(array)
    for axis in range(cnp.PyArray_NDIM(array)):
        reach = (cnp.PyArray_DIM(array, axis) - 1) * cnp.PyArray_STRIDE(array, axis)
        (low if reach < 0 else high)[0] += reach


cdef bint may_overlap(cnp.ndarray first, cnp.ndarray second) noexcept:
    cdef char *low[2]
    cdef char *high[2]
    extent_of(first, &low[0], &high[0])
    extent_of(second, &low[1], &high[1])
    return low[0] < high[1] and low[1] < high[0]


@cython.final
cdef class Extents:
    """The stretches of memory that the arrays among some values lie in, in order, and the arrays in each."""

    cdef readonly list starts, stops, arrays

    def __init__(self, list values not None):
        cdef char *low
        cdef char *high
        self.starts, self.stops, self.arrays, bounds = [], [], [], []
        values = [part for value in values for part in (value.buffers if type(value) is Column else (value,))]
        for at, value in enumerate(values):
            if cnp.PyArray_Check(value) and cnp.PyArray_SIZE(value):
                extent_of(value, &low, &high)
                bounds.append((<size_t>low, <size_t>high, at))
        for start, stop, at in sorted(bounds):
            last = len(self.stops) - 1
            if self.stops and start < self.stops[last]:
                self.stops[last] = max(self.stops[last], stop)
                self.arrays[last].append(values[at])
            else:
                self.starts.append(start)
                self.stops.append(stop)
                self.arrays.append([values[at]])

    cpdef bint reach(self, array) except -1:
        """Whether an array or a column may share memory with any of them."""
        cdef char *low
        cdef char *high
        if type(array) is Column:
            for buffer in array.buffers:
                if self.reach(buffer):
                    return True
            return False
        extent_of(array, &low, &high)
        at = bisect_right(self.stops, <size_t>low)
        return cnp.PyArray_SIZE(array) != 0 and at < len(self.starts) and self.starts[at] < <size_t>high
