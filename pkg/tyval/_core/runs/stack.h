/* Whether this thread has too little stack for Python code that may call a program in its turn.
 *
 * Elsewhere Python's own limit on recursion comes first. On Windows a thread has as little as 2 MB. */
#ifndef TYVAL_STACK_H
#define TYVAL_STACK_H

#ifdef _WIN32

enum { TV_SPARE_STACK = 384 << 10 };

/* From windows.h, whose macros would take over many ordinary names. */
__declspec(dllimport) void GetCurrentThreadStackLimits(unsigned long long *low, unsigned long long *high);

static inline int tv_is_short_of_stack(void) {
    unsigned long long low, high;
    GetCurrentThreadStackLimits(&low, &high);
    return (unsigned long long)&low - low < (high - low < 2 * TV_SPARE_STACK ? (high - low) / 2 : TV_SPARE_STACK);
}

#else
#define tv_is_short_of_stack() 0
#endif

#endif
