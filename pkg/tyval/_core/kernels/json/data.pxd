# JSON is Python data that nobody has validated, so each function checks what it reaches.

from cpython.unicode cimport PyUnicode_AsUTF8AndSize

from tyval._core.kernels.abi cimport Context, Ref
from tyval._core.kernels.elements cimport view
from tyval._core.values.arena cimport keep

cdef enum:
    MAX_DEPTH = 500
    MEMBER_WORK = 120

# None, a bool, an exact int, a finite exact float or Decimal, a time, a str, an array or an object.
cdef object checked(object value)
# The same, with a dict for any object.
cdef object opened(object value, Context *context)
# An int, a float or a Decimal.
cdef object checked_number(object value)

cdef bint is_array(object value) except -1
cdef bint is_decimal(object value) noexcept
cdef bint is_time(object value) noexcept
# The string that stands for a decimal or a time.
cdef str spelling_of(object value)
# A field of an object that is no dict, or a part of a time; otherwise None.
cdef object field_of(object value, str name)

cdef int enter_container(object container, int depth, Context *context) except -1
cdef object checked_key(object key)


cdef inline bint is_number(object value) noexcept:
    return type(value) is int or type(value) is float


cdef inline Ref utf8_of(object text) except *:
    """A view that lasts as long as the object."""
    cdef Py_ssize_t size = 0
    cdef const char *data = PyUnicode_AsUTF8AndSize(text, &size)
    return view(data, size)


cdef inline int give(object value, Ref *result, Context *context) noexcept:
    result[0] = view(<const char *><void *>value, 0)
    return keep(context, value)
