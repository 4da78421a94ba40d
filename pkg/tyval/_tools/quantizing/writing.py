"""`write_quantized`, and the files and objects that it takes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyval._api.precision.operands import read_unmasked, whole_number
from tyval._base.errors import TypeMismatch, about, shorten
from tyval._base.public import public
from tyval._engine.ieee import in_ieee
from tyval._tools.auditing.checkpoints import flattened
from tyval._tools.auditing.recipe import Recipe
from tyval._tools.auditing.sources import is_model
from tyval._tools.files.checkpoints import open_checkpoint
from tyval._tools.files.tensors import FileError, needing
from tyval._tools.quantizing.checkpoint import write_checkpoint
from tyval._tools.quantizing.outputs import refuse_overlap

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._api.precision.schemes import ScaleRule, Sharing
    from tyval._interop.masks import Array
    from tyval._language.check.cast_options import Overflow, Rounding

SHARD_BYTES = 5 * 10**9


@public
@in_ieee
def write_quantized(
    source: Any,
    target: str | os.PathLike[str],
    /,
    *,
    weights: object = None,
    activations: object = None,
    overrides: Mapping[str, object] | None = None,
    exclude: Iterable[str] = (),
    inputs: Any = None,
    calibration: Any = None,
    rounding: Rounding | None = None,
    overflow: Overflow | None = None,
    seed: int | None = None,
    scale: Sharing | None = None,
    axis: int | None = None,
    block: int | tuple[int, int] | None = None,
    scale_type: object = None,
    scale_rule: ScaleRule | None = None,
    zero_point: bool | None = None,
    shard_bytes: int = SHARD_BYTES,
    progress: Callable[[str, float], object] | None = None,
) -> None:
    """Writes a checkpoint or an ONNX model as a recipe rounds it. The source and the recipe are as in `audit`.

    A checkpoint becomes the new folder `target`: safetensors shards of up to `shard_bytes` in compressed-tensors'
    layout, and their config. It is read and written one tensor at a time.

    An ONNX model becomes the file `target`, with QuantizeLinear and DequantizeLinear nodes. If the source has external
    data, so has the target, and that too is done one tensor at a time. Static scales of activations are fitted to the
    batches of `calibration`, or else to the `inputs`.

    A scheme that the target cannot hold is an `UnsupportedError`. The source is never changed, and the output appears
    whole or not at all.
    """
    recipe = Recipe(
        weights,
        activations,
        overrides,
        exclude=exclude,
        axis=axis,
        rounding=rounding,
        overflow=overflow,
        seed=seed,
        scale=scale,
        block=block,
        scale_type=scale_type,
        scale_rule=scale_rule,
        zero_point=zero_point,
    )
    if weights is activations is None and not overrides:
        raise TypeMismatch("there is nothing to round; give a scheme for the weights, such as nvfp4")
    if (shard_bytes := whole_number("shard_bytes", shard_bytes)) < 1:
        raise TypeMismatch(f"a shard has at least one byte, not {shard_bytes}")
    path, output = Path(source) if isinstance(source, str | os.PathLike) else None, Path(target)
    tell = progress or (lambda name, fraction: None)
    for given in source, inputs, calibration:
        for each in given if isinstance(given, list | tuple) else [given]:
            if isinstance(each, str | os.PathLike):
                refuse_overlap(output, Path(each))
    if is_model(source):
        with needing("onnx"):
            import onnx as _  # noqa: F401
        from tyval._tools.quantizing.onnx_model import write_model

        write_model(source, output, recipe, inputs if calibration is None else calibration, tell)
        return
    if not (path or isinstance(source, Mapping)):
        raise TypeError(f"the source is a path, a mapping from names to tensors or a model, not {shorten(source)}")
    if inputs is not None or calibration is not None:
        raise TypeMismatch("inputs are for an ONNX model, and this is a checkpoint")
    if output.suffix.lower() in (".safetensors", ".onnx", ".gguf", ".npz"):
        raise FileError(f"{output}: a checkpoint is written as a folder of safetensors shards and their config")
    if path is None:
        write_checkpoint(_arrays(source), None, output, recipe, shard_bytes, tell)
        return
    with open_checkpoint(path) as tensors:
        write_checkpoint(tensors, _home(path), output, recipe, shard_bytes, tell)


def _home(path: Path) -> Path | None:
    """The folder whose config and tokenizer go with these tensors. A file of another name may be any model's."""
    if path.is_dir():
        return path
    return path.parent if path.name in ("model.safetensors", "model.safetensors.index.json") else None


def _arrays(tensors: Mapping[Any, Any]) -> dict[str, Array]:
    arrays = {}
    for name, value in flattened(tensors).items():
        with about(f"tensor {shorten(name)}"):
            value = value.detach() if getattr(value, "requires_grad", False) else value
            arrays[name] = read_unmasked("write_quantized", value).data
    return arrays
