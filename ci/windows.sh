#!/bin/sh
# Cross-builds the wheel for Windows in wheelhouse/, installs it in a Windows Python, and runs the demo and the tests
# under Wine. The arguments go to pytest. It needs micromamba and `ziglang`; on Debian 12: apt install wine wine64
set -eu
cd "$(dirname "$0")/.."
work=$PWD/build/windows
export WINEPREFIX="$work/wine" WINEDEBUG=-all PIP_DISABLE_PIP_VERSION_CHECK=1
# Microsoft's own C library, which comes with that Python. Wine 8's WMI ends any process that asks it about the system.
export WINEDLLOVERRIDES='ucrtbase=n,b;wbemprox=d;winedbg.exe=d'
trap 'wineserver --kill || true' EXIT

install() {
    python -m pip install --quiet --no-compile --upgrade --only-binary :all: --platform win_amd64 \
        --target "$work/python/Lib/site-packages" "$@"
}

if [ ! -e "$work/ready" ]; then
    rm -rf "$work"
    mkdir -p "$work"
    python ci/zig_cross.py windows "$work"
    # pip reads markers by the system that it runs on, so it would miss colorama.
    install --group windows-test colorama
    wine winecfg -v win10
    touch "$work/ready"
fi

rm -f wheelhouse/tyval-*-win_amd64.whl
_PYTHON_HOST_PLATFORM=win-amd64 python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir wheelhouse \
    --config-settings build-dir=build/wheel-windows --config-settings setup-args=--cross-file="$work/cross.ini" .
install wheelhouse/tyval-*-win_amd64.whl

# Under Wine, Python's standard streams must be pipes.
windows_python() {
    { : | wine "$work/python/python.exe" "$@" 2>&1 && echo 0 >"$work/status" || echo 1 >"$work/status"; } | cat
    return "$(cat "$work/status")"
}
windows_python docs/examples/airports.py

python tools/fingerprint.py >"$work/here.txt"
# The baseline has its own `fma`, from the compiler's library.
for level in '' baseline; do
    TYVAL_CPU=$level windows_python tools/fingerprint.py | tr -d '\r' | diff "$work/here.txt" -
done
echo "Windows gives the same bits in all $(wc -l <"$work/here.txt") cases."

# Wine 8 cannot load what is written in Rust, such as Polars. The other tools are left out to save time.
lacking=polars,safetensors,pydantic,attrs,dask,duckdb,huggingface_hub,mypy,onnx,onnxruntime,scipy,xarray
windows_python -m pytest -q -p no:cacheprovider --without=$lacking --ignore tests/core/test_compiled_callers.py "$@"
