# One cell of each item of a list, end to end. In a plan that is a `Ref`; `Items` is what owns one.

from libc.stdint cimport uint64_t

from tyval._core.kernels.abi cimport Ref
from tyval._core.runs.allowance cimport Allowance


# `depth` levels of references lead to runs of things of `size` bytes. Text is one more level, of single bytes.
cdef struct Nesting:
    int depth
    int size
    bint holds_objects


cdef class Items:
    cdef Ref ref
    cdef Nesting nesting
    cdef Py_ssize_t capacity, total
    cdef char *cursor
    cdef char *end
    cdef void *chunks
    cdef list objects
    cdef Allowance *allowance  # what its memory counts against, or NULL
    cdef uint64_t local[32]

    cdef char *allocate(self, Py_ssize_t size) except NULL
    cdef int adopt(self, Ref *item, int depth) except -1
    cdef int reserve(self, Py_ssize_t count) except -1
    cdef int append(self, const void *item, bint is_borrowed) except -1


cdef Items no_items(Nesting nesting, Allowance *allowance)

# With all that it refers to.
cdef Items copy_items(Ref source, Nesting nesting, Allowance *allowance)

# The bytes that `copy_items` takes.
cdef Py_ssize_t extent_of(Ref source, int depth, int size) noexcept nogil


cdef inline int item_size(Nesting nesting) noexcept nogil:
    return nesting.size if nesting.depth == 1 else sizeof(Ref)
