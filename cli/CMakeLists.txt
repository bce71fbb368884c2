# What every command shares.
add_library(tilemm_cli_common STATIC common/element.c common/json.c common/options.c common/output.c common/report.c)
target_include_directories(tilemm_cli_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tilemm_cli_common PUBLIC tilemm m)

# Each subfolder below adds its sources to this target. The path to the library is relative, so an install can move.
add_executable(tilemm_cli main.c devices.c)
target_link_libraries(tilemm_cli PRIVATE tilemm_cli_common Threads::Threads ${CMAKE_DL_LIBS})
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tilemm_cli PROPERTIES OUTPUT_NAME tilemm INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS tilemm_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR} COMPONENT cli)

foreach(folder formats mul run plot bench ladder explain)
    add_subdirectory(${folder})
endforeach()
