"""The short way from a Python call to a plan, for arguments like those that a program has seen before.

What threads share is borrowed on this way, since without the GIL they would take turns at a count of references.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdlib cimport calloc, free

from tyval._core.columns.column cimport Column
from tyval._core.columns.encodings cimport encodings_in
from tyval._core.runs.allowance cimport Allowance
from tyval._core.loops.arguments cimport NestedArgument, NestedResult
from tyval._core.loops.blocks cimport BlockPlan, Marks, map_rows
from tyval._core.loops.reduce cimport Reducers, reduce_rows
from tyval._core.runs.run cimport Run, Settings, start_run, tv_enter_ieee, tv_leave_ieee
from tyval._core.loops.scalar cimport Machine, Port, ScalarPlan, slot
from tyval._core.values.nested cimport Store, close_store, open_store
from tyval._core.values.sharing cimport (
    FREE_THREADED, defer_counting, item_of, keep_peeked, length_of, make_lasting, owned, peek_member,
)
from tyval._core.values.value cimport F32, F64, OBJECT, REGISTER, Descriptor, Value, accept, take_common, unbox

from functools import update_wrapper
from sys import intern
from types import MethodType

from tyval._base.errors import EvalError
from tyval._base.host_values import JsonString
from tyval._base.status import Status
from tyval._core.loops.blocks import ShapesDiffer

cnp.import_array()

cdef extern from *:
    """
    static void tv_use_vectorcall(PyTypeObject *type, Py_ssize_t offset) {
        type->tp_vectorcall_offset = offset;
        type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    }
    #define tv_bind_like_a_function(type) ((type)->tp_flags |= Py_TPFLAGS_METHOD_DESCRIPTOR)
    """
    void tv_bind_like_a_function(PyTypeObject *type_)
    object PyObject_Vectorcall(object function, PyObject **arguments, size_t flags, PyObject *keywords)
    void tv_use_vectorcall(PyTypeObject *type_, Py_ssize_t offset)
    object PyType_GenericAlloc(PyTypeObject *type_, Py_ssize_t items)
    Py_ssize_t PyVectorcall_NARGS(size_t flags)
    PyObject **PySequence_Fast_ITEMS(object sequence)
    PyObject *listed_at "PyList_GET_ITEM"(PyObject *items, Py_ssize_t position)

cdef enum:
    LASTING_SHORTCUTS = 4  # a caller's first are never replaced, so they can be borrowed
    SHORTCUTS_KEPT = 12
    OBJECT_BYTES = 256

cdef object MISS = object()
MISSED = MISS
cdef object NO_FLAGS = Status(0)
make_lasting(MISS)
make_lasting(NO_FLAGS)


cdef enum Expectation:
    ACCEPTED  # whatever converts to the input's type without an adapter that can fail
    OF_CLASS
    ARRAY
    NESTED


cdef struct Expected:
    Expectation kind
    PyObject *class_or_dtype
    int rank


@cython.final
cdef class Shortcut:
    """A plan, and the arguments that it can take as they are.

    Each entry of `expected` is None for any value of the input's type, a class, `(dtype, rank)` for an array, or a
    `NestedArgument`. `finish(outputs)` makes the result. Given `results`, which has each output's port or its
    `NestedResult`, that is the one output or a dict by `names`, unless one of them turns out to be a `Column`.
    """

    cdef ScalarPlan plan
    cdef Settings settings
    cdef Expected *expected
    cdef readonly tuple key
    cdef tuple names, results
    cdef Py_ssize_t argument_count, result_count
    cdef object finish
    cdef bint has_nested

    def __init__(
        self, ScalarPlan plan not None, Settings settings not None, tuple expected, tuple names, finish, tuple results
    ):
        self.results, self.argument_count, self.result_count = results, len(expected), len(results or ())
        self.plan, self.settings, self.key, self.finish = plan, settings, expected, finish
        # Without the GIL, no thread counts the references to an interned name.
        self.names = tuple([intern(str(name)) for name in names]) if FREE_THREADED else names
        ports = [(<NestedArgument>entry).port_count if type(entry) is NestedArgument else 1 for entry in expected]
        if sum(ports) != plan.input_count:
            raise SystemError("a shortcut does not fit its plan")
        self.expected = <Expected *>calloc(len(expected) + 1, sizeof(Expected))
        if self.expected == NULL:
            raise MemoryError
        for i, entry in enumerate(expected):
            if type(entry) is tuple:
                dtype, rank = entry
                self.expected[i] = Expected(ARRAY, <PyObject *>dtype, rank)
            elif type(entry) is NestedArgument:
                self.expected[i], self.has_nested = Expected(NESTED, <PyObject *>entry, 0), True
            elif entry is not None:
                self.expected[i] = Expected(OF_CLASS, <PyObject *>entry, 0)

    def __dealloc__(self):
        free(self.expected)

    cdef inline int fill(self, Machine *machine, PyObject **arguments, Store *store, bint reports) except -1:
        cdef Py_ssize_t i
        cdef const Port *port
        cdef const Port *following = self.plan.inputs
        cdef const Expected *expected
        cdef PyObject *descriptor
        cdef Value *value
        for i in range(self.argument_count):
            port, expected, given = following, &self.expected[i], <object>arguments[i]
            if expected.kind == NESTED:
                following += (<NestedArgument>expected.class_or_dtype).port_count
                if not (<NestedArgument>expected.class_or_dtype).fill(given, <char *>machine.slots, port, store):
                    return False
                continue
            following += 1
            value, descriptor = slot(<char *>machine.slots, port.data), port.descriptor
            if port.valid:
                slot(<char *>machine.slots, port.valid).payload.word = given is not None
                if given is None and expected.kind == ACCEPTED:
                    value.payload.wide.lo = value.payload.wide.hi = 0
                    continue
            if expected.kind == ACCEPTED:
                if not take_common(given, <Descriptor>descriptor, value):
                    if reports and (<Descriptor>descriptor).storage in (F32, F64, REGISTER):
                        # Rounding it would raise a flag.
                        if not unbox(given, <Descriptor>descriptor, value):
                            return False
                    elif not accept(given, <Descriptor>descriptor, value):
                        return False
                continue
            if expected.kind == OF_CLASS:
                if <PyObject *>Py_TYPE(given) != expected.class_or_dtype:
                    return False
            elif (
                type(given) is not cnp.ndarray
                or <PyObject *>cnp.PyArray_DESCR(given) != expected.class_or_dtype
                or cnp.PyArray_NDIM(given) != expected.rank
            ):
                return False
            if not unbox(given, <Descriptor>descriptor, value):
                return False
        return True

    cdef inline object read(self, Machine *machine, Py_ssize_t position):
        cdef PyObject *result = item_of(<PyObject *>self.results, position)
        if type(<object>result) is NestedResult:
            return (<NestedResult>result).make(<char *>machine.slots, self.plan.outputs)
        cdef Py_ssize_t port = <object>result
        output = self.plan.read(machine, port)
        cdef PyObject *descriptor = self.plan.outputs[port].descriptor
        is_json_text = type(output) is str and (<Descriptor>descriptor).storage == OBJECT
        if is_json_text and JsonString in (<Descriptor>descriptor).taken:
            return JsonString(output)
        return output

    cdef bint may_lack_room(self, Machine *machine) noexcept:
        """For the objects of a nested result, of which each has a byte or more in the cells. `finish` counts them."""
        cdef Py_ssize_t count = self.plan.output_count
        if count == self.result_count:
            return False
        count += self.plan.output_bytes(machine, 0, count)
        return count > machine.allowance.memory // OBJECT_BYTES

    cdef inline object attempt(self, PyObject **arguments, unsigned *flags, Run given):
        """Whoever asks for `flags` gets a dict even of one output."""
        cdef Machine machine
        cdef Store store
        cdef PyObject *settings = <PyObject *>self.settings
        cdef Py_ssize_t i
        cdef Allowance allowance = self.settings.allowance
        cdef Run run = start_run(self.settings) if given is None and self.plan.calls_host else given
        environment = tv_enter_ieee()
        cdef int failure = self.plan.open(&machine, &allowance if run is None else &run.allowance, <PyObject *>run)
        if self.has_nested:
            open_store(&store, machine.allowance, True)
        try:
            if failure or not self.fill(&machine, arguments, &store, flags != NULL):
                return MISS
            self.plan.complete(&machine, 0, <Settings>settings)
            if allowance.counts_memory:
                self.plan.require_room(&machine, 0, self.plan.output_count, <Settings>settings)
            if self.results is None or (allowance.counts_memory and self.may_lack_room(&machine)):
                if flags != NULL:
                    return MISS
                return self.finish([self.plan.read(&machine, i) for i in range(self.plan.output_count)])
            if flags == NULL and self.result_count == 1:
                output = self.read(&machine, 0)
                return self.finish([output]) if type(output) is Column else output
            outputs = {self.names[i]: self.read(&machine, i) for i in range(self.result_count)}
            if flags != NULL:
                flags[0] = machine.context.flags | (store.context.flags if self.has_nested else 0)
                return outputs
            for output in outputs.values():
                if type(output) is Column:
                    return self.finish(list(outputs.values()))
            return outputs
        finally:
            self.plan.close(&machine)
            if self.has_nested:
                close_store(&store)
            tv_leave_ieee(environment)


cdef int add_shortcut(list shortcuts, Shortcut shortcut) except -1:
    """The list ends in Nones, and keeps its length. If it is full, the oldest that need not last makes way."""
    cdef Py_ssize_t i
    for i in range(SHORTCUTS_KEPT):
        if shortcuts[i] is shortcut:
            return 0
        if shortcuts[i] is None:
            shortcuts[i] = shortcut
            return 0
    for i in range(LASTING_SHORTCUTS, SHORTCUTS_KEPT):
        shortcuts[i] = shortcuts[i + 1] if i + 1 < SHORTCUTS_KEPT else shortcut
    return 0


cdef class Caller:
    """Something to call with a value for each of `_names`. Calls that fit no shortcut go to `_call_slowly`."""

    cdef void *vectorcall
    cdef list shortcuts, reporting
    cdef long only_thread  # that has made or called it; 0 once there is another
    cdef public tuple _names
    cdef public tuple _absent  # names that a mapping of inputs must not have

    def __cinit__(self):
        self.vectorcall, self._names, self._absent = <void *>call_vector, (), ()
        self.shortcuts, self.reporting = [None] * SHORTCUTS_KEPT, [None] * SHORTCUTS_KEPT
        self.only_thread = PyThread_get_thread_ident()

    @cython.critical_section
    def _remember(self, Shortcut shortcut not None):
        if len(shortcut.key) == len(self._names):
            add_shortcut(self.shortcuts, shortcut)

    @cython.critical_section
    def _remember_for_runs(self, Shortcut shortcut not None):
        if shortcut.results is not None and not shortcut.plan.calls_host:
            add_shortcut(self.reporting, shortcut)

    cdef inline object attempt(self, PyObject **arguments, unsigned *flags=NULL, Run run=None):
        cdef PyObject *shortcuts = <PyObject *>self.shortcuts if flags == NULL else <PyObject *>self.reporting
        cdef PyObject *shortcut
        cdef Py_ssize_t i
        if FREE_THREADED and self.only_thread and self.only_thread != PyThread_get_thread_ident():
            self.only_thread = 0
            defer_counting(self)
        for i in range(SHORTCUTS_KEPT):
            if (shortcut := listed_at(shortcuts, i)) == <PyObject *>None:
                break
            if i >= LASTING_SHORTCUTS:
                held = (<list>shortcuts)[i]
                shortcut = <PyObject *>held
            result = (<Shortcut>shortcut).attempt(arguments, flags, run)
            if result is not MISS:
                return result
        return MISS

    cdef object attempt_named(self, dict inputs, unsigned *flags=NULL, Run run=None):
        cdef Py_ssize_t i
        cdef PyObject *found
        cdef PyObject *names = <PyObject *>self._names
        cdef tuple values = PyTuple_New(length_of(names))
        for i in range(length_of(names)):
            found = peek_member(<PyObject *>inputs, item_of(names, i))
            if found == NULL:
                return MISS
            PyTuple_SET_ITEM(values, i, <object>keep_peeked(found))
        for name in self._absent:
            if name in inputs:
                return MISS
        return self.attempt(PySequence_Fast_ITEMS(values), flags, run)

    cdef object attempt_run(self, inputs, PyTypeObject *result_class):
        """A `Result` for a dict of single values, or None."""
        cdef unsigned flags = 0
        if listed_at(<PyObject *>self.reporting, 0) == <PyObject *>None:
            return None
        if type(inputs) is not dict or (outputs := self.attempt_named(inputs, &flags)) is MISS:
            return None
        made = PyType_GenericAlloc(result_class, 0)
        made.outputs, made.status = outputs, Status(flags) if flags else NO_FLAGS
        return made

    def _attempt_in(self, Run run not None, inputs):
        """The result for a dict of inputs, or MISSED."""
        return self.attempt_named(inputs, NULL, run) if type(inputs) is dict else MISS

    def _attempt(self, list values not None):
        """The result for these values in order, or MISSED."""
        return self.attempt(PySequence_Fast_ITEMS(values)) if len(values) == len(self._names) else MISS

    def __call__(self, /, *args, **kwargs):
        return self._call_slowly(args, kwargs)


cdef object call_vector(Caller self, PyObject **arguments, size_t flags, PyObject *keywords):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flags), i
    if keywords == NULL and count == length_of(<PyObject *>self._names):
        result = self.attempt(arguments)
        if result is not MISS:
            return result
    cdef dict named = {}
    if keywords != NULL:
        for i, name in enumerate(<tuple>keywords):
            named[name] = <object>arguments[count + i]
        if count == 0 and len(named) == length_of(<PyObject *>self._names):
            result = self.attempt_named(named)
            if result is not MISS:
                return result
    return self._call_slowly(tuple([<object>arguments[i] for i in range(count)]), named)


def call_without_tuples(subclass):
    """Let Python call instances of a subclass of `Caller` by vectorcall, which it does not inherit everywhere."""
    cdef Caller probe = Caller.__new__(subclass)
    tv_use_vectorcall(<PyTypeObject *>subclass, <char *>&probe.vectorcall - <char *><PyObject *>probe)
    return subclass


@cython.final
cdef class QuickRun:
    """A method of a `Caller` that, given nothing but a dict, tries the shortcuts first.

    Entering a Python function with keyword-only parameters takes as long as a rule does.
    """

    cdef void *vectorcall
    cdef object method
    cdef type result_class
    cdef dict __dict__

    def __cinit__(self, method, type result_class not None):
        self.vectorcall, self.method, self.result_class = <void *>call_run, method, result_class
        tv_use_vectorcall(Py_TYPE(self), <char *>&self.vectorcall - <char *><PyObject *>self)
        tv_bind_like_a_function(Py_TYPE(self))

    def __get__(self, instance, owner):
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args, **kwargs):
        return self.method(*args, **kwargs)

    def __reduce__(self):
        return self.method.__qualname__


cdef object call_run(QuickRun self, PyObject **arguments, size_t flags, PyObject *keywords):
    cdef PyObject *caller = arguments[0] if keywords == NULL and PyVectorcall_NARGS(flags) == 2 else NULL
    if caller != NULL and isinstance(<object>caller, Caller):
        result = (<Caller>caller).attempt_run(<object>arguments[1], <PyTypeObject *>self.result_class)
        if result is not None:
            return result
    return PyObject_Vectorcall(self.method, arguments, flags, keywords)


def tries_shortcuts(type result_class not None):
    """A decorator for the method that makes a `result_class` of named inputs."""
    return lambda method: update_wrapper(QuickRun(method, result_class), method)


def attempt_cached(dict callers not None, key, inputs):
    """What `callers[key]` gives for a dict of inputs, if a shortcut fits; otherwise MISSED."""
    if type(inputs) is not dict:
        return MISS
    cdef PyObject *found = peek_member(<PyObject *>callers, <PyObject *>key)
    if found == NULL:
        return MISS
    cdef Caller caller = <Caller?>owned(found)
    return caller.attempt_named(inputs)


cdef class FusedCall:
    """A run of pointwise nodes as a host function. Once `plain` is set, plain arguments skip `call_slowly`.

    So do any columns of one axis for which `plans` has a plan. If they then fail, `recover` has the last word.
    """

    cdef readonly BlockPlan plain
    cdef readonly Reducers reducers
    cdef public bint needs_equal_shapes
    cdef public double fewest_split_rows  # unequal shapes that broadcast to fewer rows run plainly all the same
    cdef public list is_column
    cdef public dict plans  # by the arguments' states, the sinks, and the ways in which columns lie
    cdef public tuple sinks  # all of the group's; None if one axis of an argument may be that of a vec

    @cython.critical_section
    def offer_plain(self, BlockPlan plan not None, Reducers reducers):
        """The first stays, since another thread may be running it."""
        if self.plain is None:
            self.reducers = reducers
            self.plain = plan

    def __call__(self, Run run not None, list arguments not None):
        if self.plain is not None and run.out is None and run.failures is None and self.are_plain(arguments):
            try:
                if self.reducers is None:
                    return map_rows(self.plain, run, arguments, None, None)
                return reduce_rows(self.plain, self.reducers, run, arguments)
            except ShapesDiffer:
                pass
            except EvalError as error:
                return self.recover(run, arguments, error)
        elif self.plans and self.sinks is not None and run.failures is None and not run.allowance.counts_steps:
            states, ways, operands, outs = self.lay_out(run, arguments, self.group.outputs)
            if ways is not None and (made := self.plans.get((states, self.sinks, ways))) is not None:
                try:
                    return self.run_plan(run, made, self.sinks, operands, outs, None)
                except EvalError as error:
                    return self.recover(run, arguments, error)
        return self.call_slowly(run, arguments)

    cpdef tuple lay_out(self, Run run, list arguments, list outputs):
        """The states; the ways, or None unless the columns have one and the same axis; the operands; and `outs`."""
        cdef list states = [], operands = list(arguments), outs = None
        cdef bytes encodings
        for given, is_column in zip(arguments, self.is_column):
            is_masked = type(given) is Column and (<Column>given).nulls is not None
            states.append("masked" if is_masked else "none" if given is None else "plain")
            if is_masked and is_column:
                operands.append((<Column>given).nulls)
        if outputs and run.out and run.host_depth == 1:
            outs = [None if index is None else run.out[index] for index in outputs]
        if (encodings := encodings_in(operands, self.is_column)) is None:
            return tuple(states), None, operands, outs
        packs = tuple([isinstance(out, type) for out in outs or ()])
        return tuple(states), (encodings.rstrip(b"\0"), packs if True in packs else ()), operands, outs

    cpdef list run_plan(self, Run run, made, tuple sinks, list operands, list outs, Marks marks):
        cdef BlockPlan plan = made.plan
        if self.group.reduction is not None:
            return self.reduce(run, made, operands)
        if outs is not None:
            outs += [None] * (plan.output_count - len(outs))
        cdef list arrays = map_rows(plan, run, operands, outs, marks), results = []
        for sink, array, at, is_stacked in zip(sinks, arrays, made.masks, made.stacked):
            if is_stacked:
                array = self.stack(run, array, sink)
            elif at is not None:
                array = array.with_nulls(arrays[at]) if type(array) is Column else Column(array, arrays[at])
            results.append(array)
        return results

    cdef bint are_plain(self, list arguments) except -1:
        cdef Py_ssize_t i
        cdef bint is_even = True
        first = None
        for i in range(len(arguments)):
            given = arguments[i]
            if type(given) is not cnp.ndarray:
                if given is None or self.plain.is_column[i] or type(given) is Column:
                    return False
            elif self.needs_equal_shapes and self.plain.is_column[i]:
                if first is None:
                    first = given
                is_even &= cnp.PyArray_SAMESHAPE(first, given)
        return is_even or self.rows_of(arguments) < self.fewest_split_rows

    cdef double rows_of(self, list arguments) except -1:
        """A bound on the size of the columns' broadcast."""
        cdef Py_ssize_t i, longest, back = 0
        cdef double rows = 1
        cdef bint has_axis = True
        while has_axis:
            back, longest, has_axis = back + 1, 1, False
            for i in range(len(arguments)):
                given = arguments[i]
                if self.plain.is_column[i] and cnp.PyArray_NDIM(given) >= back:
                    longest, has_axis = max(longest, cnp.PyArray_DIM(given, cnp.PyArray_NDIM(given) - back)), True
            rows *= longest
        return rows
