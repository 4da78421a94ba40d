"""The thread pool. Each worker has its own lock, so callers run side by side and never wait for one another."""

import os


cdef extern from "../runs/threads.h" nogil:
    ctypedef struct tv_mutex:
        pass
    ctypedef struct tv_condition:
        pass
    ctypedef size_t tv_thread_result
    void tv_open_mutex(tv_mutex *)
    void tv_lock(tv_mutex *)
    void tv_unlock(tv_mutex *)
    void tv_open_condition(tv_condition *)
    void tv_wake_one(tv_condition *)
    void tv_wake_all(tv_condition *)
    void tv_wait(tv_condition *, tv_mutex *)
    bint tv_wait_for(tv_condition *, tv_mutex *, int milliseconds)  # False if the time ran out
    bint tv_start_thread(tv_thread_result (*body)(void *) noexcept nogil, void *argument)
    void tv_after_fork(void (*in_child)() noexcept nogil)


cdef enum:
    MAX_THREADS = 256
    WATCH_MILLISECONDS = 20


cdef struct Worker:
    tv_mutex lock
    tv_condition assigned, finished
    bint exists, is_running
    Task task
    void *job  # NULL when idle


cdef Worker workers[MAX_THREADS]
cdef int limit = 1


cdef void forget_workers() noexcept nogil:
    """The state at import, and in the child of a fork, which has none of its parent's threads."""
    cdef int i
    for i in range(MAX_THREADS):
        tv_open_mutex(&workers[i].lock)
        tv_open_condition(&workers[i].assigned)
        tv_open_condition(&workers[i].finished)
        workers[i].exists = workers[i].is_running = False
        workers[i].job = NULL


cdef tv_thread_result serve(void *argument) noexcept nogil:
    cdef Worker *worker = <Worker *>argument
    tv_lock(&worker.lock)
    while True:
        while worker.job == NULL:
            tv_wait(&worker.assigned, &worker.lock)
        worker.is_running = True
        tv_unlock(&worker.lock)
        worker.task(worker.job, False)
        tv_lock(&worker.lock)
        worker.job, worker.is_running = NULL, False
        tv_wake_all(&worker.finished)


cdef bint assign(Worker *worker, Task task, void *job) noexcept nogil:
    tv_lock(&worker.lock)
    worker.exists = worker.exists or tv_start_thread(serve, worker)
    cdef bint is_free = worker.exists and worker.job == NULL
    if is_free:
        worker.task, worker.job = task, job
    tv_unlock(&worker.lock)
    if is_free:
        tv_wake_one(&worker.assigned)
    return is_free


cdef void dismiss(Worker *worker, Watch watch, void *job) noexcept nogil:
    tv_lock(&worker.lock)
    if worker.job == job and not worker.is_running:
        worker.job = NULL
    while worker.job == job:
        if not tv_wait_for(&worker.finished, &worker.lock, WATCH_MILLISECONDS):
            tv_unlock(&worker.lock)
            watch(job)
            tv_lock(&worker.lock)
    tv_unlock(&worker.lock)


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
tv_after_fork(forget_workers)
set_num_threads(default_threads())
