# JSON is Python data that nobody has validated, so each function checks what it reaches.

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport fabs, floor

from tyval._core.kernels.abi cimport Context, Ref, tv_i128
from tyval._core.values.arena cimport keep
from tyval._core.kernels.elements cimport load_word, view

cdef enum:
    MAX_DEPTH = 500

# None, a bool, an exact int, a finite exact float, or an instance of str, list, tuple or dict.
cdef object checked(object value)
cdef object checked_number(object value)

# These return TV_OK or a failure.
cdef int number_to_f64(object number, bint to_odd, double *result, Context *context) except -1
cdef int to_json(object value, Ref *result, Context *context) except -1


cdef inline Ref utf8_of(object text) except *:
    """A view that lasts as long as the object."""
    cdef Py_ssize_t size = 0
    cdef const char *data = PyUnicode_AsUTF8AndSize(text, &size)
    return view(data, size)


cdef inline int give(object value, Ref *result, Context *context) noexcept:
    result[0] = view(<const char *><void *>value, 0)
    return keep(context, value)


cdef inline tv_i128 key_of_float(double real) noexcept nogil:
    """A whole number below 2 ** 126 in size is its own key. Any other that f64 holds is told by its bits."""
    if fabs(real) < 2.0 ** 126 and real == floor(real):
        return <tv_i128>real
    return (<tv_i128>1 << 126) + load_word(<const char *>&real)
