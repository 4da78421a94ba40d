# Arms that run only on the rows that take them.
#
# An arm's operands are its scratch, and then pairs of registers, outside and inside: first for its mask and what else
# it reads, then for what it gives.

from tyval._core.kernels.elements cimport trailing_zeros

cdef enum:
    RARE = 16  # fewer than one row in this many are quicker to load one by one


cdef int run_arm(Job job, Lane *lane, int position, Rows *rows) noexcept nogil:
    cdef const Step *step = &job.plan.steps[position]
    cdef const int *pairs = step.operands + 1
    cdef const int *sizes = job.plan.sizes
    cdef char **registers = lane.registers
    cdef int reads = 2 * step.reads, count = step.arity - 1, stop = position + 1 + step.span, k, failure
    cdef uint64_t *taken = <uint64_t *>registers[step.operands[0]]
    cdef uint16_t *places = <uint16_t *>(taken + (rows.count + 63) // 64)
    cdef uint16_t *picked = places + rows.count
    cdef Py_ssize_t row = -1
    cdef Rows own = rows[0]

    lane.operands[0] = registers[pairs[0]]
    step.bound.kernel(rows.count, taken, lane.operands, NULL, NULL, &lane.context)
    while (row := next_doubted(rows, row + 1)) >= 0:
        taken[row // 64] &= ~(<uint64_t>1 << row % 64)
    own.count = list_places(taken, rows.count, places, <Py_ssize_t>(step.share * rows.count))
    if own.count < 0:
        for k in range(0, count, 2):
            registers[pairs[k + 1]] = registers[pairs[k]]
        return run_steps(job, lane, position + 1, stop, rows)

    for k in range(reads, count, 2):
        memset(registers[pairs[k]], 0, rows.count * sizes[pairs[k]])
    if not own.count:
        return TV_OK
    for k in range(0, count, 2):
        registers[pairs[k + 1]] = lane.buffers[pairs[k + 1]]
    for k in range(0, reads, 2):
        move_rows(registers[pairs[k + 1]], registers[pairs[k]], places, own.count, sizes[pairs[k]], False)
    own.picked, own.doubted = places, 0
    if rows.picked != NULL:
        own.picked = picked
        move_rows(<char *>picked, <char *>rows.picked, places, own.count, sizeof(uint16_t), False)
    if rows.trusted != NULL:
        own.trusted = <uint8_t *>(picked + rows.count)
    if failure := run_steps(job, lane, position + 1, stop, &own):
        return failure
    for k in range(reads, count, 2):
        move_rows(registers[pairs[k + 1]], registers[pairs[k]], places, own.count, sizes[pairs[k]], True)
    while (row := next_doubted(&own, row + 1)) >= 0:
        doubt(rows, places[row])
    return TV_OK


cdef inline Py_ssize_t list_places(
    const uint64_t *words, Py_ssize_t rows, uint16_t *places, Py_ssize_t most
) noexcept nogil:
    """Those of the bits that are set. Returns how many there are, or -1 if that is more than `most`."""
    cdef Py_ssize_t count = ones_among(words, rows), i
    cdef uint64_t word
    if count > most:
        return -1
    for i in range((rows + 63) // 64 if count else 0):
        word = words[i]
        while word:
            places[0] = 64 * i + trailing_zeros(word)
            places, word = places + 1, word & (word - 1)
    return count


cdef inline void move_sized(
    char *compact, char *spread, const uint16_t *places, Py_ssize_t count, int size, bint spreads
) noexcept nogil:
    cdef Py_ssize_t i
    if spreads:
        for i in range(count):
            memcpy(spread + places[i] * size, compact + i * size, size)
    else:
        for i in range(count):
            memcpy(compact + i * size, spread + places[i] * size, size)


cdef void move_rows(
    char *compact, char *spread, const uint16_t *places, Py_ssize_t count, int size, bint spreads
) noexcept nogil:
    """With a constant size, a row is one instruction."""
    if size == 1:
        move_sized(compact, spread, places, count, 1, spreads)
    elif size == 4:
        move_sized(compact, spread, places, count, 4, spreads)
    elif size == 8:
        move_sized(compact, spread, places, count, 8, spreads)
    elif size == 16:
        move_sized(compact, spread, places, count, 16, spreads)
    else:
        move_sized(compact, spread, places, count, size, spreads)


cdef int load_picked(Job job, Lane *lane, const Step *step, const Rows *rows) noexcept nogil:
    """The rows of an input that only one arm reads."""
    cdef const Track *column = &job.columns[step.operands[0]]
    cdef char *target = lane.registers[step.target]
    cdef char *whole = target if rows.picked == NULL else lane.buffers[step.operands[0]]
    cdef Py_ssize_t i
    cdef int failure
    if rows.picked == NULL or rows.count * RARE > rows.whole:
        failure = transfer(column, &job.space, rows.start, rows.whole, whole, 0, &lane.context)
        if rows.picked != NULL:
            move_rows(target, whole, rows.picked, rows.count, column.size, False)
    else:
        # Each row is a miss in the cache, and these can wait side by side.
        for i in range(rows.count if column.encoding == BY_ROW and column.buffers.layout == VIEWS else 0):
            prefetch(column.buffers.data + (rows.start + rows.picked[i]) * column.buffers.item_size)
        for i in range(rows.count):
            whole = target + i * column.size
            if failure := transfer(column, &job.space, rows.start + rows.picked[i], 1, whole, 0, &lane.context):
                break
    return failure
