"""The slow half of `fields.pxd`: finding how a class holds a field."""

from cpython.exc cimport PyErr_Clear, PyErr_ExceptionMatches
from cpython.object cimport PyObject_GenericGetAttr
from cpython.ref cimport Py_DECREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE

from tyval._base.cache import remember
from tyval._base.record_classes import class_attribute, way_to_read


cdef extern from "Python.h":
    PyObject *attribute_or_null "PyObject_GenericGetAttr"(object holder, object name)
    int propagate "!!PyErr_Occurred"() except 1

cdef enum:
    WAYS_KEPT = 4096

cdef dict ways = {}


cdef int find_access(object holder, str name, Access *access) except -1:
    cdef unsigned version = class_version(Py_TYPE(holder))
    if version == 0:
        # Looking a name up is what gives a class a version.
        PyObject_GenericGetAttr(holder, "__new__")
        version = class_version(Py_TYPE(holder))
    found = ways.get((version, name)) if version else None
    if found is None:
        class_ = type(holder)
        way, position = way_to_read(class_, name)
        if way == ATTRIBUTE:
            held = class_attribute(class_, name)
            position = attribute_place(<PyTypeObject *>class_, <PyObject *>held, <PyObject *>name)
        found = remember(ways, (version, name), (way, position), WAYS_KEPT)
    access.way, access.position = found
    access.version = version
    return 0


cdef object read_slowly(object holder, str name, Access *shared):
    cdef PyObject *found
    cdef Access access = load_access(shared)
    if not fits(access, holder):
        # Another thread has met another class since `way_of`.
        find_access(holder, name, &access)
    if access.way == ATTRIBUTE:
        found = peek_field(holder, <PyObject *>name, &access)
        if found != NULL:
            return owned(found)
        found = attribute_or_null(holder, name)
        if found != NULL:
            field = <object>found
            Py_DECREF(field)
            return field
        if PyErr_ExceptionMatches(AttributeError):
            PyErr_Clear()
        propagate()
    elif access.way == POSITION and access.position < PyTuple_GET_SIZE(holder):
        return <object>PyTuple_GET_ITEM(holder, access.position)
    elif access.way == KEY:
        return holder.get(name)
    return None
