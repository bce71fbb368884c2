#!/bin/bash
# Runs every linter on the files that git tracks or would track. usage: lint.sh BUILD_FOLDER
set -uo pipefail
build=$1
passed=0 failed=0

files() {
    git ls-files --cached --others --exclude-standard -- "$@"
}

check() {
    echo "-- $1"
    if "${@:2}"; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
}

c_format() {
    files '*.c' '*.h' '*.cpp' '*.cu' '*.cuh' '*.cl' | xargs .venv/bin/clang-format --dry-run -Werror
}

# A file that the build does not compile, such as a fuzz target, borrows a neighbour's flags. Skipped are the kernels of
# another processor and, without nvcc, what needs the CUDA back end.
c_tidy() {
    files '*.c' | while read -r file; do
        if grep -qF "/$file\"" "$build/compile_commands.json" || [[ $file =~ fuzz|client|examples ]]; then echo "$file"; fi
    done | xargs -P "$(nproc)" -n 4 clang-tidy -p "$build" --quiet --extra-arg=-Wno-unknown-warning-option \
        --extra-arg=-Wno-ignored-optimization-argument --extra-arg=-fno-caret-diagnostics \
        --extra-arg=-I"$PWD/include" --extra-arg=-I"$PWD/cli"
}

python_types() {
    files '*.py' ':!tests' | xargs .venv/bin/python3 -m mypy --disallow-untyped-defs --ignore-missing-imports \
        --no-site-packages
}

shell_scripts() {
    files '*.sh' .ci/run | xargs shellcheck
}

check clang-format c_format
check ruff .venv/bin/python3 -m ruff check --quiet
check "ruff format" .venv/bin/python3 -m ruff format --check --quiet
check mypy python_types
check shellcheck shell_scripts
check clang-tidy c_tidy
echo "$passed passed, $failed failed, 0 skipped"
[ "$failed" = 0 ]
