add_library(kg_core STATIC
  dtype.c error.c hash.c json.c plan.c problem.c problem_conv.c problem_gemm.c
  problem_transpose.c target.c tensor.c)
target_link_libraries(kg_core PUBLIC PkgConfig::cjson PkgConfig::nettle m)
