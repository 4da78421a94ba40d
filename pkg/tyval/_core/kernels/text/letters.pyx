"""Kernels that change the case of text, and that tell what kinds of characters it has."""

from cpython.unicode cimport PyUnicode_DecodeUTF8

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Context, Ref, tv_u8, tv_u32
from tyval._core.kernels.elements cimport append, failure_of, new_value
from tyval._core.kernels.text.ascii cimport new_loose_text, tv_change_ascii_case, tv_is_ascii
from tyval._core.kernels.text.code_points cimport after, code_point_at, code_point_size, write_code_point
from tyval._core.kernels.text.unicode cimport (
    is_alpha, is_decimal, is_digit, is_lower, is_numeric, is_printable, is_space, is_title, is_upper, to_lower,
    to_upper,
)
from tyval._core.values.arena cimport allowance_of, spend

cdef enum Change:
    LOWER
    UPPER
    CASEFOLD
    TITLE
    CAPITALIZE
    SWAPCASE

cdef tuple METHODS = (str.lower, str.upper, str.casefold, str.title, str.capitalize, str.swapcase)


# Changes of case

cdef int change_in_python(Ref text, Change change, Ref *result, Context *context) noexcept with gil:
    cdef bytes changed
    # Python works on three code points of four bytes for each one.
    if 20 * text.size > allowance_of(context).memory:
        return TV_FAIL_MEMORY
    if spend(context, 300 + 20.0 * text.size):
        return TV_FAIL_STEPS
    try:
        changed = METHODS[<int>change](PyUnicode_DecodeUTF8(text.data, text.size, NULL)).encode()
    except BaseException as error:
        return failure_of(error, context)
    cdef char *out = new_value(context, result, len(changed), 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    append(out, changed, len(changed))
    return TV_OK


cdef inline bint changes_alone(tv_u32 point, Change change) noexcept nogil:
    """Whether it is sure to become one code point, whatever its neighbours are."""
    if change == LOWER:
        return point != 0x130 and point != 0x3a3
    return not (
        point in (0xdf, 0x149, 0x1f0, 0x390, 0x3b0, 0x587) or 0x1e96 <= point < 0x1e9b or 0x1f50 <= point < 0x2000
        or 0xfb00 <= point < 0xfb18
    )


cdef int change_code_points(Ref text, Change change, Ref *result, Context *context) noexcept nogil:
    """To lower or to upper case. Two bytes may become three."""
    cdef char *out = new_value(context, result, text.size + text.size // 2, 1)
    cdef Ref rest = text
    cdef tv_u32 point
    if out == NULL:
        return TV_FAIL_MEMORY
    while rest.size:
        point = code_point_at(rest.data)
        if not changes_alone(point, change):
            return change_in_python(text, change, result, context)
        out = write_code_point(out, to_lower(point) if change == LOWER else to_upper(point))
        rest = after(rest, code_point_size(rest.data[0]))
    result.size = out - result.data
    return spend(context, 8.0 * text.size)


cdef inline int change_case(Ref text, Change change, Ref *result, size_t *sizes, Context *context) noexcept nogil:
    cdef char *out = new_loose_text(context, result, text.size)
    if out == NULL:
        return TV_FAIL_MEMORY
    if not tv_change_ascii_case(out, text, c'a' if change == UPPER else c'A', sizes):
        if change == LOWER or change == UPPER:
            return change_code_points(text, change, result, context)
        return change_in_python(text, change, result, context)

    cdef Py_ssize_t i
    cdef bint follows_letter = False, is_letter
    if change >= TITLE:
        for i in range(min(text.size, 1) if change == CAPITALIZE else text.size):
            is_letter = <tv_u8>(out[i] - c'a') < 26
            out[i] ^= 0x20 * (is_letter & (out[i] == text.data[i] if change == SWAPCASE else not follows_letter))
            follows_letter = is_letter
    return TV_OK


cdef inline int lower(Ref text, Ref *result, size_t *sizes, Context *context) noexcept nogil:
    return change_case(text, LOWER, result, sizes, context)


cdef inline int upper(Ref text, Ref *result, size_t *sizes, Context *context) noexcept nogil:
    return change_case(text, UPPER, result, sizes, context)


cdef inline int casefold(Ref text, Ref *result, size_t *sizes, Context *context) noexcept nogil:
    return change_case(text, CASEFOLD, result, sizes, context)


cdef inline int title(Ref text, Ref *result, size_t *sizes, Context *context) noexcept nogil:
    return change_case(text, TITLE, result, sizes, context)


cdef inline int capitalize(Ref text, Ref *result, size_t *sizes, Context *context) noexcept nogil:
    return change_case(text, CAPITALIZE, result, sizes, context)


cdef inline int swapcase(Ref text, Ref *result, size_t *sizes, Context *context) noexcept nogil:
    return change_case(text, SWAPCASE, result, sizes, context)


# Kinds of characters

cdef enum:
    ALPHA = 1
    DECIMAL = 2
    DIGIT = 4
    NUMERIC = 8
    SPACE = 16
    PRINTABLE = 32
    SMALL = 64
    CAPITAL = 128
    TITLED = 256


cdef int look_up(tv_u32 point, int wanted) noexcept nogil:
    return (
        ALPHA * (wanted & ALPHA != 0 and is_alpha(point))
        | DECIMAL * (wanted & DECIMAL != 0 and is_decimal(point))
        | DIGIT * (wanted & DIGIT != 0 and is_digit(point))
        | NUMERIC * (wanted & NUMERIC != 0 and is_numeric(point))
        | SPACE * (wanted & SPACE != 0 and is_space(point))
        | PRINTABLE * (wanted & PRINTABLE != 0 and is_printable(point))
        | SMALL * (wanted & SMALL != 0 and is_lower(point))
        | CAPITAL * (wanted & CAPITAL != 0 and is_upper(point))
        | TITLED * (wanted & TITLED != 0 and is_title(point))
    )


cdef unsigned short ASCII_KINDS[128]
for byte in range(128):
    ASCII_KINDS[byte] = look_up(byte, -1)


cdef inline int take_kinds(Ref *text, int wanted) noexcept nogil:
    """Those of the wanted kinds that the first character has, which is then dropped."""
    cdef const char *first = text.data
    if <tv_u8>first[0] < 0x80:
        text[0] = after(text[0], 1)
        return ASCII_KINDS[<tv_u8>first[0]] & wanted
    text[0] = after(text[0], code_point_size(first[0]))
    return look_up(code_point_at(first), wanted)


cdef inline bint are_all(Ref text, int wanted) noexcept nogil:
    """Whether there are characters, and each is of one of these kinds."""
    cdef bint holds = text.size > 0
    while text.size and holds:
        holds = take_kinds(&text, wanted) != 0
    return holds


cdef inline int cases_in(Ref text) noexcept nogil:
    cdef int seen = 0
    while text.size:
        seen |= take_kinds(&text, SMALL | CAPITAL | TITLED)
    return seen


cdef inline bint isalpha(Ref text) noexcept nogil:
    return are_all(text, ALPHA)


cdef inline bint isalnum(Ref text) noexcept nogil:
    return are_all(text, ALPHA | DECIMAL | DIGIT | NUMERIC)


cdef inline bint isdecimal(Ref text) noexcept nogil:
    return are_all(text, DECIMAL)


cdef inline bint isdigit(Ref text) noexcept nogil:
    return are_all(text, DIGIT)


cdef inline bint isnumeric(Ref text) noexcept nogil:
    return are_all(text, NUMERIC)


cdef inline bint isspace(Ref text) noexcept nogil:
    return are_all(text, SPACE)


cdef inline bint isprintable(Ref text) noexcept nogil:
    return text.size == 0 or are_all(text, PRINTABLE)


cdef inline bint isascii(Ref text) noexcept nogil:
    return tv_is_ascii(text)


cdef inline bint islower(Ref text) noexcept nogil:
    return cases_in(text) == SMALL


cdef inline bint isupper(Ref text) noexcept nogil:
    return cases_in(text) == CAPITAL


cdef inline bint istitle(Ref text) noexcept nogil:
    cdef int before = 0, seen = 0, kinds
    while text.size:
        kinds = take_kinds(&text, SMALL | CAPITAL | TITLED)
        if kinds and (kinds == SMALL) != (before != 0):
            return False
        before, seen = kinds, seen | kinds
    return seen != 0


include "letters_loops.pxi"
