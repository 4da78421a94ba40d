# Work that depends on nothing but a dictionary's entry, which a thread does when it first meets that entry.
#
# The step's operands are the dictionary, scratch, the register that its steps read an entry from, and then a pair of
# registers, outside and inside, for each result. Its target says which rows have an entry that failed or raised a flag.

cdef enum:
    # An entry's state is its flags, or one of these.
    UNKNOWN = 0x80
    FAILED = 0x40
    LASTING_BYTES = 1 << 22
    ROWS_FOR_ENTRY = 64  # with this many, doing all entries at once is quicker than looking for those that rows use


cdef int run_by_entry(Job job, Lane *lane, int position, const Rows *rows) noexcept nogil:
    cdef const Step *step = &job.plan.steps[position]
    cdef Memo *memo = &lane.memos[step.memo]
    cdef uint8_t *states = <uint8_t *>lane.registers[step.target]
    cdef int source = step.operands[0], k, failure
    cdef Py_ssize_t done = 0
    cdef Stretch stretch = Stretch(lane.registers[source], job.plan.sizes[source], rows.count, NULL)
    while done < rows.count:
        if step.kind == BY_ENTRY:
            stretch = stretch_at(job.columns[source].buffers, rows.start + done, rows.count - done)
        if not memo.is_current or (step.kind == BY_ENTRY and not are_same(memo.entries, stretch.entries)):
            failure = start_memo(job, lane, position, stretch)
        else:
            failure = TV_OK
        if failure := failure or settle_states(job, lane, position, stretch, states + done):
            memo.is_current = False
            return failure
        for k in range(1, 1 + step.reads):
            items = lane.registers[step.operands[1 + 2 * k]]
            if step.gives_bits and done:
                pick(step, &memo.tables[k], stretch, lane.registers[step.operands[1]])
                store_packed(<uint8_t *>items, done, stretch.count, <uint64_t *>lane.registers[step.operands[1]])
            else:
                pick(step, &memo.tables[k], stretch, items + done * memo.tables[k].item_size)
        done += stretch.count
    return TV_OK


cdef inline void pick(const Step *step, EntryTable *table, Stretch stretch, void *items) noexcept nogil:
    table.code_size = stretch.code_size
    step.bound.kernel(stretch.count, items, <const void *const *>&stretch.codes, NULL, table, NULL)


cdef int start_memo(Job job, Lane *lane, int position, Stretch stretch) noexcept nogil:
    """The first table has the states. Each ends with a zero, for the codes under nulls that name no entry."""
    cdef const Step *step = &job.plan.steps[position]
    cdef Memo *memo = &lane.memos[step.memo]
    cdef Py_ssize_t count = stretch.entries.length if step.kind == BY_ENTRY else 1 << 8 * stretch.code_size
    cdef Py_ssize_t room = (max(count, <Py_ssize_t>TV_FEWEST_ITEMS) + LINE) & -LINE, row_bytes = 1, first
    cdef int k, size, failure
    for k in range(step.reads):
        row_bytes += job.plan.sizes[step.operands[3 + 2 * k]]
    cdef Py_ssize_t total = (1 + step.reads) * sizeof(EntryTable) + room * row_bytes
    if total > memo.size:
        free_memo(lane, memo)
        if not claim(lane.arena.allowance, total):
            return TV_FAIL_MEMORY
        memo.tables, memo.size = <EntryTable *>malloc(total), total
        if memo.tables == NULL:
            free_memo(lane, memo)
            return TV_FAIL_MEMORY
    cdef char *items = <char *>(memo.tables + 1 + step.reads)
    for k in range(1 + step.reads):
        size = job.plan.sizes[step.operands[1 + 2 * k]] if k else 1
        memo.tables[k] = EntryTable(items, count, -1, size, 0, k and step.gives_bits)
        memset(items + count * size, 0, size)
        items += room * size
    memset(memo.tables[0].items, UNKNOWN, count)
    memo.entries, memo.unknown, memo.troubles, memo.is_current = stretch.entries, count, 0, True

    if step.can_fail or step.gives_references or lane.arena.allowance.counts_steps:
        return TV_OK
    memo.done_at_once += count
    if memo.done_at_once * ROWS_FOR_ENTRY > job.size:
        return TV_OK
    cdef Py_ssize_t rows
    cdef uint32_t *codes = <uint32_t *>lane.registers[step.operands[1]]
    first = 0
    while first < count:
        rows = min(job.rows, count - first)
        for k in range(rows):
            codes[k] = first + k
        if failure := learn(job, lane, position, codes, rows):
            return failure
        first += rows
    return TV_OK


cdef void free_memo(Lane *lane, Memo *memo) noexcept nogil:
    free(memo.tables)
    refund(lane.arena.allowance, memo.size)
    memo.tables, memo.size = NULL, 0


cdef int settle_states(Job job, Lane *lane, int position, Stretch stretch, uint8_t *states) noexcept nogil:
    """Learn the entries that these rows are the first to use. Leaves a bool for each row, if its entry is troubled."""
    cdef const Step *step = &job.plan.steps[position]
    cdef Memo *memo = &lane.memos[step.memo]
    cdef uint8_t *known = <uint8_t *>memo.tables[0].items
    cdef uint32_t *codes = <uint32_t *>lane.registers[step.operands[1]]
    cdef uint8_t news = ~(lane.sure_flags & ~FAILED & ~UNKNOWN)
    cdef Py_ssize_t count = 0, row
    cdef uint64_t code
    cdef int failure
    if memo.unknown:
        pick(step, memo.tables, stretch, states)
        for row in range(stretch.count if memchr(states, UNKNOWN, stretch.count) else 0):
            if states[row] == UNKNOWN:
                code = read_unsigned(stretch.codes, stretch.code_size, row)
                if known[code] == UNKNOWN:
                    known[code], codes[count] = 0, code
                    count += 1
        if count and (failure := learn(job, lane, position, codes, count)):
            return failure
    if memo.troubles & news:
        pick(step, memo.tables, stretch, states)
        for row in range(stretch.count):
            states[row] = states[row] & news != 0
    elif step.can_fail:
        memset(states, False, stretch.count)
    return TV_OK


cdef int learn(Job job, Lane *lane, int position, const uint32_t *codes, Py_ssize_t count) noexcept nogil:
    """Run the steps on these entries. The run is told of no failure and no flag, since their rows may be dead."""
    cdef const Step *step = &job.plan.steps[position]
    cdef Memo *memo = &lane.memos[step.memo]
    cdef int key = step.operands[2], size = job.plan.sizes[key], k, failure
    cdef uint8_t *trusted = <uint8_t *>lane.registers[step.operands[1]] + job.rows * sizeof(uint32_t)
    cdef Rows entries = Rows(0, count, count, NULL, trusted, 0, count)
    cdef uint32_t flags = lane.context.flags
    cdef uint8_t state
    cdef Py_ssize_t i
    for i in range(count):
        if step.kind == BY_ENTRY:
            load_rows(memo.entries, codes[i], 1, lane.registers[key] + i * size, size)
        else:
            copy_payload(lane.registers[key] + i * size, &codes[i], size)
    lane.context.flags = 0
    if step.gives_references:
        lane.context.arena = &lane.lasting
    failure = run_steps(job, lane, position + 1, position + 1 + step.span, &entries)
    lane.context.arena = &lane.arena
    flags, lane.context.flags = lane.context.flags & ~lane.sure_flags, flags
    if failure:
        return failure
    if flags and count > 1:
        for i in range(count):
            if failure := learn(job, lane, position, codes + i, 1):
                return failure
        return TV_OK

    for i in range(count):
        state = FAILED if flags >= FAILED or (entries.doubted and not trusted[i]) else flags
        memo.tables[0].items[codes[i]] = state
        memo.troubles |= state
    for k in range(1, 1 + step.reads):
        size = memo.tables[k].item_size
        for i in range(count):
            copy_payload(
                memo.tables[k].items + codes[i] * size, lane.registers[step.operands[2 + 2 * k]] + i * size, size
            )
    memo.unknown -= count
    for k in range(1, 1 if memo.unknown else 1 + step.reads):
        find_lone(&memo.tables[k])
    return TV_OK


cdef void find_lone(EntryTable *table) noexcept nogil:
    """A test that singles out one entry, as `==` does, is a comparison of codes."""
    cdef Py_ssize_t ones = 0, code
    cdef uint8_t *items = <uint8_t *>table.items
    if table.item_size != 1:
        return
    for code in range(table.last):
        if items[code] > 1:
            return
        ones += items[code]
    if ones == 1 or 0 < ones == table.last - 1:
        table.lone, items[table.last] = <uint8_t *>memchr(items, ones == 1, table.last) - items, ones != 1
    elif ones == 0 or ones == table.last:
        items[0], table.last = ones != 0, 0


cdef void forget_entries(Job job, Lane *lane) noexcept nogil:
    """Between blocks, this bounds the memory of the text that was made from entries."""
    cdef int i
    recycle(&lane.lasting)
    for i in range(job.plan.memo_count):
        lane.memos[i].is_current = False
