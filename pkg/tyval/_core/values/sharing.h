/* Reading a container that another thread may change.
 *
 * With the GIL, a borrowed reference lasts until Python code runs. Without it, it does not last at all. So a *peeked*
 * reference is borrowed in an ordinary build and counted in a free-threaded one, and `tv_unpeek` ends it. */
#ifndef TYVAL_SHARING_H
#define TYVAL_SHARING_H

#include <Python.h>

#ifdef Py_GIL_DISABLED

#define TV_FREE_THREADED 1
#define tv_unpeek Py_DECREF

static inline PyObject *tv_peek_member(PyObject *dict, PyObject *key) {
    PyObject *member;
    PyDict_GetItemRef(dict, key, &member);
    return member;
}

static inline int tv_peek_entry(PyObject *dict, Py_ssize_t *position, PyObject **key, PyObject **value) {
    int has_more;
    Py_BEGIN_CRITICAL_SECTION(dict);
    if ((has_more = PyDict_Next(dict, position, key, value))) {
        Py_INCREF(*key);
        Py_INCREF(*value);
    }
    Py_END_CRITICAL_SECTION();
    return has_more;
}

#else

#define TV_FREE_THREADED 0
#define tv_unpeek(peeked) ((void)(peeked))
#define tv_peek_member PyDict_GetItemWithError
#define tv_peek_entry PyDict_Next

#endif

static inline PyObject *tv_own(PyObject *peeked) { return TV_FREE_THREADED ? peeked : Py_NewRef(peeked); }

/* For an object that lasts as long as the process anyway. No thread counts its references from then on. */
static inline void tv_make_lasting(PyObject *object) {
    if (TV_FREE_THREADED) Py_SET_REFCNT(object, PY_SSIZE_T_MAX / 8);
}

/* The interpreter then counts no references to it, as to a function, and only the cyclic collector frees it. */
static inline void tv_defer_counting(PyObject *object) {
#if TV_FREE_THREADED && PY_VERSION_HEX >= 0x030E0000
    PyUnstable_Object_EnableDeferredRefcount(object);
#endif
}

static inline PyObject *tv_item_or_none(PyObject *sequence, Py_ssize_t position) {
#ifdef Py_GIL_DISABLED
    if (PyList_Check(sequence)) {
        PyObject *item = PyList_GetItemRef(sequence, position);
        if (item == NULL) PyErr_Clear();
        return item ? item : Py_None;
    }
#endif
    return Py_NewRef(position < PySequence_Fast_GET_SIZE(sequence) ? PySequence_Fast_GET_ITEM(sequence, position) : Py_None);
}

#endif
