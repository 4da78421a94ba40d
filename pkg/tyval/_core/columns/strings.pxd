# NumPy's C interface to StringDType, which its own declarations lack before 2.3.

cdef extern from "numpy/arrayobject.h" nogil:
    enum:
        NPY_VSTRING

    ctypedef struct npy_string_allocator:
        pass

    ctypedef struct npy_packed_static_string:
        pass

    ctypedef struct npy_static_string:
        size_t size
        const char *buf

    ctypedef struct PyArray_StringDTypeObject:
        npy_static_string default_string

    npy_string_allocator *NpyString_acquire_allocator(const PyArray_StringDTypeObject *dtype)
    void NpyString_release_allocator(npy_string_allocator *allocator)
    int NpyString_load(npy_string_allocator *allocator, const npy_packed_static_string *packed, npy_static_string *text)
    int NpyString_pack(npy_string_allocator *allocator, npy_packed_static_string *packed, const char *text, size_t size)
