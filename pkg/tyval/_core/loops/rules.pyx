"""Many plans on one request. The inputs are read once, into slots that lie below every plan's frame."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.object cimport PyObject
from cpython.ref cimport Py_CLEAR, Py_INCREF
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.stdint cimport intptr_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc

from tyval._core.kernels.abi cimport TV_FAIL_RAISED, TV_OK
from tyval._core.loops.arguments cimport NestedArgument
from tyval._core.loops.scalar cimport LOCAL_SLOTS, Machine, Port, ScalarPlan, reserve, shrink_stack, slot, write_port
from tyval._core.runs.allowance cimport Allowance
from tyval._core.runs.run cimport Run, Settings, start_run, tv_enter_ieee, tv_leave_ieee
from tyval._core.values.arena cimport open_context, release
from tyval._core.values.nested cimport Store, close_store, open_store
from tyval._core.values.value cimport Descriptor, Value, accept, take_common

from tyval._base.errors import Error


@cython.final
cdef class Reading:
    """An input, or one field of it, in two slots for each leaf: its data, and whether it is there.

    `first` counts down from the frames. `slowly(value)` gives the leaves of a value that needs an adapter, or raises.
    """

    cdef readonly str name
    cdef readonly Py_ssize_t first, end
    cdef readonly uint64_t bit
    cdef NestedArgument argument
    cdef tuple descriptors
    cdef Port *ports
    cdef object slowly

    def __cinit__(
        self, str name not None, Py_ssize_t first, int number, NestedArgument argument, tuple descriptors, slowly
    ):
        cdef Py_ssize_t i
        self.name, self.first, self.end = name, first, first + 2 * len(descriptors)
        self.bit, self.argument, self.descriptors, self.slowly = 1ULL << (number & 63), argument, descriptors, slowly
        self.ports = <Port *>calloc(len(descriptors), sizeof(Port))
        if self.ports == NULL:
            raise MemoryError
        for i in range(len(descriptors)):
            self.ports[i].data = 1 - (first + 2 * i) * <intptr_t>sizeof(Value)
            self.ports[i].valid = self.ports[i].data - <intptr_t>sizeof(Value)
            self.ports[i].descriptor = <PyObject *><Descriptor?>descriptors[i]

    def __dealloc__(self):
        free(self.ports)

    cdef inline int read(self, object given, char *frame, Store *store) except -1:
        """Gives whether there is a None in it."""
        cdef Value *value = slot(frame, self.ports.data)
        cdef Py_ssize_t i
        if self.argument is not None:
            store.has_none = False
            if self.argument.fill(given, frame, self.ports, store):
                return store.has_none
        elif given is None:
            return True
        elif take_common(given, <Descriptor>self.ports.descriptor, value) or accept(
            given, <Descriptor>self.ports.descriptor, value
        ):
            slot(frame, self.ports.valid).payload.word = True
            return False
        leaves, has_none = self.slowly(given)
        for i in range(len(self.descriptors)):
            write_port(frame, &self.ports[i], leaves[i])
        return has_none


@cython.final
cdef class RulePlan:
    """With no `finish` to make the result of the outputs, there is one output and that is the result."""

    cdef ScalarPlan plan
    cdef object finish
    cdef bint is_straight

    def __cinit__(self, ScalarPlan plan not None, finish):
        self.plan, self.finish, self.is_straight = plan, finish, not (plan.has_loops or plan.calls_host)

    cdef inline int execute(self, Machine *machine) noexcept:
        machine.fuel = 0
        if not self.is_straight:
            self.plan.refill(machine)
        return self.plan.execute(machine, 0)

    cdef inline void clear(self, Machine *machine) noexcept:
        """What it holds counts against its own limit, and so must go before the next plan starts."""
        cdef Py_ssize_t i
        if self.plan.has_calls:
            shrink_stack(machine)
        elif self.plan.holds_references:
            for i in range(self.plan.frame_slots):
                Py_CLEAR(machine.slots[i].owner)


cdef class RuleBase:
    """A subclass has `make_plan(nullable)`, `alone(inputs)` and `with_unread(inputs, unusual)`."""

    cdef readonly str name
    cdef readonly tuple readings
    cdef tuple formula
    cdef Descriptor result  # if the formula chooses a value
    cdef RulePlan usual, with_none
    cdef uint64_t bits
    cdef bint runs_alone

    def __init__(self, str name not None, tuple readings, tuple formula not None, Descriptor result, RulePlan usual):
        """A rule with None for `readings` reads its own inputs."""
        self.name, self.readings, self.formula, self.usual = name, readings or (), formula, usual
        self.result, self.runs_alone = result, readings is None
        for reading in self.readings:
            self.bits |= (<Reading?>reading).bit

    cdef RulePlan choose(self, dict unusual, uint64_t bits):
        """None if one of its inputs could not be read."""
        cdef bint has_none = False
        for reading in self.readings if self.bits & bits else ():
            state = unusual.get(reading)
            if state is True:
                has_none = True
            elif state is not None:
                return None
        with cython.critical_section(self):
            plan = self.with_none if has_none else self.usual
        if plan is None:
            plan = self.make_plan(has_none)
            with cython.critical_section(self):
                if has_none:
                    self.with_none = plan
                else:
                    self.usual = plan
        return plan


include "tyval/_core/loops/rules_screen.pxi"


@cython.final
cdef class Rules:
    """Rules in order, and all that they read. `for_probes` has the limits of each of the screen's."""

    cdef tuple rules, readings, names
    cdef Settings settings
    cdef Screen screen
    cdef Py_ssize_t common, capacity
    cdef dict all_false

    def __cinit__(
        self, tuple rules not None, tuple readings not None, Settings settings not None, Settings for_probes not None
    ):
        self.rules, self.readings, self.settings = rules, readings, settings
        self.screen = Screen(rules, set(readings), for_probes)
        self.capacity = max(LOCAL_SLOTS, self.screen.frame_slots)
        self.names = tuple([(<RuleBase>rule).name for rule in rules])
        self.all_false = dict.fromkeys(self.names, False)
        for reading in readings:
            self.common = max(self.common, (<Reading?>reading).end)

    def run(self, dict inputs not None, type result_class not None):
        """A missing input is a `KeyError`. `result_class` derives from `Outcome`."""
        cdef Outcome outcome = Outcome.__new__(result_class)
        cdef Run run = start_run(self.settings)
        cdef Machine machine
        cdef Store store
        cdef Allowance for_reading
        cdef Reading reading
        cdef dict unusual = {}
        cdef uint64_t with_none = 0, unread = 0
        cdef Py_ssize_t i
        outcome.rules, outcome.failures, run.shared = self, [], {}
        outcome.verdicts = PyBytes_FromStringAndSize(NULL, len(self.rules))
        cdef Value *stack = <Value *>calloc(self.common + self.capacity, sizeof(Value))
        if stack == NULL:
            raise MemoryError
        machine.slots = machine.first_stack = stack + self.common
        machine.capacity = machine.first_capacity = self.capacity
        machine.common, machine.allowance = self.common, &run.allowance
        machine.run, machine.poll, machine.failures, machine.runs_in_parts = <PyObject *>run, NULL, NULL, False
        open_context(&machine.context, &machine.arena, &run.allowance)
        open_store(&store, &for_reading, True)
        environment = tv_enter_ieee()
        try:
            for reading in self.readings:
                for_reading, given = self.settings.allowance, inputs[reading.name]
                try:
                    if reading.read(given, <char *>machine.slots, &store):
                        unusual[reading] = True
                        with_none |= reading.bit
                except Error as error:
                    unusual[reading] = error
                    unread |= reading.bit
            outcome.values = self.screen.run(<uint8_t *>PyBytes_AS_STRING(outcome.verdicts), &machine, unread)
            self.run_open(outcome, &machine, inputs, unusual, with_none, unread)
            return outcome
        finally:
            run.shared = None
            shrink_stack(&machine)
            for i in range(self.common):
                Py_CLEAR(stack[i].owner)
            free(stack)
            release(&machine.arena)
            close_store(&store)
            tv_leave_ieee(environment)

    cdef int run_open(
        self, Outcome outcome, Machine *machine, dict inputs, dict unusual, uint64_t with_none, uint64_t unread
    ) except -1:
        """The rules that the screen has not settled, and those whose inputs may be bad whatever it says."""
        cdef uint8_t *verdicts = <uint8_t *>PyBytes_AS_STRING(outcome.verdicts)
        cdef Py_ssize_t i
        cdef RuleBase rule
        cdef RulePlan chosen
        for i in range(len(self.rules)):
            if verdicts[i] != OPEN and not (unread and (<RuleBase>PyTuple_GET_ITEM(self.rules, i)).bits & unread):
                continue
            rule, result = <RuleBase>PyTuple_GET_ITEM(self.rules, i), None
            try:
                if rule.runs_alone:
                    result = rule.alone(inputs)
                elif (chosen := rule.choose(unusual, with_none | unread)) is None:
                    result = rule.with_unread(inputs, unusual)
                else:
                    result = self.run_plan(outcome, rule, chosen, machine)
            except Error as error:
                outcome.failures.append((rule.name, error.with_traceback(None)))
            verdicts[i] = YES if result is True else NO if result is False else NULL_ if result is None else VALUE
            if verdicts[i] == VALUE:
                outcome.values = outcome.values or [None] * len(self.rules)
                outcome.values[i] = result
        return 0

    cdef inline object run_plan(self, Outcome outcome, RuleBase rule, RulePlan chosen, Machine *machine):
        cdef ScalarPlan plan = chosen.plan
        cdef Py_ssize_t i
        cdef int failure = TV_OK
        machine.allowance[0], machine.arena.work, machine.stopped_at = self.settings.allowance, 0, NULL
        try:
            if not chosen.is_straight:
                PyErr_CheckSignals()
            if plan.frame_slots > machine.capacity:
                failure = reserve(machine, plan.frame_slots)
            failure = failure or chosen.execute(machine)
            if failure == TV_FAIL_RAISED or (failure and plan.calls_host):
                raise plan.error(machine, failure, self.settings)
            if failure:
                # Wording an error takes as long as a thousand rules, so that waits until somebody asks.
                outcome.failures.append((rule.name, (plan.explain, plan.evidence(machine, failure, self.settings))))
                return None
            if machine.allowance.counts_memory:
                plan.require_room(machine, 0, plan.output_count, self.settings)
            if chosen.finish is None:
                return plan.read(machine, 0)
            return chosen.finish([plan.read(machine, i) for i in range(plan.output_count)])
        finally:
            chosen.clear(machine)
            if machine.slots != machine.first_stack:
                shrink_stack(machine)
            if plan.calls_host:
                Py_CLEAR(machine.failures)
                (<Run>machine.run).effort = (<Run>machine.run).member_tables = None


cdef class Outcome:
    """What each rule gave: a verdict, and its entry in `values` if that is VALUE."""

    cdef Rules rules
    cdef bytes verdicts
    cdef list values, failures

    def _matched(self):
        cdef const uint8_t *verdicts = <const uint8_t *>PyBytes_AS_STRING(self.verdicts)
        cdef tuple names = self.rules.names
        cdef Py_ssize_t count = 0, i
        cdef PyObject **found = <PyObject **>malloc((len(names) + 1) * sizeof(PyObject *))
        if found == NULL:
            raise MemoryError
        try:
            for i in range(len(names)):
                found[count] = PyTuple_GET_ITEM(names, i)
                count += verdicts[i] == YES
            matched = PyList_New(count)
            for i in range(count):
                Py_INCREF(<object>found[i])
                PyList_SET_ITEM(matched, i, <object>found[i])
            return matched
        finally:
            free(found)

    def _outputs(self):
        """Copying a dict is several times quicker than filling one, and most rules give False."""
        cdef const uint8_t *verdicts = <const uint8_t *>PyBytes_AS_STRING(self.verdicts)
        cdef dict outputs = self.rules.all_false.copy()
        cdef Py_ssize_t i
        for name in self._matched():
            outputs[name] = True
        for i in range(len(self.verdicts)):
            if verdicts[i] >= NULL_:
                outputs[self.rules.names[i]] = None if verdicts[i] == NULL_ else self.values[i]
        return outputs

    def _errors(self):
        return {name: found[0](*found[1]) if type(found) is tuple else found for name, found in self.failures}
