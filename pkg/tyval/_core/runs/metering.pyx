"""The kernels through which a plan pays for its work. Only plans with a limit on steps have them."""

from libc.math cimport fabs, ilogb, isfinite
from libc.stdint cimport uint8_t
from libc.string cimport memset

from tyval._core.kernels.abi cimport Bound, Context, Ref
from tyval._core.values.arena cimport spend
from tyval._core.kernels.dispatch cimport Routine

cdef enum:
    MOST_OPERANDS = 3
    BIT_WORK = 3

ctypedef fused Real:
    float
    double


# The work for each byte or element of each operand and of the result; 0 for what has no length.
cdef struct Rates:
    Bound routine
    double operands[MOST_OPERANDS]
    double result


cdef struct Remainder:
    Bound routine
    bint is_double


cdef double total_length(size_t n, const void *column, const uint8_t *live) noexcept nogil:
    cdef double total = 0
    cdef size_t row
    for row in range(n):
        if live == NULL or live[row]:
            total += (<const Ref *>column)[row].size
    return total


cdef int run_metered(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef const Rates *rates = <const Rates *>params
    cdef double work = 0
    cdef int i
    for i in range(MOST_OPERANDS):
        if rates.operands[i]:
            work += rates.operands[i] * total_length(n, operands[i], live)
    cdef int failure = spend(context, work)
    failure = failure or rates.routine.kernel(n, out, operands, live, rates.routine.params, context)
    return failure if failure or not rates.result else spend(context, rates.result * total_length(n, out, live))


cdef double division_work(size_t n, const Real *x, const Real *y) noexcept nogil:
    """A quotient too long for the vector path is worked out a bit at a time, in dead rows too."""
    cdef double total = 0
    cdef size_t row
    for row in range(n):
        if fabs(x[row]) >= fabs(y[row]) * 2.0 ** 22 and y[row] != 0 and isfinite(x[row]) and isfinite(y[row]):
            total += BIT_WORK * (ilogb(x[row]) - ilogb(y[row]))
    return total


cdef int run_remainder(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef const Remainder *call = <const Remainder *>params
    cdef double work
    if call.is_double:
        work = division_work(n, <const double *>operands[0], <const double *>operands[1])
    else:
        work = division_work(n, <const float *>operands[0], <const float *>operands[1])
    return spend(context, work) or call.routine.kernel(n, out, operands, live, call.routine.params, context)


cdef int run_toll(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    memset(out, 0, n)
    return spend(context, (<const double *>operands[0])[0])


def metered(Routine routine not None, operand_rates, double result_rate):
    """A routine that pays by the length of its operands before it runs, and by that of its result afterwards."""
    cdef Rates rates
    memset(&rates, 0, sizeof(Rates))
    rates.routine, rates.result = routine.bound, result_rate
    for i, rate in enumerate(operand_rates[:MOST_OPERANDS]):
        rates.operands[i] = rate
    params = (<char *>&rates)[:sizeof(Rates)]
    return Routine(
        routine.name, <size_t>run_metered, params, needs_gil=routine.needs_gil, keeps=routine,
        instance=routine.instance, is_binder=routine.is_binder,
    )


def metered_remainder(Routine routine not None, bint is_double):
    """A routine for `fmod`, `%` or `//` on floats that pays by the length of the quotients."""
    cdef Remainder call = Remainder(routine.bound, is_double)
    params = (<char *>&call)[:sizeof(Remainder)]
    return Routine(routine.name, <size_t>run_remainder, params, keeps=routine, instance=routine.instance)


# Pays the work that its operand, an f64, states. Only the scalar loop runs it.
TOLL = Routine("toll", <size_t>run_toll)
