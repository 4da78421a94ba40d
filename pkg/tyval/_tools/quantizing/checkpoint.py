"""A checkpoint as a folder of safetensors shards in compressed-tensors' layout, with its config."""

from __future__ import annotations

import functools
import json
import shutil
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.evaluation import evaluate
from tyval._api.precision.casts import cast
from tyval._api.precision.scaled import Scaled
from tyval._api.precision.scaling import cast_scaled
from tyval._base.errors import ConversionError, Error, UnsupportedError, about, shorten
from tyval._language.types.base import Type
from tyval._tools.auditing.layouts import checkpoint_layouts, is_table
from tyval._tools.files.tensors import FileError, Stored
from tyval._tools.quantizing.compressed_formats import Form, form_of, quantization_config
from tyval._tools.quantizing.compressed_tensors import arrays_of, entries_of
from tyval._tools.quantizing.outputs import new_folder
from tyval._tools.quantizing.shards import Bundle, Entry, check_bundles, write_shards

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from pathlib import Path

    from tyval._api.precision.schemes import Scheme
    from tyval._interop.masks import Array
    from tyval._tools.auditing.recipe import Plan, Recipe

_CONFIG = "config.json"
_COMPANIONS = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".md", ".py", "")
"""The endings of a tokenizer's files, a licence and the like. Other files may be the same weights in another format."""
_LEAVE = "an override of None leaves it as it is"


def write_checkpoint(
    tensors: Mapping[str, Stored | Array],
    home: Path | None,
    target: Path,
    recipe: Recipe,
    shard_bytes: int,
    progress: Callable[[str, float], object],
) -> None:
    """`home` is the folder with the model's config and tokenizer. What cannot be held is refused before any work."""
    config, types = _read_config(home), {name: _type_of(name, tensor) for name, tensor in tensors.items()}
    shapes = {name: tensor.shape for name, tensor in tensors.items() if types[name].kind == "float"}
    plans, products = recipe.for_checkpoint(shapes), {name for name in checkpoint_layouts(shapes) if not is_table(name)}
    bundles, forms, done, total = [], {}, 0, sum(tensor.nbytes for tensor in tensors.values()) or 1
    for name, tensor in tensors.items():
        activations = recipe.choose(name, _module(name)).activations if name in products else None
        with about(f"tensor {shorten(name)}"):
            form = _form(name, tensor.shape, types[name], plans.get(name), activations)
        if form:
            forms[_module(name)] = form
        announce = functools.partial(progress, name, done / total)
        bundles.append(_bundle(name, tensor, types[name], plans.get(name), form, announce))
        done += tensor.nbytes
    check_bundles(bundles)
    if forms:
        config["quantization_config"] = quantization_config(forms, _ignored(tensors, forms))
    with new_folder(target) as draft:
        write_shards(draft, bundles, shard_bytes)
        for path in home.iterdir() if home else ():
            is_ours = path.name == _CONFIG or path.name.endswith(".index.json") or path.name.startswith(".")
            if path.suffix in _COMPANIONS and path.is_file() and not is_ours:
                shutil.copyfile(path, draft / path.name)
        (draft / _CONFIG).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    for caution in _cautions(plans, forms, config):
        warnings.warn(caution, stacklevel=4)


def _read_config(home: Path | None) -> dict[str, Any]:
    if home is None or not (path := home / _CONFIG).exists():
        return {}
    try:
        config = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path} is not JSON: {error}") from None
    if not isinstance(config, dict):
        raise FileError(f"{path} is not a model's config, which is a JSON object")
    if config.get("quantization_config"):
        raise FileError(f"{path} says that this checkpoint is quantised already; start from the original")
    return config


def _type_of(name: str, tensor: Stored | Array) -> Type:
    try:
        return Type(tensor.dtype)
    except Error:
        raise FileError(f"safetensors cannot hold the tensor {shorten(name)}, which is {tensor.dtype}") from None


def _module(name: str) -> str:
    return name.removesuffix(".weight")


def _form(name: str, shape: tuple[int, ...], type_: Type, plan: Plan | None, activations: Scheme | None) -> Form | None:
    """None for a tensor that any loader reads as it is."""
    if plan and type_.bits < 16:
        raise UnsupportedError(f"it is {type_}, and so quantised already; {_LEAVE}")
    if plan is None or _is_mere_cast(plan.scheme):
        if activations:
            raise UnsupportedError(f"activations are written only beside a weight of 8 bits or fewer; {_LEAVE}")
        return None
    if len(shape) != 2 or 0 in shape:
        raise UnsupportedError(f"compressed-tensors holds matrices, and this has the shape {list(shape)}; {_LEAVE}")
    if not name.endswith(".weight"):
        raise UnsupportedError(f"compressed-tensors holds only tensors whose names end in '.weight'; {_LEAVE}")
    return form_of(plan, activations, shape)


def _is_mere_cast(scheme: Scheme) -> bool:
    return scheme.scale == "none" and scheme.type.kind == "float" and scheme.type.bits >= 16


def _bundle(
    name: str, tensor: Stored | Array, type_: Type, plan: Plan | None, form: Form | None, announce: Callable[[], object]
) -> Bundle:
    def make() -> dict[str, Array]:
        announce()
        values = tensor.read() if isinstance(tensor, Stored) else tensor
        with about(f"tensor {shorten(name)}"):
            if plan and form:
                arrays = arrays_of(_scaled(plan.layout.matrix(values), plan.scheme), form)
                return {f"{_module(name)}.{part}": array for part, array in arrays.items()}
            return {name: _plainly_cast(values, plan.scheme) if plan else values}

    if not (plan and form):
        return Bundle({name: Entry(plan.scheme.type if plan else type_, tensor.shape)}, make)
    entries = entries_of(plan.scheme, form, plan.layout.matrix_shape(tensor.shape))
    return Bundle({f"{_module(name)}.{part}": entry for part, entry in entries.items()}, make)


def _scaled(matrix: Array, scheme: Scheme) -> Scaled:
    if not evaluate("all(isfinite(x))", {"x": matrix}):
        raise ConversionError(f"it has an infinity or a NaN, which would spoil its neighbours; {_LEAVE}")
    if scheme.scale == "none":
        return Scaled(_plainly_cast(matrix, scheme), np.float32(1))
    scaled: Scaled = cast_scaled(matrix, scheme)
    return scaled


def _plainly_cast(values: Array, scheme: Scheme) -> Array:
    """A weight that overflows to an infinity or a NaN would ruin the model without a word."""
    overflow = "raise" if scheme.overflow == "ieee" else scheme.overflow
    codes: Array = cast(values, scheme.type, rounding=scheme.rounding, overflow=overflow, seed=scheme.seed)
    return codes


def _ignored(tensors: Mapping[str, Stored | Array], forms: Mapping[str, Form]) -> list[str]:
    """A head that is tied to the embedding has no tensor of its own, but a loader still asks about it."""
    weights = [name for name in tensors if name.endswith(".weight")]
    matrices = [_module(name) for name in weights if len(tensors[name].shape) == 2]
    return [module for module in dict.fromkeys([*matrices, "lm_head"]) if module not in forms]


def _cautions(plans: Mapping[str, Plan], forms: Mapping[str, Form], config: Mapping[str, Any]) -> Iterator[str]:
    """What the library reads, but a model's loader may not expect."""
    stored = {name: forms[_module(name)] for name in plans if _module(name) in forms}
    if turned := [name for name, form in stored.items() if plans[name].layout.summed == (0,) and not form.runs_down]:
        yield (
            f"matrices such as {shorten(turned[0])} are summed along their first axis, and this format's blocks run "
            "along the last; they are stored transposed, so load them as Linear layers"
        )
    if "model_type" in config and (tables := list(filter(is_table, stored))):
        yield (
            f"transformers loads a quantised embedding, such as {shorten(tables[0])}, only with "
            f"CompressedTensorsConfig(dequantize=True); {_LEAVE}"
        )
