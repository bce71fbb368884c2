#!/bin/bash
# Runs compute-sanitizer's memcheck, racecheck and synccheck on a kernel of each family and main loop, and with them on
# the kernels that pack, reduce and fix up. usage: sanitize-gpu.sh BUILD_FOLDER [KERNEL...]
set -uo pipefail
conformance=$1/bin/tilemm_conformance
kernels=("${@:2}")
[ $# -gt 1 ] || kernels=(
    hopper_f16x2_128x64 hopper_bf16x3_64x64 hopper_f32_64x128 hopper_bf16_128x128 hopper_f16_64x64_shallow
    hopper_tf32_64x64 hopper_int8_64x64 mma_bf16_64x64x64 mma_int8_64x64x128 mma_f16x2_64x64x32 mma_bf16x3_64x64x32
    dmma_f64_32x32x16 dmma_c128_32x32x8 strip_f64 fma_f32_32x32x64 unaligned_mma_16bit_32x32x128
    unaligned_mma_8bit_64x64x32 small_batched_mma_16bit gemv_k_f32_4x8_w4 gemv_mn_f32_4x32_w4 small_batched_c64
    general_f64 dmma_c128_32x32x16 fma_c64_64x64x8 hopper_residues_128x256 mma_residues_128x128x64 modular
    hopper_fp8_64x64 hopper_scaled_int8_64x64 weights_bf16_16x64 hopper_f32_128x64 hopper_bf16_128x128_grouped
    hopper_fp8_64x128_grouped hopper_bf16_128x256 mma_tf32_128x128x32
    unaligned_tf32_32x64x32 outer_16bit_2 dmma_f64_32x64x32)

# A device that lacks the kernel skips it.
run_one() {
    local output
    output=$(timeout 1200 compute-sanitizer --tool "$2" --error-exitcode 1 "$1" --device cuda --small --kernel "$3" 2>&1)
    case $? in
    0) echo "passed $2 $3 in $SECONDS s" ;;
    77) echo "skipped $2 $3" ;;
    *) printf 'failed %s %s\n%s\n' "$2" "$3" "$(head -n 40 <<<"$output")" ;;
    esac
}
export -f run_one

for tool in racecheck memcheck synccheck; do printf "$tool %s\n" "${kernels[@]}"; done |
    xargs -P "$(nproc)" -L 1 bash -c 'run_one "$@"' _ "$conformance" |
    {
        declare -A count=([passed]=0 [failed]=0 [skipped]=0)
        while IFS= read -r line; do
            printf '%s\n' "$line"
            case $line in passed\ * | failed\ * | skipped\ *) ((count[${line%% *}] += 1)) ;; esac
        done
        echo "${count[passed]} passed, ${count[failed]} failed, ${count[skipped]} skipped"
        ((count[passed] && !count[failed]))
    }
