#!/bin/sh
# Usage: instrumented.sh NAME CFLAGS [MODULE...]
# Makes build/NAME/site: a copy of the importable tyval, with these extension modules (by default all) built anew
# under the sanitizers. CC chooses the compiler.
set -e
cd "$(dirname "$0")/.."
out=build/$1 flags=$2
shift 2
[ -d "$out/objects" ] || meson setup "$out/objects" -Db_sanitize=address,undefined -Db_lundef=false \
    -Doptimization=1 -Dc_args="-g1 -fno-sanitize-recover=undefined $flags" >/dev/null
suffix=$(python -c 'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))')
# shellcheck disable=SC2046
ninja -C "$out/objects" $(for module; do echo "pkg/tyval/_core/$module$suffix"; done)
package=$(python -c 'import tyval; print(*tyval.__path__)')
rm -rf "$out/site"
mkdir "$out/site"
cp -R "$package" "$out/site/"
for built in "$out"/objects/pkg/tyval/_core/*"$suffix"; do
    cp "$built" "$(find "$out/site" -name "$(basename "$built")")"
done
