target_sources(tilemm_cli PRIVATE mul.c run.c types.c)
target_link_libraries(tilemm_cli PRIVATE tilemm_cli_formats)
