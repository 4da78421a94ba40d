"""Kernels between JSON's arrays and objects and the cells of lists. All of them hold the GIL."""

from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_VALUE, TV_OK, Context, Ref, tv_i64
from tyval._core.kernels.elements cimport new_value, pay, refuse, require
from tyval._core.values.arena cimport claim_objects, keep

from collections.abc import Mapping

from tyval._base.record_classes import declared_fields

cdef enum:
    MEMBER_WORK = 60
    MEMBER_BYTES = 100


cdef inline object object_at(Ref items, Py_ssize_t position):
    cdef PyObject *held = <PyObject *>(<const Ref *>items.data)[position].data
    return None if held == NULL else <object>held


cdef inline int give(object made, Ref *result, Context *context) except -1:
    result[0] = Ref(<const char *><PyObject *>made, 0)
    return require(keep(context, made))


cdef int json_count(object value, tv_i64 wanted, tv_i64 *result) except -1:
    if not isinstance(value, (list, tuple)) or (type(value) is not list and declared_fields(type(value)) is not None):
        refuse(TV_FAIL_VALUE, "expected a JSON array")
    result[0] = len(value)
    if 0 <= wanted != result[0]:
        refuse(TV_FAIL_VALUE, "the JSON array is not as long as the tuple")
    return TV_OK


cdef int json_object_only(object value, Ref *result, Context *context) except -1:
    if not (isinstance(value, (dict, Mapping)) or declared_fields(type(value)) is not None):
        refuse(TV_FAIL_VALUE, "expected a JSON object")
    return give(value, result, context)


cdef int json_keys(object value, Ref *result, Context *context) except -1:
    cdef tuple keys = tuple(value) if isinstance(value, (dict, Mapping)) else declared_fields(type(value))
    cdef Py_ssize_t i
    if keys is None:
        refuse(TV_FAIL_VALUE, "expected a JSON object")
    pay(context, MEMBER_WORK * len(keys))
    cdef Ref *texts = <Ref *>new_value(context, result, len(keys), sizeof(Ref))
    if texts == NULL:
        return TV_FAIL_MEMORY
    for i in range(len(keys)):
        if not isinstance(keys[i], str):
            refuse(TV_FAIL_VALUE, "the keys of a JSON object must be text")
        texts[i].data = PyUnicode_AsUTF8AndSize(keys[i], &texts[i].size)
    return keep(context, keys)


cdef int json_array(Ref members, Ref *result, Context *context) except -1:
    pay(context, MEMBER_WORK * members.size)
    require(claim_objects(context, MEMBER_BYTES + 8 * members.size))
    return give([object_at(members, i) for i in range(members.size)], result, context)


cdef int json_object(Ref keys, Ref members, Ref *result, Context *context) except -1:
    cdef dict made = {}
    cdef Ref key
    cdef Py_ssize_t i
    for i in range(min(keys.size, members.size)):
        key = (<const Ref *>keys.data)[i]
        pay(context, 2 * MEMBER_WORK + 2.0 * key.size)
        require(claim_objects(context, MEMBER_BYTES + key.size))
        made[PyUnicode_DecodeUTF8(key.data, key.size, NULL) if key.size else ""] = object_at(members, i)
    return give(made, result, context)


include "json_lists_loops.pxi"
