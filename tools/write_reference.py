"""Write the manual's references to the functions, the types and the adapter catalog, from their tables."""

import itertools
from pathlib import Path

import ml_dtypes

from tyval import Type
from tyval._language.check.functions import names
from tyval._language.ops import ALIASES, OPS, Op, Overload
from tyval._language.types.scalars import SCALARS, integer_range
from tyval._tools.cli.commands.catalog import COMMON_TYPES, LEGEND, grid

DOCS = Path(__file__).parent.parent / "docs"
NOTICE = "<!-- Written by tools/write_reference.py. Run `make docs` to bring it up to date. -->"

# Families that only the IR has, and rows that repeat another's spelling.
INTERNAL_SECTIONS = ("Structure", "Adapter steps")
INTERNAL_ROWS = ("adapt",)

FUNCTIONS_OPENING = """\
This page lists every operator and built-in function. A function also serves as a method of its first argument.

```pycon
>>> import tyval as tv
>>> tv.evaluate("(clip(x, 0, 10), x.clip(0, 10))", {"x": 12})
(10, 10)

```

[The language](language.md) says how operands find a common type, and
[Maths functions](maths.md) gives the error bounds.

- **Types** lists the overloads of the operations that work on each element of a tensor or a column. Other operands
  are converted to fit, so `sqrt` of an integer is an `f64`. `part` is the real type, the lane or the element of `T`,
  and `count` is any integer.
- **Fails** marks what can raise an `EvalError`, for some types or under some overflow policy.
- A None operand gives None, unless the meaning says otherwise."""

SPECIAL_VALUES = {"ieee": "Infinity, NaN, -0", "fn": "NaN, -0", "fnuz": "NaN", "finite": "-0"}

TYPES_OPENING = """\
Wherever tyval wants a type, you can give its name, a NumPy dtype or a Python class. A name counts bits, so `i8` is one
byte, where NumPy's `"i8"` is eight.

```pycon
>>> import numpy as np
>>> import tyval as tv
>>> tv.Type("i8"), tv.Type(np.int8), tv.Type(int)
(Type('i8'), Type('i8'), Type('i64'))

```

This page lists every built-in scalar type. [Numbers](numbers.md) and [Values and adapters](values.md) say how they
behave, and [the language](language.md) builds tensors, tuples and sums from them.
[Records, lists, sets and dicts](records.md#types) hold any of them."""

CATALOG_OPENING = """\
An *adapter* is the conversion from one type to another. That from `u8` to `f32` cannot fail, so it is implicit, and is
said to be of class A. The way back can fail, so it needs `as`, and is of class B.

```pycon
>>> import tyval as tv
>>> tv.boundary_adapter("u8", "f32").total, tv.boundary_adapter("f32", "u8").total
(True, False)

```

The grids show the class for every pair. A row is a source, and a column is the target whose row has that number.
`tyval catalog` prints the first grid, and `tyval catalog TYPE...` one for any types.
[Values and adapters](values.md) says what each adapter does."""


def spell(overloads: tuple[Overload, ...]) -> str:
    kinds: dict[str, set[str]] = {}
    for overload in overloads:
        kinds.setdefault(f"{', '.join(overload.parameters)} -> {overload.shown_result}", set()).update(overload.over)
    return "<br>".join(f"`{form}`" + f" for {', '.join(sorted(over))}" * bool(over) for form, over in kinds.items())


def row(op: Op) -> str:
    aliases = [f"`{alias}`" for alias, name in ALIASES.items() if name == op.name]
    meaning = op.doc + f" Also {', '.join(aliases)}." * bool(aliases)
    cells = f"`{op.usage}`", meaning, spell(op.overloads), "yes" * op.fails
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def functions_page() -> str:
    parts = ["# Functions", NOTICE, FUNCTIONS_OPENING]
    for section, ops in itertools.groupby(OPS.values(), lambda op: op.section):
        rows = [row(op) for op in ops if op.usage and op.name not in INTERNAL_ROWS]
        if rows and section not in INTERNAL_SECTIONS:
            parts += [f"## {section}", "\n".join(["| Written | Meaning | Types | Fails |", "|---|---|---|---|", *rows])]
    listed = {op.usage.partition("(")[0] for op in OPS.values() if op.usage}
    if others := [f"`{name}`" for name in dict.fromkeys(names()) if ALIASES.get(name, name) not in listed]:
        parts += ["## NumPy's spellings", f"{', '.join(others)} are accepted too, and mean what they do in NumPy."]
    return "\n\n".join(parts) + "\n"


def catalog_page() -> str:
    numbers = [name for name, type_ in SCALARS.items() if type_.kind in ("bool", "integer", "float", "complex")]
    parts = ["# The adapter catalog", NOTICE, CATALOG_OPENING, f"```text\n{LEGEND}\n```"]
    for title, types in ("Common types", COMMON_TYPES), ("All numbers", numbers):
        parts += [f"## {title}", f"```text\n{grid(types)}\n```"]
    parts += [
        "## The rest",
        "Each register reaches every other by class A, with its bits unchanged. `unit`, `ext` and `handle` have no\n"
        "adapters. `tyval catalog --all` shows every built-in type in one grid.",
        "Records, lists, sets and dicts convert part by part, and to and from `json` and `str`. Ask for a pair with\n"
        "`tyval catalog 'list[u8]' 'list[f32]'`.",
    ]
    return "\n\n".join(parts) + "\n"


def table(header: str, rows: list[str]) -> str:
    return "\n".join([f"| {header} |", "|---" * (header.count("|") + 1) + "|", *(f"| {row} |" for row in rows)])


def storage(type_: Type) -> str:
    return "fields `lo` and `hi`" if type_.dtype.names == ("lo", "hi") else f"`{type_.dtype}`"


def float_row(type_: Type) -> str:
    info, format_ = ml_dtypes.finfo(type_.dtype), type_.format
    sizes = (f"{float(size):.6g}" for size in (info.max, info.smallest_normal, info.smallest_subnormal))
    specials = SPECIAL_VALUES[format_.encoding] if type_.signed else "NaN; no sign" + ", no zero" * bool(info.min)
    cells = format_.exponent_bits, format_.mantissa_bits, format_.bias, *sizes, specials
    return " | ".join([f"`{type_}`", storage(type_), *map(str, cells)])


def types_page() -> str:
    def of(*kinds: str) -> list[Type]:
        return [type_ for type_ in SCALARS.values() if type_.kind in kinds]

    integers = [f"`{t}` | {storage(t)} | {' | '.join(f'{end:,}' for end in integer_range(t))}" for t in of("integer")]
    floats = "Type | An array holds | Exponent bits | Mantissa bits | Bias | Largest | Least normal | Least | Also"
    kinds = [kind for kind in dict.fromkeys(t.kind for t in SCALARS.values()) if kind not in ("integer", "float")]
    others = [f"{kind} | {' '.join(f'`{type_}`' for type_ in of(kind))}" for kind in kinds]
    parts = ["# Types", NOTICE, TYPES_OPENING]
    parts += ["## Integers", table("Type | An array holds | Least | Greatest", integers)]
    parts += ["## Floats", table(floats, list(map(float_row, of("float"))))]
    parts += ["## The rest", table("Kind | Types", others)]
    return "\n\n".join(parts) + "\n"


PAGES = {"functions.md": functions_page, "types.md": types_page, "catalog.md": catalog_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
