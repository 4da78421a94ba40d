# Counting and finding code points in UTF-8. A long text that is walked again and again gets an index.

from libc.stdlib cimport free, malloc
from libc.string cimport memset

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_OK, Context, Ref, tv_i64, tv_u8, tv_u32, tv_u64, tv_u128
from tyval._core.kernels.elements cimport append, each_byte, load_short, load_word, new_value, view
from tyval._core.runs.allowance cimport claim, refund
from tyval._core.values.arena cimport Arena, spend
from tyval._core.values.long_texts cimport (
    INDEX_STRIDE, LONG_TEXT, LongText, index_bytes, remember_text, text_around,
)

# These functions pay for their own work, in estimated nanoseconds.
cdef enum:
    FREE_BYTES = 32  # a walk that the price of a row covers
    BYTES_IN_NANOSECOND = 3
    LOOKUP_WORK = 300


cdef inline bint is_continuation(char byte) noexcept nogil:
    return byte & 0xc0 == 0x80


cdef inline Py_ssize_t continuations(tv_u64 word) noexcept nogil:
    return (((word & ~(word << 1)) >> 7 & each_byte(1)) * each_byte(1)) >> 56


cdef inline Py_ssize_t code_point_size(tv_u8 lead) noexcept nogil:
    return 1 + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0)


cdef inline Ref after(Ref text, Py_ssize_t offset) noexcept nogil:
    return view(text.data + offset, text.size - offset)


cdef inline tv_u32 code_point_at(const char *data) noexcept nogil:
    cdef tv_u8 lead = data[0]
    if lead < 0x80:
        return lead
    cdef Py_ssize_t size = code_point_size(lead), i
    cdef tv_u32 point = lead & (0x7f >> size)
    for i in range(1, size):
        point = point << 6 | data[i] & 0x3f
    return point


cdef inline char *write_code_point(char *out, tv_u32 point) noexcept nogil:
    """Returns the end of what it wrote."""
    cdef int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000), i
    out[0] = 0xff80 >> tail | point >> 6 * tail if tail else point
    for i in range(tail):
        out[tail - i] = 0x80 | point >> 6 * i & 0x3f
    return out + tail + 1


cdef inline bint is_code_point(tv_u128 number) noexcept nogil:
    """Whether UTF-8 has it."""
    return number < 0x110000 and not 0xd800 <= number < 0xe000


cdef inline char *write_repeated(char *out, Ref piece, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t _turn
    if piece.size == 1:
        return <char *>memset(out, piece.data[0], count) + count
    for _turn in range(count):
        out = append(out, piece.data, piece.size)
    return out


cdef inline int pad(
    Ref text, Ref fill, Py_ssize_t left, Py_ssize_t right, Ref *result, Context *context
) noexcept nogil:
    """The text between so many copies of `fill`."""
    if left + right == 0:
        result[0] = text
        return TV_OK
    cdef char *out = NULL if (left + right) >> 56 else new_value(
        context, result, text.size + (left + right) * fill.size, 1
    )
    if out == NULL:
        return TV_FAIL_MEMORY
    write_repeated(append(write_repeated(out, fill, left), text.data, text.size), fill, right)
    return TV_OK


# Walking

cdef inline Py_ssize_t count_code_points(Ref text) noexcept nogil:
    if text.size <= 8:
        return text.size - continuations(load_short(text.data, text.size))
    cdef Py_ssize_t count = text.size, offset = 0
    while offset + 8 < text.size:
        count -= continuations(load_word(text.data + offset))
        offset += 8
    return count - continuations(load_word(text.data + text.size - 8) >> 8 * (offset + 8 - text.size))


cdef inline Py_ssize_t walk_to(Ref text, tv_i64 index) noexcept nogil:
    """Where a code point starts, counted from the end if negative: -1 before the first, the size after the last."""
    cdef Py_ssize_t offset = 0
    if index >= text.size:
        return text.size
    if index < 0:
        offset = text.size
        while index < -8 and offset >= 8:
            offset -= 8
            index += 8 - continuations(load_word(text.data + offset))
        while index and offset:
            offset -= 1
            index += not is_continuation(text.data[offset])
        return -1 if index else offset
    while index >= 8 and offset + 8 <= text.size:
        index -= 8 - continuations(load_word(text.data + offset))
        offset += 8
    while offset < text.size and (index or is_continuation(text.data[offset])):
        index -= not is_continuation(text.data[offset])
        offset += 1
    return offset


cdef inline int pay_for_walk(Context *context, Py_ssize_t size) noexcept nogil:
    return TV_OK if size <= FREE_BYTES else spend(context, <double>size / <double>BYTES_IN_NANOSECOND)


# The index

cdef inline void build_index(LongText *entry, Arena *arena) noexcept nogil:
    """Without the memory for it, the text stays as it is."""
    cdef Py_ssize_t size = index_bytes(entry.text), strides = entry.text.size // INDEX_STRIDE, i
    if not claim(arena.allowance, size):
        return
    cdef Py_ssize_t *counts = <Py_ssize_t *>malloc(size)
    if counts != NULL:
        counts[0] = 0
        for i in range(strides):
            counts[i + 1] = counts[i] + count_code_points(view(entry.text.data + i * INDEX_STRIDE, INDEX_STRIDE))
        entry.length = counts[strides] + count_code_points(after(entry.text, strides * INDEX_STRIDE))
    if counts != NULL and entry.length < entry.text.size:
        entry.counts = counts
    else:
        free(counts)
        refund(arena.allowance, size)


cdef inline LongText *index_for(Ref text, Py_ssize_t walk, Context *context) noexcept nogil:
    """The indexed text that holds this one, or NULL if the caller is to walk so many bytes.

    An index is built once the walks have come to more than it takes, so what they have paid covers it.
    """
    cdef Arena *arena = <Arena *>context.arena
    cdef LongText *entry = text_around(&arena.texts, text)
    if entry == NULL and arena.texts.admits:
        entry = remember_text(&arena.texts, text, arena.texts.lender, arena.allowance)
    if entry == NULL or entry.length >= 0:
        return entry
    if entry.scanned > entry.text.size:
        entry.scanned = 0
        build_index(entry, arena)
    entry.scanned += walk
    return entry if entry.length >= 0 else NULL


cdef inline Py_ssize_t code_points_before(const LongText *entry, const char *place) noexcept nogil:
    cdef Py_ssize_t offset = place - entry.text.data, rest = offset % INDEX_STRIDE
    if entry.counts == NULL:
        return offset
    if offset == entry.text.size:
        return entry.length
    return entry.counts[offset // INDEX_STRIDE] + count_code_points(view(place - rest, rest))


cdef inline const char *place_of(const LongText *entry, Py_ssize_t index) noexcept nogil:
    """Where a code point starts; the end for one beyond the last."""
    if entry.counts == NULL or index >= entry.length:
        return entry.text.data + (index if index < entry.length else entry.text.size)
    cdef Py_ssize_t stride = 0, choices = entry.text.size // INDEX_STRIDE + 1, half
    while choices > 1:
        half = choices >> 1
        stride += half if entry.counts[stride + half] <= index else 0
        choices -= half
    cdef Ref rest = after(entry.text, stride * INDEX_STRIDE)
    return rest.data + walk_to(rest, index - entry.counts[stride])


# What kernels call

cdef inline int measure(Ref text, tv_i64 *length, Context *context) noexcept nogil:
    cdef const LongText *entry = index_for(text, text.size, context) if text.size > LONG_TEXT else NULL
    if entry == NULL:
        length[0] = count_code_points(text)
        return pay_for_walk(context, text.size)
    length[0] = code_points_before(entry, text.data + text.size) - code_points_before(entry, text.data)
    return spend(context, LOOKUP_WORK)


cdef inline bint is_near(Ref text, tv_i64 index) noexcept nogil:
    """Whether the price of a row covers the walk, so that a kernel can skip `locate`."""
    return text.size <= FREE_BYTES or -FREE_BYTES <= index <= FREE_BYTES or index >= text.size


cdef inline int locate(Ref text, tv_i64 index, Py_ssize_t *offset, Context *context) noexcept nogil:
    """The offset that `walk_to` gives."""
    if not -text.size <= index < text.size:
        offset[0] = -1 if index < 0 else text.size
        return TV_OK
    cdef Py_ssize_t distance = -index if index < 0 else index, first
    # A code point has up to four bytes.
    cdef bint is_far = min(4 * distance, text.size) > LONG_TEXT
    cdef const LongText *entry = index_for(text, distance, context) if is_far else NULL
    if entry == NULL:
        offset[0] = walk_to(text, index)
        return pay_for_walk(context, text.size - offset[0] if index < 0 else offset[0])
    first = code_points_before(entry, text.data)
    index += code_points_before(entry, text.data + text.size) if index < 0 else first
    offset[0] = -1 if index < first else min(place_of(entry, index) - text.data, text.size)
    return spend(context, LOOKUP_WORK)
