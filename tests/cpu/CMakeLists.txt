kg_test(cpu_kernels SOURCES test_kernels.c emulate.c LIBRARIES kg_kernel_check)
kg_test(cpu_space SOURCES test_space.c LIBRARIES kg_kernel_check)
kg_test(cpu_values SOURCES test_values.c emulate.c LIBRARIES kg_kernel_check)
