/* What the pool needs of the system's threads. */
#ifndef TYVAL_THREADS_H
#define TYVAL_THREADS_H

/* A worker may run Python code, which expects a stack like the main thread's. macOS would give it 512 KB. */
enum { TV_STACK_BYTES = 8 << 20 };

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

typedef SRWLOCK tv_mutex;
typedef CONDITION_VARIABLE tv_condition;
typedef unsigned tv_thread_result;

#define tv_open_mutex InitializeSRWLock
#define tv_lock AcquireSRWLockExclusive
#define tv_unlock ReleaseSRWLockExclusive
#define tv_open_condition InitializeConditionVariable
#define tv_wake_one WakeConditionVariable
#define tv_wake_all WakeAllConditionVariable
#define tv_wait(condition, mutex) SleepConditionVariableSRW(condition, mutex, INFINITE, 0)
#define tv_wait_for(condition, mutex, milliseconds) SleepConditionVariableSRW(condition, mutex, milliseconds, 0)
#define tv_after_fork(function) ((void)(function))

static inline int tv_start_thread(tv_thread_result (*body)(void *), void *argument) {
    uintptr_t thread = _beginthreadex(NULL, TV_STACK_BYTES, body, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread) CloseHandle((HANDLE)thread);
    return thread != 0;
}

#else

#include <pthread.h>
#include <signal.h>
#include <time.h>

typedef pthread_mutex_t tv_mutex;
typedef pthread_cond_t tv_condition;
typedef void *tv_thread_result;

#define tv_open_mutex(mutex) pthread_mutex_init(mutex, NULL)
#define tv_lock pthread_mutex_lock
#define tv_unlock pthread_mutex_unlock
#define tv_open_condition(condition) pthread_cond_init(condition, NULL)
#define tv_wake_one pthread_cond_signal
#define tv_wake_all pthread_cond_broadcast
#define tv_wait pthread_cond_wait
#define tv_after_fork(function) pthread_atfork(NULL, NULL, function)

static inline int tv_wait_for(tv_condition *condition, tv_mutex *mutex, int milliseconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += milliseconds * 1000000L;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    return pthread_cond_timedwait(condition, mutex, &until) == 0;
}

static inline int tv_start_thread(tv_thread_result (*body)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t every, before;
    if (pthread_attr_init(&attributes)) return 0;
    pthread_attr_setstacksize(&attributes, TV_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* The thread inherits this mask, which leaves signals to Python's threads. */
    sigfillset(&every);
    pthread_sigmask(SIG_SETMASK, &every, &before);
    int has_started = pthread_create(&thread, &attributes, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}

#endif

#endif
