"""The `tyval` command.

A subcommand is a row of `COMMANDS` and a module of that name in `commands/`, which has `configure(parser)` and
`execute(args)`. It reports a failure by raising a `tyval.Error` or an `OSError`.
"""

from __future__ import annotations

import argparse
import errno
import importlib
import io
import os
import sys
import warnings
from typing import TYPE_CHECKING

from tyval._api.config import VERSION
from tyval._base.ambiguity import AmbiguityWarning
from tyval._base.errors import Error
from tyval._base.terminal import printable
from tyval._tools.files import own_process

if TYPE_CHECKING:
    from collections.abc import Sequence

COMMANDS = {
    "eval": "evaluate a program and print its result",
    "run": "run a program on a data file",
    "audit": "report what a checkpoint or an ONNX model loses in a narrow format",
    "quantize": "write a checkpoint or an ONNX model in a narrow format",
    "check": "check a program and print its inputs and outputs",
    "explain": "print a program's types, adapters and plans; with --set, why it gives its result",
    "specialize": "fix some inputs, and print the program that is left",
    "catalog": "print the adapter catalog",
}

# What a shell reports for a process that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        own_process.claim()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            warnings.simplefilter("always", AmbiguityWarning)
            args.execute(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Error as error:
        return _fail("\n  ".join([str(error), *getattr(error, "__notes__", ())]))
    except OSError as error:
        if _is_closed_pipe(error):
            # Python flushes standard output once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _PIPE_CLOSED
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("out of memory")
    return 0


def _is_closed_pipe(error: OSError) -> bool:
    """Windows calls writing to one an invalid argument."""
    is_so_on_windows = os.name == "nt" and error.errno == errno.EINVAL and not error.filename
    return is_so_on_windows or isinstance(error, BrokenPipeError)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    description = "A typed evaluator for scalars, columns and tensors."
    parser = argparse.ArgumentParser(prog="tyval", description=description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"tyval {VERSION}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            command = importlib.import_module(f"{__name__}.commands.{name}")
            command.configure(subparser)
            subparser.set_defaults(execute=command.execute)
    return parser.parse_args(argv)


def _fail(message: str) -> int:
    _report("error", message)
    return 1


def _show_warning(message: Warning | str, *_origin: object, **_more: object) -> None:
    _report("warning", str(message))


def _report(severity: str, message: str) -> None:
    print(f"tyval: {severity}:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
