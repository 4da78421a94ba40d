"""Loading and storing blocks of rows."""

cimport numpy as cnp
from cpython.ref cimport Py_CLEAR, Py_INCREF
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Ref
from tyval._core.runs.allowance cimport claim_for_good
from tyval._core.values.arena cimport allocate, allowance_of, keep, raised, spend
from tyval._core.columns.cells cimport load_with_items
from tyval._core.columns.column cimport STRIDED, Column, rows_in_place
from tyval._core.columns.strings cimport (
    NPY_VSTRING, NpyString_acquire_allocator, NpyString_load, NpyString_pack, NpyString_release_allocator,
    PyArray_StringDTypeObject, npy_packed_static_string, npy_static_string, npy_string_allocator,
)
from tyval._core.values.items cimport Nesting, extent_of
from tyval._core.values.value cimport BOOL, BYTES, I128, ITEMS, STR, U128, VEC, Bits128, Value, box, unbox

cnp.import_array()

cdef enum:
    OBJECT_BYTES = 100
    ITEMS_BYTES = 400

ctypedef fused Word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Bits128


cdef object describe_column(Track *column, object given, Descriptor descriptor, int *rank):
    cdef cnp.ndarray array
    column.size, column.part_size, column.descriptor = descriptor.size, descriptor.part_size, <PyObject *>descriptor
    if type(given) is not Column:
        array = given
    elif (<Column>given).storage.layout == STRIDED:
        array = (<Column>given).array
    else:
        array = (<Column>given).positions()
        column.encoding, column.buffers = BY_ROW, &(<Column>given).storage
        column.data, rank[0] = cnp.PyArray_BYTES(array), 1
        return array

    cdef int type_number = cnp.PyArray_TYPE(array)
    rank[0] = cnp.PyArray_NDIM(array)
    column.data, column.width = cnp.PyArray_BYTES(array), cnp.PyArray_ITEMSIZE(array)
    column.dtype = <PyObject *>cnp.PyArray_DESCR(array)
    column.is_swapped = not cnp.PyArray_ISNOTSWAPPED(array)
    if type_number == cnp.NPY_OBJECT:
        column.encoding = OBJECTS
    elif descriptor.storage == STR and type_number in (NPY_VSTRING, cnp.NPY_UNICODE):
        column.encoding = STRINGS if type_number == NPY_VSTRING else UCS4
    elif descriptor.storage == BYTES and type_number == cnp.NPY_STRING:
        column.encoding = PADDED_BYTES
    elif descriptor.storage == VEC and rank[0] and column.width == column.part_size:
        rank[0] -= 1
        column.encoding = LAST_AXIS
        column.width, column.width_stride = cnp.PyArray_DIM(array, rank[0]), cnp.PyArray_STRIDE(array, rank[0])
    elif descriptor.storage >= STR or column.width != column.size:
        raise SystemError(f"a column of {descriptor.type} cannot be stored as {given.dtype}")
    elif descriptor.storage == BOOL:
        column.encoding = TRUTH
    elif type_number == cnp.NPY_VOID:
        column.is_swapped = not given.dtype[0].base.isnative
        if descriptor.storage == U128 or descriptor.storage == I128:
            column.part_size = 8
        column.encoding = SWAPPED if column.is_swapped else NATIVE if is_aligned(array, column.size) else UNALIGNED
    else:
        column.encoding = SWAPPED if column.is_swapped else NATIVE if cnp.PyArray_ISALIGNED(array) else UNALIGNED
    return array


cdef bint is_aligned(cnp.ndarray array, int size) noexcept:
    cdef Py_ssize_t offsets = <Py_ssize_t>cnp.PyArray_DATA(array)
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(array)):
        offsets |= cnp.PyArray_STRIDE(array, axis)
    return offsets % min(size, 8) == 0


cdef inline char *locate(const Track *column, const Space *space, Py_ssize_t row) noexcept nogil:
    cdef char *address = column.data
    cdef int axis
    for axis in range(space.rank - 1, 0, -1):
        address += row % space.shape[axis] * column.strides[axis]
        row //= space.shape[axis]
    return address + row * column.strides[0]


cdef char *in_place(const Track *column, const Space *space, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t length = space.shape[space.rank - 1]
    if column.encoding == BY_ROW and space.rank == 1 and column.strides[0]:
        return rows_in_place(column.buffers, start, count)
    if (column.encoding != NATIVE and column.encoding != TRUTH) or column.strides[space.rank - 1] != column.size:
        return NULL
    if not column.is_flat and start % length + count > length:
        return NULL
    cdef char *address = column.data + start * column.size if column.is_flat else locate(column, space, start)
    return address if column.encoding == NATIVE or are_bits(<const uint8_t *>address, count) else NULL


cdef bint are_bits(const uint8_t *truths, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t seen = 0
    for i in range(count):
        seen |= truths[i]
    return seen <= 1


# A tile is `runs` runs of `length` elements: `stride` bytes apart within a run, and `run_stride` between runs.
cdef struct Tile:
    char *address
    Py_ssize_t runs, run_stride, length, stride


cdef int transfer(
    const Track *column, const Space *space, Py_ssize_t start, Py_ssize_t count, char *buffer, bint storing,
    Context *context,
) noexcept nogil:
    cdef int last = space.rank - 1, failure
    cdef Py_ssize_t length = space.shape[last], offset, moved
    cdef Tile tile
    tile.stride = column.strides[last]
    while count:
        tile.runs, tile.run_stride = 1, 0
        if column.is_flat:
            tile.address, tile.length = column.data + start * tile.stride, count
        else:
            offset = start % length
            tile.address, tile.length = locate(column, space, start), min(count, length - offset)
            if tile.length == length:
                tile.runs = min(count // length, space.shape[last - 1] - start // length % space.shape[last - 1])
                tile.run_stride = column.strides[last - 1]
        failure = move_tile(column, tile, buffer, storing, context)
        if failure:
            return failure
        moved = tile.runs * tile.length
        start += moved
        count -= moved
        buffer += moved * column.size
    return TV_OK


cdef int move_tile(const Track *column, Tile tile, char *buffer, bint storing, Context *context) noexcept nogil:
    cdef Py_ssize_t count = tile.runs * tile.length, _run
    cdef int failure = TV_OK
    if column.encoding <= TRUTH:
        if storing and column.encoding == SWAPPED:
            swap_bytes(buffer, count * column.size, column.part_size)
        if column.size == 1:
            move_words(<uint8_t *>buffer, tile, storing)
        elif column.size == 2:
            move_words(<uint16_t *>buffer, tile, storing)
        elif column.size == 4:
            move_words(<uint32_t *>buffer, tile, storing)
        elif column.size == 8:
            move_words(<uint64_t *>buffer, tile, storing)
        else:
            move_words(<Bits128 *>buffer, tile, storing)
        if column.encoding == SWAPPED:
            swap_bytes(buffer, count * column.size, column.part_size)
        elif column.encoding == TRUTH and not storing:
            normalise_truth(<uint8_t *>buffer, count)
        return TV_OK

    for _run in range(tile.runs):
        if column.encoding == OBJECTS:
            failure = move_objects(column, tile, buffer, storing, context)
        elif column.encoding == STRINGS:
            failure = move_strings(column, tile, <Ref *>buffer, storing, context)
        elif column.encoding == UCS4:
            failure = load_ucs4(column, tile, <Ref *>buffer, context)
        elif column.encoding == LAST_AXIS:
            failure = load_vecs(column, tile, <Ref *>buffer, context)
        elif column.encoding == BY_ROW:
            failure = load_by_row(column, tile, buffer, context)
        else:
            load_padded(column, tile, <Ref *>buffer)
        if failure:
            break
        tile.address += tile.run_stride
        buffer += tile.length * column.size
    return failure


cdef inline void load_run(Word *buffer, const char *address, Py_ssize_t length, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(length):
        memcpy(buffer + i, address + i * stride, sizeof(Word))


cdef extern from "numbers/transposing.h" nogil:
    Py_ssize_t tv_load_transposed(
        char *buffer, const char *address, Py_ssize_t runs, Py_ssize_t length, Py_ssize_t stride, size_t size
    )


cdef inline void move_words(Word *buffer, Tile tile, bint storing) noexcept nogil:
    cdef Py_ssize_t _run, i
    cdef Word repeated
    if tile.run_stride == sizeof(Word) and tile.stride and not storing:
        i = tv_load_transposed(<char *>buffer, tile.address, tile.runs, tile.length, tile.stride, sizeof(Word))
        tile.address += i * sizeof(Word)
        tile.runs -= i
        buffer += i * tile.length
    for _run in range(tile.runs):
        if tile.stride == sizeof(Word) and tile.length > 8:
            if storing:
                memcpy(tile.address, buffer, tile.length * sizeof(Word))
            else:
                memcpy(buffer, tile.address, tile.length * sizeof(Word))
        elif storing:
            for i in range(tile.length):
                memcpy(tile.address + i * tile.stride, buffer + i, sizeof(Word))
        elif tile.stride == 0:
            memcpy(&repeated, tile.address, sizeof(Word))
            for i in range(tile.length):
                buffer[i] = repeated
        # With a constant stride, the compiler uses vectors.
        elif tile.stride == -<Py_ssize_t>sizeof(Word):
            load_run(buffer, tile.address, tile.length, -<Py_ssize_t>sizeof(Word))
        elif tile.stride == 2 * sizeof(Word):
            load_run(buffer, tile.address, tile.length, 2 * sizeof(Word))
        else:
            load_run(buffer, tile.address, tile.length, tile.stride)
        tile.address += tile.run_stride
        buffer += tile.length


cdef void repeat_first(char *buffer, int size, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t filled = size, total = size * count
    while filled < total:
        memcpy(buffer + filled, buffer, min(filled, total - filled))
        filled *= 2


cdef void swap_bytes(char *buffer, Py_ssize_t total, int size) noexcept nogil:
    cdef Py_ssize_t i
    if size == 2:
        for i in range(total // 2):
            (<uint16_t *>buffer)[i] = __builtin_bswap16((<uint16_t *>buffer)[i])
    elif size == 4:
        for i in range(total // 4):
            (<uint32_t *>buffer)[i] = __builtin_bswap32((<uint32_t *>buffer)[i])
    elif size == 8:
        for i in range(total // 8):
            (<uint64_t *>buffer)[i] = __builtin_bswap64((<uint64_t *>buffer)[i])


cdef extern from * nogil:
    uint16_t __builtin_bswap16(uint16_t)
    uint32_t __builtin_bswap32(uint32_t)
    uint64_t __builtin_bswap64(uint64_t)


cdef void normalise_truth(uint8_t *buffer, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        buffer[i] = buffer[i] != 0


cdef void load_padded(const Track *column, Tile tile, Ref *refs) noexcept nogil:
    cdef Py_ssize_t i, size
    cdef const char *element
    for i in range(tile.length):
        element, size = tile.address + i * tile.stride, column.width
        while size and element[size - 1] == 0:
            size -= 1
        refs[i].data, refs[i].size = element, size


cdef int load_by_row(const Track *column, Tile tile, char *buffer, Context *context) noexcept nogil:
    cdef Py_ssize_t row = tile.address - column.data, count = tile.length if tile.stride else 1
    cdef int failure = load_with_items(column.buffers, row, count, buffer, column.size, context)
    if not tile.stride:
        repeat_first(buffer, column.size, tile.length)
    return failure


cdef int load_vecs(const Track *column, Tile tile, Ref *refs, Context *context) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef int size = column.part_size
    cdef char *copy
    for i in range(tile.length):
        refs[i].data, refs[i].size = tile.address + i * tile.stride, column.width
        if column.width_stride != size or column.is_swapped:
            copy = allocate(context, column.width * size)
            if copy == NULL:
                return TV_FAIL_MEMORY
            for k in range(column.width):
                memcpy(copy + k * size, refs[i].data + k * column.width_stride, size)
            if column.is_swapped:
                swap_bytes(copy, column.width * size, size)
            refs[i].data = copy
            if spend(context, 4.0 * column.width):
                return TV_FAIL_STEPS
    return TV_OK


cdef int load_ucs4(const Track *column, Tile tile, Ref *refs, Context *context) noexcept nogil:
    """The boundary has already turned away code points that UTF-8 lacks."""
    cdef Py_ssize_t i, k, size, length
    cdef uint32_t point = 0
    cdef int tail
    cdef const char *element
    cdef char *text = allocate(context, tile.length * column.width)
    if text == NULL:
        return TV_FAIL_MEMORY
    for i in range(tile.length):
        element, length, size = tile.address + i * tile.stride, column.width // 4, 0
        while length:
            memcpy(&point, element + 4 * (length - 1), 4)
            if point:
                break
            length -= 1
        for k in range(length):
            memcpy(&point, element + 4 * k, 4)
            if column.is_swapped:
                point = __builtin_bswap32(point)
            if point < 0x80:
                text[size] = point
                size += 1
                continue
            tail = 1 + (point >= 0x800) + (point >= 0x10000)
            text[size] = 0xff80 >> tail | point >> 6 * tail
            size += 1
            while tail:
                tail -= 1
                text[size] = 0x80 | point >> 6 * tail & 0x3f
                size += 1
        refs[i].data, refs[i].size = text, size
        text += size
    return spend(context, 0.5 * tile.length * column.width)


cdef int pay_to_store(
    const Ref *refs, Py_ssize_t count, Nesting nesting, int overhead, Context *context
) noexcept nogil:
    """Elements of text and of object arrays lie outside the array, where NumPy's allocator does not see them."""
    cdef Py_ssize_t total = count * overhead, i
    if not (allowance_of(context).counts_memory or allowance_of(context).counts_steps):
        return TV_OK
    for i in range(count):
        total += extent_of(refs[i], nesting.depth, nesting.size)
    return spend(context, 1.5 * total) if claim_for_good(allowance_of(context), total) else TV_FAIL_MEMORY


cdef int move_strings(const Track *column, Tile tile, Ref *refs, bint storing, Context *context) noexcept nogil:
    cdef int failure = pay_to_store(refs, tile.length, Nesting(1, 1, False), 0, context) if storing else TV_OK
    if failure:
        return failure
    cdef npy_string_allocator *allocator = NpyString_acquire_allocator(<PyArray_StringDTypeObject *>column.dtype)
    cdef npy_static_string text
    cdef char *element
    cdef char *copy
    cdef Py_ssize_t i, copied = 0
    for i in range(tile.length):
        element = tile.address + i * tile.stride
        if storing:
            if NpyString_pack(allocator, <npy_packed_static_string *>element, refs[i].data, refs[i].size) < 0:
                failure = TV_FAIL_MEMORY
                break
            continue
        if NpyString_load(allocator, <npy_packed_static_string *>element, &text):
            text = (<PyArray_StringDTypeObject *>column.dtype).default_string
        refs[i].data, refs[i].size = text.buf, text.size
        # Text outside the element can move once the allocator is released.
        if text.size and <size_t>(text.buf - element) >= <size_t>column.width:
            copy = allocate(context, text.size)
            if copy == NULL:
                failure = TV_FAIL_MEMORY
                break
            refs[i].data = <char *>memcpy(copy, text.buf, text.size)
            copied += text.size
    NpyString_release_allocator(allocator)
    return failure or spend(context, copied)


cdef int move_objects(const Track *column, Tile tile, char *buffer, bint storing, Context *context) noexcept with gil:
    cdef Descriptor descriptor = <Descriptor>column.descriptor
    cdef Value value
    cdef PyObject *element
    cdef Py_ssize_t i
    cdef int failure = TV_OK
    if storing and STR <= descriptor.storage <= ITEMS:
        overhead = ITEMS_BYTES if descriptor.storage == ITEMS else OBJECT_BYTES
        failure = pay_to_store(<const Ref *>buffer, tile.length, descriptor.nesting, overhead, context)
        if failure:
            return failure
    value.owner = NULL
    try:
        for i in range(tile.length):
            memcpy(&element, tile.address + i * tile.stride, sizeof(element))
            if storing:
                memcpy(&value.payload, buffer + i * column.size, column.size)
                made = box(&value, descriptor)
                Py_INCREF(made)
                Py_CLEAR(element)
                element = <PyObject *>made
                memcpy(tile.address + i * tile.stride, &element, sizeof(element))
                continue
            # The boundary has checked the elements, so whatever does not fit is under a mask.
            if not unbox(None if element == NULL else <object>element, descriptor, &value):
                value.payload.wide.lo = value.payload.wide.hi = 0
            memcpy(buffer + i * column.size, &value.payload, column.size)
            if value.owner != NULL:
                failure = keep(context, <object>value.owner)
                Py_CLEAR(value.owner)
                if failure:
                    break
    except BaseException as exception:
        return raised(context, exception)
    return failure
