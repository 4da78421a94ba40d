# What kernels allocate lives in an arena until the end of the block, so a block counts no references.

from cpython.object cimport PyObject

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Context
from tyval._core.runs.allowance cimport WORK_IN_STEP, Allowance, claim, claim_for_good, draw_work
from tyval._core.values.long_texts cimport LongTexts


cdef struct Arena:
    char *cursor
    char *end
    void *chunks  # the newest first; each starts with a pointer to the one before
    Py_ssize_t total
    Py_ssize_t limit  # on `total`, apart from the allowance
    PyObject *kept  # a list, or NULL
    Allowance *allowance
    double work  # not yet drawn from the allowance
    Py_ssize_t object_bytes  # of the Python objects that kernels made
    bint lends_objects  # they may outlive the block
    LongTexts texts


cdef char *allocate_chunk(Arena *arena, Py_ssize_t size) noexcept nogil
cdef char *allocate_for_c(Context *context, Py_ssize_t size) noexcept nogil

# Keeps `value` alive as long as the arena's memory. Returns TV_OK or a failure.
cdef int keep(Context *context, object value) noexcept

# Stores a Python exception for the caller to raise. Returns TV_FAIL_RAISED.
cdef int raised(Context *context, object exception) noexcept

# Makes all the memory free for the next block. Takes the GIL if objects were kept.
cdef void recycle(Arena *arena) noexcept nogil
cdef void release(Arena *arena) noexcept nogil


cdef inline void open_context(Context *context, Arena *arena, Allowance *allowance) noexcept nogil:
    context.flags = 0
    context.detail = NULL
    context.exception = NULL
    context.arena, context.allocate = arena, allocate_for_c
    arena.cursor = arena.end = arena.chunks = NULL
    arena.total = arena.object_bytes = 0
    arena.limit = <Py_ssize_t>1 << 60
    arena.kept = NULL
    arena.allowance, arena.work, arena.lends_objects = allowance, 0, True
    arena.texts.entries, arena.texts.count, arena.texts.admits = NULL, 0, False


cdef inline Allowance *allowance_of(Context *context) noexcept nogil:
    return (<Arena *>context.arena).allowance


cdef inline int spend(Context *context, double work) noexcept nogil:
    """Count work, in estimated nanoseconds, against the limit on steps."""
    cdef Arena *arena = <Arena *>context.arena
    if not arena.allowance.counts_steps:
        return TV_OK
    arena.work += work
    if arena.work < 16 * WORK_IN_STEP:
        return TV_OK
    work, arena.work = arena.work, 0
    return TV_OK if draw_work(arena.allowance, work) else TV_FAIL_STEPS


cdef inline int claim_objects(Context *context, Py_ssize_t size) noexcept nogil:
    """Count the Python objects that a kernel is about to make."""
    cdef Arena *arena = <Arena *>context.arena
    if arena.lends_objects:
        return TV_OK if claim_for_good(arena.allowance, size) else TV_FAIL_MEMORY
    if not claim(arena.allowance, size):
        return TV_FAIL_MEMORY
    arena.object_bytes += size
    return TV_OK


cdef inline char *allocate(Context *context, Py_ssize_t size) noexcept nogil:
    """`size` bytes aligned to 8, or NULL, which the kernel reports as TV_FAIL_MEMORY."""
    cdef Arena *arena = <Arena *>context.arena
    cdef char *start = arena.cursor
    if <size_t>size >= <size_t>(arena.end - start):
        return allocate_chunk(arena, size)
    arena.cursor += (size + 7) & ~7
    return start
