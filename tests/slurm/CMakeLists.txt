add_test(NAME slurm COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_array ${PROJECT_BINARY_DIR}/bin)
set_tests_properties(slurm PROPERTIES TIMEOUT 1200)
