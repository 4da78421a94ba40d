# Running steps over some rows, and singling out the rows that a step fails in.

cdef enum:
    PIECE = 64  # a step that has failed runs on this many rows at a time, so that little is repeated
    BRANCHING = 4


cdef inline int run_steps(Job job, Lane *lane, int position, int stop, Rows *rows) noexcept nogil:
    cdef const Step *steps = job.plan.steps
    cdef const Step *step
    cdef char **registers = lane.registers
    cdef const uint8_t *live
    cdef int k, failure
    while position < stop:
        step = &steps[position]
        live = NULL if step.live < 0 else <uint8_t *>registers[step.live]
        if step.kind != KERNEL:
            failure = run_special(job, lane, position, rows)
        elif rows.trusted != NULL:
            failure = run_warily(job, lane, position, live, rows)
        else:
            for k in range(step.arity):
                lane.operands[k] = registers[step.operands[k]]
            failure = step.bound.kernel(
                rows.count, registers[step.target], lane.operands, live, step.bound.params, &lane.context
            )
        if failure:
            return failure
        position += 1 + step.span
    return TV_OK


cdef int run_special(Job job, Lane *lane, int position, Rows *rows) noexcept nogil:
    cdef const Step *step = &job.plan.steps[position]
    if step.kind == LOAD_BITS:
        words = <uint64_t *>lane.registers[step.target]
        load_packed(job.columns[step.operands[0]].buffers, rows.start, rows.count, words)
        return TV_OK
    if step.kind == SAME_VIEWS:
        return compare_views(job, lane, step, rows)
    if step.kind == LOAD_ROWS:
        return load_picked(job, lane, step, rows)
    return run_arm(job, lane, position, rows) if step.kind == ARM else run_by_entry(job, lane, position, rows)


cdef inline void doubt(Rows *rows, Py_ssize_t row) noexcept nogil:
    if not rows.doubted:
        memset(rows.trusted, True, rows.count)
    rows.doubted += rows.trusted[row]
    rows.trusted[row] = False


cdef inline Py_ssize_t next_doubted(const Rows *rows, Py_ssize_t row) noexcept nogil:
    """The first from this row on, or -1."""
    cdef const void *found = memchr(rows.trusted + row, False, rows.count - row) if rows.doubted else NULL
    return -1 if found == NULL else <const uint8_t *>found - rows.trusted


cdef int run_warily(Job job, Lane *lane, int position, const uint8_t *live, Rows *rows) noexcept nogil:
    """Run a kernel on the rows that are still trusted, and doubt those that it fails in."""
    cdef const Step *step = &job.plan.steps[position]
    cdef uint64_t own_bit = <uint64_t>1 << position % 64
    cdef Py_ssize_t row
    cdef int failure
    if rows.doubted and live == NULL:
        live = rows.trusted
    elif rows.doubted:
        live, row = <uint8_t *>memcpy(lane.narrowed, live, rows.count), -1
        while (row := next_doubted(rows, row + 1)) >= 0:
            lane.narrowed[row] = False
    if not (lane.have_failed & own_bit and step.can_fail):
        failure = run_piece(job, lane, step, live, 0, rows.count)
        if not failure or not is_of_a_row(job, lane, failure):
            return failure
        lane.have_failed |= own_bit
    return run_in_pieces(job, lane, step, live, rows, 0, rows.count, PIECE)


cdef inline int run_piece(
    Job job, Lane *lane, const Step *step, const uint8_t *live, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef const int *sizes = job.plan.sizes
    cdef int k
    for k in range(step.arity):
        lane.operands[k] = lane.registers[step.operands[k]] + first * sizes[step.operands[k]]
    return step.bound.kernel(
        count, lane.registers[step.target] + first * sizes[step.target], lane.operands,
        live if live == NULL else live + first, step.bound.params, &lane.context,
    )


cdef int run_in_pieces(
    Job job, Lane *lane, const Step *step, const uint8_t *live, Rows *rows, Py_ssize_t first, Py_ssize_t stop,
    Py_ssize_t piece,
) noexcept nogil:
    cdef int failure, size = job.plan.sizes[step.target]
    cdef Py_ssize_t count
    while first < stop:
        count = min(piece, stop - first)
        if failure := run_piece(job, lane, step, live, first, count):
            if rows.doubted >= rows.most_doubted or not is_of_a_row(job, lane, failure):
                return failure
            if count == 1:
                memset(lane.registers[step.target] + first * size, 0, size)
                doubt(rows, first)
            elif failure := run_in_pieces(job, lane, step, live, rows, first, first + count, piece // BRANCHING):
                return failure
        first += count
    return TV_OK


cdef inline bint is_of_a_row(Job job, Lane *lane, int failure) noexcept nogil:
    """Whether other rows can go on. The exception of such a failure is dropped."""
    return failure <= TV_FAIL_VALUE or (failure == TV_FAIL_RAISED and drop_own_exception(lane))


cdef bint drop_own_exception(Lane *lane) noexcept with gil:
    if lane.context.exception == NULL or not is_own(<object>lane.context.exception):
        return False
    take_exception(&lane.context)
    return True
