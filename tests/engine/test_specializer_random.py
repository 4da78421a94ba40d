"""Residuals of random programs, held to the reference evaluator and to the original's error messages."""

import pickle
import random
import re

import numpy as np
import pytest
from differential import check_columns, check_scalars, check_skipping, column, expected, plain, tensor
from oracles.generator import random_program
from oracles.reference import Failure
from oracles.tensor_generator import random_tensor_program

import tyval as tv

SMALL = tv.Budget(variants=3000)


def check_program(seed):
    case, rng = random_program(seed), random.Random(seed)
    program = tv.compile(case.source, case.inputs, overflow=case.overflow)
    for count in rng.sample(range(len(case.inputs) + 1), 3):
        row = case.draw(rng, 0.1, rng.choice((0, 0.3)))
        static = {name: row[name] for name in rng.sample(list(row), count)}
        residual = program.specialize(static, budget=SMALL).program
        left = case._replace(inputs={name: type_ for name, type_ in case.inputs.items() if name not in static})
        assert (list(residual.inputs), residual.outputs) == (list(left.inputs), program.outputs)

        rows = [left.draw(rng, rng.choice((0, 0.2)), rng.choice((0, 0.3))) for _ in range(12)]
        outcomes = [expected(case, row | static) for row in rows]
        check_scalars(left, residual, rows, outcomes)
        check_scalars(left, pickle.loads(pickle.dumps(residual)), rows, outcomes)
        # Work on tensors that no input touches is done once for all rows, so its failure has no row.
        may_fail_once = all(isinstance(outcome, Failure) for outcome in outcomes) and "[" in residual.to_source()
        if left.inputs and not may_fail_once:
            check_columns(left, residual, rows, outcomes)
            check_skipping(left, residual, rows, outcomes)
        for row in rows:
            assert list(map(str, residual.run(row, errors="none").errors)) == list(
                map(str, program.run(row | static, errors="none").errors)
            )


def observed(program, values):
    try:
        result = program.run(values)
    except tv.EvalError:
        return "fails"  # which of several failures over tensors comes first depends on how they are fused
    return plain([tv.to_python(output) for output in result.outputs.values()]), result.status


def check_mapped_program(seed):
    """With tensors for some inputs, calls map and branches mask."""
    case, rng = random_program(seed), random.Random(seed)
    types = {name: type_ + rng.choice(("", "[N]", "[?]")) for name, type_ in case.inputs.items()}
    try:
        program = tv.compile(case.source, types, overflow=case.overflow)
    except (tv.ShapeError, tv.TypeMismatch):
        return  # a tensor reached a place that takes only a scalar
    for _ in range(3):
        none = rng.choice((0, 0.15))
        rows = [case.draw(rng, none, 0) for _ in range(3)]
        values = {
            name: rows[0][name] if types[name] == type_ else column([row[name] for row in rows], type_)
            for name, type_ in case.inputs.items()
        }
        static = {name: value for name, value in values.items() if rng.random() < 0.5}
        residual = program.specialize(static, budget=SMALL).program
        if re.search(r"None as \w+\[", residual.to_source()):
            continue  # what a whole tensor that is None hides depends on fusion, and on which lengths the types know
        assert observed(residual, values) == observed(program, values)
        assert observed(pickle.loads(pickle.dumps(residual)), values) == observed(program, values)


def check_tensor_program(seed):
    case, rng = random_tensor_program(seed), random.Random(seed)
    program = tv.compile(case.source, overflow="wrap")
    for none in 0, 0.2:
        given = case.draw(rng, none)
        values = {name: tensor(given[name], type_) for name, (type_, _) in case.inputs.items()}
        static = {name: values[name] for name in rng.sample(list(values), rng.randint(1, len(values)))}
        residual, wanted = program.specialize(static).program, program.run(values)
        for runner in residual, pickle.loads(pickle.dumps(residual)):
            result = runner.run(values)
            assert result.status == wanted.status
            for name, output in wanted.outputs.items():
                assert np.shape(result.outputs[name]) == np.shape(output)
                assert plain(tv.to_python(result.outputs[name])) == plain(tv.to_python(output))


@pytest.mark.parametrize("seed", range(60))
def test_scalar_programs(seed):
    check_program(seed)


@pytest.mark.parametrize("seed", range(60))
def test_tensor_programs(seed):
    check_tensor_program(seed)


@pytest.mark.parametrize("seed", range(60))
def test_mapped_programs(seed):
    check_mapped_program(seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(60, 3060, 100))
def test_sweep(first):
    for seed in range(first, first + 100):
        check_program(seed)
        check_mapped_program(seed)
        check_tensor_program(seed)
