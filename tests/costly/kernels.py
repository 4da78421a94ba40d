"""Usage: python -m costly.kernels

Times each numeric operation on its slowest operands, in blocks and row by row, and lists those that take more than
twice the time that their steps stand for.
"""

import contextlib
import itertools
import time

import numpy as np
import pyarrow as pa

import tyval as tv
from tyval._core.runs.run import Run
from tyval._engine.host.failed_rows import FailedRows
from tyval._language.ops import OPS

ROWS = 2048
STEP_SECONDS = 250e-9
OPERANDS = {
    "f64": [1.7e308, 3e-308, 3e-320, 0.7],
    "f32": [3e38, 3e-44, 0.7],
    "f16": [6e4, 1e-7, 0.7],
    "c128": [1e300 + 1e-300j, 3e-320 + 1e300j, 0.7 + 0.2j],
    "c64": [1e30 + 1e-40j, 0.7 + 0.2j],
    "c32": [6e4 + 1e-7j, 0.7 + 0.2j],
    "i64": [2**63 - 1, -290, 3],
    "u8": [255, 3],
    "i128": [2**127 - 1, 2**70 + 1, -30],
    "decimal(38, 19)": ["9999999999999999999.9999999999999999999", "1234567890.0123456789012345678", "0.3"],
    "decimal(18, 2)": ["9999999999999999.99", "0.03"],
}
FORMS = [
    *(op.usage for op in OPS.values() if op.form == "pointwise" and op.usage and "=" not in op.usage.replace("==", "")),
    "round(x, y as i64)", "round(x, -290)", "round(x, 320)", "round(x, 44)", "x as str",
    "round(x, 1)", "round(x, -9)", "x as f64", "x as f32", "divide(x, y, 19)",
    *(f"cast(x, {to}, rounding='{rounding}', overflow='saturate'{', seed=1' * (rounding == 'stochastic')})"
      for to in ("f32", "f8e5m2", "i128", "u8") for rounding in ("nearest_even", "stochastic")),
]  # fmt: skip


def overrun(program, columns):
    ratios = []
    for _ in range(2):
        run = Run(program._executable.settings)
        prepared, leaves = program._executable.prepare(run, columns)
        started = time.thread_time()
        # A width of 2**63 ends the run, and must do so quickly too.
        with contextlib.suppress(tv.LimitError):
            prepared.plan(run, leaves, FailedRows(skips=True))
        ratios.append(((time.thread_time() - started - 30e-6) / STEP_SECONDS, max(run.steps_taken, 1)))
    taken, counted = min(ratios)
    return taken / counted, taken * STEP_SECONDS / ROWS


def main():
    tv.set_num_threads(1)
    tried, worst = 0, 0
    for form, (type_, values), by_rows in itertools.product(FORMS, OPERANDS.items(), (False, True)):
        text = f"(wrapping({form}), iterate(1, 0, lambda k: k))" if by_rows else f"wrapping({form})"
        try:
            names = tv.free_names(form)
            program = tv.compile(text, {name: type_ for name in names if name.isalpha()}, limits=tv.Limits(steps=2**60))
            if by_rows:
                body = f"fn f({', '.join(f'{name}: {type_}' for name in program.inputs)}) -> bool"
                text = f"{body} = {text} is None; f({', '.join(program.inputs)})"
                program = tv.compile(text, program.inputs, limits=tv.Limits(steps=2**60))
        except tv.Error:
            continue
        columns = [np.resize(tv.convert([value], type_), ROWS) for value in values]
        # Reading the caller's own objects would hide the kernel's time.
        columns = [pa.array(each) if each.dtype == object else each for each in columns]
        ratio, seconds = max(overrun(program, each) for each in itertools.product(columns, repeat=len(program.inputs)))
        tried, worst = tried + 1, max(worst, ratio)
        if ratio > 2:
            print(
                f"{ratio:6.1f} times, {seconds * 1e9:6.0f} ns  {form} on {type_}{', row by row' * by_rows}", flush=True
            )
    print(f"{tried} operations; at most {worst:.1f} times what their steps stand for")


if __name__ == "__main__":
    main()
