include(../device/hip_versions.cmake)

add_library(kg_mock_daemon STATIC mock_daemon.c)
target_link_libraries(kg_mock_daemon PUBLIC kgen-client kg_testbed kg_test_support)

foreach(name descriptors launch lookup)
  kg_test(client_${name} SOURCES test_${name}.c LIBRARIES kg_mock_daemon LABELS threads)
endforeach()
set_property(TEST client_lookup APPEND PROPERTY ENVIRONMENT TSAN_OPTIONS=die_after_fork=0)
kg_test(client_capacity SOURCES test_capacity.c LIBRARIES kg_mock_daemon)
kg_test(client_overlap SOURCES test_overlap.c ../../client/overlap.c)

set(served kgen-client kg_private_daemon kg_rig kg_testbed)
kg_test(client_service SOURCES test_service.c LIBRARIES ${served})
kg_test(client_hard SOURCES test_hard.c LIBRARIES ${served} SIMULATE gfx90a gfx942 sm_80)
add_test(NAME client_hard.cpu COMMAND test_client_hard)
add_test(NAME client_hard.cpu_tuned COMMAND test_client_hard tuned)
kg_test(client_gpus SOURCES test_gpus.c LIBRARIES ${served} SIMULATE gfx942 sm_80)
kg_test_hip_versions(client_gpus)

add_test(NAME client_run COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_run.sh)
set_tests_properties(client_run PROPERTIES ENVIRONMENT "KGEN_BUILD=${PROJECT_BINARY_DIR};KGEN_BUILT=1")
