kg_test(cpu_kernels SOURCES test_kernels.c emulate.c LIBRARIES kg_kernel_check)
