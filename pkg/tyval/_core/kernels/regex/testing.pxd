# Whether texts have a match.

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memmove, memset

from tyval._core.kernels.abi cimport TV_OK, Ref
from tyval._core.kernels.regex.automaton cimport FOUND, GOING, UNKNOWN, Automaton, State, advance, successors
from tyval._core.kernels.regex.lanes cimport BATCH, FEWEST_ROWS, LANES, list_rows, order_by_length, run_lanes
from tyval._core.kernels.regex.program cimport (
    Clue, Program, class_after, class_before, has_clue, has_final_newline, leads_pair, pair_class,
)


cdef enum:
    SAMPLE = 64  # rows


cdef inline int test_forward(Automaton *automaton, Ref text, Py_ssize_t *read) noexcept nogil:
    """Also tells how many bytes it read."""
    cdef const Program *program = automaton.program
    cdef const uint8_t *classes = program.byte_classes
    cdef Py_ssize_t at = 0, stop = text.size - has_final_newline(program, text)
    cdef State *state = automaton.first
    cdef State *following
    while state.outcome == GOING:
        while at < stop:
            following = successors(state)[classes[<uint8_t>text.data[at]]]
            if following.outcome != GOING:
                if at + 1 == stop or not leads_pair(text.data[at]):
                    break
                following = successors(state)[pair_class(program, text.data + at)]
                if following.outcome != GOING:
                    break
                at += 1
            state, at = following, at + 1
        state = advance(automaton, state, class_after(program, text, &at))
    read[0] = at
    return state.outcome


cdef inline int test_backward(Automaton *automaton, Ref text) noexcept nogil:
    cdef Py_ssize_t at = text.size
    cdef State *state = automaton.first
    while state.outcome == GOING:
        state = advance(automaton, state, class_before(automaton.program, text, &at))
    return state.outcome


cdef inline Py_ssize_t keep_rows_with(Clue clue, const Ref *texts, uint16_t *rows, Py_ssize_t count) noexcept nogil:
    """Gives how many are left. If the first rows show the clue to be of little use, all the others are."""
    cdef Py_ssize_t at, kept = 0
    for at in range(count):
        if at == SAMPLE and 4 * kept > 3 * at:
            memmove(rows + kept, rows + at, (count - at) * sizeof(uint16_t))
            return kept + count - at
        rows[kept] = rows[at]
        kept += has_clue(clue, texts[rows[at]])
    return kept


cdef inline Py_ssize_t test_in_lanes(
    const Automaton *automaton, const Ref *texts, uint16_t *rows, Py_ssize_t count, uint8_t *found
) noexcept nogil:
    """Leaves the rows that must be read alone, and gives how many they are."""
    cdef const Program *program = automaton.program
    cdef State *last[LANES]
    cdef Py_ssize_t first = 0, alone = 0, lane, row
    # With one anchor, the first few bytes settle most texts, whatever their lengths.
    if program.is_anchored_at_start == program.is_anchored_at_end:
        order_by_length(texts, rows, count)
    while first + LANES <= count:
        if automaton.is_backward:
            run_lanes(automaton, texts, rows + first, -1, NULL, last)
        else:
            run_lanes(automaton, texts, rows + first, 1, NULL, last)
        for lane in range(LANES):
            row = rows[alone] = rows[first + lane]
            found[row] = last[lane].outcome == FOUND
            alone += (last[lane].outcome == UNKNOWN) | has_final_newline(program, texts[row])
        first += LANES
    memmove(rows + alone, rows + first, (count - first) * sizeof(uint16_t))
    return alone + count - first


cdef inline int test_rows(
    Automaton *automaton, const Ref *texts, const uint8_t *live, Py_ssize_t count, uint8_t *found
) noexcept nogil:
    """For at most a batch."""
    cdef uint16_t rows[BATCH]
    cdef Py_ssize_t at, read
    cdef int outcome
    memset(found, 0, count)
    count = list_rows(live, count, rows)
    if automaton.program.clue != NULL:
        count = keep_rows_with(automaton.program.clue[0], texts, rows, count)
    if count >= FEWEST_ROWS:
        count = test_in_lanes(automaton, texts, rows, count, found)
    for at in range(count):
        if automaton.is_backward:
            outcome = test_backward(automaton, texts[rows[at]])
        else:
            outcome = test_forward(automaton, texts[rows[at]], &read)
        if outcome == UNKNOWN:
            return automaton.failure
        found[rows[at]] = outcome == FOUND
    return TV_OK
