add_library(kg_device_fixtures STATIC fixtures.c)
target_link_libraries(kg_device_fixtures PUBLIC kg_testbed kg_test_support)

kg_test(device_cpu SOURCES test_cpu.c LIBRARIES kg_device_fixtures)

kg_test(device_compilers SOURCES test_compilers.c LIBRARIES kg_device_fixtures)
foreach(compiler hiprtc5 hiprtc6 clang nvrtc)
  add_test(NAME device_compilers.${compiler} COMMAND test_device_compilers ${compiler})
endforeach()
