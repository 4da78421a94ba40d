# What differs on a Python without the GIL. `sharing.h` says what a peeked reference is.

from cpython.object cimport PyObject


cdef extern from "../values/sharing.h":
    const bint FREE_THREADED "TV_FREE_THREADED"

    PyObject *peek_member "tv_peek_member"(PyObject *dict_, PyObject *key) except? NULL
    bint peek_entry "tv_peek_entry"(PyObject *dict_, Py_ssize_t *position, PyObject **key, PyObject **value)
    void unpeek "tv_unpeek"(PyObject *peeked)
    object owned "tv_own"(PyObject *peeked)  # in place of `unpeek`
    PyObject *keep_peeked "tv_own"(PyObject *peeked)  # the same, for a call that takes the reference over

    void make_lasting "tv_make_lasting"(object singleton)
    void defer_counting "tv_defer_counting"(object shared)

    # These count no reference to what threads share.
    PyObject *item_of "PyTuple_GET_ITEM"(PyObject *items, Py_ssize_t position) nogil
    Py_ssize_t length_of "PyTuple_GET_SIZE"(PyObject *items)
    object call_lent "PyObject_CallOneArg"(PyObject *function, object argument)

    # Of a tuple, or of a list that may have shrunk.
    object item_or_none "tv_item_or_none"(object sequence, Py_ssize_t position)
