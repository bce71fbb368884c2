target_sources(tilemm_cli PRIVATE
    cases.c check.c command.c cuda.c device.c loader.c operands.c peer.c peer_cublas.c pool.c print_json.c
    print_table.c race.c results.c sweep.c)
