"""The arguments that name a program, its types, its options and its parameters."""

from __future__ import annotations

import argparse
import copy
import json
import os
import re
import sys
from typing import TYPE_CHECKING, Any

from tyval._api.checking import input_type, parse_text
from tyval._api.program import Program, build, read_source
from tyval._base.errors import ConversionError, Error, ParseError, UnknownName, UnsupportedError, shorten, unknown_name
from tyval._base.limits import Limits
from tyval._engine.options import read_options
from tyval._interop.inference import infer

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._engine.options import Options
    from tyval._language.syntax.tree import Parsed
    from tyval._language.types.base import Type


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", metavar="PROGRAM", help="a program's file, or its text")
    group = parser.add_argument_group("the program")
    pairs: dict[str, Any] = {"action": "append", "default": [], "type": _pair}
    group.add_argument("-t", "--type", **pairs, metavar="NAME=TYPE", help="declare an input")
    group.add_argument("-s", "--set", **pairs, metavar="NAME=VALUE", help="give an input one value, as text")
    group.add_argument("--overflow", choices=("raise", "wrap", "saturate"), help="what integer overflow does")
    group.add_argument("--strict", action="store_true", help="refuse implicit adapters that may lose information")
    group.add_argument("--returns", metavar="TYPE", help="the type of the closing expression")
    group.add_argument("--nan", choices=("keep", "none"), help="with `none`, a NaN in a float input is None")
    group.add_argument("--untrusted", action="store_true", help="apply the limits for text that strangers wrote")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"expected a name, '=' and a value, got {shorten(text)}")
    return name, value


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a count, got {shorten(text)}")
    return int(text)


class Draft:
    """The program that the arguments name: parsed, and waiting for the types of its other inputs."""

    def __init__(self, args: argparse.Namespace) -> None:
        limits = Limits.untrusted() if args.untrusted else None
        self._options = options = read_options(
            {
                "overflow": args.overflow,
                "strict": args.strict,
                "returns": args.returns,
                "limits": limits,
                "nan": args.nan,
            }
        )
        path = args.program if args.program.endswith(".tv") or os.path.isfile(args.program) else None
        if path and path.lower().endswith(".onnx"):
            raise UnsupportedError(f"{path} is an ONNX model; `tyval audit` takes one, and tyval.onnx.load runs one")
        text = read_source(path, options.limits) if path else args.program
        self._parsed = parsed = parse_text(text, options.limits, path)
        self.types = {name: input_type(name, spec) for name, spec in args.type}
        self.rows: bool = getattr(args, "rows", False)
        self.settings: dict[str, str] = dict(args.set)
        self.names = (*parsed.free_names, *parsed.declared_inputs)
        self.defaulted = {declared.name.name for declared in parsed.inputs if declared.default is not None}
        self.constant_names = parsed.constant_names
        """Names such as `pi`, which are inputs only if a value is given for them."""
        self.declared: dict[str, Type] = dict(self.types)
        """The types of the declared inputs. Those that the text declares are here once it has been compiled."""
        known = {*self.names, *self.constant_names}
        self.condition = None if (where := getattr(args, "where", None)) is None else _parse_condition(where, options)
        if self.condition:
            known |= {*self.condition.free_names, *self.condition.constant_names}
        for name in (*self.types, *self.settings):
            if name not in known:
                raise unknown_name("input", name, self.names)
        self._all_settings = self.settings
        self.types, self.settings = self._own(self.types), self._own(self.settings)

    def of_condition(self) -> Draft:
        """`--where` as a program, whose names have the types and the values that they have in this one."""
        assert self.condition is not None
        draft = copy.copy(self)
        draft._parsed, draft.condition, draft.defaulted = self.condition, None, set()
        draft._options = self._options._replace(returns=None)
        draft.names, draft.constant_names = self.condition.free_names, self.condition.constant_names
        draft.types, draft.settings = draft._own(self.declared), draft._own(self._all_settings)
        return draft

    def _own(self, by_name: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in by_name.items() if name in self.names or name in self.constant_names}

    def is_declared(self, name: str) -> bool:
        return name in self.declared or name in self._parsed.declared_inputs

    def program(self) -> Program:
        """The program on no file's columns, with its warnings issued."""
        program = self.compile()
        program._ambiguities.warn(self.settings)
        return program

    def compile(self, columns: Mapping[str, Type] | None = None) -> Program:
        """The program, with undeclared inputs typed by `columns`, and by `--set` as `evaluate` types values."""
        literals = {name: literal(text) for name, text in self.settings.items() if not self.is_declared(name)}
        inferred = {name: infer(value) for name, value in literals.items()}
        types = self.types | dict(columns or {}) | {name: found[0] for name, found in inferred.items()}
        try:
            program = build(self._parsed, types, self._options, [name for name in inferred if inferred[name][1]])
        except UnknownName as error:
            if error.name in self._parsed.free_names:
                error.add_note(f"if it is an input, give --type {error.name}=TYPE or --set {error.name}=VALUE")
            raise
        if self._parsed.declared_inputs:
            inputs = program.inputs
            self.declared |= {name: inputs[name] for name in self._parsed.declared_inputs}
        return program

    def parameters(self, program: Program) -> dict[str, Any]:
        """The values of `--set`. Text for a declared scalar stays text, for the input's own adapter to parse."""
        values, types = {}, program.inputs
        for name, text in self.settings.items():
            type_ = types[name]
            is_parsed_by_input = self.is_declared(name) and type_.kind not in ("tensor", "tuple", "register")
            try:
                values[name] = text if is_parsed_by_input else literal(text)
            except Error as error:
                raise error._about(f"--set {name}") from None
            if type_.kind == "tuple" and isinstance(values[name], list):
                values[name] = tuple(values[name])
        return values


def _parse_condition(text: str, options: Options) -> Parsed:
    parsed = parse_text(text, options.limits, "--where")
    if parsed.inputs or parsed.closing is None:
        raise ParseError("--where takes an expression; declare its inputs with --type")
    return parsed


def literal(text: str) -> Any:
    """A number, a bool, a list or an object if the text spells one, and otherwise the text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if len(text) > sys.int_info.default_max_str_digits and text.lstrip("+-").isdigit():
        raise ConversionError(f"no integer type holds {shorten(text)}")
    if re.fullmatch(r"[+-]?(0|[1-9][0-9]*)", text):
        return int(text)
    if re.fullmatch(r"[+-]?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?|inf|nan)", text):
        from tyval._api.adapters import convert

        return convert(text, "f64")
    if not text.startswith(("[", "{")):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConversionError(f"{shorten(text)} is not JSON ({error}); if it is text, declare it as str") from None
