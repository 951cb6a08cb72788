add_executable(bench-client overhead.c)
target_link_libraries(bench-client PRIVATE kgen-client)

find_library(XSMM_LIBRARY xsmm)
find_library(XSMM_NO_BLAS_LIBRARY xsmmnoblas)
if(XSMM_LIBRARY AND XSMM_NO_BLAS_LIBRARY)
  target_compile_definitions(bench-client PRIVATE WITH_XSMM)
  target_link_libraries(bench-client PRIVATE ${XSMM_LIBRARY} ${XSMM_NO_BLAS_LIBRARY} m)
endif()
