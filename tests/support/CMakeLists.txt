add_library(kg_test_support STATIC support.c random_problem.c)
target_link_libraries(kg_test_support PUBLIC kg_core PkgConfig::cmocka)

add_library(kg_kernel_check STATIC kernel_check.c)
target_link_libraries(kg_kernel_check PUBLIC kg_test_support kg_kernels kg_rig kg_testbed)

add_library(kg_fuzz_replay STATIC fuzz_replay.c)
target_link_libraries(kg_fuzz_replay PUBLIC kg_test_support)
