"""Memory and references that last for one block."""

from cpython.ref cimport Py_CLEAR, Py_INCREF
from libc.stdlib cimport free, malloc

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_RAISED, TV_OK
from tyval._core.runs.allowance cimport refund

cdef enum:
    HEADER = 16
    FIRST_CHUNK = 1024 - HEADER
    LARGEST_GROWTH = 1 << 20


cdef char *allocate_for_c(Context *context, Py_ssize_t size) noexcept nogil:
    return allocate(context, size)


cdef char *allocate_chunk(Arena *arena, Py_ssize_t size) noexcept nogil:
    if size < 0 or size > arena.limit - arena.total:
        return NULL
    size = (size + 7) & ~7
    cdef Py_ssize_t capacity = max(size, FIRST_CHUNK, min(2 * arena.total, LARGEST_GROWTH))
    if not claim(arena.allowance, capacity):
        return NULL
    cdef char *chunk = <char *>malloc(HEADER + capacity)
    if chunk == NULL:
        refund(arena.allowance, capacity)
        return NULL
    (<void **>chunk)[0] = arena.chunks
    arena.chunks = chunk
    arena.total += capacity
    arena.cursor = chunk + HEADER + size
    arena.end = chunk + HEADER + capacity
    return chunk + HEADER


cdef int keep(Context *context, object value) noexcept:
    cdef Arena *arena = <Arena *>context.arena
    try:
        if arena.kept == NULL:
            kept = []
            Py_INCREF(kept)
            arena.kept = <PyObject *>kept
        (<list>arena.kept).append(value)
    except MemoryError:
        return TV_FAIL_MEMORY
    return TV_OK


cdef int raised(Context *context, object exception) noexcept:
    cdef PyObject *earlier = <PyObject *>context.exception
    Py_INCREF(exception)
    context.exception = <void *>exception
    Py_CLEAR(earlier)
    return TV_FAIL_RAISED


cdef void free_chunks(void *chunk) noexcept nogil:
    cdef void *earlier
    while chunk != NULL:
        earlier = (<void **>chunk)[0]
        free(chunk)
        chunk = earlier


cdef void recycle(Arena *arena) noexcept nogil:
    cdef Py_ssize_t before = arena.total + arena.object_bytes
    if arena.kept != NULL:
        with gil:
            Py_CLEAR(arena.kept)
    if arena.chunks != NULL:
        free_chunks((<void **>arena.chunks)[0])
        (<void **>arena.chunks)[0] = NULL
        arena.cursor = <char *>arena.chunks + HEADER
        arena.total = arena.end - arena.cursor
    arena.object_bytes = 0
    refund(arena.allowance, before - arena.total)
    if arena.allowance.counts_memory and arena.total > LARGEST_GROWTH:
        free_last_chunk(arena)


cdef void release(Arena *arena) noexcept nogil:
    recycle(arena)
    free_last_chunk(arena)


cdef void free_last_chunk(Arena *arena) noexcept nogil:
    free(arena.chunks)
    refund(arena.allowance, arena.total)
    arena.cursor = arena.end = arena.chunks = NULL
    arena.total = 0
