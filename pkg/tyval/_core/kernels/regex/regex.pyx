"""Kernels for regular expressions. Their parameter is a `Pattern`."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_OK, Context, Ref
from tyval._core.kernels.elements cimport append, view
from tyval._core.kernels.regex.automaton cimport (
    FOUND, GOING, UNKNOWN, Automaton, State, close_automaton, forget_states, open_automaton, pay,
)
from tyval._core.kernels.regex.lanes cimport BATCH, LANES, TOO_LONG, list_rows, order_by_length, run_lanes
from tyval._core.kernels.regex.paths cimport (
    UNPAID_NODES, WALK_WORK, Paths, close_paths, lay_trail, match_from, next_match, open_paths,
)
from tyval._core.kernels.regex.program cimport (
    FINAL_NEWLINE, SHORT_CODES, Clue, Node, Program, has_final_newline, wide_class,
)
from tyval._core.kernels.regex.testing cimport test_forward, test_rows
from tyval._core.runs.allowance cimport atomic_add, atomic_read
from tyval._core.values.arena cimport allocate
from tyval._core.values.sharing cimport FREE_THREADED


cdef extern from * nogil:
    """
    #define tv_seize(flag) (!__atomic_exchange_n(flag, 1, __ATOMIC_ACQUIRE))
    #define tv_let_go(flag) __atomic_store_n(flag, 0, __ATOMIC_RELEASE)
    #define tv_follow(link) __atomic_load_n(link, __ATOMIC_ACQUIRE)
    #define tv_attach(link, item) __sync_bool_compare_and_swap(link, NULL, item)
    static unsigned tv_threads_met;
    static _Thread_local unsigned tv_own_number;
    #define tv_thread_number() \\
        (tv_own_number ? tv_own_number : (tv_own_number = __atomic_add_fetch(&tv_threads_met, 1, __ATOMIC_RELAXED)))
    """
    bint seize "tv_seize"(int *flag)
    void let_go "tv_let_go"(int *flag)
    void *follow "tv_follow"(void **link)
    bint attach "tv_attach"(void **link, void *item)
    unsigned thread_number "tv_thread_number"()


cdef enum:
    # Once all patterns together keep so many bytes of states between calls, only those with few keep any more.
    MOST_KEPT = 64 << 20
    FEW_KEPT = 64 << 10
    CHAINS = 8  # of searchers. Without the GIL, threads that began at one would take turns at its flag on each call.
    CACHE_LINE = 128


# The states that a pattern has learned. One thread at a time uses a searcher, and a pattern has as many as it needs.
cdef struct Searcher:
    void *next
    int is_busy
    int64_t kept
    Automaton tester
    Automaton scout  # finds how far the first match can reach
    Paths paths
    char apart[CACHE_LINE]  # from whatever another thread has next to it


cdef int64_t kept_by_all = 0


cdef const void *address_of(array) except? NULL:
    return <const void *><size_t>array.buffer_info()[0]


@cython.final
@cython.no_gc
cdef class Pattern:
    """A program, and what its searches have learned."""

    cdef Program program
    cdef object source
    cdef void *searchers[CHAINS]

    def __cinit__(self, source):
        cdef Program *program = &self.program
        cdef uint32_t code
        self.source, alphabet = source, source.alphabet
        program.nodes, program.node_count = <const Node *>address_of(source.nodes), len(source.nodes) // 3
        program.sources = <const uint32_t *>address_of(source.sources)
        program.source_starts = <const uint32_t *>address_of(source.source_starts)
        program.tests = <const uint64_t *>address_of(source.tests)
        program.start, program.nonempty_start = source.start, source.nonempty_start
        program.is_anchored_at_start = source.is_anchored_at_start
        program.is_anchored_at_end = source.is_anchored_at_end
        if source.clue:
            program.clue = <const Clue *><const char *>source.clue
        program.class_count, program.sides = len(alphabet.sides), alphabet.sides
        program.byte_classes = alphabet.byte_classes
        program.wide_starts = <const uint32_t *>address_of(alphabet.wide_starts)
        program.wide_classes = <const uint32_t *>address_of(alphabet.wide_classes)
        program.wide_count = len(alphabet.wide_starts)
        for code in range(128, SHORT_CODES):
            program.short_classes[code] = wide_class(program, code)
        program.members, program.member_bytes = alphabet.members, len(alphabet.members) // len(alphabet.sides)
        program.minds_final_newline = program.sides[<int>FINAL_NEWLINE] != program.sides[program.byte_classes[10]]
        program.groups, program.literals = source.groups, source.literals
        program.pieces, program.piece_count = <const int64_t *>address_of(source.pieces), len(source.pieces)

    def __dealloc__(self):
        cdef Searcher *searcher
        cdef int chain
        for chain in range(CHAINS):
            while self.searchers[chain] != NULL:
                searcher = <Searcher *>self.searchers[chain]
                self.searchers[chain] = searcher.next
                atomic_add(&kept_by_all, -searcher.kept)
                close_automaton(&searcher.tester)
                close_automaton(&searcher.scout)
                close_paths(&searcher.paths)
                free(searcher)


cdef inline Searcher *borrow(const void *pattern, Context *context) noexcept nogil:
    """NULL if there is no memory."""
    cdef void **link = &(<Pattern>pattern).searchers[thread_number() % CHAINS if FREE_THREADED else 0]
    cdef const Program *program = &(<Pattern>pattern).program
    cdef Searcher *searcher
    while True:
        searcher = <Searcher *>follow(link)
        if searcher == NULL:
            searcher = <Searcher *>calloc(1, sizeof(Searcher))
            if searcher == NULL:
                return NULL
            searcher.tester.program = searcher.scout.program = searcher.paths.automaton.program = program
            searcher.tester.is_backward = program.is_anchored_at_end and not program.is_anchored_at_start
            searcher.scout.outlasts_match = True
            if not attach(link, searcher):
                free(searcher)
        elif seize(&searcher.is_busy):
            break
        else:
            link = &searcher.next
    searcher.tester.context = searcher.scout.context = searcher.paths.automaton.context = context
    if searcher.tester.first == NULL and open_automaton(&searcher.tester):
        give_back(searcher)
        return NULL
    return searcher


cdef inline void shed(Automaton *automaton) noexcept nogil:
    if automaton.size > FEW_KEPT and automaton.first != NULL and atomic_read(&kept_by_all) > MOST_KEPT:
        forget_states(automaton)
        automaton.claimed = 0


cdef inline int64_t size_of(const Searcher *searcher) noexcept nogil:
    return searcher.tester.size + searcher.scout.size + searcher.paths.automaton.size


cdef inline void give_back(Searcher *searcher) noexcept nogil:
    if searcher.kept != size_of(searcher):
        shed(&searcher.tester)
        shed(&searcher.scout)
        shed(&searcher.paths.automaton)
        atomic_add(&kept_by_all, size_of(searcher) - searcher.kept)
        searcher.kept = size_of(searcher)
    let_go(&searcher.is_busy)


# Makes a row's result from a text whose trail is laid. Every such result is as large as a Ref.
ctypedef int (*Use)(Paths *paths, Ref *result) noexcept nogil


cdef inline int pay_for_walks(Paths *paths) noexcept nogil:
    cdef Py_ssize_t walked = paths.walked
    paths.walked = 0
    return pay(&paths.automaton, WALK_WORK * walked)


cdef int use_alone(Searcher *searcher, Ref text, Use use, Ref *result) noexcept nogil:
    cdef Automaton *scout = &searcher.scout
    cdef Py_ssize_t read
    if use == locate_first and text.size >= TOO_LONG:
        if (scout.first == NULL and open_automaton(scout)) or test_forward(scout, text, &read) == UNKNOWN:
            return scout.failure
        # With one byte more, no newline that was read becomes the final one.
        text.size = min(text.size, read + 1)
    return lay_trail(&searcher.paths, text) or use(&searcher.paths, result)


cdef int use_batch(
    Searcher *searcher, const Ref *texts, const uint8_t *live, Py_ssize_t count, Use use, Ref *results
) noexcept nogil:
    cdef Paths *paths = &searcher.paths
    cdef uint8_t found[BATCH]
    cdef uint16_t rows[BATCH]
    cdef State *last[LANES]
    cdef Py_ssize_t at, lane, row
    if paths.automaton.first == NULL and open_paths(paths):
        return TV_FAIL_MEMORY
    # To rule out one short text would take as long as to search it.
    if count == 1 and live == NULL and texts[0].size < TOO_LONG:
        return use_alone(searcher, texts[0], use, results) or pay_for_walks(paths)
    cdef int failure = test_rows(&searcher.tester, texts, live, count, found)
    if failure:
        return failure
    count = list_rows(found, count, rows)
    cdef Py_ssize_t in_lanes = order_by_length(texts, rows, count), first = 0, alone = 0
    while first < in_lanes:
        run_lanes(&paths.automaton, texts, rows + first, -1, paths.room, last)
        for lane in range(LANES):
            row = rows[first + lane]
            if last[lane].outcome != GOING or has_final_newline(paths.automaton.program, texts[row]):
                rows[alone], alone = row, alone + 1
                continue
            paths.text, paths.bookmarks = texts[row], NULL
            paths.trail, paths.high = paths.room + lane * TOO_LONG, texts[row].size
            failure = use(paths, results + row)
            if failure:
                return failure
        first += LANES
    for at in range(alone + count - in_lanes):
        row = rows[at if at < alone else at - alone + in_lanes]
        failure = use_alone(searcher, texts[row], use, results + row)
        if failure:
            return failure
    return pay_for_walks(paths)


cdef int search(
    size_t n, void *out, const void *operand, const uint8_t *live, const void *pattern, Context *context, Use use
) noexcept nogil:
    """Without a `use`, it tells which rows have a match. With one, the other rows keep the results that they have."""
    cdef const Ref *texts = <const Ref *>operand
    cdef Searcher *searcher = borrow(pattern, context)
    cdef size_t first = 0, count
    cdef int failure = TV_OK
    if searcher == NULL:
        return TV_FAIL_MEMORY
    while first < n and not failure:
        count = min(n - first, <size_t>BATCH)
        if use == NULL:
            failure = test_rows(&searcher.tester, texts + first, live, count, <uint8_t *>out + first)
        else:
            failure = use_batch(searcher, texts + first, live, count, use, <Ref *>out + first)
        first += count
        if live != NULL:
            live += count
    give_back(searcher)
    return failure


cdef int run_matches(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    return search(n, out, operands[0], live, params, context, NULL)


cdef inline Ref group_of(const Paths *paths, Py_ssize_t group) noexcept nogil:
    """Empty if it took no part in the match."""
    cdef const Py_ssize_t *ends = paths.slots + 2 * group
    return view(paths.text.data + max(ends[0], 0), ends[1] - ends[0])


# The bytes of a u128 that says where a part of a text is. All are zero if there is none.
cdef struct Place:
    Py_ssize_t start, size_and_one


cdef int locate_first(Paths *paths, Ref *result) noexcept nogil:
    cdef int outcome = match_from(paths, 0)
    if outcome == FOUND and paths.slots[0] >= 0:
        (<Place *>result)[0] = Place(paths.slots[0], paths.slots[1] - paths.slots[0] + 1)
    return paths.automaton.failure if outcome == UNKNOWN else TV_OK


cdef int run_locate_group(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    memset(out, 0, n * sizeof(Place))
    return search(n, out, operands[0], live, params, context, locate_first)


cdef int run_text_at(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef const Ref *texts = <const Ref *>operands[0]
    cdef const Place *places = <const Place *>operands[1]
    cdef size_t row
    for row in range(n):
        if live == NULL or live[row]:
            (<Ref *>out)[row] = view(texts[row].data + places[row].start, max(places[row].size_and_one - 1, 0))
        else:
            (<Ref *>out)[row] = view(NULL, 0)
    return TV_OK


# Bytes in the arena, whose final size is not known.
cdef struct Output:
    char *data
    Py_ssize_t size, capacity


cdef inline bint write(Output *output, const char *data, Py_ssize_t size, Context *context) noexcept nogil:
    """False if there is no memory."""
    cdef char *larger
    if size > output.capacity - output.size or output.data == NULL:
        output.capacity = max(output.size + size, output.capacity << (output.data != NULL))
        larger = allocate(context, output.capacity)
        if larger == NULL:
            return False
        append(larger, output.data, output.size)
        output.data = larger
    append(output.data + output.size, data, size)
    output.size += size
    return True


cdef inline int match_after(Paths *paths) noexcept nogil:
    """Empty matches and long replacements take no character, at which a walk would pay."""
    return UNKNOWN if paths.walked > UNPAID_NODES and pay_for_walks(paths) else next_match(paths)


cdef int list_all(Paths *paths, Ref *result) noexcept nogil:
    cdef Output output = Output(NULL, 0, 4 * sizeof(Ref))
    cdef Ref group
    cdef int outcome = match_from(paths, 0)
    while outcome == FOUND:
        group = group_of(paths, 0)
        if not write(&output, <const char *>&group, sizeof(Ref), paths.automaton.context):
            return TV_FAIL_MEMORY
        paths.walked += 2
        outcome = match_after(paths)
    result[0] = view(output.data, output.size // sizeof(Ref))
    return paths.automaton.failure if outcome == UNKNOWN else TV_OK


cdef int run_extract_all(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    memset(out, 0, n * sizeof(Ref))
    return search(n, out, operands[0], live, params, context, list_all)


cdef int replace_all(Paths *paths, Ref *result) noexcept nogil:
    cdef const Program *program = paths.automaton.program
    cdef Context *context = paths.automaton.context
    cdef Output output = Output(NULL, 0, paths.text.size + 16)
    cdef Py_ssize_t copied = 0, at
    cdef const char *literals
    cdef Ref piece
    cdef int outcome = match_from(paths, 0)
    while outcome == FOUND:
        if not write(&output, paths.text.data + copied, paths.start - copied, context):
            return TV_FAIL_MEMORY
        copied, literals = paths.stop, program.literals
        for at in range(program.piece_count):
            if program.pieces[at] < 0:
                piece = group_of(paths, ~program.pieces[at])
            else:
                piece = view(literals, program.pieces[at])
                literals += piece.size
            if not write(&output, piece.data, piece.size, context):
                return TV_FAIL_MEMORY
        paths.walked += 2 + program.piece_count
        outcome = match_after(paths)
    if outcome == UNKNOWN:
        return paths.automaton.failure
    if not write(&output, paths.text.data + copied, paths.text.size - copied, context):
        return TV_FAIL_MEMORY
    result[0] = view(output.data, output.size)
    return TV_OK


cdef int run_regex_replace(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef const Ref *texts = <const Ref *>operands[0]
    cdef size_t row
    for row in range(n):
        (<Ref *>out)[row] = texts[row] if live == NULL or live[row] else view(NULL, 0)
    return search(n, out, texts, live, params, context, replace_all)


KERNELS = {
    "matches": <size_t>&run_matches,
    "locate_group": <size_t>&run_locate_group,
    "text_at": <size_t>&run_text_at,
    "extract_all": <size_t>&run_extract_all,
    "regex_replace": <size_t>&run_regex_replace,
}
