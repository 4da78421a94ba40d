from tyval._core.kernels.abi cimport tv_i64, tv_u64, tv_u128

cdef enum:
    NUMERAL_ROOM = 24  # what writing an f64 or a 64-bit integer may touch

# Each returns the end of what it wrote.
cdef char *write_i64(char *out, tv_i64 value) noexcept nogil
cdef char *write_f64(char *out, double value) noexcept nogil
cdef char *write_u128(char *out, tv_u128 value) noexcept nogil

# Each gives the exponent by which a finite value's magnitude is `significand * 2**exponent`, or at its
# shortest `digits * 10**exponent`. The second takes no zero.
cdef int split_float(double value, tv_u64 *significand) noexcept nogil
cdef int shortest_digits(double value, tv_u64 *digits) noexcept nogil

# The magnitude times `10**precision`, to nearest even. False if it has no fraction, or the precision is above 19.
cdef bint round_quickly(double value, tv_i64 precision, tv_u128 *units) noexcept nogil
