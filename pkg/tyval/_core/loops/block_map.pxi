# The job that stores an output element for every row.

from tyval._core.columns.sinks cimport Sink
from tyval._core.kernels.abi cimport Ref

cdef extern from "Python.h" nogil:
    PyObject *item_of "PyList_GET_ITEM"(PyObject *items, Py_ssize_t position)

cdef enum:
    # An innermost axis this long is cut into blocks by itself, so that inputs stay in place. A shorter one would
    # not fill a chain's tiles, and costs more than gathering does.
    LONG_RUN = 512
    BLOCKS_IN_UNIT = 8
    FEW_OUTPUTS = 16  # up to this many, it is quickest to compare each with every input


@cython.final
cdef class Marks:
    """Has a job mark its failing rows, and not raise. Rows that are in `failed` beforehand do not run.

    Afterwards `failed` has a bool for each row, and `errors` those of the first few rows that failed in this job.
    With `skips` a failed row gives zeros. Without, all the rows from the first to fail are marked, and must not be
    read. With `keeps_flags`, each row's flags go to `flags` and not to the run.
    """

    def __init__(self, bint skips, bint keeps_flags=False, failed=None):
        self.skips, self.keeps_flags, self.failed, self.errors = skips, keeps_flags, failed, []


@cython.final
cdef class MapJob(Job):
    cdef bint stores, is_in_place, needs_no_blocks, stops_at_runs
    cdef Py_ssize_t unit_rows
    cdef Py_ssize_t lead  # the rows before the first that starts a cache line

    cdef int work(self, Lane *lane, int64_t unit) noexcept nogil:
        cdef Py_ssize_t start = unit * self.unit_rows + (self.lead if unit else 0), count
        cdef Py_ssize_t stop = min((unit + 1) * self.unit_rows + self.lead, self.size)
        cdef Py_ssize_t run = self.space.shape[self.space.rank - 1]
        cdef Track *outputs = self.columns + self.plan.input_count
        cdef int i, failure, stored = self.plan.output_count if self.stores else 0
        if self.needs_no_blocks and not lane.uniform_failed:
            if start < self.lead:
                self.run_kernel(lane, 0, self.lead)
            self.run_kernel(lane, max(start, self.lead), stop)
            return TV_OK
        while start < (stop := min(stop, atomic_read(&self.end))):
            count = min(self.rows if start >= self.lead else self.lead - start, stop - start)
            if self.stops_at_runs:
                count = min(count, run - start % run)
            if not self.is_in_place:
                for i in range(stored):
                    lane.destinations[i] = in_place(&outputs[i], &self.space, start, count)
            failure = self.evaluate(lane, start, count)
            if failure:
                return failure
            if self.is_in_place:
                # A result that is an input as it stands must be read before another output overwrites it.
                for i in range(stored):
                    if lane.results[i] != lane.buffers[self.plan.outputs[i].home]:
                        memcpy(lane.buffers[self.plan.outputs[i].home], lane.results[i], count * outputs[i].size)
                        lane.results[i] = lane.buffers[self.plan.outputs[i].home]
            for i in range(stored):
                if self.plan.outputs[i].is_packed:
                    store_packed(<uint8_t *>outputs[i].data, start, count, <const uint64_t *>lane.results[i])
                elif outputs[i].encoding == BY_ROW:
                    failure = (<Sink>item_of(<PyObject *>self.arrays, self.plan.input_count + i)).store(
                        start, count, <const Ref *>lane.results[i], &lane.context
                    )
                elif lane.results[i] != lane.destinations[i]:
                    failure = transfer(&outputs[i], &self.space, start, count, lane.results[i], 1, &lane.context)
                if failure:
                    return self.abandon(lane, failure)
            start += count
        return TV_OK

    cdef void run_kernel(self, Lane *lane, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const Step *step = &self.plan.steps[self.plan.uniform_steps]
        cdef const Track *output = &self.columns[self.plan.input_count]
        cdef int k, register
        for k in range(step.arity):
            register = step.operands[k]
            lane.operands[k] = lane.registers[register]
            if register < self.plan.input_count and self.plan.is_column[register]:
                lane.operands[k] = self.columns[register].data + start * self.columns[register].size
        step.bound.kernel(
            stop - start, output.data + start * output.size, lane.operands, NULL, step.bound.params, &lane.context
        )
        lane.context.flags |= lane.uniform_flags

    cdef bint is_one_kernel(self) noexcept:
        """Whether a chain or a native loop that cannot fail goes straight from arrays to the one result."""
        cdef BlockPlan plan = self.plan
        cdef int i
        if plan.step_count != plan.uniform_steps + 1 or plan.output_count != 1 or plan.can_fail or plan.gives_bits:
            return False
        if not self.stores or self.is_in_place or self.marks is not None or self.space.rank > 1:
            return False
        for i in range(self.column_count):
            if i == plan.input_count or plan.is_column[i]:
                if self.columns[i].encoding != NATIVE or self.columns[i].strides[0] != self.columns[i].size:
                    return False
        is_result = plan.steps[plan.uniform_steps].target == plan.outputs.source
        return is_result and (<Routine>plan.routines[plan.uniform_steps]).takes_scalars

    cdef bint gains_by_runs(self) noexcept:
        """Whether a block should end with the innermost axis. It need not for a value that is repeated along it."""
        cdef int last = self.space.rank - 1, i
        if last == 0 or self.space.shape[last] < LONG_RUN:
            return False
        for i in range(self.column_count):
            if self.columns[i].strides[last] and not self.columns[i].is_flat:
                return True
        return False

    cdef int launch(self, const int *order) except -1:
        cdef int i
        for i in range(self.plan.input_count, self.column_count):
            # Kernels write only 0 and 1, so bools need no pass on the way out.
            if self.columns[i].encoding == TRUTH:
                self.columns[i].encoding = NATIVE
        self.arrange(order)
        if self.plan.row_by_row:
            # Rows may differ widely in cost, so threads share them in small units.
            self.rows = self.unit_rows = min(self.rows, 1 + self.size // (8 * thread_limit()))
        else:
            self.unit_rows = self.rows * BLOCKS_IN_UNIT
        self.align()
        self.needs_no_blocks, self.stops_at_runs = self.is_one_kernel(), self.gains_by_runs()
        if self.needs_no_blocks:
            # Then the registers are small enough for the stack.
            self.rows = 1
        self.units = (self.size - self.lead + self.unit_rows - 1) // self.unit_rows
        self.unit_cost = min(self.unit_rows, self.size) * self.row_cost
        return self.perform()

    cdef int start_marking(self, Marks marks) except -1:
        failed = cnp.PyArray_ZEROS(self.rank, <cnp.npy_intp *>self.shape, cnp.NPY_BOOL, False)
        if marks.failed is not None and self.size:
            failed[...] = marks.failed
            self.has_dead_rows, self.end = marks.skips, self.size if marks.skips else failed.argmax()
        self.marks, marks.failed = marks, failed
        if marks.skips:
            self.failed = <uint8_t *>cnp.PyArray_DATA(failed)
        if marks.keeps_flags:
            marks.flags = cnp.PyArray_ZEROS(self.rank, <cnp.npy_intp *>self.shape, cnp.NPY_UINT8, False)
            self.row_flags = <uint8_t *>cnp.PyArray_DATA(marks.flags)
        return 0

    cdef void align(self) noexcept:
        """Start blocks where the most bytes start a cache line, since NumPy aligns arrays to less than a vector."""
        cdef int votes[LINE]
        cdef int i
        cdef Track *column
        # No two threads may write one byte of bits.
        if self.plan.gives_bits or self.space.rank > 1 or self.size < 4 * self.rows or self.rows < LINE:
            return
        memset(votes, 0, sizeof(votes))
        for i in range(self.column_count):
            column = &self.columns[i]
            if column.encoding == NATIVE and column.size > 1 and column.strides[0] == column.size:
                lead = -<size_t>column.data % LINE // column.size
                # A store across two lines costs more than a load.
                votes[lead] += column.size * (2 if i < self.plan.input_count else 3)
                self.lead = lead if votes[lead] > votes[self.lead] else self.lead

    cdef int pour(self, int position, type layout) except -1:
        """Have an output go to a new sink, if it has one axis and its rows are not whole tensors."""
        cdef Descriptor descriptor = self.plan.output_types[position]
        cdef int column = self.plan.input_count + position
        if layout is not Sink and self.rank == 1 and STR <= descriptor.storage < OBJECT:
            sink = self.arrays[column] = layout()
            (<Sink?>sink).open(self.run, descriptor.type, self.size)
            self.columns[column].encoding, self.columns[column].size = BY_ROW, sizeof(Ref)
        return 0

    cdef int pack(self, int position) except -1:
        """Have an output of bools go to a new column of bits."""
        cdef cnp.npy_intp size = (self.size + 7) // 8
        cdef int column = self.plan.input_count + position
        bits = cnp.PyArray_ZEROS(1, &size, cnp.NPY_UINT8, False)
        self.arrays[column] = Column.of_bits(bits, 0, self.size, None, self.plan.outputs[position].is_inverted)
        self.columns[column].data, self.columns[column].size = cnp.PyArray_BYTES(bits), 1
        return 0

    cdef bint adopt(self, int position, object out, list arguments, Extents read) except -1:
        """Use the caller's array for an output, if it has the shape and overlaps no input except exactly."""
        cdef int i, axis, rank, column = self.plan.input_count + position
        cdef bint is_alias, has_alias = False
        if type(out) is not cnp.ndarray or cnp.PyArray_NDIM(out) != self.rank:
            return False
        for axis in range(self.rank):
            if cnp.PyArray_DIM(out, axis) != self.shape[axis]:
                return False
        describe_column(&self.columns[column], out, self.plan.output_types[position], &rank)
        if rank != self.rank or self.columns[column].encoding > STRINGS or self.columns[column].is_swapped:
            return False
        self.lay_out(column, out, rank)
        for i in range(self.plan.input_count if read is None or read.reach(out) else 0):
            if type(arguments[i]) is Column and not (self.plan.is_column[i] and self.columns[i].encoding != BY_ROW):
                if any([may_overlap(buffer, out) for buffer in arguments[i].buffers]):
                    return False
                continue
            given = self.arrays[i] if self.plan.is_column[i] else arguments[i]
            if cnp.PyArray_Check(given) and may_overlap(given, out):
                is_alias = self.plan.is_column[i] and self.columns[i].data == self.columns[column].data
                is_alias &= self.columns[i].encoding < STRINGS and self.columns[i].size == self.columns[column].size
                for axis in range(rank):
                    is_alias &= self.full_strides[i * rank + axis] == self.full_strides[column * rank + axis]
                if not is_alias:
                    return False
                has_alias = True
        self.is_in_place |= has_alias
        self.arrays[column] = out
        return True


cdef list map_rows(BlockPlan plan, Run run, list arguments, list outs, Marks marks):
    cdef MapJob job = MapJob.__new__(MapJob)
    cdef int order[MAX_RANK]
    cdef int i, rank, guide = -1, first = plan.input_count
    job.bind(plan, run, arguments)
    job.stores = True
    for i in range(job.rank):
        order[i] = i
    for i in range(plan.output_count if plan.gives_bits else 0):
        if plan.outputs[i].is_packed:
            job.pack(i)
    if outs is not None:
        read = Extents(arguments) if plan.output_count > FEW_OUTPUTS else None
        for i in range(plan.output_count):
            if type(outs[i]) is type:
                # A sink needs every row, and without `skips` those after a failure do not run.
                if marks is None or marks.skips:
                    job.pour(i, outs[i])
            elif outs[i] is not None and job.adopt(i, outs[i], arguments, read):
                guide = first + i
    # Finding the lowest failing row after a run in memory order takes a second run, on unchanged inputs.
    if job.rank > 1 and not (marks is not None or plan.row_by_row or (job.is_in_place and plan.can_fail)):
        job.order_by_strides(order, job.dominant_column() if guide < 0 else guide)
    for i in range(plan.output_count):
        if job.arrays[first + i] is None:
            array = job.arrays[first + i] = job.allocate(plan.output_types[i], job.rank, job.shape, order)
            describe_column(&job.columns[first + i], array, plan.output_types[i], &rank)
            job.lay_out(first + i, array, rank)
    if marks is not None:
        job.start_marking(marks)
    job.launch(order)
    if job.end < job.size:
        memset(cnp.PyArray_BYTES(marks.failed) + job.end, True, job.size - job.end)
    if job.errors is not None and job.is_reordered and job.last_unit >= 0:
        find_first_failure(plan, run, arguments)
    job.conclude()
    return [(<Sink>made).close() if isinstance(made, Sink) else made for made in job.arrays[first:]]


cdef int find_first_failure(BlockPlan plan, Run run, list arguments) except -1:
    """Run in C order and store nothing, to raise the error of the lowest row."""
    cdef MapJob job = MapJob.__new__(MapJob)
    cdef int order[MAX_RANK]
    cdef int i
    job.bind(plan, run, arguments)
    for i in range(job.rank):
        order[i] = i
    job.launch(order)
    return job.conclude()


def map_columns(BlockPlan plan not None, Run run not None, list arguments not None, list outs=None, Marks marks=None):
    """An array for each output. `outs` has arrays to write to, or classes of `Sink`, which are used where they fit."""
    return map_rows(plan, run, arguments, outs, marks)
