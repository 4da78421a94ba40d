# Columns of lists. A row of one cell is a `Ref` to its items, which lie in a child column.

from tyval._core.columns.column cimport Buffers
from tyval._core.kernels.abi cimport Context


# As `load_rows`, for any layout. Items that kernels cannot read in place are loaded into the arena, end to end.
cdef int load_with_items(
    const Buffers *storage, Py_ssize_t row, Py_ssize_t count, char *buffer, Py_ssize_t size, Context *context
) noexcept nogil
