# What lasts for one call of a program, across all its plans and threads.

from libc.stdint cimport uint32_t, uint64_t

from tyval._core.kernels.abi cimport Context
from tyval._core.runs.allowance cimport Allowance


cdef extern from "environment.h" nogil:
    uint64_t tv_enter_ieee()
    void tv_leave_ieee(uint64_t saved)


cdef class Settings:
    cdef Allowance allowance
    cdef readonly object limits, payload, engine


# A plan that can ask for native code once it has run long enough.
cdef class Promotable:
    cdef public object promote
    cdef public double patience
    cdef int charge(self, double nanoseconds) except -1


cdef class Run:
    cdef Allowance allowance
    cdef readonly Settings settings
    cdef public uint32_t flags
    cdef public list out
    cdef public object failures
    cdef public object effort
    cdef public dict member_tables
    cdef public dict shared
    cdef readonly list notes
    cdef Py_ssize_t noted_bytes
    cdef object allocator
    cdef readonly int host_depth
    cdef void *machine  # the one that is calling the host

    cdef void renew(self) noexcept
    cpdef int spend(self, double work) except -1


cdef Run start_run(Settings settings)

# Lets other Python threads and signal handlers run. Returns TV_OK, or TV_FAIL_RAISED if a handler raised.
cdef int check_signals(Context *context) noexcept with gil

# Takes the exception out of a context.
cdef object take_exception(Context *context)
