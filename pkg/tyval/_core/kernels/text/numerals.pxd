from tyval._core.kernels.abi cimport tv_i64

cdef enum:
    NUMERAL_ROOM = 24  # what writing an f64 or a 64-bit integer may touch

# Each returns the end of what it wrote.
cdef char *write_i64(char *out, tv_i64 value) noexcept nogil
cdef char *write_f64(char *out, double value) noexcept nogil
