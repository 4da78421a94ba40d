"""Passes over whole columns of objects and text, for the boundary: what they hold, and tuples and sums."""

cimport numpy as cnp
from cpython.object cimport Py_TYPE, PyObject
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from tyval._core.strings cimport (
    NpyString_acquire_allocator, NpyString_load, NpyString_release_allocator, PyArray_StringDTypeObject,
    npy_packed_static_string, npy_static_string, npy_string_allocator,
)
from tyval._core.value cimport Box, Descriptor, box

import numpy as np

cnp.import_array()


def survey_objects(cnp.ndarray column not None, tuple missing, bint nan_is_missing):
    """`(mask or None, one example of each class, least integer, greatest integer)`, for an object array.

    `missing` are the objects that stand for None. NaN does too, if asked or among values that are not numbers.
    """
    cdef list items = column.ravel().tolist()
    cdef cnp.ndarray marks = np.zeros(len(items), np.uint8)
    cdef uint8_t *mark = <uint8_t *>cnp.PyArray_DATA(marks)
    cdef Py_ssize_t i
    cdef dict examples = {}
    cdef bint has_missing = False, has_nan = False
    cdef PyObject *latest = NULL
    least = greatest = 0
    for i in range(len(items)):
        item = items[i]
        for marker in missing:
            mark[i] |= item is marker
        if mark[i]:
            has_missing = True
        elif isinstance(item, float) and item != item:
            mark[i], has_nan = 2, True
        else:
            if <PyObject *>Py_TYPE(item) != latest:
                latest = <PyObject *>Py_TYPE(item)
                examples.setdefault(type(item), item)
            if type(item) is int:
                least, greatest = min(least, item), max(greatest, item)
    if has_nan and (nan_is_missing or any([isinstance(item, (str, bytes, dict, list)) for item in examples.values()])):
        mask = marks != 0
    else:
        mask = marks == 1 if has_missing else None
        if has_nan:
            examples.setdefault(float, np.nan)
    return None if mask is None else mask.reshape((<object>column).shape), list(examples.values()), least, greatest


def missing_strings(cnp.ndarray column not None):
    """Where a StringDType array holds its missing value."""
    cdef cnp.ndarray mask = np.zeros((<object>column).shape, np.bool_)
    cdef cnp.flatiter each = cnp.PyArray_IterNew(column)
    cdef npy_static_string text
    cdef Py_ssize_t i
    cdef npy_string_allocator *allocator = NpyString_acquire_allocator(
        <PyArray_StringDTypeObject *>cnp.PyArray_DESCR(column)
    )
    for i in range(cnp.PyArray_SIZE(column)):
        cnp.PyArray_BYTES(mask)[i] = NpyString_load(
            allocator, <npy_packed_static_string *>cnp.PyArray_ITER_DATA(each), &text
        ) == 1
        cnp.PyArray_ITER_NEXT(each)
    NpyString_release_allocator(allocator)
    return mask


def has_surrogates(cnp.ndarray column not None):
    """Whether a fixed-width Unicode array has a code point that UTF-8 cannot spell."""
    cdef cnp.flatiter each = cnp.PyArray_IterNew(column)
    cdef Py_ssize_t _row, k, width = cnp.PyArray_ITEMSIZE(column) // 4
    cdef uint32_t point = 0
    cdef bint found = False, is_swapped = not cnp.PyArray_ISNOTSWAPPED(column)
    for _row in range(cnp.PyArray_SIZE(column)):
        for k in range(width):
            memcpy(&point, <char *>cnp.PyArray_ITER_DATA(each) + 4 * k, 4)
            if is_swapped:
                point = point >> 24 | point >> 8 & 0xff00 | point << 8 & 0xff0000 | point << 24
            found |= point >> 11 == 0xd800 >> 11 or point > 0x10ffff
        cnp.PyArray_ITER_NEXT(each)
    return found


def boxed(cnp.ndarray column not None, Descriptor descriptor not None):
    """An object array of the Python values of a native array of numbers or registers."""
    cdef cnp.flatiter each = cnp.PyArray_IterNew(column)
    cdef Box holder = Box.__new__(Box)
    cdef Py_ssize_t _row
    cdef list items = []
    if cnp.PyArray_ITEMSIZE(column) != descriptor.size:
        raise TypeError(f"not an array of {descriptor.type}")
    for _row in range(cnp.PyArray_SIZE(column)):
        memcpy(&holder.value.payload, cnp.PyArray_ITER_DATA(each), descriptor.size)
        items.append(box(&holder.value, descriptor))
        cnp.PyArray_ITER_NEXT(each)
    return np.fromiter(items, object, len(items)).reshape((<object>column).shape)


def split_rows(cnp.ndarray column not None, dict layouts not None, Py_ssize_t width, variant_class):
    """Take an object array of tuples or variants apart: `(tags, [a list for each field], first bad row or -1)`.

    `layouts` gives `(tag, first field, how many)` for each constructor's name, or under None for tuples.
    A row that is None gets the tag -1.
    """
    cdef list items = column.ravel().tolist()
    cdef list fields = [[None] * len(items) for _ in range(width)]
    cdef cnp.ndarray tags = np.full(len(items), -1, np.int32)
    cdef Py_ssize_t row, k, first, count
    for row in range(len(items)):
        item = items[row]
        if item is None:
            continue
        name, parts = (item.name, item.fields) if isinstance(item, variant_class) else (None, item)
        if not isinstance(parts, tuple) or name not in layouts or len(parts) != layouts[name][2]:
            return tags, fields, row
        (<int *>cnp.PyArray_DATA(tags))[row], first, count = layouts[name]
        for k in range(count):
            (<list>fields[first + k])[row] = parts[k]
    return tags, fields, -1


def join_rows(list tags not None, list layouts not None, list fields not None, variant_class):
    """The inverse: `layouts[tag]` is `(name or None, first field, how many)`, and a tag of None gives None."""
    cdef Py_ssize_t row, k, first, count
    cdef list items = [None] * len(tags)
    for row in range(len(tags)):
        if tags[row] is not None:
            name, first, count = layouts[tags[row]]
            parts = tuple([fields[k][row] for k in range(first, first + count)])
            items[row] = parts if name is None else variant_class(name, *parts)
    return np.fromiter(items, object, len(items))
