add_library(mock_container MODULE container.c)
target_link_libraries(mock_container PRIVATE ${CMAKE_DL_LIBS})
tilemm_add_pytest(cli_files .)
