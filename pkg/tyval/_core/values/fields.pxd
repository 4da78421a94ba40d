# Reading one field of a mapping, or one that an object's class declares. No property or method of an object runs.

from cpython.object cimport Py_TYPE, PyObject, PyTypeObject

from tyval._core.values.sharing cimport owned, peek_member


cdef extern from * nogil:
    """
    #define tv_class_version(class_) ((class_)->tp_version_tag)
    """
    unsigned class_version "tv_class_version"(PyTypeObject *class_)  # changes with the class; 0 if it has none


# In the order of `record_classes.py`.
cdef enum Way:
    ABSENT
    ATTRIBUTE
    POSITION
    KEY
    COMPUTED  # a property, which must not run
    NO_RECORD


cdef extern from "../values/attributes.h" nogil:
    # How the latest class that was met has one name. All zeros is a valid start.
    ctypedef struct Access "tv_access":
        unsigned version
        Way way
        int position  # in a tuple, or an attribute's place for `attribute_at`

    Access load_access "tv_load_access"(Access *shared)
    void store_access "tv_store_access"(Access *shared, Access access)
    Py_ssize_t attribute_place "tv_attribute_place"(PyTypeObject *class_, PyObject *held, PyObject *name)
    PyObject *attribute_at "tv_attribute_at"(PyObject *holder, Py_ssize_t place)


cdef int find_access(object holder, str name, Access *access) except -1
cdef object read_slowly(object holder, str name, Access *shared)


cdef inline bint fits(Access access, object holder) noexcept:
    return access.version == class_version(Py_TYPE(holder)) and access.version != 0


cdef inline Way way_of(object holder, str name, Access *shared) except? NO_RECORD:
    if isinstance(holder, dict):
        return KEY
    cdef Access access = load_access(shared)
    if not fits(access, holder):
        find_access(holder, name, &access)
        store_access(shared, access)
    return access.way


cdef inline PyObject *peek_field(object holder, PyObject *name, Access *shared) except? NULL:
    """A peeked reference in the commonest cases, which need no `way_of`; otherwise NULL."""
    if type(holder) is dict:
        return peek_member(<PyObject *>holder, name)
    cdef Access access = load_access(shared)
    if not fits(access, holder) or access.way != ATTRIBUTE:
        return NULL
    return attribute_at(<PyObject *>holder, access.position)


cdef inline object read_field(object holder, str name, Access *shared):
    """After `way_of` has given neither COMPUTED nor NO_RECORD. A field that is absent is None."""
    cdef PyObject *found
    if isinstance(holder, dict):
        found = peek_member(<PyObject *>holder, <PyObject *>name)
        return None if found == NULL else owned(found)
    return read_slowly(holder, name, shared)
