target_sources(tilemm_objects PRIVATE error.c)
