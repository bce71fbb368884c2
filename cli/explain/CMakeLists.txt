target_sources(tilemm_cli PRIVATE
    explain.c
    model/cost.c model/launch.c
    machine/blocks.c machine/fibre.c machine/memory.c machine/product.c machine/races.c machine/run.c machine/warps.c
    report/findings.c report/page.c report/print.c report/remedy.c
    source/compile.c source/headers.c source/rewrite.c source/select.c source/tokens.c)

# Fibres switch stacks by hand, so the program must not be marked as fit for a hardware shadow stack.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
    set_source_files_properties(machine/fibre.c TARGET_DIRECTORY tilemm_cli PROPERTIES COMPILE_OPTIONS -fcf-protection=none)
endif()

foreach(file runtime/common.hpp runtime/cuda.hpp runtime/hooks.h runtime/opencl.hpp runtime/port.h report/page.css)
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER explain_${name} symbol)
    tilemm_embed(tilemm_cli ${symbol} ${file})
endforeach()
