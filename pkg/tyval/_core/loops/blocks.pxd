# The block loop: a flat array of kernel calls over cache-sized registers.

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from tyval._core.kernels.abi cimport Bound, Context
from tyval._core.values.arena cimport Arena
from tyval._core.columns.column cimport Buffers
from tyval._core.columns.transfer cimport MAX_RANK, Track, Space
from tyval._core.runs.run cimport Promotable, Run
from tyval._core.loops.scalar cimport Machine, ScalarPlan
from tyval._core.values.value cimport Descriptor, Value


cdef enum StepKind:
    KERNEL
    LOAD_BITS  # an input of bools, packed
    LOAD_ROWS  # an input, for the rows that an arm runs on
    SAME_VIEWS  # whether an input of Arrow's views equals another, or one text
    ARM
    BY_ENTRY  # of a dictionary
    BY_CODE  # the same for a column of small integers, each of which is its own entry


cdef struct Step:
    Bound bound
    int target
    int live  # the register of the mask, or -1
    int arity
    const int *operands
    StepKind kind
    int span  # how many of the following steps are its own
    int reads  # for an arm, how many registers it takes in; for work by entry, how many it gives
    int memo
    float share  # of the rows, up to which an arm compacts them
    bint can_fail, gives_references, gives_bits


cdef struct Output:
    int source  # the register that holds it after the steps
    int home  # a register for it alone; where the two are one, the steps can write straight into the result
    bint is_packed  # the source is its own, and holds bits
    bint is_inverted  # and they are negated, as Arrow's nulls are


# Registers are numbered: the inputs, the constants, then the rest.
cdef class BlockPlan(Promotable):
    cdef public BlockPlan successor  # runs in this plan's place
    cdef void *memory
    cdef Step *steps
    cdef Output *outputs
    cdef Value *constants
    cdef int *sizes  # bytes a row; 0 for an input that is not loaded, or a scalar that is not repeated
    cdef bint *is_column
    cdef bint *is_deferred  # an input that steps load for themselves
    cdef int memo_count
    cdef int step_count, uniform_steps, input_count, constant_count, output_count, register_count, widest
    cdef Py_ssize_t row_bytes
    cdef readonly Py_ssize_t rows
    cdef double cost, block_work, row_work
    cdef bint needs_gil, row_by_row, can_fail, gives_objects, gives_bits
    cdef list input_types, output_types, routines
    cdef ScalarPlan scalar
    cdef object make_scalar

    cpdef ScalarPlan scalar_plan(self)


cdef class Marks:
    cdef readonly bint skips, keeps_flags
    cdef public object failed, flags
    cdef public list errors


# The rows that steps run on: a block, or those of it that take an arm.
cdef struct Rows:
    Py_ssize_t start, whole  # the block's first row, and how many it has
    Py_ssize_t count
    const uint16_t *picked  # where each is in the block; NULL if they are the block
    uint8_t *trusted  # false where a step failed, and set only once one has; NULL if a failure is that of all
    Py_ssize_t doubted, most_doubted


cdef extern from "tables/entries.h":
    enum:
        TV_FEWEST_ITEMS

    ctypedef struct EntryTable "tv_entry_table":
        char *items
        int64_t last, lone
        int item_size, code_size
        bint gives_bits


# What one thread knows of a dictionary's entries.
cdef struct Memo:
    const Buffers *entries
    EntryTable *tables
    Py_ssize_t size, unknown, done_at_once
    uint8_t troubles  # the union of their states
    bint is_current


# What one thread holds during a job.
cdef struct Lane:
    Context context
    Arena arena
    Arena lasting  # for what is made from entries
    Memo *memos
    PyObject *bound  # keeps what the binders among the uniform steps made, or NULL
    char **registers
    char **buffers  # each register's own memory
    char **results
    char **destinations  # for each output, where the next block should be written if it can be; or NULL
    const void **operands
    uint8_t *trusted
    uint8_t *narrowed
    uint64_t have_failed  # a bit for each step, by its position modulo 64
    char *spare
    Machine *machine
    PyObject *job
    int64_t unit
    uint32_t uniform_flags
    uint32_t sure_flags  # those of the blocks before this one
    int errors_kept
    bint is_caller, uniform_failed


cdef class Job:
    cdef BlockPlan plan
    cdef Run run
    cdef void *memory
    cdef Track *columns  # the inputs, then the outputs
    cdef Py_ssize_t *full_strides  # for each column, over `shape`
    cdef Value *scalars
    cdef list arrays
    cdef int rank, column_count
    cdef Py_ssize_t shape[MAX_RANK]
    cdef Py_ssize_t size, rows, spare_bytes, block_bytes
    cdef Space space
    cdef bint is_reordered
    cdef Marks marks
    cdef uint8_t *failed  # a mark for each row, when failures are skipped
    cdef uint8_t *row_flags  # when flags are kept by row
    cdef bint has_dead_rows  # some rows were marked from the start
    cdef int64_t end  # the rows from this one on need not run
    cdef int64_t units, grain, next_unit
    cdef int64_t last_unit  # units after this one need not run
    cdef double row_cost, unit_cost
    cdef uint32_t flags
    cdef list errors  # (row, EvalError)
    cdef object fatal  # an exception that belongs to no row, and ends the job
    cdef int64_t passed_limit  # or the failure code of a limit that does

    cdef int bind(self, BlockPlan plan, Run run, list arguments) except -1
    cdef void lay_out(self, int position, cnp.ndarray array, int rank) noexcept
    cdef void arrange(self, const int *order) noexcept
    cdef int dominant_column(self) noexcept
    cdef void order_by_strides(self, int *order, int column) noexcept
    cdef object allocate(self, Descriptor descriptor, int rank, const Py_ssize_t *shape, const int *order)
    cdef double work_of_rows(self) noexcept
    cdef int perform(self) except -1
    cdef int conclude(self) except -1
    cdef int abandon(self, Lane *lane, int failure) noexcept nogil

    # Leaves the outputs for these rows in `lane.results`. Not 0 if the job has failed there.
    cdef int evaluate(self, Lane *lane, Py_ssize_t start, Py_ssize_t count) noexcept nogil

    # What each kind of job does with one unit of its work.
    cdef int work(self, Lane *lane, int64_t unit) noexcept nogil


cdef list map_rows(BlockPlan plan, Run run, list arguments, list outs, Marks marks)
cdef int find_first_failure(BlockPlan plan, Run run, list arguments) except -1
