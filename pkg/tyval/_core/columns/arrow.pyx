"""The structs of Arrow's C data interface, in and out of their capsules. `interop/` knows what they mean."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from tyval._core.columns.column cimport STRIDED, VIEWS, Column, PyArray_NewFromDescr, load_rows
from tyval._core.kernels.abi cimport Ref

from collections import namedtuple

import numpy as np

from tyval._language.types.scalars import BOOL

cnp.import_array()


cdef struct ArrowSchema:
    const char *format
    const char *name
    const char *metadata
    int64_t flags, n_children
    ArrowSchema **children
    ArrowSchema *dictionary
    void (*release)(ArrowSchema *) noexcept nogil
    void *private_data


cdef struct ArrowArray:
    int64_t length, null_count, offset, n_buffers, n_children
    const void **buffers
    ArrowArray **children
    ArrowArray *dictionary
    void (*release)(ArrowArray *) noexcept nogil
    void *private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream *, ArrowSchema *) noexcept nogil
    int (*get_next)(ArrowArrayStream *, ArrowArray *) noexcept nogil
    const char *(*get_last_error)(ArrowArrayStream *) noexcept nogil
    void (*release)(ArrowArrayStream *) noexcept nogil
    void *private_data


cdef enum:
    ORDERED = 1
    NULLABLE = 2

cdef extern from * nogil:
    bint is_running "Py_IsInitialized"()

cdef object BYTE = np.dtype(np.uint8)
cdef bytes EXTENSION = b"ARROW:extension:name"
cdef bytes POLARS_ENUM = b"_PL_ENUM_VALUES2"  # older versions do not flag an `Enum` as ordered

Field = namedtuple("Field", "format name extension children dictionary is_ordered")


cdef object read_field(const ArrowSchema *schema):
    cdef dict metadata = read_metadata(schema.metadata)
    extension = metadata.get(EXTENSION)
    return Field(
        schema.format.decode(),
        "" if schema.name == NULL else schema.name.decode(errors="replace"),
        extension and extension.decode(errors="replace"),
        tuple([read_field(schema.children[i]) for i in range(schema.n_children)]),
        None if schema.dictionary == NULL else read_field(schema.dictionary),
        schema.flags & ORDERED != 0 or POLARS_ENUM in metadata,
    )


cdef dict read_metadata(const char *metadata):
    """It is a count of pairs, then each key and each value after its length."""
    cdef int32_t count = 0, size = 0
    cdef list texts = []
    if metadata == NULL:
        return {}
    memcpy(&count, metadata, 4)
    metadata += 4
    for _ in range(2 * count):
        memcpy(&size, metadata, 4)
        texts.append(metadata[4:4 + size])
        metadata += 4 + size
    return dict(zip(texts[::2], texts[1::2]))


@cython.final
@cython.no_gc
cdef class Imported:
    """An array, or a part of one. The producer's memory is held until the last view of any part goes."""

    cdef ArrowArray own
    cdef const ArrowArray *array
    cdef Imported whole

    def __cinit__(self):
        self.array = &self.own

    def __dealloc__(self):
        if self.own.release != NULL:
            self.own.release(&self.own)

    cdef Imported part(self, const ArrowArray *array):
        cdef Imported made = Imported.__new__(Imported)
        if array == NULL:
            raise ValueError("an array lacks a part that its type has")
        made.array, made.whole = array, self
        return made

    @property
    def length(self):
        return self.array.length

    @property
    def offset(self):
        return self.array.offset

    @property
    def buffer_count(self):
        return self.array.n_buffers

    @property
    def may_have_nulls(self):
        return self.array.null_count != 0 and self.array.n_buffers > 0 and self.array.buffers[0] != NULL

    @property
    def dictionary(self):
        return self.part(self.array.dictionary)

    def child(self, int64_t position):
        return self.part(self.array.children[position] if 0 <= position < self.array.n_children else NULL)

    cpdef buffer(self, int64_t position, dtype, Py_ssize_t start, Py_ssize_t count):
        """A read-only view of `count` elements, from element `start` of a buffer."""
        if count == 0:
            return np.empty(0, dtype)
        if min(start, count) < 0 or not 0 <= position < self.array.n_buffers or self.array.buffers[position] == NULL:
            raise ValueError("an array lacks a buffer that its type has")
        cdef cnp.dtype element = dtype if isinstance(dtype, cnp.dtype) else np.dtype(dtype)
        cdef char *address = <char *>self.array.buffers[position] + start * element.itemsize
        Py_INCREF(element)
        view = PyArray_NewFromDescr(cnp.ndarray, element, 1, &count, NULL, address, 0, NULL)
        cnp.set_array_base(view, self)
        return view


def read_array(schema_capsule, array_capsule):
    """The field and a list of the one array, which is moved out of its capsule."""
    cdef ArrowSchema *schema = <ArrowSchema *>PyCapsule_GetPointer(schema_capsule, "arrow_schema")
    cdef ArrowArray *array = <ArrowArray *>PyCapsule_GetPointer(array_capsule, "arrow_array")
    if schema.release == NULL or array.release == NULL:
        raise ValueError("its capsule has been used already")
    cdef Imported made = Imported.__new__(Imported)
    made.own = array[0]
    array.release = NULL
    return read_field(schema), [made]


def read_stream(capsule):
    """The field and all the arrays. The capsule still releases the stream."""
    cdef ArrowArrayStream *stream = <ArrowArrayStream *>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef ArrowSchema schema
    cdef Imported made
    cdef int failure
    cdef list arrays = []
    if stream.release == NULL:
        raise ValueError("its capsule has been used already")
    with nogil:
        failure = stream.get_schema(stream, &schema)
    if failure:
        raise stream_error(stream, failure)
    try:
        field = read_field(&schema)
    finally:
        schema.release(&schema)
    while True:
        made = Imported.__new__(Imported)
        with nogil:
            failure = stream.get_next(stream, &made.own)
        if failure:
            made.own.release = NULL
            raise stream_error(stream, failure)
        if made.own.release == NULL:
            return field, arrays
        arrays.append(made)


def texts_of(Column column not None):
    """The rows of a column of offsets or views, as `str` or `bytes` by its type. A null row is None."""
    cdef Py_ssize_t row
    cdef Ref text
    cdef list texts = [None] * len(column)
    cdef bint is_str = column.type.kind == "str"
    cdef list nulls = [False] * len(column) if column.nulls is None else column.mask.tolist()
    if column.is_strided or column.type.kind not in ("str", "bytes"):
        raise SystemError("the column does not hold references to text")
    for row in range(len(texts)):
        if not nulls[row]:
            load_rows(&column.storage, row, 1, <char *>&text, sizeof(Ref))
            texts[row] = text.data[:text.size].decode() if is_str else <object>text.data[:text.size]
    return texts


def text_layout(Column column not None):
    """Arrow's format for text or bytes that a sink has written, and its buffers after the bits of validity."""
    letter = "u" if column.type.kind == "str" else "z"
    cdef list data = [(<Column>child).array for child in column.children]
    if column.storage.layout == VIEWS:
        return "v" + letter, (column.array, *data, np.array([len(part) for part in data], np.int64))
    return letter.upper(), ((<object>column.array).base, *data)


cdef object stream_error(ArrowArrayStream *stream, int failure):
    cdef const char *message = stream.get_last_error(stream)
    reason = "no reason given" if message == NULL else message.decode(errors="replace")
    return OSError(failure, f"the Arrow stream failed: {reason}")


@cython.final
cdef class Exported:
    """An array for any consumer of the PyCapsule interface, over contiguous arrays.

    `children` are a list's items or a struct's fields, by name. With `levels`, the array holds indices into that
    ordered dictionary.
    """

    cdef bytes format
    cdef int64_t length, null_count
    cdef tuple buffers
    cdef const void **addresses
    cdef dict children
    cdef Exported levels

    def __cinit__(
        self, str format not None, length, null_count, tuple buffers not None, dict children=None,
        Exported levels=None,
    ):
        self.format, self.length, self.null_count = format.encode(), length, null_count
        self.buffers, self.levels = buffers, levels
        self.children = {name.encode(): child for name, child in (children or {}).items()}
        if not all([buffer is None or buffer.flags.c_contiguous for buffer in buffers]):
            raise SystemError("an exported array's buffers must be contiguous")
        self.addresses = <const void **>allocate(len(buffers) * sizeof(void *) + 1)
        for i, buffer in enumerate(buffers):
            self.addresses[i] = NULL if buffer is None else cnp.PyArray_DATA(<cnp.ndarray?>buffer)

    def __dealloc__(self):
        free(self.addresses)

    def __arrow_c_array__(self, requested_schema=None):
        cdef ArrowSchema *schema = <ArrowSchema *>allocate(sizeof(ArrowSchema))
        schema_capsule = PyCapsule_New(schema, "arrow_schema", drop_schema_capsule)
        cdef ArrowArray *array = <ArrowArray *>allocate(sizeof(ArrowArray))
        array_capsule = PyCapsule_New(array, "arrow_array", drop_array_capsule)
        self.fill(schema, array, "")
        return schema_capsule, array_capsule

    cdef int fill(self, ArrowSchema *schema, ArrowArray *array, const char *name) except -1:
        schema.format, schema.name, schema.flags = self.format, name, NULLABLE
        array.length, array.null_count = self.length, self.null_count
        array.n_buffers, array.buffers = len(self.buffers), self.addresses
        Py_INCREF(self)
        schema.private_data, schema.release = <void *>self, release_schema
        Py_INCREF(self)
        array.private_data, array.release = <void *>self, release_array
        if self.levels is not None:
            schema.flags |= ORDERED
            schema.dictionary = <ArrowSchema *>allocate(sizeof(ArrowSchema))
            array.dictionary = <ArrowArray *>allocate(sizeof(ArrowArray))
            self.levels.fill(schema.dictionary, array.dictionary, "")
        cdef Py_ssize_t count = len(self.children)
        if not count:
            return 0
        # One allocation holds the list of the children, and then the children.
        schema.children = <ArrowSchema **>allocate(count * (sizeof(void *) + sizeof(ArrowSchema)))
        array.children = <ArrowArray **>allocate(count * (sizeof(void *) + sizeof(ArrowArray)))
        cdef Py_ssize_t i = 0
        for child_name, child in self.children.items():
            schema.children[i] = <ArrowSchema *>(schema.children + count) + i
            array.children[i] = <ArrowArray *>(array.children + count) + i
            schema.n_children = array.n_children = i + 1
            (<Exported?>child).fill(schema.children[i], array.children[i], <bytes>child_name)
            i += 1
        if self.format == b"+m":
            # Arrow requires this of a map's entries and of their keys.
            schema.children[0].flags &= ~NULLABLE
            schema.children[0].children[0].flags &= ~NULLABLE
        return 0


cdef void *allocate(size_t size) except NULL:
    cdef void *memory = calloc(1, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef void let_go(void *owner) noexcept with gil:
    Py_XDECREF(<PyObject *>owner)


ctypedef fused Struct:
    ArrowSchema
    ArrowArray


cdef void release(Struct *held) noexcept nogil:
    """A consumer may call this on any thread, and after Python has gone."""
    cdef int64_t i
    for i in range(held.n_children):
        if held.children[i].release != NULL:
            held.children[i].release(held.children[i])
    free(held.children)
    if held.dictionary != NULL and held.dictionary.release != NULL:
        held.dictionary.release(held.dictionary)
    free(held.dictionary)
    held.release = NULL
    if is_running():
        let_go(held.private_data)


cdef void release_schema(ArrowSchema *schema) noexcept nogil:
    release(schema)


cdef void release_array(ArrowArray *array) noexcept nogil:
    release(array)


cdef void drop(Struct *held) noexcept:
    if held.release != NULL:
        held.release(held)
    free(held)


cdef void drop_schema_capsule(object capsule) noexcept:
    drop(<ArrowSchema *>PyCapsule_GetPointer(capsule, "arrow_schema"))


cdef void drop_array_capsule(object capsule) noexcept:
    drop(<ArrowArray *>PyCapsule_GetPointer(capsule, "arrow_array"))


def read_flat(producer, type_of, enum_of=None):
    """The column, if it is one array of the type and the dtype that `type_of(format)` gives. Otherwise None.

    It is what `interop/arrow.py` makes of such an array, without the Python calls, which on a small table take longer
    than its rows. The producer must be in memory, and readable again.

    `enum_of(views, *buffers)` gives the type, or None, for trusted indices into an ordered dictionary of these bytes.
    """
    cdef Imported imported = Imported.__new__(Imported)
    cdef ArrowArray *array = &imported.own
    cdef ArrowArrayStream *stream
    cdef ArrowSchema *given
    cdef ArrowSchema schema
    cdef ArrowArray following
    if not hasattr(producer, "__arrow_c_stream__"):
        schema_capsule, capsule = producer.__arrow_c_array__()
        given = <ArrowSchema *>PyCapsule_GetPointer(schema_capsule, "arrow_schema")
        if (found := flat_type(given, type_of, enum_of is not None)) is None:
            return None
        array[0] = (<ArrowArray *>PyCapsule_GetPointer(capsule, "arrow_array"))[0]
        (<ArrowArray *>PyCapsule_GetPointer(capsule, "arrow_array")).release = NULL
    else:
        capsule = producer.__arrow_c_stream__()
        stream = <ArrowArrayStream *>PyCapsule_GetPointer(capsule, "arrow_array_stream")
        if stream.get_schema(stream, &schema):
            return None
        try:
            found = flat_type(&schema, type_of, enum_of is not None)
        finally:
            schema.release(&schema)
        if found is None or stream.get_next(stream, array):
            array.release = NULL
            return None
        if array.release == NULL or stream.get_next(stream, &following):
            return None
        if following.release != NULL:
            following.release(&following)
            return None
    if array.length <= 0 or array.offset < 0 or array.n_buffers != 2 or array.buffers[1] == NULL:
        return None
    element, dtype = found
    if array.dictionary != NULL:
        element = enum_of(*bytes_of_views(array.dictionary))
        if element is None or element._physical is not found[0]:
            return None
    cdef Column nulls = None, made
    if array.null_count and array.buffers[0] != NULL:
        nulls = bits_in(imported, 0, None, True)
        nulls = nulls if array.null_count > 0 or nulls.any() else None
    if element is BOOL:
        return bits_in(imported, 1, nulls, False)
    made = Column.__new__(Column)
    made.hold(STRIDED, imported.buffer(1, dtype, array.offset, array.length), ())
    made.nulls, made.stated_type, made.dtype, made.shape = nulls, element, dtype, (array.length,)
    return made


cdef object flat_type(const ArrowSchema *schema, object type_of, bint takes_levels):
    if schema.release == NULL or schema.n_children:
        return None
    if schema.dictionary != NULL:
        if not (takes_levels and schema.flags & ORDERED) or <bytes>schema.dictionary.format != b"vu":
            return None
    return None if read_metadata(schema.metadata).get(EXTENSION) else type_of(<bytes>schema.format)


cdef list bytes_of_views(const ArrowArray *array):
    cdef const int64_t *sizes = <const int64_t *>array.buffers[array.n_buffers - 1]
    cdef list found = [(<const char *>array.buffers[1] + 16 * array.offset)[:16 * array.length]]
    return found + [(<const char *>array.buffers[2 + i])[:sizes[i]] for i in range(array.n_buffers - 3)]


cdef Column bits_in(Imported imported, int position, Column nulls, bint inverted):
    cdef const ArrowArray *array = imported.array
    packed = imported.buffer(position, BYTE, 0, (array.offset + array.length + 7) // 8)
    return Column.of_bits(packed, array.offset, array.length, nulls, inverted)
