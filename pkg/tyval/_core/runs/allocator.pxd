from tyval._core.runs.run cimport Run


# Calls a host function. The arrays that NumPy makes meanwhile count against the run's limits.
cdef object call_counting_arrays(Run run, object function, list arguments)
