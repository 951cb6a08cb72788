add_library(kg_rig STATIC
  verify/buffer.c verify/nest.c verify/number.c verify/oracle.c verify/pattern.c
  verify/projection.c verify/reference.c verify/rig.c)
target_link_libraries(kg_rig PUBLIC kg_core kg_testbed)

add_library(kg_search STATIC search/gp.c search/search.c)
target_link_libraries(kg_search PUBLIC kg_core)
add_executable(kgen-replay search/replay.c)
target_link_libraries(kgen-replay PRIVATE kg_search)

# Their loops run over whole tensors and spaces, and only -O3 vectorises them.
foreach(library kg_rig kg_search)
  target_compile_options(${library} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
endforeach()

add_library(kg_tuner STATIC
  answer.c contest.c edges.c final.c generic.c history.c job.c likeness.c prepare.c race.c resize.c
  tune.c tuner.c worker/isolated.c worker/measure.c worker/protocol.c worker/serve.c worker/turn.c
  worker/worker.c)
target_link_libraries(kg_tuner PUBLIC kg_db kg_kernels kg_rig kg_search Threads::Threads)

add_subdirectory(workload)
add_subdirectory(cli)
