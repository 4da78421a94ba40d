#!/bin/sh
# Usage: fuzz.sh SECONDS [TARGET...]
# Fuzzes each target for that long. The compiled parsers have coverage and both sanitizers.
set -e
cd "$(dirname "$0")/.."
seconds=$1
shift
[ $# -gt 0 ] || set -- source types numbers json
CC=clang ci/instrumented.sh fuzz -fsanitize=fuzzer-no-link binary json json_adapters numerals parsing text
runtime=$(python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so
for target; do
    LD_PRELOAD=$runtime ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
    PYTHONPATH=$PWD/build/fuzz/site:$PWD/tests python -m fuzzing "$target" build/fuzz -max_total_time="$seconds"
done
