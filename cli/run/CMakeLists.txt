target_sources(tilemm_cli PRIVATE child.c run.c summary.c)
target_include_directories(tilemm_cli PRIVATE ${PROJECT_SOURCE_DIR}/shims)
