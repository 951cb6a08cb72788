kg_test(lowering SOURCES lowering.c LIBRARIES kg_kernels kg_rig kg_testbed)
