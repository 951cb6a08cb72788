target_sources(kg_kernels PRIVATE solvers.c)
