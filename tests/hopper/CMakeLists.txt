kg_test(hopper SOURCES simulated.c SIMULATE sm_90a
        LIBRARIES kg_test_tilings kg_kernel_check kg_sim kgen-client kg_private_daemon)
kg_test(hopper_compiled SOURCES compiled.c LIBRARIES kg_test_tilings kg_testbed)
