"""`tyval explain`."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from tyval._base.terminal import printable
from tyval._tools.cli.arguments import Draft, add_program_arguments

if TYPE_CHECKING:
    import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    draft = Draft(args)
    program = draft.program()
    parts = [program.explain()]
    if unset := [name for name in program.inputs if name not in draft.settings and name not in draft.defaulted]:
        parts += [f"why\n  give --set for {', '.join(unset)} too"] * bool(draft.settings)
    else:
        parts.append("why\n" + textwrap.indent(str(program.why(draft.parameters(program))), "  "))
    print(printable("\n\n".join(parts), keep_layout=True))
