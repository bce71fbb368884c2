file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
target_sources(tilemm_cli PRIVATE ${sources})

# Fibres switch stacks by hand, so the program must not be marked as fit for a hardware shadow stack.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
    set_source_files_properties(fibres/fibre.c TARGET_DIRECTORY tilemm_cli PROPERTIES COMPILE_OPTIONS -fcf-protection=none)
endif()

file(GLOB embedded CONFIGURE_DEPENDS runtime/*.h runtime/*.hpp report/*.css)
foreach(file ${embedded})
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER explain_${name} symbol)
    tilemm_embed(tilemm_cli ${symbol} ${file})
endforeach()
