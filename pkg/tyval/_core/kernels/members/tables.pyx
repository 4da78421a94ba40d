"""Filling the tables that `table.h` describes."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_OK, Bound, Context, Ref, tv_u128
from tyval._core.kernels.dispatch cimport Routine
from tyval._core.runs.allowance cimport atomic_add

import os

cnp.import_array()

cdef extern from "members/table.h" nogil:
    enum:
        TV_LISTED
        TV_BITMAP
        TV_BUCKETS
        TV_BUCKET_SLOTS
        TV_LONGEST_IN_KEY
    const uint64_t TV_NO_TEXT_KEY

    ctypedef struct Table "tv_members":
        int form
        uint64_t *words
        uint64_t size, last, lowest, filler
        uint64_t seeds[3]
        const Ref *texts
        uint32_t *owners
        Py_ssize_t longest

    uint64_t tv_bucket_of(const Table *table, uint64_t key)
    uint64_t tv_next_bucket(const Table *table, uint64_t bucket)
    uint64_t tv_short_key(Ref text)
    uint64_t tv_hashed_key(const Table *table, Ref text)
    bint tv_is_own_key(tv_u128 wide)
    uint64_t tv_own_key(tv_u128 wide)
    bint tv_same_long_text(Ref left, Ref right)

cdef extern from * nogil:
    """
    #define tv_is_set(flag) __atomic_load_n(flag, __ATOMIC_ACQUIRE)
    #define tv_set(flag) __atomic_store_n(flag, 1, __ATOMIC_RELEASE)
    """
    bint is_set "tv_is_set"(int *flag)
    void set_flag "tv_set"(int *flag)
    PyObject *item_of "PyTuple_GET_ITEM"(PyObject *, Py_ssize_t)

cdef enum:
    LINE = 64
    # A small table stays in the first-level cache even with buckets to spare, and then hardly any is full.
    SPARE_BUCKETS = 512
    SMALL_BITMAP = 1 << 17
    BITS_FOR_A_MEMBER = 512
    # Filling a table takes about as long as this many walks along its keys.
    WALKS = 4

cdef uint64_t seeds[3]
cdef bytes secret = os.urandom(sizeof(seeds))
memcpy(seeds, <char *>secret, sizeof(seeds))
seeds[1] |= 1


@cython.final
cdef class MemberTable:
    """A table of words is filled only once it has been asked more than a few times."""

    cdef Table table, listed
    cdef int is_filled
    cdef int64_t walks
    cdef list kept

    def __cinit__(self):
        self.kept = []
        memcpy(self.table.seeds, seeds, sizeof(seeds))

    @staticmethod
    def of_words(cnp.ndarray keys not None):
        """From a contiguous array of keys, which must not change."""
        cdef MemberTable made = MemberTable()
        made.kept.append(keys)
        made.listed.form, made.listed.size = TV_LISTED, cnp.PyArray_SIZE(keys)
        made.listed.words = <uint64_t *>cnp.PyArray_DATA(keys)
        return made

    @staticmethod
    def of_wide(cnp.ndarray values not None):
        """From a contiguous array of 128-bit integers, which must not change."""
        cdef const tv_u128 *wide = <const tv_u128 *>cnp.PyArray_DATA(values)
        cdef Py_ssize_t at
        cdef MemberTable made = for_texts(values, cnp.PyArray_SIZE(values))
        for at in range(cnp.PyArray_SIZE(values)):
            if tv_is_own_key(wide[at]):
                insert(&made.table, tv_own_key(wide[at]), -1)
            else:
                made.add_long(at, <const char *>&wide[at], 16)
        return made

    @staticmethod
    def of_texts(values):
        cdef tuple texts = tuple(values)
        cdef MemberTable made = for_texts(texts, len(texts))
        cdef Py_ssize_t at, size = 0
        cdef Ref text
        for at, value in enumerate(texts):
            if isinstance(value, bytes):
                text.data, size = PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value)
            else:
                text.data = PyUnicode_AsUTF8AndSize(value, &size)
            text.size = size
            if size <= TV_LONGEST_IN_KEY:
                insert(&made.table, tv_short_key(text), -1)
            else:
                made.add_long(at, text.data, size)
        return made

    def parameters(self):
        """For a kernel of `search.c`. They point into this object."""
        self.fill()
        return (<char *>&self.table)[:sizeof(Table)]

    cdef void *room(self, Py_ssize_t size) except NULL:
        """NumPy's memory, which counts against the limit during a host call."""
        cdef cnp.npy_intp length = size + LINE
        self.kept.append(made := cnp.PyArray_EMPTY(1, &length, cnp.NPY_UINT8, False))
        return <void *>((<size_t>cnp.PyArray_DATA(made) + LINE - 1) & ~<size_t>(LINE - 1))

    cdef int make_buckets(self, uint64_t count, uint64_t filler) except -1:
        if count >> 31:
            raise MemoryError
        cdef uint64_t size = 2 * TV_BUCKET_SLOTS, at
        while size < TV_BUCKET_SLOTS * max(count * 3 // 4, min(2 * count, <uint64_t>SPARE_BUCKETS)):
            size *= 2
        cdef uint64_t *slots = <uint64_t *>self.room(8 * size)
        for at in range(size):
            slots[at] = filler
        self.table.form, self.table.filler, self.table.words = TV_BUCKETS, filler, slots
        self.table.last = size - TV_BUCKET_SLOTS
        return 0

    cdef void add_long(self, Py_ssize_t at, const char *data, Py_ssize_t size) noexcept:
        cdef Ref *text = <Ref *>self.table.texts + at
        text.data, text.size = data, size
        self.table.longest = max(self.table.longest, size)
        insert(&self.table, tv_hashed_key(&self.table, text[0]), at)

    cpdef int fill(self) except -1:
        """For words. The GIL keeps two threads from doing this at once."""
        cdef const int64_t *keys = <const int64_t *>self.listed.words
        cdef uint64_t count = self.listed.size, at, place
        if self.is_filled:
            return 0
        cdef int64_t lowest = keys[0] if count else 0, highest = lowest
        for at in range(count):
            lowest, highest = min(lowest, keys[at]), max(highest, keys[at])
        cdef uint64_t span = <uint64_t>highest - <uint64_t>lowest
        cdef uint64_t *bits
        cdef Table table
        if span < SMALL_BITMAP + BITS_FOR_A_MEMBER * count:
            self.table.form, self.table.lowest, self.table.size = TV_BITMAP, lowest, span + 1
            self.table.words = bits = <uint64_t *>self.room(8 * ((span + 1) // 64 + 1))
            memset(bits, 0, 8 * ((span + 1) // 64 + 1))
            for at in range(count):
                place = keys[at] - lowest
                bits[place >> 6] |= <uint64_t>1 << (place & 63)
        else:
            self.make_buckets(count, keys[0])
            table = self.table
            for at in range(count):
                insert(&table, keys[at], -1)
        set_flag(&self.is_filled)
        return 0


cdef MemberTable for_texts(object owner, Py_ssize_t count):
    """With empty buckets."""
    cdef MemberTable made = MemberTable()
    made.kept.append(owner)
    made.make_buckets(count, TV_NO_TEXT_KEY)
    made.table.texts = <const Ref *>made.room(count * sizeof(Ref))
    made.table.owners = <uint32_t *>made.room(4 * (made.table.last + TV_BUCKET_SLOTS))
    made.is_filled = True
    return made


cdef inline void insert(const Table *table, uint64_t key, Py_ssize_t owner) noexcept:
    """`owner` is the member whose hash the key is, or -1."""
    cdef uint64_t bucket = tv_bucket_of(table, key), slot
    while True:
        for slot in range(bucket, bucket + TV_BUCKET_SLOTS):
            if table.words[slot] == table.filler:
                table.words[slot] = key
                if owner >= 0:
                    table.owners[slot] = owner
                return
            if table.words[slot] == key:
                if owner < 0 or tv_same_long_text(table.texts[table.owners[slot]], table.texts[owner]):
                    return
        bucket = tv_next_bucket(table, bucket)


cdef int run_searching(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef const Bound *search = <const Bound *>params
    cdef PyObject *members = <PyObject *>(<const Ref *>operands[1]).data
    if members == NULL:
        memset(out, 0, n)
        return TV_OK
    cdef PyObject *found = item_of(members, 0)
    if not is_set(&(<MemberTable>found).is_filled):
        if n == 1 and atomic_add(&(<MemberTable>found).walks, 1) < WALKS:
            return search.kernel(n, out, operands, live, &(<MemberTable>found).listed, context)
        with gil:
            try:
                (<MemberTable>found).fill()
            except MemoryError:
                return TV_FAIL_MEMORY
    return search.kernel(n, out, operands, live, &(<MemberTable>found).table, context)


def searching(Routine routine not None):
    """The routine, with one more operand, the same in all rows: a tuple that starts with the table."""
    return Routine(routine.name, <size_t>run_searching, routine.packed(), keeps=routine, instance=routine.instance)
