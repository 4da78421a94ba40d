"""Fills the scalar loop's source with one case for each inline operation.

Usage: scalar_cases.py SOURCE.pyx TARGET.pyx
"""

from __future__ import annotations

import sys
from pathlib import Path

from table import Entry, entries, failure_type, write_if_changed

FIRST_OPCODE = 32
FIELDS = ("first", "second")


def has_opcode(entry: Entry) -> bool:
    """Arithmetic on 128 bits takes long enough that a kernel call costs little more."""
    return all(type_.bits <= 64 for type_ in entry.parameters)


def declaration(entry: Entry) -> str:
    parameters = [f"tv_{type_}" for type_ in entry.parameters] + [f"{failure_type(entry)} *"] * entry.reports_failure
    return f"tv_{entry.result} tv_{entry.name}({', '.join(parameters)})"


def call(entry: Entry) -> str:
    operands = [f"(<tv_{t} *>slot(frame, at.{field}))[0]" for t, field in zip(entry.parameters, FIELDS, strict=False)]
    if entry.reports_failure:
        operands.append(f"&{failure_type(entry)}_failure")
    return f"tv_{entry.name}({', '.join(operands)})"


def value_case(entry: Entry) -> list[str]:
    store = f"(<tv_{entry.result} *>(frame + at.target))[0] = "
    if not entry.reports_failure:
        return [store + call(entry)]
    failure, result = f"{failure_type(entry)}_failure", f"tv_{entry.result}_result"
    # The operands stay as they were on failure, for the message.
    check = [f"if {failure}:", f"    failure = <int>{failure}", "    break"]
    return [f"{failure} = 0", f"{result} = {call(entry)}", *check, store + result]


def jump_case(entry: Entry) -> list[str]:
    return [f"if not {call(entry)}:", "    at += at.target", "    continue"]


def main(source: str, target: str) -> None:
    inline = [entry for entry in entries("inline") if has_opcode(entry)]
    cases = {entry.name: value_case(entry) for entry in inline}
    cases |= {f"jump_unless_{entry.name}": jump_case(entry) for entry in inline if entry.result.kind == "bool"}
    fallible = [entry for entry in inline if entry.reports_failure]
    sections = {
        "types": sorted({f"from tyval._core.kernels.abi cimport tv_{t}" for entry in inline for t in entry.parameters}),
        "declarations": [declaration(entry) for entry in inline],
        "opcodes": [f'"{name}": {code},' for code, name in enumerate(cases, FIRST_OPCODE)],
        "locals": sorted(
            {f"cdef {failure_type(entry)} {failure_type(entry)}_failure" for entry in fallible}
            | {f"cdef tv_{entry.result} tv_{entry.result}_result" for entry in fallible}
        ),
        "cases": [
            line
            for code, body in enumerate(cases.values(), FIRST_OPCODE)
            for line in (f"elif opcode == {code}:", *("    " + statement for statement in body))
        ],
    }
    lines = []
    for line in Path(source).read_text("utf-8").splitlines():
        indent, marker, section = line.partition("# generated: ")
        lines += [indent + generated for generated in sections[section]] if marker else [line]
    write_if_changed(target, "\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
