"""The scalar loop, which defines what a plan means.

The lines marked `generated` are filled from the operation table at build time.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.ref cimport Py_CLEAR
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport (
    TV_FAIL_DEPTH, TV_FAIL_MEMORY, TV_FAIL_RAISED, TV_FAIL_STEPS, TV_OK, Bound, Ref,
)
# generated: types
from tyval._core.runs.allocator cimport call_counting_arrays
from tyval._core.runs.allowance cimport atomic_add, claim, refund
from tyval._core.values.arena cimport raised, recycle, spend
from tyval._core.kernels.elements cimport same_bytes
from tyval._core.runs.run cimport Run, check_signals
from tyval._core.values.items cimport Items, Nesting, copy_items, extent_of, item_size, no_items
from tyval._core.values.long_texts cimport forget_unused_texts
from tyval._core.values.sharing cimport FREE_THREADED
from tyval._core.values.value cimport ITEMS, OBJECT, STR, VEC, Descriptor, Storage, box, unbox

from tyval._core.kernels.dispatch import QUICK_FORMS


cdef extern from "numbers/floats.h" nogil:
    pass
    # generated: declarations


cdef enum:
    HALT  # stop
    MOVE_WORD  # target = first, of up to 8 bytes
    MOVE_WIDE  # the same for 16
    MOVE_REFERENCE  # the same, counting the reference
    RELEASE  # drop what target owns
    JUMP  # go target instructions on
    JUMP_UNLESS  # the same, unless first is true
    JUMP_IF  # the same, if first is true
    REPEAT  # a jump that counts as a step, for a tail call
    NEXT_TURN  # first += 1; then the same, if it is still below second
    CALL  # jump with a new frame, `first` bytes on; the results go to the slots from offset `second`
    RESULT  # the caller's result at offset target = first; `second` is how it moves
    RETURN  # go on after the call
    RETURN_WORD  # the only result is first; then return
    KERNEL  # target = a kernel's result, for one row
    QUICK_KERNEL  # the same, after a try at its `Quick` function on first and second
    HOST  # call a Python function
    ITEM_BYTE  # target = first[second], for a cell of single bytes
    ITEM_WORD  # the same for 8
    ITEM_REFERENCE  # the same for references, which the cell's owner keeps alive
    COLLECT  # target = a cell with no items yet, for `first` of them if `second`, and otherwise for no more
    APPEND  # add first to the cell in target
    TALLY  # target += first, a bool
    RECALL  # if another plan of this run has worked out some values, take them and go target instructions on
    REMEMBER  # keep them for the others
    NOTE  # add a value to the run's notes

cdef enum:
    FUEL = 1 << 18
    MAX_ARITY = 40
    GAVE_UP = -(1 << 30)
    NOT_DONE = -1
    LONG_VALUE = 1 << 16  # a kernel takes long enough on these that signals get a look before each
    SMALL_VALUE = 64  # bytes that the slot which refers to them stands for
    MOST_RESERVED = 1024  # items that a cell has room for before any has come
    MOST_HOST_DEPTH = 100  # each level takes some 20 KB of C's stack
    # Rough times in nanoseconds, of a run that is too short for a clock, and of one step.
    RUN_COST = 30
    STEP_COST = 4

cdef uint64_t[2] NOTHING = [0, 0]

OPCODES = {
    "halt": HALT, "move_word": MOVE_WORD, "move_wide": MOVE_WIDE, "move_reference": MOVE_REFERENCE,
    "release": RELEASE, "jump": JUMP, "jump_unless": JUMP_UNLESS, "jump_if": JUMP_IF, "repeat": REPEAT,
    "next_turn": NEXT_TURN, "call": CALL,
    "result": RESULT, "return": RETURN, "return_word": RETURN_WORD, "kernel": KERNEL, "host": HOST,
    "item_byte": ITEM_BYTE, "item_word": ITEM_WORD, "item_reference": ITEM_REFERENCE, "collect": COLLECT,
    "append": APPEND, "tally": TALLY, "recall": RECALL, "remember": REMEMBER, "note": NOTE,
    # generated: opcodes
}


# Does the commonest cases of a kernel, and says whether it did. If the last operand is a constant,
# `memo` is 16 bytes of its own that start as zeros.
ctypedef bint (*Quick)(Value *target, const Value *first, const Value *last, void *memo) noexcept nogil


cdef bint quick_real(Value *target, const Value *whole, const Value *last, void *memo) noexcept nogil:
    if whole.payload.word + (1ULL << 53) > 1ULL << 54:
        return False
    target.payload.real = <int64_t>whole.payload.word
    return True


cdef bint quick_equal(Value *target, const Value *left, const Value *right, void *memo) noexcept nogil:
    cdef Ref first = left.payload.ref, second = right.payload.ref
    if first.size == second.size > SMALL_VALUE:
        return False
    target.payload.word = first.size == second.size and same_bytes(first.data, second.data, first.size)
    return True


cdef bint quick_unequal(Value *target, const Value *left, const Value *right, void *memo) noexcept nogil:
    if not quick_equal(target, left, right, memo):
        return False
    target.payload.word ^= 1
    return True


QUICK_FORMS.update(cast_i64_f64=<size_t>quick_real, eq_str=<size_t>quick_equal, ne_str=<size_t>quick_unequal)


@cython.final
cdef class KernelCall:
    cdef Quick quick
    cdef uint64_t memo[2]
    cdef Bound bound
    cdef Descriptor result
    cdef bint makes_reference
    cdef bint has_length  # the first operand is text, bytes or a vec
    cdef bint reads_tensor  # the first operand is one
    cdef bint may_share  # the first operand is text or bytes, which the result may be a part of
    cdef int shared_unit  # the size of its parts, also if it is a vec or a cell; otherwise 0
    cdef int arity
    cdef intptr_t operands[MAX_ARITY]


@cython.final
cdef class HostCall:
    """The operands of an instruction that takes ports. For a note or a shared value, `function` says which it is."""

    cdef object function
    cdef Port *arguments
    cdef Port *results
    cdef Py_ssize_t argument_count, result_count

    def __dealloc__(self):
        free(self.arguments)
        free(self.results)


@cython.final
@cython.no_gc
cdef class Counted:
    """The owner of text or a vec that counts against a limit on memory. Its machine drops it before the run ends."""

    cdef object data, run
    cdef Allowance *allowance
    cdef Py_ssize_t size

    def __dealloc__(self):
        if self.allowance != NULL:
            refund(self.allowance, self.size)


cdef object offset_of(intptr_t operand):
    return operand - 1 if operand & 1 else None


cdef inline bint is_true(char *frame, intptr_t operand) noexcept nogil:
    return (<uint8_t *>slot(frame, operand))[0]


cdef object read_port(char *frame, const Port *port):
    if port.valid and not is_true(frame, port.valid):
        return None
    cdef PyObject *descriptor = port.descriptor  # Cython would count a reference to the field
    return box(slot(frame, port.data), <Descriptor>descriptor)


cdef Py_ssize_t boxed_bytes(char *frame, const Port *ports, Py_ssize_t count) noexcept:
    """What reading these ports may copy. Many of them can refer to one long value."""
    cdef Py_ssize_t total = 0, i
    cdef PyObject *descriptor
    for i in range(count):
        descriptor = ports[i].descriptor
        if STR <= (<Descriptor>descriptor).storage < OBJECT and (not ports[i].valid or is_true(frame, ports[i].valid)):
            nesting = (<Descriptor>descriptor).nesting
            total += extent_of(slot(frame, ports[i].data).payload.ref, nesting.depth, nesting.size)
    return total


cdef int write_port(char *frame, const Port *port, object given) except -1:
    cdef Value *value = slot(frame, port.data)
    cdef Descriptor descriptor = <Descriptor>port.descriptor
    if descriptor.storage >= STR:
        Py_CLEAR(value.owner)
    if port.valid:
        slot(frame, port.valid).payload.word = given is not None
        if given is None:
            value.payload.wide.lo = value.payload.wide.hi = 0
            return 0
    if not unbox(given, descriptor, value):
        raise SystemError(f"a plan expected {descriptor.type}, and was handed {type(given).__name__}")
    return 0


# A plan that holds references runs with the GIL, though Cython cannot know that.
cdef extern from "Python.h" nogil:
    void hold "Py_XINCREF"(PyObject *)
    void drop "Py_CLEAR"(PyObject *)


cdef inline void move_reference(Value *target, const Value *source) noexcept nogil:
    cdef PyObject *earlier = target.owner
    hold(source.owner)
    target.payload.ref, target.owner = source.payload.ref, source.owner
    drop(earlier)


cdef inline void drop_references(Value *slots, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        drop(slots[i].owner)


cdef object enter_host(Machine *machine, object function, list arguments):
    """Flags and failed rows travel through the machine, so that each row of a job has its own."""
    cdef Run run = <Run>machine.run
    cdef uint32_t outer_flags = run.flags
    cdef void *outer_machine = run.machine
    outer_failures = run.failures
    run.host_depth += 1
    run.flags, run.machine, run.failures = 0, machine, None if machine.failures == NULL else <object>machine.failures
    try:
        if run.failures is not None:
            run.failures.admit(function, arguments)
        if run.allowance.counts_steps or run.allowance.counts_memory:
            return call_counting_arrays(run, function, arguments)
        return function(run, arguments)
    finally:
        if machine.failures == NULL and run.failures is not None:
            machine.failures = <PyObject *>run.failures
            hold(machine.failures)
        machine.context.flags |= run.flags
        run.flags, run.machine, run.failures = outer_flags, outer_machine, outer_failures
        run.host_depth -= 1


cdef extern from "../runs/stack.h":
    bint tv_is_short_of_stack()


cdef int call_host(HostCall call, Machine *machine, char *frame) noexcept with gil:
    cdef Py_ssize_t i
    cdef Run run = <Run>machine.run
    cdef bint is_counted = run.allowance.counts_steps or run.allowance.counts_memory
    cdef Py_ssize_t copied = boxed_bytes(frame, call.arguments, call.argument_count) if is_counted else 0
    if not claim(&run.allowance, copied):
        return TV_FAIL_MEMORY
    try:
        if run.host_depth >= MOST_HOST_DEPTH or tv_is_short_of_stack():
            raise RecursionError
        arguments = [read_port(frame, &call.arguments[i]) for i in range(call.argument_count)]
        results = enter_host(machine, call.function, arguments)
        for i in range(call.result_count):
            write_port(frame, &call.results[i], results[i])
    except BaseException as exception:
        return raised(&machine.context, exception)
    finally:
        refund(&run.allowance, copied)
    return TV_FAIL_STEPS if run.allowance.steps < 0 else spend(&machine.context, 2.0 * copied)


cdef int admit_operand(Machine *machine, const Ref *operand) noexcept with gil:
    """No kernel may look into a tensor that has failed rows."""
    try:
        if (<object>machine.failures).marked:
            (<object>machine.failures).admit(None, [<object><PyObject *>operand.data])
    except BaseException as exception:
        return raised(&machine.context, exception)
    return TV_OK


cdef int conclude(Machine *machine) noexcept with gil:
    machine.stopped_at = NULL
    try:
        (<object>machine.failures).conclude()
    except BaseException as exception:
        return raised(&machine.context, exception)
    return TV_OK


def put_off(Run run not None):
    """During a host call: for each open function that has put work off, outermost first, that work and its operands."""
    cdef Machine *machine = <Machine *>run.machine
    cdef ScalarPlan plan = <ScalarPlan>machine.plan
    cdef const Instruction *at = machine.stopped_at
    cdef char *frame = machine.stopped_frame
    found = []
    while at != NULL:
        if (find := plan.sites.get(at - plan.code, (None, (), None))[2]) is not None:
            work, ports = find()
            found.append((work, plan.read_site(frame, ports)))
        if frame == <char *>machine.slots:
            break
        at = <const Instruction *>(<Value *>frame - 1).payload.word
        frame -= at.first
    return found[::-1]


cdef inline int tie_to_run(object owner, Machine *machine) except -1:
    """A session moves between threads. Without the GIL, what one of them made goes only when that one next runs,
    which may be after the session. So it keeps alive the run, whose allowance it will refund."""
    if not (FREE_THREADED and machine.runs_in_parts):
        return 0
    if type(owner) is Counted:
        (<Counted>owner).run = <object>machine.run
    elif type(owner) is Items:
        (<Items>owner).objects = [*((<Items>owner).objects or ()), <object>machine.run]
    return 0


cdef object copy_of(const char *data, Py_ssize_t size, Allowance *allowance, Ref *copy):
    cdef Counted owner = None
    if allowance.counts_memory and size > SMALL_VALUE:
        owner = Counted.__new__(Counted)
        if not claim(allowance, size):
            raise MemoryError
        owner.allowance, owner.size = allowance, size
    made = PyBytes_FromStringAndSize(data, size)
    copy.data = PyBytes_AS_STRING(made)
    if owner is None:
        return made
    owner.data = made
    return owner


cdef int own_result(PyObject *call, Machine *machine, char *frame, Value *target, Ref made) noexcept with gil:
    """A kernel's result is borrowed from an operand or the arena. Give `target` a reference that lasts."""
    cdef PyObject *type_ = <PyObject *>(<KernelCall>call).result
    cdef int shared_unit = (<KernelCall>call).shared_unit
    cdef Storage storage = (<Descriptor>type_).storage
    cdef Value result
    cdef const Value *operand
    cdef Items items
    cdef double work = 0
    cdef Py_ssize_t size = made.size * ((<Descriptor>type_).part_size if storage >= VEC else 1)
    result.payload.ref, result.owner = made, NULL
    if storage == OBJECT:
        result.owner = <PyObject *>made.data
    elif size:
        operand = slot(frame, (<KernelCall>call).operands[0])
        if shared_unit and 0 <= made.data - operand.payload.ref.data <= operand.payload.ref.size * shared_unit - size:
            result.owner = operand.owner
        else:
            try:
                if storage == ITEMS:
                    copy = items = copy_items(made, (<Descriptor>type_).nesting, machine.allowance)
                    result.payload.ref, work = items.ref, items.total
                else:
                    copy = copy_of(made.data, size, machine.allowance, &result.payload.ref)
                tie_to_run(copy, machine)
            except MemoryError:
                return TV_FAIL_MEMORY
            result.owner = <PyObject *>copy
    move_reference(target, &result)
    return spend(&machine.context, work)


cdef int start_cell(Nesting nesting, Machine *machine, Value *target, int64_t count, bint is_exact) noexcept with gil:
    cdef Value made
    cdef Items items
    try:
        items = no_items(nesting, machine.allowance)
        tie_to_run(items, machine)
        items.reserve(max(0, min(count, 1LL << 48 if is_exact else MOST_RESERVED)))
    except MemoryError:
        return TV_FAIL_MEMORY
    made.payload.ref, made.owner = items.ref, <PyObject *>items
    move_reference(target, &made)
    return TV_OK


cdef int append_slowly(Machine *machine, Value *cell, const Value *item) noexcept with gil:
    cdef Items items = <Items>cell.owner
    cdef Py_ssize_t before = items.total
    try:
        items.append(item, item.owner == NULL)
    except MemoryError:
        return TV_FAIL_MEMORY
    cell.payload.ref = items.ref
    return spend(&machine.context, items.total - before)


cdef inline int append_item(Machine *machine, Value *cell, const Value *item) noexcept nogil:
    cdef Ref *ref = &(<Items>cell.owner).ref
    cdef const Nesting *nesting = &(<Items>cell.owner).nesting
    cdef int size = item_size(nesting[0])
    cdef bint needs_copy = (nesting.depth > 1 or nesting.holds_objects) and item.owner != NULL
    if needs_copy or ref.size == (<Items>cell.owner).capacity:
        return append_slowly(machine, cell, item)
    if size == 8:
        memcpy(<char *>ref.data + 8 * ref.size, item, 8)
    elif size == 1:
        memcpy(<char *>ref.data + ref.size, item, 1)
    else:
        memcpy(<char *>ref.data + size * ref.size, item, size)
    ref.size += 1
    cell.payload.ref.size = ref.size
    return TV_OK


cdef inline const char *item_in(char *frame, const Instruction *at, int size) noexcept nogil:
    """A cell that the program does not read has no items, and gives zeros."""
    cdef const Ref *cell = &slot(frame, at.first).payload.ref
    cdef uint64_t position = slot(frame, at.second).payload.word
    return cell.data + position * size if position < <uint64_t>cell.size else <const char *>NOTHING


cdef inline int call_kernel(KernelCall call, Machine *machine, char *frame, Value *target) noexcept nogil:
    cdef const void *operands[MAX_ARITY]
    cdef Ref made
    cdef int i, failure
    for i in range(call.arity):
        operands[i] = slot(frame, call.operands[i])
    if call.has_length and (<const Ref *>operands[0]).size > LONG_VALUE and check_signals(&machine.context):
        return TV_FAIL_RAISED
    if call.reads_tensor and machine.failures != NULL and admit_operand(machine, <const Ref *>operands[0]):
        return TV_FAIL_RAISED
    if call.may_share:
        machine.arena.texts.lender = slot(frame, call.operands[0]).owner
    if machine.arena.texts.count:
        forget_unused_texts(&machine.arena.texts, machine.allowance)
    if not call.makes_reference:
        failure = call.bound.kernel(1, target, operands, NULL, call.bound.params, &machine.context)
    else:
        machine.arena.lends_objects = call.result.storage == OBJECT
        failure = call.bound.kernel(1, &made, operands, NULL, call.bound.params, &machine.context)
        if not failure:
            failure = own_result(<PyObject *>call, machine, frame, target, made)
    if machine.arena.chunks != NULL or machine.arena.kept != NULL:
        recycle(&machine.arena)
    return failure


cdef int refuel(Machine *machine) noexcept nogil:
    """Draw more steps from the allowance, after a look at signals."""
    cdef int failure = TV_OK
    if machine.drawn:
        failure = machine.poll(machine.watcher, &machine.context) if machine.poll else check_signals(&machine.context)
    machine.drawn += machine.ration
    cdef int64_t left = atomic_add(&machine.allowance.steps, -machine.ration)
    machine.fuel = min(left, machine.ration) - 1
    if left < machine.ration:
        atomic_add(&machine.allowance.steps, machine.ration - max(left, 0))
    return failure or (TV_FAIL_STEPS if left <= 0 else TV_OK)


cdef int64_t refuel_native(Machine *machine) noexcept nogil:
    machine.poll_failure = refuel(machine)
    return GAVE_UP if machine.poll_failure else machine.fuel


NATIVE_REFUEL, NATIVE_GAVE_UP = <size_t>refuel_native, GAVE_UP


cdef int reserve(Machine *machine, Py_ssize_t slots) noexcept nogil:
    """Make the stack this long. New slots own nothing."""
    if not claim(machine.allowance, slots * sizeof(Value)):
        return TV_FAIL_MEMORY
    cdef Value *larger = <Value *>calloc(machine.common + slots, sizeof(Value))
    if larger == NULL:
        refund(machine.allowance, slots * sizeof(Value))
        return TV_FAIL_MEMORY
    memcpy(larger, machine.slots - machine.common, (machine.common + machine.capacity) * sizeof(Value))
    free_stack(machine)
    machine.slots, machine.capacity = larger + machine.common, slots
    return spend(&machine.context, 20.0 * slots)


cdef inline void free_stack(Machine *machine) noexcept nogil:
    if machine.slots != machine.first_stack:
        free(machine.slots - machine.common)
        refund(machine.allowance, machine.capacity * sizeof(Value))


cdef void shrink_stack(Machine *machine) noexcept nogil:
    """Back to the first stack, with nothing in it. No plan writes to the slots below."""
    drop_references(machine.slots, machine.capacity)
    if machine.slots != machine.first_stack:
        free_stack(machine)
        machine.slots, machine.capacity = machine.first_stack, machine.first_capacity
        memset(machine.slots, 0, machine.capacity * sizeof(Value))


include "tyval/_core/loops/scalar_records.pxi"


cdef int interpret(Machine *machine, const Instruction *at, Py_ssize_t frame_slots) noexcept nogil:
    cdef char *frame = <char *>machine.slots
    cdef char *last_frame = <char *>(machine.slots + machine.capacity - frame_slots)
    cdef int64_t depth_left = machine.allowance.depth
    cdef const Instruction *call
    cdef Value *target
    cdef Value item
    cdef Py_ssize_t offset
    cdef uint64_t word
    cdef uint64_t *memo
    cdef int opcode, failure = TV_OK
    # generated: locals
    while True:
        opcode = at.opcode
        if opcode == HALT:
            return TV_OK
        elif opcode == MOVE_WORD:
            (<Value *>(frame + at.target)).payload.word = slot(frame, at.first).payload.word
        elif opcode == MOVE_WIDE:
            (<Value *>(frame + at.target)).payload.wide = slot(frame, at.first).payload.wide
        elif opcode == MOVE_REFERENCE:
            move_reference(<Value *>(frame + at.target), slot(frame, at.first))
        elif opcode == RELEASE:
            drop_references(<Value *>(frame + at.target), 1)
        elif opcode == JUMP:
            at += at.target
            continue
        elif opcode == JUMP_UNLESS:
            if not is_true(frame, at.first):
                at += at.target
                continue
        elif opcode == JUMP_IF:
            if is_true(frame, at.first):
                at += at.target
                continue
        elif opcode == REPEAT:
            machine.fuel -= 1
            if machine.fuel < 0:
                failure = refuel(machine)
                if failure:
                    break
            at += at.target
            continue
        elif opcode == NEXT_TURN:
            machine.fuel -= 1
            if machine.fuel < 0:
                failure = refuel(machine)
                if failure:
                    break
            target = slot(frame, at.first)
            target.payload.word += 1
            if <int64_t>target.payload.word < <int64_t>slot(frame, at.second).payload.word:
                at += at.target
                continue
        elif opcode == CALL:
            machine.fuel -= 1
            depth_left -= 1
            if machine.fuel < 0 or depth_left < 0 or frame + at.first > last_frame:
                failure = TV_FAIL_DEPTH if depth_left < 0 else refuel(machine) if machine.fuel < 0 else TV_OK
                if not failure and frame + at.first > last_frame:
                    offset = frame - <char *>machine.slots
                    failure = reserve(machine, 2 * machine.capacity + frame_slots)
                    frame = <char *>machine.slots + offset
                    last_frame = <char *>(machine.slots + machine.capacity - frame_slots)
                if failure:
                    break
            frame += at.first
            # The slot under a frame holds the call that made it.
            (<Value *>frame - 1).payload.word = <uint64_t>at
            at += at.target
            continue
        elif opcode == RESULT:
            call = <const Instruction *>(<Value *>frame - 1).payload.word
            target = <Value *>(frame - call.first + call.second + at.target)
            if at.second == MOVE_REFERENCE:
                move_reference(target, slot(frame, at.first))
            elif at.second == MOVE_WIDE:
                target.payload.wide = slot(frame, at.first).payload.wide
            else:
                target.payload.word = slot(frame, at.first).payload.word
        elif opcode == RETURN:
            at = <const Instruction *>(<Value *>frame - 1).payload.word
            frame -= at.first
            depth_left += 1
        elif opcode == RETURN_WORD:
            word = slot(frame, at.first).payload.word
            at = <const Instruction *>(<Value *>frame - 1).payload.word
            frame -= at.first
            depth_left += 1
            (<Value *>(frame + at.second)).payload.word = word
        elif opcode == KERNEL:
            failure = call_kernel(<KernelCall>at.extra, machine, frame, <Value *>(frame + at.target))
            if failure:
                break
        elif opcode == QUICK_KERNEL:
            target = <Value *>(frame + at.target)
            memo = NULL if at.second & 1 else (<KernelCall>at.extra).memo
            if not (<KernelCall>at.extra).quick(target, slot(frame, at.first), slot(frame, at.second), memo):
                failure = call_kernel(<KernelCall>at.extra, machine, frame, target)
                if failure:
                    break
        elif opcode == HOST:
            machine.stopped_at, machine.stopped_frame = at, frame
            failure = call_host(<HostCall>at.extra, machine, frame)
            if failure:
                break
        elif opcode == ITEM_BYTE:
            (<Value *>(frame + at.target)).payload.word = <uint8_t>item_in(frame, at, 1)[0]
        elif opcode == ITEM_WORD:
            memcpy(frame + at.target, item_in(frame, at, 8), 8)
        elif opcode == ITEM_REFERENCE:
            item.payload.ref = (<const Ref *>item_in(frame, at, sizeof(Ref)))[0]
            item.owner = slot(frame, at.first).owner
            move_reference(<Value *>(frame + at.target), &item)
        elif opcode == TALLY:
            (<Value *>(frame + at.target)).payload.word += is_true(frame, at.first)
        elif opcode == COLLECT:
            word, target = slot(frame, at.first).payload.word, <Value *>(frame + at.target)
            failure = start_cell((<Descriptor>at.extra).nesting, machine, target, <int64_t>word, at.second)
            if failure:
                break
        elif opcode == APPEND:
            failure = append_item(machine, <Value *>(frame + at.target), slot(frame, at.first))
            if failure:
                break
        elif opcode == RECALL:
            failure = recall(<HostCall>at.extra, machine, frame)
            if failure == TV_OK:
                at += at.target
                continue
            if failure != NOT_DONE:
                break
        elif opcode == REMEMBER:
            failure = remember(<HostCall>at.extra, machine, frame)
            if failure:
                break
        elif opcode == NOTE:
            failure = note(<HostCall>at.extra, machine, frame)
            if failure:
                break
        # generated: cases
        at += 1
    machine.stopped_at, machine.stopped_frame = at, frame
    return failure


include "tyval/_core/loops/scalar_plan.pxi"
