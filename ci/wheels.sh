#!/bin/sh
# Usage: wheels.sh VERSION...
# Builds a manylinux wheel in wheelhouse/ for each Python, such as 3.13 or 3.14t. Each is then installed outside the
# checkout, where no compiler is on the path, and runs the demo and the tests. TESTS has the arguments for pytest.
# It needs micromamba, which brings the Pythons and a compiler for glibc 2.17, and `auditwheel` and `patchelf`.
set -eu
cd "$(dirname "$0")/.."
repository=$PWD
conda=$repository/build/conda
machine=$(uname -m)
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

provide() {
    prefix=$conda/$1
    shift
    [ -e "$prefix/ready" ] && return
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge --override-channels "$@"
    touch "$prefix/ready"
}

build() {
    objects=$repository/build/wheel-$version
    "$python" -m pip install --quiet --group build
    rm -rf "$objects"/*.whl wheelhouse/tyval-*-"$abi"-manylinux*.whl
    # Meson uses ccache by itself only for a compiler that it has chosen. The kernels are the same for every Python.
    PATH=$conda/$version/bin:$PATH CC="$(command -v ccache || true) $conda/gcc/bin/$machine-conda-linux-gnu-gcc" \
        "$python" -m pip wheel --quiet --no-deps --no-build-isolation --config-settings build-dir="$objects" \
        --wheel-dir "$objects" .
    "$python" ci/check_wheel.py "$objects"/*.whl
    auditwheel repair --strip --only-plat --plat "manylinux_2_17_$machine" --wheel-dir wheelhouse "$objects"/*.whl \
        2>"$objects/repair.log" || { cat "$objects/repair.log" && false; }
}

try() {
    venv=$outside/venv
    "$python" -m venv --clear "$venv"
    # The packages that have no wheel for this Python.
    case $version in
    *t) lacking=polars,duckdb,safetensors demos=airports ;;
    3.15) lacking=onnxruntime demos='airports flights' ;;
    *) lacking='' demos='airports flights' ;;
    esac
    "$python" ci/requirements.py "$lacking" >"$outside/requirements.txt"
    "$venv/bin/pip" install --quiet --no-compile --prefer-binary --requirement "$outside/requirements.txt" \
        wheelhouse/tyval-*-"$abi"-manylinux*.whl
    git ls-files -z | xargs -0 cp --parents --target-directory "$outside"
    (
        cd "$outside"
        PATH=$venv/bin
        for demo in $demos; do python "docs/examples/$demo.py"; done
        # shellcheck disable=SC2086
        python -m pytest -q --without="$lacking" --ignore tests/core/test_compiled_callers.py ${TESTS:--n auto}
    )
}

platform=linux-$(echo "$machine" | sed s/x86_//)
provide gcc "gcc_impl_$platform=12" "sysroot_$platform=2.17"
for version; do
    echo "== $version"
    abi=cp$(echo "$version" | tr -d .)
    python=$conda/$version/bin/python
    provide "$version" "python=${version%t}" "python_abi=${version%t}=*_$abi" 'pip>=25.1'
    build
    try
done
