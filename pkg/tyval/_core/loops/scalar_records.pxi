# What a run keeps beside its slots: the values that its rules share, and the notes for an explanation.
# A plan with these instructions holds references, and so runs with the GIL.

from tyval._core.runs.allowance cimport WORK_IN_STEP, draw_work

cdef enum:
    MOST_NOTED_TURNS = 2000
    MOST_NOTED_BYTES = 1 << 24
    NOTED_LEAF = 256  # the bytes that each leaf counts for, as the object that it becomes

NOTED_TURNS = MOST_NOTED_TURNS


@cython.final
cdef class Subexpression:
    """Stands for work that gives the same values in each plan that has it. It is kept only if several do."""

    cdef object __weakref__
    cdef readonly Py_ssize_t plans


@cython.final
@cython.no_gc
cdef class Known:
    """A subexpression's values in one run, and the steps that they took. `carrier` is false for a None."""

    cdef Value *values
    cdef Py_ssize_t count
    cdef int64_t steps, free_steps

    def __dealloc__(self):
        drop_references(self.values, self.count)
        free(self.values)


cdef inline void copy_port(Value *target, const Value *source, const Port *port) noexcept:
    if (<Descriptor>port.descriptor).storage >= STR:
        move_reference(target, source)
    else:
        target.payload.wide = source.payload.wide


cdef int recall_with_gil(HostCall call, Machine *machine, char *frame) noexcept:
    cdef Allowance *allowance = machine.allowance
    cdef dict shared = (<Run>machine.run).shared
    cdef Known known
    cdef const Port *port
    cdef Py_ssize_t i
    if (<Subexpression>call.function).plans < 2:
        return NOT_DONE
    try:
        known = shared.get(call.function)
        if known is None or known.values == NULL:
            shared[call.function] = known = Known.__new__(Known)
            known.steps, known.free_steps = allowance.steps + machine.fuel, max(allowance.free_steps, 0)
            return NOT_DONE
    except BaseException as exception:
        return raised(&machine.context, exception)
    for i in range(known.count):
        port = &call.results[i]
        copy_port(slot(frame, port.data), &known.values[i], port)
        if port.valid:
            slot(frame, port.valid).payload.word = known.values[i].carrier
    if not allowance.counts_steps:
        return TV_OK
    # Each rule pays as if it had done the work, so that no rule's limit depends on its neighbours.
    allowance.steps, machine.fuel = allowance.steps + machine.fuel - known.steps, 0
    return TV_OK if draw_work(allowance, <double>known.free_steps * <double>WORK_IN_STEP) else TV_FAIL_STEPS


cdef int remember_with_gil(HostCall call, Machine *machine, char *frame) noexcept:
    cdef Known known
    cdef const Port *port
    cdef Py_ssize_t i
    # A long value would outlast the rule whose memory it counts against.
    if (<Subexpression>call.function).plans < 2 or boxed_bytes(frame, call.results, call.result_count) > LONG_VALUE:
        return TV_OK
    try:
        known = (<Run>machine.run).shared.get(call.function)
    except BaseException as exception:
        return raised(&machine.context, exception)
    if known is None:
        return TV_OK
    known.values = <Value *>calloc(call.result_count, sizeof(Value))
    if known.values == NULL:
        return TV_FAIL_MEMORY
    known.count = call.result_count
    known.steps -= machine.allowance.steps + machine.fuel
    known.free_steps -= max(machine.allowance.free_steps, 0)
    for i in range(known.count):
        port = &call.results[i]
        known.values[i].carrier = not port.valid or is_true(frame, port.valid)
        if known.values[i].carrier:
            copy_port(&known.values[i], slot(frame, port.data), port)
    return TV_OK


cdef int note_with_gil(HostCall call, Machine *machine, char *frame) noexcept:
    """A step, which is a tuple that starts with whether it can repeat; then its one leaf or a list of them."""
    cdef Run run = <Run>machine.run
    cdef Py_ssize_t size, i
    if machine.run == NULL or run.notes is None:
        return TV_OK
    try:
        if (<tuple>call.function)[0] is True and len(run.notes) >= 2 * MOST_NOTED_TURNS:
            return TV_OK
        size = boxed_bytes(frame, call.arguments, call.argument_count) + NOTED_LEAF * call.argument_count
        if run.noted_bytes + size > MOST_NOTED_BYTES:
            value, size = ..., 0
        elif call.argument_count == 1:
            value = read_port(frame, call.arguments)
        else:
            value = [read_port(frame, &call.arguments[i]) for i in range(call.argument_count)]
        run.noted_bytes += size
        run.notes.append(call.function)
        run.notes.append(value)
    except BaseException as exception:
        return raised(&machine.context, exception)
    return TV_OK


ctypedef int (*Recording)(HostCall call, Machine *machine, char *frame) noexcept nogil

# Asking for a GIL that is held already would take as long as the work.
cdef Recording recall = <Recording><void *>recall_with_gil
cdef Recording remember = <Recording><void *>remember_with_gil
cdef Recording note = <Recording><void *>note_with_gil
