kg_test(workload_formats SOURCES test_formats.c expect.c LIBRARIES kg_workload)
kg_test(workload_files SOURCES test_files.c expect.c LIBRARIES kg_workload)
kg_fuzz(workload SOURCES fuzz_workload.c LIBRARIES kg_workload SEEDS seeds)
