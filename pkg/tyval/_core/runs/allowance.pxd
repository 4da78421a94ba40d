# What the limits still allow one call. Its threads draw on it atomically, and only where a limit is set.

from libc.stdint cimport int64_t, uint32_t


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


cdef enum:
    # Work is estimated in nanoseconds. The first millisecond is free, so a small limit counts only calls and turns.
    WORK_IN_STEP = 250
    FREE_STEPS = 4000


cdef struct Allowance:
    int64_t steps
    int64_t free_steps
    int64_t depth
    int64_t memory
    int64_t kept  # memory whose release nobody sees, and which therefore counts until the call ends
    bint counts_steps, counts_memory


cdef inline bint draw_work(Allowance *allowance, double work) noexcept nogil:
    """Whether the steps last for this much more."""
    if not allowance.counts_steps:
        return True
    cdef int64_t steps = <int64_t>min(work / <double>WORK_IN_STEP, 2.0 ** 52)
    steps -= min(max(atomic_add(&allowance.free_steps, -steps), 0), steps)
    return atomic_add(&allowance.steps, -steps) >= steps


cdef inline bint claim(Allowance *allowance, int64_t size) noexcept nogil:
    if not allowance.counts_memory or atomic_add(&allowance.memory, -size) >= size:
        return True
    atomic_add(&allowance.memory, size)
    return False


cdef inline void refund(Allowance *allowance, int64_t size) noexcept nogil:
    if allowance.counts_memory:
        atomic_add(&allowance.memory, size)


cdef inline bint claim_for_good(Allowance *allowance, int64_t size) noexcept nogil:
    if not claim(allowance, size):
        return False
    if allowance.counts_memory:
        atomic_add(&allowance.kept, size)
    return True
