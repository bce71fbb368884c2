target_sources(tilemm_cli PRIVATE ladder.c)
