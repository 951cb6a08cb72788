# kg_embed(TARGET SYMBOL FILE) gives TARGET `const char SYMBOL[]`: the file's text and a NUL.
function(kg_embed target symbol file)
  get_filename_component(path ${file} ABSOLUTE)
  set(wrapper ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
  file(CONFIGURE OUTPUT ${wrapper} @ONLY CONTENT [[
__asm__(".pushsection .rodata\n"
        ".global @symbol@\n"
        ".hidden @symbol@\n"
        "@symbol@:\n"
        ".incbin \"@path@\"\n"
        ".byte 0\n"
        ".popsection\n");
]])
  target_sources(${target} PRIVATE ${wrapper})
  set_source_files_properties(${wrapper} TARGET_DIRECTORY ${target} PROPERTIES OBJECT_DEPENDS ${path})
endfunction()
