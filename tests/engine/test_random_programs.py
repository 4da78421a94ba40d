"""Random programs with functions, aggregates and loops, and random programs over tensors, agree with the reference."""

import pytest
from differential import check_case, check_tensor_case
from oracles.generator import random_program
from oracles.tensor_generator import random_tensor_program


@pytest.mark.parametrize("seed", [*range(24), 36, 251])
def test_agrees_with_the_reference(seed):
    check_case(random_program(seed), seed)


@pytest.mark.parametrize("seed", range(64))
def test_tensors_agree_with_numpy(seed):
    check_tensor_case(random_tensor_program(seed), seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24, 2000))
def test_many_more_agree(seed):
    check_case(random_program(seed), seed)
    check_tensor_case(random_tensor_program(seed + 40), seed)
