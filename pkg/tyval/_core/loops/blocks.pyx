"""The block loop. A job walks its rows in blocks, on as many threads as are worth waking."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_GivenExceptionMatches
from cpython.ref cimport Py_CLEAR, Py_INCREF
from cpython.time cimport perf_counter_ns
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memchr, memcpy, memset

from tyval._core.kernels.abi cimport (
    TV_FAIL_INTERRUPTED, TV_FAIL_MEMORY, TV_FAIL_RAISED, TV_FAIL_STEPS, TV_FAIL_VALUE, TV_OK,
)
from tyval._core.runs.allowance cimport atomic_add, atomic_or, atomic_read, atomic_write, claim, refund
from tyval._core.values.arena cimport keep, open_context, recycle, release, spend
from tyval._core.columns.column cimport VIEWS, Column, PyArray_NewFromDescr, load_rows, read_unsigned
from tyval._core.columns.encodings cimport (
    Stretch, are_same, load_packed, ones_among, prefetch, store_packed, stretch_at,
)
from tyval._core.columns.transfer cimport (
    BY_ROW, LAST_AXIS, NATIVE, OBJECTS, STRINGS, TRUTH, describe_column, in_place, repeat_first, transfer,
)
from tyval._core.kernels.dispatch cimport Routine
from tyval._core.runs.pool cimport run_together, thread_limit
from tyval._core.runs.run cimport check_signals, take_exception, tv_enter_ieee, tv_leave_ieee
from tyval._core.loops.scalar cimport slot
from tyval._core.values.long_texts cimport LONG_TEXT, forget_texts, remember_text
from tyval._core.values.value cimport OBJECT, STR, unbox

from bisect import bisect_right

from tyval._base.errors import Error, EvalError, LimitError
from tyval._base.limits import exceeded

cnp.import_array()

cdef enum:
    # Work, in nanoseconds, that is worth releasing the GIL for; waking a thread for; and a look at signals.
    RELEASE_COST = 5_000
    THREAD_COST = 60_000
    SIGNAL_COST = 10_000_000
    CLAIM_COST = 20_000
    LINE = 64
    LOCAL_WORDS = 1536
    ERRORS_KEPT = 5
    ERROR_WORK = 40_000
    BLOCK_BYTES = 1 << 26
    BLOCK_COST = 200_000


class ShapesDiffer(Exception):
    """The columns do not broadcast. The caller knows which operation is to blame."""


include "block_plan.pxi"
include "block_rows.pxi"
include "block_steps.pxi"
include "block_views.pxi"
include "block_arms.pxi"
include "block_entries.pxi"


cdef void prepare_lane(Job job, Lane *lane, char *memory) noexcept nogil:
    """Carve the registers out of `memory`, and compute all that is the same in every block."""
    cdef int count = job.plan.register_count, scalars = job.plan.input_count + job.plan.constant_count, i
    cdef Value *scalar
    cdef Rows one = Rows(0, 1, 1, NULL, NULL, 0, 0)
    lane.memos = <Memo *>memset(memory, 0, job.plan.memo_count * sizeof(Memo))
    lane.registers = <char **>(lane.memos + job.plan.memo_count)
    lane.buffers = lane.registers + count
    lane.results = lane.buffers + count
    lane.destinations = lane.results + job.plan.output_count
    lane.operands = <const void **>(lane.destinations + job.plan.output_count)
    memset(lane.destinations, 0, job.plan.output_count * sizeof(char *))
    memory = <char *>((<size_t>(lane.operands + job.plan.widest) + LINE - 1) & ~<size_t>(LINE - 1))
    for i in range(count):
        lane.registers[i] = lane.buffers[i] = memory
        if job.plan.sizes[i]:
            # The odd line keeps registers from sharing cache sets.
            memory += (job.plan.sizes[i] * job.rows + 2 * LINE - 1) & ~(LINE - 1)
        if i < scalars and not (i < job.plan.input_count and job.plan.is_column[i]):
            scalar = scalar_of(job, i)
            if scalar.owner != NULL and scalar.payload.ref.size > LONG_TEXT:
                remember_text(&lane.arena.texts, scalar.payload.ref, NULL, lane.arena.allowance)
            if job.plan.sizes[i]:
                memcpy(lane.buffers[i], scalar, job.plan.sizes[i])
                repeat_first(lane.buffers[i], job.plan.sizes[i], job.rows)
            else:
                lane.registers[i] = <char *>scalar
    lane.spare, lane.have_failed = memory, 0
    lane.narrowed = <uint8_t *>memory + job.spare_bytes
    lane.trusted = NULL if job.failed == NULL else lane.narrowed + job.rows
    lane.uniform_failed = run_steps(job, lane, 0, job.plan.uniform_steps, &one) != TV_OK
    lane.bound, lane.arena.kept = lane.arena.kept, NULL
    for i in range(job.plan.uniform_steps):
        count = job.plan.steps[i].target
        repeat_first(lane.buffers[count], job.plan.sizes[count], job.rows)
    lane.uniform_flags, lane.context.flags = lane.context.flags, 0


cdef inline Value *scalar_of(Job job, int register) noexcept nogil:
    if register < job.plan.input_count:
        return &job.scalars[register]
    return &job.plan.constants[register - job.plan.input_count]


cdef inline bint run_block(Job job, Lane *lane, Rows *rows) noexcept nogil:
    """Whether the steps have settled all the rows but those that are doubted. If not, they have raised no flag."""
    cdef Py_ssize_t limit = lane.arena.limit, row
    cdef uint32_t flags = lane.context.flags
    cdef int first = job.plan.uniform_steps, stop = job.plan.step_count
    cdef bint is_settled
    for row in range(rows.count if job.has_dead_rows and memchr(job.failed + rows.start, True, rows.count) else 0):
        if job.failed[rows.start + row]:
            doubt(rows, row)
    # A block that needs more than its share runs row by row, which holds one row's temporaries at a time.
    lane.sure_flags, lane.arena.limit = flags, lane.arena.total + job.block_bytes
    is_settled = rows.doubted <= rows.most_doubted and not run_steps(job, lane, first, stop, rows)
    if is_settled and rows.doubted and lane.context.flags != flags:
        # A doubted row may have raised the new flags before it failed.
        lane.context.flags = flags
        is_settled = not run_steps(job, lane, first, stop, rows) and lane.context.flags == flags
    lane.arena.limit = limit
    lane.context.flags |= lane.uniform_flags
    if rows.doubted == rows.count or (job.row_flags != NULL and lane.context.flags):
        is_settled = False
    if not is_settled:
        lane.context.flags = flags
    return is_settled


cdef void take_units(Job job, bint is_caller) noexcept nogil:
    cdef Lane lane
    cdef void *local[LOCAL_WORDS]
    cdef int64_t first, unit
    cdef double since_signals = 0
    cdef int failure = TV_OK
    cdef Py_ssize_t size = (
        (2 * job.plan.register_count + 2 * job.plan.output_count + job.plan.widest) * sizeof(char *)
        + job.plan.row_bytes * job.rows + (2 * job.plan.register_count + 1) * LINE + job.spare_bytes
        + job.plan.memo_count * sizeof(Memo) + (2 * job.rows if job.failed != NULL or job.plan.memo_count else 0)
    )
    # Jobs can nest on the caller's thread. A helper's registers are not counted, lest the threads decide what fits.
    cdef Py_ssize_t counted = size if is_caller and size > LOCAL_WORDS * 8 else 0
    cdef bint has_room = claim(&job.run.allowance, counted)
    cdef char *memory = <char *>local if size <= LOCAL_WORDS * 8 else <char *>malloc(size) if has_room else NULL
    environment = tv_enter_ieee()
    open_context(&lane.context, &lane.arena, &job.run.allowance)
    lane.arena.lends_objects, lane.bound, lane.memos = job.plan.gives_objects, NULL, NULL
    lane.lasting = lane.arena
    lane.lasting.limit = job.block_bytes
    lane.machine, lane.job, lane.is_caller, lane.errors_kept = NULL, <PyObject *>job, is_caller, 0
    if memory == NULL:
        # A helper that has no room leaves the work to the others.
        failure = job.abandon(&lane, TV_FAIL_MEMORY) if is_caller else TV_FAIL_MEMORY
    else:
        prepare_lane(job, &lane, memory)
    while not failure:
        first = atomic_add(&job.next_unit, job.grain)
        for unit in range(first, min(first + job.grain, job.units)):
            lane.unit = unit
            failure = unit > atomic_read(&job.last_unit) or job.work(&lane, unit)
            if failure:
                break
        if first + job.grain >= job.units:
            break
        since_signals += job.grain * job.unit_cost
        if is_caller and since_signals > SIGNAL_COST and not failure:
            since_signals = 0
            failure = check_signals(&lane.context) and job.abandon(&lane, TV_FAIL_RAISED)
    atomic_or(&job.flags, lane.context.flags)
    forget_texts(&lane.arena.texts, lane.arena.allowance)
    close_lane(job, &lane)
    if memory != <char *>local:
        free(memory)
    refund(&job.run.allowance, counted if has_room else 0)
    tv_leave_ieee(environment)


cdef void take_units_together(void *job, bint is_caller) noexcept nogil:
    take_units(<Job>job, is_caller)


cdef void watch_signals(void *job) noexcept nogil:
    cdef Lane lane
    lane.context.exception = NULL
    if check_signals(&lane.context):
        (<Job>job).abandon(&lane, TV_FAIL_RAISED)


cdef class Job:
    """One run of a plan over the broadcast of its columns."""

    def __dealloc__(self):
        cdef int i
        if self.memory != NULL:
            for i in range(self.column_count):
                Py_CLEAR(self.scalars[i].owner)
            free(self.memory)

    cdef int bind(self, BlockPlan plan, Run run, list arguments) except -1:
        cdef int count = plan.input_count + plan.output_count, i, axis, rank, capacity = 1
        cdef Py_ssize_t length, rows, scalar_bytes = 0
        cdef Py_ssize_t *extent
        cdef Descriptor descriptor
        if len(arguments) != plan.input_count:
            raise SystemError("a plan was handed the wrong number of inputs")
        if plan.successor is not None:
            plan = plan.successor
        for i in range(plan.input_count):
            if plan.is_column[i] and type(arguments[i]) is Column:
                capacity = max(capacity, len((<Column>arguments[i]).shape))
            elif plan.is_column[i]:
                capacity = max(capacity, cnp.PyArray_NDIM(<cnp.ndarray?>arguments[i]))
        rows = plan.rows
        self.plan, self.run, self.column_count, self.arrays = plan, run, count, [None] * count
        self.memory = calloc(count + 1, sizeof(Track) + sizeof(Value) + 2 * capacity * sizeof(Py_ssize_t))
        if self.memory == NULL:
            raise MemoryError
        self.columns = <Track *>self.memory
        self.scalars = <Value *>(self.columns + count)
        self.full_strides = <Py_ssize_t *>(self.scalars + count)
        for i in range(count):
            self.columns[i].strides = self.full_strides + (count + i) * capacity

        # Shapes align at their last axes, so they are merged at the end of `shape` and then moved to its start.
        for axis in range(capacity):
            self.shape[axis] = 1
        for i in range(plan.input_count):
            descriptor = <Descriptor>plan.input_types[i]
            if not plan.is_column[i]:
                if arguments[i] is not None and not unbox(arguments[i], descriptor, &self.scalars[i]):
                    raise SystemError(f"a plan expected {descriptor.type}, and was handed {type(arguments[i])}")
                if STR <= descriptor.storage < OBJECT:
                    scalar_bytes += self.scalars[i].payload.ref.size
                continue
            array = self.arrays[i] = describe_column(&self.columns[i], arguments[i], descriptor, &rank)
            self.rank = max(self.rank, rank)
            for axis in range(rank):
                length, extent = cnp.PyArray_DIM(array, axis), &self.shape[capacity - rank + axis]
                if extent[0] == 1:
                    extent[0] = length
                elif length != 1 and length != extent[0]:
                    raise ShapesDiffer
        # Every row may read the whole of a long scalar, and blocks must stay short for signals to be seen.
        self.row_cost = plan.cost + scalar_bytes // 64
        while rows > 1 and rows * (scalar_bytes // 64) > BLOCK_COST:
            rows //= 2
        self.size = 1
        for axis in range(self.rank):
            self.shape[axis] = length = self.shape[capacity - self.rank + axis]
            if length and self.size > (INT64_MAX >> 5) // length:
                raise LimitError("the broadcast of the operands has too many elements", field="memory")
            self.size *= length
        for i in range(plan.input_count):
            if plan.is_column[i]:
                array = self.arrays[i]
                self.lay_out(i, array, cnp.PyArray_NDIM(array) - (self.columns[i].encoding == LAST_AXIS))
        self.rows, self.end = max(1, min(rows, self.size)), self.size
        self.block_bytes = BLOCK_BYTES
        if run.allowance.counts_memory:
            self.block_bytes = min(self.block_bytes, run.settings.allowance.memory // (4 * thread_limit()))
        return 0

    cdef void lay_out(self, int position, cnp.ndarray array, int rank) noexcept:
        cdef Py_ssize_t *strides = self.full_strides + (position + 1) * self.rank - rank
        cdef int axis
        for axis in range(rank):
            strides[axis] = cnp.PyArray_STRIDE(array, axis) if cnp.PyArray_DIM(array, axis) > 1 else 0

    cdef void arrange(self, const int *order) noexcept:
        """Walk the axes in this order, merging neighbours that every column crosses with one stride."""
        cdef int step, axis, i, rank = 0, before = -1
        cdef bint merges
        cdef Track *column
        self.is_reordered = False
        for step in range(self.rank):
            axis = order[step]
            if self.shape[axis] == 1:
                continue
            self.is_reordered |= axis < before
            before, merges = axis, rank > 0
            for i in range(self.column_count if merges else 0):
                merges &= (
                    self.columns[i].strides[rank - 1] == self.full_strides[i * self.rank + axis] * self.shape[axis]
                )
            rank += not merges
            self.space.shape[rank - 1] = self.shape[axis] * (self.space.shape[rank - 1] if merges else 1)
            for i in range(self.column_count):
                self.columns[i].strides[rank - 1] = self.full_strides[i * self.rank + axis]
        if rank == 0:
            self.space.shape[0] = 1
        self.space.rank, self.space.size = max(rank, 1), self.size
        for i in range(self.column_count):
            column = &self.columns[i]
            column.is_flat = True
            for axis in range(1, rank):
                column.is_flat &= column.strides[axis - 1] == column.strides[axis] * self.space.shape[axis]

    cdef int dominant_column(self) noexcept:
        """The first input that spans the most axes: the one whose order in memory is worth following."""
        cdef int best = 0, most = -1, i, axis, spanned
        for i in range(self.plan.input_count):
            spanned = 0
            for axis in range(self.rank):
                spanned += self.full_strides[i * self.rank + axis] != 0
            if spanned > most:
                best, most = i, spanned
        return best

    cdef void order_by_strides(self, int *order, int column) noexcept:
        """Sort the axes as a column has them in memory. An axis that it is broadcast along stays where it is."""
        cdef const Py_ssize_t *strides = self.full_strides + column * self.rank
        cdef int i, k
        for i in range(1, self.rank):
            k = i
            while k and 0 < abs(strides[order[k - 1]]) < abs(strides[order[k]]):
                order[k - 1], order[k] = order[k], order[k - 1]
                k -= 1

    cdef object allocate(self, Descriptor descriptor, int rank, const Py_ssize_t *shape, const int *order):
        """A new array for an output, with its axes in this order in memory."""
        cdef cnp.dtype dtype = descriptor.dtype() if descriptor.storage <= STR else OBJECT_DTYPE
        cdef Py_ssize_t strides[MAX_RANK]
        cdef Py_ssize_t total = dtype.itemsize
        cdef int step, axis
        for step in range(rank - 1, -1, -1):
            axis = step if order == NULL else order[step]
            strides[axis] = total
            total *= max(1, shape[axis])
        if total > self.run.allowance.memory:
            raise out_of_memory(self.run, total)
        Py_INCREF(dtype)
        try:
            return PyArray_NewFromDescr(cnp.ndarray, dtype, rank, shape, strides, NULL, 0, NULL)
        except MemoryError:
            raise out_of_memory(self.run, total) from None

    cdef double work_of_rows(self) noexcept:
        """A generous time for the whole job, but for what depends on the lengths of values."""
        cdef double row = self.plan.block_work
        cdef int i, last = self.space.rank - 1
        cdef const Track *column
        for i in range(self.column_count):
            column = &self.columns[i]
            if column.encoding == BY_ROW and column.size == 1:
                row += 4
            elif column.encoding > TRUTH:
                row += 60 if column.encoding == OBJECTS else 30
            else:
                row += 8 if abs(column.strides[last]) >= LINE else 0.3 + 0.12 * column.size
            if not column.is_flat and self.size:
                row += (10 + 10.0 * self.space.rank / self.space.shape[last - 1]) / self.space.shape[last]
        cdef double start = 32 * row + 40.0 * self.plan.step_count + self.plan.row_bytes * self.rows
        return start + 200.0 * self.units + row * self.size

    cdef int perform(self) except -1:
        """Run the units. `units` and `unit_cost` are set."""
        cdef bint needs_gil = self.plan.needs_gil
        cdef int i
        cdef double cost = self.units * self.unit_cost
        if self.run.allowance.counts_steps:
            self.run.spend(self.work_of_rows())
        if self.plan.row_by_row:
            needs_gil |= self.plan.scalar_plan().holds_references
        for i in range(self.column_count):
            needs_gil |= self.columns[i].encoding == OBJECTS
        self.next_unit, self.last_unit = 0, self.units
        self.grain = 1 + <int64_t>min(max(CLAIM_COST, min(cost / 64, SIGNAL_COST / 8)) / (self.unit_cost + 1), 1e9)
        cdef int helpers = <int>min(<double>thread_limit(), cost / THREAD_COST, <double>self.units) - 1
        cdef bint is_timed = self.plan.promote is not None and (cost >= RELEASE_COST or self.plan.row_by_row)
        cdef int64_t started = perf_counter_ns() if is_timed else 0
        if self.units == 0:
            pass
        elif needs_gil or (cost < RELEASE_COST and not self.plan.row_by_row):
            take_units(self, True)
        else:
            with nogil:
                run_together(take_units_together, watch_signals, <void *>self, helpers)
        return self.plan.charge(perf_counter_ns() - started if is_timed else cost)

    cdef int conclude(self) except -1:
        """Raise the failure of the lowest row, or leave the first few with the marks."""
        if self.fatal is not None:
            raise self.fatal
        if self.passed_limit:
            raise exceeded(self.run.settings.limits, "steps" if self.passed_limit == TV_FAIL_STEPS else "memory")
        if self.errors is not None:
            self.errors.sort(key=row_of)
            shape = tuple([self.shape[axis] for axis in range(self.rank)])
            errors = [name_row(error, row, shape) for row, error in self.errors[:ERRORS_KEPT]]
            if self.marks is None:
                raise errors[0]
            self.marks.errors = errors if self.marks.skips else errors[:1]
        self.run.flags |= self.flags
        return 0

    cdef int abandon(self, Lane *lane, int failure) noexcept nogil:
        """End the job. No Python code may run here, since a signal's handler could raise in it."""
        if failure == TV_FAIL_RAISED:
            with gil:
                end_with(self, take_exception(&lane.context))
        else:
            atomic_write(&self.passed_limit, failure)
            atomic_write(&self.last_unit, -1)
        return failure

    cdef int evaluate(self, Lane *lane, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        cdef int i, failure
        cdef const Output *output
        # Where rows are skipped, up to a quarter of a block are singled out. With more, it runs row by row.
        cdef Rows rows = Rows(start, count, count, NULL, lane.trusted, 0, count // 4)
        if lane.arena.chunks != NULL or lane.arena.kept != NULL:
            recycle(&lane.arena)
        if lane.lasting.total + lane.lasting.object_bytes > LASTING_BYTES:
            forget_entries(self, lane)
        for i in range(self.plan.input_count):
            if self.plan.is_column[i] and self.plan.sizes[i] and not self.plan.is_deferred[i]:
                lane.registers[i] = in_place(&self.columns[i], &self.space, start, count)
                if lane.registers[i] == NULL:
                    lane.registers[i] = lane.buffers[i]
                    failure = transfer(&self.columns[i], &self.space, start, count, lane.buffers[i], 0, &lane.context)
                    if failure:
                        return self.abandon(lane, failure)
        for i in range(self.plan.output_count):
            output = &self.plan.outputs[i]
            lane.registers[output.home] = lane.destinations[i] or lane.buffers[output.home]
            lane.results[i] = lane.registers[output.source]
        if self.plan.row_by_row or lane.uniform_failed or not run_block(self, lane, &rows):
            return replay_block(self, lane, start, count)
        return replay_doubted(self, lane, &rows) if rows.doubted else TV_OK

    cdef int work(self, Lane *lane, int64_t unit) noexcept nogil:
        return TV_OK


cdef object OBJECT_DTYPE = cnp.PyArray_DescrFromType(cnp.NPY_OBJECT)


cdef object out_of_memory(Run run, Py_ssize_t size):
    return exceeded(run.settings.limits, "memory", f"a result of {size:,} bytes")


include "block_extents.pxi"
include "block_map.pxi"
