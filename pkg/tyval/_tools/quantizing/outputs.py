"""Outputs that leave their source alone, and appear whole or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator


def refuse_overlap(target: Path, source: Path) -> None:
    """Whatever links lead to them, the target may not be the source, lie in it or hold it."""
    if not source.exists():
        return
    places = Path(os.path.realpath(target)), Path(os.path.realpath(source))
    for (inner, outer), relation in (places, "would be written into"), (places[::-1], "would replace"):
        for place in inner, *inner.parents:
            if place.exists() and outer.exists() and place.samefile(outer):
                relation = "would replace" if place is inner else relation
                raise FileError(f"{target}: the output {relation} the source {source}; give it another place")


@contextlib.contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A draft folder, which gets the name of the target once it is full. Only an empty folder is ever replaced."""
    place = Path(os.path.realpath(target))
    if not place.parent.is_dir():
        raise FileError(f"{target}: there is no folder {target.parent}")
    if os.path.lexists(place) and (not place.is_dir() or any(place.iterdir())):
        raise FileError(f"{target} exists already; name a new or empty folder")
    draft = place.with_name(f".tyval-{os.urandom(8).hex()}.part")
    try:
        draft.mkdir()
        yield draft
        for path in draft.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(place, draft)
            place.rmdir()
        draft.rename(place)
    except OSError as error:
        if error.filename is not None and not str(error.filename).startswith(str(draft)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(target)) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
