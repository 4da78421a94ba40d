"""Passes over whole columns of objects and text, for the boundary: what they hold, their adapters, tuples and sums."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TYPE, PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_FromObject
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from tyval._core.kernels.abi cimport Ref
from tyval._core.runs.run cimport Run, Settings, start_run
from tyval._core.columns.strings cimport (
    NpyString_acquire_allocator, NpyString_load, NpyString_release_allocator, PyArray_StringDTypeObject,
    npy_packed_static_string, npy_static_string, npy_string_allocator,
)
from tyval._core.values.value cimport VEC, Box, Descriptor, box, unbox

import numpy as np

from tyval._base.errors import Error
from tyval._base.host_values import JsonString

cnp.import_array()


def survey_objects(cnp.ndarray column not None, tuple missing, bint nan_is_missing, tuple holders, holds_none):
    """`(mask or None, one example of each class, least integer, greatest integer)`, for an object array.

    `missing` are the objects that stand for None. NaN does too, if asked or among values that are not numbers.
    An instance of one of the classes `holders` does if `holds_none` says so.
    """
    cdef list items = column.ravel().tolist()
    cdef cnp.ndarray marks = np.zeros(len(items), np.uint8)
    cdef uint8_t *mark = <uint8_t *>cnp.PyArray_DATA(marks)
    cdef Py_ssize_t i
    cdef dict examples = {}
    cdef bint has_missing = False, has_nan = False, is_holder = False
    cdef PyObject *latest = NULL
    cdef PyObject *asked = NULL
    least = greatest = 0
    for i in range(len(items)):
        item = items[i]
        for marker in missing:
            mark[i] |= item is marker
        if <PyObject *>Py_TYPE(item) != asked:
            asked, is_holder = <PyObject *>Py_TYPE(item), isinstance(item, holders)
        if is_holder and not (cnp.PyArray_Check(item) and cnp.PyArray_NDIM(item)) and holds_none(item):
            mark[i] = 1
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


def pack_text(cnp.ndarray column not None):
    """`(offsets, bytes)` for one axis of StringDType, or of objects, where all but `str` and `bytes` are empty."""
    cdef Py_ssize_t rows = len(column), i
    cdef cnp.ndarray offsets = np.zeros(rows + 1, np.int64), found = np.empty(rows * sizeof(Ref), np.uint8), packed
    cdef int64_t *ends = <int64_t *>cnp.PyArray_DATA(offsets) + 1
    cdef Ref *refs = <Ref *>cnp.PyArray_DATA(found)
    cdef npy_static_string text
    cdef npy_string_allocator *allocator = NULL
    cdef list items = column.tolist() if cnp.PyArray_TYPE(column) == cnp.NPY_OBJECT else None
    if items is None:
        if column.dtype.kind != "T":
            raise SystemError(f"an array of {column.dtype} is not text")
        allocator = NpyString_acquire_allocator(<PyArray_StringDTypeObject *>cnp.PyArray_DESCR(column))
    try:
        for i in range(rows):
            refs[i].data, refs[i].size = "", 0
            if items is None:
                if not NpyString_load(allocator, <npy_packed_static_string *>cnp.PyArray_GETPTR1(column, i), &text):
                    refs[i].data, refs[i].size = text.buf, text.size
            elif isinstance(items[i], str):
                refs[i].data = PyUnicode_AsUTF8AndSize(items[i], &refs[i].size)
            elif isinstance(items[i], bytes):
                refs[i].data, refs[i].size = PyBytes_AS_STRING(items[i]), len(items[i])
            ends[i] = ends[i - 1] + refs[i].size
        packed = np.empty(ends[rows - 1], np.uint8)
        for i in range(rows):
            if refs[i].size:
                memcpy(cnp.PyArray_BYTES(packed) + ends[i - 1], refs[i].data, refs[i].size)
    finally:
        if allocator != NULL:
            NpyString_release_allocator(allocator)
    return offsets, packed


def pack_lists(cnp.ndarray column not None, dtype):
    """`(offsets, items)` for an object array of vecs, where None is empty."""
    nothing = np.empty(0, dtype)
    cdef list vecs = [nothing] + [nothing if vec is None else vec for vec in column.tolist()]
    return np.cumsum([len(vec) for vec in vecs], dtype=np.int64), np.concatenate(vecs)


def with_text_as(cnp.ndarray column not None, class_):
    """An object array in which all text is a `str`, or all a `JsonString`. Rows that shared their text still do."""
    cdef list items = column.ravel().tolist()
    cdef dict made = {}
    cdef Py_ssize_t i
    other = JsonString if class_ is str else str
    for i in range(len(items)):
        if type(items[i]) is other:
            key = <size_t><PyObject *>items[i]
            if key not in made:
                made[key] = class_(items[i])
            items[i] = made[key]
    return np.fromiter(items, object, len(items)).reshape((<object>column).shape) if made else column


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


@cython.final
cdef class ObjectAdapter:
    """Converts one Python object of a column: `adapter(given)` is `(value, flags)`.

    `sources_of(class)` lists the descriptors that such an object may be a value of, and `plan_from(descriptor)` is the
    plan that adapts one. Any other object goes to `explain`, and so does one that fails.
    """

    cdef Settings settings
    cdef object sources_of, plan_from, explain
    cdef dict sources, plans

    def __init__(self, Settings settings not None, sources_of, plan_from, explain):
        self.settings, self.sources_of, self.plan_from, self.explain = settings, sources_of, plan_from, explain
        self.sources, self.plans = {}, {}

    def __call__(self, given):
        cdef Descriptor source
        cdef Run run
        sources = self.sources.get(type(given))
        if sources is None:
            sources = self.sources[type(given)] = self.sources_of(type(given))
        for source in sources:
            argument = as_value_of(given, source)
            if argument is None:
                continue
            run = start_run(self.settings)
            try:
                plan = self.plans.get(source)
                if plan is None:
                    plan = self.plans[source] = self.plan_from(source)
                return plan(run, [argument])[0], run.flags
            except Error:
                break
        return self.explain(given)


cdef object as_value_of(object given, Descriptor source):
    """What a plan takes for this object, or None if it is not exactly of the type."""
    cdef Box holder = Box.__new__(Box)
    if source.storage == VEC and not cnp.PyArray_Check(given):
        return packed_numbers(given, (<cnp.dtype>source.dtype()).type_num)
    if isinstance(given, str):
        given = PyUnicode_FromObject(given)
    elif isinstance(given, cnp.generic):
        stored = cnp.PyArray_FROM_O(given)
        holder._fill_bytes(source, cnp.PyArray_BYTES(stored)[:cnp.PyArray_ITEMSIZE(stored)])
        return holder
    return given if unbox(given, source, &holder.value) else None


cdef object packed_numbers(object listed, int type_number):
    """An `int64` or `float64` array, if it holds every item exactly. Floats do not go into integers."""
    cdef tuple items = tuple(listed)
    cdef cnp.npy_intp length = len(items), i
    cdef cnp.ndarray packed = cnp.PyArray_EMPTY(1, &length, type_number, False)
    cdef void *data = cnp.PyArray_DATA(packed)
    cdef bint is_real = type_number == cnp.NPY_DOUBLE
    cdef long long whole
    cdef int excess = 0
    for i in range(length):
        item = items[i]
        if is_real and (type(item) is float or type(item) is np.float64):
            (<double *>data)[i] = item
            continue
        if type(item) is not int and type(item) is not bool:
            return None
        whole = PyLong_AsLongLongAndOverflow(item, &excess)
        if excess or (is_real and not -(1LL << 53) <= whole <= 1LL << 53):
            return None
        if is_real:
            (<double *>data)[i] = whole
        else:
            (<int64_t *>data)[i] = whole
    return packed
