"""Casts and totals of vecs, whose elements may be unaligned. The rest is done by the kernels for lists."""

from libc.stdint cimport INT64_MAX, INT64_MIN
from libc.string cimport memcpy

from tyval._core.kernels.abi cimport (
    TV_FAIL_MEMORY, TV_FAIL_OVERFLOW, TV_OK, TV_POLICY_RAISE, TV_POLICY_WRAP, Context, Ref, tv_i8,
    tv_i16, tv_i32, tv_i64, tv_i128, tv_u16, tv_u64, tv_u128,
)
from tyval._core.kernels.elements cimport Options, bad_value, new_value

cdef enum:
    RUN = 1024  # elements at a time; a power of two, so that a run is a subtree of a sum
    GROUP = 16  # a loop of constant length is vectorised at any level of optimisation

ctypedef fused real:
    float
    double

# The exact sum high * 2**64 + low.
cdef struct Total:
    tv_i128 high
    tv_u128 low

cdef const char *UNEQUAL_LENGTHS = "the vecs have different lengths"


cdef inline tv_i64 integer_at(const char *data, Py_ssize_t index, Py_ssize_t size) noexcept nogil:
    cdef tv_i16 two = 0
    cdef tv_i32 four = 0
    cdef tv_i64 eight = 0
    if size == 1:
        return <tv_i8>data[index]
    if size == 2:
        memcpy(&two, data + 2 * index, 2)
        return two
    if size == 4:
        memcpy(&four, data + 4 * index, 4)
        return four
    memcpy(&eight, data + 8 * index, 8)
    return eight


cdef inline const void *aligned(const char *data, Py_ssize_t count, Py_ssize_t size, void *spare) noexcept nogil:
    return memcpy(spare, data, count * size) if <size_t>data & (size - 1) else <void *>data


cdef inline bint vec_contains_vec_f16(Ref vec, tv_u16 wanted) noexcept nogil:
    cdef tv_u16 magnitude = wanted & 0x7fff, infinity = 0x7c00, compared = 0xffff if magnitude else 0x7fff
    cdef Py_ssize_t i
    for i in range(vec.size if magnitude <= infinity else 0):
        if (<tv_u16>integer_at(vec.data, i, 2) ^ wanted) & compared == 0:
            return True
    return False


cdef int cast_vec(Ref vec, Ref *result, const Options *options, Context *context) noexcept nogil:
    cdef tv_u64[RUN] spare
    cdef Py_ssize_t start = 0, count, size = options.source.size
    cdef const void *operand
    cdef char *out = new_value(context, result, vec.size, options.target.size)
    cdef int failure = TV_FAIL_MEMORY if out == NULL else TV_OK
    while start < vec.size and not failure:
        count = min(vec.size - start, RUN)
        operand = aligned(vec.data + start * size, count, size, spare)
        failure = options.cast.kernel(
            count, out + start * options.target.size, &operand, NULL, options.cast.params, context
        )
        start += count
    return failure


# Integer totals

cdef inline void add_to(Total *total, tv_i128 term) noexcept nogil:
    total.high += term >> 64
    total.low += <tv_u64>term


cdef inline int finish(Total total, tv_i64 *result, int policy) noexcept nogil:
    cdef tv_i128 high = total.high + <tv_i128>(total.low >> 64)
    result[0] = <tv_i64>total.low
    if policy == TV_POLICY_WRAP or high == result[0] >> 63:
        return TV_OK
    result[0] = INT64_MIN if high < 0 else INT64_MAX
    return TV_FAIL_OVERFLOW if policy == TV_POLICY_RAISE else TV_OK


cdef inline tv_i128 exact_sum(Ref vec, Py_ssize_t size) noexcept nogil:
    cdef tv_i128 total = 0
    cdef tv_i64 group
    cdef Py_ssize_t start = 0, i
    while size < 8 and start + GROUP <= vec.size:
        group = 0
        for i in range(GROUP):
            group += integer_at(vec.data + start * size, i, size)
        total += group
        start += GROUP
    for i in range(start, vec.size):
        total += integer_at(vec.data, i, size)
    return total


cdef inline int vec_sum_integer(Ref vec, tv_i64 *result, Py_ssize_t size, int policy) noexcept nogil:
    cdef Total total = Total(0, 0)
    add_to(&total, exact_sum(vec, size))
    return finish(total, result, policy)


cdef inline double vec_mean_integer(Ref vec, Py_ssize_t size) noexcept nogil:
    return <double>exact_sum(vec, size) / <double>vec.size


cdef inline int vec_dot_integer(
    Ref left, Ref right, tv_i64 *result, Py_ssize_t size, int policy, Context *context
) noexcept nogil:
    if left.size != right.size:
        return bad_value(context, UNEQUAL_LENGTHS)
    cdef Total total = Total(0, 0)
    cdef tv_i64 group
    cdef Py_ssize_t start = 0, i
    while size <= 2 and start + GROUP <= left.size:
        group = 0
        for i in range(GROUP):
            group += integer_at(left.data + start * size, i, size) * integer_at(right.data + start * size, i, size)
        add_to(&total, group)
        start += GROUP
    for i in range(start, left.size):
        add_to(&total, <tv_i128>integer_at(left.data, i, size) * integer_at(right.data, i, size))
    return finish(total, result, policy)


# Float totals

cdef inline const real *load_run(
    const char *data, Py_ssize_t count, Py_ssize_t size, real *spare, const Options *options, Context *context
) noexcept nogil:
    """A run of elements, aligned and in the type that they are summed in."""
    cdef tv_u16[RUN] halves
    cdef const void *operand
    if size == sizeof(real):
        return <const real *>aligned(data, count, size, spare)
    operand = aligned(data, count, size, halves)
    options.cast.kernel(count, spare, &operand, NULL, options.cast.params, context)
    return spare


cdef inline void multiply(real *products, const real *left, const real *right, Py_ssize_t count) noexcept nogil:
    cdef real[GROUP] group
    cdef Py_ssize_t start = 0, i
    while start + GROUP <= count:
        for i in range(GROUP):
            group[i] = left[start + i] * right[start + i]
        memcpy(products + start, group, sizeof(group))
        start += GROUP
    for i in range(start, count):
        products[i] = left[i] * right[i]


cdef void sum_tree(
    Ref vec, const char *factors, real *result, Py_ssize_t size, const Options *options, Context *context
) noexcept nogil:
    """The sum of the elements, each times its factor unless those are NULL, in the order of every reduction."""
    cdef real[RUN] terms, spare
    cdef real[64] subtrees
    cdef const real *run
    cdef const real *factor_run
    cdef Py_ssize_t start = 0, count, runs, depth = 0
    subtrees[0] = 0
    while start < vec.size:
        count = min(vec.size - start, RUN)
        run = load_run(vec.data + start * size, count, size, &terms[0], options, context)
        if factors != NULL:
            factor_run = load_run(factors + start * size, count, size, &spare[0], options, context)
            multiply[real](terms, run, factor_run, count)
            run = terms
        options.reducer.fold(1, count, &subtrees[depth], run)
        # Subtrees of equal size merge as the bits of a counter carry; after the last run, all of them do.
        runs = start // RUN
        start += count
        while depth and (runs & 1 or start == vec.size):
            depth -= 1
            subtrees[depth] += subtrees[depth + 1]
            runs >>= 1
        depth += 1
    result[0] = subtrees[0]


cdef inline int vec_sum_float(
    Ref vec, real *result, Py_ssize_t size, const Options *options, Context *context
) noexcept nogil:
    sum_tree(vec, NULL, result, size, options, context)
    return TV_OK


cdef inline int vec_mean_float(
    Ref vec, real *result, Py_ssize_t size, const Options *options, Context *context
) noexcept nogil:
    sum_tree(vec, NULL, result, size, options, context)
    result[0] /= <real>vec.size
    return TV_OK


cdef inline int vec_dot_float(
    Ref left, Ref right, real *result, Py_ssize_t size, const Options *options, Context *context
) noexcept nogil:
    if left.size != right.size:
        return bad_value(context, UNEQUAL_LENGTHS)
    sum_tree(left, right.data, result, size, options, context)
    return TV_OK


include "vecs_loops.pxi"
