"""A comprehension as one kernel: its body is a block plan that runs on the items of many rows at once.

The kernel's operands are the count of turns, the cells that the body reads an item of in each turn, the other values
that it reads, and where its further results go. The body's inputs stand in the same places, with the index first.
Like any kernel it may fail where no row would, here for an item after the one that settles a search. The scalar loop
then runs those rows.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcmp, memcpy, memset

from tyval._core.columns.transfer cimport repeat_first
from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_FAIL_VALUE, TV_OK, Context, Ref
from tyval._core.kernels.elements cimport append
from tyval._core.loops.blocks cimport BlockPlan, Output, Step
from tyval._core.runs.allowance cimport claim, refund
from tyval._core.values.arena cimport Arena, allocate, allowance_of, spend
from tyval._core.values.value cimport Value

cdef enum:
    LINE = 64
    FIRST_PIECE = 64  # of a long search, which may be settled early
    BYTES_FOR_A_TURN = 16

cdef int64_t MOST_TURNS = <int64_t>1 << 40

ctypedef const void *const *Operands

cdef struct Loop:
    const Step *steps
    const Output *outputs
    const Value *constants
    const int *sizes
    const bint *is_column
    int step_count, uniform_steps, input_count, constant_count, output_count, register_count, widest, cell_count
    Py_ssize_t rows, row_bytes
    double work
    bint stops, keeps_all

# The turns that run together: those of several rows, or a piece of one row's.
cdef struct Batch:
    Py_ssize_t first, rows, count
    int64_t skipped  # the turns of earlier pieces
    int32_t *starts  # for each row and after the last
    int32_t *owners  # for each turn, its row
    int32_t *ranks  # for each turn and after the last, how many before it count
    bint has_owners

cdef struct Frame:
    char **registers
    char **buffers
    char **cursors  # for each result that is a cell, where its next item goes
    const void **operands
    Batch batch


def pack_loop(BlockPlan body, int cell_count, bint stops, bint keeps_all):
    """The kernel's parameters, which point into `body`."""
    cdef Loop loop = Loop(
        body.steps, body.outputs, body.constants, body.sizes, body.is_column, body.step_count, body.uniform_steps,
        body.input_count, body.constant_count, body.output_count, body.register_count, body.widest, cell_count,
        body.rows, body.row_bytes, body.block_work, stops, keeps_all,
    )
    return (<char *>&loop)[:sizeof(loop)]


cdef inline int64_t turns_of(const int64_t *counts, const uint8_t *live, size_t row) noexcept nogil:
    return 0 if live != NULL and not live[row] else min(max(counts[row], 0), MOST_TURNS)


cdef int run_steps(
    const Loop *loop, Frame *frame, int first, int stop, Py_ssize_t count, Context *context
) noexcept nogil:
    cdef const Step *step
    cdef int position, k, failure
    for position in range(first, stop):
        step = &loop.steps[position]
        for k in range(step.arity):
            frame.operands[k] = frame.registers[step.operands[k]]
        failure = step.bound.kernel(
            count, frame.registers[step.target], frame.operands,
            NULL if step.live < 0 else <uint8_t *>frame.registers[step.live], step.bound.params, context,
        )
        if failure:
            return failure
    return TV_OK


cdef Py_ssize_t frame_bytes(const Loop *loop, Py_ssize_t rows, Py_ssize_t capacity) noexcept nogil:
    return (
        (2 * loop.register_count + loop.output_count + loop.widest) * sizeof(char *)
        + (rows + 2 * capacity + 3) * sizeof(int32_t) + loop.row_bytes * capacity + (2 * loop.register_count + 1) * LINE
    )


cdef int open_frame(
    const Loop *loop, Frame *frame, char *memory, Py_ssize_t rows, Py_ssize_t capacity, Operands operands,
    Context *context,
) noexcept nogil:
    """Carve the registers out of `memory`, and compute what is the same in every turn."""
    cdef const char *scalar
    cdef int i, target, failure
    frame.registers = <char **>memory
    frame.buffers = frame.registers + loop.register_count
    frame.cursors = frame.buffers + loop.register_count
    frame.operands = <const void **>(frame.cursors + loop.output_count)
    frame.batch.starts = <int32_t *>(frame.operands + loop.widest)
    frame.batch.owners = frame.batch.starts + rows + 1
    frame.batch.ranks = frame.batch.owners + capacity + 1
    memory = <char *>((<size_t>(frame.batch.ranks + capacity + 1) + LINE - 1) & ~<size_t>(LINE - 1))
    for i in range(loop.register_count):
        frame.registers[i] = frame.buffers[i] = memory
        memory += (loop.sizes[i] * capacity + 2 * LINE - 1) & ~(LINE - 1) if loop.sizes[i] else 0
    for i in range(loop.input_count + loop.constant_count):
        if i < loop.input_count and loop.is_column[i]:
            continue
        scalar = <const char *>(operands[i] if i < loop.input_count else &loop.constants[i - loop.input_count])
        if loop.sizes[i]:
            repeat_first(<char *>memcpy(frame.buffers[i], scalar, loop.sizes[i]), loop.sizes[i], capacity)
        else:
            frame.registers[i] = <char *>scalar
    if failure := run_steps(loop, frame, 0, loop.uniform_steps, 1, context):
        return failure
    for i in range(loop.uniform_steps):
        target = loop.steps[i].target
        repeat_first(frame.buffers[target], loop.sizes[target], capacity)
    return TV_OK


cdef const int32_t *owners_of(Batch *batch) noexcept nogil:
    """By a running sum, since a loop for each row would end at a place that the processor cannot foresee."""
    cdef int32_t *owners = batch.owners
    cdef int32_t owner = 0
    cdef Py_ssize_t i
    if not batch.has_owners:
        memset(owners, 0, (batch.count + 1) * sizeof(int32_t))
        for i in range(batch.rows):
            owners[batch.starts[i]] = i
        for i in range(batch.count):
            owners[i] = owner = max(owner, owners[i])
        batch.has_owners = True
    return owners


cdef inline void move_sized(
    char *target, const char *source, const int32_t *places, Py_ssize_t count, int size, bint scatters
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count if scatters else 0):
        memcpy(target + places[i] * size, source + i * size, size)
    for i in range(0 if scatters else count):
        memcpy(target + i * size, source + places[i] * size, size)


cdef void move(
    char *target, const char *source, const int32_t *places, Py_ssize_t count, int size, bint scatters
) noexcept nogil:
    if size == 1:
        move_sized(target, source, places, count, 1, scatters)
    elif size == 4:
        move_sized(target, source, places, count, 4, scatters)
    elif size == 8:
        move_sized(target, source, places, count, 8, scatters)
    elif size == 16:
        move_sized(target, source, places, count, 16, scatters)
    else:
        move_sized(target, source, places, count, size, scatters)


cdef inline bint are_ones(const char *items, Py_ssize_t count) noexcept nogil:
    """A cell of single bytes may also hold small numbers."""
    return items[0] == 1 and memcmp(items, items + 1, count - 1) == 0


cdef char *items_of(const Batch *batch, const Ref *cells, Py_ssize_t size, char *buffer) noexcept nogil:
    """The item of each turn; zeros where a cell has none. Cells that lie end to end, as Arrow's do, are not copied."""
    cdef const int32_t *starts = batch.starts
    cdef Py_ssize_t row = 0, length, longest = 0
    cdef size_t apart = 0, unlike = 0, short = 0, counts
    while starts[row + 1] == 0:
        row += 1
    cdef const char *base = cells[row].data
    for row in range(row, batch.rows):
        length = starts[row + 1] - starts[row]
        counts, longest = -<size_t>(length != 0), max(longest, length)
        apart |= (<size_t>cells[row].data - <size_t>base - starts[row] * size) & counts
        unlike |= (<size_t>cells[row].data ^ <size_t>base) & counts
        short |= (cells[row].size < batch.skipped + length) & counts
    if not (short or apart or <size_t>base & (size - 1) & 7):
        return <char *>base + batch.skipped * size
    if size == 1 and not (short or unlike) and are_ones(base + batch.skipped, longest):
        # The rows share one cell of presence.
        return <char *>memset(buffer, True, batch.count)
    for row in range(batch.rows):
        length = starts[row + 1] - starts[row]
        if length and cells[row].size >= batch.skipped + length:
            append(buffer + starts[row] * size, cells[row].data + batch.skipped * size, length * size)
        elif length:
            memset(buffer + starts[row] * size, 0, length * size)
    return buffer


cdef void load_inputs(const Loop *loop, Frame *frame, Operands operands) noexcept nogil:
    cdef Batch *batch = &frame.batch
    cdef const int32_t *owners
    cdef Py_ssize_t turn
    cdef int i, size
    batch.has_owners = False
    for i in range(loop.input_count):
        size = loop.sizes[i]
        if not (size and loop.is_column[i]):
            continue
        if i == 0:
            owners = owners_of(batch)
            for turn in range(batch.count):
                (<int64_t *>frame.buffers[0])[turn] = batch.skipped + turn - batch.starts[owners[turn]]
        elif i <= loop.cell_count:
            frame.registers[i] = items_of(batch, <const Ref *>operands[i] + batch.first, size, frame.buffers[i])
        else:
            move(
                frame.buffers[i], <const char *>operands[i] + batch.first * size, owners_of(batch), batch.count, size,
                False,
            )


cdef void tally(Batch *batch, const uint8_t *truths, int64_t *tallies) noexcept nogil:
    """Add to each row's tally, and leave the ranks. All turns count if `truths` is NULL."""
    cdef const int32_t *starts = batch.starts
    cdef int32_t *ranks = batch.ranks
    cdef int32_t rank = 0
    cdef Py_ssize_t i
    tallies += batch.first
    if truths == NULL:
        for i in range(batch.rows):
            tallies[i] += starts[i + 1] - starts[i]
        return
    for i in range(batch.count):
        ranks[i] = rank
        rank += truths[i]
    ranks[batch.count] = rank
    for i in range(batch.rows):
        tallies[i] += ranks[starts[i + 1]] - ranks[starts[i]]


cdef int run_batch(
    const Loop *loop, Frame *frame, int64_t *tallies, Operands operands, Context *context
) noexcept nogil:
    cdef Batch *batch = &frame.batch
    cdef Arena *arena = <Arena *>context.arena
    cdef const Output *output
    cdef char *values
    cdef int i, size, failure
    # Turns count against the block's share of memory, so that long loops run row by row, where signals are seen.
    arena.limit -= BYTES_FOR_A_TURN * batch.count
    if arena.limit < arena.total:
        return TV_FAIL_MEMORY
    if spend(context, (loop.work + 2 * loop.input_count) * batch.count + 40.0 * loop.step_count):
        return TV_FAIL_STEPS
    load_inputs(loop, frame, operands)
    for i in range(1, loop.output_count if loop.keeps_all else 0):
        frame.registers[loop.outputs[i].home] = frame.cursors[i]
    if failure := run_steps(loop, frame, loop.uniform_steps, loop.step_count, batch.count, context):
        return failure

    tally(batch, NULL if loop.keeps_all else <uint8_t *>frame.registers[loop.outputs[0].source], tallies)
    for i in range(1, loop.output_count):
        output = &loop.outputs[i]
        values, size = frame.registers[output.source], loop.sizes[output.home]
        if loop.stops:
            if memchr(values, True, batch.count) != NULL:
                tally(batch, <uint8_t *>values, <int64_t *>operands[loop.input_count + i - 1])
        elif not loop.keeps_all:
            # The next turn that counts writes over one that does not.
            move(frame.cursors[i], values, batch.ranks, batch.count, size, True)
            frame.cursors[i] += batch.ranks[batch.count] * size
        else:
            if values != frame.cursors[i]:
                memcpy(frame.cursors[i], values, batch.count * size)
            frame.cursors[i] += batch.count * size
    return TV_OK


cdef int run_rows(
    const Loop *loop, Frame *frame, Py_ssize_t rows, Py_ssize_t capacity, int64_t *tallies, Operands operands,
    const uint8_t *live, Context *context,
) noexcept nogil:
    cdef const int64_t *counts = <const int64_t *>operands[0]
    cdef Batch *batch = &frame.batch
    cdef Py_ssize_t row = 0, longest = min(capacity, FIRST_PIECE) if loop.stops else capacity, count
    cdef int64_t turns = 0
    cdef int failure
    batch.starts[0] = 0
    while row < rows:
        batch.first, batch.skipped, count = row, 0, 0
        while row < rows and (turns := turns_of(counts, live, row)) <= longest and count + turns <= capacity:
            row, count = row + 1, count + turns
            batch.starts[row - batch.first] = count
        batch.rows, batch.count = row - batch.first, count
        if count and (failure := run_batch(loop, frame, tallies, operands, context)):
            return failure
        if row == rows or turns <= longest:
            continue
        batch.first, batch.rows = row, 1
        while batch.skipped < turns and not (loop.stops and tallies[row]):
            batch.starts[1] = batch.count = min(turns - batch.skipped, longest + batch.skipped, capacity)
            if failure := run_batch(loop, frame, tallies, operands, context):
                return failure
            batch.skipped += batch.count
        row += 1
    return TV_OK


cdef int run_frame(
    const Loop *loop, Frame *frame, Py_ssize_t rows, int64_t total, int64_t *tallies, Operands operands,
    const uint8_t *live, Context *context,
) noexcept nogil:
    cdef Operands results = operands + loop.input_count - 1
    cdef Py_ssize_t row, size
    cdef const char *place
    cdef int i, failure
    for i in range(1, 0 if loop.stops else loop.output_count):
        (<Ref *>results[i]).data = frame.cursors[i] = allocate(context, total * loop.sizes[loop.outputs[i].home])
        if frame.cursors[i] == NULL:
            return TV_FAIL_MEMORY
    if failure := run_rows(loop, frame, rows, min(loop.rows, total), tallies, operands, live, context):
        return failure
    for i in range(1, 0 if loop.stops else loop.output_count):
        place, size = (<Ref *>results[i]).data, loop.sizes[loop.outputs[i].home]
        for row in range(rows):
            (<Ref *>results[i])[row] = Ref(place, tallies[row])
            place += tallies[row] * size
    return TV_OK


cdef int each(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef const Loop *loop = <const Loop *>params
    cdef uint32_t flags = context.flags
    cdef int64_t total = 0
    cdef Frame frame
    cdef size_t row
    cdef int i, failure
    memset(out, 0, n * sizeof(int64_t))
    for i in range(loop.output_count - 1):
        memset(<void *>operands[loop.input_count + i], 0, n * (sizeof(int64_t) if loop.stops else sizeof(Ref)))
    for row in range(n):
        total += turns_of(<const int64_t *>operands[0], live, row)
    if total == 0:
        return TV_OK
    cdef Py_ssize_t capacity = min(loop.rows, total), size = frame_bytes(loop, n, capacity)
    if not claim(allowance_of(context), size):
        return TV_FAIL_MEMORY
    cdef char *memory = <char *>malloc(size)
    failure = TV_FAIL_MEMORY if memory == NULL else open_frame(loop, &frame, memory, n, capacity, operands, context)
    failure = failure or run_frame(loop, &frame, n, min(total, MOST_TURNS), <int64_t *>out, operands, live, context)
    free(memory)
    refund(allowance_of(context), size)
    if loop.stops and context.flags != flags:
        # A turn that was not to run may have raised the new flags.
        context.flags, failure = flags, failure or TV_FAIL_VALUE
    return failure


KERNEL = <size_t>each
