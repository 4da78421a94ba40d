"""Filling the tables that `table.h` describes."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport isnan
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_OK, Bound, Context, Ref, tv_u128
from tyval._core.kernels.dispatch cimport Routine
from tyval._core.runs.allowance cimport atomic_add
from tyval._core.values.arena cimport claim_objects, keep, spend
from tyval._core.values.items cimport Items
from tyval._core.values.sharing cimport item_of

import os

cnp.import_array()

cdef extern from "members/table.h" nogil:
    enum:
        TV_LISTED
        TV_BITMAP
        TV_BUCKETS
        TV_POSITIONS
        TV_UNSIGNED_ITEMS
        TV_SIGNED_ITEMS
        TV_FLOAT_ITEMS
        TV_TEXT_ITEMS
        TV_BUCKET_SLOTS
        TV_LONGEST_IN_KEY
    const uint64_t TV_NO_TEXT_KEY

    ctypedef struct Table "tv_members":
        int form
        uint64_t *words
        uint64_t size, last, lowest, filler
        uint64_t seeds[3]
        const Ref *texts
        int32_t *owners
        Py_ssize_t longest
        int item_kind, item_size

    uint64_t tv_bucket_of(const Table *table, uint64_t key)
    uint64_t tv_next_bucket(const Table *table, uint64_t bucket)
    uint64_t tv_short_key(Ref text)
    uint64_t tv_hashed_key(const Table *table, Ref text)
    uint64_t tv_item_key(const char *item, int kind, int size)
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

cdef enum:
    LINE = 64
    # A small table stays in the first-level cache even with buckets to spare, and then hardly any is full.
    SPARE_BUCKETS = 512
    SMALL_BITMAP = 1 << 17
    BITS_FOR_A_MEMBER = 512
    # Filling a table takes about as long as this many walks along its keys.
    WALKS = 4
    SMALL_SPAN = 1 << 14
    PLACES_FOR_A_MEMBER = 16
    MEMBER_WORK = 60
    MEMBER_BYTES = 48

cdef uint64_t seeds[3]
cdef bytes secret = os.urandom(sizeof(seeds))
memcpy(seeds, <char *>secret, sizeof(seeds))
seeds[1] |= 1


cdef struct ItemKind:
    int kind, size


cdef ItemKind items_like(item) except *:
    if item.kind in ("str", "bytes"):
        return ItemKind(TV_TEXT_ITEMS, sizeof(Ref))
    kind = TV_FLOAT_ITEMS if item.kind == "float" else TV_SIGNED_ITEMS if item.signed else TV_UNSIGNED_ITEMS
    return ItemKind(kind, item.bits // 8)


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
        cdef MemberTable made = MemberTable()
        made.kept.append(values)
        made.take_wide(<const char *>cnp.PyArray_DATA(values), NULL, cnp.PyArray_SIZE(values))
        return made

    @staticmethod
    def of_texts(values):
        cdef tuple texts = tuple(values)
        cdef MemberTable made = MemberTable()
        cdef Ref *refs = <Ref *>made.room(len(texts) * sizeof(Ref))
        cdef Py_ssize_t at, size = 0
        made.kept.append(texts)
        for at, value in enumerate(texts):
            if isinstance(value, bytes):
                refs[at].data, size = PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value)
            else:
                refs[at].data = PyUnicode_AsUTF8AndSize(value, &size)
            refs[at].size = size
        made.take_texts(refs, NULL, len(texts))
        return made

    @staticmethod
    def of_cells(Items presence not None, Items values not None, item):
        """From the cells of a list, for `find_member`."""
        cdef MemberTable made = MemberTable()
        made.kept.append(values)
        made.take_cells(presence.ref, values.ref, items_like(item))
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

    cdef int make_owners(self, uint64_t count, int32_t filler) except -1:
        cdef uint64_t at
        self.table.owners = <int32_t *>self.room(4 * count)
        for at in range(count):
            self.table.owners[at] = filler
        return 0

    cdef int start_texts(self, const Ref *texts, Py_ssize_t count) except -1:
        self.make_buckets(count, TV_NO_TEXT_KEY)
        self.table.texts, self.is_filled = texts, True
        return self.make_owners(self.table.last + TV_BUCKET_SLOTS, -1)

    cdef inline void add_long(self, Py_ssize_t at) noexcept:
        self.table.longest = max(self.table.longest, self.table.texts[at].size)
        insert(&self.table, tv_hashed_key(&self.table, self.table.texts[at]), at, True)

    cdef int take_texts(self, const Ref *texts, const char *presence, Py_ssize_t count) except -1:
        cdef Py_ssize_t at
        self.start_texts(texts, count)
        for at in range(count):
            if presence != NULL and not presence[at]:
                continue
            if texts[at].size <= TV_LONGEST_IN_KEY:
                insert(&self.table, tv_short_key(texts[at]), at, False)
            else:
                self.add_long(at)
        return 0

    cdef int take_wide(self, const char *values, const char *presence, Py_ssize_t count) except -1:
        cdef Ref *texts = <Ref *>self.room(count * sizeof(Ref))
        cdef Py_ssize_t at
        cdef tv_u128 wide = 0
        self.start_texts(texts, count)
        for at in range(count):
            if presence != NULL and not presence[at]:
                continue
            memcpy(&wide, values + 16 * at, 16)
            if tv_is_own_key(wide):
                insert(&self.table, tv_own_key(wide), at, False)
            else:
                texts[at].data, texts[at].size = values + 16 * at, 16
                self.add_long(at)
        return 0

    cdef int take_cells(self, Ref presence, Ref values, ItemKind item) except -1:
        cdef Py_ssize_t length = min(presence.size, values.size), count = 0, at
        self.table.item_kind, self.table.item_size, self.is_filled = item.kind, item.size, True
        if item.kind == TV_TEXT_ITEMS:
            return self.take_texts(<const Ref *>values.data, presence.data, length)
        if item.size == 16:
            return self.take_wide(values.data, presence.data, length)
        cdef int64_t *keys = <int64_t *>self.room(12 * length)
        cdef int32_t *positions = <int32_t *>(keys + length)
        cdef int64_t lowest = INT64_MAX, highest = INT64_MIN
        for at in range(length):
            keys[count], positions[count] = tv_item_key(values.data + at * item.size, item.kind, item.size), at
            if presence.data[at] and not (item.kind == TV_FLOAT_ITEMS and isnan((<double *>keys)[count])):
                lowest, highest, count = min(lowest, keys[count]), max(highest, keys[count]), count + 1
        cdef uint64_t span = <uint64_t>highest - <uint64_t>lowest
        if span < SMALL_SPAN + PLACES_FOR_A_MEMBER * <uint64_t>count:
            self.table.form, self.table.lowest, self.table.size = TV_POSITIONS, lowest, span + 1
            self.make_owners(span + 2, -1)
            for at in range(count - 1, -1, -1):
                self.table.owners[keys[at] - lowest] = positions[at]
            return 0
        self.make_buckets(count, keys[0])
        self.make_owners(self.table.last + TV_BUCKET_SLOTS, positions[0])
        for at in range(count):
            insert(&self.table, keys[at], positions[at], False)
        return 0

    @cython.critical_section
    cpdef int fill(self) except -1:
        """For words."""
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
                insert(&table, keys[at], at, False)
        set_flag(&self.is_filled)
        return 0


cdef inline void insert(const Table *table, uint64_t key, int32_t position, bint is_hash) noexcept:
    """Of equal members the first stays."""
    cdef uint64_t bucket = tv_bucket_of(table, key), slot
    while True:
        for slot in range(bucket, bucket + TV_BUCKET_SLOTS):
            if table.words[slot] == key:
                if not is_hash or tv_same_long_text(table.texts[table.owners[slot]], table.texts[position]):
                    return
            elif table.words[slot] == table.filler:
                table.words[slot] = key
                if table.owners != NULL:
                    table.owners[slot] = position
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


cdef int run_indexing(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept with gil:
    cdef Ref presence = (<const Ref *>operands[0])[0], values = (<const Ref *>operands[1])[0]
    cdef ItemKind item = (<const ItemKind *>params)[0]
    cdef double work = MEMBER_WORK * values.size
    cdef MemberTable made
    cdef Py_ssize_t at
    memset(out, 0, sizeof(Ref))
    for at in range(min(presence.size, values.size) if item.kind == TV_TEXT_ITEMS else 0):
        work += (<const Ref *>values.data)[at].size if presence.data[at] else 0
    if failure := spend(context, work) or claim_objects(context, MEMBER_BYTES * values.size):
        return failure
    try:
        made = MemberTable()
        made.take_cells(presence, values, item)
    except MemoryError:
        return TV_FAIL_MEMORY
    (<Ref *>out).data = <const char *><PyObject *>made
    return keep(context, made)


cdef int run_finding(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef PyObject *made = <PyObject *>(<const Ref *>operands[1]).data
    return (<const Bound *>params).kernel(n, out, operands, live, &(<MemberTable>made).table, context)


def indexing(item):
    """The binder that makes the table of one list, from its two cells."""
    cdef ItemKind kind = items_like(item)
    return Routine("index_list", <size_t>run_indexing, (<char *>&kind)[:sizeof(kind)], is_binder=True)


def finding(Routine routine not None):
    """`find_member`, with one more operand: what `indexing` gave."""
    return Routine(routine.name, <size_t>run_finding, routine.packed(), keeps=routine, instance=routine.instance)
