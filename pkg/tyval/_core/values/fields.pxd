# Reading one field of a mapping, or one that an object's class declares. No property or method of an object runs.

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject


cdef extern from * nogil:
    """
    #define tv_class_version(class_) ((class_)->tp_version_tag)
    """
    unsigned class_version "tv_class_version"(PyTypeObject *class_)  # changes with the class; 0 if it has none


cdef extern from "../values/attributes.h" nogil:
    Py_ssize_t attribute_place "tv_attribute_place"(PyTypeObject *class_, PyObject *held, PyObject *name)
    PyObject *attribute_at "tv_attribute_at"(PyObject *holder, Py_ssize_t place)


# In the order of `record_classes.py`.
cdef enum Way:
    ABSENT
    ATTRIBUTE
    POSITION
    KEY
    COMPUTED  # a property, which must not run
    NO_RECORD


# How the latest class that was met has one name. All zeros is a valid start.
cdef struct Access:
    unsigned version
    Way way
    Py_ssize_t position  # in a tuple, or an attribute's place for `attribute_at`


cdef int find_access(object holder, str name, Access *access) except -1
cdef object read_slowly(object holder, str name, const Access *access)


cdef inline Way way_of(object holder, str name, Access *access) except? NO_RECORD:
    if isinstance(holder, dict):
        return KEY
    if access.version != class_version(Py_TYPE(holder)) or access.version == 0:
        find_access(holder, name, access)
    return access.way


cdef inline PyObject *peek_field(object holder, PyObject *name, const Access *access) except? NULL:
    """A borrowed reference in the commonest cases, which need no `way_of`; otherwise NULL."""
    if type(holder) is dict:
        return PyDict_GetItemWithError(holder, <object>name)
    if access.version != class_version(Py_TYPE(holder)) or access.way != ATTRIBUTE or access.version == 0:
        return NULL
    return attribute_at(<PyObject *>holder, access.position)


cdef inline object read_field(object holder, str name, const Access *access):
    """After `way_of` has given neither COMPUTED nor NO_RECORD. A field that is absent is None."""
    cdef PyObject *found
    if isinstance(holder, dict):
        found = PyDict_GetItemWithError(holder, name)
        return None if found == NULL else <object>found
    return read_slowly(holder, name, access)
