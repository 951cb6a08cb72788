add_library(kg_workload STATIC
  benchdnn.c benchdnn_conv.c benchdnn_matmul.c blas_bench.c conv_line.c flags.c gemm_line.c json.c
  miopen.c reader.c rocmlir.c tunableop.c workload.c)
target_link_libraries(kg_workload PUBLIC kg_core)
