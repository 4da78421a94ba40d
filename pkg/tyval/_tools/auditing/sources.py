"""`audit`, and the files and objects that it takes."""

from __future__ import annotations

import contextlib
import fnmatch
import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyval._api.precision.operands import read_unmasked
from tyval._base.errors import Error, TypeMismatch, UnknownName, shorten
from tyval._base.public import public
from tyval._interop.inference import infer
from tyval._language.types.base import Type
from tyval._tools.auditing.measuring import measure
from tyval._tools.auditing.report import Audit
from tyval._tools.auditing.scheme import make_scheme
from tyval._tools.files.checkpoints import open_checkpoint
from tyval._tools.files.tensors import Stored, needing

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._interop.masks import Array
    from tyval._tools.auditing.scheme import Scheme


@public
def audit(
    source: Any,
    to: object,
    /,
    *,
    rounding: str | None = None,
    overflow: str | None = None,
    seed: int | None = None,
    scale: str | None = None,
    axis: int | None = None,
    block: int | None = None,
    scale_type: object = None,
    exclude: Iterable[str] = (),
    inputs: Any = None,
    threshold: float = 20.0,
    progress: Callable[[str, float], object] | None = None,
) -> Audit:
    """What each float tensor of a checkpoint, or each node of an ONNX model, loses in the format `to`.

    `source` is a .safetensors, .npz, .npy or .onnx file, a folder of safetensors files, a mapping from names to
    tensors, or an `onnx.ModelProto`. A checkpoint is read one tensor at a time.

    `rounding`, `overflow` and `seed` are as in `cast`, except that integers round to nearest and saturate by default.
    `scale` is "tensor", "channel" or "block"; `axis`, `block`, `scale_type` and the MX formats are as in `cast_scaled`.
    `exclude` holds shell patterns for the names and operators to leave at full precision.

    A model needs `inputs`, a mapping or a file of tensors. A node diverges if its signal to noise ratio is below
    `threshold` decibels. `progress` is called with each name and the fraction that is done.
    """
    scheme = make_scheme(to, rounding, overflow, seed, scale, axis, block, scale_type)
    if math.isnan(threshold):
        raise TypeMismatch("the threshold is a number of decibels, not NaN")
    is_excluded, tell = _Patterns(exclude), progress or (lambda name, fraction: None)
    is_path = isinstance(source, str | os.PathLike)
    label = os.path.basename(os.path.abspath(source)) if is_path else "tensors"
    is_proto = (onnx := sys.modules.get("onnx")) and isinstance(source, onnx.ModelProto)
    if is_proto or (is_path and label.lower().endswith(".onnx")):
        with needing("onnx"):
            import onnx as _  # noqa: F401
        from tyval._tools.auditing.models import Comparison

        found = Comparison(source, scheme, is_excluded, threshold)
        found.run(_read_inputs(inputs, found.model.inputs), tell)
        report = Audit(label if is_path else "model", scheme, found.rows, found.skipped)
        report._of_model(threshold, found.diverged, found.outputs, found.stopped)
    elif not (is_path or isinstance(source, Mapping)):
        raise TypeError(f"an audit takes a path, a mapping from names to tensors or a model, not {shorten(source)}")
    elif inputs is not None:
        raise TypeMismatch("inputs are for an ONNX model, and this is a checkpoint")
    else:
        with open_checkpoint(Path(source)) if is_path else contextlib.nullcontext(source) as tensors:
            report = _audit_tensors(label, tensors, scheme, is_excluded, tell)
    is_excluded.require_matches()
    return report


class _Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._has_matched = dict.fromkeys([patterns] if isinstance(patterns, str) else patterns, False)

    def __call__(self, *names: str) -> bool:
        matching = [p for p in self._has_matched if any(name == p or fnmatch.fnmatchcase(name, p) for name in names)]
        self._has_matched.update(dict.fromkeys(matching, True))
        return bool(matching)

    def require_matches(self) -> None:
        for pattern, has_matched in self._has_matched.items():
            if not has_matched:
                raise UnknownName(
                    f"no float tensor matches {shorten(pattern)}; a pattern covers a whole name, as '*x*'"
                )


def _audit_tensors(
    label: str,
    tensors: Mapping[Any, Any],
    scheme: Scheme,
    is_excluded: _Patterns,
    progress: Callable[[str, float], object],
) -> Audit:
    weights = {key: value.nbytes if isinstance(value, Stored) else 1 for key, value in tensors.items()}
    rows, skipped, done, total = [], [], 0, sum(weights.values()) or 1
    for key, value in tensors.items():
        progress(name := str(key), done / total)
        done += weights[key]
        if is_excluded(name) or (tensor := _floats(name, value)) is None:
            skipped.append(name)
        else:
            rows.append(measure(name, tensor, scheme))
            # It must be gone before the next is read.
            del tensor
    return Audit(label, scheme, rows, skipped)


def _floats(name: str, value: Any) -> Array | None:
    if isinstance(value, Stored):
        # Opening refuses objects, and items that have lost their type.
        with value.open(), contextlib.suppress(Error):
            is_float = False
            is_float = Type(value.dtype).kind == "float"
        return value.read() if is_float else None
    try:
        value = value.detach() if getattr(value, "requires_grad", False) else value
        return read_unmasked("an audit", value).data if infer(value)[0].element.kind == "float" else None
    except Error as error:
        raise error._about(f"tensor {shorten(name)}") from None


def _read_inputs(inputs: Any, names: list[str]) -> Any:
    if not isinstance(inputs, str | os.PathLike):
        return inputs
    with open_checkpoint(path := Path(inputs)) as tensors:
        arrays = {name: tensor.read() for name, tensor in tensors.items()}
    return {names[0]: arrays[path.stem]} if path.suffix.lower() == ".npy" and len(names) == 1 else arrays
