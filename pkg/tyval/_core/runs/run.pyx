"""The state of one call of a program."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF
from libc.stdint cimport INT64_MAX

from tyval._core.kernels.abi cimport TV_OK
from tyval._core.runs.allowance cimport FREE_STEPS, claim_for_good, draw_work
from tyval._core.values.arena cimport raised
from tyval._core.values.sharing cimport FREE_THREADED

from tyval._base.limits import exceeded


cdef extern from *:
    """
    /* The C library allocates this, perhaps next to a plan that other threads read. */
    static _Thread_local struct { char before[128]; double time; char after[128]; } tv_uncharged;
    """
    double uncharged "tv_uncharged.time"

cdef enum:
    LEAST_CHARGE = 20_000


@cython.final
cdef class Settings:
    """What every call of a program starts from."""

    def __init__(self, limits, payload=None, engine="auto", *, free_steps=FREE_STEPS):
        self.limits, self.payload, self.engine = limits, payload, engine
        self.allowance.steps = limits.steps or INT64_MAX
        self.allowance.depth = limits.call_depth
        self.allowance.memory = limits.memory or INT64_MAX
        self.allowance.free_steps = free_steps
        self.allowance.counts_steps, self.allowance.counts_memory = limits.steps is not None, limits.memory is not None


cdef class Promotable:
    """`promote(plan)` is called once, when the plan's runs have taken `patience` nanoseconds."""

    cdef int charge(self, double nanoseconds) except -1:
        global uncharged
        if FREE_THREADED and self.patience > 10 * LEAST_CHARGE:
            # Threads that wrote to the plan on every call would wait for one another. Each saves up short runs,
            # and the plan that completes the sum pays it, which is fair on average.
            uncharged += nanoseconds
            if uncharged < LEAST_CHARGE:
                return 0
            nanoseconds, uncharged = uncharged, 0
        if self.promote is None:
            return 0
        self.patience -= nanoseconds
        if self.patience < 0:
            with cython.critical_section(self):
                promote, self.promote = self.promote, None
            if promote is not None:
                promote(self)
        return 0


@cython.final
@cython.no_gc_clear
@cython.freelist(8)
cdef class Run:
    """One call: the flags so far, what the limits still allow, and what the caller asked for.

    `out` is None, or has an array or None for each output. `effort` is what lowering may still do for this call.
    During a host call, `failures` is the calling plan's record of failed rows, which the host may start.
    In a run of several rules, `shared` has what one of them has worked out for the others.
    Given a list for `notes`, a plan that takes notes adds them to it.
    """

    def __init__(self, Settings settings not None, list notes=None):
        self.settings, self.allowance, self.notes = settings, settings.allowance, notes

    def __dealloc__(self):
        # Without the GIL, an object that another thread made may go long after its last reference.
        if self.allocator is not None:
            self.allocator.close()

    cdef void renew(self) noexcept:
        """Start another call. What the last one still holds goes on counting."""
        cdef Py_ssize_t memory = self.allowance.memory + self.allowance.kept
        self.allowance, self.effort, self.member_tables = self.settings.allowance, None, None
        self.allowance.memory = memory

    cpdef int spend(self, double work) except -1:
        """Count work, in estimated nanoseconds, against the limit on steps."""
        if not draw_work(&self.allowance, work):
            raise exceeded(self.settings.limits, "steps")
        return 0

    def hold(self, size):
        """Count memory that NumPy's allocator does not see, until the call ends."""
        if not claim_for_good(&self.allowance, min(size, 2**62)):
            raise exceeded(self.settings.limits, "memory")

    @property
    def steps_taken(self):
        cdef Allowance start = self.settings.allowance
        return start.steps - max(self.allowance.steps, 0) + start.free_steps - max(self.allowance.free_steps, 0)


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
