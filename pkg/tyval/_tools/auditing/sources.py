"""`audit`, and the files and objects that it takes."""

from __future__ import annotations

import contextlib
import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyval._api.precision.operands import whole_number
from tyval._base.errors import TypeMismatch, shorten
from tyval._base.public import public
from tyval._tools.auditing.checkpoints import Checkpoint
from tyval._tools.auditing.recipe import Patterns, Recipe, read_axis, read_scheme
from tyval._tools.files.checkpoints import checkpoint_files, open_checkpoint
from tyval._tools.files.tensors import needing

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from tyval._api.precision.schemes import ScaleRule, Sharing
    from tyval._language.check.cast_options import Overflow, Rounding
    from tyval._tools.auditing.models import ModelAndInputs
    from tyval._tools.auditing.report import Audit


@public
def audit(
    source: Any,
    to: object = None,
    /,
    *,
    weights: object = None,
    activations: object = None,
    overrides: Mapping[str, object] | None = None,
    rounding: Rounding | None = None,
    overflow: Overflow | None = None,
    seed: int | None = None,
    scale: Sharing | None = None,
    axis: int | None = None,
    block: int | tuple[int, int] | None = None,
    scale_type: object = None,
    scale_rule: ScaleRule | None = None,
    zero_point: bool | None = None,
    exclude: Iterable[str] = (),
    inputs: Any = None,
    calibration: Any = None,
    sensitivity: bool = False,
    budget: int | None = None,
    logits: str | None = None,
    threshold: float = 20.0,
    progress: Callable[[str, float], object] | None = None,
) -> Audit:
    """What a checkpoint or an ONNX model loses under a recipe, or with every tensor in the format `to`.

    `source` is a .safetensors, .npz, .npy or .onnx file, a folder of shards or their index, a mapping from names to
    tensors, or an `onnx.ModelProto`. A checkpoint is read one tensor at a time.

    A recipe rounds the operands of MatMul, Gemm and Conv, or a checkpoint's matrices and filters. `weights` and
    `activations` are each a `Scheme`, the name of one, a type or None. `overrides` maps shell patterns for layers to
    None, which keeps them wide, to a scheme for their weights, or to a mapping with "weights" and "activations". The
    last match counts. `exclude` holds patterns for what to leave alone.

    The options from `rounding` to `zero_point` complete `weights` or `to`, as in `Scheme`. A mere type has no scales,
    but integers in a recipe get one for each channel of a weight and for each activation. Blocks run along the axis
    that is summed, unless `axis` names another.

    A model needs `inputs`: a mapping or a file of tensors, or a list of such batches. Static scales of activations are
    fitted to the batches of `calibration`, or else to the inputs. `sensitivity` also rounds one layer at a time.
    `budget` is the bytes that all the weights may take, without the graph: the layers best kept wide within it are
    added to the report's `overrides`. `logits` names the output that holds them, if its name does not say so.

    A node diverges if its signal to noise ratio is below `threshold` decibels. `progress` is called with each name and
    the fraction that is done.

    >>> report = tv.audit({"w": np.array([[1.0, 500.0], [1e-4, 0.3]], np.float32)}, "f8e4m3fn")
    >>> report.rows[0].overflow, report.rows[0].flushed
    (1, 1)
    """
    options: dict[str, Any] = {"rounding": rounding, "overflow": overflow, "seed": seed, "scale": scale, "block": block}
    options |= {"scale_type": scale_type, "scale_rule": scale_rule, "zero_point": zero_point}
    of_runs = {"calibration": calibration, "sensitivity": sensitivity or None, "budget": budget, "logits": logits}
    if math.isnan(threshold):
        raise TypeMismatch("the threshold is a number of decibels, not NaN")
    opened = _opened(source, inputs, threshold, progress or (lambda name, fraction: None))
    if to is not None:
        stated = {"weights": weights, "activations": activations, "overrides": overrides, **of_runs}
        _refuse(stated, "belongs to a recipe, and `to` rounds every tensor; give the format as weights instead")
        scheme = read_scheme(to, **options)
        axis = read_axis(axis, scheme)
        with opened as subject:
            report = subject.round_all(scheme, axis, Patterns(exclude))
        report._axis = axis
        return report

    if weights is activations is None and not overrides:
        raise TypeMismatch(
            "there is nothing to round; give a scheme for the weights, such as nvfp4, or a format as `to`"
        )
    recipe = Recipe(weights, activations, overrides, exclude=exclude, axis=axis, **options)
    budget = None if budget is None else _whole_bytes(budget)
    with opened as subject:
        if isinstance(subject, Checkpoint):
            _refuse(of_runs, "needs an ONNX model and its inputs, and this is a checkpoint")
            report = subject.round_by(recipe)
        else:
            report = subject.round_by(recipe, calibration, logits, sensitivity=sensitivity, budget=budget)
    report._recipe, report._axis = {**recipe.default._asdict(), "words": str(recipe)}, recipe.axis
    earlier = {pattern: value for pattern, value in recipe.stated.items() if pattern not in report._kept_wide}
    report.overrides = earlier | dict.fromkeys(report._kept_wide)
    return report


def is_model(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() == ".onnx"
    return (onnx := sys.modules.get("onnx")) is not None and isinstance(source, onnx.ModelProto)


def files_of(source: Path) -> list[Path]:
    """The source, and the other files that belong to it."""
    if not is_model(source):
        return [source, *checkpoint_files(source)]
    with needing("onnx"):
        import onnx as _  # noqa: F401
    from tyval._tools.auditing.layers import data_files
    from tyval.onnx._reading import Model

    return [source, *data_files(Model(source))]


def _refuse(keywords: Mapping[str, object], reason: str) -> None:
    if given := [name for name, value in keywords.items() if value is not None]:
        raise TypeMismatch(f"{given[0]} {reason}")


def _whole_bytes(budget: float) -> int:
    return math.floor(budget) if isinstance(budget, float) and math.isfinite(budget) else whole_number("budget", budget)


@contextlib.contextmanager
def _opened(
    source: Any, inputs: Any, threshold: float, progress: Callable[[str, float], object]
) -> Iterator[Checkpoint | ModelAndInputs]:
    label = os.path.basename(os.path.abspath(source)) if isinstance(source, str | os.PathLike) else None
    if is_model(source):
        with needing("onnx"):
            import onnx as _  # noqa: F401
        from tyval._tools.auditing.models import ModelAndInputs

        yield ModelAndInputs(label or "model", source, inputs, threshold, progress)
    elif label is None and not isinstance(source, Mapping):
        raise TypeError(f"an audit takes a path, a mapping from names to tensors or a model, not {shorten(source)}")
    elif inputs is not None:
        raise TypeMismatch("inputs are for an ONNX model, and this is a checkpoint")
    else:
        with contextlib.nullcontext(source) if label is None else open_checkpoint(Path(source)) as tensors:
            yield Checkpoint(label or "tensors", tensors, progress)
