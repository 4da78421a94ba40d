"""Parameters that a kernel gets only when it runs, because the operands that they are made from are no constants."""

from cpython.object cimport PyObject
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport TV_OK, Bound, Context, Ref
from tyval._core.kernels.dispatch cimport Routine
from tyval._core.kernels.elements cimport failure_of, pay
from tyval._core.values.arena cimport keep
from tyval._core.values.value cimport Descriptor, Value, box


cdef extern from "Python.h" nogil:
    bint is_bytes "PyBytes_CheckExact"(PyObject *)
    const char *bytes_of "PyBytes_AS_STRING"(PyObject *)

cdef enum:
    MOST_OPERANDS = 8


cdef struct Inner:
    Bound routine
    int arity, result_size
    int sizes[MOST_OPERANDS]


cdef class Payer:
    cdef Context *context

    def __call__(self, double work):
        pay(self.context, work)


cdef int run_binder(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept with gil:
    cdef Ref *results = <Ref *>out
    cdef Descriptor descriptor
    cdef Value value
    cdef size_t row
    cdef Payer payer
    cdef int at, failure
    memset(out, 0, n * sizeof(Ref))
    value.owner = NULL
    try:
        make, descriptors = <tuple>params
        payer = Payer.__new__(Payer)
        payer.context = context
        for row in range(n):
            if live != NULL and not live[row]:
                continue
            values = []
            for at, descriptor in enumerate(descriptors):
                memcpy(&value.payload, <const char *>operands[at] + row * descriptor.size, descriptor.size)
                values.append(box(&value, descriptor))
            made = make(payer, *values)
            failure = keep(context, made)
            if failure:
                return failure
            results[row].data = <const char *><PyObject *>made
    except BaseException as error:
        return failure_of(error, context)
    return TV_OK


cdef int run_taking_parameters(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """Calls the kernel once for each run of rows that share their parameters."""
    cdef const Inner *inner = <const Inner *>params
    cdef const Ref *made = <const Ref *>operands[inner.arity]
    cdef const void *shifted[MOST_OPERANDS]
    cdef const char *current
    cdef const uint8_t *own_live = NULL
    cdef size_t start = 0, stop
    cdef int at, failure
    while start < n:
        if live != NULL and not live[start]:
            memset(<char *>out + start * inner.result_size, 0, inner.result_size)
            start += 1
            continue
        current, stop = made[start].data, start + 1
        while stop < n and (made[stop].data == current or (live != NULL and not live[stop])):
            stop += 1
        for at in range(inner.arity):
            shifted[at] = <const char *>operands[at] + start * inner.sizes[at]
        if live != NULL:
            own_live = live + start
        failure = inner.routine.kernel(
            stop - start, <char *>out + start * inner.result_size, shifted, own_live,
            bytes_of(<PyObject *>current) if is_bytes(<PyObject *>current) else current, context,
        )
        if failure:
            return failure
        start = stop
    return TV_OK


def binder(make, tuple descriptors not None):
    """The routine that gives a reference to `make(pay, *operands)`, which is a `Routine`'s `params`."""
    return Routine("bind", <size_t>run_binder, (make, descriptors), is_binder=True)


def taking_parameters(Routine routine not None, list sizes not None, int result_size):
    """`routine`, with one more operand: what a binder gave."""
    cdef Inner inner
    if len(sizes) > MOST_OPERANDS:
        raise SystemError("a kernel with a binder has too many operands")
    memset(&inner, 0, sizeof(Inner))
    inner.routine, inner.arity, inner.result_size = routine.bound, len(sizes), result_size
    for at, size in enumerate(sizes):
        inner.sizes[at] = size
    return Routine(
        routine.name, <size_t>run_taking_parameters, (<char *>&inner)[:sizeof(Inner)], needs_gil=routine.needs_gil,
        keeps=routine, instance=routine.instance,
    )
