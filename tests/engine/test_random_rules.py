"""Random rules over random nested records give what Python's `eval` does, on one request and on columns."""

import dataclasses
import pickle
import random
from datetime import date
from typing import get_args, get_origin

import pytest
from oracles.rules import FAILS, as_data, draw, random_rule

import tyval as tv
from tyval._language.ir.verify import verify


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except tv.EvalError:
        return FAILS


def check_requests(seed):
    rule, rng = random_rule(seed), random.Random(seed)
    program = tv.compile(rule.text, {"o": rule.schema})
    verify(program._module)
    others = tv.compile(program.to_source(), payload=program.payload), pickle.loads(pickle.dumps(program))
    kernel = program.kernel()
    for turn in range(16):
        order = draw(rule.schema, rng, none=0.15 * (turn % 2))
        expected, context = rule.expect(order), (rule.text, order)
        assert turn % 2 or expected == rule.by_eval(order), context
        assert outcome(program, order) == outcome(program, as_data(order)) == expected, context
        assert outcome(lambda: program.run({"o": order}).outputs["result"]) == expected, context  # noqa: B023
        assert outcome(others[turn // 2 % 2], order) == expected, context
        if turn < 2:
            kernel.set("o", order)
            assert outcome(kernel.get, "result") == expected, context
            assert outcome(program.specialize({"o": order}).program) == expected, context


def arrow_type(pa, type_):
    if dataclasses.is_dataclass(type_):
        return pa.struct([(field.name, arrow_type(pa, field.type)) for field in dataclasses.fields(type_)])
    if get_origin(type_):
        return (pa.list_ if get_origin(type_) is list else pa.map_)(*[arrow_type(pa, t) for t in get_args(type_)])
    return {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_(), date: pa.date32()}[type_]


def check_columns(seed):
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    rule, rng = random_rule(seed), random.Random(seed)
    program = tv.compile(rule.text, {"o": rule.schema})
    for none in 0, 0.15:
        orders = [None if rng.random() < none else draw(rule.schema, rng, none) for _ in range(40)]
        whole = pa.array(list(map(as_data, orders)), arrow_type(pa, rule.schema))
        table = pa.table({"o": pa.chunked_array([whole[3:20], whole[:0], whole[20:]])})
        expected = [rule.expect(order) for order in orders[3:]]
        failing = [at for at, value in enumerate(expected) if value is FAILS]
        for columns in table, pl.from_arrow(table, rechunk=False):
            result = program.run(columns, errors="none")
            made = result.outputs["result"]
            rows = (made if columns is table else made.to_arrow()).to_pylist()
            assert same_rows(rows, [None if value is FAILS else value for value in expected]), rule.text
            assert [at for at, failed in enumerate(result.failed) if failed] == failing, rule.text
            if failing:
                with pytest.raises(tv.EvalError) as caught:
                    program.run(columns)
                assert caught.value.index == (failing[0],), rule.text


def same_rows(made, expected):
    """A dict is a list of pairs in Arrow, and one of records in Polars."""
    if isinstance(expected, dict) and made is not None:
        if isinstance(made, list):
            made = dict(entry.values() if isinstance(entry, dict) else entry for entry in made)
        return list(made) == list(expected) and same_rows(list(made.values()), list(expected.values()))
    if isinstance(expected, list) and isinstance(made, list):
        return len(made) == len(expected) and all(map(same_rows, made, expected))
    return made == expected


@pytest.mark.parametrize("seed", range(16))
def test_requests_agree_with_eval(seed):
    check_requests(seed)


@pytest.mark.parametrize("seed", range(16, 40))
def test_columns_agree_with_eval(seed):
    check_columns(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40, 1000))
def test_many_more_agree(seed):
    check_requests(seed)
    check_columns(seed)
