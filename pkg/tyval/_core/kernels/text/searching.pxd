# Finding a part of text or bytes, in time that is linear in their sizes.

from libc.string cimport memchr

from tyval._core.kernels.abi cimport Ref, tv_u64
from tyval._core.kernels.elements cimport same_bytes, trailing_zeros, view
from tyval._core.kernels.text.ascii cimport TV_LOOSE, tv_can_overrun, tv_likely_places

cdef enum:
    SHORT_SEARCH = 128  # places; for one byte, the C library is quicker beyond
    # A false start counts as so many bytes, and those of the part. The plain search may waste a few for each place.
    FALSE_START = 16
    WASTE_FOR_A_PLACE = 4
    FREE_WASTE = 1024


cdef inline Py_ssize_t search(Ref text, Ref part) noexcept nogil:
    """The first offset of a part that is not empty, or -1. It tries the places where its first and last bytes fit."""
    cdef Py_ssize_t places = text.size - part.size + 1, offset = 0, wasted = 0, candidate
    cdef const char *found
    cdef tv_u64 likely
    if part.size == 1 and places > SHORT_SEARCH:
        found = <const char *>memchr(text.data, part.data[0], text.size)
        return found - text.data if found != NULL else -1
    cdef Py_ssize_t windows_end = places if tv_can_overrun(text) else places - TV_LOOSE + 1
    while offset < windows_end:
        likely = tv_likely_places(text.data + offset, part) & (1ULL << min(places - offset, 63)) - 1
        while likely:
            candidate = offset + trailing_zeros(likely)
            if part.size <= 2 or same_bytes(text.data + candidate, part.data, part.size):
                return candidate
            wasted += part.size + FALSE_START
            if wasted > WASTE_FOR_A_PLACE * offset + FREE_WASTE:
                return two_way(<const unsigned char *>text.data, places, candidate, part, 1)
            likely &= likely - 1
        offset += TV_LOOSE
    for candidate in range(offset, places):
        if text.data[candidate] == part.data[0] and same_bytes(text.data + candidate, part.data, part.size):
            return candidate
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


cdef inline Py_ssize_t search_backward(Ref text, Ref part) noexcept nogil:
    """The last offset of a part that is not empty, or -1."""
    cdef Py_ssize_t offset = text.size - part.size, skipped
    if part.size > 16 and offset >= 0:
        skipped = two_way(<const unsigned char *>text.data + text.size - 1, offset + 1, 0, part, -1)
        return -1 if skipped < 0 else offset - skipped
    while offset >= 0:
        if text.data[offset] == part.data[0] and same_bytes(text.data + offset, part.data, part.size):
            return offset
        offset -= 1
    return -1


# Crochemore and Perrin's two-way method. Byte i of a text or a part lies i * step from its first, and step is 1 or -1.

cdef inline Py_ssize_t greatest_suffix(
    const unsigned char *first, Py_ssize_t size, Py_ssize_t step, bint is_descending, Py_ssize_t *period
) noexcept nogil:
    """Where it starts, in either order of bytes."""
    cdef Py_ssize_t start = 0, rival = 1, matched = 0
    cdef unsigned char held, challenger
    period[0] = 1
    while rival + matched < size:
        held, challenger = first[(start + matched) * step], first[(rival + matched) * step]
        if challenger == held:
            matched += 1
            if matched == period[0]:
                rival, matched = rival + matched, 0
        elif (challenger < held) != is_descending:
            rival, matched = rival + matched + 1, 0
            period[0] = rival - start
        else:
            start, rival, matched, period[0] = rival, rival + 1, 0, 1
    return start


cdef inline bint agree(
    const unsigned char *left, const unsigned char *right, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t lowest = start if step > 0 else 1 - stop
    return stop <= start or same_bytes(<const char *>left + lowest, <const char *>right + lowest, stop - start)


cdef inline Py_ssize_t two_way(
    const unsigned char *text, Py_ssize_t places, Py_ssize_t place, Ref part, Py_ssize_t step
) noexcept nogil:
    """The first place from this one on that has the part, or -1."""
    cdef const unsigned char *first = <const unsigned char *>part.data + (0 if step > 0 else part.size - 1)
    cdef Py_ssize_t period = 0, other_period = 0, known = 0, at
    cdef Py_ssize_t cut = greatest_suffix(first, part.size, step, False, &period)
    cdef Py_ssize_t other_cut = greatest_suffix(first, part.size, step, True, &other_period)
    if other_cut > cut:
        cut, period = other_cut, other_period
    cdef bint is_periodic = agree(first, first + period * step, 0, cut, step)
    if not is_periodic:
        period = max(cut, part.size - cut) + 1
    while place < places:
        at = max(cut, known)
        while at < part.size and first[at * step] == text[(place + at) * step]:
            at += 1
        if at < part.size:
            place, known = place + at - cut + 1, 0
        elif agree(first, text + place * step, known, cut, step):
            return place
        else:
            place, known = place + period, part.size - period if is_periodic else 0
    return -1
