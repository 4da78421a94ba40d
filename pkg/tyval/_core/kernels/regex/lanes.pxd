# Running an automaton over eight short texts at once.
#
# One text is a chain of loads, each waiting for the last, and its end is a branch that the processor cannot foresee.
# Texts of one length, side by side, have neither fault. Lanes only follow states that have been made, and leave every
# other text, such as one beyond ASCII, to be read alone.

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memset

from tyval._core.kernels.abi cimport Ref
from tyval._core.kernels.regex.automaton cimport GOING, Automaton, State, successors
from tyval._core.kernels.regex.program cimport EDGE


cdef enum:
    LANES = 8
    BATCH = 2048  # rows
    TOO_LONG = 255  # bytes
    FEWEST_ROWS = 16


cdef inline Py_ssize_t rank_of(Ref text, uint8_t is_wanted) noexcept nogil:
    return min(<size_t>text.size | (<size_t>is_wanted - 1), <size_t>TOO_LONG)


cdef inline Py_ssize_t order_by_length(
    const Ref *texts, const uint8_t *wanted, Py_ssize_t count, uint16_t *order
) noexcept nogil:
    """Lists the wanted rows that are short, and gives how many of them fill whole sets of lanes."""
    if count < FEWEST_ROWS:
        return 0
    # Each half of the rows has its own counters, since like rows would wait for one another at a single one.
    cdef unsigned int starts[TOO_LONG + 1][2]
    cdef unsigned int total = 0
    cdef unsigned int *start
    cdef Py_ssize_t row, size, half
    memset(starts, 0, sizeof(starts))
    for row in range(count):
        starts[rank_of(texts[row], wanted[row])][row & 1] += 1
    for size in range(TOO_LONG + 1):
        for half in range(2):
            starts[size][half], total = total, total + starts[size][half]
    total = starts[TOO_LONG][0]
    for row in range(count):
        start = &starts[rank_of(texts[row], wanted[row])][row & 1]
        order[start[0]] = row
        start[0] += 1
    return total - total % LANES


cdef inline void run_lanes(
    const Automaton *automaton, const Ref *texts, const uint16_t *rows, Py_ssize_t stride, State **trails, State **last
) noexcept nogil:
    """Takes each text to its last state. `stride` is 1, or -1 to read backward.

    `trails` is NULL, or gets every state of each lane, with room for `TOO_LONG` in a lane.
    """
    cdef const uint8_t *classes = automaton.program.byte_classes
    cdef const uint8_t *data[LANES]
    cdef State *states[LANES]
    cdef State *state
    cdef Py_ssize_t shared = texts[rows[0]].size, done = 0, stop, size, at, lane
    cdef bint is_going = True
    for lane in range(LANES):
        data[lane] = <const uint8_t *>texts[rows[lane]].data + (texts[rows[lane]].size - 1 if stride < 0 else 0)
        states[lane] = automaton.first
    while done < shared and is_going:
        stop = shared if trails != NULL else min(3 * done + 3, shared)
        for at in range(done, stop):
            for lane in range(LANES):
                states[lane] = successors(states[lane])[classes[data[lane][stride * at]]]
                if trails != NULL:
                    trails[lane * TOO_LONG + at] = states[lane]
        done, is_going = stop, False
        for lane in range(LANES):
            is_going |= states[lane].outcome == GOING
    for lane in range(LANES):
        last[lane] = states[lane]
    if not is_going:
        return
    for lane in range(LANES):
        state, size = last[lane], texts[rows[lane]].size
        for at in range(done, size):
            state = successors(state)[classes[data[lane][stride * at]]]
            if trails != NULL:
                trails[lane * TOO_LONG + at] = state
        last[lane] = successors(state)[<int>EDGE]
        if trails != NULL:
            trails[lane * TOO_LONG + size] = last[lane]
