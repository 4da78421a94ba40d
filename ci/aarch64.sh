#!/bin/sh
# Cross-compile tyval for aarch64, and compare its bits under qemu with those of the installed build.
# On Debian 12, it needs: apt install gcc-aarch64-linux-gnu qemu-user mmdebstrap
set -eu
cd "$(dirname "$0")/.."
work=$PWD/build/aarch64
root=$work/root
site=$root/usr/local/lib/python3.11/dist-packages

if [ ! -e "$work/ready" ]; then
    rm -rf "$work"
    mkdir -p "$work"
    mmdebstrap --variant=extract --architectures=arm64 --include=python3.11,libpython3.11-dev,libstdc++6 bookworm "$root"
    # The same versions on both sides, so that both draw the same inputs.
    python -m pip install --quiet --target "$site" --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        --python-version 3.11 --only-binary :all: $(python -m pip freeze | grep -iE '^(numpy|ml.dtypes)==')
    printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" "%s/usr/bin/python3.11" "$@"\n' "$root" "$root" >"$work/python"
    chmod +x "$work/python"
    cat >"$work/cross.ini" <<END
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
cython = 'cython'
python = '$work/python'
exe_wrapper = ['qemu-aarch64', '-L', '$root']
[built-in options]
c_args = ['-idirafter', '$root/usr/include']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
    meson setup --cross-file "$work/cross.ini" -Dpython.platlibdir="$site" -Dpython.purelibdir="$site" "$work/objects"
    touch "$work/ready"
fi
meson install --quiet -C "$work/objects"

python tools/fingerprint.py >"$work/here.txt"
"$work/python" tools/fingerprint.py >"$work/there.txt"
diff "$work/here.txt" "$work/there.txt"
echo "aarch64 gives the same bits in all $(wc -l <"$work/here.txt") cases."
