"""`tyval audit`."""

from __future__ import annotations

import argparse
import os
import re
from fractions import Fraction
from pathlib import Path
from typing import Any

from tyval._base.errors import shorten
from tyval._tools.auditing.comparison import AuditComparison
from tyval._tools.auditing.report import Audit
from tyval._tools.auditing.rows import ORDERS
from tyval._tools.auditing.sources import audit, files_of
from tyval._tools.cli.arguments import count
from tyval._tools.cli.progress import showing_progress
from tyval._tools.cli.recipes import add_recipe_arguments, read_written, recipe_keywords
from tyval._tools.files.streams import destination, refuse_to_replace
from tyval._tools.files.tensors import FileError

_FORMS = {".txt": "table", ".json": "json", ".html": "html", ".htm": "html"}
_PASSED_ON = ("sensitivity", "budget", "logits", "threshold")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a .safetensors, .npz, .npy or .onnx file, an index, or a folder")
    parser.add_argument("--to", metavar="SCHEME", help="in place of a recipe, round every tensor, as to bf16")
    parser.epilog = "Give --weights several times to set those recipes side by side."
    many: dict[str, Any] = {"action": "append", "default": []}
    add_recipe_arguments(parser)

    group = parser.add_argument_group("a model's layers")
    group.add_argument("--sensitivity", action="store_true", help="also round one layer at a time, and rank them")
    group.add_argument("--budget", type=_size, metavar="BYTES", help="keep layers wide if the weights fit, as 60MB")
    group.add_argument("--logits", metavar="OUTPUT", help="the output that holds logits (default: by its name)")
    group.add_argument(
        "--threshold", type=float, default=20.0, metavar="DB", help="a node diverges below this SNR (20)"
    )

    group = parser.add_argument_group("the report")
    group.add_argument("-o", "--output", **many, metavar="FILE", help="a .html, .json or .txt file; may be repeated")
    group.add_argument("--format", choices=("table", "json", "html"), help="default: by the name, or table")
    group.add_argument("--sort", choices=ORDERS, help="default: the nodes that diverge, in order, and then by snr")
    group.add_argument("--top", type=count, metavar="ROWS", help="how many rows the table shows (default: all)")


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,30}(?:\.\d{1,30})?) *([kmg]i?)?b?", text.lower().replace(",", ""))):
        raise argparse.ArgumentTypeError(f"expected a size such as 60000000, 60MB or 1.5GiB, got {shorten(text)}")
    return int(Fraction(match[1]) * _UNITS[match[2] or ""])


def execute(args: argparse.Namespace) -> None:
    forms = {path: _form_of(path, args.format) for path in args.output or ["-"]}
    if existing := list(filter(os.path.isfile, forms)):
        sources = [*map(str, files_of(Path(args.file))), *args.inputs, *args.calibration]
        for path in existing:
            refuse_to_replace(path, *sources)
    recipes, to, audits = recipe_keywords(args), read_written(args.to, "to"), list[Audit]()
    state: tuple[str, float | None] = "reading", None

    def note(name: str, fraction: float) -> None:
        nonlocal state
        state = name, (len(audits) + fraction) / len(recipes)

    with showing_progress(lambda: state):
        for recipe in recipes:
            audits.append(audit(args.file, to, progress=note, **recipe, **{n: getattr(args, n) for n in _PASSED_ON}))
    if len(audits) > 1:
        both = AuditComparison(dict(zip(args.weights, audits, strict=True)))
        writers, summary = {"table": both.table, "json": both.to_json, "html": both.to_html}, both.table()
    else:
        report = audits[0]
        writers = {
            "table": lambda: report.table(args.sort, args.top),
            "json": report.to_json,
            "html": lambda: report.to_html(args.sort),
        }
        summary = report.table(args.sort, args.top) if args.top else report.table(top=0).rpartition("\n\n")[2]
    for path, form in forms.items():
        with destination(path) as (stream, _):
            stream.write(writers[form]().rstrip("\n").encode(errors="backslashreplace") + b"\n")
    if "-" not in forms:
        print(summary)


def _form_of(path: str, stated: str | None) -> str:
    if path == "-":
        return stated or "table"
    if not os.path.isdir(os.path.dirname(path) or "."):
        # An audit may be long, so this is said before it starts.
        raise FileError(f"{path}: there is no such folder")
    if form := stated or _FORMS.get(os.path.splitext(path)[1].lower()):
        return form
    raise FileError(f"{path}: the name does not tell the form; end it in .html, .json or .txt, or give --format")
