"""The flags that state a recipe, which `tyval audit` and `tyval quantize` share."""

from __future__ import annotations

import argparse
from typing import Any, get_args

from tyval._api.precision.schemes import ScaleRule, Sharing
from tyval._base.errors import TypeMismatch, shorten
from tyval._language.check.cast_options import Overflow, Rounding
from tyval._tools.auditing.recipe import OPTIONS, Choice, read_scheme, read_side
from tyval._tools.cli.arguments import count

_MANY: dict[str, Any] = {"action": "append", "default": []}
_TRUTHS = {"": True, "true": True, "false": False}


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    about = "A SCHEME is a type or a name, with any options of the next group: nvfp4, or u4,block=128,zero_point."
    group = parser.add_argument_group("the recipe", about)
    group.add_argument("-w", "--weights", **_MANY, metavar="SCHEME", help="for the matrices and filters")
    group.add_argument("-a", "--activations", metavar="SCHEME", help="for the other operands of products")
    group.add_argument(
        "--override",
        **_MANY,
        metavar="PATTERN=SCHEME",
        help="for some layers: none, a scheme for their weights, or WEIGHTS/ACTIVATIONS; may be repeated",
    )
    group.add_argument("-x", "--exclude", **_MANY, metavar="PATTERN", help="names or operators to leave as they are")

    group = parser.add_argument_group("the options of the weights' scheme")
    roundings, rules = get_args(Rounding), get_args(ScaleRule)
    group.add_argument("--rounding", choices=roundings, metavar="MODE", help=", ".join(roundings))
    group.add_argument("--seed", type=count, help="for stochastic rounding")
    group.add_argument("--overflow", choices=get_args(Overflow), help="what a value too large does")
    group.add_argument("--scale", choices=get_args(Sharing), help="what shares a scale")
    group.add_argument("--block", type=_block, metavar="LENGTH", help="a scale for each run, or each tile as 128x128")
    group.add_argument("--axis", type=int, help="of the channels or the blocks (default: blocks follow the sum)")
    group.add_argument("--scale-type", metavar="TYPE", help="default: f32")
    group.add_argument("--scale-rule", choices=rules, metavar="RULE", help=", ".join(rules))
    group.add_argument("--zero-point", action="store_const", const=True, help="give each scale a zero point")

    group = parser.add_argument_group("a model's inputs")
    batch = "a .npz, .npy or safetensors file with one batch; may be repeated"
    group.add_argument("-i", "--inputs", **_MANY, metavar="FILE", help=batch)
    group.add_argument("--calibration", **_MANY, metavar="FILE", help="batches for static scales (default: the inputs)")


def recipe_keywords(args: argparse.Namespace) -> list[dict[str, Any]]:
    """The keywords of `audit` or `write_quantized`, for each `--weights`. There is always one set of them."""
    shared = {name: getattr(args, name) for name in (*OPTIONS, "axis", "exclude")}
    shared |= {"inputs": args.inputs or None, "calibration": args.calibration or None}
    shared |= {"activations": read_written(args.activations, "activations")}
    shared |= {"overrides": dict(map(_override, args.override)) or None}
    return [{**shared, "weights": read_written(text, "weights")} for text in args.weights or [None]]


def read_written(text: str | None, side: str) -> object:
    """A mere name stays as it is, for the flags to complete."""
    if text is None or text.lower() == "none":
        return None
    name, *parts = (part.strip() for part in text.split(","))
    options: dict[str, Any] = {}
    for part in parts:
        option, _, value = part.partition("=")
        if (option := option.replace("-", "_")) not in (known := (*OPTIONS, "two_level")):
            raise TypeMismatch(f"{shorten(text)}: the options are {', '.join(known)}; not {shorten(option)}")
        try:
            read = {"block": _block, "seed": count}.get(option)
            options[option] = read(value) if read else _TRUTHS.get(value.lower(), value)
        except argparse.ArgumentTypeError as error:
            raise TypeMismatch(f"{shorten(text)}: {error}") from None
    if not options:
        return name
    return read_side(name, side, **options) if side in Choice._fields else read_scheme(name, **options)


def _override(text: str) -> tuple[str, object]:
    pattern, equals, value = text.partition("=")
    if not (pattern and equals and value):
        raise TypeMismatch(f"an override is PATTERN=SCHEME or PATTERN=none, not {shorten(text)}")
    if "/" not in value:
        return pattern, read_written(value, "weights")
    sides = zip(Choice._fields, value.split("/", 1), strict=True)
    return pattern, {side: read_written(written, side) for side, written in sides if written}


def _block(text: str) -> int | tuple[int, int]:
    rows, is_tile, columns = text.partition("x")
    return (count(rows), count(columns)) if is_tile else count(text)
