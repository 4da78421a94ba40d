"""A model's inputs, from whatever the caller has."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyval._base.errors import TypeMismatch, about, shorten
from tyval._tools.files.checkpoints import open_checkpoint
from tyval.onnx._feeding import all_arrays

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._interop.masks import Array
    from tyval.onnx._reading import Model


def read_batches(model: Model, given: Any, keyword: str = "inputs") -> Iterator[dict[str, Array]]:
    """`given` is a mapping or a file of tensors, or several of those. There is at least one batch."""
    if given is None and model.inputs:
        raise TypeMismatch(f"the model must be run, so it needs {keyword}: {', '.join(map(shorten, model.inputs))}")
    if given is None or hasattr(given, "items") or isinstance(given, str | os.PathLike):
        yield _batch(model, {} if given is None else given)
        return
    if not isinstance(given, Iterable) or hasattr(given, "shape"):
        raise TypeError(f"{keyword} is a mapping by the inputs' names, a file or a list of them, not {shorten(given)}")
    number = 0
    for number, each in enumerate(given, 1):
        with about(f"batch {number} of the {keyword}"):
            batch = _batch(model, each)
        yield batch
    if not number:
        raise TypeMismatch(f"there is no batch in the {keyword}")


def _batch(model: Model, given: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Array]:
    if not isinstance(given, str | os.PathLike):
        return all_arrays(model, given)
    with open_checkpoint(path := Path(given)) as tensors:
        arrays = {name: tensor.read() for name, tensor in tensors.items()}
    is_bare = path.suffix.lower() == ".npy" and len(model.inputs) == 1
    return all_arrays(model, {model.inputs[0]: arrays[path.stem]} if is_bare else arrays)
