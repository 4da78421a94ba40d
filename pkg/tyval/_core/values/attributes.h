/* Reading an attribute where it lies, as CPython's own specialised instructions do. A look-up by name takes several
 * times as long. A place holds for as long as the class keeps its version. */
#ifndef TYVAL_ATTRIBUTES_H
#define TYVAL_ATTRIBUTES_H

#include <Python.h>
#include <stdint.h>

/* How one version of a class has one name. It is a word, so that threads which share one never see halves of two. */
typedef struct {
    _Alignas(8) uint32_t version;
    uint32_t way : 4;
    int32_t position : 28;
} tv_access;

static inline tv_access tv_load_access(tv_access *shared) {
    tv_access access;
    __atomic_load(shared, &access, __ATOMIC_RELAXED);
    return access;
}

static inline void tv_store_access(tv_access *shared, tv_access access) { __atomic_store(shared, &access, __ATOMIC_RELAXED); }

/* An instance without `__slots__` keeps its values in an array, in the order of keys that its class holds. Where that
 * array lies is private to each version of CPython, so any that is not known here gets the look-up. */
#if PY_VERSION_HEX < 0x03100000 && !defined(PYPY_VERSION) && !defined(Py_GIL_DISABLED)
#define TV_KNOWS_VALUES 1
#endif

/* From 3.13 they follow the object, after a word that has this byte. */
enum { TV_VALUES_ARE_VALID = 3 };

/* NULL once the instance has a dict in their place. */
static inline PyObject **tv_values_of(PyObject *holder) {
#if !defined(TV_KNOWS_VALUES)
    return NULL;
#elif PY_VERSION_HEX >= 0x030D0000
    return ((char *)(holder + 1))[TV_VALUES_ARE_VALID] ? (PyObject **)(holder + 1) + 1 : NULL;
#elif PY_VERSION_HEX >= 0x030C0000
    char *tagged = ((char **)holder)[-3];
    return (uintptr_t)tagged & 1 ? (PyObject **)(tagged + 1) : NULL;
#else
    return ((PyObject ***)holder)[-4];
#endif
}

/* The offset of a slot, the complement of a position among the values, or 0. `held` is what the class has by that
 * name, which is a slot's descriptor or no descriptor at all. */
Py_ssize_t tv_attribute_place(PyTypeObject *class_, PyObject *held, PyObject *name);

/* A peeked reference, or NULL if it takes a look-up. Without the GIL, only a look-up is safe. */
static inline PyObject *tv_attribute_at(PyObject *holder, Py_ssize_t place) {
#ifdef Py_GIL_DISABLED
    return NULL;
#else
    if (place >= 0) return place ? *(PyObject **)((char *)holder + place) : NULL;
    PyObject **values = tv_values_of(holder);
    return values ? values[~place] : NULL;
#endif
}

#endif
