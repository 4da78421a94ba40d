"""Reading a record or a collection straight into the slots of a plan."""

cimport cython
from libc.stdlib cimport calloc, free

from tyval._core.loops.scalar cimport slot
from tyval._core.values.arena cimport allocate
from tyval._core.values.value cimport Value

from tyval._core.values.nested import OutOfSteps


@cython.final
cdef class NestedArgument:
    """`ports` has, for each cell, its leaf and whether it is that leaf's presence. With `class_`, no other will do."""

    def __cinit__(self, Layout layout not None, list ports not None, class_):
        self.layout, self.class_, self.cell_count = layout, class_, len(ports)
        self.places = <int32_t *>calloc(len(ports), sizeof(int32_t))
        if self.places == NULL:
            raise MemoryError
        for i, (port, is_presence) in enumerate(ports):
            self.places[i], self.port_count = 2 * port + is_presence, port + 1

    def __dealloc__(self):
        free(self.places)

    cdef int fill(self, object given, char *frame, const Port *ports, Store *store) except -1:
        cdef char **cells = <char **>allocate(&store.context, self.cell_count * sizeof(char *))
        cdef Value unwanted
        cdef Value *value
        cdef const Port *port
        cdef int i
        if cells == NULL or (self.class_ is not None and type(given) is not self.class_):
            return False
        for i in range(self.cell_count):
            port = ports + (self.places[i] >> 1)
            if self.places[i] & 1:
                value = slot(frame, port.valid) if port.valid else &unwanted
            else:
                value = slot(frame, port.data)
            value.payload.wide.lo = value.payload.wide.hi = 0
            cells[i] = <char *>value
        store.refuses_none = ports.valid == 0
        try:
            return self.layout.read(given, cells, store)
        except (OutOfSteps, MemoryError):
            # The long way says which limit it is.
            return False
