"""Writing safetensors shards one tensor at a time. The library's own writer holds a whole file in memory."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tyval._api.precision.packing import pack
from tyval._api.precision.pieces import slabs
from tyval._base.errors import shorten
from tyval._tools.files.safetensors_files import TYPES
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from pathlib import Path
    from typing import BinaryIO

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type

_CODES = {type_: code for code, type_ in TYPES.items()}
_SLAB = 2**20


class Entry(NamedTuple):
    type: Type
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.type.dtype.itemsize >> (self.type.bits == 4)


class Bundle(NamedTuple):
    """The tensors that one tensor of the source becomes. They stay in one shard."""

    entries: Mapping[str, Entry]
    make: Callable[[], Mapping[str, Array]]

    @property
    def nbytes(self) -> int:
        return sum(entry.nbytes for entry in self.entries.values())


def check_bundles(bundles: Sequence[Bundle]) -> None:
    names = {"__metadata__"}
    for name, entry in (item for bundle in bundles for item in bundle.entries.items()):
        if name in names:
            raise FileError(f"the output would have two things named {shorten(name)}")
        names.add(name)
        if entry.type not in _CODES or (entry.type.bits == 4 and math.prod(entry.shape) % 2):
            raise FileError(f"safetensors cannot hold the tensor {shorten(name)}, which is {entry.type}")


def write_shards(folder: Path, bundles: Sequence[Bundle], shard_bytes: int) -> None:
    """With the names and the index that the Hugging Face libraries look for."""
    shards: list[list[Bundle]] = []
    room = -1
    for bundle in bundles:
        if bundle.nbytes > room:
            shards.append([])
            room = shard_bytes
        shards[-1].append(bundle)
        room -= bundle.nbytes
    if len(shards) == 1:
        _write_shard(folder / "model.safetensors", bundles)
        return
    places: dict[str, str] = {}
    for number, shard in enumerate(shards, 1):
        _write_shard(path := folder / f"model-{number:05}-of-{len(shards):05}.safetensors", shard)
        places |= {name: path.name for bundle in shard for name in bundle.entries}
    index = {"metadata": {"total_size": sum(bundle.nbytes for bundle in bundles)}, "weight_map": places}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2) + "\n", encoding="utf-8")


def _write_shard(path: Path, bundles: Sequence[Bundle]) -> None:
    entries = {name: entry for bundle in bundles for name, entry in bundle.entries.items()}
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    starts, end = {}, 0
    # The format allows no gaps, so the widest types go first to keep every tensor aligned.
    for name, entry in sorted(entries.items(), key=lambda item: -item[1].type.dtype.itemsize):
        starts[name], end = end, end + entry.nbytes
        header[name] = {"dtype": _CODES[entry.type], "shape": entry.shape, "data_offsets": (starts[name], end)}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with path.open("xb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for bundle in bundles:
            _write_bundle(file, bundle, {name: 8 + len(text) + starts[name] for name in bundle.entries})


def _write_bundle(file: BinaryIO, bundle: Bundle, starts: Mapping[str, int]) -> None:
    arrays = bundle.make()
    for name, entry in bundle.entries.items():
        array = arrays[name].reshape(entry.shape)
        array = pack(array) if entry.type.bits == 4 else array
        file.seek(starts[name])
        for slab in slabs(array.shape, _SLAB):
            part = np.ascontiguousarray(array[slab], array.dtype.newbyteorder("<"))
            file.write(part.reshape(-1).view(np.uint8).data)
