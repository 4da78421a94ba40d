"""The state of one call of a program."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport Py_DECREF
from libc.stdint cimport INT64_MAX

from tyval._core.abi cimport TV_OK
from tyval._core.arena cimport raised


@cython.final
cdef class Settings:
    """What every call of a program starts from."""

    def __init__(self, limits, payload=None, engine="auto"):
        self.limits, self.payload, self.engine = limits, payload, engine
        self.allowance.steps = limits.steps or INT64_MAX
        self.allowance.depth = limits.call_depth
        self.allowance.memory = limits.memory or PY_SSIZE_T_MAX


cdef class Promotable:
    """`promote(plan)` is called once, when the plan's runs have taken `patience` nanoseconds."""

    cdef int charge(self, double nanoseconds) except -1:
        self.patience -= nanoseconds
        if self.patience < 0 and self.promote is not None:
            promote, self.promote = self.promote, None
            promote(self)
        return 0


@cython.final
@cython.no_gc_clear
@cython.freelist(8)
cdef class Run:
    """One call: the flags so far, what the limits still allow, and what the caller asked for.

    `out` is None, or has an array or None for each output. With `skips_failures`, failing rows are marked in
    `failed`, and the first few errors kept in `errors`.
    """

    def __init__(self, Settings settings not None):
        self.settings, self.allowance = settings, settings.allowance


cdef Run start_run(Settings settings):
    cdef Run run = Run.__new__(Run)
    run.settings, run.allowance = settings, settings.allowance
    return run


cdef int check_signals(Context *context) noexcept with gil:
    # Dropping the GIL for a moment gives waiting threads their turn.
    with nogil:
        pass
    try:
        PyErr_CheckSignals()
    except BaseException as interruption:
        return raised(context, interruption)
    return TV_OK


cdef object take_exception(Context *context):
    if context.exception == NULL:
        return None
    exception = <object>context.exception
    Py_DECREF(exception)
    context.exception = NULL
    return exception


@cython.final
cdef class ieee_defaults:
    """A context in which Python's own float arithmetic rounds to nearest and keeps subnormals."""

    cdef uint64_t saved

    def __enter__(self):
        self.saved = tv_enter_ieee()

    def __exit__(self, *exception):
        tv_leave_ieee(self.saved)
