# Finding a part of text or bytes, in time that is linear in their sizes.

from tyval._core.kernels.abi cimport Ref, tv_u64
from tyval._core.kernels.elements cimport same_bytes, trailing_zeros, view
from tyval._core.kernels.text.ascii cimport TV_LOOSE, tv_can_overrun, tv_likely_places


cdef extern from "<string.h>" nogil:
    void *memmem(const void *text, size_t size, const void *part, size_t part_size)

cdef enum:
    # Up to here a plain search beats memmem, which first builds a table but is never quadratic.
    SHORT_SEARCH = 128


cdef inline Py_ssize_t search(Ref text, Ref part) noexcept nogil:
    """The first offset of a part that is not empty, or -1."""
    cdef Py_ssize_t places = text.size - part.size + 1, offset = 0, candidate
    cdef const char *found
    cdef tv_u64 likely
    if places > SHORT_SEARCH or not tv_can_overrun(text):
        found = <const char *>memmem(text.data, text.size, part.data, part.size) if places > 0 else NULL
        return found - text.data if found != NULL else -1
    while offset < places:
        likely = tv_likely_places(text.data + offset, part) & (1ULL << min(places - offset, 63)) - 1
        while likely:
            candidate = offset + trailing_zeros(likely)
            if part.size <= 2 or same_bytes(text.data + candidate, part.data, part.size):
                return candidate
            likely &= likely - 1
        offset += TV_LOOSE
    return -1


cdef inline bint occurs(Ref text, Ref part) noexcept nogil:
    """The same as a bool. Where the first and the last byte are all there is, that takes no branch on the answer."""
    cdef Py_ssize_t places = text.size - part.size + 1
    if part.size <= 2 and 0 < places <= TV_LOOSE and tv_can_overrun(text):
        return tv_likely_places(text.data, part) << (64 - places) != 0
    return search(text, part) >= 0


cdef inline Py_ssize_t occurrences(Ref text, Ref part, tv_u64 most) noexcept nogil:
    """Of a part that is not empty, without overlaps. A negative `most` is a vast one."""
    cdef Py_ssize_t count = 0, offset
    while <tv_u64>count < most and (offset := search(text, part)) >= 0:
        count += 1
        text = view(text.data + offset + part.size, text.size - offset - part.size)
    return count


cdef inline Py_ssize_t last_half(Ref part, bint is_descending, Py_ssize_t *period) noexcept nogil:
    """How many bytes precede the greatest suffix of the reversed part, in either order of bytes."""
    cdef const unsigned char *last = <const unsigned char *>part.data + part.size - 1
    cdef Py_ssize_t start = 0, rival = 1, matched = 0
    period[0] = 1
    while rival + matched < part.size:
        if last[-rival - matched] == last[-start - matched]:
            matched += 1
            if matched == period[0]:
                rival, matched = rival + matched, 0
        elif (last[-rival - matched] < last[-start - matched]) != is_descending:
            rival, matched = rival + matched + 1, 0
            period[0] = rival - start
        else:
            start, rival, matched, period[0] = rival, rival + 1, 0, 1
    return start


cdef inline Py_ssize_t search_backward(Ref text, Ref part) noexcept nogil:
    """The last offset of a part that is not empty, or -1. A long part takes Crochemore and Perrin's two-way method."""
    cdef Py_ssize_t offset = text.size - part.size
    if part.size <= 16 or offset < 0:
        while offset >= 0:
            if text.data[offset] == part.data[0] and same_bytes(text.data + offset, part.data, part.size):
                return offset
            offset -= 1
        return -1
    cdef Py_ssize_t period = 0, other_period = 0, known = 0, at
    cdef Py_ssize_t cut = last_half(part, False, &period), other_cut = last_half(part, True, &other_period)
    if other_cut > cut:
        cut, period = other_cut, other_period
    cdef const char *end = part.data + part.size
    cdef bint is_periodic = same_bytes(end - cut, end - cut - period, cut)
    if not is_periodic:
        period = max(cut, part.size - cut) + 1
    while offset >= 0:
        at = max(cut, known)
        while at < part.size and end[-1 - at] == text.data[offset + part.size - 1 - at]:
            at += 1
        if at < part.size:
            offset, known = offset - (at - cut + 1), 0
        elif cut <= known or same_bytes(end - cut, text.data + offset + part.size - cut, cut - known):
            return offset
        else:
            offset, known = offset - period, part.size - period if is_periodic else 0
    return -1
