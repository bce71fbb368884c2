target_sources(tilemm_objects PRIVATE
    access.c backend.c blocks.c bounds.c choose.c choose_limbs.c exceptions.c experts.c finish.c last_plan.c limbs.c
    machine.c one_block.c pack.c pass.c plan.c quantised.c reference.c scratch.c share.c table.c unfused.c)

set_source_files_properties(experts.c quantised.c unfused.c TARGET_DIRECTORY tilemm_objects
                            PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-trapping-math")

# tilemm_add_instruction_set(NAME FLAGS...) compiles kernels/NAME.c. Only a multiply-add that is written as one may be
# fused, or tiles of different sizes could round differently. Unoptimised, the tiles would keep their loops and tests.
# Under a sanitizer, -O3 takes minutes over them.
function(tilemm_add_instruction_set name)
    set(level -O3)
    if(CMAKE_C_FLAGS MATCHES "-fsanitize=")
        set(level -O1)
    endif()
    target_sources(tilemm_objects PRIVATE kernels/${name}.c)
    set_source_files_properties(kernels/${name}.c TARGET_DIRECTORY tilemm_objects
                                PROPERTIES COMPILE_OPTIONS "${level};-ffp-contract=off;${ARGN}")
endfunction()

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TILEMM_IS_X86_64)
check_symbol_exists(__aarch64__ "" TILEMM_IS_AARCH64)

tilemm_add_instruction_set(portable)
if(TILEMM_IS_X86_64)
    tilemm_add_instruction_set(avx2 -mavx2 -mfma -mf16c)
    tilemm_add_instruction_set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
elseif(TILEMM_IS_AARCH64)
    tilemm_add_instruction_set(neon)
endif()
