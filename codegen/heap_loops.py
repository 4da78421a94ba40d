"""Writes the block loops of a Cython module around its element functions, and its table `KERNELS`.

Usage: heap_loops.py MODULE.pyx LOOPS.pxi

The element function of the kernel `<op>_<T>` is the first that the module defines of `<op>_<T>`, `<op>_<kind>`
and `<op>`, where the kind is that of T or of its elements. It takes the operands, and then any of these by name:

result: where the value goes, if the function returns TV_OK or a failure. Without it, it returns the value.
context, options: the kernel's context and its `Options`.
params: what the row's binder made.
sizes: a word that is 0 at the start of a block, in which it may note how long the operands have been.
size, is_signed: constants that describe T or its elements.
policy: the overflow policy, a constant.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from table import Entry, entries, write_if_changed

if TYPE_CHECKING:
    from tyval._language.types.base import Type

HEADER = """\
# Generated from the operation table.

from libc cimport string as libc_string

from tyval._core.kernels cimport abi, elements
"""


def storage(type_: Type) -> str:
    if type_.name == "f16":
        return "abi.tv_u16"
    return f"abi.tv_{type_}" if type_.kind in ("bool", "integer", "float") else "abi.Ref"


def defined_functions(source: str) -> dict[str, list[str]]:
    """The names of the parameters of each `cdef` function."""
    headers = re.findall(r"^cdef [\w *]+?(\w+)\(([^)]*)\)", source, re.MULTILINE)
    return {name: re.findall(r"(\w+)\s*(?:,|$)", parameters) for name, parameters in headers}


def element_function(entry: Entry, functions: dict[str, list[str]]) -> str:
    suffixes = [f"_{entry.generic}", f"_{entry.generic.part.kind}"] if entry.generic else []
    for suffix in (*suffixes, ""):
        if entry.op.name + suffix in functions:
            return entry.op.name + suffix
    raise SystemExit(f"{entry.overload.home} has no element function for {entry.name}")


def arguments(entry: Entry, extras: list[str]) -> str:
    known = {
        "result": "&results[i]",
        "context": "context",
        "params": "params",
        "sizes": "&sizes",
        "options": "<const elements.Options *>params",
    }
    if entry.generic:
        known |= {"size": str(entry.generic.part.bits // 8), "is_signed": str(entry.generic.part.signed)}
    if entry.policy:
        known["policy"] = f"abi.TV_POLICY_{entry.policy.upper()}"
    operands = [
        f"<object><void *>x{position}[i].data" if type_.kind in ("json", "ext") else f"x{position}[i]"
        for position, type_ in enumerate(entry.parameters)
    ]
    return ", ".join(operands + [known[name] for name in extras])


def loop(entry: Entry, functions: dict[str, list[str]]) -> str:
    function = element_function(entry, functions)
    extras = functions[function][len(entry.parameters) :]
    call = f"{function}({arguments(entry, extras)})"
    result = storage(entry.result)

    rows = [
        "for i in range(n):",
        "    if live != NULL and not live[i]:",
        f"        libc_string.memset(&results[i], 0, sizeof({result}))",
        "        continue",
    ]
    if "result" in extras:
        rows += [f"    failure = {call}", "    if failure:", "        return failure"]
    else:
        rows += [f"    results[i] = {call}"]
    if entry.overload.gil:
        handler = ["except BaseException as error:", "    return elements.failure_of(error, context)"]
        rows = ["try:", *(f"    {row}" for row in rows), *handler]

    body = [
        f"cdef {result} *results = <{result} *>out",
        *(
            f"cdef const {storage(type_)} *x{position} = <const {storage(type_)} *>operands[{position}]"
            for position, type_ in enumerate(entry.parameters)
        ),
        "cdef size_t i" + ", sizes = 0" * ("sizes" in extras),
        *rows,
        "return abi.TV_OK",
    ]
    header = (
        f"cdef int loop_{entry.name}(size_t n, void *out, const void *const *operands, const abi.tv_u8 *live, "
        f"const void *params, abi.Context *context) noexcept{'' if entry.overload.gil else ' nogil'}:"
    )
    return "\n    ".join([header, *body]) + "\n"


def main(module_path: str, loops_path: str) -> None:
    module = Path(module_path)
    functions = defined_functions(module.read_text("utf-8"))
    kernels = list(entries(f"{module.parent.name}.{module.stem}"))
    addresses = "".join(f'    "{entry.name}": <size_t>&loop_{entry.name},\n' for entry in kernels)
    loops = [loop(entry, functions) for entry in kernels]
    write_if_changed(loops_path, "\n".join([HEADER, *loops, f"KERNELS = {{\n{addresses}}}\n"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
