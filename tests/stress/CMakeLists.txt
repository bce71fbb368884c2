# Each program takes the device as its argument; the default is the CPU.
foreach(name large_offsets many_calls)
    tilemm_add_test(stress_${name} ${name}.c)
    target_link_libraries(stress_${name} PRIVATE conformance_cases tilemm_static)
    tilemm_add_command_test(stress_${name}_cuda stress_${name} cuda)
    set_tests_properties(stress_${name}_cuda PROPERTIES LABELS gpu RUN_SERIAL ON)
endforeach()
