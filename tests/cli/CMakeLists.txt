# kg_script_test(NAME FILE) adds a test that uses the built programs as a person would.
function(kg_script_test name file)
  add_test(NAME ${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200
                       ENVIRONMENT "KGEN_BUILD=${PROJECT_BINARY_DIR};KGEN_BUILT=1")
endfunction()

kg_script_test(cli_problems problems.sh)
kg_script_test(cli_run run.sh)
kg_script_test(cli_gpus gpus.sh)
kg_script_test(cli_daemon daemon.sh)
kg_script_test(cli_bench bench.sh)
kg_script_test(cli_gpu_check gpu_check.sh)

find_path(cublaslt_headers cublasLt.h HINTS $ENV{CUDA_HOME} /usr/local/cuda PATH_SUFFIXES include)
if(cublaslt_headers)
  add_library(mock_cublaslt SHARED mock_cublaslt.c)
  target_include_directories(mock_cublaslt SYSTEM PRIVATE ${cublaslt_headers})
  target_link_libraries(mock_cublaslt PRIVATE m)
  set_target_properties(mock_cublaslt PROPERTIES OUTPUT_NAME cublasLt SOVERSION 13
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  kg_test(blaslt SOURCES test_blaslt.c LIBRARIES kg_peers kg_rig SIMULATE sm_80)
  target_compile_definitions(test_blaslt PRIVATE MOCK_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
  add_dependencies(test_blaslt mock_cublaslt)
endif()
