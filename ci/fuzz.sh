#!/bin/sh
# Usage: fuzz.sh SECONDS [TARGET...]
# Fuzzes each target for that long. The compiled parsers have coverage and both sanitizers.
set -e
cd "$(dirname "$0")/.."
seconds=$1
shift
[ $# -gt 0 ] || set -- source types patterns numbers decimals times json members
ignored=$PWD/ci/not_fuzzed.txt
flags="-fsanitize=fuzzer-no-link -fsanitize-ignorelist=$ignored -fsanitize-coverage-ignorelist=$ignored -Wno-pass-failed"
for target; do
    case $target in
    numbers | decimals | times | json | members)
        CC=clang ci/instrumented.sh fuzz "$flags" binary dispatch data json json_adapters numerals parsing spans text
        LD_PRELOAD=$(python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc PYTHONPATH=build/fuzz/site:tests \
            python -m fuzzing "$target" build/fuzz -max_total_time="$seconds" ;;
    *)
        PYTHONPATH=tests${PYTHONPATH:+:$PYTHONPATH} python -m fuzzing "$target" build/fuzz -max_total_time="$seconds" ;;
    esac
done
