"""`tyval audit`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from tyval._language.check.cast_options import ROUNDINGS
from tyval._tools.auditing.rows import ORDERS
from tyval._tools.auditing.scheme import SCALES
from tyval._tools.auditing.sources import audit
from tyval._tools.cli.arguments import count
from tyval._tools.cli.progress import showing_progress
from tyval._tools.files.streams import destination, refuse_to_replace
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    import argparse

_FORMS = {".txt": "table", ".json": "json", ".html": "html", ".htm": "html"}
_PASSED_ON = ("rounding", "overflow", "seed", "scale", "axis", "block", "scale_type", "exclude", "inputs", "threshold")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a .safetensors, .npz, .npy or .onnx file, or a folder of shards")
    many: dict[str, Any] = {"action": "append", "default": []}

    group = parser.add_argument_group("the format")
    group.add_argument("--to", required=True, metavar="FORMAT", help="such as bf16, f8e4m3fn, i8 or mxfp4")
    group.add_argument("--rounding", choices=ROUNDINGS, metavar="MODE", help=", ".join(ROUNDINGS))
    group.add_argument("--seed", type=count, help="for stochastic rounding")
    group.add_argument("--overflow", choices=("ieee", "saturate", "wrap", "raise"), help="what a value too large does")
    group.add_argument("--scale", choices=SCALES, help="what shares a scale (default: no scales)")
    group.add_argument("--block", type=count, metavar="LENGTH", help="a scale for each run of this many values")
    group.add_argument("--axis", type=int, help="of the channels (default: 0) or of the blocks (default: -1)")
    group.add_argument("--scale-type", metavar="TYPE", help="default: f32")
    group.add_argument("-x", "--exclude", **many, metavar="PATTERN", help="names or operators to leave as they are")

    group = parser.add_argument_group("a model")
    group.add_argument("-i", "--inputs", metavar="FILE", help="a .npz, .npy or safetensors file with its inputs")
    group.add_argument(
        "--threshold", type=float, default=20.0, metavar="DB", help="a node diverges below this SNR (20)"
    )

    group = parser.add_argument_group("the report")
    group.add_argument("-o", "--output", **many, metavar="FILE", help="a .html, .json or .txt file; may be repeated")
    group.add_argument("--format", choices=("table", "json", "html"), help="default: by the name, or table")
    group.add_argument("--sort", choices=ORDERS, help="default: the nodes that diverge, in order, and then by snr")
    group.add_argument("--top", type=count, metavar="ROWS", help="how many rows the table shows (default: all)")


def execute(args: argparse.Namespace) -> None:
    forms = {path: _form_of(path, args.format) for path in args.output or ["-"]}
    for path in forms:
        refuse_to_replace(path, args.file, args.inputs)
    state: tuple[str, float | None] = "reading", None

    def note(name: str, fraction: float) -> None:
        nonlocal state
        state = name, fraction

    with showing_progress(lambda: state):
        report = audit(args.file, args.to, progress=note, **{name: getattr(args, name) for name in _PASSED_ON})
    writers = {
        "table": lambda: report.table(args.sort, args.top) + "\n",
        "json": lambda: report.to_json() + "\n",
        "html": lambda: report.to_html(args.sort),
    }
    for path, form in forms.items():
        with destination(path) as (stream, _):
            stream.write(writers[form]().encode(errors="backslashreplace"))
    if "-" not in forms:
        print(report.table(args.sort, args.top) if args.top else report.table(top=0).rpartition("\n\n")[2])


def _form_of(path: str, stated: str | None) -> str:
    if path == "-":
        return stated or "table"
    if not os.path.isdir(os.path.dirname(path) or "."):
        # An audit may be long, so this is said before it starts.
        raise FileError(f"{path}: there is no such folder")
    if form := stated or _FORMS.get(os.path.splitext(path)[1].lower()):
        return form
    raise FileError(f"{path}: the name does not tell the form; end it in .html, .json or .txt, or give --format")
