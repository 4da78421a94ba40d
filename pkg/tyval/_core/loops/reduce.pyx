"""Reductions, fused with the plan that makes their operands.

Every way through the data builds the tree that kernels/routine.h describes, so the bits depend only on the
elements' logical order: never on layout, block size or threads.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from tyval._core.kernels.abi cimport TV_OK
from tyval._core.loops.blocks cimport Job, Lane, find_first_failure
from tyval._core.columns.transfer cimport MAX_RANK, NATIVE, Space, Track, in_place, transfer
from tyval._core.kernels.dispatch cimport find_reducer
from tyval._core.values.value cimport Box, Descriptor, box

from tyval._core.kernels.dispatch import CAST_POLICIES

cnp.import_array()

cdef enum:
    SEGMENT_BLOCKS = 64  # a power of two
    WIDE_ENOUGH = 8  # this many results side by side in memory are worth reducing as one vector
    ENOUGH_TILES = 16
    LONG_RUN = 96  # on a middle axis, this many results side by side are a tile, so that inputs stay in place
    FEWEST_LINES = 16  # of a transposed matrix, in a segment, for their subtrees to be made side by side


# An array that is reduced as it stands needs no blocks, in the commonest layouts.
cdef enum Walk:
    IN_BLOCKS
    STRAIGHT
    DOWN_ROWS
    TRANSPOSED


@cython.final
cdef class Reducers:
    """`(name, descriptor of its total)` for each output of a plan. `overflow` makes the error for a total too large."""

    def __init__(self, reducers, tuple axes, bint keepdims, str policy, overflow):
        self.total_types = []
        for name, descriptor in reducers[:MAX_REDUCERS]:
            self.total_types.append(<Descriptor?>descriptor)
            self.needs_order |= descriptor.type.kind in ("float", "complex") and name.startswith(("sum", "prod"))
            self.each[self.count] = find_reducer(name)
            self.count += 1
        self.axes, self.keepdims, self.policy, self.overflow = axes, keepdims, CAST_POLICIES.index(policy), overflow


# The subtrees that are complete so far, largest first, for `width` results at once: a binary counter.
cdef struct Stack:
    const Reducer *reducer
    char *top  # the first free entry
    Py_ssize_t width, entry_bytes, pushed


cdef inline void merge_top(Stack *stack) noexcept nogil:
    stack.top -= stack.entry_bytes
    stack.reducer.combine(stack.width, stack.top - stack.entry_bytes, stack.top)


cdef inline void push(Stack *stack, Py_ssize_t length, const char *elements) noexcept nogil:
    """Add the next subtree of `length` elements for each result."""
    cdef Py_ssize_t carries = stack.pushed
    stack.pushed += 1
    if carries & 1 and length == 1 and stack.reducer.keeps_elements:
        stack.reducer.combine(stack.width, stack.top - stack.entry_bytes, elements)
        carries >>= 1
    else:
        stack.reducer.fold(stack.width, length, stack.top, elements)
        stack.top += stack.entry_bytes
    while carries & 1:
        merge_top(stack)
        carries >>= 1


cdef void push_rows(Stack *stack, Py_ssize_t count, const char *rows, Py_ssize_t stride) noexcept nogil:
    """Add `count` more elements for each result, which lie in rows."""
    cdef Py_ssize_t depth, carries
    if stack.reducer.absorb != NULL:
        if not stack.pushed:
            push(stack, 0, NULL)
        stack.reducer.absorb(stack.width, count, collapse(stack), rows, stride)
        return
    while count:
        depth = 1 if stack.reducer.fold_down == NULL or count < 4 or stack.pushed & 3 else 4
        if depth == 1:
            push(stack, 1, rows)
        else:
            depth = 4 if count < 8 or stack.pushed & 7 else 8
            stack.reducer.fold_down(stack.width, depth, stack.top, rows, stride)
            stack.top += stack.entry_bytes
            carries = stack.pushed >> (1 + depth // 4)
            stack.pushed += depth
            while carries & 1:
                merge_top(stack)
                carries >>= 1
        count -= depth
        rows += depth * stride


cdef inline char *collapse(Stack *stack) noexcept nogil:
    cdef Py_ssize_t entries = stack.pushed
    while entries & (entries - 1):
        merge_top(stack)
        entries &= entries - 1
    return stack.top - stack.entry_bytes


@cython.final
cdef class ReduceJob(Job):
    """`results` totals of `length` elements each. A unit is one segment of the elements for one tile of results."""

    cdef Reducers reducers
    cdef Py_ssize_t results, length, tile, tiles, segment, segments, stack_bytes, first_overflow
    cdef bint is_across  # the results vary fastest in the walk
    cdef Walk walk
    cdef Py_ssize_t row_stride  # of the array, for DOWN_ROWS
    cdef Py_ssize_t subtree  # how many neighbours in each line are reduced first, for TRANSPOSED
    cdef char *totals[MAX_REDUCERS]
    cdef int total_sizes[MAX_REDUCERS]
    cdef char *table[MAX_REDUCERS]  # with several segments, the partials of each

    def __dealloc__(self):
        cdef int i
        for i in range(MAX_REDUCERS):
            free(self.table[i])

    cdef inline int size_of(self, int output) noexcept nogil:
        return self.plan.sizes[self.plan.outputs[output].home]

    cdef int work(self, Lane *lane, int64_t unit) noexcept nogil:
        cdef Py_ssize_t segment = unit // self.tiles if self.is_across else unit % self.segments
        cdef Py_ssize_t first = (unit % self.tiles if self.is_across else unit // self.segments) * self.tile
        cdef Py_ssize_t width = min(self.tile, self.results - first)
        cdef Py_ssize_t at = segment * self.segment, stop = min(at + self.segment, self.length), taken, k
        cdef const char *rows
        cdef Stack stacks[MAX_REDUCERS]
        cdef int i, failure
        for i in range(self.reducers.count):
            stacks[i].reducer, stacks[i].top = self.reducers.each[i], lane.spare + i * self.stack_bytes
            stacks[i].width, stacks[i].pushed = width, 0
            stacks[i].entry_bytes = width * self.reducers.each[i].partial_size
        if self.walk == STRAIGHT:
            push(stacks, stop - at, self.columns.data + at * self.columns.size)
        elif self.walk == DOWN_ROWS:
            rows = in_place(self.columns, &self.space, at * self.results + first, width)
            push_rows(stacks, stop - at, rows, self.row_stride)
        elif self.walk == TRANSPOSED:
            self.push_transposed(lane, stacks, at, stop)
        while at < stop and self.walk == IN_BLOCKS:
            if self.is_across:
                taken = min(stop - at, self.rows // width if self.tiles == 1 else 1)
                taken &= ~3 if taken > 4 else ~0
                failure = self.evaluate(lane, at * self.results + first, taken * width)
            else:
                taken = min(stop - at, self.rows)
                failure = self.evaluate(lane, first * self.length + at, taken * width)
            if failure:
                return failure
            for i in range(self.reducers.count):
                if self.is_across:
                    push_rows(&stacks[i], taken, lane.results[i], width * self.size_of(i))
                else:
                    push(&stacks[i], taken, lane.results[i])
            at += taken
        for i in range(self.reducers.count):
            if self.length == 0:
                push(&stacks[i], 0, NULL)
            if self.segments == 1:
                self.finish(i, first, width, collapse(&stacks[i]))
            else:
                k = (segment * self.results + first) * self.reducers.each[i].partial_size
                memcpy(self.table[i] + k, collapse(&stacks[i]), stacks[i].entry_bytes)
        return TV_OK

    cdef void push_transposed(self, Lane *lane, Stack *stack, Py_ssize_t at, Py_ssize_t stop) noexcept nogil:
        """The lowest subtrees of neighbouring lines lie side by side, so only their totals have to be put in order."""
        cdef Py_ssize_t length = self.space.shape[1], first = at // length, lines = (stop - 1) // length + 1 - first
        cdef Py_ssize_t size = self.columns.size, stride = self.columns.strides[1], k, count
        cdef Py_ssize_t strides[2]
        cdef Track totals = self.columns[0]
        cdef Space space
        space.rank, space.shape[0], space.shape[1] = 2, lines, length // self.subtree
        strides[0], strides[1] = size, lines * size
        totals.data, totals.strides, totals.is_flat = lane.spare + self.stack_bytes, strides, False
        for k in range(space.shape[1]):
            stack.reducer.fold_down(
                lines, self.subtree, totals.data + k * strides[1],
                self.columns.data + first * size + k * self.subtree * stride, stride,
            )
        at, stop = (at - first * length) // self.subtree, (stop - first * length) // self.subtree
        while at < stop:
            count = min(stop - at, self.rows)
            transfer(&totals, &space, at, count, lane.buffers[0], False, &lane.context)
            push(stack, count, lane.buffers[0])
            at += count

    cdef void choose_walk(self) noexcept:
        cdef BlockPlan plan = self.plan
        cdef int rank = self.space.rank
        cdef Py_ssize_t size = self.columns.size, length = self.space.shape[rank - 1]
        cdef Py_ssize_t segment = min(self.segment, self.length)
        cdef bint has_rows
        if plan.step_count or plan.row_by_row or plan.input_count != 1 or plan.output_count != 1 or self.size == 0:
            return
        if not plan.is_column[0] or plan.outputs.source != 0 or self.columns.encoding != NATIVE:
            return
        if self.is_across:
            has_rows = rank == 1 or (rank == 2 and length == self.results)
            has_rows |= self.is_of_middle_axis() and self.tile == length
            if has_rows and self.columns.strides[rank - 1] == size and segment < 1 << 30:
                self.walk, self.row_stride = DOWN_ROWS, self.results * size if rank == 1 else self.columns.strides[0]
        elif self.results == 1 and rank <= 2 and self.columns.strides[0] == size:
            if rank == 1:
                self.walk = STRAIGHT
            elif length % 4 == 0 and segment >= FEWEST_LINES * length and self.reducers.each[0].fold_down != NULL:
                self.walk, self.subtree = TRANSPOSED, 4 if length % 8 else 8
                self.spare_bytes += (segment + 2 * length) // self.subtree * size

    cdef void finish(self, int i, Py_ssize_t first, Py_ssize_t width, const char *partials) noexcept nogil:
        cdef char *totals = self.totals[i] + first * self.total_sizes[i]
        cdef Py_ssize_t done = self.reducers.each[i].finish(width, totals, partials, self.reducers.policy)
        if done < width:
            with gil, cython.critical_section(self):
                self.first_overflow = min(self.first_overflow, first + done)

    cdef void join_segments(self, int i) noexcept:
        cdef const Reducer *reducer = self.reducers.each[i]
        cdef Py_ssize_t row_bytes = self.results * reducer.partial_size, gap = 1, left
        while gap < self.segments:
            left = 0
            while left + gap < self.segments:
                reducer.combine(
                    self.results, self.table[i] + left * row_bytes, self.table[i] + (left + gap) * row_bytes
                )
                left += 2 * gap
            gap *= 2
        self.finish(i, 0, self.results, self.table[i])

    cdef inline bint is_of_middle_axis(self) noexcept:
        return self.space.rank == 3 and self.space.shape[0] == self.length and self.space.shape[2] >= LONG_RUN

    cdef int divide_work(self) except -1:
        cdef Py_ssize_t subtrees, partial_size = 0, depth = 2
        cdef int i
        if self.is_across:
            self.tile = min(self.results, self.rows)
            if self.is_of_middle_axis() and self.space.shape[2] < self.tile:
                self.tile = self.space.shape[2]
            self.tiles = (self.results + self.tile - 1) // self.tile
            self.segment = 1
            while self.segment < self.length and (
                self.segment * self.tile < SEGMENT_BLOCKS * self.rows
                or self.segment * ENOUGH_TILES < self.length * self.tiles
            ):
                self.segment *= 2
            subtrees = self.segment
        else:
            self.tile = max(1, self.rows // max(1, self.length))
            self.tiles = (self.results + self.tile - 1) // self.tile
            self.segment, subtrees = self.rows * SEGMENT_BLOCKS, SEGMENT_BLOCKS if self.length > self.rows else 1
        self.segments = max(1, (self.length + self.segment - 1) // self.segment)
        while subtrees > 1:
            subtrees, depth = subtrees // 2, depth + 1
        for i in range(self.reducers.count):
            partial_size = max(partial_size, <Py_ssize_t>self.reducers.each[i].partial_size)
            if self.segments > 1:
                self.table[i] = <char *>malloc(self.segments * self.results * self.reducers.each[i].partial_size + 1)
                if self.table[i] == NULL:
                    raise MemoryError
        self.stack_bytes = (depth * self.tile * partial_size + 63) & ~63
        self.spare_bytes = self.reducers.count * self.stack_bytes
        self.units = self.tiles * self.segments
        self.unit_cost = self.tile * min(self.segment, self.length) * self.row_cost
        return 0


cdef list reduce_rows(BlockPlan plan, Reducers reducers, Run run, list arguments):
    cdef ReduceJob job = ReduceJob.__new__(ReduceJob)
    cdef bint is_reduced[MAX_RANK]
    cdef int order[MAX_RANK]
    cdef Py_ssize_t shape[MAX_RANK]
    cdef int axis, turn, i, placed = 0, rank = 0, tightest = -1
    job.bind(plan, run, arguments)
    job.reducers, job.results, job.length = reducers, 1, 1
    cdef Py_ssize_t *strides = job.full_strides + (job.dominant_column() * job.rank if job.rank > 1 else 0)
    for axis in range(job.rank):
        is_reduced[axis] = reducers.axes is None or axis in reducers.axes
        if is_reduced[axis]:
            job.length *= job.shape[axis]
        else:
            job.results *= job.shape[axis]
        if reducers.keepdims or not is_reduced[axis]:
            shape[rank] = 1 if is_reduced[axis] else job.shape[axis]
            rank += 1
        if strides[axis] and (tightest < 0 or abs(strides[axis]) <= abs(strides[tightest])):
            tightest = axis
    job.is_across = tightest >= 0 and not is_reduced[tightest] and job.results >= WIDE_ENOUGH and job.size > 0
    for turn in range(2):
        for axis in range(job.rank):
            if is_reduced[axis] == (job.is_across != turn):
                order[placed] = axis
                placed += 1
    if job.results == 1 and job.rank > 1 and not reducers.needs_order:
        job.order_by_strides(order, job.dominant_column())
    job.arrange(order)

    totals = []
    for i in range(reducers.count):
        job.total_sizes[i] = (<Descriptor>reducers.total_types[i]).size
        if rank:
            totals.append(job.allocate(reducers.total_types[i], rank, shape, NULL))
            job.totals[i] = cnp.PyArray_BYTES(totals[i])
        else:
            totals.append(Box.__new__(Box))
            job.totals[i] = <char *>&(<Box>totals[i]).value
    job.first_overflow = job.results
    job.divide_work()
    job.choose_walk()
    run.spend((1.0 * job.size + 10.0 * job.results) * reducers.count)
    job.perform()
    if job.errors is not None and job.last_unit >= 0:
        find_first_failure(plan, run, arguments)
    job.conclude()
    for i in range(reducers.count):
        if job.segments > 1:
            job.join_segments(i)
        if rank == 0:
            totals[i] = box(&(<Box>totals[i]).value, <Descriptor>reducers.total_types[i])
    if job.first_overflow < job.results:
        raise reducers.overflow(job.first_overflow, tuple([shape[axis] for axis in range(rank)]))
    totals.append(job.length)
    return totals


def reduce_columns(BlockPlan plan not None, Reducers reducers not None, Run run not None, list arguments not None):
    """Each output reduced, to an array or a scalar; then how many rows went into each element."""
    return reduce_rows(plan, reducers, run, arguments)
