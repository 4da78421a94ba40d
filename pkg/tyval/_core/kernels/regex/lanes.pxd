# Running an automaton over eight texts at once.
#
# One text is a chain of loads, each waiting for the last, and its end is a branch that the processor cannot foresee.
# Texts of one length, side by side, have neither fault. Lanes only follow states that have been made, and leave every
# other text, such as one beyond ASCII, to be read alone.

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport Ref
from tyval._core.kernels.regex.automaton cimport GOING, Automaton, State, successors
from tyval._core.kernels.regex.program cimport EDGE


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *address)


cdef enum:
    LANES = 8
    BATCH = 2048  # rows
    TOO_LONG = 255  # bytes, for sorting and for a lane's trail
    FEWEST_ROWS = 16
    STRIDE = 4  # bytes that a lane takes in one turn


cdef inline Py_ssize_t list_rows(const uint8_t *wanted, Py_ssize_t count, uint16_t *rows) noexcept nogil:
    """Gives how many there are. NULL wants them all."""
    cdef Py_ssize_t row, listed = 0
    if wanted == NULL:
        for row in range(count):
            rows[row] = row
        return count
    for row in range(count):
        rows[listed] = row
        listed += wanted[row]
    return listed


cdef inline Py_ssize_t rank_of(Ref text) noexcept nogil:
    return min(text.size, <Py_ssize_t>TOO_LONG)


cdef inline bint are_alike(const Ref *texts, const uint16_t *rows, Py_ssize_t count) noexcept nogil:
    """Whether all are short, and nearly all are of one length."""
    cdef Py_ssize_t at, size = texts[rows[0]].size, others = 0, every_bit = 0
    for at in range(count):
        others += texts[rows[at]].size != size
        every_bit |= texts[rows[at]].size
        if others > 2 + (at >> 4):
            return False
    return every_bit < TOO_LONG


cdef inline Py_ssize_t order_by_length(const Ref *texts, uint16_t *rows, Py_ssize_t count) noexcept nogil:
    """Gives how many of the rows are then short and fill whole sets of lanes."""
    if count < FEWEST_ROWS:
        return 0
    if are_alike(texts, rows, count):
        return count - count % LANES
    cdef uint16_t given[BATCH]
    cdef uint8_t ranks[BATCH]
    cdef unsigned int starts[TOO_LONG + 1]
    cdef unsigned int total = 0
    cdef Py_ssize_t at, size
    memcpy(given, rows, count * sizeof(uint16_t))
    memset(starts, 0, sizeof(starts))
    for at in range(count):
        # The lanes will not read the texts in the order of memory.
        prefetch(texts[given[at]].data)
        ranks[at] = rank_of(texts[given[at]])
        starts[ranks[at]] += 1
    for size in range(TOO_LONG + 1):
        starts[size], total = total, total + starts[size]
    total = starts[TOO_LONG]
    for at in range(count):
        rows[starts[ranks[at]]] = given[at]
        starts[ranks[at]] += 1
    return total - total % LANES


cdef inline void run_lanes(
    const Automaton *automaton, const Ref *texts, const uint16_t *rows, int direction, State **trails, State **last
) noexcept nogil:
    """Takes each text to its last state. `direction` is 1, or -1 to read backward.

    `trails` is NULL, or gets every state of each lane, with room for `TOO_LONG` in a lane.
    """
    cdef const uint8_t *classes = automaton.program.byte_classes
    cdef const uint8_t *data[LANES]
    cdef State *states[LANES]
    cdef State *state
    cdef Py_ssize_t shared = texts[rows[0]].size, done = 0, size, at, lane
    cdef bint is_going = True
    for lane in range(LANES):
        size = texts[rows[lane]].size
        data[lane] = <const uint8_t *>texts[rows[lane]].data + (size - 1 if direction < 0 else 0)
        states[lane], shared = automaton.first, min(shared, size)
    while done + STRIDE <= shared and is_going:
        for lane in range(LANES):
            for at in range(STRIDE):
                states[lane] = successors(states[lane])[classes[data[lane][direction * (done + at)]]]
                if trails != NULL:
                    trails[lane * TOO_LONG + done + at] = states[lane]
        done += STRIDE
        if trails == NULL and done & (done - 1) == 0:
            is_going = False
            for lane in range(LANES):
                is_going |= states[lane].outcome == GOING
    while done < shared and is_going:
        for lane in range(LANES):
            states[lane] = successors(states[lane])[classes[data[lane][direction * done]]]
            if trails != NULL:
                trails[lane * TOO_LONG + done] = states[lane]
        done += 1
    for lane in range(LANES):
        last[lane] = states[lane]
    if not is_going:
        return
    for lane in range(LANES):
        state, size, at = last[lane], texts[rows[lane]].size, done
        while at < size and (trails != NULL or state.outcome == GOING):
            state = successors(state)[classes[data[lane][direction * at]]]
            if trails != NULL:
                trails[lane * TOO_LONG + at] = state
            at += 1
        last[lane] = successors(state)[<int>EDGE]
        if trails != NULL:
            trails[lane * TOO_LONG + size] = last[lane]
