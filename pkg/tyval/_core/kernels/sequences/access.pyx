"""Kernels whose operands are tensors or Python objects, and the driver for running totals."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_CLEAR
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from tyval._core.columns.column cimport Column
from tyval._core.kernels.abi cimport TV_FAIL_INDEX, TV_OK, Context, Ref
from tyval._core.values.arena cimport claim_objects, keep, raised, spend
from tyval._core.kernels.dispatch cimport Routine
from tyval._core.runs.run cimport Run, check_signals, take_exception, tv_enter_ieee, tv_leave_ieee
from tyval._core.values.value cimport BOOL, OBJECT, STR, Descriptor, Value, accept, unbox

cnp.import_array()

cdef extern from "numpy/arrayobject.h" nogil:
    ctypedef struct Array "PyArrayObject":
        pass
    char *data_of "PyArray_BYTES"(Array *)
    int rank_of "PyArray_NDIM"(Array *)
    Py_ssize_t length_of "PyArray_DIM"(Array *, int axis)
    Py_ssize_t stride_of "PyArray_STRIDE"(Array *, int axis)

cdef extern from * nogil:
    bint __builtin_add_overflow(int64_t, int64_t, int64_t *)

cdef enum:
    STEPS_BETWEEN_SIGNALS = 1 << 20
    SMALL_TEXT = 64

cdef PyObject *COLUMN = <PyObject *>Column

ctypedef const void *const *Operands

ctypedef fused Word:
    uint32_t
    uint64_t


cdef inline Array *tensor_at(Operands operands, size_t row) noexcept nogil:
    """A tensor is an ndarray, or a `Column` over one."""
    cdef PyObject *tensor = <PyObject *>(<const Ref *>operands[0])[row].data
    return <Array *>(<PyObject *>(<Column>tensor).array if <PyObject *>tensor.ob_type == COLUMN else tensor)


cdef inline char *address_in(Array *tensor, Operands operands, size_t row) noexcept nogil:
    """The element that the operands after the first index, or NULL."""
    cdef char *address = data_of(tensor)
    cdef int axis
    cdef int64_t index
    for axis in range(rank_of(tensor)):
        index = (<const int64_t *>operands[1 + axis])[row]
        index += length_of(tensor, axis) if index < 0 else 0
        if <size_t>index >= <size_t>length_of(tensor, axis):
            return NULL
        address += index * stride_of(tensor, axis)
    return address


cdef bint is_one_vector(Operands operands, size_t n) noexcept nogil:
    cdef const Ref *tensors = <const Ref *>operands[0]
    cdef size_t row, differences = 0
    for row in range(n):
        differences |= <size_t>tensors[row].data ^ <size_t>tensors[0].data
    return differences == 0 and rank_of(tensor_at(operands, 0)) == 1


cdef int gather(Word *out, Operands operands, size_t n) noexcept nogil:
    cdef Array *tensor = tensor_at(operands, 0)
    cdef const char *data = data_of(tensor)
    cdef const int64_t *indices = <const int64_t *>operands[1]
    cdef int64_t length = length_of(tensor, 0), stride = stride_of(tensor, 0), index
    cdef size_t row = 0, k
    cdef uint64_t signs = 0
    for k in range(n):
        signs |= <uint64_t>indices[k] | (<uint64_t>length - 1 - <uint64_t>indices[k])
    # Where all count from the start and are in range, the rows need no tests.
    while not signs >> 63 and row + 4 <= n:
        for k in range(4):
            memcpy(out + row + k, data + indices[row + k] * stride, sizeof(Word))
        row += 4
    for row in range(row, n):
        index = indices[row] + (length if indices[row] < 0 else 0)
        if <size_t>index >= <size_t>length:
            return TV_FAIL_INDEX
        memcpy(out + row, data + index * stride, sizeof(Word))
    return TV_OK


cdef int element(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    cdef int size = (<Descriptor>params).size
    cdef bint is_bool = (<Descriptor>params).storage == BOOL
    cdef size_t row
    cdef char *address
    if n > 1 and live == NULL and (size == 4 or size == 8) and is_one_vector(operands, n):
        return gather(<uint64_t *>out, operands, n) if size == 8 else gather(<uint32_t *>out, operands, n)
    for row in range(n):
        if live != NULL and not live[row]:
            memset(<char *>out + row * size, 0, size)
            continue
        address = address_in(tensor_at(operands, row), operands, row)
        if address == NULL:
            return TV_FAIL_INDEX
        if size == 8:
            memcpy(<char *>out + row * 8, address, 8)
        elif size == 4:
            memcpy(<char *>out + row * 4, address, 4)
        elif size == 1:
            (<char *>out)[row] = address[0] != 0 if is_bool else address[0]
        else:
            memcpy(<char *>out + row * size, address, size)
    return TV_OK


cdef int lend(Value *value, void *out, int size, Context *context) noexcept:
    """Copy a payload out, and leave what it refers to in the arena's care."""
    memcpy(out, &value.payload, size)
    cdef int failure = TV_OK if value.owner == NULL else keep(context, <object>value.owner)
    Py_CLEAR(value.owner)
    return failure


cdef int heap_element(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept with gil:
    cdef Value value
    cdef size_t row
    cdef char *address
    cdef int failure = TV_OK
    memset(out, 0, n * sizeof(Ref))
    value.owner = NULL
    try:
        for row in range(n):
            if live != NULL and not live[row]:
                continue
            address = address_in(tensor_at(operands, row), operands, row)
            if address == NULL:
                return TV_FAIL_INDEX
            item = cnp.PyArray_GETITEM(<cnp.ndarray><PyObject *>tensor_at(operands, row), address)
            if unbox(item, <Descriptor>params, &value):
                failure = lend(&value, <Ref *>out + row, sizeof(Ref), context)
                if (<Descriptor>params).storage == STR:
                    # NumPy made the text anew.
                    length = value.payload.ref.size
                    failure = failure or spend(context, 2.0 * length)
                    failure = failure or claim_objects(context, length * (length > SMALL_TEXT))
                if failure:
                    break
    except BaseException as exception:
        return raised(context, exception)
    return failure


cdef int element_present(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept with gil:
    cdef size_t row
    cdef char *address
    try:
        for row in range(n):
            (<uint8_t *>out)[row] = True
            if live == NULL or live[row]:
                tensor = <object><PyObject *>(<const Ref *>operands[0])[row].data
                mask = tensor.mask if type(tensor) is Column else None
                if mask is not None:
                    address = address_in(<Array *><PyObject *>mask, operands, row)
                    (<uint8_t *>out)[row] = address == NULL or not address[0]
    except BaseException as exception:
        return raised(context, exception)
    return TV_OK


cdef int size(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """The length of the axis in `params`, or of all of them for -1."""
    cdef int wanted = (<const signed char *>params)[0], axis
    cdef size_t row
    cdef int64_t total
    for row in range(n):
        total = 1
        if live == NULL or live[row]:
            for axis in range(rank_of(tensor_at(operands, row))):
                total *= length_of(tensor_at(operands, row), axis) if wanted < 0 or wanted == axis else 1
        (<int64_t *>out)[row] = total
    return TV_OK


cdef int store(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """tensor[index] = value, for the one row of a loop that is filling a new tensor."""
    memcpy(address_in(tensor_at(operands, 0), operands, 0), operands[2], (<Descriptor>params).size)
    return TV_OK


cdef int from_host(
    size_t n, void *out, Operands operands, const uint8_t *live, const void *params, Context *context
) noexcept with gil:
    """The boundary adapter for Python objects. `params` is the descriptor, and `adapt(object) -> (value, flags)`."""
    cdef Descriptor descriptor = (<tuple>params)[0]
    cdef Value value
    cdef size_t row
    cdef int failure = TV_OK
    cdef bint is_taken
    memset(out, 0, n * descriptor.size)
    value.owner = NULL
    try:
        for row in range(n):
            if live != NULL and not live[row]:
                continue
            given = <object><PyObject *>(<const Ref *>operands[0])[row].data
            # Unlike `accept`, `unbox` never rounds, so it raises no flags; but it takes any object as an object.
            if descriptor.storage == OBJECT:
                is_taken = accept(given, descriptor, &value)
            else:
                is_taken = unbox(given, descriptor, &value)
            if not is_taken:
                given, flags = (<tuple>params)[1](given)
                context.flags |= <unsigned>flags
                if not unbox(given, descriptor, &value):
                    raise SystemError(f"an adapter gave no {descriptor.type}")
            failure = failure or lend(&value, <char *>out + row * descriptor.size, descriptor.size, context)
    except BaseException as exception:
        return raised(context, exception)
    return failure


KERNELS = {
    "element": <size_t>element, "heap_element": <size_t>heap_element, "element_present": <size_t>element_present,
    "size": <size_t>size, "store": <size_t>store, "from_host": <size_t>from_host,
}


ctypedef fused Summed:
    float
    double
    int64_t


cdef bint add_up(Summed *sums, const Summed *terms, Py_ssize_t length) noexcept nogil:
    cdef Summed total = sums[0]
    cdef Py_ssize_t k
    for k in range(length):
        if Summed is int64_t:
            if __builtin_add_overflow(total, terms[k], &total):
                return False
        else:
            total += terms[k]
        sums[k + 1] = total
    return True


def running_sums(cnp.ndarray states not None, cnp.ndarray terms not None):
    """`accumulate` for a plain addition that keeps every state, where `inner` is 1 and the terms are contiguous.

    Returns False if the type is not one of the commonest, or a total overflows.
    """
    cdef Py_ssize_t length = terms.shape[1], outer, outers = terms.shape[0]
    cdef int type_number = cnp.PyArray_TYPE(terms)
    cdef char *sums = cnp.PyArray_BYTES(states)
    cdef const char *given = cnp.PyArray_BYTES(terms)
    cdef bint is_done = cnp.PyArray_ISCARRAY_RO(terms) and terms.dtype == states.dtype
    with nogil:
        environment = tv_enter_ieee()
        for outer in range(outers if is_done else 0):
            if type_number == cnp.NPY_FLOAT64:
                add_up(<double *>sums + outer * (length + 1), <const double *>given + outer * length, length)
            elif type_number == cnp.NPY_FLOAT32:
                add_up(<float *>sums + outer * (length + 1), <const float *>given + outer * length, length)
            else:
                is_done = is_done and type_number == cnp.NPY_INT64 and add_up(
                    <int64_t *>sums + outer * (length + 1), <const int64_t *>given + outer * length, length
                )
        tv_leave_ieee(environment)
    return is_done


def accumulate(Routine step not None, Run run not None, cnp.ndarray states not None, list terms not None):
    """Fold `state = step(*terms[:, k, :])` over the middle axis of arrays of shape (outer, length, inner).

    The term that is None stands for the state; the others are contiguous on their last axis. `states` is
    C-contiguous, with the starting states first on its middle axis. If that axis is longer than `length` it gets
    every state; otherwise it has two places, and the last state is at `length % 2`.
    Returns None, or the (outer, k) at which the step failed.
    """
    cdef const void *operands[3]
    cdef Array *arrays[3]
    cdef Context context
    cdef Py_ssize_t outer = 0, k = 0, length = 0, work = 0
    cdef Py_ssize_t outers = states.shape[0], places = states.shape[1], inner = states.shape[2]
    cdef Py_ssize_t width = inner * states.itemsize
    cdef int count = min(len(terms), 3), i, failure = TV_OK
    cdef char *state
    cdef char *following
    cdef char *base = cnp.PyArray_BYTES(states)
    for i in range(count):
        term = terms[i]
        arrays[i] = NULL if term is None else <Array *><PyObject *><cnp.ndarray?>term
        length = length if term is None else term.shape[1]
    context.flags, context.exception, context.arena = 0, NULL, NULL
    with nogil:
        environment = tv_enter_ieee()
        for outer in range(outers):
            state = base + outer * places * width
            for k in range(length):
                following = state + width if places > length or k % 2 == 0 else state - width
                for i in range(count):
                    operands[i] = state if arrays[i] == NULL else (
                        data_of(arrays[i]) + outer * stride_of(arrays[i], 0) + k * stride_of(arrays[i], 1)
                    )
                failure = step.bound.kernel(inner, following, operands, NULL, step.bound.params, &context)
                state, work = following, work + inner + 8
                if work > STEPS_BETWEEN_SIGNALS and not failure:
                    failure, work = check_signals(&context), 0
                if failure:
                    break
            if failure:
                break
        tv_leave_ieee(environment)
    if context.exception != NULL:
        raise take_exception(&context)
    run.flags |= context.flags
    return (outer, k) if failure else None
