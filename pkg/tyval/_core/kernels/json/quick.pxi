# The commonest cases of some kernels, for the scalar loop: on its own values, with no arena and no exception.

from cpython.exc cimport PyErr_Clear
from cpython.ref cimport Py_INCREF, Py_XDECREF

from tyval._core.values.fields cimport ATTRIBUTE, POSITION, Access, read_field, way_of
from tyval._core.values.value cimport Value, read_long

from tyval._core.kernels.dispatch import QUICK_FORMS


cdef extern from "Python.h":
    PyObject *TRUE "Py_True"
    bint is_ascii "PyUnicode_IS_COMPACT_ASCII"(PyObject *text)
    const char *characters_of "PyUnicode_DATA"(PyObject *text)
    Py_ssize_t length_of "PyUnicode_GET_LENGTH"(PyObject *text)
    PyObject *item_or_null "tv_peek_member"(PyObject *, PyObject *)
    bint has_error "!!PyErr_Occurred"()
    bint is_float "PyFloat_CheckExact"(PyObject *)
    bint is_int "PyLong_CheckExact"(PyObject *)
    bint is_str "PyUnicode_CheckExact"(PyObject *)
    bint is_dict "PyDict_Check"(PyObject *)
    bint is_list "PyList_Check"(PyObject *)
    bint is_bool "PyBool_Check"(PyObject *)
    double float_in "PyFloat_AS_DOUBLE"(PyObject *)


cdef inline PyObject *object_in(const Value *value) noexcept:
    return <PyObject *>value.payload.ref.data


cdef inline bint refer(Value *target, PyObject *owner, const char *data, Py_ssize_t size) noexcept:
    cdef PyObject *earlier = target.owner
    Py_INCREF(<object>owner)
    target.payload.ref, target.owner = view(data, size), owner
    Py_XDECREF(earlier)
    return True


cdef inline bint refer_to_member(Value *target, PyObject *member) noexcept:
    """If `checked` would give it as it is."""
    if not (
        is_str(member) or is_int(member) or is_dict(member) or is_list(member) or is_bool(member)
        or member == <PyObject *>None or (is_float(member) and isfinite(float_in(member)))
    ):
        return False
    return refer(target, member, <const char *>member, 0)


cdef bint quick_field(Value *target, object holder, str name, Access *access) noexcept:
    try:
        if way_of(holder, name, access) not in (ATTRIBUTE, POSITION):
            return False
        member = read_field(holder, name, access)
    except Exception:
        return False
    return refer_to_member(target, <PyObject *>member)


cdef bint quick_get(Value *target, const Value *holder, const Value *key, void *memo) noexcept:
    """Only a constant key has a memo, and its owner is the whole of it."""
    if memo == NULL or key.owner == NULL or not is_str(key.owner) or key.payload.ref.size > LONGEST_CACHED_KEY:
        return False
    if not is_dict(object_in(holder)):
        return quick_field(target, <object>object_in(holder), <str>key.owner, <Access *>memo)
    cdef PyObject *member = item_or_null(object_in(holder), key.owner)
    if member == NULL and has_error():
        PyErr_Clear()
        return False
    if member == NULL:
        return refer_to_member(target, <PyObject *>None)
    cdef bint is_done = refer_to_member(target, member)
    unpeek(member)
    return is_done


cdef bint quick_present(Value *target, const Value *value, const Value *unused, void *memo) noexcept:
    target.payload.word = object_in(value) != <PyObject *>None
    return True


cdef bint quick_bool(Value *target, const Value *value, const Value *unused, void *memo) noexcept:
    if not is_bool(object_in(value)):
        return False
    target.payload.word = object_in(value) == TRUE
    return True


cdef bint quick_text(Value *target, const Value *value, const Value *unused, void *memo) noexcept:
    cdef PyObject *text = object_in(value)
    return is_str(text) and is_ascii(text) and refer(target, text, characters_of(text), length_of(text))


cdef inline bint read_small(PyObject *number, double *real) noexcept:
    """A finite float, or an int that one holds."""
    cdef int excess = 0
    if is_float(number):
        real[0] = float_in(number)
        return isfinite(real[0])
    if not is_int(number):
        return False
    cdef tv_i64 whole = read_long(number, &excess)
    real[0] = <double>whole
    return not excess and -(1LL << 53) <= whole <= 1LL << 53


cdef bint quick_number(Value *target, const Value *value, const Value *unused, void *memo) noexcept:
    cdef double real = 0
    if not read_small(object_in(value), &real):
        return False
    target.payload.real = real
    return True


cdef inline bint give_order(Value *target, const Value *value, double other) noexcept:
    cdef double real = 0
    if other != other or not read_small(object_in(value), &real):
        return False
    target.payload.real = <int>(real > other) - <int>(real < other)
    return True


cdef bint quick_order_i64(Value *target, const Value *value, const Value *other, void *memo) noexcept:
    cdef tv_i64 whole = <tv_i64>other.payload.word
    return -(1LL << 53) <= whole <= 1LL << 53 and give_order(target, value, <double>whole)


cdef bint quick_order_f64(Value *target, const Value *value, const Value *other, void *memo) noexcept:
    return give_order(target, value, other.payload.real)


QUICK_FORMS.update(
    json_get_str=<size_t>quick_get, json_present=<size_t>quick_present, json_bool=<size_t>quick_bool,
    json_truth=<size_t>quick_bool,
    json_text=<size_t>quick_text, json_as_str=<size_t>quick_text, json_number=<size_t>quick_number,
    json_as_f64=<size_t>quick_number, json_order_i64=<size_t>quick_order_i64, json_order_f64=<size_t>quick_order_f64,
)
