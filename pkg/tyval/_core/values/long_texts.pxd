# The long texts that a thread has met lately, with what it has learned of where their code points lie.
#
# A text is known by its address, so the loop that runs the kernels must keep it there: by lending its owner, or by
# forgetting all texts before any of them can go.

from cpython.object cimport PyObject
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free

from tyval._core.kernels.abi cimport Ref
from tyval._core.runs.allowance cimport Allowance, refund


# Only a plan that runs with the GIL lends owners.
cdef extern from "Python.h" nogil:
    void hold_owner "Py_XINCREF"(PyObject *)
    void drop_owner "Py_XDECREF"(PyObject *)
    Py_ssize_t holders_of "Py_REFCNT"(PyObject *)


cdef enum:
    LONG_TEXT = 512  # bytes; a shorter scan is about as quick as a look-up
    MOST_TEXTS = 8
    INDEX_STRIDE = 128


cdef struct LongText:
    Ref text
    PyObject *owner  # a counted reference, or NULL
    uint64_t last_use
    Py_ssize_t scanned  # bytes that kernels have walked over for want of an index
    Py_ssize_t length  # in code points; -1 until it is indexed
    Py_ssize_t *counts  # how many code points start before each multiple of the stride; NULL for ASCII


cdef struct LongTexts:
    LongText *entries  # NULL until there is one
    int count
    uint64_t uses
    bint admits  # whether a kernel may remember its first operand
    PyObject *lender  # that operand's owner, or NULL if it lasts anyway


cdef inline Py_ssize_t index_bytes(Ref text) noexcept nogil:
    return (text.size // INDEX_STRIDE + 1) * sizeof(Py_ssize_t)


cdef inline LongText *text_around(LongTexts *texts, Ref part) noexcept nogil:
    """The remembered text that this is, or is a slice of; or NULL."""
    cdef LongText *entry
    cdef size_t offset
    cdef int i
    for i in range(texts.count):
        entry = &texts.entries[i]
        offset = <size_t>part.data - <size_t>entry.text.data
        if part.size <= entry.text.size and offset <= <size_t>(entry.text.size - part.size):
            texts.uses += 1
            entry.last_use = texts.uses
            return entry
    return NULL


cdef inline void forget_text(LongTexts *texts, int position, Allowance *allowance) noexcept nogil:
    cdef LongText entry = texts.entries[position]
    texts.count -= 1
    texts.entries[position] = texts.entries[texts.count]
    if entry.counts != NULL:
        free(entry.counts)
        refund(allowance, index_bytes(entry.text))
    drop_owner(entry.owner)


cdef inline LongText *remember_text(LongTexts *texts, Ref text, PyObject *owner, Allowance *allowance) noexcept nogil:
    """Takes the place of the text that was used longest ago, if need be. NULL if there is no memory."""
    cdef int oldest = 0, i
    if texts.entries == NULL:
        texts.entries, texts.uses = <LongText *>calloc(MOST_TEXTS, sizeof(LongText)), 0
        if texts.entries == NULL:
            return NULL
    hold_owner(owner)
    if texts.count == MOST_TEXTS:
        for i in range(MOST_TEXTS):
            if texts.entries[i].last_use < texts.entries[oldest].last_use:
                oldest = i
        forget_text(texts, oldest, allowance)
    cdef LongText *entry = &texts.entries[texts.count]
    texts.count += 1
    texts.uses += 1
    entry.text, entry.owner, entry.last_use = text, owner, texts.uses
    entry.scanned, entry.length, entry.counts = 0, -1, NULL
    return entry


cdef inline void forget_unused_texts(LongTexts *texts, Allowance *allowance) noexcept nogil:
    """Those that nothing else holds, lest they count against a limit on memory."""
    cdef int position, i, held_here
    cdef PyObject *owner
    for position in range(texts.count - 1, -1, -1):
        owner, held_here = texts.entries[position].owner, 0
        for i in range(texts.count):
            held_here += texts.entries[i].owner == owner
        if owner != NULL and holders_of(owner) == held_here:
            forget_text(texts, position, allowance)


cdef inline void forget_texts(LongTexts *texts, Allowance *allowance) noexcept nogil:
    if texts.entries != NULL:
        while texts.count:
            forget_text(texts, 0, allowance)
        free(texts.entries)
        texts.entries = NULL
