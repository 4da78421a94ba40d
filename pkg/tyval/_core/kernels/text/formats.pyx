"""Kernels for Python's format specifications. A number becomes exact digits, which are rounded and then laid out."""

from libc.math cimport isfinite, isnan, signbit
from libc.string cimport memchr, memcpy, strchr

from tyval._core.kernels.abi cimport (
    TV_FAIL_MEMORY, TV_FAIL_STEPS, TV_OK, Context, Ref, tv_bool, tv_i64, tv_i128, tv_u8, tv_u32, tv_u64, tv_u128,
)
from tyval._core.kernels.elements cimport append, bad_value, new_value, view
from tyval._core.kernels.text.code_points cimport (
    after, code_point_at, code_point_size, count_code_points, is_code_point, pad, walk_to, write_code_point,
    write_repeated,
)
from tyval._core.kernels.text.numerals cimport round_quickly, shortest_digits, split_float, write_u128
from tyval._core.kernels.text.unicode cimport is_printable
from tyval._core.values.arena cimport spend

cdef enum:
    LIMB = 1_000_000_000
    MOST_LIMBS = 88  # an f64 has up to 767 digits


# Specifications

cdef struct Spec:
    Ref fill
    Py_ssize_t width, precision  # -1 where none is given
    char align, sign, separator, type  # 0 where none is given
    bint drops_zero_sign, is_alternate
    bint has_zero_flag  # the 0 before the width gave the fill


cdef inline bint is_one_of(char letter, const char *letters) noexcept nogil:
    return letter != 0 and strchr(letters, letter) != NULL


cdef inline char take(Ref *rest, const char *letters) noexcept nogil:
    """The next character if it is one of these, and otherwise 0."""
    cdef Py_ssize_t i = 0
    while rest.size and letters[i]:
        if letters[i] == rest.data[0]:
            rest[0] = after(rest[0], 1)
            return letters[i]
        i += 1
    return 0


cdef inline Py_ssize_t take_count(Ref *rest) noexcept nogil:
    """-1 if no digit follows. No memory holds as many characters as the largest count."""
    cdef Py_ssize_t count = -1
    while rest.size and <tv_u8>(rest.data[0] - c'0') < 10:
        count = min(10 * max(count, 0) + rest.data[0] - c'0', 1LL << 56)
        rest[0] = after(rest[0], 1)
    return count


cdef inline int read_spec(Ref rest, Spec *spec, Context *context) noexcept nogil:
    cdef Py_ssize_t first = code_point_size(rest.data[0]) if rest.size else 0
    cdef bint has_fill = rest.size > first and rest.data[first] in b"<>=^"
    spec.fill = view(rest.data, first) if has_fill else view(" ", 1)
    rest = after(rest, first * has_fill)
    spec.align = take(&rest, "<>=^")
    spec.sign = take(&rest, "+- ")
    spec.drops_zero_sign = take(&rest, "z") != 0
    spec.is_alternate = take(&rest, "#") != 0
    spec.has_zero_flag = not has_fill and take(&rest, "0")
    if spec.has_zero_flag:
        spec.fill = view("0", 1)
    spec.width = take_count(&rest)
    spec.separator = take(&rest, ",_")
    cdef bint has_precision = take(&rest, ".") != 0
    spec.precision = take_count(&rest) if has_precision else -1
    spec.type = rest.data[0] if rest.size == 1 else 0
    if (rest.size and not spec.type) or (has_precision and spec.precision < 0):
        return bad_value(context, "that is no format specification")
    if spec.separator and is_one_of(spec.type, "cnboxX" if spec.separator == c',' else "cn"):
        return bad_value(context, "that type of format takes no such separator")
    return TV_OK


cdef inline Py_ssize_t share_before(char align, Py_ssize_t spare) noexcept nogil:
    return 0 if align == c'<' else spare // 2 if align == c'^' else spare


cdef inline int lay_out_text(Ref text, const Spec *spec, char align, Ref *result, Context *context) noexcept nogil:
    cdef Py_ssize_t spare = max(spec.width - count_code_points(text), 0) if spec.width > 0 else 0
    cdef Py_ssize_t before = share_before(spec.align or align, spare)
    return pad(text, spec.fill, before, spare - before, result, context)


cdef int format_str(Ref text, Ref written, Ref *result, Context *context) noexcept nogil:
    cdef Spec spec
    cdef int failure = read_spec(written, &spec, context)
    if failure:
        return failure
    if spec.sign or spec.drops_zero_sign or spec.is_alternate or spec.separator or spec.align == c'=' or (
        spec.type and spec.type != c's'
    ):
        return bad_value(context, "the format of text has only a fill, an alignment, a width and a precision")
    if spec.precision >= 0:
        text.size = walk_to(text, spec.precision)
    return lay_out_text(text, &spec, c'<', result, context)


cdef int repr_str(Ref text, Ref *result, Context *context) noexcept nogil:
    cdef bint has_single = text.size and memchr(text.data, c'\'', text.size) != NULL
    cdef char quote = c'"' if has_single and memchr(text.data, c'"', text.size) == NULL else c'\''
    cdef char *out = new_value(context, result, 4 * text.size + 2, 1)
    cdef tv_u32 point
    cdef int size, i
    if out == NULL:
        return TV_FAIL_MEMORY
    out = append(out, &quote, 1)
    while text.size:
        point, size = code_point_at(text.data), code_point_size(text.data[0])
        if point == <tv_u32>quote or point == c'\\':
            out = append(append(out, "\\", 1), text.data, 1)
        elif is_printable(point):
            out = append(out, text.data, size)
        elif point == c'\t' or point == c'\n' or point == c'\r':
            out = append(out, "\\t" if point == c'\t' else "\\n" if point == c'\n' else "\\r", 2)
        else:
            out = append(out, "\\x" if point < 0x100 else "\\u" if point < 0x10000 else "\\U", 2)
            for i in range(4 if point < 0x100 else 12 if point < 0x10000 else 28, -1, -4):
                out = append(out, <const char *>"0123456789abcdef" + (point >> i & 15), 1)
        text = after(text, size)
    result.size = append(out, &quote, 1) - result.data
    return TV_OK


# Digits

cdef struct Number:
    Py_ssize_t count  # of digits; there are zeros without end on both sides of them
    Py_ssize_t point  # how many of them stand before the point
    Py_ssize_t decimals  # how many to show after it
    bint is_negative
    Ref prefix
    int group  # the digits between separators; 0 if the number is a word such as `inf`
    int suffix_size
    char suffix[32]
    char digits[9 * MOST_LIMBS + 32]


cdef inline void start(Number *number, bint is_negative) noexcept nogil:
    number.count = number.decimals = number.suffix_size = 0
    number.point, number.is_negative, number.prefix, number.group = 1, is_negative, view("", 0), 3


cdef inline void set_digits(Number *number, tv_u128 digits, Py_ssize_t exponent) noexcept nogil:
    number.count = write_u128(number.digits, digits) - number.digits
    number.point = number.count + exponent


cdef void expand(Number *number, double value) noexcept nogil:
    """All the digits of a magnitude above zero. Halving is multiplying by five, and moving the point."""
    cdef tv_u64 significand = 0, carry, factor
    cdef int exponent = split_float(value, &significand), left, step, i, place, count = 2
    cdef tv_u32[MOST_LIMBS] limbs
    limbs[0], limbs[1] = significand % LIMB, significand // LIMB
    left = abs(exponent)
    while left:
        step = min(left, 13 if exponent < 0 else 29)
        factor = POWERS_OF_FIVE[step] if exponent < 0 else 1ULL << step
        carry, left = 0, left - step
        for i in range(count):
            carry += limbs[i] * factor
            limbs[i], carry = carry % LIMB, carry // LIMB
        while carry:
            limbs[count], carry, count = carry % LIMB, carry // LIMB, count + 1
    count -= limbs[count - 1] == 0
    set_digits(number, limbs[count - 1], 9 * (count - 1) + min(exponent, 0))
    for i in range(count - 2, -1, -1):
        for place in range(8, -1, -1):
            number.digits[number.count + place], limbs[i] = c'0' + limbs[i] % 10, limbs[i] // 10
        number.count += 9


cdef tv_u64[14] POWERS_OF_FIVE = [5 ** power for power in range(14)]


cdef inline void drop_zeros(Number *number) noexcept nogil:
    while number.count and number.digits[number.count - 1] == c'0':
        number.count -= 1


cdef inline void keep_digits(Number *number, Py_ssize_t kept) noexcept nogil:
    """Rounds to nearest even. Zeros at the end go."""
    drop_zeros(number)
    if kept >= number.count:
        return
    cdef bint five_rises = number.count > kept + 1 or (kept > 0 and number.digits[kept - 1] & 1)
    cdef bint rises = kept >= 0 and number.digits[kept] >= (c'5' if five_rises else c'6')
    number.count = max(kept, 0)
    while rises and number.count and number.digits[number.count - 1] == c'9':
        number.count -= 1
    if not rises:
        drop_zeros(number)
    elif number.count:
        number.digits[number.count - 1] += 1
    else:
        number.digits[0], number.count, number.point = c'1', 1, number.point + 1


cdef inline void add_suffix(Number *number, const char *text, int size) noexcept nogil:
    memcpy(number.suffix + number.suffix_size, text, size)
    number.suffix_size += size


cdef inline void add_exponent(Number *number, Py_ssize_t exponent, bint is_capital, int least) noexcept nogil:
    add_suffix(number, "E" if is_capital else "e", 1)
    add_suffix(number, "-" if exponent < 0 else "+", 1)
    if least == 2 and -10 < exponent < 10:
        add_suffix(number, "0", 1)
    number.suffix_size = write_u128(number.suffix + number.suffix_size, max(exponent, -exponent)) - number.suffix


# Laying out

cdef inline char *copy_digits(char *out, const Number *number, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = number.digits[first + i] if <size_t>(first + i) < <size_t>number.count else c'0'
    return out + count


cdef int lay_out(
    const Number *number, const Spec *spec, bint has_point, bint groups_zeros, Ref *result, Context *context
) noexcept nogil:
    """With `groups_zeros`, a fill of zeros after the sign counts as digits, and so gets separators."""
    cdef char align = spec.align or (c'=' if spec.has_zero_flag else c'>')
    cdef char sign = c'-' if number.is_negative else 0 if spec.sign == c'-' else spec.sign
    cdef Py_ssize_t group = number.group, whole = max(number.point, 1) if group else 0
    has_point = group != 0 and (has_point or number.decimals != 0)
    cdef Py_ssize_t others = (sign != 0) + number.prefix.size + has_point + number.decimals + number.suffix_size
    cdef Py_ssize_t separators = 0, room = spec.width - others
    if spec.separator and group:
        if groups_zeros and align == c'=' and spec.fill.data[0] == c'0' and room > 0:
            whole = max(whole, room - (room - 1) // (group + 1))
        separators = (whole - 1) // group
    cdef Py_ssize_t spare = max(room - whole - separators, 0), before = share_before(align, spare)
    cdef char *out = new_value(context, result, others + whole + separators + spare * spec.fill.size, 1)
    if out == NULL:
        return TV_FAIL_MEMORY

    if align != c'=':
        out = write_repeated(out, spec.fill, before)
    out = append(append(out, &sign, sign != 0), number.prefix.data, number.prefix.size)
    if align == c'=':
        out = write_repeated(out, spec.fill, before)
    out = copy_digits(out, number, number.point - whole, whole - separators * group)
    while separators:
        out = copy_digits(append(out, &spec.separator, 1), number, number.point - separators * group, group)
        separators -= 1
    out = copy_digits(append(out, ".", has_point != 0), number, number.point, number.decimals)
    write_repeated(append(out, number.suffix, number.suffix_size), spec.fill, spare - before)
    return TV_OK


cdef inline int lay_out_real(
    Number *number, const Spec *spec, bint groups_zeros, Ref *result, Context *context
) noexcept nogil:
    if spec.type == c'%':
        add_suffix(number, "%", 1)
    if number.count == 0 and number.group:
        number.point = min(number.point, 1)
        number.is_negative &= not spec.drops_zero_sign
    return lay_out(number, spec, spec.is_alternate, groups_zeros, result, context)


# Numbers

cdef inline int require_real(const Spec *spec, Context *context) noexcept nogil:
    if spec.type and not is_one_of(spec.type, "feEFgG%n"):
        return bad_value(context, "that type of format is not for this kind of number")
    return TV_OK


cdef int write_real(double value, const Spec *spec, Ref *result, Context *context) noexcept nogil:
    cdef Number number
    cdef tv_u64 digits = 0
    cdef tv_u128 units = 0
    cdef char style = c'f' if spec.type == c'%' else c'g' if spec.type == c'n' else spec.type and spec.type | 0x20
    cdef bint is_capital = c'E' <= spec.type <= c'G', is_shortest = not style and spec.precision < 0
    cdef Py_ssize_t precision = 17 if is_shortest else 6 if spec.precision < 0 else spec.precision
    if spec.type == c'%':
        value *= 100
    start(&number, signbit(value) and not isnan(value))
    if not isfinite(value):
        add_suffix(&number, <const char *>"infnanINFNAN" + 3 * (value != value) + 6 * is_capital, 3)
        number.group = 0
        return lay_out_real(&number, spec, True, result, context)
    if value and is_shortest:
        exponent = shortest_digits(value, &digits)
        set_digits(&number, digits, exponent)
    elif style == c'f' and round_quickly(value, precision, &units):
        set_digits(&number, units, -precision)
    elif value:
        expand(&number, value)
        if spend(context, 20.0 * number.count):
            return TV_FAIL_STEPS

    cdef Py_ssize_t shown
    cdef bint is_scientific = style == c'e'
    if style == c'f' or style == c'e':
        keep_digits(&number, precision + (1 if is_scientific else number.point))
        number.decimals = precision
    else:
        # With no type there is a digit after the point, which must fit in the precision too.
        precision = max(precision, 1)
        keep_digits(&number, precision)
        is_scientific = not -4 < number.point <= precision - (0 if style else 1)
        shown = precision if spec.is_alternate and not is_shortest else number.count
        number.decimals = max(shown - 1, 0) if is_scientific else max(shown - number.point, 0 if style else 1)
    if is_scientific:
        add_exponent(&number, number.point - 1, is_capital, 2)
        number.point = 1
    return lay_out_real(&number, spec, True, result, context)


cdef int format_float(double value, Ref written, Ref *result, Context *context) noexcept nogil:
    cdef Spec spec
    return (
        read_spec(written, &spec, context) or require_real(&spec, context) or write_real(value, &spec, result, context)
    )


cdef int write_character(tv_u128 point, const Spec *spec, Ref *result, Context *context) noexcept nogil:
    if spec.sign or spec.is_alternate:
        return bad_value(context, "the format `c` takes no sign and no `#`")
    if not is_code_point(point):
        return bad_value(context, "text has no such code point")
    cdef char *out = new_value(context, result, 4, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    return lay_out_text(view(out, write_code_point(out, <tv_u32>point) - out), spec, c'>', result, context)


cdef int format_integer(tv_u128 value, Ref written, Ref *result, bint is_signed, Context *context) noexcept nogil:
    cdef Spec spec
    cdef Number number
    cdef int failure = read_spec(written, &spec, context)
    if failure:
        return failure
    if spec.type and not is_one_of(spec.type, "dxXbonc"):
        real = <double><tv_i128>value if is_signed else <double>value
        return require_real(&spec, context) or write_real(real, &spec, result, context)
    if spec.precision >= 0 or spec.drops_zero_sign:
        return bad_value(context, "an integer's format takes no precision and no `z`")
    if spec.type == c'c':
        return write_character(value, &spec, result, context)

    start(&number, is_signed and <tv_i128>value < 0)
    value = -value if number.is_negative else value
    cdef int bits = 1 if spec.type == c'b' else 3 if spec.type == c'o' else 4 if spec.type | 0x20 == c'x' else 0, i
    cdef const char *symbols = "0123456789ABCDEF" if spec.type == c'X' else "0123456789abcdef"
    cdef char[2] prefix = [c'0', spec.type]
    if bits:
        while bits * number.point < 128 and value >> (bits * number.point):
            number.point += 1
        for i in range(number.point):
            number.digits[number.point - 1 - i] = symbols[<int>(value >> (bits * i)) & ((1 << bits) - 1)]
        number.count, number.group, number.prefix = number.point, 4, view(prefix, 2 * spec.is_alternate)
    else:
        set_digits(&number, value, 0)
    return lay_out(&number, &spec, False, True, result, context)


cdef inline int format_bool(tv_bool value, Ref written, Ref *result, Context *context) noexcept nogil:
    """As in Python, any specification makes it a number."""
    if written.size:
        return format_integer(value, written, result, False, context)
    result[0] = view("true", 4) if value else view("false", 5)
    return TV_OK


cdef int format_units(tv_i128 units, tv_i64 scale, Ref written, Ref *result, Context *context) noexcept nogil:
    """As `decimal.Decimal` does: all the digits of the scale show, unless there is a precision."""
    cdef Spec spec
    cdef Number number
    cdef int failure = read_spec(written, &spec, context) or require_real(&spec, context)
    if failure:
        return failure
    cdef char style = c'f' if spec.type == c'%' else spec.type | 0x20
    start(&number, units < 0)
    set_digits(&number, -<tv_u128>units if units < 0 else <tv_u128>units, 2 * (spec.type == c'%') - scale)

    cdef Py_ssize_t shown = number.count
    cdef bint is_scientific = style == c'e'
    if style == c'f':
        number.decimals = max(shown - number.point, 0) if spec.precision < 0 else spec.precision
        keep_digits(&number, number.point + number.decimals)
    else:
        if spec.precision >= 0:
            shown = spec.precision + 1 if is_scientific else min(shown, max(spec.precision, 1))
            number.point += spec.precision * (is_scientific and units == 0)
        keep_digits(&number, shown)
        is_scientific |= not -6 < number.point <= shown
        number.decimals = shown - (1 if is_scientific else number.point)
    if is_scientific:
        add_exponent(&number, number.point - 1, spec.type < c'a', 1)
        number.point = 1
    return lay_out_real(&number, &spec, spec.has_zero_flag, result, context)


include "formats_loops.pxi"
