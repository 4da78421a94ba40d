"""Writes the C block loops and each CPU level's table of kernels.

Usage: block_loops.py NAMES.c TABLE.c LOOPS.c [LOOPS.c ...]
"""

from __future__ import annotations

import sys

from table import Entry, entries, failure_type, write_if_changed

HEADER = "/* Generated from the operation table. */\n"

# Kernels that no row names, because they stand for several rows at once.
COMPOUND_KERNELS = (
    "and_bits",
    "check_entries",
    "check_ticks",
    *(f"{name}_{type_}" for name in ("fill_where", "keep_where") for type_ in ("u32", "u64")),
    *(f"compare_to_bits_{type_}" for type_ in ("u8", "u32", "i32", "i64", "f32", "f64")),
    "keep_bits",
    "keep_elements",
    "pack_bits",
    "pick_entries",
    "unpack_bits",
    "chain_f32",
    "chain_f64",
    "find_member",
    "product_f32",
    "product_f64",
    "product_i8",
    "product_u8",
    "seeded_counters",
    "watch_overflow_f32",
    "watch_overflow_f64",
)


def loop(entry: Entry) -> str:
    operands = [f"x{i}" for i in range(len(entry.parameters))]
    lines = [f"TV_KERNEL({entry.name}) {{", f"    tv_{entry.result} *restrict result = out;"]
    lines += [f"    const tv_{type_} *restrict x{i} = in[{i}];" for i, type_ in enumerate(entry.parameters)]
    for shortcut in dict.fromkeys((entry.name, entry.op.name)):
        attempt = f"TV_SHORTCUT_{shortcut}(n, result, {', '.join(operands)})"
        lines += [f"#ifdef TV_SHORTCUT_{shortcut}", f"    if ({attempt}) return TV_OK;", "#endif"]

    if entry.op.pole == 1 and entry.result.kind == "integer":
        # Dividing a row at a time is slow, and in vain if a row fails.
        lines += [
            "    tv_bool has_zero = 0;",
            "    for (size_t i = 0; !live && i < n; i++) has_zero |= x1[i] == 0;",
            "    if (has_zero) return TV_FAIL_ZERO_DIVISION;",
        ]
    call = f"tv_{entry.name}(" + ", ".join(f"{operand}[i]" for operand in operands)
    each_row = "    _Pragma(TV_NO_OVERLAP) for (size_t i = 0; i < n; i++)"
    if not entry.reports_failure:
        lines += [f"{each_row} result[i] = {call});", "    return TV_OK;"]
    else:
        failure = failure_type(entry)
        # Dead rows are told apart in a second pass, and only when some row failed.
        lines += [
            f"    {failure} any = 0;",
            f"{each_row} result[i] = {call}, &any);",
            "    if (!any || !live) return (int)any;",
            "    any = 0;",
            f"{each_row} {{",
            f"        {failure} row = 0;",
            f"        {call}, &row);",
            f"        any |= row & -({failure})live[i];",
            "    }",
            "    return (int)any;",
        ]
    return "\n".join([*lines, "}\n"])


def level_table(names: list[str]) -> str:
    binder = "tv_kernel TV_AT_LEVEL({})(const tv_cast_spec *, void *);"
    return "\n".join(
        [
            HEADER + '#include "routine.h"',
            *(f"TV_KERNEL({name});" for name in names),
            binder.format("bind_cast"),
            binder.format("bind_accumulate"),
            "extern const tv_reducer TV_AT_LEVEL(reducers)[];",
            "static const tv_kernel kernels[] = {",
            *(f"    TV_AT_LEVEL({name})," for name in names),
            "};",
            "const tv_level TV_AT_LEVEL(level) = {",
            "    TV_LEVEL_NAME, kernels, TV_AT_LEVEL(reducers), TV_AT_LEVEL(bind_cast), TV_AT_LEVEL(bind_accumulate),",
            "};\n",
        ]
    )


def main(names_path: str, table_path: str, *loop_paths: str) -> None:
    names = [*(entry.name for entry in entries("inline", "loop", "c")), *COMPOUND_KERNELS]
    quoted = "".join(f'    "{name}",\n' for name in names)
    write_if_changed(names_path, f"{HEADER}const char *const tv_kernel_names[] = {{\n{quoted}    0,\n}};\n")
    write_if_changed(table_path, level_table(names))

    loops = [loop(entry) for entry in entries("inline", "loop")]
    for part, path in enumerate(loop_paths):
        write_if_changed(path, "\n".join([HEADER + '#include "loops.h"\n', *loops[part :: len(loop_paths)]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
