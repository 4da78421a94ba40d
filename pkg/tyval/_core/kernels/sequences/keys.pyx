"""Kernels that look at the values of a list's items: searching, ordering and adding.

Their operands are a cell of presence and a cell of values for each leaf of the item. Cells may be unaligned.
"""

from libc.math cimport isnan
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from tyval._core.kernels.abi cimport (
    TV_FAIL_MEMORY, TV_FAIL_OVERFLOW, TV_FAIL_STEPS, TV_OK, TV_POLICY_RAISE, TV_POLICY_WRAP, Context, Ref, tv_i128,
    tv_u128,
)
from tyval._core.kernels.elements cimport leading_zeros, new_value, same_bytes
from tyval._core.values.arena cimport allocate, allowance_of, spend

cdef enum:
    MOST_KEYS = 12
    SHORT_RUN = 8

cdef char[8] NOTHING

cdef enum Kind:
    UNSIGNED
    SIGNED
    REAL
    TEXT

cdef enum Choice:
    RISING  # for `order`, all positions; for `extreme`, the least
    FALLING
    FIRSTS  # where each distinct key first stands, in the list's order
    LASTS  # for each of those keys, where it last stands

cdef struct Key:
    Kind kind
    int size

cdef struct Keys:
    int count
    int choice  # for `total`, the policy
    Key keys[MOST_KEYS + 1]  # after those of the item, that of a total

# The keys of one list.
cdef struct View:
    const Keys *keys
    Py_ssize_t length
    const char *present[MOST_KEYS]
    const char *values[MOST_KEYS]

ctypedef const void *const *Operands

CHOICES = {"rising": RISING, "falling": FALLING, "firsts": FIRSTS, "lasts": LASTS}


def pack_keys(leaves, int choice, total=None):
    """The parameters for items with these leaves."""
    cdef Keys keys
    memset(&keys, 0, sizeof(keys))
    keys.count, keys.choice = len(leaves), choice
    if not 0 < keys.count <= MOST_KEYS:
        raise SystemError("a key has too many leaves")
    for i, leaf in enumerate([*leaves, *filter(None, [total])]):
        is_text = leaf.kind in ("str", "bytes")
        keys.keys[i].kind = TEXT if is_text else REAL if leaf.kind == "float" else SIGNED if leaf.signed else UNSIGNED
        keys.keys[i].size = sizeof(Ref) if is_text else max(1, leaf.bits // 8)
    return (<char *>&keys)[:sizeof(keys)]


cdef inline void look_at(
    View *view, Operands operands, size_t row, const uint8_t *live, const void *params
) noexcept nogil:
    cdef int k
    cdef Ref present, values
    view.keys = <const Keys *>params
    view.length = 0 if live != NULL and not live[row] else (<const Ref *>operands[0])[row].size
    for k in range(view.keys.count):
        present, values = (<const Ref *>operands[2 * k])[row], (<const Ref *>operands[2 * k + 1])[row]
        view.present[k], view.values[k] = present.data, values.data
        view.length = min(view.length, present.size, values.size) if view.length else 0


cdef inline tv_i128 integer_at(const char *place, Key key) noexcept nogil:
    """A `u128` comes with its bits as they are."""
    cdef uint16_t two = 0
    cdef uint32_t four = 0
    cdef uint64_t eight = 0
    cdef tv_i128 sixteen = 0
    cdef bint is_signed = key.kind == SIGNED
    if key.size == 8:
        memcpy(&eight, place, 8)
        return <tv_i128><int64_t>eight if is_signed else <tv_i128>eight
    if key.size == 4:
        memcpy(&four, place, 4)
        return <tv_i128><int32_t>four if is_signed else <tv_i128>four
    if key.size == 2:
        memcpy(&two, place, 2)
        return <tv_i128><int16_t>two if is_signed else <tv_i128>two
    if key.size == 1:
        return <tv_i128><int8_t>place[0] if is_signed else <tv_i128><uint8_t>place[0]
    memcpy(&sixteen, place, 16)
    return sixteen


cdef inline double real_at(const char *place, int size) noexcept nogil:
    cdef float single = 0
    cdef double wide = 0
    if size == 8:
        memcpy(&wide, place, 8)
        return wide
    memcpy(&single, place, 4)
    return single


cdef inline bint are_equal(const char *left, const char *right, Key key) noexcept nogil:
    if key.kind == TEXT:
        return (<const Ref *>left).size == (<const Ref *>right).size and same_bytes(
            (<const Ref *>left).data, (<const Ref *>right).data, (<const Ref *>left).size
        )
    if key.kind == REAL:
        return real_at(left, key.size) == real_at(right, key.size)
    return same_bytes(left, right, key.size)


cdef inline int order_of(const char *left, const char *right, Key key) noexcept nogil:
    """Below, at or above 0. Neither is NaN."""
    cdef const Ref *first = <const Ref *>left
    cdef const Ref *second = <const Ref *>right
    cdef tv_i128 x, y
    cdef double a, b
    cdef int order = 0
    if key.kind == TEXT:
        if first.size and second.size:
            order = memcmp(first.data, second.data, min(first.size, second.size))
        return order or (first.size > second.size) - (first.size < second.size)
    if key.kind == REAL:
        a, b = real_at(left, key.size), real_at(right, key.size)
        return (a > b) - (a < b)
    x, y = integer_at(left, key), integer_at(right, key)
    if key.kind == UNSIGNED:
        return (<tv_u128>x > <tv_u128>y) - (<tv_u128>x < <tv_u128>y)
    return (x > y) - (x < y)


cdef inline int standing(const View *view, int k, Py_ssize_t position) noexcept nogil:
    """0 for a value, 1 for NaN and 2 for None: the order in which they come, whichever way values go."""
    cdef Key key = view.keys.keys[k]
    if not view.present[k][position]:
        return 2
    return key.kind == REAL and isnan(real_at(view.values[k] + position * key.size, key.size))


cdef inline int compare(const View *view, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
    cdef int k, order, first, second
    cdef Key key
    for k in range(view.keys.count):
        key, first, second = view.keys.keys[k], standing(view, k, left), standing(view, k, right)
        if first != second:
            return first - second
        if first == 0:
            order = order_of(view.values[k] + left * key.size, view.values[k] + right * key.size, key)
            if order:
                return (order < 0) - (order > 0) if view.keys.choice == FALLING else order
    return 0


cdef double work_of_pass(const View *view, Context *context) noexcept nogil:
    cdef double work = 10.0 * view.length * view.keys.count
    cdef Py_ssize_t i
    cdef int k
    for k in range(view.keys.count if allowance_of(context).counts_steps else 0):
        for i in range(view.length if view.keys.keys[k].kind == TEXT else 0):
            work += 0.1 * (<const Ref *>view.values[k])[i].size if view.present[k][i] else 0
    return work


cdef inline int64_t search(const View *view, const char *wanted, Key key) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(view.length):
        if view.present[0][i] and are_equal(view.values[0] + i * key.size, wanted, key):
            return i
    return -1


cdef int64_t search_tuples(const View *view, Operands wanted, size_t row) noexcept nogil:
    cdef Py_ssize_t i
    cdef int k
    cdef Key key
    for i in range(view.length):
        for k in range(view.keys.count):
            key = view.keys.keys[k]
            if not view.present[k][i] or not are_equal(
                view.values[k] + i * key.size, <const char *>wanted[k] + row * key.size, key
            ):
                break
        else:
            return i
    return -1


cdef int find(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """Where the item whose leaves follow the cells first stands, or -1."""
    cdef View view
    cdef size_t row
    cdef int count = (<const Keys *>params).count
    cdef Key key = (<const Keys *>params).keys[0]
    cdef const char *wanted = <const char *>operands[2 * count]
    for row in range(n):
        look_at(&view, operands, row, live, params)
        if allowance_of(context).counts_steps and spend(context, work_of_pass(&view, context)):
            return TV_FAIL_STEPS
        if count > 1:
            (<int64_t *>out)[row] = search_tuples(&view, operands + 2 * count, row)
        elif key.kind == TEXT:
            (<int64_t *>out)[row] = search(&view, wanted + row * sizeof(Ref), Key(TEXT, sizeof(Ref)))
        elif key.kind != REAL and key.size == 8:
            (<int64_t *>out)[row] = search(&view, wanted + row * 8, Key(SIGNED, 8))
        else:
            (<int64_t *>out)[row] = search(&view, wanted + row * key.size, key)
    return TV_OK


cdef inline int64_t place_for(const View *view, const char *wanted, Key key) noexcept nogil:
    """The halving takes no branch, since the processor could not foresee it."""
    cdef Py_ssize_t low = 0, length = view.length + 1, half
    cdef bint is_nan = key.kind == REAL and isnan(real_at(wanted, key.size))
    cdef const char *probe
    cdef int order, state
    while length > 1:
        half = length // 2
        probe = view.values[0] + (low + half - 1) * key.size
        state = 2 if not view.present[0][low + half - 1] else key.kind == REAL and isnan(real_at(probe, key.size))
        order = state - is_nan if state or is_nan else order_of(probe, wanted, key)
        low += half * (order < (view.keys.choice == LASTS))
        length -= half
    return low


cdef int bisect(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """Where a value would go in a sorted list: before its equals for `FIRSTS`, and after them for `LASTS`."""
    cdef View view
    cdef size_t row
    cdef Key key = (<const Keys *>params).keys[0]
    cdef const char *wanted
    for row in range(n):
        look_at(&view, operands, row, live, params)
        wanted = <const char *>operands[2] + row * key.size
        if view.length == 0:
            (<int64_t *>out)[row] = 0
        elif spend(context, 300 + (2.0 * (<const Ref *>wanted).size if key.kind == TEXT else 0)):
            return TV_FAIL_STEPS
        elif key.kind == REAL and key.size == 8:
            (<int64_t *>out)[row] = place_for(&view, wanted, Key(REAL, 8))
        elif key.kind == SIGNED and key.size == 8:
            (<int64_t *>out)[row] = place_for(&view, wanted, Key(SIGNED, 8))
        else:
            (<int64_t *>out)[row] = place_for(&view, wanted, key)
    return TV_OK


cdef int descent(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """The first item that sorting would put before the one that it follows, or -1."""
    cdef View view
    cdef size_t row
    cdef Py_ssize_t i
    for row in range(n):
        look_at(&view, operands, row, live, params)
        if spend(context, work_of_pass(&view, context)):
            return TV_FAIL_STEPS
        i = 1
        while i < view.length and compare(&view, i, i - 1) >= 0:
            i += 1
        (<int64_t *>out)[row] = i if i < view.length else -1
    return TV_OK


cdef int extreme(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """Where the least or the greatest item first stands, or the first NaN; -1 if all are None."""
    cdef View view
    cdef size_t row
    cdef Py_ssize_t best, i
    cdef int state
    for row in range(n):
        look_at(&view, operands, row, live, params)
        if spend(context, work_of_pass(&view, context)):
            return TV_FAIL_STEPS
        best = -1
        for i in range(view.length):
            state = standing(&view, 0, i)
            if state == 1 or (state == 0 and (best < 0 or compare(&view, i, best) < 0)):
                best = i
            if state == 1:
                break
        (<int64_t *>out)[row] = best
    return TV_OK


cdef void sort(const View *view, int64_t *positions, int64_t *spare, Py_ssize_t count) noexcept nogil:
    """Stable."""
    cdef Py_ssize_t half = count // 2, i, k, placed = 0
    cdef int64_t moved
    if count <= SHORT_RUN:
        for i in range(1, count):
            k, moved = i, positions[i]
            while k and compare(view, moved, positions[k - 1]) < 0:
                positions[k] = positions[k - 1]
                k -= 1
            positions[k] = moved
        return
    sort(view, positions, spare, half)
    sort(view, positions + half, spare, count - half)
    memcpy(spare, positions, half * sizeof(int64_t))
    i, k = 0, half
    while i < half:
        if k < count and compare(view, positions[k], spare[i]) < 0:
            positions[placed] = positions[k]
            k += 1
        else:
            positions[placed] = spare[i]
            i += 1
        placed += 1


cdef Py_ssize_t keep_distinct(const View *view, int64_t *positions, int64_t *chosen) noexcept nogil:
    """From all positions in sorted order. `chosen` gets, at each key's first position, the one that stands for it."""
    cdef Py_ssize_t i, first = 0, count = 0
    memset(chosen, 0xff, view.length * sizeof(int64_t))
    for i in range(view.length):
        if compare(view, positions[first], positions[i]):
            first = i
        chosen[positions[first]] = positions[first if view.keys.choice == FIRSTS else i]
    for i in range(view.length):
        if chosen[i] >= 0:
            positions[count] = chosen[i]
            count += 1
    return count


cdef int order(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """The positions that the `Choice` asks for."""
    cdef View view
    cdef size_t row
    cdef Py_ssize_t i, room = 0
    cdef int64_t *positions
    cdef int64_t *spare = NULL
    for row in range(n):
        look_at(&view, operands, row, live, params)
        if spend(context, 2 * work_of_pass(&view, context) * (66 - leading_zeros(view.length | 1))):
            return TV_FAIL_STEPS
        positions = <int64_t *>new_value(context, <Ref *>out + row, view.length, sizeof(int64_t))
        if view.length >= room:
            room = view.length + max(room, 1)
            spare = <int64_t *>allocate(context, room * sizeof(int64_t))
        if positions == NULL or spare == NULL:
            return TV_FAIL_MEMORY
        for i in range(view.length):
            positions[i] = i
        sort(&view, positions, spare, view.length)
        if view.keys.choice >= FIRSTS:
            (<Ref *>out)[row].size = keep_distinct(&view, positions, spare)
    return TV_OK


cdef inline void add_reals(const View *view, char *result, int size) noexcept nogil:
    """From the left, as Python adds."""
    cdef double wide = 0
    cdef float single = 0
    cdef Py_ssize_t i
    for i in range(view.length):
        if size == 8:
            wide += real_at(view.values[0] + 8 * i, 8) if view.present[0][i] else 0.0
        else:
            single += <float>real_at(view.values[0] + 4 * i, 4) if view.present[0][i] else <float>0
    memcpy(result, <void *>&wide if size == 8 else <void *>&single, size)


cdef inline double add_few(Ref present, Ref values, size_t length) noexcept nogil:
    """The same for `f64`, four at a time with zeros past the end, since the processor cannot foresee where that is."""
    cdef size_t if_any = -<size_t>(length != 0), last = (length - 1) & if_any, start = 0, at, i
    cdef const char *truths = <const char *>(<size_t>present.data & if_any | <size_t>NOTHING & ~if_any)
    cdef const char *reals = <const char *>(<size_t>values.data & if_any | <size_t>NOTHING & ~if_any)
    cdef uint64_t bits = 0, if_inside
    cdef double total = 0, term = 0
    while start <= last:
        for i in range(4):
            if_inside = -<uint64_t>(start + i <= last)
            at = (start + i) & if_inside
            memcpy(&bits, reals + 8 * at, 8)
            bits &= if_inside & -<uint64_t>truths[at]
            memcpy(&term, &bits, 8)
            total += term
        start += 4
    return total


cdef inline int add_integers(const View *view, char *result, Key item) noexcept nogil:
    """Exactly, as `carries * 2**128 + low`, and then checked."""
    cdef Key target = view.keys.keys[1]
    cdef tv_u128 low = 0, largest = ~<tv_u128>0 >> (128 - 8 * target.size + (target.kind == SIGNED))
    cdef tv_i128 term
    cdef int64_t carries = 0
    cdef Py_ssize_t i
    for i in range(view.length):
        term = integer_at(view.values[0] + i * item.size, item) if view.present[0][i] else 0
        low += <tv_u128>term
        carries += (low < <tv_u128>term) - (item.kind == SIGNED and term < 0)
    cdef bint fits = low <= largest if carries == 0 else carries == -1 and target.kind == SIGNED and ~low <= largest
    if not fits and view.keys.choice == TV_POLICY_RAISE:
        return TV_FAIL_OVERFLOW
    if not fits and view.keys.choice != TV_POLICY_WRAP:
        low = largest if carries >= 0 else ~largest if target.kind == SIGNED else 0
    if target.size == 8:
        memcpy(result, &low, 8)
    else:
        memcpy(result, &low, 16)
    return TV_OK


cdef int total(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """The sum of the items that are not None."""
    cdef View view
    cdef size_t row
    cdef Key item = (<const Keys *>params).keys[0]
    cdef int size = (<const Keys *>params).keys[1].size, failure
    cdef char *result
    cdef Ref present, values
    cdef Py_ssize_t length
    if item.kind == REAL and size == 8 and n > 1 and not allowance_of(context).counts_steps:
        for row in range(n):
            present, values = (<const Ref *>operands[0])[row], (<const Ref *>operands[1])[row]
            length = min(present.size, values.size) & -<Py_ssize_t>(live == NULL or live[row])
            (<double *>out)[row] = add_few(present, values, length)
        return TV_OK
    for row in range(n):
        look_at(&view, operands, row, live, params)
        result, failure = <char *>out + row * size, spend(context, 3.0 * view.length)
        if failure:
            return failure
        if item.kind == REAL and size == 8:
            add_reals(&view, result, 8)
        elif item.kind == REAL:
            add_reals(&view, result, 4)
        elif item.kind == SIGNED and item.size == 8:
            failure = add_integers(&view, result, Key(SIGNED, 8))
        else:
            failure = add_integers(&view, result, item)
        if failure:
            return failure
    return TV_OK


KERNELS = {
    "find": <size_t>find, "bisect": <size_t>bisect, "descent": <size_t>descent, "extreme": <size_t>extreme,
    "order": <size_t>order, "total": <size_t>total,
}
