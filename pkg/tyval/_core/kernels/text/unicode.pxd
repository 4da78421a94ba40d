# The properties of code points, as the running Python has them. These only read tables, so they need no GIL.

cdef extern from "Python.h" nogil:
    bint is_space "Py_UNICODE_ISSPACE"(unsigned int point)
    bint is_alpha "Py_UNICODE_ISALPHA"(unsigned int point)
    bint is_decimal "Py_UNICODE_ISDECIMAL"(unsigned int point)
    bint is_digit "Py_UNICODE_ISDIGIT"(unsigned int point)
    bint is_numeric "Py_UNICODE_ISNUMERIC"(unsigned int point)
    bint is_printable "Py_UNICODE_ISPRINTABLE"(unsigned int point)
    bint is_line_break "Py_UNICODE_ISLINEBREAK"(unsigned int point)
    bint is_lower "Py_UNICODE_ISLOWER"(unsigned int point)
    bint is_upper "Py_UNICODE_ISUPPER"(unsigned int point)
    bint is_title "Py_UNICODE_ISTITLE"(unsigned int point)
    int decimal_value "Py_UNICODE_TODECIMAL"(unsigned int point)  # or -1

    # Where the other case has several code points, these give only the first.
    unsigned int to_lower "Py_UNICODE_TOLOWER"(unsigned int point)
    unsigned int to_upper "Py_UNICODE_TOUPPER"(unsigned int point)
