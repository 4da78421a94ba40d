"""An allocator for NumPy that draws on a run's allowance, so that no temporary of any operation goes uncounted."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, strcpy

from tyval._core.runs.allowance cimport Allowance, claim, draw_work, refund

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void *ctx
        void *(*malloc)(void *, size_t) noexcept nogil
        void *(*calloc)(void *, size_t, size_t) noexcept nogil
        void *(*realloc)(void *, void *, size_t) noexcept nogil
        void (*free)(void *, void *, size_t) noexcept nogil

    ctypedef struct PyDataMem_Handler:
        char name[127]
        unsigned char version
        PyDataMemAllocator allocator

    object PyDataMem_SetHandler(object handler)
    void *PyDataMem_DefaultHandler

cdef enum:
    HEADER = 16  # holds the size, which NumPy does not always pass back
    ARRAY_WORK = 300

cdef double BYTE_WORK = 0.7  # mostly page faults
cdef const char *CAPSULE_NAME = "mem_handler"


cdef struct Handler:
    PyDataMem_Handler numpy
    Allowance *allowance  # NULL once the run is over; its results live on


cdef void *allocate(Handler *handler, size_t size, bint zeroed) noexcept nogil:
    if size >> 62 or (handler.allowance != NULL and not claim(handler.allowance, size)):
        return NULL
    cdef char *memory = <char *>(calloc(1, HEADER + size) if zeroed else malloc(HEADER + size))
    if handler.allowance != NULL:
        # NumPy has no way to say that the steps ran out. The end of the host call does.
        draw_work(handler.allowance, <double>ARRAY_WORK + BYTE_WORK * size)
        refund(handler.allowance, size if memory == NULL else 0)
    if memory == NULL:
        return NULL
    (<size_t *>memory)[0] = size
    return memory + HEADER


cdef inline size_t size_of(void *data) noexcept nogil:
    return (<size_t *>(<char *>data - HEADER))[0]


cdef void *counted_malloc(void *handler, size_t size) noexcept nogil:
    return allocate(<Handler *>handler, size, False)


cdef void *counted_calloc(void *handler, size_t count, size_t size) noexcept nogil:
    return allocate(<Handler *>handler, count * size, True)


cdef void counted_free(void *handler, void *data, size_t _size) noexcept nogil:
    if data != NULL:
        if (<Handler *>handler).allowance != NULL:
            refund((<Handler *>handler).allowance, size_of(data))
        free(<char *>data - HEADER)


cdef void *counted_realloc(void *handler, void *data, size_t size) noexcept nogil:
    cdef void *moved = allocate(<Handler *>handler, size, False)
    if moved != NULL and data != NULL:
        memcpy(moved, data, min(size, size_of(data)))
        counted_free(handler, data, 0)
    return moved


cdef void free_handler(object capsule) noexcept:
    free(PyCapsule_GetPointer(capsule, CAPSULE_NAME))


@cython.final
@cython.no_gc
cdef class Allocator:
    """A run's hold on its handler, which every array that it made holds too."""

    cdef Handler *handler
    cdef object capsule

    def __cinit__(self, Run run not None):
        cdef Handler *handler = <Handler *>calloc(1, sizeof(Handler))
        if handler == NULL:
            raise MemoryError
        strcpy(handler.numpy.name, "tyval")
        handler.numpy.version, handler.allowance = 1, &run.allowance
        handler.numpy.allocator.ctx = handler
        handler.numpy.allocator.malloc, handler.numpy.allocator.calloc = counted_malloc, counted_calloc
        handler.numpy.allocator.realloc, handler.numpy.allocator.free = counted_realloc, counted_free
        self.capsule = PyCapsule_New(handler, CAPSULE_NAME, free_handler)
        self.handler = handler

    def close(self):
        """The run is over."""
        self.handler.allowance = NULL


cdef object call_counting_arrays(Run run, object function, list arguments):
    if run.allocator is None:
        run.allocator = Allocator(run)
    before = PyDataMem_SetHandler((<Allocator>run.allocator).capsule)
    try:
        return function(run, arguments)
    finally:
        PyDataMem_SetHandler(before)


def call_uncounted(Run run not None, function, arguments):
    """Call the host's own code, whose arrays are its own affair."""
    if run.allocator is None:
        return function(*arguments)
    before = PyDataMem_SetHandler(<object>PyDataMem_DefaultHandler)
    try:
        return function(*arguments)
    finally:
        PyDataMem_SetHandler(before)
