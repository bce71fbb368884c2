foreach(name activations blocks exceptions limbs plan threads)
    tilemm_add_test(cpu_${name} ${name}.c)
endforeach()
target_link_libraries(cpu_threads PRIVATE ${CMAKE_DL_LIBS} -Wl,--wrap=pthread_create,--wrap=aligned_alloc)
target_compile_definitions(cpu_threads PRIVATE SHARED_LIBRARY="$<TARGET_FILE:tilemm>")
add_dependencies(cpu_threads tilemm)

# On Arm the conformance suite runs NEON itself. A sanitizer's shadow memory does not fit under qemu-user.
if(TILEMM_IS_X86_64 AND NOT CMAKE_C_FLAGS MATCHES sanitize)
    set(emulate ${CMAKE_CURRENT_SOURCE_DIR}/emulate.sh)
    tilemm_add_command_test(cpu_neon ${emulate} neon ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/aarch64)
    tilemm_add_command_test(cpu_older_x86 ${emulate} x86 $<TARGET_FILE:tilemm_conformance>)
endif()
