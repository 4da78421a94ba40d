# The kernels' calling convention. kernels/abi.h, cast.h and routine.h explain it.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "routine.h" nogil:
    ctypedef uint8_t tv_bool
    ctypedef uint8_t tv_u8
    ctypedef uint16_t tv_u16
    ctypedef uint32_t tv_u32
    ctypedef uint64_t tv_u64
    ctypedef int8_t tv_i8
    ctypedef int16_t tv_i16
    ctypedef int32_t tv_i32
    ctypedef int64_t tv_i64
    # Cython needs only to know that these two are integers; C knows how wide.
    ctypedef unsigned long long tv_u128
    ctypedef long long tv_i128
    ctypedef float tv_f32
    ctypedef double tv_f64

    enum:
        TV_INEXACT
        TV_OVERFLOW
        TV_UNDERFLOW
        TV_INVALID
        TV_SATURATED
        TV_WRAPPED
        TV_FLUSHED

    enum:
        TV_OK
        TV_FAIL_OVERFLOW
        TV_FAIL_ZERO_DIVISION
        TV_FAIL_NEGATIVE_EXPONENT
        TV_FAIL_NEGATIVE_SHIFT
        TV_FAIL_RANGE
        TV_FAIL_FRACTION
        TV_FAIL_INDEX
        TV_FAIL_VALUE
        TV_FAIL_MEMORY
        TV_FAIL_RAISED
        TV_FAIL_STEPS
        TV_FAIL_DEPTH
        TV_FAIL_INTERRUPTED

    enum:
        TV_POLICY_RAISE
        TV_POLICY_SATURATE
        TV_POLICY_WRAP
        TV_CAST_PARAMS_SIZE

    ctypedef struct Ref "tv_ref":
        const char *data
        Py_ssize_t size

    ctypedef struct Context "tv_context":
        uint32_t flags
        const char *detail
        void *arena
        void *exception
        char *(*allocate)(Context *context, Py_ssize_t size) noexcept nogil

    ctypedef int (*KernelFunction "tv_kernel")(
        size_t n, void *out, const void *const *operands, const uint8_t *live, const void *params, Context *context
    ) noexcept nogil

    ctypedef struct Bound "tv_routine":
        KernelFunction kernel
        const void *params

    ctypedef struct Reducer "tv_reducer":
        const char *name
        size_t partial_size
        bint keeps_elements
        void (*fold)(size_t rows, size_t length, void *partials, const void *elements) noexcept nogil
        void (*combine)(size_t n, void *left, const void *right) noexcept nogil
        size_t (*finish)(size_t n, void *out, const void *partials, int policy) noexcept nogil
        void (*absorb)(size_t n, size_t depth, void *partials, const void *elements, ptrdiff_t stride) noexcept nogil
        void (*fold_down)(size_t n, size_t depth, void *partials, const void *elements, ptrdiff_t stride) noexcept nogil

    ctypedef struct Format "tv_format":
        int32_t encoding, size, bits, is_signed, exponent_bits, mantissa_bits, bias, has_zero

    ctypedef struct CastSpec "tv_cast_spec":
        Format source, target
        int32_t rounding, policy, write
        uint32_t report, forbid
        uint64_t seed

    ctypedef KernelFunction (*CastBinder "tv_cast_binder")(const CastSpec *spec, void *params) noexcept nogil

    ctypedef struct Level "tv_level":
        const char *name
        const KernelFunction *kernels
        const Reducer *reducers
        CastBinder bind_cast, bind_accumulate
