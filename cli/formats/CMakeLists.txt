add_library(tilemm_cli_formats STATIC cells.c doubts.c formats.c layout.c listing.c matrix.c matrix_market.c npy.c
                                      octave.c source.c table.c text.c text_writer.c)
target_link_libraries(tilemm_cli_formats PUBLIC tilemm_cli_common)
