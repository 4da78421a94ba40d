#!/bin/sh
# Run the tests with the oldest dependencies that pyproject.toml allows, and then under each Python that is named.
# The first run uses the wheel in dist/.
set -eu
cd "$(dirname "$0")/.."

# An interpreter, a name for its environment, and a group of dependencies.
prepare() {
    echo "== $2"
    "$1" -m venv "build/pythons/$2"
    python=build/pythons/$2/bin/python
    "$python" -m pip install --quiet 'pip>=25.1'
    "$python" -m pip install --quiet --group "$3"
}

prepare python oldest oldest
"$python" -m pip install --quiet --no-deps --force-reinstall dist/tyval-*.whl
# onnx needs a later ml_dtypes, and so does the list of types in the manual. Nested inputs are built with a later pyarrow.
# tyval.polars, and so its examples, needs a later Polars.
"$python" -m pytest -q -n auto --ignore-glob '*onnx*' --ignore-glob '*/test_audit*' \
    --ignore tests/interop/test_nested_columns.py -k 'not onnx and not generated_pages and not hosts.md and not polars.py'

for interpreter in "$@"; do
    prepare "$interpreter" "$(basename "$interpreter")" test
    "$python" -m pip install --quiet .
    "$python" -m pytest -q -n auto
done
