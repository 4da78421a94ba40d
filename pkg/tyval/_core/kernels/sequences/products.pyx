"""The driver for matrix products of bytes, and for those with an explicit accumulator, which grows in index order."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport (
    TV_FAIL_OVERFLOW, TV_INEXACT, TV_OK, TV_OVERFLOW, TV_UNDERFLOW, Bound, Context, tv_f64, tv_i128,
)
from tyval._core.runs.allowance cimport atomic_add, atomic_or, atomic_read, atomic_write
from tyval._core.kernels.dispatch cimport Routine
from tyval._core.runs.pool cimport run_together, thread_limit
from tyval._core.runs.run cimport Run, check_signals, take_exception, tv_enter_ieee, tv_leave_ieee

cnp.import_array()

cdef extern from "numbers/products.h":
    enum:
        ROWS "TV_PIECE_ROWS"
        COLUMNS "TV_PIECE_COLUMNS"
        DEPTH "TV_PIECE_DEPTH"
        BYTE_ROWS "TV_BYTE_PIECE_ROWS"
        BYTE_DEPTH "TV_BYTE_PIECE_DEPTH"

    ctypedef struct Piece "tv_piece":
        Py_ssize_t rows, columns, left_row, left_term, right_term, right_column, out_row
        bint is_first

cdef extern from "<fenv.h>" nogil:
    enum:
        FE_ALL_EXCEPT
        FE_INEXACT
        FE_OVERFLOW
        FE_UNDERFLOW
    int feclearexcept(int)
    int fetestexcept(int)

cdef extern from * nogil:
    bint product_overflows "__builtin_mul_overflow"(tv_i128, tv_i128, tv_i128 *)
    bint sum_overflows "__builtin_add_overflow"(tv_i128, tv_i128, tv_i128 *)

cdef enum:
    MAX_RANK = 64
    PIECES_BETWEEN_SIGNALS = 256
    STEPS_FOR_A_THREAD = 1 << 21

ctypedef fused Held:
    tv_f64
    tv_i128

cdef struct Job:
    Bound routine
    bint is_step
    char *left
    char *right
    char *out
    int batch_rank
    Py_ssize_t size, depth, piece_rows, piece_depth, row_parts, column_parts
    Py_ssize_t batch[MAX_RANK]
    Py_ssize_t left_batch[MAX_RANK]
    Py_ssize_t right_batch[MAX_RANK]
    Piece whole
    int64_t parts, next_part, stops
    uint32_t flags
    Context caller

cdef struct Range:
    tv_i128 low, high, saturates


cdef int integer_step(
    size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
) noexcept nogil:
    """`total + a * b`, kept within a range of at most 64 bits. All are held as i128."""
    cdef Range bounds
    cdef tv_i128 a, b, total
    cdef size_t i
    cdef bint is_huge
    memcpy(&bounds, params, sizeof(Range))
    for i in range(n):
        a, b = (<const tv_i128 *>operands[1])[i], (<const tv_i128 *>operands[2])[i]
        is_huge = product_overflows(a, b, &total) or sum_overflows(total, (<const tv_i128 *>operands[0])[i], &total)
        if is_huge or not bounds.low <= total <= bounds.high:
            if not bounds.saturates:
                return TV_FAIL_OVERFLOW
            total = bounds.low if (a < 0) != (b < 0) else bounds.high
        (<tv_i128 *>out)[i] = total
    return TV_OK


INTEGER_STEP = <size_t>integer_step


cdef int step_through(
    const Bound *step, Py_ssize_t depth, Held *out, const char *left, const char *right, const Piece *piece,
    Context *context,
) noexcept nogil:
    """What a product kernel does, through a kernel for one step. Short rows share a call."""
    cdef Held totals[2][COLUMNS]
    cdef Held factors[2][COLUMNS]
    cdef const void *operands[3]
    cdef const char *terms
    cdef Held factor
    cdef Py_ssize_t width = piece.columns, first = 0, count, i, j, k
    cdef int failure
    operands[1], operands[2] = &factors[0][0], &factors[1][0]
    while first < piece.rows:
        count = min(COLUMNS // width, piece.rows - first)
        for i in range(count):
            memcpy(&totals[0][i * width], <char *>out + (first + i) * piece.out_row, width * sizeof(Held))
        for k in range(depth):
            terms = right + k * piece.right_term
            for i in range(count):
                factor = (<const Held *>(left + (first + i) * piece.left_row + k * piece.left_term))[0]
                for j in range(width):
                    factors[0][i * width + j] = factor
                    factors[1][i * width + j] = (<const Held *>(terms + j * piece.right_column))[0]
            operands[0] = &totals[k & 1][0]
            failure = step.kernel(count * width, &totals[~k & 1][0], operands, NULL, step.params, context)
            if failure:
                return failure
        for i in range(count):
            memcpy(<char *>out + (first + i) * piece.out_row, &totals[depth & 1][i * width], width * sizeof(Held))
        first += count
    return TV_OK


cdef void watch(void *shared) noexcept nogil:
    cdef Job *job = <Job *>shared
    if job.caller.exception == NULL and check_signals(&job.caller):
        atomic_write(&job.stops, True)


cdef void work(void *shared, bint is_caller) noexcept nogil:
    cdef Job *job = <Job *>shared
    cdef Piece piece = job.whole
    cdef Context context
    cdef const void *operands[2]
    cdef Py_ssize_t part, row, column, matrix, done, depth, pieces = 0
    cdef int axis, failure
    cdef char *left
    cdef char *right
    cdef char *out
    memset(&context, 0, sizeof(Context))
    environment = tv_enter_ieee()
    feclearexcept(FE_ALL_EXCEPT)
    while not atomic_read(&job.stops):
        part = atomic_add(&job.next_part, 1)
        if part >= job.parts:
            break
        column, part = part % job.column_parts * COLUMNS, part // job.column_parts
        row, matrix = part % job.row_parts * job.piece_rows, part // job.row_parts
        piece.rows = min(job.piece_rows, job.whole.rows - row)
        piece.columns = min(COLUMNS, job.whole.columns - column)
        out = job.out + (matrix * job.whole.rows + row) * piece.out_row + column * job.size
        left, right = job.left + row * piece.left_row, job.right + column * piece.right_column
        for axis in reversed(range(job.batch_rank)):
            left += matrix % job.batch[axis] * job.left_batch[axis]
            right += matrix % job.batch[axis] * job.right_batch[axis]
            matrix //= job.batch[axis]
        done = 0
        while done < job.depth and not atomic_read(&job.stops):
            depth, piece.is_first = min(job.piece_depth, job.depth - done), done == 0
            if not job.is_step:
                operands[0], operands[1] = left, right
                failure = job.routine.kernel(depth, out, operands, NULL, &piece, &context)
            elif job.size == sizeof(tv_f64):
                failure = step_through(&job.routine, depth, <tv_f64 *>out, left, right, &piece, &context)
            else:
                failure = step_through(&job.routine, depth, <tv_i128 *>out, left, right, &piece, &context)
            if failure:
                atomic_write(&job.stops, True)
            left, right, done = left + depth * piece.left_term, right + depth * piece.right_term, done + depth
            pieces += PIECES_BETWEEN_SIGNALS // 8 if job.is_step else 1
            if is_caller and pieces % PIECES_BETWEEN_SIGNALS == 0:
                # A signal's handler may do arithmetic of its own.
                context.flags |= 0 if job.is_step else hardware_flags()
                watch(job)
                feclearexcept(FE_ALL_EXCEPT)
    atomic_or(&job.flags, context.flags if job.is_step else context.flags | hardware_flags())
    tv_leave_ieee(environment)


cdef uint32_t hardware_flags() noexcept nogil:
    cdef int found = fetestexcept(FE_ALL_EXCEPT)
    return (
        (TV_INEXACT if found & FE_INEXACT else 0)
        | (TV_OVERFLOW if found & FE_OVERFLOW else 0)
        | (TV_UNDERFLOW if found & FE_UNDERFLOW else 0)
    )


def multiply_in_order(
    Routine routine not None, bint is_step, Run run not None,
    cnp.ndarray left not None, cnp.ndarray right not None, cnp.ndarray out not None,
):
    """Add `left @ right` to the C-contiguous `out`. The three are aligned, with the same batch axes.

    They have one dtype, but that bytes have 32-bit totals, which replace what `out` holds.
    `routine` is a product kernel or, with `is_step`, gives `total + a * b` in f64 or i128.
    Returns whether every step succeeded.
    """
    cdef Job job
    cdef int axis, rank = out.ndim - 2
    cdef bint has_bytes = left.itemsize == 1
    cdef double effort = 32 if is_step else 0.25 if has_bytes else 1
    cdef double steps = effort * cnp.PyArray_SIZE(out) * left.shape[rank + 1]
    if steps == 0:
        return True
    memset(&job, 0, sizeof(Job))
    job.routine, job.is_step, job.batch_rank = routine.bound, is_step, rank
    job.left, job.right, job.out = cnp.PyArray_BYTES(left), cnp.PyArray_BYTES(right), cnp.PyArray_BYTES(out)
    job.size, job.depth = out.itemsize, left.shape[rank + 1]
    job.whole = Piece(
        out.shape[rank], out.shape[rank + 1], left.strides[rank], left.strides[rank + 1],
        right.strides[rank], right.strides[rank + 1], out.shape[rank + 1] * job.size, True,
    )
    job.piece_rows = <int>BYTE_ROWS if has_bytes else <int>ROWS
    job.piece_depth = <int>BYTE_DEPTH if has_bytes else <int>DEPTH
    job.row_parts = (job.whole.rows - 1) // job.piece_rows + 1
    job.column_parts = (job.whole.columns - 1) // COLUMNS + 1
    job.parts = job.row_parts * job.column_parts
    for axis in range(rank):
        job.batch[axis], job.left_batch[axis] = out.shape[axis], left.strides[axis]
        job.right_batch[axis] = right.strides[axis]
        job.parts *= out.shape[axis]
    with nogil:
        run_together(work, watch, &job, <int>min(thread_limit() - 1, job.parts - 1, steps / STEPS_FOR_A_THREAD))
    if job.caller.exception != NULL:
        raise take_exception(&job.caller)
    run.flags |= job.flags
    return not job.stops
