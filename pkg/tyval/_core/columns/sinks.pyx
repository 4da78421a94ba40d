"""Results that grow as the block loop writes them, in Arrow's layouts."""

cimport cython
cimport numpy as cnp
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
)
from libc.stdint cimport INT32_MAX, int64_t
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_OK
from tyval._core.runs.allowance cimport claim_for_good
from tyval._core.values.arena cimport allowance_of, raised, spend

import numpy as np

from tyval._base.errors import UnsupportedError
from tyval._base.limits import exceeded
from tyval._core.runs.allocator import call_uncounted

cnp.import_array()

cdef extern from "columns/views.h" nogil:
    enum:
        SLACK "TV_WIDEST_PEEK"
    size_t tv_start_views(size_t n, char *views, const Ref *texts)
    void tv_finish_views(size_t n, char *views, const Ref *texts, char *buffer, size_t which, size_t offset)
    void tv_copy_loosely(char *out, Ref text, size_t width)

cdef enum:
    VIEW_SIZE = 16
    USUAL_BUFFER = 1 << 24
    ROW_WORK = 30


cdef class Sink:
    """A subclass, given in place of an array for an output, asks for that output in its layout."""

    def __cinit__(self):
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef int open(self, Run run, object type_, Py_ssize_t rows) except -1:
        self.run, self.type, self.rows = run, type_, rows
        return 0

    cdef int store(self, Py_ssize_t start, Py_ssize_t count, const Ref *values, Context *context) noexcept nogil:
        return TV_OK

    cdef int resize(self, Py_ssize_t rows) except -1:
        raise NotImplementedError

    cdef Column close(self):
        raise NotImplementedError


cdef cnp.ndarray new_array(Run run, Py_ssize_t length, object dtype):
    try:
        return np.empty(length, dtype)
    except MemoryError:
        raise exceeded(run.settings.limits, "memory", f"a result of {length:,} rows") from None


cdef cnp.ndarray resized(Run run, cnp.ndarray array, Py_ssize_t length):
    if length <= len(array):
        array.resize(length, refcheck=False)
        return array
    cdef cnp.ndarray made = new_array(run, length, array.dtype)
    memcpy(cnp.PyArray_DATA(made), cnp.PyArray_DATA(array), cnp.PyArray_NBYTES(array))
    return made


cdef inline int pay(Context *context, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """For the bytes that are written. Room that is only set aside takes no memory."""
    if not claim_for_good(allowance_of(context), size):
        return TV_FAIL_MEMORY
    return spend(context, <double>ROW_WORK * count + 1.5 * size)


cdef inline Py_ssize_t expected(Py_ssize_t size, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
    """A generous guess at the bytes of so many rows, if `count` of them take `size`."""
    return <Py_ssize_t>min(1.25 * size / count * rows, 2.0 ** 46)


@cython.final
cdef class ViewSink(Sink):
    """Text or bytes as views. Each block takes a stretch of the newest buffer for its long values."""

    cdef cnp.ndarray views
    cdef list buffers
    cdef char *buffer
    cdef Py_ssize_t which, used, capacity

    cdef int open(self, Run run, object type_, Py_ssize_t rows) except -1:
        self.views, self.buffers = new_array(run, rows, "V16"), []
        return Sink.open(self, run, type_, rows)

    cdef int store(self, Py_ssize_t start, Py_ssize_t count, const Ref *values, Context *context) noexcept nogil:
        cdef char *views = cnp.PyArray_BYTES(self.views) + start * VIEW_SIZE
        cdef Py_ssize_t size = tv_start_views(count, views, values), half = count // 2
        if size > INT32_MAX:
            if not half:
                return refuse_size(size, context)
            return self.store(start, half, values, context) or self.store(
                start + half, count - half, values + half, context
            )
        cdef int failure = pay(context, count, size)
        if failure or not size:
            return failure
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        if self.used + size + SLACK > self.capacity:
            failure = self.add_buffer(size, expected(size + SLACK, count, self.rows - start), context)
        buffer, which, offset = self.buffer, self.which, self.used
        self.used += 0 if failure else size + SLACK
        PyThread_release_lock(self.lock)
        if not failure:
            tv_finish_views(count, views, values, buffer, which, offset)
        return failure

    cdef int add_buffer(self, Py_ssize_t size, Py_ssize_t wanted, Context *context) noexcept with gil:
        """It comes from NumPy, which asks for large pages."""
        cdef Py_ssize_t capacity = max(size + SLACK, min(wanted, <Py_ssize_t>USUAL_BUFFER))
        try:
            self.trim()
            self.buffers.append(call_uncounted(self.run, np.empty, (capacity, np.uint8)))
        except MemoryError:
            return TV_FAIL_MEMORY
        except BaseException as error:
            return raised(context, error)
        self.buffer, self.which = cnp.PyArray_BYTES(self.buffers[-1]), len(self.buffers) - 1
        self.used, self.capacity = 0, capacity
        return TV_OK

    cdef int trim(self) except -1:
        if self.buffers:
            self.buffers[-1] = self.buffers[-1][:self.used]
        return 0

    cdef int resize(self, Py_ssize_t rows) except -1:
        self.views, self.rows = resized(self.run, self.views, rows), rows
        return 0

    cdef Column close(self):
        self.trim()
        return Column.of_views(self.views, self.buffers, None, self.type)


cdef int refuse_size(Py_ssize_t size, Context *context) noexcept with gil:
    return raised(context, UnsupportedError(f"a value of {size:,} bytes is too long for one of Arrow's views"))


# A block that came before its turn. Its items follow.
cdef struct Waiting:
    Waiting *next  # in the order of their rows
    Py_ssize_t start, count, size


@cython.final
@cython.no_gc
cdef class Items:
    """Memory that can grow where it lies."""

    cdef char *data
    cdef Py_ssize_t size, capacity

    def __dealloc__(self):
        free(self.data)

    cdef bint resize(self, Py_ssize_t capacity) noexcept nogil:
        cdef char *moved = <char *>realloc(self.data, max(capacity, 1))
        if moved != NULL:
            self.data, self.capacity = moved, capacity
        return moved != NULL

    cdef cnp.ndarray as_array(self):
        if not self.resize(self.size):
            raise MemoryError
        array = cnp.PyArray_SimpleNewFromData(1, <cnp.npy_intp *>&self.size, cnp.NPY_UINT8, self.data)
        cnp.set_array_base(array, self)
        return array


@cython.final
cdef class OffsetSink(Sink):
    """Every row's items end to end in one buffer: the bytes of text, or the numbers of a vec.

    The block that starts at `next_row` is appended at once, and after it any that were waiting for it.
    """

    cdef cnp.ndarray offsets
    cdef int64_t *ends
    cdef Items items
    cdef object item_dtype
    cdef Py_ssize_t item_size, next_row
    cdef Waiting *waiting

    def __dealloc__(self):
        while self.waiting != NULL:
            first, self.waiting = self.waiting, self.waiting.next
            free(first)

    cdef int open(self, Run run, object type_, Py_ssize_t rows) except -1:
        self.offsets, self.items = new_array(run, rows + 1, np.int64), Items()
        self.offsets[0], self.ends = 0, <int64_t *>cnp.PyArray_DATA(self.offsets) + 1
        self.item_dtype = type_.part.dtype if type_.kind == "vec" else np.dtype(np.uint8)
        self.item_size = self.item_dtype.itemsize
        return Sink.open(self, run, type_, rows)

    cdef int store(self, Py_ssize_t start, Py_ssize_t count, const Ref *values, Context *context) noexcept nogil:
        cdef Py_ssize_t size = 0, i
        cdef Waiting *early = NULL
        cdef char *out
        for i in range(count):
            size += values[i].size
            self.ends[start + i] = size
        size *= self.item_size
        cdef int failure = pay(context, count, size)
        if failure:
            return failure
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        cdef bint is_next = start == self.next_row
        PyThread_release_lock(self.lock)
        if is_next:
            out = self.extend(start, count, size)
        else:
            early = <Waiting *>malloc(sizeof(Waiting) + size + SLACK)
            out = NULL if early == NULL else <char *>(early + 1)
        if out == NULL:
            return TV_FAIL_MEMORY
        for i in range(count):
            tv_copy_loosely(out, Ref(values[i].data, values[i].size * self.item_size), SLACK)
            out += values[i].size * self.item_size
        # Others wait here while blocks are appended, so they cannot run far ahead.
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        if is_next:
            self.next_row += count
        else:
            early[0] = Waiting(NULL, start, count, size)
            self.enqueue(early)
        failure = self.append_waiting()
        PyThread_release_lock(self.lock)
        return failure

    cdef char *extend(self, Py_ssize_t start, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
        """Room for the items of the next block, whose ends have counted from its own first item so far."""
        cdef Py_ssize_t before = self.items.size, needed = before + size + SLACK, i
        cdef int64_t base = self.ends[start - 1]
        if needed > self.items.capacity:
            if not (self.items.resize(expected(needed, start + count, self.rows)) or self.items.resize(needed)):
                return NULL
        for i in range(start, start + count):
            self.ends[i] += base
        self.items.size += size
        return self.items.data + before

    cdef void enqueue(self, Waiting *block) noexcept nogil:
        cdef Waiting **place = &self.waiting
        while place[0] != NULL and place[0].start < block.start:
            place = &place[0].next
        block.next, place[0] = place[0], block

    cdef int append_waiting(self) noexcept nogil:
        cdef Waiting *block
        cdef char *out
        while self.waiting != NULL and self.waiting.start == self.next_row:
            block = self.waiting
            out = self.extend(block.start, block.count, block.size)
            if out == NULL:
                return TV_FAIL_MEMORY
            memcpy(out, block + 1, block.size)
            self.waiting, self.next_row = block.next, block.start + block.count
            free(block)
        return TV_OK

    cdef int resize(self, Py_ssize_t rows) except -1:
        self.offsets, self.rows = resized(self.run, self.offsets, rows + 1), rows
        self.ends = <int64_t *>cnp.PyArray_DATA(self.offsets) + 1
        return 0

    cdef Column close(self):
        if self.next_row != self.rows:
            raise SystemError("a result lacks some of its rows")
        items = self.items.as_array().view(self.item_dtype)
        return Column.of_offsets(self.offsets[:-1], self.offsets[1:], items, None, self.type)
