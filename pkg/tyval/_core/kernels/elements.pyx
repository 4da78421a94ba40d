"""The parameters and the failures of the kernels for text, bytes, JSON and vecs."""

from libc.string cimport memset

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_VALUE
from tyval._core.values.arena cimport raised, spend
from tyval._core.kernels.dispatch cimport Routine, find_reducer, format_of


cdef enum:
    EXCEPTION_WORK = 1000


cdef class Refusal(Exception):
    cdef int failure
    cdef const char *detail


cdef int refuse(int failure, const char *detail) except -1:
    cdef Refusal refusal = Refusal()
    refusal.failure = failure
    refusal.detail = detail
    raise refusal


cdef int failure_of(object error, Context *context) noexcept:
    # If this takes the last step, the next payment finds out.
    spend(context, EXCEPTION_WORK)
    if isinstance(error, Refusal):
        return fail(context, (<Refusal>error).failure, (<Refusal>error).detail)
    if isinstance(error, UnicodeEncodeError):
        return fail(context, TV_FAIL_VALUE, "the text has a lone surrogate")
    if isinstance(error, MemoryError):
        return TV_FAIL_MEMORY
    return raised(context, error)


def pack_options(*, source=None, target=None, Routine cast=None, reducer=None, to_odd=False, refuse_fraction=False):
    """The bytes of an `Options`. The caller keeps `cast` alive."""
    cdef Options options
    memset(&options, 0, sizeof(Options))
    if source is not None:
        options.source = format_of(source)
    if target is not None:
        options.target = format_of(target)
    if cast is not None:
        options.cast = cast.bound
    if reducer is not None:
        options.reducer = find_reducer(reducer)
    options.to_odd = to_odd
    options.refuse_fraction = refuse_fraction
    return (<char *>&options)[:sizeof(Options)]
