/* Reading an attribute where it lies, as CPython's own specialised instructions do. A look-up by name takes several
 * times as long. A place holds for as long as the class keeps its version. */
#ifndef TYVAL_ATTRIBUTES_H
#define TYVAL_ATTRIBUTES_H

#include <Python.h>
#include <structmember.h>

/* An instance without `__slots__` keeps its values in an array, in the order of keys that its class holds. Only
 * CPython's private headers say where, so any other version of it gets the look-up. */
#if PY_VERSION_HEX < 0x030E0000 && !defined(PYPY_VERSION) && !defined(Py_GIL_DISABLED)
#define TV_KNOWS_VALUES 1
#else
#define TV_KNOWS_VALUES 0
#endif

#if TV_KNOWS_VALUES
#ifndef Py_BUILD_CORE
#define Py_BUILD_CORE
#include <internal/pycore_dict.h>
#undef Py_BUILD_CORE
#else
#include <internal/pycore_dict.h>
#endif

/* NULL once the instance has a dict in its place. */
static inline PyDictValues *tv_values_of(PyObject *holder) {
#if PY_VERSION_HEX >= 0x030D0000
    PyDictValues *values = (PyDictValues *)(holder + 1);
    return values->valid ? values : NULL;
#elif PY_VERSION_HEX >= 0x030C0000
    char *tagged = ((char **)holder)[-3];
    return (uintptr_t)tagged & 1 ? (PyDictValues *)(tagged + 1) : NULL;
#else
    return ((PyDictValues **)holder)[-4];
#endif
}

static inline Py_ssize_t tv_place_among_values(PyTypeObject *class_, PyObject *name) {
#if PY_VERSION_HEX >= 0x030D0000
    const unsigned long needed = Py_TPFLAGS_HEAPTYPE | Py_TPFLAGS_INLINE_VALUES;
    if (class_->tp_basicsize != sizeof(PyObject)) return 0;
#else
    const unsigned long needed = Py_TPFLAGS_HEAPTYPE | Py_TPFLAGS_MANAGED_DICT;
#endif
    PyDictKeysObject *keys = (class_->tp_flags & needed) == needed ? ((PyHeapTypeObject *)class_)->ht_cached_keys : NULL;
    for (Py_ssize_t i = 0; keys && i < keys->dk_nentries; i++)
        if (PyUnicode_Compare(DK_UNICODE_ENTRIES(keys)[i].me_key, name) == 0) return ~i;
    return 0;
}
#else
#define tv_place_among_values(class_, name) 0
#endif

/* The offset of a slot, the complement of a position among the values, or 0. `held` is what the class has by that
 * name, which is a slot's descriptor or no descriptor at all. */
static inline Py_ssize_t tv_attribute_place(PyTypeObject *class_, PyObject *held, PyObject *name) {
    if (!Py_IS_TYPE(held, &PyMemberDescr_Type)) return tv_place_among_values(class_, name);
    const PyMemberDef *slot = ((PyMemberDescrObject *)held)->d_member;
    return slot->type == T_OBJECT_EX && PyType_IsSubtype(class_, PyDescr_TYPE(held)) ? slot->offset : 0;
}

/* A borrowed reference, or NULL if it takes a look-up. */
static inline PyObject *tv_attribute_at(PyObject *holder, Py_ssize_t place) {
#if TV_KNOWS_VALUES
    if (place < 0) {
        PyDictValues *values = tv_values_of(holder);
        return values ? values->values[~place] : NULL;
    }
#endif
    return place ? *(PyObject **)((char *)holder + place) : NULL;
}

#endif
