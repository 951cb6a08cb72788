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
