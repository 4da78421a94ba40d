# The scalar loop: a flat array of instructions over a flat stack of slots.

from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, intptr_t

from tyval._core.kernels.abi cimport Context
from tyval._core.runs.allowance cimport Allowance
from tyval._core.values.arena cimport Arena
from tyval._core.runs.run cimport Promotable, Settings
from tyval._core.values.value cimport Value


# An operand is a constant's address, or a slot's offset in its frame plus one.
cdef struct Instruction:
    int32_t opcode
    int32_t target  # the result's offset in the frame, or how many instructions to jump
    intptr_t first
    intptr_t second
    void *extra


# Where a value enters or leaves a plan. `valid` is the operand that says it is not None, or 0.
cdef struct Port:
    intptr_t data
    intptr_t valid
    PyObject *descriptor


cdef enum:
    LOCAL_SLOTS = 48


cdef struct Machine:
    Context context
    Arena arena
    Value *slots
    Py_ssize_t capacity
    Value *first_stack  # which is not the machine's to free
    Py_ssize_t first_capacity
    Py_ssize_t common  # how many slots lie below `slots`, for the inputs that several plans share
    int64_t fuel  # steps until the next poll
    int64_t ration  # steps between polls
    int64_t drawn
    int poll_failure  # why native code was told to stop
    Allowance *allowance
    PyObject *run  # borrowed
    PyObject *plan  # borrowed
    PyObject *failures  # the record of this execution's failed rows, or NULL
    bint runs_in_parts  # whoever runs it raises for those rows, after the last part
    int (*poll)(void *watcher, Context *context) noexcept nogil
    void *watcher
    const Instruction *stopped_at
    char *stopped_frame
    Value local[LOCAL_SLOTS]


# Gives the fuel that is left; or GAVE_UP, having written no slot, for the interpreter to run the plan again.
ctypedef int64_t (*NativeCode)(Value *slots, Machine *machine, int64_t fuel, int64_t depth) noexcept nogil


cdef class ScalarPlan(Promotable):
    cdef NativeCode native
    cdef int64_t native_depth
    cdef Instruction *code
    cdef Value *constants
    cdef Port *inputs
    cdef Port *outputs
    cdef Py_ssize_t constant_count, input_count, output_count
    cdef Py_ssize_t frame_slots  # enough for any function
    cdef readonly bint holds_references, calls_host, has_loops
    cdef bint has_calls
    cdef dict sites
    cdef list kept
    cdef object explain, first_failure

    cdef intptr_t operand(self, Py_ssize_t position) noexcept
    cdef Port *make_ports(self, list ports) except NULL
    cdef void refill(self, Machine *machine) noexcept nogil
    cdef int open(self, Machine *machine, Allowance *allowance, PyObject *run) noexcept nogil
    cdef void close(self, Machine *machine) noexcept nogil
    cdef int execute_natively(self, Machine *machine) noexcept nogil
    cdef int execute(self, Machine *machine, Py_ssize_t entry) noexcept nogil
    cdef int write(self, Machine *machine, Py_ssize_t position, object given) except -1
    cdef Py_ssize_t output_bytes(self, Machine *machine, Py_ssize_t first, Py_ssize_t count) noexcept
    cdef int require_room(self, Machine *machine, Py_ssize_t first, Py_ssize_t count, Settings settings) except -1
    cdef object read(self, Machine *machine, Py_ssize_t position)
    cdef list read_site(self, char *frame, ports)
    cdef object evidence(self, Machine *machine, int failure, Settings settings)
    cdef object error(self, Machine *machine, int failure, Settings settings)
    cdef int complete(self, Machine *machine, Py_ssize_t entry, Settings settings) except -1


cdef int write_port(char *frame, const Port *port, object given) except -1
cdef int reserve(Machine *machine, Py_ssize_t slots) noexcept nogil
cdef void shrink_stack(Machine *machine) noexcept nogil


cdef inline Value *slot(char *frame, intptr_t operand) noexcept nogil:
    return <Value *>(operand + ((<intptr_t>frame - 1) & -(operand & 1)))
