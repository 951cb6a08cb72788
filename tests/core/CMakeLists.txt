kg_test(json SOURCES json.c)
kg_test(problem SOURCES problem.c)
kg_fuzz(problem SOURCES fuzz_problem.c LIBRARIES kg_kernels SEEDS seeds)
