from tyval._core.kernels.abi cimport Context, Ref, tv_u128

# Writes a 64- or 128-bit integer. These return TV_OK or a failure.
cdef int store_integer(
    tv_u128 magnitude, bint is_negative, void *result, Py_ssize_t size, bint is_signed
) noexcept nogil
cdef int parse_integer(Ref text, void *result, Py_ssize_t size, bint is_signed, Context *context) noexcept nogil
cdef int parse_any_float(Ref text, bint to_odd, double *result, Context *context) noexcept nogil

# Rounds the ratio of two positive Python integers to f64.
cdef int round_ratio(object numerator, object denominator, bint to_odd, double *result, Context *context) except -1
