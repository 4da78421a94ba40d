"""Kernels on one cell of a list's items, or on a vec. Their parameter is the size of an item.

A cell that no part of the program reads has no items, however long its list is. So each trusts only its own length.
"""

from cpython.ref cimport Py_CLEAR
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport TV_FAIL_INDEX, TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Context, Ref
from tyval._core.kernels.elements cimport append, new_value, view
from tyval._core.values.arena cimport spend
from tyval._core.values.value cimport Value

from tyval._core.kernels.dispatch import QUICK_FORMS

cdef enum:
    SHARED_TRUTHS = 4096

ctypedef const void *const *Operands

cdef struct Sizes:
    int64_t item, count

cdef char TRUTHS[SHARED_TRUTHS]
memset(TRUTHS, True, SHARED_TRUTHS)


cdef inline bint is_dead(const uint8_t *live, size_t row) noexcept nogil:
    return live != NULL and not live[row]


cdef inline void copy_item(char *place, Ref cell, int64_t position, Py_ssize_t size) noexcept nogil:
    if <size_t>position >= <size_t>cell.size:
        memset(place, 0, size)
    else:
        memcpy(place, cell.data + position * size, size)


cdef inline void pick(size_t n, char *out, Operands operands, const uint8_t *live, Py_ssize_t size) noexcept nogil:
    cdef const Ref *cells = <const Ref *>operands[0]
    cdef const int64_t *positions = <const int64_t *>operands[1]
    cdef size_t row
    for row in range(n):
        copy_item(out + row * size, cells[row], -1 if is_dead(live, row) else positions[row], size)


cdef int item(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """cell[position]; zeros beyond the end."""
    cdef Py_ssize_t size = (<const Sizes *>params).item
    if size == 1:
        pick(n, <char *>out, operands, live, 1)
    elif size == 8:
        pick(n, <char *>out, operands, live, 8)
    elif size == 16:
        pick(n, <char *>out, operands, live, 16)
    else:
        pick(n, <char *>out, operands, live, size)
    return TV_OK


cdef int position(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """Where an index is in a list of that length."""
    cdef const int64_t *lengths = <const int64_t *>operands[0]
    cdef const int64_t *indices = <const int64_t *>operands[1]
    cdef size_t row, place
    for row in range(n):
        place = <size_t>indices[row] + <size_t>(lengths[row] if indices[row] < 0 else 0)
        if place >= <size_t>lengths[row] and not is_dead(live, row):
            return TV_FAIL_INDEX
        (<int64_t *>out)[row] = place
    return TV_OK


cdef int bound(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """The same for a slice's bound, which is clamped."""
    cdef const int64_t *lengths = <const int64_t *>operands[0]
    cdef const int64_t *bounds = <const int64_t *>operands[1]
    cdef int64_t length
    cdef size_t row
    for row in range(n):
        length = max(lengths[row], 0)
        (<int64_t *>out)[row] = max(bounds[row] + length, 0) if bounds[row] < 0 else min(bounds[row], length)
    return TV_OK


cdef int length(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef size_t row
    for row in range(n):
        (<int64_t *>out)[row] = (<const Ref *>operands[0])[row].size
    return TV_OK


cdef int same(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """A vec as a cell, or a cell as a vec."""
    memcpy(out, operands[0], n * sizeof(Ref))
    return TV_OK


cdef int stretch(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """So many items from a start, where they lie."""
    cdef const Ref *cells = <const Ref *>operands[0]
    cdef Py_ssize_t size = (<const Sizes *>params).item, start, count
    cdef size_t row
    for row in range(n):
        start, count = (<const int64_t *>operands[1])[row], (<const int64_t *>operands[2])[row]
        if is_dead(live, row) or start + count > cells[row].size:
            (<Ref *>out)[row] = view(TRUTHS, 0)
        else:
            (<Ref *>out)[row] = Ref(cells[row].data + start * size, count)
    return TV_OK


cdef int truths(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """The presence of so many items, none of which is None."""
    cdef Ref *results = <Ref *>out
    cdef int64_t count
    cdef size_t row
    for row in range(n):
        count = 0 if is_dead(live, row) else (<const int64_t *>operands[0])[row]
        results[row] = view(TRUTHS, count)
        if count > SHARED_TRUTHS:
            if new_value(context, results + row, count, 1) == NULL:
                return TV_FAIL_MEMORY
            memset(<char *>results[row].data, True, count)
    return TV_OK


cdef int pack(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """The operands as items."""
    cdef Py_ssize_t size = (<const Sizes *>params).item, count = (<const Sizes *>params).count, i
    cdef size_t row
    cdef char *place
    for row in range(n):
        place = new_value(context, <Ref *>out + row, 0 if is_dead(live, row) else count, size)
        if place == NULL:
            return TV_FAIL_MEMORY
        for i in range((<Ref *>out)[row].size):
            place = append(place, <const char *>operands[i] + row * size, size)
    return TV_OK


cdef int concat(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef Py_ssize_t size = (<const Sizes *>params).item, count = (<const Sizes *>params).count, total, i
    cdef size_t row
    cdef char *place
    for row in range(n):
        total = 0
        for i in range(0 if is_dead(live, row) else count):
            total += (<const Ref *>operands[i])[row].size
        if spend(context, 0.5 * total * size):
            return TV_FAIL_STEPS
        place = new_value(context, <Ref *>out + row, total, size)
        if place == NULL:
            return TV_FAIL_MEMORY
        for i in range(count if total else 0):
            place = append(place, (<const Ref *>operands[i])[row].data, (<const Ref *>operands[i])[row].size * size)
    return TV_OK


cdef int flatten(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """The items of each inner list that the second operand says is there."""
    cdef Py_ssize_t size = (<const Sizes *>params).item, total, count, i
    cdef const Ref *inner
    cdef const char *present
    cdef size_t row
    cdef char *place
    for row in range(n):
        inner, present = <const Ref *>(<const Ref *>operands[0])[row].data, (<const Ref *>operands[1])[row].data
        count = min((<const Ref *>operands[0])[row].size, (<const Ref *>operands[1])[row].size)
        count, total = 0 if is_dead(live, row) else count, 0
        for i in range(count):
            total += inner[i].size if present[i] else 0
        if spend(context, 5.0 * count + 0.5 * total * size):
            return TV_FAIL_STEPS
        place = new_value(context, <Ref *>out + row, total, size)
        if place == NULL:
            return TV_FAIL_MEMORY
        for i in range(count):
            if present[i]:
                place = append(place, inner[i].data, inner[i].size * size)
    return TV_OK


cdef int take(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """The items at the positions in the second operand."""
    cdef Py_ssize_t size = (<const Sizes *>params).item, count, i
    cdef Ref positions
    cdef size_t row
    cdef char *place
    for row in range(n):
        positions = (<const Ref *>operands[1])[row]
        count = 0 if is_dead(live, row) else positions.size
        if spend(context, 10.0 * count):
            return TV_FAIL_STEPS
        place = new_value(context, <Ref *>out + row, count, size)
        if place == NULL:
            return TV_FAIL_MEMORY
        for i in range(count):
            copy_item(place + i * size, (<const Ref *>operands[0])[row], (<const int64_t *>positions.data)[i], size)
    return TV_OK


cdef bint quick_truths(Value *target, const Value *count, const Value *unused, void *memo) noexcept:
    """The scalar loop would copy them, not knowing that they last."""
    cdef size_t length = count.payload.word
    if length > SHARED_TRUTHS:
        return False
    Py_CLEAR(target.owner)
    target.payload.ref = view(TRUTHS, length)
    return True


QUICK_FORMS["truths"] = <size_t>quick_truths
KERNELS = {
    "item": <size_t>item, "position": <size_t>position, "bound": <size_t>bound, "length": <size_t>length,
    "same": <size_t>same, "stretch": <size_t>stretch, "truths": <size_t>truths, "pack": <size_t>pack,
    "concat": <size_t>concat, "flatten": <size_t>flatten, "take": <size_t>take,
}
