# The screen, which settles most rules of a set before any of their own plans runs.
#
# A plan spends most of its time on branches that the processor cannot foresee. So each distinct value is worked out
# once, conditions that differ only in their constants go through their kernels together, and the logic is look-ups in a
# table. What fails, or is too costly to do unasked, is OPEN, and a rule that reaches it runs its own plan.

from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport Bound
from tyval._core.kernels.dispatch cimport Routine
from tyval._core.runs.run cimport take_exception
from tyval._core.values.arena cimport recycle
from tyval._core.values.value cimport STR, box, unbox

cdef enum:
    NO
    YES
    NULL_
    OPEN
    VALUE  # only as a rule's verdict

cdef enum:
    AT_ONCE = 64
    REGISTERS = 24
    MOST_OPERANDS = 3
    LONGEST_TEXT = 1024

MOST_REGISTERS = REGISTERS
AND, OR, NOT, THEN = 0, 16, 32, 48  # THEN is its right side if the left is true, and otherwise the left
cdef uint8_t[64] LOGIC = [
    NO, NO, NO, NO,  NO, YES, NULL_, OPEN,  NO, NULL_, NULL_, OPEN,  OPEN, OPEN, OPEN, OPEN,
    NO, YES, NULL_, OPEN,  YES, YES, YES, YES,  NULL_, YES, NULL_, OPEN,  OPEN, OPEN, OPEN, OPEN,
    YES, YES, YES, YES,  NO, NO, NO, NO,  NULL_, NULL_, NULL_, NULL_,  OPEN, OPEN, OPEN, OPEN,
    NO, NO, NO, NO,  NO, YES, NULL_, OPEN,  NULL_, NULL_, NULL_, NULL_,  OPEN, OPEN, OPEN, OPEN,
]


cdef struct Gate:
    int32_t table, left, right


# One case of a rule that gives no bool. The last has no condition.
cdef struct Arm:
    int32_t rule, condition, state  # the state of its value
    bint is_last
    Py_ssize_t offset  # of the value, in the memory of a run
    PyObject *constant  # or NULL
    PyObject *descriptor


cdef struct KernelStep:
    Bound bound
    int arity
    int operands[MOST_OPERANDS]


cdef class ProbeBase:
    """One value that conditions rest on. Its plan takes None anywhere. Without a plan it is OPEN."""

    cdef public RulePlan plan
    cdef public tuple readings


@cython.final
cdef class Template:
    """A condition without its constants. Its registers are the probes, then the constants, then each step's result.

    A step is a kernel and its operands' registers. It gives None for None. A `result_size` of 0 stands for a bool.
    """

    cdef object __weakref__
    cdef tuple probes, descriptors, routines
    cdef KernelStep steps[REGISTERS]
    cdef bint passes_none  # whether a None among the probes leaves nothing that could fail
    cdef int result_size

    def __cinit__(self, tuple probes not None, tuple descriptors not None, list steps not None, passes_none, size):
        self.result_size = size
        self.probes, self.descriptors, self.passes_none = probes, descriptors, passes_none
        self.routines = tuple([routine for routine, _ in steps])
        if len(descriptors) + len(steps) > REGISTERS or any(len(operands) > MOST_OPERANDS for _, operands in steps):
            raise SystemError("a template is too large")
        for i, (routine, operands) in enumerate(steps):
            self.steps[i].bound, self.steps[i].arity = (<Routine?>routine).bound, len(operands)
            for k, operand in enumerate(operands):
                self.steps[i].operands[k] = operand


@cython.final
cdef class Conditions:
    """Those of one set that have the same template. `rows` has each distinct tuple of constants, with its position."""

    cdef Template template
    cdef dict rows
    cdef list kept
    cdef Py_ssize_t first, count, probe_count, input_count
    cdef Py_ssize_t offset  # of results that are no bools
    cdef Py_ssize_t probes[REGISTERS]
    cdef int sizes[REGISTERS]
    cdef char *columns[REGISTERS]

    def __dealloc__(self):
        cdef int i
        for i in range(REGISTERS):
            free(self.columns[i])

    cdef int lay_out(self, Py_ssize_t first) except -1:
        cdef Descriptor descriptor
        cdef Value value
        cdef Py_ssize_t i, row
        self.first, self.count, self.kept = first, len(self.rows), []
        self.probe_count, self.input_count = len(self.template.probes), len(self.template.descriptors)
        for i, descriptor in enumerate(self.template.descriptors):
            self.sizes[i] = descriptor.size
            if i < self.probe_count:
                continue
            self.columns[i] = <char *>calloc(self.count, descriptor.size)
            if self.columns[i] == NULL:
                raise MemoryError
            for row, constants in enumerate(self.rows):
                value.owner = NULL
                if not unbox((<tuple>constants)[i - self.probe_count], descriptor, &value):
                    raise SystemError(f"a constant is not a value of {descriptor.type}")
                memcpy(self.columns[i] + row * descriptor.size, &value, descriptor.size)
                if value.owner != NULL:
                    self.kept.append(<object>value.owner)
                    Py_CLEAR(value.owner)
        return 0

    cdef void run(self, Value *values, uint8_t *states, Machine *machine) noexcept:
        cdef uint64_t scratch[REGISTERS][2 * AT_ONCE + 2]
        cdef void *registers[REGISTERS]
        cdef const void *operands[MOST_OPERANDS]
        cdef const KernelStep *step
        cdef Py_ssize_t last = self.input_count + len(self.template.routines) - 1, done = 0, count, i, k
        cdef uint8_t worst = NO
        for i in range(self.probe_count):
            worst = max(worst, states[self.probes[i]])
        if worst >= NULL_:
            memset(states + self.first, worst if self.template.passes_none else OPEN, self.count)
            return
        for i in range(last):
            registers[i] = scratch[i]
        for i in range(self.probe_count):
            for k in range(min(self.count, AT_ONCE)):
                memcpy(<char *>registers[i] + k * self.sizes[i], &values[self.probes[i]], 16)
        while done < self.count:
            count, registers[last] = min(self.count - done, AT_ONCE), states + self.first + done
            if self.template.result_size:
                registers[last] = <char *>values + self.offset + done * self.template.result_size
            for i in range(self.probe_count, self.input_count):
                registers[i] = self.columns[i] + done * self.sizes[i]
            for i in range(self.input_count, last + 1):
                step = &self.template.steps[i - self.input_count]
                for k in range(step.arity):
                    operands[k] = registers[step.operands[k]]
                if step.bound.kernel(count, registers[i], operands, NULL, step.bound.params, &machine.context):
                    memset(states + self.first + done, OPEN, self.count - done)
                    return
            done += count


@cython.final
cdef class Probing:
    """A probe in one set."""

    cdef RulePlan plan
    cdef uint64_t bits
    cdef Py_ssize_t state

    cdef uint8_t run(self, Value *value, Machine *machine, uint64_t unread) noexcept:
        """Gives its state, which for a value that is no bool is NO or YES."""
        if self.plan is None or self.bits & unread:
            return OPEN
        cdef const Port *port = self.plan.plan.outputs
        cdef const Value *made
        cdef uint8_t state = OPEN
        if not self.plan.execute(machine):
            made = slot(<char *>machine.slots, port.data)
            if port.valid and not (<uint8_t *>slot(<char *>machine.slots, port.valid))[0]:
                state = NULL_
            elif (<Descriptor>port.descriptor).storage != STR or made.payload.ref.size <= LONGEST_TEXT:
                state, value.payload = (<uint8_t *>made)[0] & 1, made.payload
                if (<Descriptor>port.descriptor).storage >= STR and made.owner != NULL:
                    value.owner = made.owner
                    Py_INCREF(<object>value.owner)
        self.plan.clear(machine)
        return state


@cython.final
cdef class Screen:
    """A rule's formula is in postfix: probes, `(template, constants)`, None for what is OPEN, and the tables of LOGIC.

    The states lie in this order: one that is OPEN, then those of the probes, of the conditions and of the gates.
    A rule that gives no bool leaves conditions and values in turn, where a constant is a list of one.
    """

    cdef list probings, groups
    cdef Gate *gates
    cdef int32_t *results
    cdef Arm *arms
    cdef Py_ssize_t first_gate, gate_count, rule_count, arm_count, value_bytes, frame_slots
    cdef Settings settings

    def __cinit__(self, tuple rules not None, set readings not None, Settings settings not None):
        cdef dict found = {}
        cdef Conditions group
        self.probings, self.groups, self.rule_count, self.settings = [], [], len(rules), settings
        for rule in rules:
            self.arm_count += len((<RuleBase?>rule).formula) if (<RuleBase>rule).result is not None else 0
            for item in (<RuleBase>rule).formula:
                if type(item) is int:
                    self.gate_count += 1
                elif type(item) is tuple:
                    group = self.group_of((<tuple>item)[0], found, readings)
                    group.rows.setdefault((<tuple>item)[1], len(group.rows))
                elif item is not None and type(item) is not list:
                    self.probing_of(item, found, readings)
        self.first_gate = 1 + len(self.probings)
        self.value_bytes = self.first_gate * sizeof(Value)
        for group in self.groups:
            group.lay_out(self.first_gate)
            group.offset = self.value_bytes
            self.value_bytes += (group.count * group.template.result_size + 7) & ~7
            self.first_gate += group.count
        self.gates = <Gate *>calloc(self.gate_count + 1, sizeof(Gate))
        self.results = <int32_t *>calloc(self.rule_count + 1, sizeof(int32_t))
        self.arms = <Arm *>calloc(self.arm_count + 1, sizeof(Arm))
        if self.gates == NULL or self.results == NULL or self.arms == NULL:
            raise MemoryError
        self.wire(rules, found)
        for group in self.groups:
            group.rows = None

    def __dealloc__(self):
        free(self.gates)
        free(self.results)
        free(self.arms)

    cdef Probing probing_of(self, ProbeBase probe, dict found, set readings):
        cdef Probing made = found.get(probe)
        if made is None:
            found[probe] = made = Probing.__new__(Probing)
            self.probings.append(made)
            made.state = len(self.probings)
            # Its plan may have been made for a set that reads more.
            if probe.plan is not None and readings.issuperset(probe.readings):
                made.plan, self.frame_slots = probe.plan, max(self.frame_slots, probe.plan.plan.frame_slots)
                for reading in probe.readings:
                    made.bits |= (<Reading>reading).bit
        return made

    cdef Conditions group_of(self, Template template, dict found, set readings):
        cdef Conditions made = found.get(template)
        if made is None:
            found[template] = made = Conditions.__new__(Conditions)
            made.template, made.rows = template, {}
            self.groups.append(made)
            for i, probe in enumerate(template.probes):
                made.probes[i] = self.probing_of(probe, found, readings).state
        return made

    cdef int wire(self, tuple rules, dict found) except -1:
        cdef Py_ssize_t count = 0, position, i
        cdef Conditions group
        cdef RuleBase rule
        cdef list states = [], places = []  # a place is a value's offset, or the constant
        self.arm_count = 0
        for i, rule in enumerate(rules):
            for item in rule.formula:
                if type(item) is int:
                    self.gates[count].table, self.gates[count].right = item, 0 if item == NOT else states.pop()
                    self.gates[count].left = states.pop()
                    del places[len(states):]
                    position, place = self.first_gate + count, 0
                    count += 1
                elif type(item) is tuple:
                    group = found[(<tuple>item)[0]]
                    position = group.first + <Py_ssize_t>group.rows[(<tuple>item)[1]]
                    place = group.offset + (position - group.first) * group.template.result_size
                elif type(item) is list:
                    position, place = 0, item
                else:
                    position = 0 if item is None else (<Probing>found[item]).state
                    place = position * sizeof(Value)
                states.append(position)
                places.append(place)
            if rule.result is None:
                self.results[i] = states[0]
            else:
                self.add_arms(i, rule.result, states, places)
            states, places = [], []
        return 0

    cdef int add_arms(self, Py_ssize_t rule, Descriptor result, list states, list places) except -1:
        cdef Py_ssize_t first, last = len(states) - 1
        cdef Arm *arm
        for first in range(0, len(states), 2):
            arm, place = &self.arms[self.arm_count], places[min(first + 1, last)]
            arm.rule, arm.is_last, arm.descriptor = rule, first == last, <PyObject *>result
            arm.condition, arm.state = states[first], states[min(first + 1, last)]
            if type(place) is list:
                arm.constant = PyList_GET_ITEM(place, 0)
            else:
                arm.offset = place
            self.arm_count += 1
        return 0

    cdef list choose(self, uint8_t *verdicts, const uint8_t *states, const char *memory):
        cdef list values = [None] * self.rule_count
        cdef const Arm *arm
        cdef Value value
        cdef Py_ssize_t settled = -1, i
        cdef uint8_t state
        value.owner = NULL
        for i in range(self.arm_count):
            arm = &self.arms[i]
            state = YES if arm.is_last else states[arm.condition]
            if arm.rule == settled or state == NO:
                continue
            if state == YES and arm.constant != NULL:
                values[arm.rule], state = <object>arm.constant, VALUE
            elif state == YES and (state := states[arm.state]) <= YES:
                memcpy(&value.payload, memory + arm.offset, 16)
                values[arm.rule], state = box(&value, <Descriptor>arm.descriptor), VALUE
            verdicts[arm.rule], settled = state, arm.rule
        return values

    cdef list run(self, uint8_t *verdicts, Machine *machine, uint64_t unread):
        """Gives the rules' values, if any has one. `unread` has the bits of the readings that failed."""
        cdef Py_ssize_t count = 1 + len(self.probings), i
        cdef Value *values = <Value *>calloc(1, self.value_bytes + self.first_gate + self.gate_count + 16)
        if values == NULL:
            raise MemoryError
        cdef uint8_t *states = <uint8_t *>values + self.value_bytes
        cdef uint8_t *made = states + self.first_gate
        cdef const Gate *gates = self.gates
        cdef const int32_t *results = self.results
        try:
            states[0] = OPEN
            for i in range(1, count):
                self.start_afresh(machine)
                states[i] = (<Probing>self.probings[i - 1]).run(&values[i], machine, unread)
            for group in self.groups:
                self.start_afresh(machine)
                (<Conditions>group).run(values, states, machine)
            self.start_afresh(machine)
            for i in range(self.gate_count):
                made[i] = LOGIC[gates[i].table + 4 * states[gates[i].left] + states[gates[i].right]]
            for i in range(self.rule_count):
                verdicts[i] = states[results[i]]
            return self.choose(verdicts, states, <const char *>values) if self.arm_count else None
        finally:
            for i in range(count):
                Py_CLEAR(values[i].owner)
            free(values)

    cdef inline int start_afresh(self, Machine *machine) except -1:
        """A failure is for the rule's own plan to report, but an interruption ends the run."""
        if machine.arena.chunks != NULL or machine.arena.kept != NULL:
            recycle(&machine.arena)
        machine.allowance[0], machine.arena.work, machine.context.detail = self.settings.allowance, 0, NULL
        if machine.context.exception != NULL:
            exception = take_exception(&machine.context)
            if not isinstance(exception, (Error, MemoryError, RecursionError)):
                raise exception
        return 0
