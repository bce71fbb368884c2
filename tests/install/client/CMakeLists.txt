# A user's project, built against the installed package.
cmake_minimum_required(VERSION 3.18)
project(client LANGUAGES C)
find_package(tilemm 1.0 REQUIRED)

add_executable(shared_client client.c)
target_link_libraries(shared_client PRIVATE tilemm::tilemm)
add_executable(static_client client.c)
target_link_libraries(static_client PRIVATE tilemm::tilemm_static)
add_executable(blas_client blas_client.c)
target_link_libraries(blas_client PRIVATE tilemm::blas)
