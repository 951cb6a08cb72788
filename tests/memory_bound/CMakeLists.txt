add_library(kg_memory_bound_harness STATIC harness.c ../cpu/emulate.c)
target_link_libraries(kg_memory_bound_harness PUBLIC kg_kernel_check)

# Each runs on every simulated GPU, and once on the CPU.
foreach(name transpose direct)
  kg_test(${name} SOURCES ${name}.c LIBRARIES kg_memory_bound_harness
          SIMULATE gfx908 gfx90a gfx942 gfx950 gfx1100 gfx1201 sm_80 sm_90a)
  add_test(NAME ${name}.cpu COMMAND test_${name} cpu)
endforeach()

kg_test(memory_bound_traffic SOURCES traffic.c LIBRARIES kg_memory_bound_harness kg_sim
        SIMULATE gfx942 gfx950 gfx1100 sm_90a)
kg_test(memory_bound_compiled SOURCES compiled.c LIBRARIES kg_memory_bound_harness)
