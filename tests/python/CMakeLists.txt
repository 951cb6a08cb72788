if(NOT KGEN_PYTHON)
  return()
endif()
foreach(part numpy torch wheel)
  add_test(NAME python_${part} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${part})
  set_tests_properties(python_${part} PROPERTIES TIMEOUT 1800 LABELS python
                       ENVIRONMENT "KGEN_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
