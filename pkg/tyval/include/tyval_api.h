/* Calling a tyval program from C or Cython. Put tyval.get_include() on the include path; there is nothing to link.
   tyval_api.pxd says what each function does. */
#ifndef TYVAL_API_H
#define TYVAL_API_H

#include <Python.h>
#include <stdint.h>

#define TV_API_VERSION 1

typedef struct tv_function tv_function;

/* Private. Later versions only add to the end, so a built caller goes on working. */
typedef struct {
    int version;
    tv_function *(*open)(PyObject *, const char *);
    int (*call)(const tv_function *, const void *const *, void *const *, uint32_t *, int);
    int (*needs_gil)(const tv_function *);
    void (*close)(tv_function *);
} tv_api_table;

/* A function starts with its table, so any file may call one that another file opened. */
#define TV_TABLE_OF(function) (*(const tv_api_table *const *)(function))

static inline tv_function *tv_open(PyObject *program, const char *signature) {
    PyObject *module = PyImport_ImportModule("tyval._core.foreign");
    if (module == NULL) return NULL;
    Py_DECREF(module);
    const tv_api_table *table = (const tv_api_table *)PyCapsule_Import("tyval._core.foreign.API", 0);
    if (table == NULL) return NULL;
    if (table->version < TV_API_VERSION) {
        PyErr_SetString(PyExc_ImportError, "this module was built for a newer tyval");
        return NULL;
    }
    return table->open(program, signature);
}

static inline int tv_call(const tv_function *function, const void *const *inputs, void *const *outputs,
                          uint32_t *flags) {
    return TV_TABLE_OF(function)->call(function, inputs, outputs, flags, 1);
}

static inline int tv_try_call(const tv_function *function, const void *const *inputs, void *const *outputs,
                              uint32_t *flags) {
    return TV_TABLE_OF(function)->call(function, inputs, outputs, flags, 0);
}

static inline int tv_needs_gil(const tv_function *function) { return TV_TABLE_OF(function)->needs_gil(function); }

static inline void tv_close(tv_function *function) {
    if (function != NULL) TV_TABLE_OF(function)->close(function);
}

#endif
