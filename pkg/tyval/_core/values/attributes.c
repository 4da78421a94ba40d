/* The one file that includes CPython's private headers. */
#define Py_BUILD_CORE_MODULE
#include "attributes.h"

#include <stddef.h>
#include <structmember.h>

#ifdef TV_KNOWS_VALUES
#include <internal/pycore_dict.h>

static Py_ssize_t place_among_values(PyTypeObject *class_, PyObject *name) {
#if PY_VERSION_HEX >= 0x030D0000
    _Static_assert(offsetof(PyDictValues, valid) == TV_VALUES_ARE_VALID, "the values lie elsewhere");
    _Static_assert(offsetof(PyDictValues, values) == sizeof(PyObject *), "the values lie elsewhere");
    const int has_values = PyType_HasFeature(class_, Py_TPFLAGS_INLINE_VALUES) && class_->tp_basicsize == sizeof(PyObject);
#else
    _Static_assert(offsetof(PyDictValues, values) == 0, "the values lie elsewhere");
    const int has_values = PyType_HasFeature(class_, Py_TPFLAGS_MANAGED_DICT);
#endif
    if (!has_values || !PyType_HasFeature(class_, Py_TPFLAGS_HEAPTYPE)) return 0;
    PyDictKeysObject *keys = ((PyHeapTypeObject *)class_)->ht_cached_keys;
    for (Py_ssize_t i = 0; keys && i < keys->dk_nentries; i++)
        if (PyUnicode_Compare(DK_UNICODE_ENTRIES(keys)[i].me_key, name) == 0) return ~i;
    return 0;
}
#else
#define place_among_values(class_, name) 0
#endif

Py_ssize_t tv_attribute_place(PyTypeObject *class_, PyObject *held, PyObject *name) {
    if (!Py_IS_TYPE(held, &PyMemberDescr_Type)) return place_among_values(class_, name);
    const PyMemberDef *slot = ((PyMemberDescrObject *)held)->d_member;
    return slot->type == T_OBJECT_EX && PyType_IsSubtype(class_, PyDescr_TYPE(held)) ? slot->offset : 0;
}
