# One typed value, and how it crosses to and from Python.

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from tyval._core.kernels.abi cimport Ref
from tyval._core.kernels.dispatch cimport Routine
from tyval._core.values.items cimport Nesting


cdef extern from "Python.h":
    long long read_long "PyLong_AsLongLongAndOverflow"(PyObject *integer, int *excess)  # cannot fail on an int


cdef struct Bits128:
    uint64_t lo
    uint64_t hi


cdef struct RegisterWord:
    Bits128 bits
    uint8_t lanes  # the view, as a position in REGISTER_VIEWS


# A number sits at the start exactly as it does in an array, so that a kernel can run on a payload.
cdef union Payload:
    uint64_t word
    double real
    Bits128 wide
    RegisterWord register
    Ref ref


cdef struct Value:
    Payload payload
    PyObject *owner  # a counted reference that keeps `payload.ref` alive; NULL if it is borrowed
    uint32_t type_id  # inside a plan the types are static, so these two are set where a value enters or leaves
    uint8_t carrier


cdef enum Storage:
    BOOL
    UNSIGNED
    SIGNED
    F32
    F64
    CODED_FLOAT
    U128
    I128
    C64
    C128
    UNIT
    REGISTER
    LOGICAL  # held as its physical type is
    STR  # this and all below are references
    BYTES
    VEC
    ITEMS
    OBJECT


# The scalars that are read with no call.
cdef enum Plain:
    NOT_PLAIN
    REAL
    WHOLE
    TRUTH
    TEXT
    DAY
    MOMENT


cdef class Descriptor:
    cdef object __weakref__
    cdef readonly object type
    cdef Storage storage
    cdef Plain plain
    cdef readonly int size  # of the payload, in bytes
    cdef int bits
    cdef int64_t low
    cdef uint64_t high
    cdef uint32_t type_id
    cdef uint8_t carrier, lanes
    cdef int part_size  # of a vec's element, a list's cell, a register's lane or a complex number's half
    cdef Nesting nesting  # of a reference
    cdef int precision, scale  # of an exact number; otherwise the precision is 0
    cdef tuple taken  # for an object, the classes that the boundary takes as they are
    cdef Routine decode, encode
    cdef Descriptor physical
    cdef object python_class
    cdef tuple store, load  # the steps between a logical type's Python value and its physical one
    cdef object cached_dtype
    cdef object dtype(self)


cdef class Box:
    cdef Value value
    cdef Descriptor descriptor


# Fills `value`, which must own nothing, if `given` is exactly a value of the type. Returns whether it is.
cdef int unbox(object given, Descriptor descriptor, Value *value) except -1

# The same for an argument, which may also be a Python value that the boundary adapter cannot fail on.
cdef int accept(object given, Descriptor descriptor, Value *value) except -1

cdef object box(const Value *value, Descriptor descriptor)

# Whether `given` is a date for DAY, or a datetime with no zone for MOMENT. If so, it goes to that row of the cell.
cdef bint take_time(Plain plain, object given, char *cell, Py_ssize_t row) noexcept


cdef inline bint take_common(object given, Descriptor descriptor, Value *value) noexcept:
    """The commonest cases of `accept`, inline and with no tag: a float for an f64, and an int that a word holds."""
    cdef int excess
    cdef int64_t whole
    if descriptor.storage == F64 and type(given) is float:
        value.payload.real = PyFloat_AS_DOUBLE(given)
        return True
    if (descriptor.storage == SIGNED or descriptor.storage == UNSIGNED) and type(given) is int:
        whole = read_long(<PyObject *>given, &excess)
        value.payload.word = <uint64_t>whole & (<uint64_t>-1 >> (64 - descriptor.bits))
        return not excess and whole >= descriptor.low and (whole <= 0 or <uint64_t>whole <= descriptor.high)
    return False
