"""`tyval explain`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.terminal import printable
from tyval._tools.cli.arguments import Draft, add_program_arguments

if TYPE_CHECKING:
    import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    print(printable(Draft(args).program().explain(), keep_layout=True))
