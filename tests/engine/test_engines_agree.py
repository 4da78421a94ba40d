"""Native code against the interpreter: the same values, flags and errors on every row of the table."""

import collections
import itertools
import math
import random

import numpy as np
import pytest
from table_programs import (
    ROWS,
    SHAPES,
    TYPES,
    Failure,
    column_of,
    draw_case,
    draw_inputs,
    forms_of,
    outcome,
    spellings,
    typings,
)

pytest.importorskip("llvmlite")

POLICIES = {"raise": "checked", "wrap": "wrapping", "saturate": "saturating"}
WIDEST_VECTOR = 64
MACHINE_TYPES = {"bool", "f32", "f64", *(f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64))}


def engines(case, **options):
    return [case.compile(engine=engine, **options) for engine in ("interpreter", "native")]


def agreed(programs, inputs, case):
    interpreted, native = (outcome(program, inputs) for program in programs)
    assert native == interpreted, (case, inputs)
    return interpreted


def compare_tensors(case, rng, **options):
    programs = engines(case, **options)
    for none in 0, 0, 0, 0.2:
        agreed(programs, draw_inputs(case, rng, none), case)


def compare_rows(case, rng, most_rows, arms=1, **options):
    """On single values, and on columns. The input `arm` goes from 0 up to `arms`."""
    values = {name: case.values(name) for name in case.elements}
    ranges = [range(len(each)) for each in values.values()]
    if math.prod(map(len, ranges)) <= most_rows:
        picks = list(itertools.product(*ranges))
    else:
        picks = [tuple(map(rng.choice, ranges)) for _ in range(most_rows)]
    picks = np.array([(*pick, arm) for pick in picks for arm in range(arms)])
    values["arm"], case = range(arms), case._replace(elements=case.elements | {"arm": "i64"})
    columns = {
        name: column_of(values[name], type_)[picks[:, at]] for at, (name, type_) in enumerate(case.elements.items())
    }

    programs, by_ending = engines(case, **options), collections.defaultdict(list)
    for row, pick in enumerate(picks.tolist()):
        made = agreed(programs, {name: values[name][at] for name, at in zip(values, pick, strict=True)}, case)
        by_ending[made.kind if isinstance(made, Failure) else made.status].append(row)
    if any(type_.has_tensor for type_ in programs[0].outputs.values()):
        return

    # A block that fails is run again by the interpreter, and one row's flag hides another's. So rows that end alike
    # run together, and those that fail or raise a flag also run alone.
    for ending, rows in by_ending.items():
        alone = [[row] for row in rng.sample(rows, min(len(rows), most_rows // 16))] if ending else []
        for chosen in rows, *alone:
            repeated = np.resize(chosen, len(chosen) + WIDEST_VECTOR - (len(chosen) == 1))
            agreed(programs, {name: column[repeated] for name, column in columns.items()}, case)


def compare(case, rng, most_rows, **options):
    if case.elements.keys() & SHAPES:
        compare_tensors(case, rng, **options)
    else:
        # One step alone would stay a kernel, so it gets a neighbour.
        compare_rows(case._replace(source=with_result(case.source, "({}, arm + 1)")), rng, most_rows, **options)


def with_result(source, form):
    declarations, semicolon, result = source.rpartition("; ")
    return declarations + semicolon + form.format(result)


def compare_as_arms(cases, rng, most_rows):
    """One program with an arm for each case under each policy, which saves compiling, and has rows that are dead."""
    variants = [case._replace(source=f"{policy}({case.source})") for case in cases for policy in POLICIES.values()]
    # A program prints the same under each policy that it has no use for.
    arms = {variant.compile().to_source(): variant.source for variant in variants}.values()
    source = "match arm { " + "".join(f"{at} => {arm}, " for at, arm in enumerate(arms)) + "_ => None }"
    compare_rows(cases[0]._replace(source=source), rng, most_rows, len(arms))


def accepted(form, first, target):
    """The form's spellings that compile, in groups that have the same types."""
    groups = collections.defaultdict(list)
    for source in spellings(form):
        for case in typings(source, first, target):
            if program := case.compiled():
                groups[str(case.elements), program.outputs["result"]].append(case)
                break
    return groups.values()


def sweep(form, first, target, rng):
    """Gives the number of groups that it compared."""
    groups = accepted(form, first, target)
    for cases in groups:
        if cases[0].elements.keys() & SHAPES or "; " in form or "[" in str(cases[0].compile().outputs["result"]):
            for case, policy in itertools.product(cases, POLICIES):
                compare(case, rng, 100, overflow=policy)
        elif "TYPE" in form and not {first, target} <= MACHINE_TYPES:
            # There are thousands of such pairs. These rows still hold each edge value of one operand.
            compare_as_arms(cases, rng, 31)
        else:
            compare_as_arms(cases, rng, 500)
            compare(rng.choice(cases), rng, 64, overflow=rng.choice(list(POLICIES)))
    return len(groups)


@pytest.mark.parametrize("name", ROWS)
def test_a_sample_of_each_row(name):
    rng = random.Random(name)
    case, _ = draw_case(ROWS[name], rng)
    compare(case, rng, 32, overflow=rng.choice(list(POLICIES)))


@pytest.mark.parametrize(
    ("name", "first", "target"),
    [
        *(("cast", *pair) for pair in [("f32", "f32"), ("f32", "f64"), ("f64", "f64"), ("i64", "f64"), ("i64", "u8")]),
        *((name, first, first) for name, first in [("mul", "i32"), ("floordiv", "i64"), ("shr", "i8")]),
        *((name, first, first) for name, first in [("bitxor", "f32x4"), ("invert", "reg128"), ("shl", "i16x8")]),
    ],
)
def test_what_native_code_writes_out_in_several_ways(name, first, target):
    assert sum(sweep(form, first, target, random.Random(0)) for form in forms_of(ROWS[name]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_every_type_policy_and_rounding(name):
    rng, compared = random.Random(name), 0
    for form in forms_of(ROWS[name]):
        for first, target in itertools.product(TYPES, TYPES if "TYPE" in form else TYPES[:1]):
            compared += sweep(form, first, target, rng)
    assert compared
