"""Calls from other compiled code: the functions behind `include/tyval_api.h`, and SciPy's callback."""

cimport cython
from cpython.exc cimport PyErr_Occurred, PyErr_SetObject
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.math cimport NAN
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from tyval._core.kernels.abi cimport TV_FAIL_VALUE, TV_OK, Context
from tyval._core.runs.allowance cimport Allowance
from tyval._core.runs.run cimport Run, Settings, start_run, take_exception, tv_enter_ieee, tv_leave_ieee
from tyval._core.loops.scalar cimport Machine, Port, ScalarPlan, slot
from tyval._core.values.value cimport BOOL, Descriptor, Value

from tyval._base.errors import EvalError, TypeMismatch, shorten


cdef extern from "tyval_api.h" nogil:
    enum:
        TV_API_VERSION

    ctypedef struct tv_function

    ctypedef struct tv_api_table:
        int version
        tv_function *(*open)(PyObject *, const char *) except NULL
        int (*call)(const tv_function *, const void *const *, void *const *, uint32_t *, int) noexcept nogil
        int (*needs_gil)(const tv_function *) noexcept nogil
        void (*close)(tv_function *) noexcept nogil


# What a `tv_function` is.
cdef struct Handle:
    const tv_api_table *table
    PyObject *function


# Where the values of one call lie. With `row` set, the inputs are its doubles.
cdef struct Call:
    const void *const *inputs
    const double *row
    void *const *outputs
    uint32_t flags
    bint raises


@cython.final
cdef class Function:
    """A plan whose inputs and outputs are all numbers or bools."""

    cdef Handle handle
    cdef ScalarPlan plan
    cdef Settings settings
    cdef tuple output_names

    def __init__(self, ScalarPlan plan not None, Settings settings not None, tuple output_names not None):
        self.plan, self.settings, self.output_names = plan, settings, output_names
        self.handle = Handle(&table, <PyObject *>self)

    def for_scipy(self):
        """The capsules of the callback and of its data."""
        data = PyCapsule_New(<void *>self, NULL, drop_function_capsule)
        Py_INCREF(self)
        return PyCapsule_New(<void *>integrand, "double (int, double *, void *)", NULL), data

    cdef int call(self, Call *call) noexcept nogil:
        return self.call_with_gil(call) if self.plan.holds_references else self.execute(call, NULL)

    cdef int call_with_gil(self, Call *call) noexcept with gil:
        cdef Run run
        if PyErr_Occurred() != NULL:
            return -1
        try:
            run = start_run(self.settings)
        except MemoryError as error:
            return set_error(error) if call.raises else -1
        return self.execute(call, <PyObject *>run)

    cdef int execute(self, Call *call, PyObject *run) noexcept nogil:
        cdef Machine machine
        cdef Allowance allowance = self.settings.allowance
        cdef Py_ssize_t i, missing = -1
        cdef const Port *port
        environment = tv_enter_ieee()
        cdef int failure = self.plan.open(&machine, &allowance if run == NULL else &(<Run>run).allowance, run)
        if not call.raises:
            machine.poll = ignore_signals
        if not failure:
            for i in range(self.plan.input_count):
                write(&machine, &self.plan.inputs[i], call.inputs[i] if call.row == NULL else call.row + i)
            failure = self.plan.execute(&machine, 0)
        for i in range(0 if failure else self.plan.output_count):
            port = &self.plan.outputs[i]
            if port.valid and not (<uint8_t *>slot(<char *>machine.slots, port.valid))[0]:
                failure, missing = TV_FAIL_VALUE, i
                break
        if not failure:
            call.flags = machine.context.flags
            for i in range(self.plan.output_count):
                port = &self.plan.outputs[i]
                copy(call.outputs[i], slot(<char *>machine.slots, port.data), (<Descriptor>port.descriptor).size)
        # Closing may run Python code, which must not find an exception set.
        cdef PyObject *error = NULL
        if failure and (call.raises or machine.context.exception != NULL):
            error = self.explain(&machine, failure, missing)
        self.plan.close(&machine)
        tv_leave_ieee(environment)
        if error != NULL:
            hand_over(error, call.raises)
        return -1 if failure else 0

    cdef PyObject *explain(self, Machine *machine, int failure, Py_ssize_t missing) noexcept with gil:
        """A new reference to the exception; or NULL if an earlier one is still set, which is the one to report."""
        if PyErr_Occurred() != NULL:
            take_exception(&machine.context)
            return NULL
        try:
            if missing < 0:
                error = self.plan.error(machine, failure, self.settings)
            else:
                error = EvalError(f"{self.output_names[missing]} is None, which C cannot take; use default_or")
        except BaseException as other:
            error = other
        Py_INCREF(error)
        return <PyObject *>error


cdef inline void copy(void *target, const void *source, int size) noexcept nogil:
    if size == 8:
        memcpy(target, source, 8)
    else:
        memcpy(target, source, size)


cdef inline void write(Machine *machine, const Port *port, const void *given) noexcept nogil:
    cdef Value *value = slot(<char *>machine.slots, port.data)
    value.payload.wide.lo = value.payload.wide.hi = 0
    copy(value, given, (<Descriptor>port.descriptor).size)
    if (<Descriptor>port.descriptor).storage == BOOL:
        value.payload.word = value.payload.word != 0


cdef int ignore_signals(void *watcher, Context *context) noexcept nogil:
    return TV_OK


cdef int set_error(object error) noexcept:
    PyErr_SetObject(type(error), error)
    return -1


cdef void hand_over(PyObject *error, bint raises) noexcept with gil:
    if raises:
        set_error(<object>error)
    Py_XDECREF(error)


cdef double integrand(int count, double *row, void *function) noexcept nogil:
    """SciPy has no way to hear of a failure. The exception stays set, and Python reports it when SciPy returns."""
    cdef double result = NAN
    cdef void *output = &result
    cdef Call call = Call(NULL, row, &output, 0, True)
    if count == (<Function>function).plan.input_count:
        (<Function>function).call(&call)
    else:
        refuse_count(count, (<Function>function).plan.input_count)
    return result


cdef void refuse_count(int count, Py_ssize_t wanted) noexcept with gil:
    if PyErr_Occurred() == NULL:
        try:
            error = TypeMismatch(f"the program has {wanted} input{'s' * (wanted != 1)}, and SciPy passes {count}")
        except BaseException as other:
            error = other
        set_error(error)


cdef void drop_function_capsule(object capsule) noexcept:
    Py_XDECREF(<PyObject *>PyCapsule_GetPointer(capsule, NULL))


cdef tv_function *open_function(PyObject *program, const char *signature) except NULL:
    if not hasattr(<object>program, "_for_compiled_caller"):
        raise TypeError(f"tv_open takes a Program, not {shorten(<object>program)}")
    cdef Function function = (<object>program)._for_compiled_caller(signature.decode())
    Py_INCREF(function)
    return <tv_function *>&function.handle


cdef int call_function(
    const tv_function *function, const void *const *inputs, void *const *outputs, uint32_t *flags, int raises
) noexcept nogil:
    cdef Call call = Call(inputs, NULL, outputs, 0, raises)
    cdef int failure = (<Function>(<Handle *>function).function).call(&call)
    if flags != NULL:
        flags[0] |= call.flags
    return failure


cdef int needs_gil(const tv_function *function) noexcept nogil:
    return (<Function>(<Handle *>function).function).plan.holds_references


cdef void close_function(tv_function *function) noexcept with gil:
    Py_XDECREF((<Handle *>function).function)


cdef tv_api_table table = tv_api_table(TV_API_VERSION, open_function, call_function, needs_gil, close_function)
API = PyCapsule_New(&table, "tyval._core.foreign.API", NULL)
