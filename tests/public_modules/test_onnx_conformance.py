"""ONNX's own node tests pass or are refused. `make test` runs one in five, and `make test-onnx` all."""

import pytest
from onnx_support import MAY_DIFFER, all_cases, run_case

import tyval as tv


@pytest.mark.parametrize("step", [5, pytest.param(1, marks=pytest.mark.slow)], ids=["sample", "all"])
def test_node_cases_pass_or_are_refused(step):
    cases, passed, wrong = all_cases()[::step], 0, {}
    for case in cases:
        try:
            run_case(case)
        except tv.UnsupportedError:
            continue
        except AssertionError as error:
            wrong[case.name] = str(error)
        except Exception as error:
            error.add_note(case.name)
            raise
        else:
            passed += 1
    print(f"{passed} passed, {len(cases) - passed - len(wrong)} refused, {len(wrong)} differ")
    assert {name: why for name, why in wrong.items() if not MAY_DIFFER.match(name)} == {}
    assert passed >= 0.9 * len(cases)
