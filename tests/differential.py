"""Running a generated program in every way that there is, and holding each to the reference evaluator."""

import contextlib
import random

import numpy as np
import pytest
from oracles.reference import DECIMALS, ENUM, Failure, Tagged

import tyval as tv
from tyval._engine.lower import block_plan
from tyval._language.ir.masking import is_choice
from tyval._language.ir.verify import verify


@contextlib.contextmanager
def configured(threads=1, block=None):
    """The block size applies to plans that are made inside."""
    before = tv.get_num_threads(), block_plan.MOST_ROWS
    tv.set_num_threads(threads)
    block_plan.MOST_ROWS = block or block_plan.MOST_ROWS
    try:
        yield
    finally:
        tv.set_num_threads(before[0])
        block_plan.MOST_ROWS = before[1]


def column(values, type_):
    """An array of exactly this type, masked if a value is None. What lies under the mask is not zero."""
    dtype = tv.Type(type_).dtype
    filled = [("hidden" if dtype.kind == "T" else 77) if value is None else value for value in values]
    if type_ in ("u128", "i128"):
        data = np.frombuffer(b"".join((value % 2**128).to_bytes(16, "little") for value in filled), dtype)
    else:
        data = np.array(filled, dtype)
    is_none = [value is None for value in values]
    return np.ma.array(data, mask=is_none) if any(is_none) else data


def plain(value):
    """A form in which equal means the same type and the same bits, but for a NaN's."""
    if isinstance(value, Tagged | tv.Variant):
        return value.name, plain(value.fields)
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple | list) else repr(value)


def flag_names(status):
    return {flag.name for flag in status}


def expected(case, row):
    try:
        return case.expect(row)
    except Failure as failure:
        return failure


def _by_field(values, type_):
    """A column of tuples is a tuple of columns."""
    if type(type_) is not tuple:
        return values
    return [_by_field([value and value[at] for value in values], field) for at, field in enumerate(type_)]


def _listed(output, type_, count):
    """An output that rests on no column is one value."""
    if type(type_) is tuple:
        return [_listed(output and output[at], field, count) for at, field in enumerate(type_)]
    return tv.to_python(output.ravel()) if isinstance(output, np.ndarray) else [output] * count


def _assert_columns(case, outputs, outcomes):
    for name, type_ in case.outputs.items():
        wanted = _by_field([None if isinstance(each, Failure) else each[0][name] for each in outcomes], type_)
        assert plain(_listed(outputs[name], type_, len(outcomes))) == plain(wanted), name


def _flags_of(outcomes):
    return set().union(*(each[1] for each in outcomes if not isinstance(each, Failure)))


def columns_of(case, rows):
    return {name: column([row[name] for row in rows], type_) for name, type_ in case.inputs.items()}


def _named(case, result):
    return result if len(case.outputs) > 1 else dict.fromkeys(case.outputs, result)


def check_scalars(case, program, rows, outcomes):
    for row, outcome in zip(rows, outcomes, strict=True):
        if isinstance(outcome, Failure):
            with pytest.raises(tv.EvalError) as caught:
                program(**row)
            assert type(caught.value).__name__ == str(outcome), row
        else:
            result = program.run(row)
            assert plain(result.outputs) == plain(_named(case, program(**row))) == plain(outcome[0]), row
            assert flag_names(result.status) == outcome[1], row


def check_kernel(case, program, rows, rng):
    kernel, row = program.kernel(), dict.fromkeys(case.inputs)
    for other in rows:
        for name in rng.sample(list(row), rng.randint(1, 2)):
            kernel.set(name, other[name])
            row[name] = other[name]
        if isinstance(outcome := expected(case, row), Failure):
            with pytest.raises(tv.EvalError):
                [kernel.get(name) for name in case.outputs]
        else:
            name = rng.choice(list(case.outputs))
            assert plain(kernel.get(name)) == plain(outcome[0][name]), row


def check_columns(case, program, rows, outcomes):
    failing = [at for at, outcome in enumerate(outcomes) if isinstance(outcome, Failure)]
    if failing:
        with pytest.raises(tv.EvalError) as caught:
            program(**columns_of(case, rows))
        assert (type(caught.value).__name__, caught.value.index) == (str(outcomes[failing[0]]), (failing[0],))
    else:
        result = program.run(columns_of(case, rows))
        _assert_columns(case, result.outputs, outcomes)
        assert flag_names(result.status) == _flags_of(outcomes)


def check_skipping(case, program, rows, outcomes):
    result = program.run(columns_of(case, rows), errors="none")
    assert np.broadcast_to(result.failed, len(rows)).tolist() == [isinstance(each, Failure) for each in outcomes]
    _assert_columns(case, result.outputs, outcomes)
    assert flag_names(result.status) == _flags_of(outcomes)


def check_tensors(case, rows, outcomes):
    columns = columns_of(case, rows)
    failing = [at for at, outcome in enumerate(outcomes) if isinstance(outcome, Failure)]
    program = tv.compile(
        case.source, {name: f"{type_}[?]" for name, type_ in case.inputs.items()}, overflow=case.overflow
    )
    main = program._module.main
    # A loop over whole tensors gives one None, and not one for each row.
    wholes = [node for node in main.body.nodes if node.regions and not node.mapped and node.type.has_tensor]
    if "None as" in case.source and not all(map(is_choice, wholes)):
        return
    # An array of text does not say that it holds an enum, nor one of decimals its precision.
    untold = {name: type_ for name, type_ in case.inputs.items() if type_ == ENUM or type_ in DECIMALS}
    source = "".join(f"input {name}: {type_}[?]\n" for name, type_ in untold.items()) + case.source
    if not failing:
        _assert_columns(case, _named(case, tv.evaluate(source, columns, overflow=case.overflow)), outcomes)
        return
    with pytest.raises(tv.EvalError) as caught:
        tv.evaluate(source, columns, overflow=case.overflow)
    # A part that rests on no tensor runs once, and names no row or one of a tensor of its own.
    calls = [node for node in main.body.nodes if node.op.name == "call"]
    if caught.value.index is None or (any(not node.mapped for node in calls) and "lambda" in case.source):
        return
    assert (type(caught.value).__name__, caught.value.index) == (str(outcomes[failing[0]]), (failing[0],))
    result = program.run(columns, errors="none")
    if result.failed is not True:
        assert np.flatnonzero(result.failed).tolist() == failing
        assert [error.index[0] for error in result.errors] == failing[:5]
        tensors = {name: type_ for name, type_ in case.outputs.items() if program.outputs[name].shape}
        _assert_columns(case._replace(outputs=tensors), result.outputs, outcomes)
        assert flag_names(result.status) == _flags_of(outcomes) or len(failing) == len(rows)


def check_threads(case, program, rows):
    """Enough copies of the rows for the pool to share them out give the same as one."""
    short = program.run(columns := columns_of(case, rows), errors="none")
    picks = np.arange(70_000) % len(rows)
    long = program.run({name: values[picks] for name, values in columns.items()}, errors="none")
    assert long.status == short.status
    for name, type_ in case.outputs.items():
        if isinstance(type_, str):
            got, wanted = long.outputs[name], short.outputs[name][picks]
            assert np.array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(wanted))
            assert np.array_equal(np.ma.getdata(got), np.ma.getdata(wanted), equal_nan=type_[0] == "f")


def check_case(case, seed):
    rng = random.Random(seed)
    program = tv.compile(case.source, case.inputs, overflow=case.overflow)
    verify(program._module)
    printed = tv.compile(program.to_source())
    assert (printed.inputs, printed.outputs) == (program.inputs, program.outputs)
    for none in 0, 0.2:
        rows = [case.draw(rng, none, rng.choice((0, 0.1, 0.5))) for _ in range(37)]
        outcomes = [expected(case, row) for row in rows]
        good = [pair for pair in zip(rows, outcomes, strict=True) if not isinstance(pair[1], Failure)]
        check_scalars(case, program, rows, outcomes)
        check_scalars(case, printed, rows[:12], outcomes[:12])
        check_kernel(case, program, rows, rng)
        for chosen in (rows, outcomes), *[tuple(zip(*good, strict=True))] * (0 < len(good) < len(rows)):
            check_columns(case, program, *chosen)
            check_tensors(case, *chosen)
        check_skipping(case, program, rows, outcomes)
        with configured(block=4):
            check_skipping(case, printed, rows, outcomes)
        if good and seed % 8 == 0 and none:
            with configured(threads=3):
                check_threads(case, program, [row for row, _ in good])


def tensor(objects, type_, layout="c"):
    """The array for an object array, in one of several memory layouts; for no axes, the scalar."""
    if not objects.shape:
        return objects.item()
    if layout == "fortran":
        return tensor(objects.T, type_).T
    if layout == "reversed":
        return np.flip(tensor(np.flip(objects), type_))
    if layout == "strided":
        return tensor(np.repeat(objects, 2, -1), type_)[..., ::2]
    return column(objects.ravel().tolist(), type_).reshape(objects.shape)


LAYOUTS = ("c", "fortran", "reversed", "strided")


def check_tensor_case(case, seed):
    rng = random.Random(seed)
    program = tv.compile(case.source, overflow="wrap")
    verify(program._module)
    printed = tv.compile(program.to_source(), payload=program.payload)
    assert (printed.inputs, printed.outputs) == (program.inputs, program.outputs)

    def compare(outputs):
        for name, wanted in case.expect(given).items():
            got, type_ = outputs[name], program.outputs[name]
            assert plain(tv.to_python(got) if wanted.shape else got) == plain(wanted.tolist()), (name, given)
            if wanted.shape:
                assert (got.shape, got.dtype) == (wanted.shape, type_.dtype)
                dims = str(type_).partition("[")[2][:-1].split(",")
                for dim, length in zip(dims, got.shape, strict=True):
                    assert dim.strip() == "?" or eval(dim.replace("/", "//"), dict(given)) == length

    kernel = program.kernel()
    for none in 0, 0, 0.2, 0.2:
        given = case.draw(rng, none)
        inputs = {name: tensor(given[name], type_, rng.choice(LAYOUTS)) for name, (type_, _) in case.inputs.items()}
        compare(program.run(inputs).outputs)
        compare(_named(case, program(**inputs)))
        for name, value in inputs.items():
            kernel.set(name, value)
        compare({name: kernel.get(name) for name in case.outputs})
        with configured(block=2):
            compare(printed.run(inputs).outputs)
