"""Python's dicts, objects and lists to and from cells. What is not exactly of its type goes to a guide in Python."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.ref cimport Py_CLEAR, Py_INCREF, Py_XDECREF
from cpython.sequence cimport PySequence_Fast_GET_SIZE
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport TV_FAIL_STEPS, TV_OK, Ref
from tyval._core.runs.run cimport Run
from tyval._core.values.arena cimport allocate, keep, open_context, raised, release, spend
from tyval._core.values.fields cimport COMPUTED, peek_field, read_field, way_of
from tyval._core.values.items cimport Items, extent_of, item_size
from tyval._core.values.sharing cimport item_of, item_or_none, owned, peek_entry, unpeek
from tyval._core.values.value cimport (
    DAY, F64, NOT_PLAIN, OBJECT, REAL, STR, TEXT, TRUTH, WHOLE, Value, box, read_long, take_common, take_time, unbox,
)

from enum import Enum

from tyval._base.errors import Error
from tyval._base.host_values import JsonString, Variant


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(PyObject *text)
    const char *PyUnicode_1BYTE_DATA "(const char *)PyUnicode_1BYTE_DATA"(PyObject *text)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject *text)

cdef enum:
    READ = 0
    MISSED = 1
    LOCAL_CELLS = 32
    ITEMS_BETWEEN_SIGNALS = 1 << 16
    CELL_WORK = 15
    ADAPTER_WORK = 5000

cdef object MISS = object()
KINDS = {"record": RECORD, "tuple": TUPLE, "sum": SUM, "list": LIST, "set": SET, "dict": DICT}


class OutOfSteps(Exception):
    """Whoever knows the limits says so."""


cdef void open_store(Store *store, Allowance *allowance, bint is_trial) noexcept:
    open_context(&store.context, &store.arena, allowance)
    store.arena.cursor, store.arena.end = <char *>store.local, <char *>store.local + sizeof(store.local)
    store.is_trial, store.refuses_none, store.has_none = is_trial, False, False
    store.kept_count, store.adapted, store.until_signals = 0, 0, ITEMS_BETWEEN_SIGNALS


cdef void close_store(Store *store) noexcept:
    cdef int i
    for i in range(store.kept_count):
        Py_XDECREF(store.kept[i])
    if store.arena.chunks != NULL or store.arena.kept != NULL:
        release(&store.arena)


cdef inline int take_over(Store *store, Value *value) except -1:
    """Another thread, or a payload call, may take the object out of its container while the plan runs."""
    if store.kept_count < KEPT_INLINE:
        store.kept[store.kept_count] = value.owner
        store.kept_count += 1
        return 0
    cdef int failure = keep(&store.context, <object>value.owner)
    Py_CLEAR(value.owner)
    if failure:
        raise MemoryError
    return 0


cdef inline int pay(Store *store, double work) except -1:
    if spend(&store.context, work):
        raise OutOfSteps
    return 0


cdef inline int met_none(Store *store) noexcept:
    store.has_none = True
    return store.refuses_none


cdef inline bint take_whole_number(object given, Value *value) noexcept:
    cdef int excess = 0
    cdef int64_t whole = read_long(<PyObject *>given, &excess)
    value.payload.real = whole
    return not excess and -(1LL << 53) <= whole <= 1LL << 53


cdef inline void put(char *cell, const Value *value, int size) noexcept:
    if size == 8:
        memcpy(cell, value, 8)
    elif size == 16:
        memcpy(cell, value, 16)
    else:
        memcpy(cell, value, size)


cdef inline bint take_plain(Part part, PyObject *given, char **cells, Py_ssize_t row, Store *store) noexcept:
    """The commonest cases of `Part.read`. It runs no Python, so `given` may be peeked."""
    cdef int excess
    if part.plain == REAL and type(<object>given) is float:
        (<double *>cells[part.first + 1])[row] = PyFloat_AS_DOUBLE(<object>given)
    elif part.plain == WHOLE and type(<object>given) is int:
        (<int64_t *>cells[part.first + 1])[row] = read_long(given, &excess)
        if excess:
            return False
    elif part.plain == TRUTH and type(<object>given) is bool:
        cells[part.first + 1][row] = <object>given is True
    elif part.plain == TEXT and type(<object>given) is str and PyUnicode_IS_COMPACT_ASCII(given):
        if store.kept_count == KEPT_INLINE:
            return False
        Py_INCREF(<object>given)
        store.kept[store.kept_count] = given
        store.kept_count += 1
        (<Ref *>cells[part.first + 1])[row] = Ref(PyUnicode_1BYTE_DATA(given), PyUnicode_GET_LENGTH(given))
    elif part.plain < DAY or not take_time(part.plain, <object>given, cells[part.first + 1], row):
        return False
    cells[part.first][row] = True
    return True


cdef inline int read_item(Part part, object given, char **cells, Py_ssize_t row, Store *store) except -1:
    return READ if take_plain(part, <PyObject *>given, cells, row, store) else part.read(given, cells, row, store)


cdef inline const char *cell_at(const void *cells, int cell, Py_ssize_t row, int size) noexcept:
    """NULL for a cell that was never read, and so has no items."""
    cdef const Ref *run = <const Ref *>cells + cell
    return run.data + row * size if row < run.size else NULL


@cython.final
cdef class Part:
    """One place in a nested type. A collection's one part is its item, and a sum's parts are tuples with names.

    `guide` has the methods that `ask` names. Each takes the object and the positions that lead to it.
    """

    def __init__(
        self, str kind, str name, int first, int depth, int count, tuple parts, Descriptor descriptor, sizes, guide
    ):
        self.kind, self.name, self.first, self.depth, self.count = KINDS.get(kind, SCALAR), name, first, depth, count
        self.parts, self.part_count, self.descriptor, self.guide = parts, len(parts), descriptor, guide
        self.plain = descriptor.plain if descriptor is not None else NOT_PLAIN
        if depth >= DEEPEST or self.sizes != NULL:
            raise SystemError("a part is made once, and not too deep")
        self.sizes = <int *>calloc(len(sizes) + 1, sizeof(int))
        if self.sizes == NULL:
            raise MemoryError
        for i, size in enumerate(sizes):
            self.sizes[i] = size
            self.item_bytes += size

    def with_codes(self, codes not None):
        """For an enum, a dict from each level."""
        self.codes, self.members = codes, []
        return self

    def __dealloc__(self):
        free(self.sizes)

    cdef inline PyObject *part(self, Py_ssize_t position) noexcept:
        return item_of(<PyObject *>self.parts, position)

    cdef object ask(self, str question, object given, Store *store):
        cdef int level
        pay(store, ADAPTER_WORK)
        place = [
            store.positions[level] if store.keys[level] == NULL else (<object>store.keys[level],)
            for level in range(self.depth)
        ]
        try:
            return getattr(self.guide, question)(given, place)
        except Error:
            if store.is_trial:
                return MISS
            raise

    cdef inline int read(self, object given, char **cells, Py_ssize_t row, Store *store) except -1:
        cdef int outcome
        if given is None:
            return met_none(store)
        if self.kind == SCALAR:
            outcome = self.read_scalar(given, cells[self.first + self.count - 1] + row * self.descriptor.size, store)
        elif self.kind == RECORD:
            outcome = self.read_record(given, cells, row, store)
        elif self.kind == TUPLE:
            outcome = self.read_tuple(given, cells, row, store)
        elif self.kind == SUM:
            outcome = self.read_sum(given, cells, row, store)
        else:
            outcome = self.read_collection(given, cells, row, store)
        if outcome > MISSED:
            return met_none(store)
        cells[self.first][row] = True
        return outcome

    cdef inline int read_scalar(self, object given, char *cell, Store *store) except -1:
        """Like the others, it gives more than MISSED for what stands for None."""
        cdef Value value
        cdef PyObject *descriptor = <PyObject *>self.descriptor
        value.owner = NULL
        if not (
            take_common(given, <Descriptor>descriptor, &value)
            or (self.descriptor.storage == F64 and type(given) is int and take_whole_number(given, &value))
            or (self.codes is not None and self.read_level(given, &value, store))
            or unbox(given, <Descriptor>descriptor, &value)
        ):
            store.adapted, original = store.adapted + 1, given
            answer = self.ask("adapted", given, store)
            if answer is MISS:
                return MISSED
            given, flags = answer
            store.context.flags |= <unsigned>flags
            if given is None:
                return MISSED + 1
            if not unbox(given, self.descriptor, &value):
                raise SystemError(f"an adapter gave no {self.descriptor.type}")
            if self.codes is not None and isinstance(original, Enum) and not flags:
                with cython.critical_section(self):
                    if len(self.members) < MEMBERS_KEPT:
                        self.member_codes[len(self.members)] = value.payload.word
                        self.members.append(original)
        put(cell, &value, self.descriptor.size)
        return READ if value.owner == NULL else take_over(store, &value)

    cdef int read_level(self, object given, Value *value, Store *store) except -1:
        """Whether it is a level's text, or a member that has been met."""
        cdef PyObject *codes = <PyObject *>self.codes
        cdef PyObject *code = PyDict_GetItemWithError(<object>codes, given) if type(given) is str else NULL
        cdef Py_ssize_t i
        if code != NULL:
            value.payload.word = <object>code
            return True
        for i in range(len(self.members)):
            if self.members[i] is given:
                value.payload.word, store.adapted = self.member_codes[i], store.adapted + 1
                return True
        return False

    cdef inline int read_record(self, object given, char **cells, Py_ssize_t row, Store *store) except -1:
        cdef Py_ssize_t i
        cdef PyObject *field
        cdef PyObject *found
        if not self.part_count and way_of(given, "", &self.access) > COMPUTED:
            return MISSED if store.is_trial or self.ask("refuse", given, store) is MISS else MISSED + 1
        for i in range(self.part_count):
            field = self.part(i)
            found = peek_field(given, <PyObject *>(<Part>field).name, &(<Part>field).access)
            if found != NULL:
                if take_plain(<Part>field, found, cells, row, store):
                    unpeek(found)
                elif (<Part>field).read(owned(found), cells, row, store):
                    return MISSED
                continue
            way = way_of(given, (<Part>field).name, &(<Part>field).access)
            if way > COMPUTED:
                return MISSED if store.is_trial or self.ask("refuse", given, store) is MISS else MISSED + 1
            if way == COMPUTED:
                return (<Part>field).ask("refuse_property", given, store) is MISS
            if read_item(<Part>field, read_field(given, (<Part>field).name, &(<Part>field).access), cells, row, store):
                return MISSED
        return READ

    cdef int read_tuple(self, object given, char **cells, Py_ssize_t row, Store *store) except -1:
        cdef Py_ssize_t i, count = self.part_count
        cdef PyObject *part
        if not isinstance(given, (tuple, list)) or PySequence_Fast_GET_SIZE(given) != count:
            return MISSED if self.ask("refuse", given, store) is MISS else MISSED + 1
        for i in range(count):
            part = self.part(i)
            if (<Part>part).read(item_or_none(given, i), cells, row, store):
                return MISSED
        return READ

    cdef int read_sum(self, object given, char **cells, Py_ssize_t row, Store *store) except -1:
        cdef int32_t tag
        for tag in range(len(self.parts) if isinstance(given, Variant) else 0):
            if (<Part>self.parts[tag]).name == given.name:
                memcpy(cells[self.first + 1] + row * sizeof(tag), &tag, sizeof(tag))
                return (<Part>self.parts[tag]).read_tuple(given.fields, cells, row, store)
        return MISSED if self.ask("refuse", given, store) is MISS else MISSED + 1

    cdef int read_collection(self, object given, char **cells, Py_ssize_t row, Store *store) except -1:
        cdef Py_ssize_t adapted = store.adapted
        cdef bint are_distinct = True
        if self.kind == DICT and type(given) is dict:
            items = given
        elif self.kind == SET and (type(given) is set or type(given) is frozenset):
            items = list(given)
        elif self.kind != DICT and (type(given) is list or type(given) is tuple):
            items, are_distinct = given, False
        elif store.is_trial and self.first == self.depth == 0:
            # An array may be a column of them.
            return MISSED
        else:
            items, are_distinct = self.ask("listed", given, store), False
            if items is MISS or items is None:
                return MISSED + (items is None)
        if self.read_items(items, cells, row, store):
            return MISSED
        if self.kind == LIST or (are_distinct and adapted == store.adapted):
            return READ
        # Keys that differ as they were given may be one value of their type.
        cdef Ref *own = <Ref *>allocate(&store.context, self.count * sizeof(Ref))
        cdef int i
        if own == NULL:
            raise MemoryError
        for i in range(2, self.count):
            own[i - 2] = (<Ref *>cells[self.first + i])[row]
        item = <Part>self.parts[0]
        key = item if self.kind == SET else <Part>item.parts[0]
        keys = [key.write(own, position) for position in range(own[0].size)]
        if len(set(keys)) == len(keys):
            return READ
        if self.kind == SET:
            return self.read_items(list(dict.fromkeys(keys)), cells, row, store)
        values = list(items.values()) if type(items) is dict else [pair and pair[1] for pair in items]
        return self.read_items(list(dict(zip(keys, values)).items()), cells, row, store)

    cdef int read_items(self, object items, char **cells, Py_ssize_t row, Store *store) except -1:
        cdef Py_ssize_t length = len(items), room = (length + 7) & ~7, i
        cdef int count = self.count - 2
        cdef char *memory = allocate(&store.context, room * self.item_bytes + count * sizeof(char *))
        cdef PyObject *part = self.part(0)
        if memory == NULL:
            raise MemoryError
        pay(store, <double>CELL_WORK * count * (1 + length))
        store.until_signals -= 1 + length
        if store.until_signals < 0:
            store.until_signals = ITEMS_BETWEEN_SIGNALS
            PyErr_CheckSignals()
        cdef char **own = <char **>memory
        memory += count * sizeof(char *)
        memset(memory, 0, room * self.item_bytes)
        (<int64_t *>cells[self.first + 1])[row] = length
        for i in range(count):
            own[i] = memory
            (<Ref *>cells[self.first + 2 + i])[row] = Ref(memory, length)
            memory += room * self.sizes[i]
        if type(items) is dict:
            return self.read_entries(items, length, own, store)
        store.keys[self.depth] = NULL
        for i in range(length):
            item = item_or_none(items, i)
            store.positions[self.depth] = i
            if self.kind == DICT:
                is_pair = type(item) is tuple and PyTuple_GET_SIZE(item)
                store.keys[self.depth] = PyTuple_GET_ITEM(item, 0) if is_pair else NULL
            if read_item(<Part>part, item, own, i, store):
                return MISSED
        return READ

    cdef int read_entries(self, dict entries, Py_ssize_t length, char **cells, Store *store) except -1:
        """Another thread may change the dict, so it need not have `length` of them by the end."""
        cdef PyObject *pair = self.part(0)
        cdef PyObject *of_key = (<Part>pair).part(0)
        cdef PyObject *of_value = (<Part>pair).part(1)
        cdef Py_ssize_t position = 0, i
        cdef PyObject *key
        cdef PyObject *value
        for i in range(length):
            if not peek_entry(<PyObject *>entries, &position, &key, &value):
                return met_none(store)
            held_key, held_value = owned(key), owned(value)
            store.keys[self.depth], cells[(<Part>pair).first][i] = key, True
            if read_item(<Part>of_key, held_key, cells, i, store):
                return MISSED
            if read_item(<Part>of_value, held_value, cells, i, store):
                return MISSED
        return READ

    cdef object write(self, const void *cells, Py_ssize_t row):
        """`cells` has a `Ref` for each."""
        cdef const char *cell = cell_at(cells, self.first, row, 1)
        cdef Value value
        cdef int32_t tag = 0
        cdef Py_ssize_t i
        cdef PyObject *part
        cdef PyObject *descriptor = <PyObject *>self.descriptor
        if cell == NULL or not cell[0]:
            return None
        if self.kind == RECORD:
            fields = {}
            for i in range(self.part_count):
                part = self.part(i)
                fields[(<Part>part).name] = (<Part>part).write(cells, row)
            return fields
        if self.kind == TUPLE:
            return tuple(self.write_parts(cells, row))
        if self.kind == SUM:
            memcpy(&tag, cell_at(cells, self.first + 1, row, sizeof(tag)), sizeof(tag))
            part = self.part(tag)
            return Variant((<Part>part).name, *(<Part>part).write_parts(cells, row))
        if self.kind != SCALAR:
            return self.write_collection(cells, row)
        value.owner = NULL
        cell = cell_at(cells, self.first + self.count - 1, row, self.descriptor.size)
        memcpy(&value.payload, cell, self.descriptor.size)
        made = box(&value, <Descriptor>descriptor)
        is_json_text = self.descriptor.storage == OBJECT and type(made) is str and JsonString in self.descriptor.taken
        return JsonString(made) if is_json_text else made

    cdef list write_parts(self, const void *cells, Py_ssize_t row):
        cdef Py_ssize_t i
        cdef PyObject *part
        made = []
        for i in range(self.part_count):
            part = self.part(i)
            made.append((<Part>part).write(cells, row))
        return made

    cdef object write_collection(self, const void *cells, Py_ssize_t row):
        cdef Ref local[LOCAL_CELLS]
        cdef Ref *own = &local[0] if self.count <= LOCAL_CELLS else <Ref *>calloc(self.count, sizeof(Ref))
        cdef const char *cell
        cdef int64_t length = 0, position
        cdef PyObject *item = self.part(0)
        cdef int i
        if own == NULL:
            raise MemoryError
        try:
            memcpy(&length, cell_at(cells, self.first + 1, row, sizeof(length)), sizeof(length))
            for i in range(2, self.count):
                cell = cell_at(cells, self.first + i, row, sizeof(Ref))
                own[i - 2] = Ref(NULL, 0) if cell == NULL else (<const Ref *>cell)[0]
            items = [(<Part>item).write(own, position) for position in range(length)]
        finally:
            if own != local:
                free(own)
        return items if self.kind == LIST else set(items) if self.kind == SET else dict(filter(None, items))


@cython.final
cdef class Layout:
    """The cells of one value of a type."""

    def __init__(self, Part root not None, tuple descriptors not None):
        self.root, self.descriptors = root, descriptors

    cdef int read(self, object given, char **places, Store *store) except -1:
        return self.root.read(given, places, 0, store) == READ

    cdef list read_cells(self, object given, Store *store):
        cdef Py_ssize_t count = len(self.descriptors), i
        cdef Value *values = <Value *>allocate(&store.context, count * (sizeof(Value) + sizeof(char *)))
        if values == NULL:
            raise MemoryError
        cdef char **places = <char **>(values + count)
        memset(values, 0, count * sizeof(Value))
        for i in range(count):
            places[i] = <char *>&values[i]
        self.read(given, places, store)
        cdef list cells = []
        cdef Py_ssize_t copied = 0
        for i in range(count):
            descriptor = <Descriptor>self.descriptors[i]
            if STR <= descriptor.storage < OBJECT:
                # Many items may refer to one long text.
                copied += extent_of(values[i].payload.ref, descriptor.nesting.depth, descriptor.nesting.size)
                if copied > store.arena.allowance.memory:
                    raise MemoryError
            cells.append(box(&values[i], descriptor))
        pay(store, copied)
        return cells

    def cells_of(self, Run run not None, given):
        """The cells of a Python value, and whether there is a None anywhere in it."""
        cdef Store store
        open_store(&store, &run.allowance, False)
        try:
            cells = self.read_cells(given, &store)
            run.flags |= store.context.flags
            return cells, store.has_none
        finally:
            close_store(&store)

    def value_of(self, list cells not None):
        """The inverse. A cell that does not matter may be None."""
        cdef Py_ssize_t count = len(self.descriptors), i
        cdef Value *values = <Value *>calloc(count, sizeof(Value) + sizeof(Ref))
        if values == NULL:
            raise MemoryError
        cdef Ref *runs = <Ref *>(values + count)
        try:
            for i in range(count):
                runs[i] = Ref(<char *>&values[i], 1)
                if cells[i] is not None and not unbox(cells[i], self.descriptors[i], &values[i]):
                    raise SystemError(f"a cell is not a value of {self.descriptors[i].type}")
            return self.root.write(runs, 0)
        finally:
            for i in range(count):
                Py_CLEAR(values[i].owner)
            free(values)

    def rows_of(self, list columns not None):
        """The same for a list of each cell's values."""
        return [self.value_of(list(cells)) for cells in zip(*columns)]


def items_in(Items cell not None, Descriptor item not None):
    """A cell's items as Python's values."""
    cdef Value value
    cdef list items = []
    cdef Py_ssize_t i
    if item.size != item_size(cell.nesting):
        raise SystemError(f"the cell does not hold {item.type}")
    value.owner = NULL
    for i in range(cell.ref.size):
        memcpy(&value.payload, cell.ref.data + i * item.size, item.size)
        items.append(box(&value, item))
    return items


ctypedef const void *const *Operands


cdef int read_object(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept with gil:
    """For a column of Python objects: a list of each one's cells. `params` is the `Layout`."""
    cdef Store store
    cdef size_t row
    memset(out, 0, n * sizeof(Ref))
    for row in range(n):
        if live != NULL and not live[row]:
            continue
        open_store(&store, (<Arena *>context.arena).allowance, False)
        store.arena.work = (<Arena *>context.arena).work
        try:
            cells = (<Layout>params).read_cells(<object><PyObject *>(<const Ref *>operands[0])[row].data, &store)
            (<Ref *>out)[row].data = <const char *><PyObject *>cells
            context.flags |= store.context.flags
            if failure := keep(context, cells):
                return failure
        except OutOfSteps:
            return TV_FAIL_STEPS
        except BaseException as error:
            return raised(context, error)
        finally:
            (<Arena *>context.arena).work = store.arena.work
            close_store(&store)
    return TV_OK


cdef int pick_cell(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept with gil:
    """One of the cells that `read_object` gave, which keep it alive. `params` is its position and its descriptor."""
    cdef Descriptor descriptor = (<tuple>params)[1]
    cdef Py_ssize_t position = (<tuple>params)[0]
    cdef Value value
    cdef size_t row
    memset(out, 0, n * descriptor.size)
    try:
        for row in range(n):
            if live == NULL or live[row]:
                cell, value.owner = (<list><PyObject *>(<const Ref *>operands[0])[row].data)[position], NULL
                if cell is not None and unbox(cell, descriptor, &value):
                    put(<char *>out + row * descriptor.size, &value, descriptor.size)
                Py_CLEAR(value.owner)
    except BaseException as error:
        return raised(context, error)
    return TV_OK


KERNELS = {"read_object": <size_t>read_object, "pick_cell": <size_t>pick_cell}


cdef object _changed_within(object data, tuple classes, object change, dict seen, int depth):
    if isinstance(data, classes):
        return change(data)
    if (type(data) is not list and type(data) is not dict) or depth == 0:
        return data
    # A handle's object may hold itself, or hold one list many times.
    cdef object address = <size_t><void*>data
    if address in seen:
        return seen[address]
    seen[address] = made = data
    for key, item in (<dict>data).items() if type(data) is dict else enumerate(data):
        changed = _changed_within(item, classes, change, seen, depth - 1)
        if changed is not item:
            seen[address] = made = data.copy() if made is data else made
            made[key] = changed
    return made


def changed_within(object data, tuple classes, object change):
    """Lists and dicts with `change` applied to what they hold of these classes. The others are not copied."""
    return _changed_within(data, classes, change, {}, 200)
