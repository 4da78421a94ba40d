"""Kernels that write numbers as text."""

from libc.math cimport isfinite, isnan, signbit
from libc.string cimport memcpy, memset

from tyval._core.kernels.abi cimport TV_FAIL_MEMORY, TV_OK, Context, Format, Ref, tv_bool, tv_i128, tv_u64, tv_u128
from tyval._core.kernels.elements cimport (
    Options, append, bad_value, each_byte, failure_of, leading_zeros, load_word, new_value, pay, store_word,
    trailing_zeros, view,
)


cdef extern from "powers_of_ten.h" nogil:
    int TV_LOWEST_POWER
    const tv_u64 tv_powers_of_ten[][2]
    const tv_u64 tv_whole_powers_of_ten[]

cdef enum:
    EIGHT_DIGITS = 100_000_000
    WIDE_ROOM = 48  # for a 128-bit integer, or for a 64-bit one with 19 decimals
    MAX_PRECISION = 1074  # no f64 has more decimals

# digits * 10**exponent
cdef struct Decimal:
    tv_u64 digits
    int exponent

cdef Format F64
F64.mantissa_bits, F64.bias, F64.has_zero = 52, 1023, True


cdef inline int end_at(Ref *result, const char *end) noexcept nogil:
    result.size = end - result.data
    return TV_OK


cdef inline char *write_sign(char *out, bint is_negative) noexcept nogil:
    out[0] = c'-'
    return out + (is_negative != 0)


# Integers

cdef inline tv_u64 spread_digits(tv_u64 value) noexcept nogil:
    """The eight digits of a value below 10**8, one in each byte. Each step splits every lane in two."""
    cdef tv_u64 high = value // 10_000
    value = high | (value - 10_000 * high) << 32
    high = (value * 10_486) >> 20 & 0x0000007f0000007fULL
    value = high | (value - 100 * high) << 16
    high = (value * 103) >> 10 & 0x000f000f000f000fULL
    return high | (value - 10 * high) << 8


cdef inline char *write_group(char *out, tv_u64 value) noexcept nogil:
    store_word(out, spread_digits(value) | each_byte(c'0'))
    return out + 8


cdef inline char *write_first_group(char *out, tv_u64 value) noexcept nogil:
    cdef tv_u64 digits = spread_digits(value)
    cdef int zeros = trailing_zeros(digits | 1ULL << 56) >> 3
    store_word(out, (digits | each_byte(c'0')) >> 8 * zeros)
    return out + 8 - zeros


cdef inline char *write_u64(char *out, tv_u64 value) noexcept nogil:
    cdef tv_u64 group = EIGHT_DIGITS, high = value // group
    if high == 0:
        return write_first_group(out, value)
    if high < group:
        out = write_first_group(out, high)
    else:
        out = write_group(write_first_group(out, high // group), high % group)
    return write_group(out, value % group)


cdef char *write_i64(char *out, tv_i64 value) noexcept nogil:
    cdef tv_u64 sign = value >> 63
    return write_u64(write_sign(out, value < 0), (<tv_u64>value ^ sign) - sign)


cdef char *write_u128(char *out, tv_u128 value) noexcept nogil:
    if value >> 64 == 0:
        return write_u64(out, <tv_u64>value)
    cdef tv_u128 high = value // tv_whole_powers_of_ten[16]
    cdef tv_u64 low = <tv_u64>(value - high * tv_whole_powers_of_ten[16]), group = EIGHT_DIGITS
    return write_group(write_group(write_u128(out, high), low // group), low % group)


cdef inline Ref spell_bool(tv_bool value) noexcept nogil:
    return view("true", 4) if value else view("false", 5)


cdef inline int spell_i64(tv_i64 value, Ref *result, Context *context) noexcept nogil:
    cdef char *out = new_value(context, result, NUMERAL_ROOM, 1)
    return TV_FAIL_MEMORY if out == NULL else end_at(result, write_i64(out, value))


cdef inline int spell_integer(tv_u128 value, Ref *result, bint is_signed, Context *context) noexcept nogil:
    cdef char *out = new_value(context, result, WIDE_ROOM, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    if is_signed and <tv_i128>value < 0:
        return end_at(result, write_u128(write_sign(out, True), -value))
    return end_at(result, write_u128(out, value))


cdef inline int format_u64(tv_u64 value, tv_i64 base, Ref *result, Context *context) noexcept nogil:
    if base == 10:
        return spell_integer(value, result, False, context)
    if base != 2 and base != 8 and base != 16:
        return bad_value(context, "the base must be 2, 8, 10 or 16")
    cdef Py_ssize_t i
    cdef const char *digits = "0123456789abcdef"
    cdef int width = trailing_zeros(base), count = (63 - leading_zeros(value | 1)) // width + 1
    cdef char *out = new_value(context, result, 2 + count, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    out[0] = c'0'
    out[1] = c'b' if base == 2 else c'o' if base == 8 else c'x'
    for i in range(count):
        out[1 + count - i] = digits[value >> (i * width) & (base - 1)]
    return TV_OK


# Floats

cdef int split_float(double value, tv_u64 *significand) noexcept nogil:
    cdef tv_u64 bits = load_word(<const char *>&value)
    cdef int field = bits >> 52 & 0x7ff
    significand[0] = bits & ((1ULL << 52) - 1) | <tv_u64>(field != 0) << 52
    return max(field, 1) - 1075


cdef inline tv_u64 scale_to_odd(tv_u128 power, tv_u64 value) noexcept nogil:
    """The top word of the product, made odd if the exact product has a fraction."""
    cdef tv_u128 low = <tv_u128><tv_u64>power * value
    cdef tv_u128 product = (power >> 64) * value + (low >> 64)
    return <tv_u64>(product >> 64) | (<tv_u64>product > 1)


cdef inline Decimal shortest(double value, const Format *format) noexcept nogil:
    """The shortest decimal that rounds to this magnitude in `format`, and of those the nearest.

    This is Giulietti's Schubfach method, which holds for any precision up to that of f64. It scales the
    interval that rounds to the value so that it holds at least one integer, and at most one multiple of ten.
    """
    cdef tv_u64 significand = 0
    cdef int wide_exponent = split_float(value, &significand)
    cdef int binade = wide_exponent + 52, lowest_binade = format.has_zero - format.bias
    cdef int exponent = max(binade, lowest_binade) - format.mantissa_bits
    significand >>= exponent - wide_exponent
    cdef bint starts_binade = significand == 1ULL << format.mantissa_bits and binade > lowest_binade

    # Fixed-point values of log10(2), log10(4/3) and log2(10).
    cdef int scale = (exponent * 1_262_611 - starts_binade * 524_031) >> 22
    cdef int shift = exponent + ((-scale * 1_741_647) >> 19) + 1
    cdef const tv_u64 *words = tv_powers_of_ten[-scale - TV_LOWEST_POWER]
    cdef tv_u128 power = (<tv_u128>words[0] << 64 | words[1]) + 1

    # These three count quarters. The ends of the interval belong to an even significand.
    cdef tv_u64 middle = scale_to_odd(power, 4 * significand << shift)
    cdef tv_u64 low = scale_to_odd(power, (4 * significand - 2 + starts_binade) << shift) + (significand & 1)
    cdef tv_u64 high = scale_to_odd(power, (4 * significand + 2) << shift) - (significand & 1)

    cdef tv_u64 units = middle // 4, tens = units // 10
    cdef bint below_fits = low <= 40 * tens, above_fits = 40 * tens + 40 <= high
    if tens and below_fits != above_fits:
        return Decimal(tens + above_fits, scale + 1)
    below_fits = low <= 4 * units
    above_fits = 4 * units + 4 <= high
    if below_fits != above_fits:
        return Decimal(units + above_fits, scale)
    return Decimal(units + (middle + (units & 1) > 4 * units + 2), scale)


cdef int shortest_digits(double value, tv_u64 *digits) noexcept nogil:
    cdef Decimal decimal = shortest(value, &F64)
    digits[0] = decimal.digits
    return decimal.exponent


cdef char *write_float(char *out, double value, const Format *format, bint marks_whole) noexcept nogil:
    """Lays the number out as Python's `repr` does. `marks_whole` adds `.0` to a whole number."""
    if isnan(value):
        return append(out, "nan", 3)
    out = write_sign(out, signbit(value))
    if not isfinite(value):
        return append(out, "inf", 3)
    if value == 0:
        return append(out, "0.0", 3 if marks_whole else 1)

    cdef Decimal decimal = shortest(value, format)
    cdef char[NUMERAL_ROOM] digits
    cdef int count = write_u64(digits, decimal.digits) - digits
    cdef int point = count + decimal.exponent
    while count > 8 and load_word(digits + count - 8) == each_byte(c'0'):
        count -= 8
    while digits[count - 1] == c'0':
        count -= 1

    if not -4 < point <= 16:
        return write_scientific(out, digits, count, point - 1)
    if point <= 0:
        memcpy(out, b"0.000", 5)
        return append(out + 2 - point, digits, count)
    if point < count:
        return append(append(append(out, digits, point), ".", 1), digits + point, count - point)
    memset(out, c'0', 16)
    append(out, digits, count)
    return append(out + point, ".0", 2 * marks_whole)


cdef inline char *write_scientific(char *out, const char *digits, int count, int exponent) noexcept nogil:
    cdef int magnitude = abs(exponent)
    out[0] = digits[0]
    out[1] = c'.'
    out = append(out + 1 + (count > 1), digits + 1, count - 1)
    out[0] = c'e'
    out[1] = c'-' if exponent < 0 else c'+'
    out[2] = c'0' + magnitude // 100
    out += 2 + (magnitude >= 100)
    out[0] = c'0' + magnitude // 10 % 10
    out[1] = c'0' + magnitude % 10
    return out + 2


cdef char *write_f64(char *out, double value) noexcept nogil:
    return write_float(out, value, &F64, True)


cdef inline int spell_float(double value, Ref *result, const Options *options, Context *context) noexcept nogil:
    cdef char *out = new_value(context, result, NUMERAL_ROOM, 1)
    return TV_FAIL_MEMORY if out == NULL else end_at(result, write_float(out, value, &options.source, True))


cdef int spell_complex(Ref parts, Ref *result, const Options *options, Context *context) noexcept nogil:
    cdef double real = 0, imaginary = 0
    memcpy(&real, parts.data, 8)
    memcpy(&imaginary, parts.data + 8, 8)
    cdef bint shows_real = real != 0 or signbit(real) != 0
    cdef char *out = new_value(context, result, 2 * NUMERAL_ROOM + 4, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    if shows_real:
        out = write_float(append(out, "(", 1), real, &options.source, False)
        out = append(out, "+", isnan(imaginary) or not signbit(imaginary))
    return end_at(result, append(write_float(out, imaginary, &options.source, False), "j)", 1 + shows_real))


cdef int format_fixed_in_python(double value, tv_i64 precision, Ref *result, Context *context) noexcept with gil:
    cdef bytes text
    try:
        pay(context, 1000 + 40.0 * (precision + 300 * (not -1e20 < value < 1e20)))
        text = format(value, f".{precision}f").encode()
    except BaseException as error:
        return failure_of(error, context)
    cdef char *out = new_value(context, result, len(text), 1)
    return TV_FAIL_MEMORY if out == NULL else end_at(result, append(out, text, len(text)))


cdef bint round_quickly(double value, tv_i64 precision, tv_u128 *units) noexcept nogil:
    cdef tv_u64 significand = 0
    cdef int shift = min(-split_float(value, &significand), 127)
    if shift <= 0 or precision > 19:
        return False
    # The product is below 2**117, so it is exact, and every shift beyond 127 gives the same zero.
    cdef tv_u128 scaled = <tv_u128>significand * tv_whole_powers_of_ten[precision]
    units[0] = (scaled + (<tv_u128>1 << (shift - 1)) - 1 + (scaled >> shift & 1)) >> shift
    return True


cdef inline int format_f64(double value, tv_i64 precision, Ref *result, Context *context) noexcept nogil:
    if not 0 <= precision <= MAX_PRECISION:
        return bad_value(context, "the precision must be from 0 to 1074")
    cdef tv_u128 scaled = 0
    if not round_quickly(value, precision, &scaled):
        return format_fixed_in_python(value, precision, result, context)
    cdef char[2 * WIDE_ROOM] padded
    memset(padded, c'0', WIDE_ROOM)
    cdef const char *point = write_u128(padded + <int>WIDE_ROOM, scaled) - precision
    cdef Py_ssize_t whole = max(point - padded - WIDE_ROOM, 1)

    cdef char *out = new_value(context, result, whole + precision + 2, 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    out = append(write_sign(out, signbit(value)), point - whole, whole)
    return end_at(result, append(append(out, ".", precision > 0), point, precision))


# Vecs

cdef inline int write_array(Ref vec, const Format *format, Ref *result, Context *context) noexcept nogil:
    """The elements are i64 if there is no format, and else f64."""
    cdef Py_ssize_t i
    cdef double value = 0
    cdef char *out = new_value(context, result, vec.size + 1, NUMERAL_ROOM + 1)
    if out == NULL:
        return TV_FAIL_MEMORY
    out = append(out, "[", 1)
    for i in range(vec.size):
        out = append(out, ",", i > 0)
        if format == NULL:
            out = write_i64(out, <tv_i64>load_word(vec.data + 8 * i))
            continue
        memcpy(&value, vec.data + 8 * i, 8)
        if not isfinite(value):
            return bad_value(context, "JSON has no NaN or infinity")
        out = write_float(out, value, format, True)
    return end_at(result, append(out, "]", 1))


cdef inline int spell_vec_integer(Ref vec, Ref *result, Context *context) noexcept nogil:
    return write_array(vec, NULL, result, context)


cdef inline int spell_vec_float(Ref vec, Ref *result, const Options *options, Context *context) noexcept nogil:
    return write_array(vec, &options.source, result, context)


include "numerals_loops.pxi"
