"""Data files.

A format is a row of `FORMATS`, which names two functions: `read(path, label, options) -> Table` and
`write(stream, columns, options)`. The path "-" is standard input or output.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import shutil
import sys
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from tyval.cli.files.table import FileError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from tyval.cli.files.table import Column, ReadOptions, Table, WriteOptions


class Format(NamedTuple):
    reader: str
    writer: str
    """Each is `module.function` within this package, imported on first use."""
    extra: str | None = None
    """The extra that the reader needs."""
    is_text: bool = False


FORMATS = {
    "csv": Format("csv_reader.read", "csv_writer.write_csv", "arrow", is_text=True),
    "tsv": Format("csv_reader.read", "csv_writer.write_tsv", "arrow", is_text=True),
    "npy": Format("numpy_files.read", "numpy_files.write_npy"),
    "npz": Format("numpy_files.read", "numpy_files.write_npz"),
}


def format_of(path: str, stated: str | None, flag: str) -> Format:
    name = stated or ("csv" if path == "-" else os.path.splitext(path)[1][1:].lower())
    if name not in FORMATS:
        raise FileError(f"{path}: the name does not tell the format; give {flag} with one of {', '.join(FORMATS)}")
    return FORMATS[name]


def read_table(path: str, format_: Format, options: ReadOptions) -> Table:
    try:
        read = _function(format_.reader)
    except ModuleNotFoundError as error:
        install = f'pip install ".[{format_.extra}]"'
        raise FileError(f"reading this format needs {error.name}; in a clone of tyval, run {install}") from None
    table: Table = read(path, "standard input" if path == "-" else path, options)
    return table


def write_table(path: str, format_: Format, columns: Sequence[Column], options: WriteOptions) -> None:
    with _destination(path) as stream:
        if stream.isatty() and not format_.is_text:
            raise FileError("a binary format is not written to a terminal; name a file with --output")
        _function(format_.writer)(stream, columns, options._replace(is_terminal=stream.isatty()))


def _function(name: str) -> Callable[..., Any]:
    module, function = name.split(".")
    found: Callable[..., Any] = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    return found


@contextlib.contextmanager
def _destination(path: str) -> Iterator[BinaryIO]:
    """A stream whose file appears whole, or not at all."""
    if path == "-":
        yield sys.stdout.buffer
        return
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or a pipe must not be replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".tyval-{os.urandom(8).hex()}.part")
    try:
        with open(draft, "xb") as stream:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), path) from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)
