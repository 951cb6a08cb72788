add_library(kg_kernels STATIC
  contraction.c generate.c lower.c lower_conv.c lower_gemm.c prelude.c solvers.c source.c space.c
  tiling.c views.c)
target_link_libraries(kg_kernels PUBLIC kg_core)
kg_embed(kg_kernels kg_template_arguments templates/arguments.h)
foreach(folder cpu gpu hopper direct transpose)
  add_subdirectory(${folder})
endforeach()

# Any edit to the generator changes its version, so that stale code is rebuilt and never served.
file(GLOB_RECURSE generator_files CONFIGURE_DEPENDS *.c *.h *.hip)
add_custom_command(OUTPUT version.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${generator_files}" -DOUTPUT=version.c
          -P ${PROJECT_SOURCE_DIR}/cmake/generator_version.cmake
  DEPENDS ${generator_files} VERBATIM)
target_sources(kg_kernels PRIVATE version.c)
