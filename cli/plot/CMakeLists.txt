target_sources(tilemm_cli PRIVATE chart.c)
