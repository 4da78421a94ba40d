# A deterministic automaton whose states are made when a text first leads to them.
#
# A state is the set of nodes that have just taken a character. Making one takes time in proportion to the pattern, and
# the states are forgotten when they fill their room, so both time and memory are bounded whatever the pattern is.

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy, memset

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_OK, Context
from tyval._core.kernels.elements cimport trailing_zeros
from tyval._core.kernels.regex.program cimport (
    CHARACTER, EDGE, FAIL, FINAL_NEWLINE, MATCH, SPLIT, TEST, Node, Program, holds, takes,
)
from tyval._core.runs.allowance cimport claim_for_good
from tyval._core.runs.run cimport check_signals
from tyval._core.values.arena cimport allowance_of, spend


cdef enum:
    ROOM = 4 << 20  # bytes
    # In estimated nanoseconds.
    STATE_WORK = 200
    NODE_WORK = 8
    WORK_BETWEEN_SIGNALS = 100_000_000

# How a search stands. Each outcome but the first has one state, which leads only to itself.
cdef enum:
    GOING
    UNKNOWN  # the next state has not been made, or making it failed
    FOUND
    ABSENT


# In memory a state follows its sets, and is followed by the next state for each class.
cdef struct State:
    State *children[2]  # in a tree by the bits of the hash
    State *older
    uint64_t hash
    uint64_t *crossed  # the nodes that took the last character
    short side  # that character's
    short is_past_match
    short outcome
    short starts_match


cdef struct Automaton:
    const Program *program
    bint is_backward
    # One that keeps paths reads all of the text. Each of its states also has the set of nodes from which a match can be
    # reached, at the place that it was entered from.
    bint keeps_paths
    # One that outlasts a match starts no more after it, and has FOUND once all that it had started are over.
    bint outlasts_match
    Py_ssize_t words  # of one set
    Py_ssize_t set_bytes  # of a state's sets
    State *first
    State *outcomes[4]
    State *root
    State *newest
    Py_ssize_t size, claimed
    uint64_t *sets  # those of the state that is being made
    uint32_t *pending
    Context *context
    double unpolled
    int failure


cdef inline State **successors(const State *state) noexcept nogil:
    return <State **>(state + 1)


cdef inline bint has(const uint64_t *nodes, size_t node) noexcept nogil:
    return nodes[node >> 6] >> (node & 63) & 1


cdef inline void put(uint64_t *nodes, size_t node) noexcept nogil:
    nodes[node >> 6] |= <uint64_t>1 << (node & 63)


cdef inline bint leads_to_match(const State *state, size_t node) noexcept nogil:
    """The words of this set lie just before the state, last first, so that reading it follows no pointer."""
    return (<const uint64_t *>state - 1 - (node >> 6))[0] >> (node & 63) & 1


cdef inline int pay(Automaton *automaton, double work) noexcept nogil:
    automaton.unpolled += work
    automaton.failure = spend(automaton.context, work)
    if automaton.unpolled > WORK_BETWEEN_SIGNALS and not automaton.failure:
        automaton.unpolled = 0
        automaton.failure = check_signals(automaton.context)
    return automaton.failure


cdef inline void *new_memory(Automaton *automaton, Py_ssize_t size) noexcept nogil:
    """Zeroed. It outlasts the call, and counts against the one that first needs so much."""
    cdef Py_ssize_t more = max(automaton.size + size - automaton.claimed, 0)
    cdef void *made = calloc(size, 1) if claim_for_good(allowance_of(automaton.context), more) else NULL
    if made == NULL:
        automaton.failure = TV_FAIL_MEMORY
    else:
        automaton.size += size
        automaton.claimed += more
    return made


cdef inline void lead_all(const Automaton *automaton, State *state, State *target) noexcept nogil:
    cdef Py_ssize_t class_
    for class_ in range(automaton.program.class_count):
        successors(state)[class_] = target


cdef inline Py_ssize_t state_bytes(const Automaton *automaton) noexcept nogil:
    return automaton.set_bytes + sizeof(State) + automaton.program.class_count * sizeof(State *)


cdef inline State *state_in(const Automaton *automaton, char *memory) noexcept nogil:
    cdef State *state = <State *>(memory + automaton.set_bytes)
    state.crossed = <uint64_t *>memory
    return state


cdef inline int open_automaton(Automaton *automaton) noexcept nogil:
    cdef const Program *program = automaton.program
    automaton.words = (program.node_count + 63) // 64
    automaton.set_bytes = 8 * automaton.words * (1 + automaton.keeps_paths)
    cdef Py_ssize_t size = state_bytes(automaton), scratch = 16 * automaton.words
    cdef char *memory = <char *>new_memory(automaton, scratch + 4 * size + 4 * program.node_count)
    cdef int outcome
    if memory == NULL:
        return TV_FAIL_MEMORY
    automaton.sets, automaton.pending = <uint64_t *>memory, <uint32_t *>(memory + scratch + 4 * size)
    for outcome in range(4):
        automaton.outcomes[outcome] = state_in(automaton, memory + scratch + outcome * size)
        automaton.outcomes[outcome].outcome = outcome
        lead_all(automaton, automaton.outcomes[outcome], automaton.outcomes[outcome])
    automaton.first = automaton.outcomes[GOING]
    automaton.first.side = program.sides[EDGE]
    forget_states(automaton)
    return TV_OK


cdef inline void forget_states(Automaton *automaton) noexcept nogil:
    cdef State *state
    while automaton.newest != NULL:
        state, automaton.newest = automaton.newest, automaton.newest.older
        free(state.crossed)
    automaton.root, automaton.size = NULL, 0
    lead_all(automaton, automaton.first, automaton.outcomes[UNKNOWN])


cdef inline void close_automaton(Automaton *automaton) noexcept nogil:
    if automaton.first != NULL:
        forget_states(automaton)
        free(automaton.sets)


cdef inline bint is_full(const Automaton *automaton) noexcept nogil:
    return automaton.size > ROOM


cdef inline State *state_of_sets(Automaton *automaton, int side, bint is_past_match) noexcept nogil:
    cdef uint64_t hash = side, bits
    cdef Py_ssize_t word
    for word in range(automaton.set_bytes // 8):
        hash = (hash ^ automaton.sets[word]) * 0x9e3779b97f4a7c15ULL
        hash ^= hash >> 29
    cdef State **link = &automaton.root
    cdef State *state
    bits = hash
    while link[0] != NULL:
        state = link[0]
        if state.hash == hash and state.side == side and state.is_past_match == is_past_match:
            if not memcmp(state.crossed, automaton.sets, automaton.set_bytes):
                return state
        link, bits = &state.children[bits >> 63], bits << 1
    cdef char *memory = <char *>new_memory(automaton, state_bytes(automaton))
    if memory == NULL or pay(automaton, state_bytes(automaton) // 2):
        free(memory)
        return automaton.outcomes[UNKNOWN]
    memcpy(memory, automaton.sets, automaton.set_bytes)
    state = link[0] = state_in(automaton, memory)
    state.hash, state.side, state.is_past_match, state.older = hash, side, is_past_match, automaton.newest
    state.starts_match = automaton.keeps_paths and leads_to_match(state, automaton.program.start)
    automaton.newest = state
    lead_all(automaton, state, automaton.outcomes[UNKNOWN])
    return state


# Following the graph from a state, without taking a character and then over one

cdef struct Spread:
    uint64_t *crossed
    uint64_t *reached
    uint32_t *pending
    Py_ssize_t count


cdef inline void reach(Spread *spread, uint32_t node) noexcept nogil:
    if not has(spread.reached, node):
        put(spread.reached, node)
        spread.pending[spread.count] = node
        spread.count += 1


cdef inline void spread_forward(const Program *program, Spread *spread, int before, uint32_t class_) noexcept nogil:
    cdef const Node *node
    cdef Py_ssize_t done = 0
    while done < spread.count:
        node = &program.nodes[spread.pending[done]]
        if node.kind == CHARACTER:
            if takes(program, node, class_):
                put(spread.crossed, spread.pending[done])
        elif node.kind > FAIL and (node.kind != TEST or holds(program, node, before, program.sides[class_])):
            reach(spread, node.next)
            if node.kind == SPLIT:
                reach(spread, node.operand)
        done += 1


cdef inline Py_ssize_t spread_backward(
    const Program *program, Spread *spread, int after, uint32_t class_
) noexcept nogil:
    """Gives how many edges it looked at."""
    cdef const Node *node
    cdef Py_ssize_t done = 0, edges = 0
    cdef uint32_t target, at
    reach(spread, MATCH)
    while done < spread.count:
        target = spread.pending[done]
        for at in range(program.source_starts[target], program.source_starts[target + 1]):
            node = &program.nodes[program.sources[at]]
            edges += 1
            if node.kind == CHARACTER:
                if takes(program, node, class_):
                    put(spread.crossed, program.sources[at])
            elif node.kind != TEST or holds(program, node, program.sides[class_], after):
                reach(spread, program.sources[at])
        done += 1
    return edges


cdef inline int outcome_of(const Automaton *automaton, bint has_match, uint32_t class_) noexcept nogil:
    """For the state that is being made."""
    cdef const Program *program = automaton.program
    cdef bint is_anchored = program.is_anchored_at_end if automaton.is_backward else program.is_anchored_at_start
    cdef Py_ssize_t word
    if has_match and not automaton.outlasts_match:
        return FOUND
    if not has_match and class_ != EDGE and (class_ == FINAL_NEWLINE or not is_anchored):
        return GOING
    for word in range(automaton.words):
        if automaton.sets[word]:
            return GOING
    return FOUND if has_match else ABSENT


cdef inline State *learn(Automaton *automaton, State *state, uint32_t class_) noexcept nogil:
    """Makes the next state. Unless the automaton keeps paths, all others may be forgotten."""
    cdef const Program *program = automaton.program
    cdef Py_ssize_t words = automaton.words, word, edges = 0
    cdef Spread spread = Spread(automaton.sets, automaton.sets + words, automaton.pending, 0)
    cdef uint64_t bits
    cdef uint32_t node
    memset(automaton.sets, 0, 16 * words)
    for word in range(words):
        bits = state.crossed[word]
        while bits:
            node, bits = 64 * word + trailing_zeros(bits), bits & (bits - 1)
            reach(&spread, node if automaton.is_backward else program.nodes[node].next)
            edges += 1
    if automaton.is_backward:
        edges = spread_backward(program, &spread, state.side, class_)
    else:
        if not state.is_past_match:
            reach(&spread, program.start)
        spread_forward(program, &spread, state.side, class_)
    if pay(automaton, STATE_WORK + NODE_WORK * (words + spread.count + edges // 2)):
        return automaton.outcomes[UNKNOWN]

    cdef bint has_match = state.is_past_match or has(spread.reached, program.start if automaton.is_backward else MATCH)
    cdef int outcome = GOING if automaton.keeps_paths else outcome_of(automaton, has_match, class_)
    has_match &= automaton.outlasts_match
    if automaton.keeps_paths:
        for word in range(words // 2):
            bits = spread.reached[word]
            spread.reached[word] = spread.reached[words - 1 - word]
            spread.reached[words - 1 - word] = bits
    elif outcome == GOING and is_full(automaton):
        forget_states(automaton)
        return state_of_sets(automaton, program.sides[class_], has_match)
    cdef State *made = automaton.outcomes[outcome]
    if outcome == GOING:
        made = state_of_sets(automaton, program.sides[class_], has_match)
    successors(state)[class_] = made
    return made


cdef inline State *advance(Automaton *automaton, State *state, uint32_t class_) noexcept nogil:
    """If the result's outcome is UNKNOWN, the automaton has the failure."""
    cdef State *following = successors(state)[class_]
    return learn(automaton, state, class_) if following.outcome == UNKNOWN else following
