/* Whether this thread has too little stack for Python code that may call a program in its turn.
 *
 * Python's limit on recursion counts calls, and one that passes through a plan takes tens of kilobytes. */
#ifndef TYVAL_STACK_H
#define TYVAL_STACK_H

#include <Python.h>
#include <stdint.h>

enum { TV_SPARE_STACK = 384 << 10 };

typedef struct {
    uintptr_t low, size;
} tv_stack;

#if defined(_WIN32)

/* From windows.h, whose macros would take over many ordinary names. */
__declspec(dllimport) void GetCurrentThreadStackLimits(uintptr_t *low, uintptr_t *high);

static tv_stack tv_find_stack(void) {
    uintptr_t low, high;
    GetCurrentThreadStackLimits(&low, &high);
    return (tv_stack){low, high - low};
}

#elif defined(__APPLE__)
#include <pthread.h>

static tv_stack tv_find_stack(void) {
    const size_t size = pthread_get_stacksize_np(pthread_self());
    return (tv_stack){(uintptr_t)pthread_get_stackaddr_np(pthread_self()) - size, size};
}

#elif defined(__GLIBC__) /* musl tells only how far the first thread's stack has grown */
#include <pthread.h>

static tv_stack tv_find_stack(void) {
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
    }
    return (tv_stack){(uintptr_t)low, size};
}

#else
#define tv_find_stack() ((tv_stack){0, 0})
#endif

static inline int tv_is_short_of_stack(void) {
    static _Thread_local tv_stack stack;
    static _Thread_local int is_found;
    if (!is_found) stack = tv_find_stack(), is_found = 1;
    const uintptr_t left = (uintptr_t)__builtin_frame_address(0) - stack.low;
    return left < (stack.size < 2 * TV_SPARE_STACK ? stack.size / 2 : TV_SPARE_STACK);
}

#endif
