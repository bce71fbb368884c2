#!/bin/sh
# Builds and tests under sanitizers. usage: sanitize.sh BUILD_FOLDER SANITIZERS 'TARGET...' CTEST_OPTION...
set -eu
build=$1 sanitizers=$2 targets=$3
shift 3

cmake -S . -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=None -DTILEMM_CUDA=OFF -DTILEMM_OPENCL=OFF \
    -DCMAKE_C_FLAGS="-O1 -g1 -fsanitize=$sanitizers -fno-sanitize-recover=all"
# shellcheck disable=SC2086 # a list of words
cmake --build "$build" --parallel "$(nproc)" --target $targets

# Older sanitizer run-times crash under the wide address randomisation of newer kernels.
if setarch -R true 2>/dev/null; then fixed_addresses="setarch -R"; else fixed_addresses=; fi
$fixed_addresses .venv/bin/python3 scripts/run_tests.py "$build" "$@"
