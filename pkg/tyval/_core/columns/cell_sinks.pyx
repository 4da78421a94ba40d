"""One cell of a column of lists as a column of its innermost items, end to end, which is how Arrow has them."""

cimport cython
cimport numpy as cnp
from cpython.pythread cimport WAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcpy, memset

from tyval._core.columns.column cimport Column
from tyval._core.columns.sinks cimport Sink, resized
from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_OK, Context, Ref
from tyval._core.runs.run cimport Run, take_exception
from tyval._core.values.arena cimport Arena, open_context, raised, release, spend
from tyval._core.values.items cimport Items, Nesting, extent_of
from tyval._core.values.value cimport Descriptor

import numpy as np

from tyval._base.errors import LimitError
from tyval._core.columns.encodings import all_true
from tyval._core.columns.sinks import OffsetSink, ViewSink
from tyval._core.values.value import describe

cnp.import_array()

cdef enum:
    PIECE = 1024
    LONG_RUN = 128
    ITEM_WORK = 10


# A block that came before its turn. A copy of its cells follows.
cdef struct Early:
    Early *next  # in the order of their rows
    Py_ssize_t start, count


cdef class CellSink(Sink):
    """Numbers and bools go to an array. Text and vecs go to a sink of their own, as offsets.

    The block that starts at `next_row` is appended at once, and after it any that were waiting for it.
    """

    cdef Nesting nesting
    cdef int depth  # how many lists are around an item
    cdef Py_ssize_t item_size, count, capacity, next_row
    cdef cnp.ndarray values
    cdef Sink inner
    cdef bint are_all_true  # while they are, bools are only counted
    cdef Ref[PIECE] held  # for the inner sink, which is slow to take a few
    cdef Py_ssize_t held_count
    cdef Early *waiting

    def __dealloc__(self):
        while self.waiting != NULL:
            first, self.waiting = self.waiting, self.waiting.next
            free(first)

    cdef int open(self, Run run, object type_, Py_ssize_t rows) except -1:
        self.nesting = (<Descriptor>describe(type_)).nesting
        while type_.kind == "items":
            type_, self.depth = type_.part, self.depth + 1
        self.item_size, self.are_all_true = describe(type_).size, type_.kind == "bool"
        if self.nesting.depth > self.depth:
            self.inner = ViewSink() if type(self) is ViewCellSink and type_.kind != "vec" else OffsetSink()
            self.inner.open(run, type_, 0)
        else:
            self.values = np.empty(0, type_.dtype)
        return Sink.open(self, run, type_, rows)

    cdef int store(self, Py_ssize_t start, Py_ssize_t count, const Ref *cells, Context *context) noexcept nogil:
        cdef Early *early = NULL
        cdef Early **place = &self.waiting
        cdef int failure = TV_OK
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        cdef bint is_next = start == self.next_row
        PyThread_release_lock(self.lock)
        if is_next:
            failure = self.append(count, cells, context)
        elif (early := set_aside(start, count, cells, self.nesting)) == NULL:
            failure = TV_FAIL_MEMORY
        if failure:
            return failure
        # Others wait here while blocks are appended, so they cannot run far ahead.
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        if is_next:
            self.next_row += count
        else:
            while place[0] != NULL and place[0].start < start:
                place = &place[0].next
            early.next, place[0] = place[0], early
        while not failure and self.waiting != NULL and self.waiting.start == self.next_row:
            early, self.waiting = self.waiting, self.waiting.next
            failure = self.append(early.count, <const Ref *>(early + 1), context)
            self.next_row += 0 if failure else early.count
            free(early)
        PyThread_release_lock(self.lock)
        return failure

    cdef int append(self, Py_ssize_t count, const Ref *cells, Context *context) noexcept nogil:
        cdef Py_ssize_t added = count_items(count, cells, self.depth)
        cdef int failure = spend(context, <double>ITEM_WORK * (count + added))
        if not failure and self.count + added > self.capacity:
            failure = self.grow(self.count + added, self.next_row + count, context)
        return failure or self.walk(count, cells, self.depth, context) or self.flush(context)

    cdef int grow(self, Py_ssize_t needed, Py_ssize_t rows, Context *context) noexcept with gil:
        """To what all the rows may need, going by so many of them."""
        cdef Py_ssize_t least = max(needed, self.capacity + self.capacity // 2)
        try:
            try:
                self.resize(max(least, <Py_ssize_t>min(1.25 * needed / rows * self.rows, 2.0 ** 40)))
            except LimitError:
                self.resize(least)
        except BaseException as error:
            return raised(context, error)
        return TV_OK

    cdef int resize(self, Py_ssize_t rows) except -1:
        if self.inner is not None:
            self.inner.resize(rows)
        else:
            self.values = resized(self.run, self.values, rows)
        self.capacity = rows
        return 0

    cdef int walk(self, Py_ssize_t count, const Ref *cells, int depth, Context *context) noexcept nogil:
        """Cells that follow one another in memory are taken as one."""
        cdef Py_ssize_t size = self.item_size if depth == 1 else sizeof(Ref), i = 0
        cdef int failure = TV_OK
        cdef Ref run
        if depth == 1 and self.are_all_true and share_truths(count, cells):
            self.count += count_items(count, cells, 1)
            return TV_OK
        while i < count and not failure:
            run, i = cells[i], i + 1
            while i < count and (cells[i].data == run.data + run.size * size) | (cells[i].size == 0):
                run.size += cells[i].size
                i += 1
            if depth > 1:
                failure = self.walk(run.size, <const Ref *>run.data, depth - 1, context)
            elif self.nesting.depth > self.depth:
                failure = self.put_references(<const Ref *>run.data, run.size, context)
            elif run.size:
                self.put_values(run)
        return failure

    cdef inline void put_values(self, Ref run) noexcept nogil:
        cdef char *values = cnp.PyArray_BYTES(self.values)
        if self.are_all_true and memchr(run.data, False, run.size) != NULL:
            self.are_all_true = False
            memset(values, True, self.count)
        if not self.are_all_true:
            memcpy(values + self.count * self.item_size, run.data, run.size * self.item_size)
        self.count += run.size

    cdef int put_references(self, const Ref *items, Py_ssize_t count, Context *context) noexcept nogil:
        cdef Py_ssize_t taken
        cdef int failure = self.flush(context) if count >= LONG_RUN or self.held_count + count > PIECE else TV_OK
        if count < LONG_RUN:
            for taken in range(count):
                self.held[self.held_count + taken] = items[taken]
            self.held_count += count
            return failure
        while count and not failure:
            taken = min(count, <Py_ssize_t>PIECE)
            failure = self.inner.store(self.count, taken, items, context)
            self.count, items, count = self.count + taken, items + taken, count - taken
        return failure

    cdef int flush(self, Context *context) noexcept nogil:
        cdef Py_ssize_t count = self.held_count
        self.count, self.held_count = self.count + count, 0
        return self.inner.store(self.count - count, count, self.held, context) if count else TV_OK

    cdef Column close(self):
        if self.next_row != self.rows:
            raise SystemError("a result lacks some of its rows")
        if self.are_all_true:
            return all_true(self.count)
        self.resize(self.count)
        return Column(self.values, None, self.type) if self.inner is None else self.inner.close()


@cython.final
cdef class ViewCellSink(CellSink):
    """The same, but with text as views."""


cdef Py_ssize_t count_items(Py_ssize_t count, const Ref *cells, int depth) noexcept nogil:
    cdef Py_ssize_t total = 0, i
    if depth == 1:
        for i in range(count):
            total += cells[i].size
    else:
        for i in range(count):
            total += count_items(cells[i].size, <const Ref *>cells[i].data, depth - 1)
    return total


cdef bint share_truths(Py_ssize_t count, const Ref *cells) noexcept nogil:
    """Whether these cells of bools all start at one run of Trues, as those of presence often do."""
    cdef size_t any_bits = 0, all_bits = ~<size_t>0, if_used
    cdef Py_ssize_t longest = 0, i
    for i in range(count):
        if_used, longest = -<size_t>(cells[i].size != 0), max(longest, cells[i].size)
        any_bits |= <size_t>cells[i].data & if_used
        all_bits &= <size_t>cells[i].data | ~if_used
    return not longest or (any_bits == all_bits and memchr(<const void *>any_bits, False, longest) == NULL)


cdef Early *set_aside(Py_ssize_t start, Py_ssize_t count, const Ref *cells, Nesting nesting) noexcept nogil:
    """The references come first, where they are aligned, and then what the innermost refer to."""
    cdef Ref all_ = Ref(<const char *>cells, count)
    cdef Early *early = <Early *>malloc(sizeof(Early) + extent_of(all_, nesting.depth + 1, nesting.size))
    if early == NULL:
        return NULL
    early[0] = Early(NULL, start, count)
    cdef Ref *references = <Ref *>(early + 1) + count
    cdef char *things = <char *>(early + 1) + extent_of(all_, nesting.depth, sizeof(Ref))
    copy_cells(<Ref *>(early + 1), cells, count, nesting.depth, nesting.size, &references, &things)
    return early


cdef void copy_cells(
    Ref *copies, const Ref *cells, Py_ssize_t count, int depth, int size, Ref **references, char **things
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if depth > 1:
            copies[i] = Ref(<char *>references[0], cells[i].size)
            references[0] += cells[i].size
            copy_cells(
                <Ref *>copies[i].data, <const Ref *>cells[i].data, cells[i].size, depth - 1, size, references, things
            )
        else:
            copies[i] = Ref(things[0], cells[i].size)
            if cells[i].size:
                things[0] = <char *>memcpy(things[0], cells[i].data, cells[i].size * size) + cells[i].size * size


def poured(type layout not None, Run run not None, type_, cnp.ndarray cells not None, cnp.ndarray nulls):
    """What a sink makes of a cell that has been stored as an object for each row. A row under `nulls` is empty."""
    cdef CellSink sink = layout()
    cdef Ref[PIECE] refs
    cdef Context context
    cdef Arena arena
    cdef list objects = cells.tolist(), marks = None if nulls is None else nulls.tolist()
    cdef Py_ssize_t start = 0, count, i
    sink.open(run, type_, len(objects))
    open_context(&context, &arena, &run.allowance)
    try:
        while start < sink.rows:
            count = min(sink.rows - start, <Py_ssize_t>PIECE)
            for i in range(count):
                is_empty = type(objects[start + i]) is not Items or (marks is not None and marks[start + i])
                refs[i] = Ref(NULL, 0) if is_empty else (<Items>objects[start + i]).ref
            if sink.store(start, count, refs, &context):
                raise MemoryError if context.exception == NULL else take_exception(&context)
            start += count
    finally:
        release(&arena)
    return sink.close()
