# The cases, the reference and the fixture, which use the public header alone. Other tests borrow them.
add_library(conformance_cases STATIC arena.c cases.c cases_faults.c cases_grouped.c cases_modular.c cases_packed.c
                                     cases_quantised.c cases_random.c cases_ranges.c cases_residues.c cases_shapes.c
                                     cases_values.c data.c fixture.c indices.c layout.c numbers.c reference.c scales.c trial.c)
target_include_directories(conformance_cases PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_options(conformance_cases PRIVATE -O2)
target_link_libraries(conformance_cases PUBLIC m)

add_library(conformance_program OBJECT main.c scoreboard.c supervisor.c worker.c)
target_link_libraries(conformance_program PUBLIC conformance_cases tilemm Threads::Threads)
add_executable(tilemm_conformance)
target_link_libraries(tilemm_conformance PRIVATE conformance_program)

add_executable(conformance_sabotaged saboteur.c)
target_link_libraries(conformance_sabotaged PRIVATE conformance_program -Wl,--wrap=tilemm_gemm)
tilemm_add_pytest(conformance_notices_faults test_conformance.py)

tilemm_add_command_test(conformance_cpu tilemm_conformance --device cpu --quick)
set_tests_properties(conformance_cpu PROPERTIES LABELS slow)
tilemm_add_command_test(conformance_cpu_small tilemm_conformance --device cpu --small)
tilemm_add_command_test(conformance_cpu_threads tilemm_conformance --device cpu --case threads --kernel unforced --jobs 3)
tilemm_add_command_test(conformance_cpu_random tilemm_conformance --device cpu --random 2000)
tilemm_add_command_test(conformance_cpu_held_to_avx2 tilemm_conformance --device cpu --random 2000 --kernel unforced)
set_tests_properties(conformance_cpu_held_to_avx2 PROPERTIES ENVIRONMENT TILEMM_MAX_CPU_ISA=avx2)
tilemm_add_command_test(conformance_cuda tilemm_conformance --device cuda)
tilemm_add_command_test(conformance_cuda_random tilemm_conformance --device cuda --random 20000)
set_tests_properties(conformance_cuda conformance_cuda_random PROPERTIES LABELS gpu RUN_SERIAL ON)
