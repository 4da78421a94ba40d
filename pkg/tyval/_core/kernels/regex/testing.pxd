# Whether texts have a match.

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport TV_OK, Ref
from tyval._core.kernels.regex.automaton cimport FOUND, GOING, UNKNOWN, Automaton, State, advance, successors
from tyval._core.kernels.regex.lanes cimport BATCH, LANES, order_by_length, run_lanes
from tyval._core.kernels.regex.program cimport Program, class_after, class_before, has_final_newline


cdef inline int test_forward(Automaton *automaton, Ref text) noexcept nogil:
    cdef const Program *program = automaton.program
    cdef const uint8_t *classes = program.byte_classes
    cdef Py_ssize_t at = 0, stop = text.size - has_final_newline(program, text)
    cdef State *state = automaton.first
    cdef State *following
    while state.outcome == GOING:
        while at < stop:
            following = successors(state)[classes[<uint8_t>text.data[at]]]
            if following.outcome != GOING:
                break
            state, at = following, at + 1
        state = advance(automaton, state, class_after(program, text, &at))
    return state.outcome


cdef inline int test_backward(Automaton *automaton, Ref text) noexcept nogil:
    cdef Py_ssize_t at = text.size
    cdef State *state = automaton.first
    while state.outcome == GOING:
        state = advance(automaton, state, class_before(automaton.program, text, &at))
    return state.outcome


cdef inline int test_rows(
    Automaton *automaton, const Ref *texts, const uint8_t *live, Py_ssize_t count, uint8_t *found
) noexcept nogil:
    """For at most a batch."""
    cdef uint8_t waiting[BATCH]
    cdef uint16_t order[BATCH]
    cdef State *last[LANES]
    cdef Py_ssize_t first, lane, row
    cdef int outcome
    if live == NULL:
        memset(waiting, 1, count)
    else:
        memcpy(waiting, live, count)
    memset(found, 0, count)
    cdef Py_ssize_t in_lanes = order_by_length(texts, waiting, count, order)
    for first in range(0, in_lanes, 8):
        if automaton.is_backward:
            run_lanes(automaton, texts, order + first, -1, NULL, last)
        else:
            run_lanes(automaton, texts, order + first, 1, NULL, last)
        for lane in range(LANES):
            row, outcome = order[first + lane], last[lane].outcome
            found[row] = outcome == FOUND
            waiting[row] = (outcome == UNKNOWN) | has_final_newline(automaton.program, texts[row])
    for row in range(count):
        if waiting[row]:
            if automaton.is_backward:
                outcome = test_backward(automaton, texts[row])
            else:
                outcome = test_forward(automaton, texts[row])
            if outcome == UNKNOWN:
                return automaton.failure
            found[row] = outcome == FOUND
    return TV_OK
