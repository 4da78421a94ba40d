# Where a text's matches and their groups are.
#
# The text is read backward once, which leaves a *trail*: for each place, the nodes from which a match can still be
# reached. A walk forward then takes the first branch that is among those, and so never has to turn back. All the
# matches of a text therefore take linear time together.
#
# A trail covers a window of the text. Each window to the right of it has left a bookmark, from which it is read again.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_OK, Ref
from tyval._core.kernels.regex.automaton cimport (
    ABSENT, FOUND, GOING, UNKNOWN, Automaton, State, advance, close_automaton, forget_states, is_full, leads_to_match,
    new_memory, open_automaton, pay, state_of_sets, successors,
)
from tyval._core.kernels.regex.program cimport (
    CHARACTER, LONGEST_CHARACTER, MATCH, SAVE, SPLIT, Node, Program, class_before, leads_pair, pair_class,
)
from tyval._core.kernels.text.code_points cimport is_continuation
from tyval._core.values.arena cimport allocate


cdef enum:
    WINDOW = 2048  # bytes of text; it also holds the trails of a set of lanes
    # In estimated nanoseconds.
    WALK_WORK = 5
    UNPAID_NODES = 4096


cdef struct Bookmark:
    Bookmark *next
    Py_ssize_t low, high
    int side
    uint64_t *crossed


cdef struct Paths:
    Automaton automaton
    State **room
    Ref text
    State **trail  # the state of each place, from `high` down
    Py_ssize_t high
    Bookmark *bookmarks
    Py_ssize_t walked  # nodes that have not been paid for
    Py_ssize_t start, stop  # of the latest match
    Py_ssize_t *slots  # the ends of its groups, or -1


cdef inline State *within_character(const Paths *paths) noexcept nogil:
    """What a trail has between the bytes of a character. No match starts there, and every path goes through."""
    return paths.automaton.outcomes[<int>FOUND]


cdef inline int open_paths(Paths *paths) noexcept nogil:
    cdef Automaton *automaton = &paths.automaton
    cdef Py_ssize_t places = WINDOW + LONGEST_CHARACTER
    if paths.room == NULL:
        paths.room = <State **>new_memory(automaton, sizeof(State *) * (places + 2 * automaton.program.groups))
    automaton.is_backward = automaton.keeps_paths = True
    if paths.room == NULL or open_automaton(automaton):
        return TV_FAIL_MEMORY
    paths.slots = <Py_ssize_t *>(paths.room + places)
    memset(within_character(paths).crossed, 0xff, automaton.set_bytes)
    return TV_OK


cdef inline void close_paths(Paths *paths) noexcept nogil:
    close_automaton(&paths.automaton)
    free(paths.room)


# Reading backward

cdef inline State *read_window(Paths *paths, State *state, Py_ssize_t *place, Py_ssize_t low) noexcept nogil:
    """Lays the trail from `place` down, and moves that to the first place left out. Gives the last state.

    Without a `low`, which is then -2, it stops where the window or the automaton is full.
    """
    cdef Automaton *automaton = &paths.automaton
    cdef const uint8_t *classes = automaton.program.byte_classes
    cdef Ref text = paths.text
    cdef Py_ssize_t high = place[0], at = high, after, end = max(low, high - WINDOW, -1), plain_end = max(end, 0)
    cdef State **trail = paths.room
    cdef State *following
    paths.trail, paths.high = trail, high
    while at > end and state.outcome == GOING:
        after = at
        state = trail[high - after] = advance(automaton, state, class_before(automaton.program, text, &at))
        for after in range(at + 1, after):
            trail[high - after] = within_character(paths)
        if low < -1 and is_full(automaton):
            break
        while at > plain_end:
            following = successors(state)[classes[<uint8_t>text.data[at - 1]]]
            after = at
            if following.outcome != GOING:
                if at < 2 or not (leads_pair(text.data[at - 2]) and is_continuation(text.data[at - 1])):
                    break
                following = successors(state)[pair_class(automaton.program, text.data + at - 2)]
                if following.outcome != GOING:
                    break
                at -= 1
                trail[high - at] = within_character(paths)
            state = trail[high - after] = following
            at -= 1
    place[0] = at
    return state


cdef inline State *resume(Automaton *automaton, const uint64_t *crossed, int side) noexcept nogil:
    """A state that goes on as such a one does, in an automaton that has room."""
    memset(automaton.sets, 0, automaton.set_bytes)
    memcpy(automaton.sets, crossed, 8 * automaton.words)
    if is_full(automaton):
        forget_states(automaton)
    return state_of_sets(automaton, side, False)


cdef inline int lay_trail(Paths *paths, Ref text) noexcept nogil:
    cdef Automaton *automaton = &paths.automaton
    cdef State *first = automaton.first
    cdef State *last
    cdef Bookmark *bookmark
    cdef Py_ssize_t at = text.size
    paths.text, paths.bookmarks = text, NULL
    if is_full(automaton):
        forget_states(automaton)
    while first.outcome == GOING:
        last = read_window(paths, first, &at, -2)
        if last.outcome != GOING:
            break
        if at < 0:
            return TV_OK
        bookmark = <Bookmark *>allocate(automaton.context, sizeof(Bookmark) + 8 * automaton.words)
        if bookmark == NULL:
            return TV_FAIL_MEMORY
        bookmark[0] = Bookmark(paths.bookmarks, at, paths.high, first.side, <uint64_t *>(bookmark + 1))
        memcpy(bookmark.crossed, first.crossed, 8 * automaton.words)
        paths.bookmarks = bookmark
        first = resume(automaton, last.crossed, last.side)
    return automaton.failure


cdef inline bint next_window(Paths *paths) noexcept nogil:
    """False if it fails."""
    cdef Bookmark *bookmark = paths.bookmarks
    cdef Py_ssize_t at = bookmark.high
    paths.bookmarks = bookmark.next
    cdef State *first = resume(&paths.automaton, bookmark.crossed, bookmark.side)
    return read_window(paths, first, &at, bookmark.low).outcome == GOING


# Walking forward

cdef inline int walk(Paths *paths, uint32_t start) noexcept nogil:
    """From the node `start`, at `paths.start`, to the end of the match."""
    cdef const Program *program = paths.automaton.program
    cdef const Node *nodes = program.nodes
    cdef const Node *node = nodes + start
    cdef Py_ssize_t at = paths.start, high = paths.high, walked = paths.walked + program.groups, slot
    cdef State **trail = paths.trail
    cdef State *state = trail[high - at]
    for slot in range(program.groups):
        paths.slots[2 * slot] = paths.slots[2 * slot + 1] = -1
    while node.kind != MATCH:
        walked += 1
        if node.kind == SPLIT:
            if not leads_to_match(state, node.next):
                node = nodes + node.operand
                continue
            if nodes[node.next].kind == CHARACTER and nodes + nodes[node.next].next == node:
                # A loop of one character needs no walk, but for its last turn.
                while at < high and leads_to_match(trail[high - at - 1], node.next):
                    at += 1
            node = nodes + node.next
        if node.kind == SPLIT or node.kind == MATCH:
            continue
        if node.kind == SAVE:
            paths.slots[node.operand] = at
        elif node.kind == CHARACTER:
            state = within_character(paths)
            while state == within_character(paths):
                at += 1
                if at > high:
                    if not next_window(paths):
                        return UNKNOWN
                    high = paths.high
                state = trail[high - at]
            if walked > UNPAID_NODES:
                if pay(&paths.automaton, WALK_WORK * walked):
                    return UNKNOWN
                walked = 0
        node = nodes + node.next
    paths.stop, paths.walked = at, walked
    return FOUND


cdef inline int match_from(Paths *paths, Py_ssize_t at) noexcept nogil:
    """FOUND, ABSENT, or UNKNOWN after a failure."""
    while True:
        while at <= paths.high and not paths.trail[paths.high - at].starts_match:
            at += 1
        if at <= paths.high:
            paths.start = at
            return walk(paths, paths.automaton.program.start)
        if paths.bookmarks == NULL:
            return ABSENT
        if not next_window(paths):
            return UNKNOWN


cdef inline int next_match(Paths *paths) noexcept nogil:
    """As in `re`, a match may be empty where the last one ended, unless that was empty too."""
    cdef uint32_t nonempty_start = paths.automaton.program.nonempty_start
    if paths.start < paths.stop:
        return match_from(paths, paths.stop)
    if leads_to_match(paths.trail[paths.high - paths.stop], nonempty_start):
        return walk(paths, nonempty_start)
    return match_from(paths, paths.stop + 1)
