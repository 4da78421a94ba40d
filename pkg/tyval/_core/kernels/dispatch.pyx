"""Chooses the CPU level at import, and binds its kernels to their parameters."""

import os

from cpython.bytes cimport PyBytes_AS_STRING
from libc.string cimport memset

from tyval._core.kernels.abi cimport TV_CAST_PARAMS_SIZE, CastBinder, CastSpec, KernelFunction, Level


cdef extern from "routine.h":
    const char *tv_kernel_names[]
    const Level *tv_supported_level(int rank)


# In the order of the enums in kernels/abi.h and kernels/cast.h.
FAILURES = (
    "none", "overflow", "zero_division", "negative_exponent", "negative_shift", "range", "fraction", "index", "value",
    "memory", "raised", "steps", "depth", "interrupted",
)
ROUNDINGS = ("nearest_even", "nearest_away", "toward_zero", "up", "down", "to_odd", "stochastic")
CAST_POLICIES = ("ieee", "raise", "saturate", "wrap")
cdef tuple ENCODINGS = ("integer", "ieee", "fn", "fnuz", "finite")
cdef tuple WRITES = ("target", "source", "flags")
cdef tuple LEVEL_NAMES = ("baseline", "avx2", "avx512")

# By a kernel's name, the address of a `Quick` function, which the scalar loop tries first.
QUICK_FORMS = {}

cdef const Level *level
cdef dict positions = {}


cdef class Routine:
    """A kernel and its parameters: what one instruction runs.

    `params` is bytes, whose address the kernel gets; or any other object, which it gets as a `PyObject *`.
    `instance` is the row that it computes, if there is one. With `takes_scalars` it reads one copy of an operand that
    is the same in every row.
    """

    def __init__(
        self, str name, size_t address, params=None, *, bint needs_gil=False, keeps=None, instance=None,
        bint takes_scalars=False, bint is_binder=False,
    ):
        self.name, self.instance = name, instance
        self.needs_gil, self.takes_scalars, self.is_binder = needs_gil, takes_scalars, is_binder
        self.held = params, keeps
        self.bound.kernel = <KernelFunction>address
        if type(params) is bytes:
            self.bound.params = PyBytes_AS_STRING(params)
        elif params is not None:
            self.bound.params = <void *>params

    @property
    def addresses(self):
        """Of the kernel and of its parameters."""
        return <size_t>self.bound.kernel, <size_t>self.bound.params

    def packed(self):
        """The bytes of a `tv_routine`, for the parameters of a kernel that calls this one."""
        return (<char *>&self.bound)[:sizeof(Bound)]

    def __repr__(self):
        return f"<routine {self.name}>"


def supported_levels():
    return tuple([name for rank, name in enumerate(LEVEL_NAMES) if tv_supported_level(rank) != NULL])


def current_level():
    return level.name.decode()


def use_level(str name):
    """Bind later routines at this level, or at the best below it that the processor runs."""
    global level
    if name not in LEVEL_NAMES:
        raise ValueError(f"TYVAL_CPU must be one of {', '.join(LEVEL_NAMES)}, not {name!r}")
    level = tv_supported_level(min(LEVEL_NAMES.index(name), len(supported_levels()) - 1))


def kernel_address(str name):
    cdef Py_ssize_t position = 0
    if not positions:
        found = {}
        while tv_kernel_names[position] != NULL:
            found[tv_kernel_names[position].decode()] = position
            position += 1
        positions.update(found)
    return <size_t>level.kernels[<Py_ssize_t>positions[name]]


cdef const Reducer *find_reducer(str name) except NULL:
    cdef const Reducer *reducer = level.reducers
    cdef bytes wanted = name.encode()
    while reducer.name != NULL:
        if reducer.name == wanted:
            return reducer
        reducer += 1
    raise KeyError(name)


cdef Format format_of(object type_) except *:
    cdef Format made
    memset(&made, 0, sizeof(Format))
    made.bits, made.is_signed, made.has_zero = type_.bits, type_.signed, True
    made.size = 1
    while made.size * 8 < made.bits:
        made.size *= 2
    parameters = type_.format
    if parameters is not None:
        made.encoding = ENCODINGS.index(parameters.encoding)
        made.exponent_bits, made.mantissa_bits = parameters.exponent_bits, parameters.mantissa_bits
        made.bias, made.has_zero = parameters.bias, parameters._has_zero
    return made


def packed_format(type_):
    """The bytes of the `tv_format` of a real type or `bool`."""
    cdef Format made = format_of(type_)
    return (<char *>&made)[:sizeof(Format)]


def bind_cast(source, target, str rounding, str policy, *, report, forbid=0, seed=0, write="target", accumulate=False):
    """The routine for a conversion between real types, or for one step of an accumulator of type `target`."""
    cdef CastSpec spec
    spec.source, spec.target = format_of(source), format_of(target)
    spec.rounding = ROUNDINGS.index(rounding)
    spec.policy = CAST_POLICIES.index(policy)
    spec.write = WRITES.index(write)
    spec.report, spec.forbid, spec.seed = report, forbid, seed
    cdef CastBinder binder = level.bind_accumulate if accumulate else level.bind_cast
    cdef bytes params = bytes(TV_CAST_PARAMS_SIZE)
    cdef KernelFunction kernel = binder(&spec, PyBytes_AS_STRING(params))
    verb = "accumulate" if accumulate else {"target": "cast", "source": "quantize", "flags": "flags"}[write]
    described = source, target, rounding, policy, report, forbid
    return Routine(f"{verb}_{source}_{target}", <size_t>kernel, params, keeps=described)


use_level(os.environ.get("TYVAL_CPU") or LEVEL_NAMES[-1])
