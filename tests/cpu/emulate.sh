#!/bin/bash
# Runs the conformance suite on processors that this machine is not, under qemu-user.
#   emulate.sh neon SOURCE_FOLDER BUILD_FOLDER    cross-compiles for 64-bit Arm, and forces each NEON kernel
#   emulate.sh x86 CONFORMANCE_PROGRAM            older x86-64 processors must get only instructions that they have
set -euo pipefail

need() {
    command -v "$1" >/dev/null && return
    echo "skipped: $1 is not installed"
    exit 77
}

# Fails unless the run passes and names this kernel, and none that matches the second pattern.
expect() {
    local wanted=$1 unwanted=$2 output status=0
    shift 2
    output=$("$@" --device cpu --verbose 2>&1) || status=$?
    echo "$output"
    [ "$status" = 0 ] && grep -q "$wanted" <<<"$output" && ! grep -q "$unwanted" <<<"$output"
}

case $1 in
neon)
    need aarch64-linux-gnu-gcc
    need qemu-aarch64
    cmake -S "$2" -B "$3" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_C_FLAGS= -DTILEMM_CUDA=OFF -DTILEMM_OPENCL=OFF \
        -DTILEMM_WERROR=ON >/dev/null
    cmake --build "$3" --target tilemm_conformance >/dev/null
    arm=(qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu "$3/bin/tilemm_conformance")
    expect cpu_neon_f32 cpu_avx "${arm[@]}" --kernel 'cpu_neon_*,unforced' --small
    expect cpu_neon_f32 cpu_avx "${arm[@]}" --kernel 'cpu_neon_*,unforced' --random 800
    ;;
x86)
    need qemu-x86_64
    expect cpu_portable_f32 cpu_avx qemu-x86_64 -cpu Nehalem "$2" --small
    # QEMU 7 faults on the lanes that a masked load leaves out, so these operands must not end at an unmapped page.
    expect cpu_avx2_f32 cpu_avx512 qemu-x86_64 -cpu Haswell "$2" --quick --case edges --type f32
    ;;
*)
    echo "usage: emulate.sh neon SOURCE_FOLDER BUILD_FOLDER | x86 CONFORMANCE_PROGRAM" >&2
    exit 2
    ;;
esac
