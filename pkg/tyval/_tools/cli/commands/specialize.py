"""`tyval specialize`."""

from __future__ import annotations

import argparse
import functools
import re

from tyval._base.errors import shorten
from tyval._base.terminal import printable
from tyval._engine.specialize.budget import Budget, Usage
from tyval._engine.specialize.paths import part_of, resolve
from tyval._language.types.leaves import is_aggregate
from tyval._language.types.scalars import JSON
from tyval._tools.cli.arguments import Draft, add_program_arguments, literal


def configure(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument("--policy", choices=("default", "r1s2"), default="default", help="what is folded and refused")
    parser.add_argument(
        "--budget", action="append", default=[], type=_limit, metavar="FIELD=N", help="set one of the budgets"
    )


def execute(args: argparse.Namespace) -> None:
    if parts := {name: text for name, text in args.set if re.search(r"[.\[]", name)}:
        names = Draft(argparse.Namespace(**vars(args) | {"set": []})).names
        parts = {name: text for name, text in parts.items() if name not in names}
    draft = Draft(argparse.Namespace(**vars(args) | {"set": [pair for pair in args.set if pair[0] not in parts]}))
    program = draft.program()
    static = draft.parameters(program)
    for (name, *steps), key in resolve(parts, program.inputs).items():
        type_ = functools.reduce(part_of, steps, program.inputs[name])
        static[key] = literal(parts[key]) if type_ is JSON or is_aggregate(type_) else parts[key]
    made = program.specialize(static, budget=Budget(**dict(args.budget)), policy=args.policy)
    # The notes are comments, so that the whole output is a program.
    notes = [f"needs the payload constant {name}, which has no literal" for name in made.program.payload.constants]
    notes += [f"{field} = {count}" for field, count in made.usage._asdict().items()]
    notes += [f"{name} = {getattr(made, name)}" for name in ("policy_hash", "request_hash", "residual_hash")]
    print(printable(made.program.to_source() + "".join(f"\n# {note}" for note in notes), keep_layout=True))


def _limit(text: str) -> tuple[str, int]:
    field, _, count = text.partition("=")
    if field not in Usage._fields or not count.isdecimal():
        fields = ", ".join(Usage._fields)
        raise argparse.ArgumentTypeError(f"expected one of {fields}, then '=' and a number; got {shorten(text)}")
    try:
        Budget(**{field: int(count)})
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return field, int(count)
