# The measuring core, the peers, and the command.
target_sources(tilemm_cli PRIVATE check.c cuda.c device.c indices.c lane.c loader.c operands.c pool.c race.c scales.c weights.c)
target_sources(tilemm_cli PRIVATE cublas.c peer.c peer_blas.c peer_clblast.c peer_cublas.c peer_cublaslt.c peer_onednn.c)
target_sources(tilemm_cli PRIVATE cases.c command.c overhead.c print_json.c print_table.c quantize.c results.c sweep.c)
