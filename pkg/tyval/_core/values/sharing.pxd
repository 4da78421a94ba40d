# What differs on a Python without the GIL. `sharing.h` says what a peeked reference is.

from cpython.object cimport PyObject


cdef extern from "../values/sharing.h":
    const bint FREE_THREADED "TV_FREE_THREADED"

    PyObject *peek_member "tv_peek_member"(PyObject *dict_, PyObject *key) except? NULL
    bint peek_entry "tv_peek_entry"(PyObject *dict_, Py_ssize_t *position, PyObject **key, PyObject **value)
    void unpeek "tv_unpeek"(PyObject *peeked)
    object owned "tv_own"(PyObject *peeked)  # in place of `unpeek`
    PyObject *keep_peeked "tv_own"(PyObject *peeked)  # the same, for a call that takes the reference over

    # Of a tuple, or of a list that may have shrunk.
    object item_or_none "tv_item_or_none"(object sequence, Py_ssize_t position)
