"""A scalar plan whose slots last between runs, so that only stale parts of it need to run again."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.object cimport PyObject
from cpython.ref cimport Py_CLEAR
from libc.stdint cimport uint64_t

from tyval._core.kernels.elements cimport trailing_zeros
from tyval._core.runs.run cimport Run, Settings, start_run, tv_enter_ieee, tv_leave_ieee
from tyval._core.loops.scalar cimport Machine, Port, ScalarPlan, slot
from tyval._core.values.value cimport VEC, Descriptor, Value, accept


@cython.no_gc_clear
cdef class Session:
    """The plan is cut into segments, each ending in a halt. A set of segments is a mask, as little-endian bytes.

    `inputs` has `(first port, ports, the segments that it feeds, is no aggregate)` by name, and `outputs` the
    same with the segments that each needs. All inputs start as None.
    """

    cdef ScalarPlan plan
    cdef Run run
    cdef Machine machine
    cdef dict inputs, outputs
    cdef list entries
    cdef bytearray stale
    cdef Py_ssize_t words
    cdef bint is_open, is_busy

    def _start(self, ScalarPlan plan not None, Settings settings not None, list entries, dict inputs, dict outputs):
        if self.is_open:
            raise RuntimeError("the kernel has already started")
        self.plan, self.run = plan, start_run(settings)
        self.entries, self.inputs, self.outputs = entries, inputs, outputs
        self.words = (len(entries) + 63) // 64
        self.stale = bytearray(b"\xff" * (8 * self.words))
        self.is_open = True
        if failure := plan.open(&self.machine, &self.run.allowance, <PyObject *>self.run):
            raise plan.error(&self.machine, failure, settings)
        self.machine.runs_in_parts = True
        for port in range(plan.input_count):
            plan.write(&self.machine, port, None)

    def __dealloc__(self):
        if self.is_open:
            self.plan.close(&self.machine)

    cdef int require_idle(self) except -1:
        if self.is_busy or not self.is_open:
            raise RuntimeError("a kernel serves one caller at a time; make one for each thread")
        return 0

    cdef void mark(self, bytes fed) noexcept:
        cdef Py_ssize_t i
        cdef uint64_t *stale = <uint64_t *><char *>self.stale
        for i in range(self.words):
            stale[i] |= (<const uint64_t *>PyBytes_AS_STRING(fed))[i]

    @cython.critical_section
    def set(self, name, value, /):
        """set($self, name, value, /)\n--\n\nGive an input a value or None. If that fails, the old one stays."""
        environment = tv_enter_ieee()
        try:
            self.write(name, value)
        finally:
            tv_leave_ieee(environment)

    cdef inline int write(self, name, value) except -1:
        cdef Value fresh
        cdef Value *held
        cdef const Port *port
        cdef Descriptor descriptor
        self.require_idle()
        cdef tuple entry = self.inputs.get(name)
        if entry is not None and entry[3]:
            port = &self.plan.inputs[<Py_ssize_t>entry[0]]
            descriptor, fresh.owner = <Descriptor>port.descriptor, NULL
            # What the host could change later takes the slow way, which copies it.
            if descriptor.storage < VEC and accept(value, descriptor, &fresh):
                held = slot(<char *>self.machine.slots, port.data)
                if self.plan.holds_references:
                    Py_CLEAR(held.owner)
                held[0] = fresh
                slot(<char *>self.machine.slots, port.valid).payload.word = True
                self.mark(entry[2])
                return 0
        leaves = self._leaves_for(name, value)
        self.require_idle()
        for offset, leaf in enumerate(leaves):
            self.plan.write(&self.machine, entry[0] + offset, leaf)
        self.mark(entry[2])
        return 0

    @cython.critical_section
    def get(self, name, /):
        """get($self, name, /)\n--\n\nAn output's value for the inputs as they now are."""
        return self.refresh(name)

    cdef inline object refresh(self, name):
        cdef Py_ssize_t i
        cdef uint64_t due
        cdef int bit
        self.require_idle()
        cdef tuple entry = self.outputs.get(name)
        if entry is None:
            raise self._unknown_output(name)
        cdef const uint64_t *needed = <const uint64_t *>PyBytes_AS_STRING(entry[2])
        cdef uint64_t *stale = <uint64_t *><char *>self.stale
        self.run.renew()
        self.machine.fuel, self.is_busy = 0, True
        environment = tv_enter_ieee()
        try:
            for i in range(self.words):
                due = stale[i] & needed[i]
                while due:
                    bit = trailing_zeros(due)
                    self.plan.complete(&self.machine, self.entries[64 * i + bit], self.run.settings)
                    if self.machine.failures == NULL:
                        stale[i] &= ~(<uint64_t>1 << bit)
                    due &= due - 1
            if self.machine.failures != NULL:
                (<object>self.machine.failures).conclude()
            return self.read(name, entry)
        finally:
            Py_CLEAR(self.machine.failures)
            self.is_busy = False
            tv_leave_ieee(environment)

    cdef inline object read(self, name, tuple entry):
        cdef Py_ssize_t first = entry[0], i
        if entry[3] and (<Descriptor>self.plan.outputs[first].descriptor).storage < VEC:
            return self.plan.read(&self.machine, first)
        self.plan.require_room(&self.machine, first, entry[1], self.run.settings)
        return self._value_from(name, [self.plan.read(&self.machine, first + i) for i in range(<Py_ssize_t>entry[1])])
