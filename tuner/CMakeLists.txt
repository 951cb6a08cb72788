add_library(kg_rig STATIC
  verify/buffer.c verify/nest.c verify/number.c verify/oracle.c verify/pattern.c
  verify/projection.c verify/reference.c verify/rig.c)
target_link_libraries(kg_rig PUBLIC kg_core kg_testbed)
# Its loops run over whole tensors, and only -O3 vectorises them.
target_compile_options(kg_rig PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)

add_subdirectory(workload)
add_subdirectory(cli)
