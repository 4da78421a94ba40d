# Python's dicts, objects and lists to and from the cells that plans work on. `leaves.py` says what the cells are.

from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from tyval._core.kernels.abi cimport Context
from tyval._core.runs.allowance cimport Allowance
from tyval._core.values.arena cimport Arena
from tyval._core.values.fields cimport Access
from tyval._core.values.value cimport Descriptor, Plain, Value


cdef enum:
    KEPT_INLINE = 64
    MEMBERS_KEPT = 16
    DEEPEST = 201


# What one reading holds. The cells refer to it, and to the objects that it keeps alive.
cdef struct Store:
    Context context
    Arena arena
    bint is_trial  # a mistake is a miss, and not an error
    bint refuses_none  # so is a None
    bint has_none
    int kept_count
    Py_ssize_t adapted  # how many values were not exactly of their type
    Py_ssize_t until_signals
    PyObject *kept[KEPT_INLINE]
    PyObject *keys[DEEPEST]  # for each open dict, the key of the entry that is being read
    Py_ssize_t positions[DEEPEST]
    uint64_t local[384]


cdef enum Kind:
    SCALAR
    RECORD
    TUPLE
    SUM
    LIST
    SET
    DICT


cdef class Part:
    cdef Kind kind
    cdef Plain plain
    cdef Descriptor descriptor
    cdef str name
    cdef tuple parts
    cdef Py_ssize_t part_count
    cdef object guide
    cdef Access access
    cdef int first  # its first cell, among those of the innermost list around it
    cdef int depth  # how many lists are around it
    cdef int count  # how many cells it has
    cdef int *sizes  # of a collection's cells, for one item
    cdef Py_ssize_t item_bytes
    cdef object codes  # of an enum's levels
    cdef list members  # those of Python's enums that have been adapted; `member_codes` has what they became
    cdef uint64_t member_codes[MEMBERS_KEPT]

    cdef int read(self, object given, char **cells, Py_ssize_t row, Store *store) except -1
    cdef int read_scalar(self, object given, char *cell, Store *store) except -1
    cdef int read_level(self, object given, Value *value, Store *store) except -1
    cdef int read_record(self, object given, char **cells, Py_ssize_t row, Store *store) except -1
    cdef int read_tuple(self, object given, char **cells, Py_ssize_t row, Store *store) except -1
    cdef int read_sum(self, object given, char **cells, Py_ssize_t row, Store *store) except -1
    cdef int read_collection(self, object given, char **cells, Py_ssize_t row, Store *store) except -1
    cdef int read_items(self, object items, char **cells, Py_ssize_t row, Store *store) except -1
    cdef int read_entries(self, dict entries, Py_ssize_t length, char **cells, Store *store) except -1
    cdef PyObject *part(self, Py_ssize_t position) noexcept  # borrowed, since threads share it
    cdef object ask(self, str question, object given, Store *store)
    cdef object write(self, const void *cells, Py_ssize_t row)
    cdef list write_parts(self, const void *cells, Py_ssize_t row)
    cdef object write_collection(self, const void *cells, Py_ssize_t row)


cdef class Layout:
    cdef Part root
    cdef tuple descriptors  # of the cells

    # Writes the cells to `places`, which hold zeros. Returns whether it did; only a trial gives False.
    cdef int read(self, object given, char **places, Store *store) except -1
    cdef list read_cells(self, object given, Store *store)


cdef void open_store(Store *store, Allowance *allowance, bint is_trial) noexcept
cdef void close_store(Store *store) noexcept
