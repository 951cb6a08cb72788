add_library(kg_test_tilings STATIC tilings.c)
target_link_libraries(kg_test_tilings PUBLIC kg_test_support kg_kernels)

kg_test(gpu_tiled SOURCES simulated.c LIBRARIES kg_test_tilings kg_kernel_check kg_sim
        SIMULATE gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1201 sm_75 sm_80 sm_90a)
kg_test(layout SOURCES layout.c LIBRARIES kg_kernels)
kg_test(gpu_tables SOURCES tables.c LIBRARIES kg_test_tilings)
kg_test(gpu_compilers SOURCES compiled.c LIBRARIES kg_test_tilings kg_testbed kg_workload)
add_test(NAME gpu_compilers.hiprtc5 COMMAND test_gpu_compilers hiprtc5)
