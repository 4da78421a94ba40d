"""Random expressions give the reference evaluator's values, errors and flags, however they are run."""

import hashlib
import os
import random
import subprocess
import sys

import pytest
from differential import check_case, columns_of, plain
from oracles.generator import random_expression

import tyval as tv
from tyval._core.kernels.dispatch import supported_levels


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_the_reference(seed):
    check_case(random_expression(seed), seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40, 3000))
def test_many_more_agree(seed):
    check_case(random_expression(seed), seed)


def digest():
    summary = hashlib.sha256()
    for seed in range(30):
        case, rng = random_expression(seed), random.Random(seed)
        program = tv.compile(case.source, case.inputs, overflow=case.overflow)
        result = program.run(columns_of(case, [case.draw(rng, 0.05) for _ in range(150)]), errors="none")
        outputs = [plain(tv.to_python(output)) for output in result.outputs.values()]
        summary.update(repr((outputs, result.status, [str(error) for error in result.errors])).encode())
    return summary.hexdigest()


def test_every_cpu_level_gives_the_same_bits():
    command = [sys.executable, "-c", "import test_random_expressions as tests; print(tests.digest())"]
    wanted = digest()
    for level in supported_levels():
        environment = {**os.environ, "TYVAL_CPU": level, "PYTHONPATH": os.pathsep.join(sys.path)}
        ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert ran.stdout.strip() == wanted, (level, ran.stderr)
