"""`tyval quantize`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._base.terminal import printable
from tyval._tools.cli.arguments import count
from tyval._tools.cli.progress import showing_progress
from tyval._tools.cli.recipes import add_recipe_arguments, recipe_keywords
from tyval._tools.quantizing.writing import SHARD_BYTES, write_quantized

if TYPE_CHECKING:
    import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a .safetensors, .npz or .onnx file, an index, or a folder")
    parser.add_argument("target", metavar="TARGET", help="a new folder for a checkpoint, or a .onnx file for a model")
    parser.add_argument(
        "--shard-bytes", type=count, default=SHARD_BYTES, metavar="BYTES", help="the most in one shard (default: 5 GB)"
    )
    add_recipe_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    recipe, *others = recipe_keywords(args)
    if others:
        raise TypeMismatch("one output has one recipe; give --weights once, and --override for some layers")
    state: tuple[str, float | None] = "reading", None

    def note(name: str, fraction: float) -> None:
        nonlocal state
        state = name, fraction

    target, data = Path(args.target), Path(f"{args.target}.data")
    had_data = data.exists()
    with showing_progress(lambda: state):
        write_quantized(args.source, args.target, shard_bytes=args.shard_bytes, progress=note, **recipe)
    files = target.iterdir() if target.is_dir() else [target, data] if data.exists() and not had_data else [target]
    size = sum(path.stat().st_size for path in files)
    print(f"wrote {size:,} bytes to {printable(args.target)}")
