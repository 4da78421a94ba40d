#!/bin/sh
# Runs the tests under AddressSanitizer and UndefinedBehaviorSanitizer. The arguments go to pytest.
set -e
cd "$(dirname "$0")/.."
CC=gcc ci/instrumented.sh sanitize ""
# The C++ library must be loaded with the runtime, or the exceptions of pyarrow and LLVM abort.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
PYTHONMALLOC=malloc PYTHONPATH=$PWD/build/sanitize/site \
    exec python -m pytest -q --capture=sys -m 'not slow and not measures_process' "$@"
