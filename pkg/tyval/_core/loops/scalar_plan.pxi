# Building a ScalarPlan from the lists that lowering makes, and running it from Python.

from tyval._core.kernels.dispatch cimport Routine
from tyval._core.runs.run cimport take_exception, tv_enter_ieee, tv_leave_ieee
from tyval._core.values.arena cimport open_context, release
from tyval._core.values.long_texts cimport forget_texts
from tyval._core.values.value cimport BYTES

from tyval._base.errors import EvalError, LimitError
from tyval._core.kernels.dispatch import FAILURES

cdef enum:
    FIRST_COMMON = 1 << 29

COMMON = FIRST_COMMON


cdef int disown_text(Value *constant, list kept) except -1:
    """Threads would take turns at counting its owner. The plan outlasts its slots, and a short result is a copy."""
    if constant.owner != NULL and type(<object>constant.owner) is str and 0 < constant.payload.ref.size <= SMALL_VALUE:
        kept.append(<object>constant.owner)
        Py_CLEAR(constant.owner)
    return 0


@cython.final
cdef class ScalarPlan(Promotable):
    """Instructions `(opcode, target, first, second, extra)`. An operand is a slot, or `~i` for constant `i`.
    `COMMON + i` is the slot that lies `i` below the first frame.

    A jump's target is a position; a comparison that jumps says so with `extra=True`. A kernel call is
    `(kernel, target, operands, descriptor, routine)`, and a host call `(host, 0, ports in, ports out, function)`.
    `recall`, `remember` and `note` have that form too. The `extra` of `collect` is the cell's descriptor.

    A port is `(data, valid or None, descriptor)`. `sites` maps the position of each instruction that can fail to
    a token and its operands' ports, from which `explain` makes the exception, and to None or a function that gives
    the work that is put off there and its ports. `first_failure` is a host function that is given the error that
    stopped a run, and gives the one to raise.
    """

    def __init__(
        self, list code, list constants, list inputs, list outputs, Py_ssize_t frame_slots, sites, explain,
        first_failure=None,
    ):
        cdef Py_ssize_t i
        cdef Instruction *made
        cdef KernelCall kernel
        cdef HostCall host
        cdef Routine routine
        cdef int opcode
        self.sites, self.explain, self.frame_slots, self.kept = sites, explain, frame_slots, []
        self.first_failure = first_failure
        self.constants = <Value *>calloc(len(constants) + 1, sizeof(Value))
        self.code = <Instruction *>calloc(len(code) + 1, sizeof(Instruction))
        if self.constants == NULL or self.code == NULL:
            raise MemoryError
        self.constant_count = len(constants)
        for i, (given, descriptor) in enumerate(constants):
            self.holds_references |= (<Descriptor?>descriptor).storage >= STR
            if given is not None and not unbox(given, descriptor, &self.constants[i]):
                raise SystemError(f"a constant is not a value of {descriptor.type}")
        self.inputs, self.input_count = self.make_ports(inputs), len(inputs)
        self.outputs, self.output_count = self.make_ports(outputs), len(outputs)

        for i, (opcode, target, first, second, extra) in enumerate(code):
            made = &self.code[i]
            made.opcode = opcode
            jumps = JUMP <= opcode <= CALL or opcode == RECALL or extra is True
            made.target = target - i if jumps else target * <Py_ssize_t>sizeof(Value)
            self.has_loops |= REPEAT <= opcode <= CALL
            self.has_calls |= opcode == CALL
            if opcode == CALL:
                made.first, made.second = first * sizeof(Value), second * sizeof(Value)
            elif opcode == KERNEL:
                kernel, routine = KernelCall.__new__(KernelCall), extra
                kernel.bound, kernel.arity, kernel.result = routine.bound, len(first), second
                if kernel.arity > MAX_ARITY:
                    raise SystemError("a kernel has too many operands")
                for k, operand in enumerate(first):
                    kernel.operands[k] = self.operand(operand)
                kernel.makes_reference = kernel.result.storage >= STR
                subject = <Descriptor>sites[i][1][0][2]
                kernel.has_length = subject.storage in (STR, BYTES, VEC)
                kernel.may_share = subject.storage in (STR, BYTES)
                if subject.storage >= VEC and kernel.result.storage == ITEMS:
                    kernel.shared_unit = subject.part_size * (kernel.result.nesting.depth == subject.nesting.depth)
                else:
                    kernel.shared_unit = kernel.may_share and kernel.result.storage != ITEMS
                kernel.reads_tensor = subject.type.kind in ("tensor", "registered")
                self.holds_references |= kernel.makes_reference or routine.needs_gil
                if routine.name in QUICK_FORMS:
                    made.opcode, kernel.quick = QUICK_KERNEL, <Quick><size_t>QUICK_FORMS[routine.name]
                    made.first, made.second = kernel.operands[0], kernel.operands[kernel.arity - 1]
                self.kept += kernel, routine
                made.extra = <void *>kernel
            elif opcode == HOST or RECALL <= opcode <= NOTE:
                host = HostCall.__new__(HostCall)
                host.function = extra
                host.arguments, host.argument_count = self.make_ports(first), len(first)
                host.results, host.result_count = self.make_ports(second), len(second)
                self.holds_references = True
                self.calls_host |= opcode == HOST
                if opcode == RECALL:
                    (<Subexpression?>extra).plans += 1
                self.kept.append(host)
                made.extra = <void *>host
            elif opcode == COLLECT:
                self.holds_references, made.first, made.extra = True, self.operand(first), <void *><Descriptor?>extra
                made.second = second
                self.kept.append(extra)
            else:
                made.first = self.operand(first)
                made.second = second if opcode == RESULT else self.operand(second)
                if FREE_THREADED and opcode in (MOVE_REFERENCE, RESULT) and first < 0:
                    disown_text(&self.constants[~first], self.kept)

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.constant_count):
            Py_CLEAR(self.constants[i].owner)
        free(self.constants)
        free(self.code)
        free(self.inputs)
        free(self.outputs)

    cdef intptr_t operand(self, Py_ssize_t position) noexcept:
        if position > FIRST_COMMON:
            return (FIRST_COMMON - position) * <intptr_t>sizeof(Value) + 1
        return position * sizeof(Value) + 1 if position >= 0 else <intptr_t>&self.constants[~position]

    cdef Port *make_ports(self, list ports) except NULL:
        cdef Port *made = <Port *>calloc(len(ports) + 1, sizeof(Port))
        cdef Py_ssize_t i
        if made == NULL:
            raise MemoryError
        for i, (data, valid, descriptor) in enumerate(ports):
            made[i].data, made[i].valid = self.operand(data), 0 if valid is None else self.operand(valid)
            made[i].descriptor = <PyObject *>descriptor
            self.kept.append(descriptor)
            self.holds_references |= (<Descriptor?>descriptor).storage >= STR
        return made

    cdef inline void refill(self, Machine *machine) noexcept nogil:
        """Start counting this plan's steps."""
        machine.fuel, machine.drawn, machine.stopped_at, machine.plan = 0, 0, NULL, <PyObject *>self
        # Steps that touch Python objects can be slow, so signals get a look more often.
        machine.ration = 64 if self.calls_host else FUEL >> 6 if self.holds_references else FUEL
        machine.ration = max(1, min(machine.ration, machine.allowance.steps >> 6))

    cdef int open(self, Machine *machine, Allowance *allowance, PyObject *run) noexcept nogil:
        """Whatever this returns, `close` must follow."""
        cdef Py_ssize_t i
        open_context(&machine.context, &machine.arena, allowance)
        machine.slots = machine.first_stack = machine.local
        machine.capacity, machine.common = min(self.frame_slots, LOCAL_SLOTS), 0
        machine.allowance, machine.run, machine.poll, machine.failures = allowance, run, NULL, NULL
        machine.runs_in_parts = False
        self.refill(machine)
        if self.has_calls:
            machine.capacity = LOCAL_SLOTS
        if self.holds_references:
            for i in range(machine.capacity):
                machine.local[i].owner = NULL
        return reserve(machine, self.frame_slots) if self.frame_slots > LOCAL_SLOTS else TV_OK

    cdef void close(self, Machine *machine) noexcept nogil:
        if self.holds_references:
            drop_references(machine.slots, machine.capacity)
            drop(machine.failures)
        free_stack(machine)
        if machine.arena.chunks != NULL or machine.arena.kept != NULL:
            release(&machine.arena)
        if machine.fuel > 0:
            atomic_add(&machine.allowance.steps, machine.fuel)

    def port_offsets(self):
        """For the inputs and for the outputs: where each port's data and validity lie in the frame, or None."""
        cdef Py_ssize_t i
        return (
            [(offset_of(self.inputs[i].data), offset_of(self.inputs[i].valid)) for i in range(self.input_count)],
            [(offset_of(self.outputs[i].data), offset_of(self.outputs[i].valid)) for i in range(self.output_count)],
        )

    def install(self, size_t address, int64_t depth, owner):
        """Run this machine code from now on. Its calls may nest `depth` deep, and `owner` keeps it alive."""
        self.kept.append(owner)
        self.native_depth, self.native = depth, <NativeCode>address

    @property
    def is_native(self):
        return self.native != NULL

    cdef int execute_natively(self, Machine *machine) noexcept nogil:
        cdef uint32_t flags = machine.context.flags
        machine.poll_failure, machine.stopped_at = TV_OK, NULL
        fuel = self.native(machine.slots, machine, machine.fuel, min(self.native_depth, machine.allowance.depth))
        if fuel > GAVE_UP:
            machine.fuel = fuel
            return TV_OK if fuel >= 0 else refuel(machine)
        machine.context.flags = flags
        if machine.context.exception != NULL:
            # It may be that of a signal's handler, which a second run would not raise again.
            return TV_FAIL_RAISED
        return NOT_DONE if machine.poll_failure in (TV_OK, TV_FAIL_STEPS) else machine.poll_failure

    cdef int execute(self, Machine *machine, Py_ssize_t entry) noexcept nogil:
        # A text that has no owner, and any that native code meets, stays where it is until this ends.
        machine.arena.texts.admits, machine.arena.texts.lender = True, NULL
        cdef int failure = NOT_DONE if self.native == NULL else self.execute_natively(machine)
        if failure == NOT_DONE:
            failure = interpret(machine, self.code + entry, self.frame_slots)
        forget_texts(&machine.arena.texts, machine.allowance)
        return conclude(machine) if machine.failures != NULL and not (failure or machine.runs_in_parts) else failure

    cdef int write(self, Machine *machine, Py_ssize_t position, object given) except -1:
        return write_port(<char *>machine.slots, &self.inputs[position], given)

    cdef Py_ssize_t output_bytes(self, Machine *machine, Py_ssize_t first, Py_ssize_t count) noexcept:
        return boxed_bytes(<char *>machine.slots, self.outputs + first, count)

    cdef int require_room(self, Machine *machine, Py_ssize_t first, Py_ssize_t count, Settings settings) except -1:
        """For reading these outputs."""
        if self.output_bytes(machine, first, count) > machine.allowance.memory:
            raise self.explain(None, "memory", None, [], settings.limits)
        return 0

    cdef object read(self, Machine *machine, Py_ssize_t position):
        return read_port(<char *>machine.slots, &self.outputs[position])

    cdef list read_site(self, char *frame, ports):
        cdef Port port
        values = []
        for data, valid, descriptor in ports:
            port.data, port.valid = self.operand(data), 0 if valid is None else self.operand(valid)
            port.descriptor = <PyObject *>descriptor
            values.append(read_port(frame, &port))
        return values

    cdef object evidence(self, Machine *machine, int failure, Settings settings):
        """The arguments for `explain`."""
        token, operands, detail = None, [], take_exception(&machine.context)
        cdef const char *phrase = machine.context.detail
        machine.context.detail = NULL
        if machine.stopped_at != NULL:
            token, ports, _ = self.sites.get(machine.stopped_at - self.code, (None, (), None))
            operands = self.read_site(machine.stopped_frame, ports)
        if failure != TV_FAIL_RAISED and phrase != NULL:
            detail = phrase.decode()
        return token, FAILURES[failure], detail, operands, settings.limits

    cdef object error(self, Machine *machine, int failure, Settings settings):
        """The exception for a failed execution. The machine can then run again."""
        try:
            error = self.explain(*self.evidence(machine, failure, settings))
            if self.calls_host and isinstance(error, (EvalError, LimitError)):
                (error,) = enter_host(machine, self.first_failure, [error])
            return error
        finally:
            drop(machine.failures)

    cdef int complete(self, Machine *machine, Py_ssize_t entry, Settings settings) except -1:
        """Execute, from a thread that holds the GIL, and raise any failure."""
        cdef int failure
        if self.has_loops and not self.holds_references:
            with nogil:
                failure = self.execute(machine, entry)
        else:
            failure = self.execute(machine, entry)
        if failure:
            raise self.error(machine, failure, settings)
        return 0 if self.promote is None else self.charge(RUN_COST + STEP_COST * (machine.drawn - machine.fuel))

    def __call__(self, Run run not None, list arguments not None, failures=None):
        """The outputs for these inputs, each of which is None or exactly of its type. Failed rows go to `failures`."""
        cdef Machine machine
        cdef Py_ssize_t i
        if len(arguments) != self.input_count:
            raise SystemError("a plan was handed the wrong number of inputs")
        cdef uint64_t environment = tv_enter_ieee()
        cdef int failure = self.open(&machine, &run.allowance, <PyObject *>run)
        try:
            if failure:
                raise self.error(&machine, failure, run.settings)
            for i in range(self.input_count):
                self.write(&machine, i, arguments[i])
            if failures is not None and self.calls_host:
                machine.failures = <PyObject *>failures
                hold(machine.failures)
            self.complete(&machine, 0, run.settings)
            if run.allowance.counts_memory:
                self.require_room(&machine, 0, self.output_count, run.settings)
            run.flags |= machine.context.flags
            return [self.read(&machine, i) for i in range(self.output_count)]
        finally:
            self.close(&machine)
            tv_leave_ieee(environment)
