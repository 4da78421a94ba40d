"""The tensors of a checkpoint, by name: one file, a folder of shards, or their index."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import TYPE_CHECKING

from tyval._base.errors import shorten
from tyval._tools.files.numpy_files import open_numpy
from tyval._tools.files.safetensors_files import open_safetensors
from tyval._tools.files.tensors import FileError, Stored

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from pathlib import Path

_PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl", ".pickle")
_NUMBERED = re.compile(r"(.*-)(\d{5})(-of-(\d{5})\.safetensors)")


@contextlib.contextmanager
def open_checkpoint(path: Path) -> Iterator[Mapping[str, Stored]]:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix == ".json":
        yield _of_folder(path) if path.is_dir() else _of_index(path)
    elif suffix == ".safetensors":
        yield _joined([path])
    elif suffix in (".npz", ".npy"):
        with open_numpy(str(path), str(path)) as found:
            yield {path.stem: found} if isinstance(found, Stored) else found
    else:
        _refuse_pickle(path)
        path.stat()
        raise FileError(f"{path}: the name must end in .safetensors, .index.json, .npz, .npy or .onnx")


def checkpoint_files(path: Path) -> list[Path]:
    """For a folder or an index: the shards, their index and the model's config."""
    if not (path.is_dir() or path.suffix.lower() == ".json"):
        return []
    folder = path if path.is_dir() else path.parent
    indexes = list(folder.glob("*.safetensors.index.json")) if path.is_dir() else [path]
    listed = [index.parent / name for index in indexes for name in set(_places(index).values())]
    return [*indexes, *listed, *folder.glob("*.safetensors"), folder / "config.json"]


def _refuse_pickle(path: Path) -> None:
    if path.suffix.lower() in _PICKLES:
        raise FileError(f"{path}: such a file is a pickle, which is never loaded; save it as safetensors")


def _of_folder(folder: Path) -> dict[str, Stored]:
    indexes = sorted(folder.glob("*.safetensors.index.json"))
    if len(indexes) > 1:
        raise FileError(f"{folder} has the indexes {indexes[0].name} and {indexes[1].name}; name one")
    if indexes:
        return _of_index(indexes[0])
    if not (files := sorted(folder.glob("*.safetensors"))):
        raise FileError(f"{folder} has no safetensors file")
    names = {file.name for file in files}
    for head, tail, count in {match.group(1, 3, 4) for name in names if (match := _NUMBERED.fullmatch(name))}:
        first = 0 if f"{head}00000{tail}" in names else 1
        for number in range(first, first + int(count)):
            if (name := f"{head}{number:05}{tail}") not in names:
                raise FileError(f"{folder} lacks the shard {name}")
    return _joined(files)


def _places(index: Path) -> dict[str, str]:
    """The name of each tensor's shard."""
    try:
        content = json.loads(index.read_bytes())
    except (ValueError, RecursionError) as error:
        raise FileError(f"{index} is not JSON: {error}") from None
    places = content.get("weight_map") if isinstance(content, dict) else None
    if not (places and isinstance(places, dict) and all(isinstance(name, str) for name in places.values())):
        raise FileError(f"{index} is not an index of shards: it has no weight_map from tensors to files")
    return places


def _of_index(index: Path) -> dict[str, Stored]:
    places, files = _places(index), []
    for name in sorted(set(places.values())):
        if os.path.isabs(name) or os.path.normpath(name).split(os.sep)[0] == "..":
            raise FileError(f"{index} lists the shard {shorten(name)}, which is outside its folder")
        _refuse_pickle(file := index.parent / name)
        if not os.path.isfile(file):
            raise FileError(f"{index} lists the shard {shorten(name)}, which its folder lacks")
        files.append(file)
    tensors = _joined(files)
    if absent := places.keys() - tensors.keys():
        raise FileError(f"{index} lists the tensor {shorten(min(absent))}, which {places[min(absent)]} lacks")
    return tensors


def _joined(files: Sequence[Path]) -> dict[str, Stored]:
    tensors: dict[str, Stored] = {}
    for file in files:
        shard = open_safetensors(str(file), str(file))
        if repeated := shard.keys() & tensors.keys():
            raise FileError(f"{file} repeats the tensor {shorten(min(repeated))} of another file; name one file")
        tensors |= shard
    return tensors
