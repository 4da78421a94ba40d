"""Files, pipes, and standard input and output."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import sys
import tempfile
from typing import TYPE_CHECKING, BinaryIO

from tyval._tools.files.compression import split_codec, unpacking
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator


def label_of(path: str) -> str:
    return "standard input" if path == "-" else path


def open_source(path: str) -> contextlib.AbstractContextManager[BinaryIO]:
    if codec := split_codec(path)[1]:
        return unpacking(path, codec)
    return contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")


@contextlib.contextmanager
def regular_file(path: str) -> Iterator[str]:
    """The path itself, or for a pipe or a compressed file that of a temporary copy."""
    if path != "-" and os.path.isfile(path) and not split_codec(path)[1]:
        yield path
        return
    # Windows does not let an open temporary file be opened again, nor a mapped one be removed.
    with tempfile.TemporaryDirectory(prefix="tyval-", ignore_cleanup_errors=True) as folder:
        with open_source(path) as source, open(copy := os.path.join(folder, "copy"), "wb") as stream:
            shutil.copyfileobj(source, stream)
        yield copy


def refuse_to_replace(output: str, *sources: str | None) -> None:
    """So that a slip in a name does not destroy a checkpoint or a program."""
    for source in filter(None, sources):
        is_named = "-" not in (output, source) and os.path.isfile(output) and os.path.isfile(source)
        if is_named and os.path.samefile(output, source):
            raise FileError(f"{output}: the output would replace the input {source}; give it another name")


@contextlib.contextmanager
def destination(path: str) -> Iterator[tuple[BinaryIO, str | None]]:
    """A stream whose file appears whole or not at all, and the folder of that file."""
    if path == "-":
        yield sys.stdout.buffer, None
        return
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or a pipe must not be replaced.
        with open(path, "wb") as stream:
            yield stream, None
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    draft = os.path.join(folder, f".tyval-{os.urandom(8).hex()}.part")
    try:
        with _creating(draft) as stream:
            with contextlib.suppress(FileNotFoundError):
                mode = stat.S_IMODE(os.stat(target).st_mode)
                os.chmod(stream.fileno() if os.chmod in os.supports_fd else draft, mode)
            yield stream, folder
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename not in (None, draft):
            raise
        raise OSError(error.errno, error.strerror or str(error), path) from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


@contextlib.contextmanager
def _creating(path: str) -> Iterator[BinaryIO]:
    """Where Linux allows, the file gets its name only at the end, so that a killed process leaves nothing."""
    with contextlib.ExitStack() as closer:
        try:
            closer.callback(os.close, own_files := os.open("/proc/self/fd", os.O_RDONLY))
            unnamed = os.open(os.path.dirname(path), os.O_TMPFILE | os.O_WRONLY, 0o666)
        except (AttributeError, OSError):
            unnamed = None
        with open(path, "xb") if unnamed is None else open(unnamed, "wb") as stream:
            yield stream
            if unnamed is not None:
                os.link(str(unnamed), path, src_dir_fd=own_files)
