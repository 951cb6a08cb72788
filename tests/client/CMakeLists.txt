add_library(kg_mock_daemon STATIC mock_daemon.c)
target_link_libraries(kg_mock_daemon PUBLIC kgen-client kg_testbed kg_test_support)

foreach(name descriptors launch lookup)
  kg_test(client_${name} SOURCES test_${name}.c LIBRARIES kg_mock_daemon LABELS threads)
endforeach()
kg_test(client_overlap SOURCES test_overlap.c ../../client/overlap.c)
