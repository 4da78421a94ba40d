# A compiled pattern, as `_language/regex/program.py` makes it, and the classes of a text's characters.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from tyval._core.kernels.abi cimport Ref
from tyval._core.kernels.text.code_points cimport is_continuation


# These only read tables.
cdef extern from "Python.h" nogil:
    bint is_alphanumeric "Py_UNICODE_ISALNUM"(unsigned int code_point)
    bint is_decimal "Py_UNICODE_ISDECIMAL"(unsigned int code_point)
    bint is_space "Py_UNICODE_ISSPACE"(unsigned int code_point)


cdef extern from "regex/clue.h" nogil:
    ctypedef struct Clue "tv_clue":
        pass

    bint has_clue "tv_has_clue"(Clue clue, Ref text)


# The kinds of node. The first two are also the numbers of the only nodes of their kinds.
cdef enum:
    MATCH
    FAIL
    CHARACTER  # takes one that is in the set `operand`
    SPLIT  # goes on to `next` if that leads to a match, and otherwise to `operand`
    TEST  # goes on if the test `operand` holds here
    SAVE  # notes this place in the slot `operand`

# The classes that every pattern has.
cdef enum:
    WIDE_BYTE  # no character, but a part of one beyond ASCII
    EDGE
    FINAL_NEWLINE

cdef enum:
    OTHER
    SPACE
    DIGIT
    LETTER
    CATEGORIES

cdef enum:
    SIDES = 6
    LONGEST_CHARACTER = 4  # bytes
    SHORT_CODES = 0x800  # the code points of one or two bytes


cdef struct Node:
    uint32_t kind, next, operand


cdef struct Program:
    const Node *nodes
    Py_ssize_t node_count
    const uint32_t *sources  # the nodes that lead to each node, from its `source_starts` to the next one's
    const uint32_t *source_starts
    const uint64_t *tests  # each has a bit for each pair of sides
    uint32_t start, nonempty_start
    bint is_anchored_at_start, is_anchored_at_end
    const Clue *clue  # or NULL

    Py_ssize_t class_count
    const uint8_t *byte_classes
    uint16_t short_classes[SHORT_CODES]  # what `wide_class` gives
    const uint32_t *wide_starts  # beyond ASCII, where each range of code points starts
    const uint32_t *wide_classes  # for each of those ranges, the class of each category
    Py_ssize_t wide_count
    const uint8_t *members  # for each class, `member_bytes` with a bit for each set
    Py_ssize_t member_bytes
    const uint8_t *sides  # what the tests take each class for
    bint minds_final_newline

    Py_ssize_t groups  # each has two slots
    const int64_t *pieces  # of a replacement: the size of the next literal, or a group with its bits inverted
    Py_ssize_t piece_count
    const char *literals


cdef inline bint takes(const Program *program, const Node *node, uint32_t class_) noexcept nogil:
    return program.members[class_ * program.member_bytes + (node.operand >> 3)] >> (node.operand & 7) & 1


cdef inline bint holds(const Program *program, const Node *node, int before, int after) noexcept nogil:
    return program.tests[node.operand] >> (before * SIDES + after) & 1


cdef inline bint has_final_newline(const Program *program, Ref text) noexcept nogil:
    """Whether the text's last character is of that class."""
    return program.minds_final_newline and text.size and text.data[text.size - 1] == c'\n'


cdef inline uint32_t wide_class(const Program *program, uint32_t code) noexcept nogil:
    cdef Py_ssize_t at = 0, choices = program.wide_count, half
    while choices > 1:
        half = choices >> 1
        at += half if program.wide_starts[at + half] <= code else 0
        choices -= half
    cdef const uint32_t *classes = program.wide_classes + CATEGORIES * at
    if classes[OTHER] == classes[SPACE] == classes[DIGIT] == classes[LETTER]:
        return classes[OTHER]
    if is_alphanumeric(code):
        return classes[DIGIT if classes[DIGIT] != classes[LETTER] and is_decimal(code) else LETTER]
    return classes[SPACE if is_space(code) else OTHER]


cdef inline bint leads_pair(char byte) noexcept nogil:
    return byte & 0xe0 == 0xc0


cdef inline uint32_t pair_class(const Program *program, const char *data) noexcept nogil:
    """Of a character of two bytes."""
    return program.short_classes[(data[0] & 0x1f) << 6 | data[1] & 0x3f]


cdef inline uint32_t class_of(const Program *program, Ref text, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef const uint8_t *data = <const uint8_t *>text.data + start
    cdef Py_ssize_t size = min(stop - start, <Py_ssize_t>LONGEST_CHARACTER), at
    cdef uint32_t code = data[0] & (0x7f >> size)
    if data[0] >= 0x80:
        for at in range(1, size):
            code = code << 6 | data[at] & 0x3f
        return wide_class(program, code)
    return FINAL_NEWLINE if stop == text.size and has_final_newline(program, text) else program.byte_classes[data[0]]


cdef inline uint32_t class_after(const Program *program, Ref text, Py_ssize_t *at) noexcept nogil:
    """Moves past the character."""
    cdef Py_ssize_t start = at[0]
    if start == text.size:
        return EDGE
    at[0] += 1
    while at[0] < text.size and is_continuation(text.data[at[0]]):
        at[0] += 1
    return class_of(program, text, start, at[0])


cdef inline uint32_t class_before(const Program *program, Ref text, Py_ssize_t *at) noexcept nogil:
    """Moves back over the character, or to -1."""
    cdef Py_ssize_t stop = at[0], start = stop - 1
    while start > 0 and stop - start < LONGEST_CHARACTER and is_continuation(text.data[start]):
        start -= 1
    at[0] = start
    return EDGE if start < 0 else class_of(program, text, start, stop)
