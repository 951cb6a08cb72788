# A program without the sanitizers cannot link a library that has them.
if(NOT KGEN_SANITIZE)
  add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_install.sh ${PROJECT_BINARY_DIR})
endif()
