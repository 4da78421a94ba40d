# Running a block row by row in the scalar loop: for plans that cannot run in blocks, and to find what failed.

from tyval._core.loops.scalar cimport Port

cdef tuple OWN_ERRORS = (Error, MemoryError, RecursionError)


cdef inline bint is_own(object error) noexcept:
    """Whether a run can raise this by itself, unlike what a signal's handler raises."""
    return PyErr_GivenExceptionMatches(error, OWN_ERRORS)


cdef int replay_block(Job job, Lane *lane, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef int i
    if lane.context.exception != NULL and was_interrupted(job, lane):
        return TV_FAIL_RAISED
    for i in range(job.plan.output_count):
        if not job.plan.outputs[i].is_packed:
            lane.results[i] = lane.registers[job.plan.outputs[i].home]
    return replay(job, lane, start, 0, count)


cdef int replay_doubted(Job job, Lane *lane, const Rows *rows) noexcept nogil:
    """The other rows keep the results that the steps gave them."""
    cdef Py_ssize_t row = -1
    cdef int i, home, failure
    for i in range(job.plan.output_count):
        home = job.plan.outputs[i].home
        if not job.plan.outputs[i].is_packed and lane.results[i] != lane.registers[home]:
            lane.results[i] = <char *>memcpy(lane.registers[home], lane.results[i], rows.count * job.plan.sizes[home])
    while (row := next_doubted(rows, row + 1)) >= 0:
        if failure := replay(job, lane, rows.start, row, row + 1):
            return failure
    return TV_OK


cdef int replay(Job job, Lane *lane, Py_ssize_t start, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Rows `first` to `stop` of the block at `start`."""
    cdef int i, failure
    cdef char *buffer
    if spend(&lane.context, job.plan.row_work * (stop - first)):
        return job.abandon(lane, TV_FAIL_STEPS)
    for i in range(job.plan.input_count):
        if job.plan.is_deferred[i]:
            buffer = lane.buffers[i] + first * job.plan.sizes[i]
            if failure := transfer(&job.columns[i], &job.space, start + first, stop - first, buffer, 0, &lane.context):
                return job.abandon(lane, failure)
    if lane.machine == NULL and open_machine(job, lane):
        return TV_FAIL_RAISED
    if job.plan.scalar.holds_references:
        with gil:
            return run_rows(job, lane, start, first, stop)
    return run_rows(job, lane, start, first, stop)


cdef bint was_interrupted(Job job, Lane *lane) noexcept with gil:
    """Take a block's exception. A row's own comes again when the row is run; a signal handler's does not."""
    error = take_exception(&lane.context)
    if is_own(error):
        return False
    end_with(job, error)
    return True


cdef int open_machine(Job job, Lane *lane) noexcept with gil:
    cdef ScalarPlan scalar
    try:
        scalar = job.plan.scalar_plan()
    except BaseException as error:
        end_with(job, error)
        return TV_FAIL_RAISED
    lane.machine = <Machine *>malloc(sizeof(Machine))
    cdef int failure = TV_FAIL_MEMORY
    if lane.machine != NULL:
        failure = scalar.open(lane.machine, &job.run.allowance, <PyObject *>job.run)
    if failure:
        return job.abandon(lane, failure)
    lane.machine.poll, lane.machine.watcher = poll_job, lane
    return TV_OK


cdef void close_lane(Job job, Lane *lane) noexcept nogil:
    cdef int i
    if lane.machine != NULL or lane.context.exception != NULL:
        with gil:
            take_exception(&lane.context)
            if lane.machine != NULL:
                job.plan.scalar.close(lane.machine)
        free(lane.machine)
    if lane.bound != NULL:
        with gil:
            Py_CLEAR(lane.bound)
    if lane.arena.chunks != NULL or lane.arena.kept != NULL:
        release(&lane.arena)
    if lane.memos != NULL and job.plan.memo_count:
        release(&lane.lasting)
        for i in range(job.plan.memo_count):
            free_memo(lane, &lane.memos[i])


cdef int poll_job(void *watcher, Context *context) noexcept nogil:
    cdef Lane *lane = <Lane *>watcher
    if lane.unit > atomic_read(&(<Job>lane.job).last_unit):
        return TV_FAIL_INTERRUPTED
    return check_signals(context) if lane.is_caller else TV_OK


cdef inline void copy_payload(void *target, const void *source, int size) noexcept nogil:
    if size == 8:
        memcpy(target, source, 8)
    elif size == 1:
        memcpy(target, source, 1)
    else:
        memcpy(target, source, size)


cdef int run_rows(Job job, Lane *lane, Py_ssize_t start, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Machine *machine = lane.machine
    cdef Py_ssize_t row
    cdef Value *value
    cdef int i, size, failure
    cdef bint is_marking = job.marks is not None, holds_references = job.plan.scalar.holds_references
    cdef const Port *inputs = job.plan.scalar.inputs
    cdef const Port *outputs = job.plan.scalar.outputs
    cdef uint8_t *eight
    cdef bint is_set
    for row in range(first, stop):
        for i in range(job.plan.input_count):
            value = slot(<char *>machine.slots, inputs[i].data)
            size = job.plan.sizes[i]
            if holds_references and value.owner != NULL:
                with gil:
                    Py_CLEAR(value.owner)
            if not job.plan.is_column[i]:
                value.payload = job.scalars[i].payload
            elif size:
                copy_payload(value, lane.registers[i] + row * size, size)
        machine.context.flags = 0
        if is_marking and (start + row >= atomic_read(&job.end) or (job.has_dead_rows and job.failed[start + row])):
            failure = TV_FAIL_VALUE
        elif failure := job.plan.scalar.execute(machine, 0):
            if not skip_row(job, lane, start + row, failure):
                return failure
        elif job.row_flags != NULL:
            job.row_flags[start + row] = machine.context.flags
        else:
            lane.context.flags |= machine.context.flags
        for i in range(job.plan.output_count):
            size = job.plan.sizes[job.plan.outputs[i].home]
            value = slot(<char *>machine.slots, outputs[i].data)
            if job.plan.outputs[i].is_packed:
                eight = <uint8_t *>lane.results[i] + row // 8
                is_set = (not failure and (<uint8_t *>value)[0] != 0) != job.plan.outputs[i].is_inverted
                eight[0] = eight[0] & ~(1 << row % 8) | is_set << row % 8
                continue
            if failure:
                memset(lane.results[i] + row * size, 0, size)
                continue
            copy_payload(lane.results[i] + row * size, value, size)
            if holds_references and value.owner != NULL:
                with gil:
                    if keep(&lane.context, <object>value.owner):
                        return job.abandon(lane, TV_FAIL_MEMORY)
    return TV_OK


cdef bint skip_row(Job job, Lane *lane, Py_ssize_t row, int failure) noexcept nogil:
    """Note a row's failure. Returns whether its block goes on."""
    cdef bint is_skipped = job.failed != NULL
    if failure == TV_FAIL_INTERRUPTED:
        return False
    if not is_skipped or failure > TV_FAIL_VALUE or lane.errors_kept < ERRORS_KEPT or lane.machine.failures != NULL:
        # If this takes the last step, the next block finds out.
        spend(&lane.context, ERROR_WORK)
        with gil:
            try:
                record(job, lane, row, job.plan.scalar.error(lane.machine, failure, job.run.settings))
            except BaseException as error:
                end_with(job, error)
                return False
    if is_skipped:
        job.failed[row] = True
    return job.marks is not None


cdef int record(Job job, Lane *lane, Py_ssize_t row, object error) except -1:
    if not isinstance(error, EvalError):
        raise error
    with cython.critical_section(job):
        if job.failed == NULL or lane.errors_kept < ERRORS_KEPT:
            if job.errors is None:
                job.errors = []
            job.errors.append((row, error))
            lane.errors_kept += 1
        if job.failed == NULL:
            atomic_write(&job.last_unit, min(job.last_unit, lane.unit))
            if job.marks is not None:
                atomic_write(&job.end, min(job.end, row))
    return 0


cdef void end_with(Job job, object error) noexcept:
    """The first exception is the job's, unless an interruption follows."""
    with cython.critical_section(job):
        if job.fatal is None or (is_own(job.fatal) and not is_own(error)):
            job.fatal = error
        atomic_write(&job.last_unit, -1)


def row_of(entry):
    return entry[0]


cdef object name_row(object error, object row, tuple shape):
    if shape:
        index = []
        for length in reversed(shape):
            row, position = divmod(row, length)
            index.append(position)
        error.index = tuple(reversed(index))
    return error
