"""`out` with more arrays than are worth comparing in pairs."""

import itertools
import random

import numpy as np
import pytest

import tyval as tv
from tyval._api.overlaps import any_share_memory


@pytest.mark.parametrize("seed", range(20))
def test_overlaps_are_those_that_numpy_finds(seed):
    rng, memory = random.Random(seed), np.zeros(4000, np.uint8)

    def view():
        items = memory[rng.choice([0, 0, 1, 4]) :][:3600].view(rng.choice(["u1", "u4", "u8"]))
        part = items[rng.randrange(200) :: rng.choice([7, 16, 30])][: rng.choice([0, 2, 4, 6])]
        return rng.choice([part, part[::-1], part.reshape(2, len(part) // 2).T])

    for _ in range(20):
        arrays = [view() for _ in range(rng.randint(5, 9))]
        assert any_share_memory(arrays) == any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))


def test_outputs_may_be_the_columns_of_one_matrix_and_replace_the_inputs():
    count = 40
    text = "".join(f"output y{i} := x{(i + 1) % count} + 1\n" for i in range(count))
    program = tv.compile(text, {f"x{i}": "i64" for i in range(count)})
    matrix = np.arange(5 * count).reshape(5, count)
    inputs, wanted = dict(zip(program.inputs, matrix.T, strict=True)), np.roll(matrix, -1, 1) + 1
    for target in np.empty_like(matrix), matrix:
        program.run(inputs, out=list(target.T))
        assert np.array_equal(target, wanted)
    with pytest.raises(tv.TypeMismatch, match="two arrays in `out` overlap"):
        program.run(inputs, out=[*matrix.T[1:], matrix[::-1, 7]])
