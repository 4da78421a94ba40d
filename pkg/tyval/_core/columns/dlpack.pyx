"""Taking over a DLPack capsule."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_SetName
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from tyval._base.errors import UnsupportedError

cdef enum:
    MAJOR_VERSION = 1
    MAX_RANK = 64
    PADDED_FLAG = 4


# The layouts that DLPack fixes.
cdef struct Tensor:
    char *data
    int32_t device_type, device_id
    int32_t rank
    uint8_t code, bits
    uint16_t lanes
    int64_t *shape
    int64_t *strides
    uint64_t byte_offset


cdef struct Unversioned:
    Tensor tensor
    void *manager
    void (*deleter)(Unversioned *) noexcept


cdef struct Versioned:
    uint32_t major, minor
    void *manager
    void (*deleter)(Versioned *) noexcept
    uint64_t flags
    Tensor tensor


@cython.final
cdef class Borrowed:
    """The tensor in a capsule, whose memory lasts as long as this object. `strides` count elements."""

    cdef Versioned *versioned
    cdef Unversioned *unversioned
    cdef readonly size_t address
    cdef readonly int device_type, code, bits, lanes
    cdef readonly bint is_padded
    cdef readonly tuple shape, strides
    cdef public dict __array_interface__

    def __cinit__(self, capsule):
        cdef Tensor *tensor
        cdef Versioned *offered
        if PyCapsule_IsValid(capsule, "dltensor_versioned"):
            offered = <Versioned *>PyCapsule_GetPointer(capsule, "dltensor_versioned")
            if offered.major != MAJOR_VERSION:
                raise UnsupportedError(f"tyval reads DLPack {MAJOR_VERSION}, not {offered.major}.{offered.minor}")
            PyCapsule_SetName(capsule, "used_dltensor_versioned")
            self.versioned, self.is_padded, tensor = offered, offered.flags & PADDED_FLAG != 0, &offered.tensor
        elif PyCapsule_IsValid(capsule, "dltensor"):
            self.unversioned = <Unversioned *>PyCapsule_GetPointer(capsule, "dltensor")
            PyCapsule_SetName(capsule, "used_dltensor")
            tensor = &self.unversioned.tensor
        else:
            raise UnsupportedError("__dlpack__ did not give an unused DLPack capsule")
        if not 0 <= tensor.rank <= MAX_RANK:
            raise UnsupportedError(f"a DLPack tensor claims to have {tensor.rank} axes")
        self.address = <size_t>tensor.data + tensor.byte_offset
        self.device_type, self.code, self.bits, self.lanes = tensor.device_type, tensor.code, tensor.bits, tensor.lanes
        self.shape = tuple([tensor.shape[axis] for axis in range(tensor.rank)])
        if tensor.strides != NULL:
            self.strides = tuple([tensor.strides[axis] for axis in range(tensor.rank)])

    def __dealloc__(self):
        if self.versioned != NULL and self.versioned.deleter != NULL:
            self.versioned.deleter(self.versioned)
        if self.unversioned != NULL and self.unversioned.deleter != NULL:
            self.unversioned.deleter(self.unversioned)
