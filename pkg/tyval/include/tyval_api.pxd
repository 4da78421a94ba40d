# Calling a tyval program from Cython. Put tyval.get_include() on Cython's include path and on the C compiler's.

from libc.stdint cimport uint32_t


cdef extern from "tyval_api.h":
    ctypedef struct tv_function

    # A `Program`, ready for values of the types in `signature`, such as "f64, u16 -> bool". It needs the GIL.
    tv_function *tv_open(object program, const char *signature) except NULL

    # One call, from any number of threads. There is a pointer to each input and each output, stored as in an array.
    # The bits of `tyval.Status` that it raises are added to `flags`, unless that is NULL.
    # A failure raises the program's own exception, and leaves the outputs and the flags as they were.
    int tv_call(
        const tv_function *function, const void *const *inputs, void *const *outputs, uint32_t *flags
    ) except -1 nogil

    # The same, but a failure only gives -1, and signals wait.
    int tv_try_call(
        const tv_function *function, const void *const *inputs, void *const *outputs, uint32_t *flags
    ) noexcept nogil

    # Whether each call takes the GIL for itself, as it does for text, JSON, tensors or a payload call in the program.
    bint tv_needs_gil(const tv_function *function) noexcept nogil

    # Lets go of the program. It takes NULL too.
    void tv_close(tv_function *function) noexcept nogil
