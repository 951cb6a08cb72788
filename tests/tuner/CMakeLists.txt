kg_test(rig SOURCES test_rig.c naive.c LIBRARIES kg_rig)
