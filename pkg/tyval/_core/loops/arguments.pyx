"""Records and collections straight into the slots of a plan, and out of them."""

cimport cython
from libc.stdint cimport intptr_t
from libc.stdlib cimport calloc, free

from tyval._core.kernels.abi cimport Ref
from tyval._core.loops.scalar cimport slot
from tyval._core.values.arena cimport allocate
from tyval._core.values.value cimport Value

from tyval._core.values.nested import OutOfSteps

cdef enum:
    MOST_CELLS = 128

MOST_RESULT_CELLS = MOST_CELLS
cdef char PRESENT = True


cdef int32_t *places_of(list ports) except NULL:
    cdef int32_t *places = <int32_t *>calloc(len(ports), sizeof(int32_t))
    if places == NULL:
        raise MemoryError
    for i, (port, is_presence) in enumerate(ports):
        places[i] = 2 * port + is_presence
    return places


@cython.final
cdef class NestedArgument:
    """`ports` has, for each cell, its leaf and whether it is that leaf's presence. With `class_`, no other will do."""

    def __cinit__(self, Layout layout not None, list ports not None, class_):
        self.layout, self.class_, self.cell_count = layout, class_, len(ports)
        self.places, self.port_count = places_of(ports), ports[-1][0] + 1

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


@cython.final
cdef class NestedResult:
    """`ports` is as for an argument, but counts from the plan's first output."""

    def __cinit__(self, Layout layout not None, list ports not None):
        if len(ports) > MOST_CELLS:
            raise SystemError("a result has too many cells")
        self.layout, self.cell_count, self.places = layout, len(ports), places_of(ports)

    def __dealloc__(self):
        free(self.places)

    cdef object make(self, char *frame, const Port *ports):
        cdef Ref cells[MOST_CELLS]
        cdef intptr_t operand
        cdef const Port *port
        cdef int i
        for i in range(self.cell_count):
            port = ports + (self.places[i] >> 1)
            operand = port.valid if self.places[i] & 1 else port.data
            cells[i].data, cells[i].size = <char *>slot(frame, operand) if operand else &PRESENT, 1
        return self.layout.root.write(cells, 0)
