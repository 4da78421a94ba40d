"""Kernels that read numbers from text."""

from libc.math cimport INFINITY, NAN

from tyval._core.kernels.abi cimport (
    TV_FAIL_FRACTION, TV_FAIL_MEMORY, TV_FAIL_RANGE, TV_INEXACT, TV_OK, TV_UNDERFLOW, tv_bool, tv_i64, tv_u8, tv_u64,
)
from tyval._core.kernels.elements cimport (
    Options, bad_value, each_byte, failure_of, is_ascii_space, leading_zeros, load_short, load_word, new_value,
    pay, store_word, trailing_zeros, trimmed, view,
)


cdef extern from "powers_of_ten.h" nogil:
    int TV_LOWEST_POWER
    const tv_u64 tv_powers_of_ten[][2]
    const tv_u64 tv_whole_powers_of_ten[]

cdef extern from * nogil:
    bint add_overflows "__builtin_add_overflow"(tv_u128 left, tv_u128 right, tv_u128 *total)
    bint multiply_overflows "__builtin_mul_overflow"(tv_u128 left, tv_u128 right, tv_u128 *product)

cdef enum:
    EIGHT_DIGITS = 100_000_000
    WORD_DIGITS = 19  # so many always fit in 64 bits
    DECIDING_DIGITS = 800  # more than any f64, or any midpoint of two, has
    LARGEST_EXACT_POWER = 27  # 5**27 fits in 64 bits
    HIGHEST_POWER = 308

# A numeral as it was written. Its magnitude is its digits times 10**exponent.
cdef struct Numeral:
    Ref spelling  # the digits, and the point if there is one
    Py_ssize_t count  # of digits
    tv_u64 digits  # modulo 2**64
    tv_i64 exponent
    bint is_negative

# A magnitude to round: bits * 2**(exponent - 63), with the top bit set.
# The first 54 bits are right. Of the rest it matters only whether one is set.
cdef struct Binary:
    tv_u64 bits
    int exponent

cdef const char *NOT_A_NUMBER = "expected a decimal number"


# Scanning

cdef inline bint is_digit(char byte) noexcept nogil:
    return <tv_u8>(byte - c'0') < 10


cdef inline tv_u64 digit_values(tv_u64 word) noexcept nogil:
    return word ^ each_byte(c'0')


cdef inline tv_u64 mark_others(tv_u64 values) noexcept nogil:
    """The top bit of each byte that is not a digit, and perhaps of later ones."""
    return (values | (values + each_byte(0x80 - 10))) & each_byte(0x80)


cdef inline bint are_digits(tv_u64 values) noexcept nogil:
    return mark_others(values) == 0


cdef inline tv_u64 join_digits(tv_u64 values) noexcept nogil:
    """The number whose eight digits are the bytes. Each step joins the lanes in pairs."""
    values = (values * (1 + (10 << 8))) >> 8 & 0x00ff00ff00ff00ffULL
    values = (values * (1 + (100 << 16))) >> 16 & 0x0000ffff0000ffffULL
    return (values * (1 + (10_000ULL << 32))) >> 32


cdef inline const char *scan_digits(const char *at, const char *end, tv_u64 *digits) noexcept nogil:
    cdef tv_u64 total = digits[0]
    while end - at >= 8 and are_digits(digit_values(load_word(at))):
        total = total * EIGHT_DIGITS + join_digits(digit_values(load_word(at)))
        at += 8
    while at < end and is_digit(at[0]):
        total = 10 * total + <tv_u8>(at[0] - c'0')
        at += 1
    digits[0] = total
    return at


cdef inline tv_u64 last_values(tv_u64 word, Py_ssize_t count) noexcept nogil:
    """The digit values of the last 0 to 8 bytes. Two shifts, because one of 64 is undefined."""
    return digit_values(word) & ~(~0ULL >> 4 * count >> 4 * count)


cdef inline tv_u64 first_values(tv_u64 word, Py_ssize_t count) noexcept nogil:
    """The digit values of the first 0 to 8 bytes, moved to the end."""
    return digit_values(word) << (32 - 4 * count) << (32 - 4 * count)


cdef inline bint read_many_digits(const char *start, Py_ssize_t count, tv_u64 *digits) noexcept nogil:
    """Reads 9 to 19 bytes, and tells whether all are digits. Lengths vary, so there is no branch on them."""
    cdef Py_ssize_t excess = (count - 16) & -<Py_ssize_t>(count > 16)
    cdef tv_u64 first = first_values(load_word(start), excess)
    cdef tv_u64 middle = first_values(load_word(start + excess), count - excess - 8)
    cdef tv_u64 last = digit_values(load_word(start + count - 8))
    digits[0] = (join_digits(first) * EIGHT_DIGITS + join_digits(middle)) * EIGHT_DIGITS + join_digits(last)
    return mark_others(first) | mark_others(middle) | mark_others(last) == 0


cdef inline Py_ssize_t sign_size(const char *at, const char *end) noexcept nogil:
    return at < end and (at[0] - c'+') & ~2 == 0  # '+' and '-' are two apart


cdef const char *scan_exponent(const char *at, const char *end, tv_i64 *exponent) noexcept nogil:
    cdef const char *start = at + sign_size(at, end)
    cdef bint is_negative = start > at and at[0] == c'-'
    cdef tv_i64 written = 0
    at = start
    while at < end and is_digit(at[0]):
        # No text has digits enough to make up for the cap.
        written = min(10 * written + (at[0] - c'0'), 1LL << 56)
        at += 1
    exponent[0] = -written if is_negative else written
    return at if at > start else NULL


cdef inline const char *scan_numeral(Ref text, Numeral *numeral) noexcept nogil:
    """Reads the numeral that starts the text. Returns its end, or NULL."""
    if text.size == 0:
        return NULL
    cdef const char *end = text.data + text.size
    cdef const char *start = text.data + sign_size(text.data, end)
    cdef tv_u64 digits = 0
    cdef const char *point = scan_digits(start, end, &digits)
    cdef const char *at = point
    cdef Py_ssize_t decimals = 0
    cdef tv_i64 exponent = 0
    if at < end and at[0] == c'.':
        at = scan_digits(at + 1, end, &digits)
        decimals = at - point - 1
    numeral.spelling = view(start, at - start)
    numeral.count = point - start + decimals
    numeral.digits = digits
    numeral.is_negative = text.data[0] == c'-'
    if numeral.count == 0:
        return NULL
    if at < end and at[0] | 0x20 == c'e':
        at = scan_exponent(at + 1, end, &exponent)
    numeral.exponent = exponent - decimals
    return at


cdef inline bint is_word(Ref text, const char *word, Py_ssize_t size) noexcept nogil:
    """Whether the text is this lower-case word of up to eight letters, in any case."""
    cdef tv_u64 case_bits = each_byte(0x20) >> 8 * (8 - size)
    return text.size == size and load_short(text.data, size) | case_bits == load_short(word, size)


cdef inline int parse_bool(Ref text, tv_bool *result, Context *context) noexcept nogil:
    text = trimmed(text)
    result[0] = is_word(text, "true", 4) or (text.size == 1 and text.data[0] == c'1')
    if result[0] or is_word(text, "false", 5) or (text.size == 1 and text.data[0] == c'0'):
        return TV_OK
    return bad_value(context, "expected true, false, 1 or 0")


# Integers

cdef int store_integer(
    tv_u128 magnitude, bint is_negative, void *result, Py_ssize_t size, bint is_signed
) noexcept nogil:
    cdef tv_u128 sign = -<tv_u128>is_negative, largest = ~<tv_u128>0 >> (128 - 8 * size + is_signed)
    if is_signed:
        largest += is_negative
    else:
        largest &= ~sign
    if magnitude > largest:
        return TV_FAIL_RANGE
    magnitude = (magnitude ^ sign) - sign
    store_word(<char *>result, <tv_u64>magnitude)
    if size == 16:
        store_word(<char *>result + 8, <tv_u64>(magnitude >> 64))
    return TV_OK


cdef int parse_integer(Ref text, void *result, Py_ssize_t size, bint is_signed, Context *context) noexcept nogil:
    """Takes any decimal spelling of a whole number."""
    cdef Py_ssize_t i
    cdef Numeral numeral
    text = trimmed(text)
    if text.size == 0 or scan_numeral(text, &numeral) != text.data + text.size:
        return bad_value(context, NOT_A_NUMBER)
    if numeral.exponent == 0 and numeral.count <= WORD_DIGITS:
        return store_integer(numeral.digits, numeral.is_negative, result, size, is_signed)
    cdef tv_u128 magnitude = 0
    cdef tv_i64 whole_digits = numeral.count + numeral.exponent
    cdef char byte
    for i in range(numeral.spelling.size):
        byte = numeral.spelling.data[i]
        if byte == c'.':
            continue
        if whole_digits > 0:
            whole_digits -= 1
            if multiply_overflows(magnitude, 10, &magnitude) or add_overflows(magnitude, byte - c'0', &magnitude):
                return TV_FAIL_RANGE
        elif byte != c'0':
            return TV_FAIL_FRACTION
    while whole_digits > 0 and magnitude:
        whole_digits -= 1
        if multiply_overflows(magnitude, 10, &magnitude):
            return TV_FAIL_RANGE
    return store_integer(magnitude, numeral.is_negative, result, size, is_signed)


cdef inline bint read_few_digits(const char *start, Py_ssize_t count, tv_u64 *digits) noexcept nogil:
    cdef tv_u64 values = digit_values(load_short(start, count)) << 8 * (8 - count)
    digits[0] = join_digits(values)
    return are_digits(values)


cdef inline int parse_i64(Ref text, tv_i64 *result, Context *context) noexcept nogil:
    cdef bint is_negative = text.size > 0 and text.data[0] == c'-'
    cdef Py_ssize_t count = text.size - is_negative
    cdef tv_u64 magnitude = 0
    if (
        read_few_digits(text.data + is_negative, count, &magnitude) if 0 < count <= 8
        else 8 < count <= WORD_DIGITS and read_many_digits(text.data + is_negative, count, &magnitude)
    ) and magnitude >> 63 == 0:
        result[0] = (magnitude ^ -<tv_u64>is_negative) + is_negative
        return TV_OK
    return parse_integer(text, result, 8, True, context)


# Floats

cdef inline int round_binary(Binary number, bint to_odd, double *result, Context *context) noexcept nogil:
    cdef tv_u64 bits = number.bits, code
    cdef int field = number.exponent + 1023, shift
    cdef bint is_tiny = False
    if field <= 0:
        is_tiny = field < 0 or bits >> 10 != (1ULL << 54) - 1
        shift = min(1 - field, 64)
        bits = bits >> 1 >> (shift - 1) | (bits << (64 - shift) != 0)
        field = 1
    cdef tv_u64 dropped = bits & 0x7ff
    # The hidden bit, and any carry out of the mantissa, add to the exponent field.
    code = (<tv_u64>(min(field, 2047) - 1) << 52) + (bits >> 11)
    if to_odd:
        code |= dropped != 0
    else:
        code += dropped + (code & 1) > 0x400
    if code >> 52 >= 2047:
        return TV_FAIL_RANGE
    if (is_tiny or not context.flags & TV_INEXACT) and dropped:
        context.flags |= TV_INEXACT | is_tiny * TV_UNDERFLOW
    store_word(<char *>result, code)
    return TV_OK


cdef int round_ratio(object numerator, object denominator, bint to_odd, double *result, Context *context) except -1:
    pay(context, 1500 + numerator.bit_length())
    shift = 65 - numerator.bit_length() + denominator.bit_length()
    quotient, remainder = divmod(numerator << max(shift, 0), denominator << max(-shift, 0))
    excess = quotient.bit_length() - 64
    cdef Binary number
    number.bits = quotient >> excess | bool(remainder or quotient % (1 << excess))
    number.exponent = min(63 + excess - shift, 1024)
    return round_binary(number, to_odd, result, context)


cdef int round_exactly(Numeral numeral, bint to_odd, double *result, Context *context) noexcept with gil:
    """For a numeral of about the range of f64 that is too near a boundary for `approximate`."""
    cdef bytes digits
    try:
        pay(context, 4000 + 200.0 * min(numeral.count, DECIDING_DIGITS))
        digits = numeral.spelling.data[:numeral.spelling.size].replace(b".", b"").lstrip(b"0")
        exponent = numeral.exponent + len(digits)
        digits = digits.rstrip(b"0")[:DECIDING_DIGITS + 1]
        if len(digits) > DECIDING_DIGITS:
            digits = digits[:DECIDING_DIGITS] + b"1"
        exponent -= len(digits)
        # int() obeys a limit on digits that the host may have lowered.
        numerator = <object>0
        for digit in digits:
            numerator = 10 * numerator + (digit - c'0')
        power = (<object>10) ** abs(<object>exponent)
        if exponent < 0:
            return round_ratio(numerator, power, to_odd, result, context)
        return round_ratio(numerator * power, 1, to_odd, result, context)
    except BaseException as error:
        return failure_of(error, context)


cdef inline bint approximate(tv_u64 digits, tv_i64 exponent, Binary *number) noexcept nogil:
    """Eisel and Lemire's method, for digits that are not zero. False if it cannot tell the first 54 bits."""
    if not TV_LOWEST_POWER <= exponent <= HIGHEST_POWER:
        number[0] = Binary(1ULL << 63, -2000 if exponent < 0 else 2000)
        return True
    cdef int zeros = leading_zeros(digits)
    cdef const tv_u64 *power = tv_powers_of_ten[exponent - TV_LOWEST_POWER]
    digits <<= zeros
    cdef tv_u128 product = <tv_u128>digits * power[0]
    cdef tv_u64 high = <tv_u64>(product >> 64)
    # The power is rounded down, so unless it is exact, the product falls short.
    cdef bint has_more = (<tv_u64>product != 0) | (<tv_u64>exponent > LARGEST_EXACT_POWER)
    if high & 0x1ff == 0x1ff and <tv_u64>exponent > LARGEST_EXACT_POWER:
        product += (<tv_u128>digits * power[1]) >> 64
        high = <tv_u64>(product >> 64)
        if high & 0x1ff == 0x1ff and <tv_u64>product == ~0ULL:
            if not -LARGEST_EXACT_POWER <= exponent < 0:
                return False
            # A fraction with so small a denominator is this near a boundary only by being on it.
            high += 1
            has_more = False
    cdef int is_short = 1 - (high >> 63)
    number.bits = high << is_short | has_more
    number.exponent = ((exponent * 1_741_647) >> 19) + 64 - zeros - is_short  # log2(10) in fixed point
    return True


cdef int round_numeral(Numeral numeral, bint to_odd, double *result, Context *context) noexcept nogil:
    """Rounds the magnitude from its first 19 digits, where those decide."""
    cdef tv_u64 digits = numeral.digits
    cdef tv_i64 exponent = numeral.exponent
    cdef bint has_more = False
    cdef Py_ssize_t i
    cdef char byte
    if numeral.count > WORD_DIGITS:
        digits = 0
        for i in range(numeral.spelling.size):
            byte = numeral.spelling.data[i]
            if byte == c'.':
                continue
            if digits < tv_whole_powers_of_ten[WORD_DIGITS - 1]:
                digits = 10 * digits + <tv_u8>(byte - c'0')
            else:
                exponent += 1
                has_more |= byte != c'0'
    if digits == 0:
        result[0] = 0
        return TV_OK
    cdef Binary low, high
    if approximate(digits, exponent, &low):
        if not has_more or (approximate(digits + 1, exponent, &high) and low.bits >> 10 == high.bits >> 10):
            low.bits |= has_more
            return round_binary(low, to_odd, result, context)
    return round_exactly(numeral, to_odd, result, context)


cdef inline void set_sign(double *magnitude, bint is_negative) noexcept nogil:
    store_word(<char *>magnitude, load_word(<char *>magnitude) | <tv_u64>is_negative << 63)


cdef int parse_any_float(Ref text, bint to_odd, double *result, Context *context) noexcept nogil:
    cdef Numeral numeral
    cdef int failure = TV_OK
    text = trimmed(text)
    if text.size == 0:
        return bad_value(context, NOT_A_NUMBER)
    cdef Py_ssize_t sign = sign_size(text.data, text.data + text.size)
    cdef Ref word = view(text.data + sign, text.size - sign)
    if scan_numeral(text, &numeral) == text.data + text.size:
        failure = round_numeral(numeral, to_odd, result, context)
    elif is_word(word, "inf", 3) or is_word(word, "infinity", 8):
        result[0] = INFINITY
    elif is_word(word, "nan", 3):
        result[0] = NAN
    else:
        return bad_value(context, NOT_A_NUMBER)
    if not failure:
        set_sign(result, text.data[0] == c'-')
    return failure


cdef inline int scan_short_decimal(const char *start, Py_ssize_t size, tv_u64 *digits) noexcept nogil:
    """Reads 1 to 8 bytes of digits and perhaps a point. Returns the number of decimals, or -1."""
    cdef tv_u64 values = digit_values(load_short(start, size)) << 8 * (8 - size), others = mark_others(values)
    cdef int point = 56
    if others:
        point = trailing_zeros(others) - 7
        if others & (others - 1) or <tv_u8>(values >> point) != c'.' ^ c'0' or size == 1:
            return -1
        values = values & ~0xffULL << point | (values & ((1ULL << point) - 1)) << 8
    digits[0] = join_digits(values)
    return 7 - (point >> 3)


cdef inline int scan_long_decimal(const char *start, Py_ssize_t size, tv_u64 *digits) noexcept nogil:
    """The same for more bytes, with the point among the first eight."""
    cdef tv_u64 head = load_word(start), whole = 0, fraction = 0, values
    cdef Py_ssize_t point = 1
    # Most long numerals start with "0.", and there a predicted branch spares the wait for the point's position.
    if head & 0xffff != c'0' | c'.' << 8:
        point = trailing_zeros(mark_others(digit_values(head)) | 1ULL << 63) >> 3
        whole = join_digits(first_values(head, point))
        if start[point] != c'.' or size > WORD_DIGITS + 1:
            return -1
    cdef Py_ssize_t decimals = size - point - 1
    if decimals <= 8:
        values = last_values(load_word(start + size - 8), decimals)
        fraction = join_digits(values)
        if not are_digits(values):
            return -1
    elif not read_many_digits(start + point + 1, decimals, &fraction):
        return -1
    digits[0] = whole * tv_whole_powers_of_ten[decimals] + fraction
    return decimals


cdef inline int parse_float(Ref text, double *result, const Options *options, Context *context) noexcept nogil:
    cdef bint is_negative = text.size > 0 and text.data[0] == c'-'
    cdef Py_ssize_t size = text.size - is_negative
    cdef tv_u64 digits = 0
    cdef int decimals = -1
    cdef Binary number
    if 0 < size <= 8:
        decimals = scan_short_decimal(text.data + is_negative, size, &digits)
    elif 8 < size <= WORD_DIGITS + 2:
        decimals = scan_long_decimal(text.data + is_negative, size, &digits)
    if decimals < 0:
        return parse_any_float(text, options.to_odd, result, context)

    # A division of exact numbers rounds correctly, but does not tell whether it rounded.
    # It would do for up to 16 bytes, but floats printed in full vary about that length, and would be mispredicted.
    cdef bint may_divide = size <= 14 and context.flags & TV_INEXACT and not options.to_odd
    if may_divide or decimals == 0 or digits == 0:
        result[0] = <double><tv_i64>digits / <double>tv_whole_powers_of_ten[decimals]
    else:
        # Neither step can fail with so few decimals.
        approximate(digits, -decimals, &number)
        round_binary(number, options.to_odd, result, context)
    set_sign(result, is_negative)
    return TV_OK


# Complex numbers and vecs

cdef int parse_complex(Ref text, Ref *result, const Options *options, Context *context) noexcept nogil:
    """Takes what Python's `complex` does: `1`, `2j`, `1-2j`, `(1+j)`."""
    cdef double *parts = <double *>new_value(context, result, 2, 8)
    if parts == NULL:
        return TV_FAIL_MEMORY
    parts[0] = parts[1] = 0
    text = trimmed(text)
    if text.size >= 2 and text.data[0] == c'(' and text.data[text.size - 1] == c')':
        text = trimmed(view(text.data + 1, text.size - 2))
    if text.size == 0 or text.data[text.size - 1] | 0x20 != c'j':
        return parse_any_float(text, options.to_odd, &parts[0], context)

    cdef Py_ssize_t split = 0, end = text.size - 1, i
    for i in range(end):
        if is_ascii_space(text.data[i]):
            return bad_value(context, "a complex number has no spaces inside")
        if i and sign_size(text.data + i, text.data + end) and text.data[i - 1] | 0x20 != c'e':
            split = i
    cdef int failure = parse_any_float(view(text.data, split), options.to_odd, &parts[0], context) if split else TV_OK
    if end - split == sign_size(text.data + split, text.data + end):
        parts[1] = -1 if text.data[split] == c'-' else 1
        return failure
    return failure or parse_any_float(view(text.data + split, end - split), options.to_odd, &parts[1], context)


cdef inline int parse_array(Ref text, Ref *result, const Options *options, Context *context) noexcept nogil:
    """The elements are i64 if there are no options, and else f64."""
    text = trimmed(text)
    if text.size < 2 or text.data[0] != c'[' or text.data[text.size - 1] != c']':
        return bad_value(context, "expected a JSON array of numbers")
    text = trimmed(view(text.data + 1, text.size - 2))
    cdef Py_ssize_t count = text.size > 0, start = 0, stop, i
    for i in range(text.size):
        count += text.data[i] == c','
    cdef double *out = <double *>new_value(context, result, count, 8)
    if out == NULL:
        return TV_FAIL_MEMORY

    cdef Ref element
    cdef int failure
    for i in range(count):
        stop = start
        while stop < text.size and text.data[stop] != c',':
            stop += 1
        element = trimmed(view(text.data + start, stop - start))
        start = stop + 1
        if element.size == 0 or not is_digit(element.data[element.size - 1]):
            return bad_value(context, "expected a JSON array of numbers")
        if options == NULL:
            failure = parse_integer(element, &out[i], 8, True, context)
        else:
            failure = parse_any_float(element, options.to_odd, &out[i], context)
        if failure:
            return failure
    return TV_OK


cdef inline int parse_vec_integer(Ref text, Ref *result, Context *context) noexcept nogil:
    return parse_array(text, result, NULL, context)


cdef inline int parse_vec_float(Ref text, Ref *result, const Options *options, Context *context) noexcept nogil:
    return parse_array(text, result, options, context)


include "parsing_loops.pxi"
