"""`Items`, which owns one cell of a list's items and all that those refer to."""

cimport cython
from cpython.object cimport PyObject
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from tyval._core.runs.allowance cimport claim, refund

cdef enum:
    HEADER = 16
    SMALLEST_CHUNK = 2048
    LARGEST_GROWTH = 1 << 20


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Items:
    """It never refers to another, so a long run of lists made from lists leaves no chain of owners behind."""

    def __dealloc__(self):
        cdef void *earlier
        while self.chunks != NULL:
            earlier = (<void **>self.chunks)[0]
            free(self.chunks)
            self.chunks = earlier
        if self.allowance != NULL:
            refund(self.allowance, self.total)

    def __len__(self):
        return self.ref.size

    @property
    def nbytes(self):
        return extent_of(self.ref, self.nesting.depth, self.nesting.size)

    def count_at(self, int depth):
        """How many items there are so many lists down."""
        return count_at(self.ref, min(depth, self.nesting.depth))

    def are_all_true(self):
        """For a cell of bools, at any depth."""
        return are_all_true(self.ref, self.nesting.depth)

    def with_objects(self, function):
        """A copy that has what `function` gives for each Python object."""
        cdef Items made = copy_items(self.ref, self.nesting, NULL)
        if made.nesting.holds_objects:
            replace_objects(made, made.ref, made.nesting.depth, function)
        return made

    cdef char *allocate(self, Py_ssize_t size) except NULL:
        cdef char *start = self.cursor
        size = (size + 7) & ~7
        if size <= self.end - start:
            self.cursor += size
            return start
        cdef Py_ssize_t capacity = max(size, SMALLEST_CHUNK, min(self.total, LARGEST_GROWTH))
        if self.allowance != NULL and not claim(self.allowance, capacity):
            raise MemoryError
        self.total += capacity
        start = <char *>malloc(HEADER + capacity)
        if start == NULL:
            raise MemoryError
        (<void **>start)[0], self.chunks = self.chunks, start
        self.cursor, self.end = start + HEADER + size, start + HEADER + capacity
        return start + HEADER

    cdef int adopt(self, Ref *item, int depth) except -1:
        """Make a reference with `depth` levels below it refer to a copy of its own."""
        cdef Py_ssize_t size = item.size * (self.nesting.size if depth == 1 else sizeof(Ref)), i
        if depth == 0:
            if item.data != NULL:
                self.objects.append(<object><PyObject *>item.data)
            return 0
        cdef char *copy = self.allocate(size)
        if size:
            memcpy(copy, item.data, size)
        item.data = copy
        for i in range(item.size if depth > 1 or self.nesting.holds_objects else 0):
            self.adopt(<Ref *>copy + i, depth - 1)
        return 0

    cdef int reserve(self, Py_ssize_t count) except -1:
        cdef int size = item_size(self.nesting)
        cdef char *room = self.allocate(count * size)
        if self.ref.size:
            memcpy(room, self.ref.data, self.ref.size * size)
        self.ref.data, self.capacity = room, count
        return 0

    cdef int append(self, const void *item, bint is_borrowed) except -1:
        """What a borrowed item refers to outlasts the run, and is not copied."""
        cdef int size = item_size(self.nesting)
        if self.ref.size == self.capacity:
            self.reserve(max(2 * self.capacity, 4))
        cdef char *place = <char *>self.ref.data + self.ref.size * size
        memcpy(place, item, size)
        if not is_borrowed and (self.nesting.depth > 1 or self.nesting.holds_objects):
            self.adopt(<Ref *>place, self.nesting.depth - 1)
        self.ref.size += 1
        return 0


cdef Items no_items(Nesting nesting, Allowance *allowance):
    cdef Items made = Items.__new__(Items)
    made.nesting, made.allowance = nesting, allowance
    made.ref.data = made.cursor = <char *>made.local
    made.end = made.cursor + sizeof(made.local)
    if nesting.holds_objects:
        made.objects = []
    return made


cdef Items copy_items(Ref source, Nesting nesting, Allowance *allowance):
    cdef Items made = no_items(nesting, allowance)
    made.adopt(&source, nesting.depth)
    made.ref, made.capacity = source, source.size
    return made


cdef Py_ssize_t extent_of(Ref source, int depth, int size) noexcept nogil:
    cdef Py_ssize_t total = source.size * (size if depth == 1 else sizeof(Ref)), i
    for i in range(source.size if depth > 1 else 0):
        total += extent_of((<const Ref *>source.data)[i], depth - 1, size)
    return total


cdef Py_ssize_t count_at(Ref run, int depth) noexcept:
    cdef Py_ssize_t total = run.size if depth <= 1 else 0, i
    for i in range(run.size if depth > 1 else 0):
        total += count_at((<const Ref *>run.data)[i], depth - 1)
    return total


cdef bint are_all_true(Ref run, int depth) noexcept:
    cdef Py_ssize_t i
    for i in range(run.size):
        if not (run.data[i] if depth == 1 else are_all_true((<const Ref *>run.data)[i], depth - 1)):
            return False
    return True


cdef int replace_objects(Items owner, Ref run, int depth, function) except -1:
    cdef Ref *items = <Ref *>run.data
    cdef Py_ssize_t i
    for i in range(run.size):
        if depth > 1:
            replace_objects(owner, items[i], depth - 1, function)
        elif items[i].data != NULL:
            owner.objects.append(made := function(<object><PyObject *>items[i].data))
            items[i].data = <const char *><PyObject *>made
    return 0
