# Text sixteen bytes at a time. peeking.h and ascii.h explain these.

from tyval._core.kernels.abi cimport Context, Ref, tv_u64
from tyval._core.values.arena cimport Arena, allocate


cdef extern from "text/ascii.h" nogil:
    enum:
        TV_LOOSE
    bint tv_can_overrun(Ref text)
    void tv_copy_loosely(char *out, Ref text, size_t width)
    bint tv_is_ascii(Ref text)
    bint tv_is_ascii_within(Ref text, size_t width)
    bint tv_stays_short(size_t size, size_t *sizes)
    bint tv_is_short_ascii(Ref text, size_t *sizes)
    bint tv_change_ascii_case(char *out, Ref text, char first, size_t *sizes)
    bint tv_start_alike(Ref left, Ref right)
    tv_u64 tv_sorting_head(Ref text)
    tv_u64 tv_likely_places(const char *data, Ref part)
    tv_u64 tv_space_places(const char *data)


cdef inline char *new_loose_text(Context *context, Ref *result, Py_ssize_t size) noexcept nogil:
    """`new_value`, after whose end `TV_LOOSE` more bytes may be written until the next value is made."""
    cdef Arena *arena = <Arena *>context.arena
    cdef char *data = allocate(context, size + TV_LOOSE)
    if data != NULL:
        arena.cursor = data + ((size + 7) & ~7)
    result[0] = Ref(data, size)
    return data
