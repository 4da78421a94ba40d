"""Every row of the table of operations, on random types and edge values, gives one answer however it is run."""

import functools
import itertools
import operator
import pickle
import random

import numpy as np
import pytest
from differential import plain
from table_programs import (
    CANDIDATES,
    FORMS,
    ROWS,
    SHAPES,
    Failure,
    Success,
    column_of,
    draw_case,
    draw_inputs,
    edge_values,
    outcome,
)

import tyval as tv
from tyval._language.ir.walk import all_nodes
from tyval._language.types.scalars import SCALARS


def answer(program, inputs):
    """Of a failure only the class, since a program that is printed or specialised has other text to point at."""
    made = outcome(program, inputs)
    return made.kind if isinstance(made, Failure) else made


def check_rewritten(case, program, rows, wanted, rng):
    printed = tv.compile(program.to_source(), payload=program.payload)
    assert [answer(printed, row) for row in rows] == wanted, case
    for row, want in zip(rows[:3], wanted, strict=False):
        static = {name: row[name] for name in rng.sample(list(row), rng.randint(1, len(row)))}
        residual = program.specialize(static).program
        assert answer(residual, row) == answer(pickle.loads(pickle.dumps(residual)), row) == want, (case, row, static)


def check_layouts(case, program, rows, wanted, overflow):
    layouts = [lambda x: x.T.copy().T, lambda x: np.flip(np.flip(x).copy()), lambda x: np.repeat(x, 2, -1)[..., ::2]]
    open_lengths = case.compiled(shapes={name: "?" * len(shape) for name, shape in SHAPES.items()}, overflow=overflow)
    for row, want in zip(rows, wanted, strict=True):
        for layout in layouts:
            moved = {name: layout(value) if name in SHAPES else value for name, value in row.items()}
            assert answer(program, moved) == want, (case, row)
        assert not open_lengths or answer(open_lengths, row) == want, (case, row)


def columns_of(case, rows):
    return {name: column_of([row[name] for row in rows], type_) for name, type_ in case.elements.items()}


def together(answers, type_):
    """What a column gives for rows with these answers. A column of tuples is a tuple of columns."""

    def by_field(values, type_):
        if not type_.fields:
            return values
        return [by_field([v if v == "None" else v[at] for v in values], field) for at, field in enumerate(type_.fields)]

    flags = functools.reduce(operator.or_, [each.status for each in answers if isinstance(each, Success)], tv.Status(0))
    return Success(by_field([each.value if isinstance(each, Success) else "None" for each in answers], type_), flags)


def check_columns(case, program, rows, wanted):
    result, failed = program.run(columns_of(case, rows), errors="none"), [isinstance(want, str) for want in wanted]
    got = plain(tv.to_python(result.outputs["result"])), result.status
    assert got == together(wanted, program.outputs["result"]), (case, rows)
    assert result.failed.tolist() == failed, (case, rows)
    if any(failed):
        failure, first = outcome(program, columns_of(case, rows)), failed.index(True)
        assert (failure.kind, failure.index) == (wanted[first], (first,)), (case, rows)


def check_tensors(case, program, rows, wanted, overflow):
    good = [pair for pair in zip(rows, wanted, strict=True) if isinstance(pair[1], Success)]
    # Brackets on a tensor pick its elements, and a declared function or binding takes what it declares.
    if good and "[" not in case.source and ";" not in case.source:
        rows, wanted = zip(*good, strict=True)
        mapped = case.compile(dict.fromkeys(case.elements, "N"), overflow=overflow)
        assert answer(mapped, columns_of(case, rows)) == together(wanted, program.outputs["result"]), (case, rows)


def check(op, seed):
    """Gives the program that it drew."""
    rng = random.Random(f"{op.name} {seed}")
    overflow = rng.choice(("raise", "raise", "wrap", "saturate"))
    # Without `strict`, most draws for a function on text or on floats would be of types that convert to those.
    drawn = (seed % 2 == 0 and draw_case(op, rng, overflow=overflow, strict=True)) or draw_case(
        op, rng, overflow=overflow
    )
    assert drawn, f"no program compiles for `{op.usage}`; give {op.name} an entry in FORMS of table_programs.py"
    case, program = drawn
    has_tensors = bool(case.elements.keys() & SHAPES)
    rows = [draw_inputs(case, rng, 0.2 * (at % 2) * (seed % 3 > 0)) for at in range(4 if has_tensors else 19)]
    wanted = [answer(program, row) for row in rows]
    check_rewritten(case, program, rows, wanted, rng)
    if has_tensors:
        check_layouts(case, program, rows, wanted, overflow)
    elif not program.outputs["result"].has_tensor:
        check_columns(case, program, rows, wanted)
        check_tensors(case, program, rows, wanted, overflow)
    return program


def operations_in(program):
    module = program._module
    functions = [module.main, *module.functions.values()]
    nodes = [node for function in functions for node in (*all_nodes(function.body), *function.body.results)]
    return {each.op.name for node in nodes for each in (node, *node.args)}


@pytest.mark.parametrize("name", ROWS)
def test_one_answer(name):
    programs = [check(ROWS[name], seed) for seed in range(4)]
    # `d.month` also reads JSON, so more draws may be needed to reach the row itself.
    drawn = itertools.chain(programs, (check(ROWS[name], seed) for seed in range(4, 20)))
    # The checker writes a defined row out with others.
    assert ROWS[name].form == "defined" or any(name in operations_in(program) for program in drawn)


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_many_more(name):
    for seed in range(4, 60):
        check(ROWS[name], seed)


@pytest.mark.parametrize("name", SCALARS)
def test_every_type_has_values(name):
    assert SCALARS[name].kind in CANDIDATES, f"give {name} some values in CANDIDATES of table_programs.py"
    assert edge_values(name)


def test_every_form_is_for_a_row():
    assert FORMS.keys() <= ROWS.keys()
