# What kernels allocate lives in an arena until the end of the block, so a block counts no references.

from cpython.object cimport PyObject

from tyval._core.abi cimport Context


cdef struct Arena:
    char *cursor
    char *end
    void *chunks  # the newest first; each starts with a pointer to the one before
    Py_ssize_t total
    Py_ssize_t limit
    PyObject *kept  # a list, or NULL


cdef char *allocate_chunk(Arena *arena, Py_ssize_t size) noexcept nogil

# Keeps `value` alive as long as the arena's memory. Returns TV_OK or a failure.
cdef int keep(Context *context, object value) noexcept

# Stores a Python exception for the caller to raise. Returns TV_FAIL_RAISED.
cdef int raised(Context *context, object exception) noexcept

# Makes all the memory free for the next block. Takes the GIL if objects were kept.
cdef void recycle(Arena *arena) noexcept nogil
cdef void release(Arena *arena) noexcept nogil


cdef inline void open_context(Context *context, Arena *arena, Py_ssize_t limit) noexcept nogil:
    context.flags = 0
    context.detail = NULL
    context.exception = NULL
    context.arena = arena
    arena.cursor = arena.end = arena.chunks = NULL
    arena.total = 0
    arena.limit = limit
    arena.kept = NULL


cdef inline char *allocate(Context *context, Py_ssize_t size) noexcept nogil:
    """`size` bytes aligned to 8, or NULL, which the kernel reports as TV_FAIL_MEMORY."""
    cdef Arena *arena = <Arena *>context.arena
    cdef char *start = arena.cursor
    if <size_t>size >= <size_t>(arena.end - start):
        return allocate_chunk(arena, size)
    arena.cursor += (size + 7) & ~7
    return start
