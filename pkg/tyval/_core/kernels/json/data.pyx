"""What Python's objects are as JSON data."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject_TypeCheck, PyTypeObject
from libc.math cimport isfinite

from tyval._core.kernels.abi cimport TV_FAIL_VALUE
from tyval._core.kernels.elements cimport pay, refuse
from tyval._core.values.fields cimport COMPUTED, NO_RECORD, Access, Way, read_field, way_of

import datetime
import decimal
import enum
import types

import numpy as np

from tyval._base.errors import Error
from tyval._base.record_classes import declared_fields, has_members
from tyval._language.types.family import logical_type_of

cdef object DECIMAL = decimal.Decimal, NAMESPACE = types.SimpleNamespace
cdef tuple TIMES = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
cdef frozenset PARTS_OF_TIMES = frozenset(("year", "month", "day", "hour", "minute", "second", "microsecond", "days"))
cdef tuple NUMPY_OTHERS = (np.datetime64, np.timedelta64, np.void, np.longdouble, np.clongdouble)


cdef inline bint is_a(object value, object class_) noexcept:
    """`isinstance` would ask the object for its `__class__`."""
    return PyObject_TypeCheck(value, <PyTypeObject *>class_)


cdef bint is_array(object value) except -1:
    if isinstance(value, list) or type(value) is tuple:
        return True
    return isinstance(value, tuple) and declared_fields(type(value)) is None


cdef bint is_decimal(object value) noexcept:
    return type(value) is DECIMAL


cdef bint is_time(object value) noexcept:
    return is_a(value, TIMES[1]) or is_a(value, TIMES[2]) or is_a(value, TIMES[3])


cdef object checked(object value):
    if isinstance(value, (str, dict, list, tuple)) or type(value) is int:
        return value
    if value is None or value is True or value is False:
        return value
    if isinstance(value, float):
        if not isfinite(PyFloat_AS_DOUBLE(value)):
            refuse(TV_FAIL_VALUE, "JSON has no NaN or infinity")
        return value if type(value) is float else <object>PyFloat_AS_DOUBLE(value)
    if isinstance(value, int):
        return PyNumber_Index(value)
    if is_a(value, DECIMAL):
        if not DECIMAL.is_finite(value):
            refuse(TV_FAIL_VALUE, "JSON has no NaN or infinity")
        return value if is_decimal(value) else DECIMAL(value)
    if is_time(value):
        # pandas' NaT is a datetime that differs from itself.
        return value if type(value) in TIMES or value == value else None
    if is_a(value, enum.Enum) and not is_a(value, enum.Flag):
        return spelling_of(value)
    if has_members(type(value)):
        return value
    if is_a(value, np.generic) and not isinstance(value, NUMPY_OTHERS):
        item = value.item()
        if isinstance(item, (int, float)):
            return checked(item)
    refuse(TV_FAIL_VALUE, "JSON holds only mappings, records, lists, text, numbers, times, bools and None")


cdef object checked_number(object value):
    value = checked(value)
    if not (is_number(value) or is_decimal(value)):
        refuse(TV_FAIL_VALUE, "expected a JSON number")
    return value


cdef object checked_key(object key):
    if not isinstance(key, str):
        refuse(TV_FAIL_VALUE, "the keys of a JSON object must be text")
    return key


cdef str spelling_of(object value):
    if is_decimal(value):
        return str(value)
    if type(value) in TIMES[:3]:
        return value.isoformat()
    try:
        type_ = logical_type_of(value)
        return type_._family.to_text(type_, value)
    except (Error, ArithmeticError, ValueError):
        refuse(TV_FAIL_VALUE, "no type holds this time")


cdef object field_of(object value, str name):
    cdef Access access
    access.version = 0
    if is_time(value):
        for class_ in TIMES:
            if is_a(value, class_):
                part = getattr(class_, name, None) if name in PARTS_OF_TIMES else None
                return None if part is None else part.__get__(value)
    cdef Way way = way_of(value, name, &access)
    if way == COMPUTED:
        refuse(TV_FAIL_VALUE, "it is a property, and only declared fields are read")
    return None if way == NO_RECORD else read_field(value, name, &access)


def members_of(value):
    """A dict of those of a mapping or a record; None for anything else. A field that is a property is left out."""
    cdef Access access
    if isinstance(value, dict) or not has_members(type(value)):
        return value if isinstance(value, dict) else None
    if (names := declared_fields(type(value))) is None:
        return dict(vars(value) if type(value) is NAMESPACE else value)
    members = {}
    for name in names:
        access.version = 0
        if way_of(value, name, &access) != COMPUTED:
            members[name] = read_field(value, name, &access)
    return members


cdef object opened(object value, Context *context):
    if isinstance(value, (str, dict, list, int, float)) or value is None or (members := members_of(value)) is None:
        return checked(value)
    pay(context, 4.0 * MEMBER_WORK * (1 + len(members)))
    if len(members) < len(declared_fields(type(value)) or ()):
        refuse(TV_FAIL_VALUE, "one of the fields is a property, which is never run")
    return members


cdef int enter_container(object container, int depth, Context *context) except -1:
    pay(context, MEMBER_WORK * (1.0 + len(container)))
    if depth == MAX_DEPTH:
        refuse(TV_FAIL_VALUE, "the JSON is nested more than 500 deep, or contains itself")
    # Shared members can make a walk exponentially longer than the data.
    return PyErr_CheckSignals()
