# tilemm_embed(TARGET SYMBOL FILE) links FILE's bytes into TARGET as `const char SYMBOL[]`: 64-byte aligned, hidden, and
# followed by a zero. FILE is a source, or the output of a custom command in the calling folder.
function(tilemm_embed target symbol file)
    get_filename_component(file ${file} ABSOLUTE)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
__asm__(".pushsection .rodata\n.balign 64\n.globl @symbol@\n.hidden @symbol@\n"
        "@symbol@:\n.incbin \"@file@\"\n.byte 0\n.popsection");
]])
    add_custom_target(${symbol}_file DEPENDS ${file})
    add_dependencies(${target} ${symbol}_file)
    target_sources(${target} PRIVATE ${source})
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES OBJECT_DEPENDS ${file})
endfunction()
