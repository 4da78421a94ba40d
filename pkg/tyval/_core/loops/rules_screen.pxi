# The screen, which settles most rules of a set before any of their own plans runs.
#
# A plan spends most of its time on branches that the processor cannot foresee. So each distinct condition is worked out
# once, all the constants that one value is compared with go through a kernel together, and `and`, `or` and `not` are
# look-ups in a table. What fails, or is too costly to do unasked, is OPEN, and a rule that reaches it runs its plan.

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.dispatch cimport Routine
from tyval._core.runs.run cimport take_exception
from tyval._core.values.value cimport STR, unbox

cdef enum:
    NO
    YES
    NULL_
    OPEN

cdef enum:
    AT_ONCE = 64
    LONGEST_TEXT = 1024

AND, OR, NOT = 0, 16, 32
cdef uint8_t[48] LOGIC = [
    NO, NO, NO, NO,  NO, YES, NULL_, OPEN,  NO, NULL_, NULL_, OPEN,  OPEN, OPEN, OPEN, OPEN,
    NO, YES, NULL_, OPEN,  YES, YES, YES, YES,  NULL_, YES, NULL_, OPEN,  OPEN, OPEN, OPEN, OPEN,
    YES, YES, YES, YES,  NO, NO, NO, NO,  NULL_, NULL_, NULL_, NULL_,  OPEN, OPEN, OPEN, OPEN,
]


cdef struct Gate:
    int32_t table, left, right


cdef class ProbeBase:
    """One value that conditions rest on. Its plan takes None anywhere. Without a plan it is OPEN."""

    cdef public RulePlan plan
    cdef public tuple readings


@cython.final
cdef class Comparison:
    """A kernel that gives a bool for a probe's value and a constant, and cannot fail."""

    cdef ProbeBase probe
    cdef Routine routine
    cdef Descriptor descriptor
    cdef bint constant_is_first

    def __cinit__(self, ProbeBase probe not None, Routine routine not None, Descriptor descriptor not None, is_first):
        self.probe, self.routine, self.descriptor, self.constant_is_first = probe, routine, descriptor, is_first


@cython.final
cdef class Thresholds:
    """The distinct constants of one comparison, each with its position, and where their states start."""

    cdef Comparison comparison
    cdef dict given
    cdef list kept
    cdef char *constants
    cdef Py_ssize_t first

    def __dealloc__(self):
        free(self.constants)

    cdef int lay_out(self) except -1:
        cdef Descriptor descriptor = self.comparison.descriptor
        cdef Value value
        cdef Py_ssize_t i
        self.constants = <char *>calloc(len(self.given), descriptor.size)
        if self.constants == NULL:
            raise MemoryError
        self.kept = []
        for i, constant in enumerate(self.given):
            value.owner = NULL
            if not unbox(constant, descriptor, &value):
                raise SystemError(f"a constant is not a value of {descriptor.type}")
            memcpy(self.constants + i * descriptor.size, &value, descriptor.size)
            if value.owner != NULL:
                self.kept.append(<object>value.owner)
                Py_CLEAR(value.owner)
        return 0

    cdef void compare(self, const Value *value, uint8_t *states, Machine *machine) noexcept:
        cdef Comparison comparison = self.comparison
        cdef Py_ssize_t count = len(self.given), size = comparison.descriptor.size, done, i
        cdef uint64_t repeated[2 * AT_ONCE + 2]
        cdef const void *operands[2]
        for i in range(min(count, AT_ONCE)):
            memcpy(<char *>repeated + i * size, value, 8 if size <= 8 else 16)
        operands[comparison.constant_is_first] = repeated
        for done in range(0, count, AT_ONCE):
            operands[1 - comparison.constant_is_first] = self.constants + done * comparison.descriptor.size
            if comparison.routine.bound.kernel(
                min(count - done, AT_ONCE), states + self.first + done, operands, NULL, comparison.routine.bound.params,
                &machine.context,
            ):
                memset(states + self.first, OPEN, count)
                return


@cython.final
cdef class Probing:
    """A probe in one set."""

    cdef RulePlan plan
    cdef uint64_t bits
    cdef list thresholds
    cdef Py_ssize_t state

    cdef void run(self, uint8_t *states, Machine *machine, uint64_t unread) noexcept:
        cdef const Port *port
        cdef const Value *value = NULL
        cdef uint8_t state = OPEN
        cdef bint runs = self.plan is not None and not self.bits & unread
        if runs:
            port = self.plan.plan.outputs
            if self.plan.execute(machine):
                machine.context.detail = NULL
            elif port.valid and not (<uint8_t *>slot(<char *>machine.slots, port.valid))[0]:
                state = NULL_
            else:
                value = slot(<char *>machine.slots, port.data)
                state = (<uint8_t *>value)[0] & 1
                if (<Descriptor>port.descriptor).storage == STR and value.payload.ref.size > LONGEST_TEXT:
                    value, state = NULL, OPEN
        states[self.state] = state
        for each in self.thresholds:
            if value == NULL:
                memset(states + (<Thresholds>each).first, state, len((<Thresholds>each).given))
            else:
                (<Thresholds>each).compare(value, states, machine)
        if runs:
            self.plan.clear(machine)


@cython.final
cdef class Screen:
    """A rule's formula is in postfix: probes, `(comparison, constant)`, None for what is OPEN, and AND, OR and NOT.

    The states lie in this order: one that is OPEN, then those of the probes and their comparisons, then of the gates.
    """

    cdef list probings
    cdef Gate *gates
    cdef int32_t *results
    cdef Py_ssize_t first_gate, gate_count, rule_count, frame_slots
    cdef Settings settings

    def __cinit__(self, tuple rules not None, set readings not None, Settings settings not None):
        cdef dict found = {}
        cdef Probing probing
        cdef Thresholds thresholds
        self.probings, self.rule_count, self.settings, self.first_gate = [], len(rules), settings, 1
        for rule in rules:
            for item in (<RuleBase?>rule).formula:
                if type(item) is int:
                    self.gate_count += 1
                elif type(item) is tuple:
                    thresholds = self.thresholds_of(item[0], found, readings)
                    thresholds.given.setdefault(item[1], len(thresholds.given))
                elif item is not None:
                    self.probing_of(item, found, readings)
        for probing in self.probings:
            probing.state = self.first_gate
            self.first_gate += 1
            for thresholds in probing.thresholds:
                thresholds.first = self.first_gate
                self.first_gate += len(thresholds.given)
                thresholds.lay_out()
        self.gates = <Gate *>calloc(self.gate_count + 1, sizeof(Gate))
        self.results = <int32_t *>calloc(self.rule_count + 1, sizeof(int32_t))
        if self.gates == NULL or self.results == NULL:
            raise MemoryError
        self.wire(rules, found)

    def __dealloc__(self):
        free(self.gates)
        free(self.results)

    cdef Probing probing_of(self, ProbeBase probe, dict found, set readings):
        cdef Probing made = found.get(probe)
        if made is None:
            found[probe] = made = Probing.__new__(Probing)
            made.thresholds = []
            self.probings.append(made)
            # Its plan may have been made for a set that reads more.
            if probe.plan is not None and readings.issuperset(probe.readings):
                made.plan, self.frame_slots = probe.plan, max(self.frame_slots, probe.plan.plan.frame_slots)
                for reading in probe.readings:
                    made.bits |= (<Reading>reading).bit
        return made

    cdef Thresholds thresholds_of(self, Comparison comparison, dict found, set readings):
        cdef Thresholds made = found.get(comparison)
        if made is None:
            found[comparison] = made = Thresholds.__new__(Thresholds)
            made.comparison, made.given = comparison, {}
            self.probing_of(comparison.probe, found, readings).thresholds.append(made)
        return made

    cdef int wire(self, tuple rules, dict found) except -1:
        cdef Py_ssize_t count = 0, i
        cdef Thresholds thresholds
        cdef list stack = []
        for i in range(len(rules)):
            for item in (<RuleBase>rules[i]).formula:
                if type(item) is int:
                    self.gates[count].table, self.gates[count].right = item, 0 if item == NOT else stack.pop()
                    self.gates[count].left = stack.pop()
                    stack.append(self.first_gate + count)
                    count += 1
                elif type(item) is tuple:
                    thresholds = found[item[0]]
                    stack.append(thresholds.first + thresholds.given[item[1]])
                else:
                    stack.append(0 if item is None else (<Probing>found[item]).state)
            self.results[i] = stack.pop()
        return 0

    cdef int run(self, uint8_t *verdicts, Machine *machine, uint64_t unread) except -1:
        """`unread` has the bits of the readings that failed."""
        cdef uint8_t *states = <uint8_t *>malloc(self.first_gate + self.gate_count)
        cdef uint8_t *made = states + self.first_gate
        cdef const Gate *gates = self.gates
        cdef const int32_t *results = self.results
        cdef Py_ssize_t i
        if states == NULL:
            raise MemoryError
        try:
            states[0] = OPEN
            for probing in self.probings:
                machine.allowance[0], machine.arena.work = self.settings.allowance, 0
                (<Probing>probing).run(states, machine, unread)
                if machine.context.exception != NULL and not isinstance(
                    raised := take_exception(&machine.context), (Error, MemoryError, RecursionError)
                ):
                    raise raised
            for i in range(self.gate_count):
                made[i] = LOGIC[gates[i].table + 4 * states[gates[i].left] + states[gates[i].right]]
            for i in range(self.rule_count):
                verdicts[i] = states[results[i]]
        finally:
            free(states)
        return 0
