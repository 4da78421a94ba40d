# What lasts for one call of a program, across all its plans and threads.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from tyval._core.abi cimport Context


cdef extern from "environment.h" nogil:
    uint64_t tv_enter_ieee()
    void tv_leave_ieee(uint64_t saved)


cdef extern from * nogil:
    """
    #define tv_atomic_add(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED)
    #define tv_atomic_read(counter) __atomic_load_n(counter, __ATOMIC_RELAXED)
    #define tv_atomic_write(counter, value) __atomic_store_n(counter, value, __ATOMIC_RELAXED)
    #define tv_atomic_or(bits, more) __atomic_fetch_or(bits, more, __ATOMIC_RELAXED)
    """
    int64_t atomic_add "tv_atomic_add"(int64_t *counter, int64_t amount)  # gives the count before
    int64_t atomic_read "tv_atomic_read"(int64_t *counter)
    void atomic_write "tv_atomic_write"(int64_t *counter, int64_t value)
    void atomic_or "tv_atomic_or"(uint32_t *bits, uint32_t more)


cdef struct Allowance:
    int64_t steps  # what is left; threads draw on it atomically
    int64_t depth
    Py_ssize_t memory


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
    cdef public bint skips_failures
    cdef public object failed
    cdef public list errors


cdef Run start_run(Settings settings)

# Lets other Python threads and signal handlers run. Returns TV_OK, or TV_FAIL_RAISED if a handler raised.
cdef int check_signals(Context *context) noexcept with gil

# Takes the exception out of a context.
cdef object take_exception(Context *context)
