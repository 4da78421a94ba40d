"""What compressed-tensors can hold, and how its config says it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._api.precision.schemes import Scheme
from tyval._base.errors import UnsupportedError
from tyval._language.types.base import Type
from tyval._tools.auditing.recipe import described

if TYPE_CHECKING:
    from tyval._tools.auditing.recipe import Plan

FP8 = Type("f8e4m3fn")
_INTEGER_BITS = (2, 4, 8)
_SCALE_TYPES = tuple(map(Type, ("f32", "f16", "bf16")))
_MX = {"strategy": "group", "scale_dtype": "torch.uint8"}
_OWN_FORMATS = {
    "nvfp4": ("nvfp4-pack-quantized", {"strategy": "tensor_group", "scale_dtype": "torch.float8_e4m3fn"}),
    "mxfp4": ("mxfp4-pack-quantized", _MX),
    "mxfp6_e2m3": ("mxfp6-pack-quantized", _MX),
    "mxfp8_e4m3": ("mxfp8-quantized", _MX),
}
"""The named schemes that have a format of their own, whose blocks can only run along a row."""
_HOLDS = f"it holds {', '.join(_OWN_FORMATS)}, and f8e4m3fn or integers of 2, 4 or 8 bits under f32, f16 or bf16 scales"


class Form(NamedTuple):
    """How a matrix is stored. `group` is its entry among the config's groups, but for the targets."""

    group: dict[str, Any]
    runs_down: bool
    """Whether it is stored with its summed axis first, as it came."""

    @property
    def is_packed(self) -> bool:
        return "pack" in self.group["format"]


def form_of(plan: Plan, activations: Scheme | None, shape: tuple[int, ...]) -> Form:
    scheme, (_, summed) = plan.scheme, plan.layout.matrix_shape(shape)
    own_format, arguments = _arguments(scheme)
    runs_down = plan.layout.summed == (0,) and not own_format
    if runs_down and scheme.scale in ("channel", "block"):
        # Its groups and channels run along rows, so a run down a column is stated as a tile of one column.
        tile = scheme.block if isinstance(scheme.block, tuple) else (1, scheme.block or summed)
        arguments |= {"strategy": "block", "group_size": None, "block_structure": list(tile[::-1])}
    elif isinstance(scheme.block, int) and summed % scheme.block:
        raise UnsupportedError(f"compressed-tensors needs whole blocks, and {scheme.block} does not divide {summed}")
    group = {"format": own_format or _shared_format(scheme, activations), "weights": arguments}
    return Form(group | {"input_activations": activations and _for_activations(activations)}, runs_down)


def _arguments(scheme: Scheme) -> tuple[str | None, dict[str, Any]]:
    type_, block = scheme.type, scheme.block
    arguments = {
        "type": "int" if type_.kind == "integer" else "float",
        "num_bits": type_.bits,
        "symmetric": not scheme.zero_point,
        "dynamic": False,
        "strategy": "group" if isinstance(block, int) else "tensor" if scheme.scale == "none" else scheme.scale,
        "group_size": block if isinstance(block, int) else None,
        "block_structure": list(block) if isinstance(block, tuple) else None,
    }
    for name, (format_, particulars) in _OWN_FORMATS.items():
        if _layout(scheme) == _layout(Scheme(name)):
            return format_, arguments | particulars
    is_integer = type_.kind == "integer" and type_.bits in _INTEGER_BITS
    if not (type_ is FP8 or is_integer) or scheme.scale_type not in (None, *_SCALE_TYPES) or scheme.two_level:
        raise UnsupportedError(f"compressed-tensors cannot hold {described(scheme)}; {_HOLDS}")
    if not (type_.signed or scheme.zero_point):
        raise UnsupportedError(f"compressed-tensors cannot hold {type_} without a zero point; use i{type_.bits}")
    return None, arguments


def _layout(scheme: Scheme) -> tuple[object, ...]:
    return scheme.type, scheme.block, scheme.scale_type, scheme.two_level


def _shared_format(weights: Scheme, activations: Scheme | None) -> str:
    """The one that the library infers, since some of its readers pass over what the config states."""
    sides = [side.type for side in (weights, activations) if side]
    if len(sides) == 2 and sides[0].kind == sides[1].kind and sides[0].bits == sides[1].bits == 8:
        return "float-quantized" if sides[0] is FP8 else "int-quantized"
    return "pack-quantized" if all(side.kind == "integer" for side in sides) else "naive-quantized"


def _for_activations(scheme: Scheme) -> dict[str, Any]:
    """Their scales are fitted as the model runs, unless they have none."""
    arguments = _arguments(scheme)[1] | {"dynamic": scheme.scale != "none"}
    if scheme.two_level:
        why = "its second level needs a calibration, and a checkpoint cannot be run"
    elif isinstance(scheme.block, tuple):
        why = "their blocks have one axis"
    elif scheme.rounding != "nearest_even":
        why = "it rounds them to nearest even"
    else:
        return arguments | ({"strategy": "token"} if scheme.scale == "channel" else {})
    raise UnsupportedError(f"compressed-tensors cannot hold activations in {described(scheme)}: {why}")


def quantization_config(forms: dict[str, Form], ignored: list[str]) -> dict[str, Any]:
    """For modules with these forms, and others that are left as they were."""
    groups: dict[str, dict[str, Any]] = {}
    for module, form in forms.items():
        groups.setdefault(repr(form.group), {"targets": [], **form.group})["targets"].append(module)
    formats = {group["format"] for group in groups.values()}
    return {
        "quant_method": "compressed-tensors",
        "quantization_status": "compressed",
        "format": formats.pop() if len(formats) == 1 else "mixed-precision",
        "config_groups": {f"group_{number}": group for number, group in enumerate(groups.values())},
        "ignore": ignored,
    }
