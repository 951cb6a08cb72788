# kg_test_hip_versions(NAME) also runs a kg_test on the simulated HIP 5 and 7; the default is 6.
function(kg_test_hip_versions name)
  foreach(version 5 7)
    add_test(NAME ${name}.hip${version}
             COMMAND ${PROJECT_SOURCE_DIR}/scripts/simulate gfx90a $<TARGET_FILE:test_${name}>)
    set_tests_properties(${name}.hip${version} PROPERTIES ENVIRONMENT
                         "KGEN_BUILD=${PROJECT_BINARY_DIR};KGEN_BUILT=1;KGEN_SIM_HIP=${version}")
  endforeach()
endfunction()
