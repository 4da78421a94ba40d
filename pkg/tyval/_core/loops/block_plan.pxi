# Building a BlockPlan from the lists that lowering makes.

cdef tuple STEP_KINDS = ("kernel", "bits", "rows", "views", "arm", "entry", "code")


@cython.final
cdef class BlockPlan(Promotable):
    """Steps `(routine, target, live or -1, operands, can fail)`, of which the first `uniform_steps` use no column.

    `special` has `(kind, span, reads, share, gives references, gives bits)` by position, for what is no kernel.
    `inputs` are `(descriptor, is a column, is deferred)`, `constants` `(value, descriptor)` and `outputs`
    `(source, home, descriptor, is packed, is inverted)`. `cost` is a rough time for a row, in nanoseconds.

    `make_scalar()` gives the scalar plan with the same inputs and outputs, which runs the rows that fail in a block, or
    with `row_by_row` all. A row counts against a limit on steps as `block_work` in a block, and as `row_work` there.
    """

    def __init__(
        self, list steps, int uniform_steps, list inputs, list constants, list outputs, list sizes, *,
        dict special, Py_ssize_t rows, double cost, bint row_by_row, bint can_fail, make_scalar, double block_work=0,
        double row_work=0,
    ):
        cdef Py_ssize_t operand_count = 0, i
        cdef Routine routine
        cdef Step *step
        for entry in steps:
            operand_count += len(entry[3])
        self.step_count, self.uniform_steps, self.register_count = len(steps), uniform_steps, len(sizes)
        self.input_count, self.output_count = len(inputs), len(outputs)
        self.rows, self.cost, self.row_by_row, self.can_fail = rows, cost, row_by_row, can_fail
        self.block_work, self.row_work = block_work, row_work
        self.make_scalar, self.input_types, self.output_types, self.routines = make_scalar, [], [], []
        self.memory = calloc(
            1,
            len(constants) * sizeof(Value) + len(steps) * sizeof(Step) + len(outputs) * sizeof(Output)
            + (len(sizes) + 2 * len(inputs) + operand_count + 1) * sizeof(int),
        )
        if self.memory == NULL:
            raise MemoryError
        self.constants, self.constant_count = <Value *>self.memory, len(constants)
        self.steps = <Step *>(self.constants + len(constants))
        self.outputs = <Output *>(self.steps + len(steps))
        self.sizes = <int *>(self.outputs + len(outputs))
        self.is_column = <bint *>(self.sizes + len(sizes))
        self.is_deferred = self.is_column + len(inputs)
        cdef int *operands = <int *>(self.is_deferred + len(inputs))

        for i, size in enumerate(sizes):
            self.sizes[i] = size
            self.row_bytes += self.sizes[i]
        for i, (descriptor, is_column, is_deferred) in enumerate(inputs):
            self.input_types.append(<Descriptor?>descriptor)
            self.is_column[i], self.is_deferred[i] = is_column, is_deferred
        for i, (given, descriptor) in enumerate(constants):
            if given is not None and not unbox(given, <Descriptor?>descriptor, &self.constants[i]):
                raise SystemError(f"a constant is not a value of {descriptor.type}")
        for i, (source, home, descriptor, is_packed, is_inverted) in enumerate(outputs):
            self.outputs[i] = Output(source, home, is_packed, is_inverted)
            self.gives_bits |= self.outputs[i].is_packed
            self.output_types.append(<Descriptor?>descriptor)
            self.gives_objects |= (<Descriptor>descriptor).storage == OBJECT
        for i, (routine, target, live, registers, may_fail) in enumerate(steps):
            step = &self.steps[i]
            step.bound, step.target, step.live, step.can_fail = routine.bound, target, live, may_fail
            step.arity, step.operands = len(registers), operands
            for register in registers:
                operands[0] = register
                operands += 1
            self.widest = max(self.widest, step.arity)
            self.needs_gil |= routine.needs_gil
            self.routines.append(routine)
        for i, (kind, span, reads, share, gives_references, gives_bits) in special.items():
            step = &self.steps[i]
            step.kind, step.span, step.reads, step.share = <StepKind><int>STEP_KINDS.index(kind), span, reads, share
            step.gives_references, step.gives_bits, step.memo = gives_references, gives_bits, self.memo_count
            self.memo_count += step.kind >= BY_ENTRY

    def __dealloc__(self):
        cdef int i
        for i in range(self.constant_count):
            Py_CLEAR(self.constants[i].owner)
        free(self.memory)

    cpdef ScalarPlan scalar_plan(self):
        if self.scalar is None:
            made = self.make_scalar()
            # Another thread may have got here first, and be running its plan without a reference.
            with cython.critical_section(self):
                if self.scalar is None:
                    self.scalar = made
        return self.scalar
