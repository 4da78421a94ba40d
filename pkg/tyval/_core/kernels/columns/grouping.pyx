"""Numbering the distinct values of a column in the order in which they first come. None is a value like any other.

Distinct texts can also be numbered in their own order.
"""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, qsort, realloc
from libc.string cimport memcmp, memcpy

from tyval._core.columns.column cimport Column, load_rows
from tyval._core.columns.strings cimport (
    NpyString_acquire_allocator, NpyString_load, NpyString_release_allocator, PyArray_StringDTypeObject,
    npy_packed_static_string, npy_static_string, npy_string_allocator,
)
from tyval._core.kernels.abi cimport Ref

import os

import numpy as np

cnp.import_array()

cdef extern from "members/table.h" nogil:
    enum:
        TV_LONGEST_IN_KEY

    ctypedef struct Hashing "tv_members":
        uint64_t seeds[3]

    uint64_t tv_folded_product(uint64_t x, uint64_t y)
    uint64_t tv_short_key(Ref text)
    uint64_t tv_hashed_key(const Hashing *table, Ref text)
    bint tv_same_long_text(Ref left, Ref right)

ctypedef fused word:
    int8_t
    int16_t
    int32_t
    int64_t

cdef enum:
    FIRST_SLOTS = 1024
    SPARSE_SLOTS = 1 << 15  # up to so many, a table is kept nearly empty, and so a search hardly ever goes on
    DIRECT_SPAN = 1 << 16
    TEXTS_AT_ONCE = 256

cdef struct Slot:
    uint64_t key
    int64_t group  # from 1; 0 in an empty slot

# Secret, so that nobody can choose values that crowd one place. No result depends on them.
cdef Hashing hashing
cdef bytes secret = os.urandom(sizeof(hashing.seeds))
memcpy(hashing.seeds, <char *>secret, sizeof(hashing.seeds))
hashing.seeds[1] |= 1


cdef inline uint64_t place_of(uint64_t key) noexcept nogil:
    return tv_folded_product(key ^ hashing.seeds[0], hashing.seeds[1])


@cython.final
cdef class Numbering:
    cdef Slot *slots
    cdef int64_t *firsts  # for each group, its first row
    cdef Ref *texts  # and its text
    cdef uint64_t last
    cdef int64_t count, room, none
    cdef bint has_texts

    def __cinit__(self):
        self.slots, self.last, self.none = <Slot *>calloc(FIRST_SLOTS, sizeof(Slot)), FIRST_SLOTS - 1, -1
        if self.slots == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.slots)
        free(self.firsts)
        free(self.texts)

    cdef int64_t open_group(self, int64_t row) noexcept nogil:
        """Its number, or -1 if there is no memory."""
        cdef void *larger
        if self.count == self.room:
            self.room = 2 * self.room + FIRST_SLOTS
            if (larger := realloc(self.firsts, self.room * sizeof(int64_t))) == NULL:
                return -1
            self.firsts = <int64_t *>larger
            if (larger := realloc(self.texts, self.room * sizeof(Ref) if self.has_texts else 1)) == NULL:
                return -1
            self.texts = <Ref *>larger
        self.firsts[self.count] = row
        self.count += 1
        return self.count - 1

    cdef inline int64_t group_of_none(self, int64_t row) noexcept nogil:
        if self.none < 0:
            self.none = self.open_group(row)
        return self.none

    cdef int64_t add(self, Slot *slot, uint64_t key, const Ref *text, int64_t row) noexcept nogil:
        cdef int64_t group = self.open_group(row)
        cdef uint64_t last = 4 * self.last + 3, i, at
        if group < 0:
            return -1
        slot[0] = Slot(key, group + 1)
        if text != NULL:
            self.texts[group] = text[0]
        if <uint64_t>self.count * (16 if self.last < SPARSE_SLOTS else 2) <= self.last:
            return group
        cdef Slot *slots = <Slot *>calloc(last + 1, sizeof(Slot))
        if slots == NULL:
            return -1
        for i in range(self.last + 1):
            if self.slots[i].group:
                at = place_of(self.slots[i].key) & last
                while slots[at].group:
                    at = (at + 1) & last
                slots[at] = self.slots[i]
        free(self.slots)
        self.slots, self.last = slots, last
        return group

    cdef inline int64_t group_of(self, uint64_t key, const Ref *text, int64_t row) noexcept nogil:
        """With a `text`, the key is its hash."""
        cdef uint64_t at = place_of(key) & self.last
        while self.slots[at].group:
            if self.slots[at].key == key and (
                text == NULL or tv_same_long_text(self.texts[self.slots[at].group - 1], text[0])
            ):
                return self.slots[at].group - 1
            at = (at + 1) & self.last
        return self.add(&self.slots[at], key, text, row)

    cdef object first_rows(self, int64_t last_group):
        if last_group < 0:
            raise MemoryError
        cdef cnp.ndarray made = np.empty(self.count, np.int64)
        if self.count:
            memcpy(cnp.PyArray_DATA(made), self.firsts, self.count * sizeof(int64_t))
        return made


cdef inline const uint8_t *truths_of(cnp.ndarray mask) except? NULL:
    if mask is not None and not cnp.PyArray_IS_C_CONTIGUOUS(mask):
        raise SystemError("a mask must be contiguous")
    return NULL if mask is None else <const uint8_t *>cnp.PyArray_DATA(mask)


cdef int64_t number_words_of(
    Numbering numbering, const word *words, const uint8_t *nulls, int64_t *groups, Py_ssize_t length
) noexcept nogil:
    """Values that lie close together need no hashing."""
    cdef word low = words[0] if length else 0, high = low
    cdef Py_ssize_t row
    cdef int64_t group = 0
    cdef int32_t *direct = NULL
    cdef uint64_t span, at
    for row in range(length):
        low, high = min(low, words[row]), max(high, words[row])
    span = <uint64_t><int64_t>high - <uint64_t><int64_t>low
    if span < <uint64_t>min(max(length, min(64 * length, DIRECT_SPAN)), 1 << 30):
        direct = <int32_t *>calloc(span + 2, sizeof(int32_t))
    for row in range(length):
        if direct != NULL:
            at = <uint64_t><int64_t>words[row] - <uint64_t><int64_t>low
            at = span + 1 if nulls != NULL and nulls[row] else at
            if direct[at] == 0:
                direct[at] = numbering.open_group(row) + 1
            group = direct[at] - 1
        elif nulls != NULL and nulls[row]:
            group = numbering.group_of_none(row)
        else:
            group = numbering.group_of(<uint64_t>words[row], NULL, row)
        if group < 0:
            break
        if groups != NULL:
            groups[row] = group
    free(direct)
    return group


def number_words(cnp.ndarray words not None, cnp.ndarray mask, cnp.ndarray groups):
    """Each group's first row. Elements of up to 8 bytes are told apart by their bits; `groups` gets each row's."""
    cdef Numbering numbering = Numbering()
    cdef const uint8_t *nulls = truths_of(mask)
    cdef const void *data = cnp.PyArray_DATA(words)
    cdef int64_t *out = NULL if groups is None else <int64_t *>cnp.PyArray_DATA(groups)
    cdef Py_ssize_t length = cnp.PyArray_SIZE(words), size = cnp.PyArray_ITEMSIZE(words)
    cdef int64_t last
    if not cnp.PyArray_ISCARRAY_RO(words) or size not in (1, 2, 4, 8):
        raise SystemError("words must be contiguous and aligned")
    with nogil:
        if size == 1:
            last = number_words_of(numbering, <const int8_t *>data, nulls, out, length)
        elif size == 2:
            last = number_words_of(numbering, <const int16_t *>data, nulls, out, length)
        elif size == 4:
            last = number_words_of(numbering, <const int32_t *>data, nulls, out, length)
        else:
            last = number_words_of(numbering, <const int64_t *>data, nulls, out, length)
    return numbering.first_rows(last)


cdef int64_t number_refs(
    Numbering numbering, const Ref *texts, const uint8_t *nulls, int64_t *groups, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t row
    cdef int64_t group = 0
    for row in range(first, stop):
        if nulls != NULL and nulls[row]:
            group = numbering.group_of_none(row)
        elif texts.size <= TV_LONGEST_IN_KEY:
            group = numbering.group_of(tv_short_key(texts[0]), NULL, row)
        else:
            group = numbering.group_of(tv_hashed_key(&hashing, texts[0]), texts, row)
        if group < 0:
            break
        if groups != NULL:
            groups[row] = group
        texts += 1
    return group


cdef void load_texts(cnp.ndarray array, Py_ssize_t first, Py_ssize_t count, Ref *texts) noexcept:
    """From NumPy's strings, or from `bytes` objects."""
    cdef Py_ssize_t stride = cnp.PyArray_STRIDE(array, 0), i
    cdef char *element = cnp.PyArray_BYTES(array) + first * stride
    cdef npy_string_allocator *allocator = NULL
    cdef npy_static_string loaded
    if cnp.PyArray_TYPE(array) != cnp.NPY_OBJECT:
        allocator = NpyString_acquire_allocator(<PyArray_StringDTypeObject *>cnp.PyArray_DESCR(array))
    for i in range(count):
        texts[i] = Ref(element, 0)
        if allocator == NULL:
            if isinstance(given := <object>(<void **>element)[0], bytes):
                texts[i] = Ref(PyBytes_AS_STRING(given), PyBytes_GET_SIZE(given))
        elif not NpyString_load(allocator, <npy_packed_static_string *>element, &loaded):
            texts[i] = Ref(loaded.buf, loaded.size)
        element += stride
    if allocator != NULL:
        NpyString_release_allocator(allocator)


def number_texts(column, cnp.ndarray mask, cnp.ndarray groups):
    """The same for one axis of text or bytes: an array, or a `Column` in any of Arrow's layouts."""
    cdef Numbering numbering = Numbering()
    cdef const uint8_t *nulls = truths_of(mask)
    cdef int64_t *out = NULL if groups is None else <int64_t *>cnp.PyArray_DATA(groups)
    cdef Py_ssize_t first = 0, length = len(column), count
    cdef int64_t last = 0
    cdef Ref texts[TEXTS_AT_ONCE]
    numbering.has_texts = True
    while first < length and last >= 0:
        count = min(length - first, <Py_ssize_t>TEXTS_AT_ONCE)
        if type(column) is Column:
            load_rows(&(<Column>column).storage, first, count, <char *>texts, sizeof(Ref))
        else:
            load_texts(<cnp.ndarray?>column, first, count, texts)
        last = number_refs(numbering, texts, nulls, out, first, first + count)
        first += count
    return numbering.first_rows(last)


cdef struct Sorted:
    uint64_t head  # the first bytes as a number, which settles most comparisons
    Ref text
    int64_t row


cdef int compare_texts(const void *first, const void *second) noexcept nogil:
    cdef const Sorted *left = <const Sorted *>first
    cdef const Sorted *right = <const Sorted *>second
    if left.head != right.head:
        return -1 if left.head < right.head else 1
    cdef Py_ssize_t shared = min(left.text.size, right.text.size)
    cdef int order = memcmp(left.text.data, right.text.data, shared) if shared else 0
    return order if order else (left.text.size > right.text.size) - (left.text.size < right.text.size)


def rank_texts(cnp.ndarray array not None):
    """Where each of an array of distinct texts or bytes stands among them. NumPy's sort would stop at a NUL."""
    cdef Py_ssize_t length = len(array), row, at
    cdef cnp.ndarray memory = np.empty(length * sizeof(Sorted) // 8, np.int64), made = np.empty(length, np.int64)
    cdef Sorted *items = <Sorted *>cnp.PyArray_DATA(memory)
    cdef int64_t *ranks = <int64_t *>cnp.PyArray_DATA(made)
    cdef Ref text
    for row in range(length):
        load_texts(array, row, 1, &text)
        items[row].head, items[row].text, items[row].row = 0, text, row
        for at in range(min(text.size, 8)):
            items[row].head |= <uint64_t>(<const uint8_t *>text.data)[at] << (56 - 8 * at)
    with nogil:
        qsort(items, length, sizeof(Sorted), compare_texts)
        for at in range(length):
            ranks[items[at].row] = at
    return made
