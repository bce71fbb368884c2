# scalapack.c needs MPI and not tilemm, so it is built by hand, as its opening comment shows.
add_executable(example_multiply multiply.c)
target_link_libraries(example_multiply PRIVATE tilemm)
