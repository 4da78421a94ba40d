"""The thread pool. Each worker has its own lock, so callers run side by side and never wait for one another."""

import os

from posix.signal cimport SIG_SETMASK, sigfillset, sigset_t
from posix.time cimport CLOCK_REALTIME, clock_gettime, timespec


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t *, void *, void *(*)(void *) noexcept nogil, void *)
    int pthread_detach(pthread_t)
    int pthread_atfork(void (*)() noexcept nogil, void (*)() noexcept nogil, void (*)() noexcept nogil)
    int pthread_sigmask(int, const sigset_t *, sigset_t *)
    int pthread_mutex_init(pthread_mutex_t *, void *)
    int pthread_mutex_lock(pthread_mutex_t *)
    int pthread_mutex_unlock(pthread_mutex_t *)
    int pthread_cond_init(pthread_cond_t *, void *)
    int pthread_cond_signal(pthread_cond_t *)
    int pthread_cond_broadcast(pthread_cond_t *)
    int pthread_cond_wait(pthread_cond_t *, pthread_mutex_t *)
    int pthread_cond_timedwait(pthread_cond_t *, pthread_mutex_t *, const timespec *)


cdef enum:
    MAX_THREADS = 256
    WATCH_NANOSECONDS = 20_000_000


cdef struct Worker:
    pthread_mutex_t lock
    pthread_cond_t assigned, finished
    bint exists, is_running
    Task task
    void *job  # NULL when idle


cdef Worker workers[MAX_THREADS]
cdef int limit = 1


cdef void forget_workers() noexcept nogil:
    """The state at import, and in the child of a fork, which has none of its parent's threads."""
    cdef int i
    for i in range(MAX_THREADS):
        pthread_mutex_init(&workers[i].lock, NULL)
        pthread_cond_init(&workers[i].assigned, NULL)
        pthread_cond_init(&workers[i].finished, NULL)
        workers[i].exists = workers[i].is_running = False
        workers[i].job = NULL


cdef void *serve(void *argument) noexcept nogil:
    cdef Worker *worker = <Worker *>argument
    pthread_mutex_lock(&worker.lock)
    while True:
        while worker.job == NULL:
            pthread_cond_wait(&worker.assigned, &worker.lock)
        worker.is_running = True
        pthread_mutex_unlock(&worker.lock)
        worker.task(worker.job, False)
        pthread_mutex_lock(&worker.lock)
        worker.job, worker.is_running = NULL, False
        pthread_cond_broadcast(&worker.finished)


cdef bint spawn(Worker *worker) noexcept nogil:
    cdef pthread_t thread
    cdef sigset_t every, before
    # The thread inherits this mask, which leaves signals to Python's threads.
    sigfillset(&every)
    pthread_sigmask(SIG_SETMASK, &every, &before)
    cdef bint started = pthread_create(&thread, NULL, serve, worker) == 0
    pthread_sigmask(SIG_SETMASK, &before, NULL)
    if started:
        pthread_detach(thread)
    return started


cdef bint assign(Worker *worker, Task task, void *job) noexcept nogil:
    pthread_mutex_lock(&worker.lock)
    worker.exists = worker.exists or spawn(worker)
    cdef bint is_free = worker.exists and worker.job == NULL
    if is_free:
        worker.task, worker.job = task, job
    pthread_mutex_unlock(&worker.lock)
    if is_free:
        pthread_cond_signal(&worker.assigned)
    return is_free


cdef void dismiss(Worker *worker, Watch watch, void *job) noexcept nogil:
    cdef timespec until
    pthread_mutex_lock(&worker.lock)
    if worker.job == job and not worker.is_running:
        worker.job = NULL
    while worker.job == job:
        clock_gettime(CLOCK_REALTIME, &until)
        until.tv_nsec += WATCH_NANOSECONDS
        until.tv_sec += until.tv_nsec // 1_000_000_000
        until.tv_nsec %= 1_000_000_000
        if pthread_cond_timedwait(&worker.finished, &worker.lock, &until):
            pthread_mutex_unlock(&worker.lock)
            watch(job)
            pthread_mutex_lock(&worker.lock)
    pthread_mutex_unlock(&worker.lock)


cdef int thread_limit() noexcept nogil:
    return limit


cdef void run_together(Task task, Watch watch, void *job, int helpers) noexcept nogil:
    cdef int asked = 0, i
    while helpers > 0 and asked < limit - 1:
        helpers -= assign(&workers[asked], task, job)
        asked += 1
    task(job, True)
    for i in range(asked):
        dismiss(&workers[i], watch, job)


def get_num_threads():
    """get_num_threads()\n--\n\nHow many threads one call may use, the caller's included."""
    return limit


def set_num_threads(n):
    """set_num_threads(n)\n--\n\nSet how many threads one call may use, and return the number before."""
    global limit
    if isinstance(n, bool) or not hasattr(n, "__index__") or n < 1:
        raise ValueError(f"the number of threads must be a positive integer, not {n!r}")
    before, limit = limit, min(n, MAX_THREADS)
    return before


cdef default_threads():
    text = os.environ.get("TYVAL_NUM_THREADS", "").strip()
    if not text:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not (text.isascii() and text.isdigit() and int(text)):
        raise ValueError(f"TYVAL_NUM_THREADS must be a positive integer, not {text!r}")
    return int(text)


forget_workers()
pthread_atfork(NULL, NULL, forget_workers)
set_num_threads(default_threads())
