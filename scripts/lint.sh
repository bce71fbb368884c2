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

# The fuzz targets, clients and examples, which their tests compile, borrow a neighbour's flags. Any other file that
# this build does not compile is left out: another processor's kernels, or the CUDA back end without nvcc.
c_tidy() {
    local flags=(-Wno-unknown-warning-option -Wno-ignored-optimization-argument -fno-caret-diagnostics
        -I"$PWD/include" -I"$PWD/cli" -DREADER=cli_read_npy)
    mkdir -p "$build/lint" # a file that is compiled twice with the same macros is checked once
    .venv/bin/python3 -c 'import json, re, sys
once = {(each["file"], *sorted(re.findall(r"-D\S+", each["command"]))): each for each in json.load(sys.stdin)[::-1]}
json.dump(list(once.values()), sys.stdout)' <"$build/compile_commands.json" >"$build/lint/compile_commands.json" || return
    files '*.c' | while read -r file; do
        if [[ $file =~ fuzz|client|examples ]] || grep -qF "/$file\"" "$build/compile_commands.json"; then
            echo "$file"
        fi
    done | xargs -P "$(nproc)" -n 4 clang-tidy -p "$build/lint" --quiet "${flags[@]/#/--extra-arg=}"
}

python_types() {
    files '*.py' ':!tests' | xargs .venv/bin/python3 -m mypy --disallow-untyped-defs --ignore-missing-imports \
        --no-site-packages
}

shell_scripts() {
    files '*.sh' .ci/run | xargs shellcheck
}

check layers .venv/bin/python3 scripts/check_layers.py
check clang-format c_format
check ruff .venv/bin/python3 -m ruff check --quiet
check "ruff format" .venv/bin/python3 -m ruff format --check --quiet
check mypy python_types
check shellcheck shell_scripts
check clang-tidy c_tidy
echo "$passed passed, $failed failed, 0 skipped"
[ "$failed" = 0 ]
