"""`Value`, its run-time type descriptors, and the crossing between Python objects and payloads."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.complex cimport PyComplex_FromDoubles, PyComplex_ImagAsDouble, PyComplex_RealAsDouble
from cpython.datetime cimport (
    PyDate_CheckExact, PyDateTime_CheckExact, datetime_hour, datetime_microsecond, datetime_minute, datetime_second,
    datetime_tzinfo, date_day, date_month, date_year, import_datetime,
)
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport Py_CLEAR, Py_INCREF
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport UINT32_MAX, int32_t
from libc.string cimport memcpy

from tyval._core.kernels.abi cimport TV_INEXACT, TV_OK, Context, tv_i128
from tyval._core.values.items cimport Items, copy_items
from tyval._core.values.sharing cimport call_lent, item_of, length_of

import weakref

from tyval._base.host_values import JsonString
from tyval._base.locks import ProcessLock
from tyval._core.kernels.dispatch import bind_cast

cnp.import_array()

cdef extern from *:
    """
    #define TV_ASSERT_LAYOUT(value) \
        _Static_assert(sizeof(value) <= 40 && _Alignof(__typeof__(value)) == 8, "a Value fits 40 bytes, aligned to 8")
    #if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
    #error "Payloads are laid out for little-endian processors."
    #endif
    """
    void TV_ASSERT_LAYOUT(Value value)

cdef extern from "time/calendar.h" nogil:
    ctypedef struct civil:
        int32_t year, month, day
    int32_t days_of(civil date)

import_datetime()

cdef Value layout_probe
TV_ASSERT_LAYOUT(layout_probe)

CARRIERS = (
    "none", "u64", "i64", "f64", "bool", "u128", "i128", "reg128", "complex", "unit", "str", "bytes", "json", "vec",
    "ext", "handle",
)
REGISTER_VIEWS = ("reg128", "i8x16", "i16x8", "i32x4", "i64x2", "f16x8", "f32x4", "f64x2")
PLAIN = {"f64": REAL, "i64": WHOLE, "bool": TRUTH, "str": TEXT, "date": DAY, "datetime": MOMENT}

cdef dict descriptors = {}
cdef object custom_descriptors = weakref.WeakValueDictionary()  # text can name types without end
cdef object describing = ProcessLock()
cdef object LOW_64 = (1 << 64) - 1
cdef object box_class = Box
cdef object ext_class = Box


@cython.final
cdef class Descriptor:
    """What the core knows of a type. `describe` interns them."""

    def __init__(self, type_):
        cdef Descriptor part
        kind = type_.kind
        self.type, self.bits, self.plain = type_, type_.bits, PLAIN.get(type_.name, NOT_PLAIN)
        self.size = 16 if self.bits == 0 else max(1, 1 << ((self.bits - 1) // 8).bit_length())
        self.part_size = self.size if type_.part is type_ else max(1, type_.part.bits // 8)
        carrier = kind
        if type_._family is not None:
            self.storage, self.physical = LOGICAL, describe(type_._physical)
            self.size, self.part_size, carrier = self.physical.size, self.physical.size, CARRIERS[self.physical.carrier]
            self.python_class, store, load = type_._family.python_form(type_)
            self.store, self.load = tuple(store), tuple(load)
            if type_._family.is_exact_number:
                self.precision, self.scale = type_._parameters
        elif kind == "bool":
            self.storage = BOOL
        elif kind == "integer" and self.bits == 128:
            self.storage, carrier = I128 if type_.signed else U128, type_.name
        elif kind == "integer":
            self.storage, carrier = (SIGNED, "i64") if type_.signed else (UNSIGNED, "u64")
            self.high = (<uint64_t>-1 >> (64 - self.bits)) >> <bint>type_.signed
            self.low = -<int64_t>self.high - 1 if type_.signed else 0
        elif kind == "float":
            self.storage = {"f32": F32, "f64": F64}.get(type_.name, CODED_FLOAT)
            carrier = "f64" if self.storage == F64 else "u64"
        elif kind == "complex":
            self.storage = C128 if self.bits == 128 else C64
        elif kind == "unit":
            self.storage, self.size, self.part_size = UNIT, 1, 1
        elif kind == "register":
            self.storage, carrier, self.lanes = REGISTER, "reg128", REGISTER_VIEWS.index(type_.name)
        elif kind == "items":
            part = describe(type_.part)
            self.storage, self.part_size, self.nesting = ITEMS, part.size, Nesting(1, part.size, part.storage == OBJECT)
            if STR <= part.storage < OBJECT:
                self.nesting = Nesting(part.nesting.depth + 1, part.nesting.size, part.nesting.holds_objects)
        else:
            self.storage = {"str": STR, "bytes": BYTES, "vec": VEC}.get(kind, OBJECT)
            self.nesting = Nesting(1, self.part_size if self.storage == VEC else 1, False)
            self.taken = {"json": (dict, list, JsonString), "ext": (ext_class,)}.get(kind, ())
        self.carrier = CARRIERS.index(carrier if carrier in CARRIERS else "handle")
        if self.storage == CODED_FLOAT or (self.storage == C64 and self.bits < 64):
            f64 = type(type_)("f64")
            self.decode = bind_cast(type_.part, f64, "nearest_even", "ieee", report=0)
            self.encode = bind_cast(f64, type_.part, "nearest_even", "raise", report=0, forbid=TV_INEXACT)

    cdef object dtype(self):
        """Of an array of these values; for a vec, of its elements."""
        if self.cached_dtype is None:
            found = (self.type.part if self.storage == VEC else self.type).dtype
            with cython.critical_section(self):
                if self.cached_dtype is None:
                    self.cached_dtype = found
        return self.cached_dtype


def describe(type_):
    """The descriptor of a scalar type. All tensors share one, since the core sees only a reference."""
    key = None if type_.kind in ("tensor", "registered") else type_
    cdef Descriptor found = descriptors.get(key)
    if found is None and key is not None and not type_._is_built_in:
        found = custom_descriptors.get(type_.name)
        return found if found is not None else describe_custom(type_)
    if found is None:
        found = Descriptor(type_)
        found.type_id = len(descriptors)
        found = descriptors.setdefault(key, found)
    return found


cdef Descriptor describe_custom(type_):
    cdef Descriptor made = Descriptor(type_)
    made.type_id = UINT32_MAX
    with describing.lock:
        return custom_descriptors.setdefault(type_.name, made)


def register_classes(value_class, opaque_class):
    """Name the public classes: the one that registers are returned as, and the one that wraps an `ext`."""
    global box_class, ext_class
    box_class, ext_class = value_class, opaque_class


cdef class Box:
    """A `Value` that Python can hold."""

    def __dealloc__(self):
        Py_CLEAR(self.value.owner)

    def _fill(self, Descriptor descriptor not None, given):
        """Hold `given`, which is None or exactly of the type."""
        Py_CLEAR(self.value.owner)
        self.descriptor = descriptor
        self.value.type_id, self.value.carrier = descriptor.type_id, 0
        if given is not None and not unbox(given, descriptor, &self.value):
            raise TypeError(f"not a value of {descriptor.type}")

    def _fill_bytes(self, Descriptor descriptor not None, bytes stored not None):
        """Hold the value that an array stores as these bytes."""
        if descriptor.storage >= STR or len(stored) != descriptor.size:
            raise ValueError(f"not the storage of {descriptor.type}")
        self._fill(descriptor, None)
        memcpy(&self.value.payload, <char *>stored, descriptor.size)
        tag(&self.value, descriptor)

    @property
    def _type(self):
        return self.descriptor.type

    @property
    def _carrier(self):
        return CARRIERS[self.value.carrier]

    def _bytes(self):
        return (<char *>&self.value.payload)[:self.descriptor.size]

    def _unboxed(self):
        return None if self.value.carrier == 0 else box(&self.value, self.descriptor)


cdef inline void tag(Value *value, Descriptor descriptor) noexcept:
    value.type_id, value.carrier = descriptor.type_id, descriptor.carrier
    value.payload.register.lanes = descriptor.lanes


cdef inline int borrow_from(object owner, const char *data, Py_ssize_t size, Value *value) noexcept:
    Py_INCREF(owner)
    value.owner = <PyObject *>owner
    value.payload.ref.data, value.payload.ref.size = data, size
    return True


cdef int unbox_wide(object given, bint signed, Value *value) except -1:
    high = given >> 64
    if not (-(1 << 63) <= high < 1 << 63 if signed else 0 <= high <= LOW_64):
        return False
    value.payload.wide.lo, value.payload.wide.hi = given & LOW_64, high & LOW_64
    return True


cdef inline bint narrow_exactly(double real, float *narrow) noexcept:
    narrow[0] = <float>real
    return narrow[0] == real or real != real


cdef bint run_once(Routine routine, void *out, const void *operand) noexcept:
    cdef Context context
    context.flags = 0
    return routine.bound.kernel(1, out, &operand, NULL, routine.bound.params, &context) == TV_OK


cdef int unbox_text(object given, Value *value) except -1:
    cdef Py_ssize_t size
    cdef const char *data
    try:
        data = PyUnicode_AsUTF8AndSize(given, &size)
    except UnicodeEncodeError:
        return False
    return borrow_from(given, data, size, value)


cdef int unbox_vec(object given, Descriptor descriptor, Value *value) except -1:
    if type(given) is not cnp.ndarray or cnp.PyArray_NDIM(given) != 1 or not cnp.PyArray_IS_C_CONTIGUOUS(given):
        return False
    if given.dtype is not descriptor.dtype() and given.dtype != descriptor.dtype():
        return False
    return borrow_from(given, cnp.PyArray_BYTES(given), cnp.PyArray_DIM(given, 0), value)


cdef int unbox_lanes(object given, Descriptor descriptor, Value *value, bint may_round) except -1:
    cdef Value lane
    cdef Py_ssize_t i, size = descriptor.part_size
    if type(given) is not tuple and type(given) is not list:
        return False
    if len(given) * size != descriptor.size:
        return False
    cdef tuple lanes = tuple(given)  # another thread may change a list
    cdef Descriptor part = describe(descriptor.type.part)
    for i in range(descriptor.size // size):
        if isinstance(number := lanes[i], Box):
            return False
        if not (accept(number, part, &lane) if may_round else unbox(number, part, &lane)):
            return False
        memcpy(<char *>&value.payload + i * size, &lane.payload, size)
    return True


cdef int unbox_box(Box given, Descriptor descriptor, Value *value) except -1:
    if given.value.carrier == 0:
        return False
    if given.descriptor is not descriptor and not given.descriptor.storage == descriptor.storage == REGISTER:
        return False
    value.payload = given.value.payload
    tag(value, descriptor)
    if given.value.owner != NULL:
        borrow_from(<object>given.value.owner, value.payload.ref.data, value.payload.ref.size, value)
    return True


cdef int read_units(str numeral, Descriptor descriptor, Value *value) except -1:
    """The usual exact number, whose text is plain digits that the type has room for."""
    cdef Py_ssize_t size = 0, i
    cdef const char *text = PyUnicode_AsUTF8AndSize(numeral, &size)
    cdef bint is_negative = text[0] == c'-'
    cdef int digits = 0, after = -1
    cdef tv_i128 units = 0
    if size > 38:
        return False
    for i in range(is_negative, size):
        if text[i] == c'.':
            after = 0
        elif c'0' <= text[i] <= c'9':
            units = 10 * units + (text[i] - c'0')
            digits += units != 0
            after += after >= 0
        else:
            return False
    after = descriptor.scale - max(after, 0)
    if after < 0 or digits + after > descriptor.precision:
        return False
    for _ in range(after):
        units *= 10
    units = -units if is_negative else units
    memcpy(&value.payload, &units, sizeof(units))
    return True


cdef bint take_time(Plain plain, object given, char *cell, Py_ssize_t row) noexcept:
    cdef bint is_naive = PyDateTime_CheckExact(given) and datetime_tzinfo(given) is None
    if not (PyDate_CheckExact(given) if plain == DAY else is_naive):
        return False
    cdef int64_t days = days_of(civil(date_year(given), date_month(given), date_day(given))), minutes
    if plain == DAY:
        (<int32_t *>cell)[row] = days
    else:
        minutes = (days * 24 + datetime_hour(given)) * 60 + datetime_minute(given)
        (<int64_t *>cell)[row] = (minutes * 60 + datetime_second(given)) * 1_000_000 + datetime_microsecond(given)
    return True


cdef object through(PyObject *steps, object given):
    cdef Py_ssize_t i
    for i in range(length_of(steps)):
        given = call_lent(item_of(steps, i), given)
    return given


cdef int unbox_logical(object given, Descriptor descriptor, Value *value) except -1:
    cdef PyObject *steps = <PyObject *>descriptor.store
    cdef PyObject *physical = <PyObject *>descriptor.physical
    value.payload.word = 0
    if descriptor.plain >= DAY and take_time(descriptor.plain, given, <char *>&value.payload, 0):
        return True
    if descriptor.precision and type(given) is descriptor.python_class and read_units(str(given), descriptor, value):
        return True
    if type(given) is not descriptor.python_class:
        if not isinstance(given, descriptor.python_class):
            return False
        own_steps = descriptor.type._family.steps_for_subclass(descriptor.type, given)
        if own_steps is None:
            return False
        own_steps = tuple(own_steps)
        steps = <PyObject *>own_steps
    try:
        given = through(steps, given)
    except (ArithmeticError, TypeError, ValueError):
        return False
    cdef bint fits = unbox(given, <Descriptor>physical, value)
    tag(value, descriptor)
    return fits


cdef object box_logical(const Value *value, Descriptor descriptor):
    cdef PyObject *physical = <PyObject *>descriptor.physical
    stored = box(value, <Descriptor>physical)
    if descriptor.precision:
        # Text is read exactly, so this needs no decimal context, at which threads would take turns.
        return call_lent(<PyObject *>descriptor.python_class, f"{stored}E-{descriptor.scale}")
    return through(<PyObject *>descriptor.load, stored)


cdef int unbox(object given, Descriptor descriptor, Value *value) except -1:
    cdef Storage storage = descriptor.storage
    cdef double real, imaginary
    cdef float *halves = <float *>&value.payload
    tag(value, descriptor)
    if take_common(given, descriptor, value):
        return True
    if storage == UNSIGNED and type(given) is int and 0 <= given <= descriptor.high:
        value.payload.word = given
        return True
    if storage == BOOL and type(given) is bool:
        value.payload.word = given is True
        return True
    if storage == STR and (type(given) is str or type(given) is JsonString):
        return unbox_text(given, value)
    if storage == OBJECT:
        return borrow_from(given, <const char *><PyObject *>given, 0, value)
    if isinstance(given, Box):
        return unbox_box(given, descriptor, value)
    if storage == LOGICAL:
        return unbox_logical(given, descriptor, value)
    if storage == F32 and type(given) is float:
        return narrow_exactly(PyFloat_AS_DOUBLE(given), halves)
    if storage == CODED_FLOAT and type(given) is float:
        real = PyFloat_AS_DOUBLE(given)
        return run_once(descriptor.encode, &value.payload, &real)
    if (storage == U128 or storage == I128) and type(given) is int:
        return unbox_wide(given, storage == I128, value)
    if storage == C128 and type(given) is complex:
        (<double *>halves)[0], (<double *>halves)[1] = PyComplex_RealAsDouble(given), PyComplex_ImagAsDouble(given)
        return True
    if storage == C64 and type(given) is complex and descriptor.encode is not None:
        real, imaginary = PyComplex_RealAsDouble(given), PyComplex_ImagAsDouble(given)
        return (
            run_once(descriptor.encode, halves, &real)
            and run_once(descriptor.encode, <char *>halves + descriptor.part_size, &imaginary)
        )
    if storage == C64 and type(given) is complex:
        return (
            narrow_exactly(PyComplex_RealAsDouble(given), halves)
            and narrow_exactly(PyComplex_ImagAsDouble(given), halves + 1)
        )
    if storage == REGISTER:
        return unbox_lanes(given, descriptor, value, False)
    if storage == BYTES and type(given) is bytes:
        return borrow_from(given, PyBytes_AS_STRING(given), PyBytes_GET_SIZE(given), value)
    if storage == UNIT:
        value.payload.word = 0
        return type(given) is tuple and not given
    if storage == ITEMS and type(given) is Items:
        return borrow_from(given, (<Items>given).ref.data, (<Items>given).ref.size, value)
    return storage == VEC and unbox_vec(given, descriptor, value)


cdef int accept(object given, Descriptor descriptor, Value *value) except -1:
    cdef int excess
    cdef long long whole
    cdef double real
    cdef Storage storage = descriptor.storage
    cdef PyObject *taken = <PyObject *>descriptor.taken
    if storage == OBJECT:
        if isinstance(given, Box):
            return unbox_box(given, descriptor, value)
        if length_of(taken):
            return isinstance(given, <object>taken) and unbox(given, descriptor, value)
        return given is not None and not cnp.PyArray_Check(given) and unbox(given, descriptor, value)
    if unbox(given, descriptor, value):
        return True
    if storage != F64 and storage != F32:
        return storage == REGISTER and unbox_lanes(given, descriptor, value, True)
    if type(given) is int:
        whole = PyLong_AsLongLongAndOverflow(given, &excess)
        if excess:
            return False
        if storage == F64:
            value.payload.real = <double>whole
        else:
            (<float *>&value.payload)[0] = <float>whole
        return True
    if type(given) is float:
        real = PyFloat_AS_DOUBLE(given)
        (<float *>&value.payload)[0] = <float>real
        return fabs(real) <= FLT_MAX
    return False


cdef object box_text(const Value *value):
    cdef Py_ssize_t size
    cdef Ref ref = value.payload.ref
    if value.owner != NULL and type(<object>value.owner) is str:
        if PyUnicode_AsUTF8AndSize(<object>value.owner, &size) == ref.data and size == ref.size:
            return <object>value.owner
    return PyUnicode_DecodeUTF8(ref.data, ref.size, NULL) if ref.size else ""


cdef object box_vec(const Value *value, Descriptor descriptor):
    cdef Ref ref = value.payload.ref
    cdef cnp.npy_intp length = ref.size
    if value.owner != NULL and cnp.PyArray_Check(<object>value.owner):
        owner = <object>value.owner
        if cnp.PyArray_BYTES(owner) == ref.data and owner.shape == (length,) and owner.dtype == descriptor.dtype():
            return owner
    made = cnp.PyArray_EMPTY(1, &length, (<cnp.dtype>descriptor.dtype()).type_num, False)
    if length:
        memcpy(cnp.PyArray_DATA(made), ref.data, length * descriptor.part_size)
    return made


cdef object box(const Value *value, Descriptor descriptor):
    cdef Storage storage = descriptor.storage
    cdef const Payload *payload = &value.payload
    cdef const float *halves = <const float *>payload
    cdef int unused = 64 - descriptor.bits
    cdef double real = 0, imaginary = 0
    cdef Box made
    if storage == BOOL:
        return True if (<const uint8_t *>payload)[0] else False
    elif storage == F64:
        return payload.real
    elif storage == SIGNED:
        return <int64_t>(payload.word << unused) >> unused
    elif storage == UNSIGNED:
        return payload.word << unused >> unused
    elif storage == OBJECT:
        return None if payload.ref.data == NULL else <object><PyObject *>payload.ref.data
    elif storage == F32:
        return halves[0]
    elif storage == CODED_FLOAT:
        run_once(descriptor.decode, &real, payload)
        return real
    elif storage == U128:
        return <object>payload.wide.hi << 64 | payload.wide.lo
    elif storage == I128:
        return <object><int64_t>payload.wide.hi << 64 | payload.wide.lo
    elif storage == C64 and descriptor.decode is not None:
        run_once(descriptor.decode, &real, payload)
        run_once(descriptor.decode, &imaginary, <const char *>payload + descriptor.part_size)
        return PyComplex_FromDoubles(real, imaginary)
    elif storage == C64:
        return PyComplex_FromDoubles(halves[0], halves[1])
    elif storage == C128:
        return PyComplex_FromDoubles((<const double *>payload)[0], (<const double *>payload)[1])
    elif storage == STR:
        return box_text(value)
    elif storage == BYTES:
        return PyBytes_FromStringAndSize(payload.ref.data, payload.ref.size)
    elif storage == VEC:
        return box_vec(value, descriptor)
    elif storage == ITEMS:
        return copy_items(payload.ref, descriptor.nesting, NULL)
    elif storage == LOGICAL:
        return box_logical(value, descriptor)
    elif storage == REGISTER:
        made = Box.__new__(box_class)
        made.descriptor, made.value.payload = descriptor, payload[0]
        tag(&made.value, descriptor)
        return made
    return ()


def is_exactly(given, Descriptor descriptor not None):
    """Whether a Python object is a value of the type as it stands."""
    cdef Box probe = Box.__new__(Box)
    return <bint>unbox(given, descriptor, &probe.value)


def accepted(given, Descriptor descriptor not None):
    """The value that an argument stands for, if it needs no adapter that can fail; otherwise None."""
    cdef Box probe = Box.__new__(Box)
    return box(&probe.value, descriptor) if accept(given, descriptor, &probe.value) else None
