#!/bin/sh
# Compiles every file for macOS on arm64, against the headers of its Python and its NumPy. Nothing is linked or run.
# It needs micromamba and `ziglang`.
set -eu
cd "$(dirname "$0")/.."
repository=$PWD
work=$repository/build/macos
objects=$repository/build/objects-macos

if [ ! -e "$objects/build.ninja" ]; then
    rm -rf "$work" "$objects"
    mkdir -p "$work"
    python ci/zig_cross.py macos "$work"
    # Probing this compiler leaves an `a.o` in the current directory.
    (cd "$work" && meson setup --cross-file cross.ini "$objects" "$repository" >/dev/null)
fi
ninja -C "$objects" --quiet build.ninja
targets=$(ninja -C "$objects" -t targets rule c_COMPILER)
# shellcheck disable=SC2086
ninja -C "$objects" --quiet $targets
echo "All $(echo "$targets" | wc -l) files compile for macOS on arm64."
