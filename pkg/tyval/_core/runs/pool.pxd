# Threads that help whichever caller finds them idle.

ctypedef void (*Task)(void *job, bint is_caller) noexcept nogil
ctypedef void (*Watch)(void *job) noexcept nogil

cdef int thread_limit() noexcept nogil

# Runs `task` on this thread and on up to `helpers` others, and returns when all have left it. The task shares
# out its own work, since a helper may start late or never. `watch` is called now and then during the wait.
cdef void run_together(Task task, Watch watch, void *job, int helpers) noexcept nogil
