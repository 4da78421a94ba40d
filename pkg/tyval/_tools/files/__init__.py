"""Data files.

A format is a row of `FORMATS`, which names two functions. `read(path, label, options)` is a context manager that gives
a `TableFile`, and `write(stream, batches, options)` takes one or more lists of `Column`s. The path "-" is standard
input or output. A path that ends in .gz or .zst is compressed.
"""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._tools.files import own_process
from tyval._tools.files.compression import packing, split_codec
from tyval._tools.files.streams import destination, label_of
from tyval._tools.files.tensors import FileError, needing

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from tyval._tools.files.table import Column, ReadOptions, TableFile, WriteOptions


class Format(NamedTuple):
    reader: str
    writer: str
    """Each is `module.function` within this package, imported on first use."""
    is_text: bool = False
    takes_arrow: bool = False
    """Whether the writer takes a kept column's Arrow array."""


FORMATS = {
    "csv": Format("csv_reader.read", "text_writers.write_csv", is_text=True),
    "tsv": Format("csv_reader.read", "text_writers.write_tsv", is_text=True),
    "jsonl": Format("json_reader.read", "text_writers.write_json_lines", is_text=True),
    "json": Format("json_arrays.read", "text_writers.write_json_array", is_text=True),
    "parquet": Format("parquet.read", "parquet.write", takes_arrow=True),
    "arrow": Format("arrow_ipc.read", "arrow_ipc.write_file", takes_arrow=True),
    "arrows": Format("arrow_ipc.read", "arrow_ipc.write_stream", takes_arrow=True),
    "npy": Format("array_reader.read_numpy", "array_writers.write_npy"),
    "npz": Format("array_reader.read_numpy", "array_writers.write_npz"),
    "safetensors": Format("array_reader.read_safetensors", "array_writers.write_safetensors"),
}
_OTHER_ENDINGS = {"feather": "arrow", "ipc": "arrow", "ndjson": "jsonl", "pq": "parquet", "tab": "tsv"}


def format_of(path: str, stated: str | None, flag: str) -> Format:
    name = stated or ("csv" if path == "-" else os.path.splitext(split_codec(path)[0])[1][1:].lower())
    if (name := _OTHER_ENDINGS.get(name, name)) not in FORMATS:
        raise FileError(f"{path}: the name does not tell the format; give {flag} with one of {', '.join(FORMATS)}")
    return FORMATS[name]


def open_table(path: str, format_: Format, options: ReadOptions) -> contextlib.AbstractContextManager[TableFile]:
    if not format_.is_text and (
        options.delimiter or options.decimal or options.encoding or options.nulls or options.footer
    ):
        raise FileError("--delimiter, --decimal, --encoding, --null and --footer are only for text formats")
    if format_.reader != FORMATS["csv"].reader and (options.header is not None or options.quoting):
        raise FileError("--header and --quoting are only for CSV and TSV")
    opened: contextlib.AbstractContextManager[TableFile] = _function(format_.reader)(path, label_of(path), options)
    return opened


def write_table(path: str, format_: Format, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    write = _function(format_.writer)
    with destination(path) as (stream, folder):
        if stream.isatty() and not format_.is_text:
            raise FileError("a binary format is not written to a terminal; name a file with --output")
        codec = split_codec(path)[1]
        with packing(stream, codec) if codec else contextlib.nullcontext(stream) as target:
            write(target, batches, options._replace(is_terminal=stream.isatty(), folder=folder))


def _function(name: str) -> Callable[..., Any]:
    module, function = name.split(".")
    with needing("arrow"):
        found: Callable[..., Any] = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    own_process.keep_pandas_out()
    return found
