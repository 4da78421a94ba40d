#!/bin/sh
# Install the sdist, a wheel that auditwheel has accepted, and a git URL, each outside the checkout, and run the demo.
# All three are made from the last commit. It needs `build`, `auditwheel` and `patchelf`.
set -eu
cd "$(dirname "$0")/.."
repository=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

demo_from() {
    echo "== $1"
    python -m venv --clear "$work/venv"
    "$work/venv/bin/pip" install --quiet --disable-pip-version-check "$1" vega_datasets numexpr
    (cd "$work" && venv/bin/python "$repository/docs/examples/airports.py" && venv/bin/tyval eval '6 * 7')
}

python -m build --sdist --outdir "$work" . >/dev/null
demo_from "$work"/tyval-*.tar.gz

python -m build --wheel --outdir "$work" "$work"/tyval-*.tar.gz >/dev/null
auditwheel repair --strip --wheel-dir "$work/repaired" "$work"/tyval-*.whl
demo_from "$work"/repaired/tyval-*.whl

demo_from "git+file://$repository"
