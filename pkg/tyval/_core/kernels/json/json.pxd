from libc.math cimport fabs, floor

from tyval._core.kernels.abi cimport Context, Ref, tv_i128
from tyval._core.kernels.elements cimport load_word

# These return TV_OK or a failure.
cdef int number_to_f64(object number, bint to_odd, double *result, Context *context) except -1
cdef int json_spelling(object value, Ref *result, Context *context) except -1
cdef int to_json(object value, Ref *result, Context *context) except -1


cdef inline tv_i128 key_of_float(double real) noexcept nogil:
    """A whole number below 2 ** 126 in size is its own key. Any other that f64 holds is told by its bits."""
    if fabs(real) < 2.0 ** 126 and real == floor(real):
        return <tv_i128>real
    return (<tv_i128>1 << 126) + load_word(<const char *>&real)
