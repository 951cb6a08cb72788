add_executable(kgen-check main.c served.c sweep.c)
target_link_libraries(kgen-check PRIVATE kg_describe kg_workload kg_rig kg_kernels kgen-client)
add_dependencies(bench kgen-check)
