add_library(kg_private_daemon STATIC private_daemon.c)
target_link_libraries(kg_private_daemon PUBLIC kg_test_support)
add_dependencies(kg_private_daemon kgend)

add_library(kg_daemon_talk STATIC talk.c)
target_link_libraries(kg_daemon_talk PUBLIC kg_private_daemon kg_store_support kg_rig)

foreach(name connection protocol queue faults service)
  kg_test(daemon_${name} SOURCES test_${name}.c LIBRARIES kg_daemon_talk)
endforeach()
kg_test(daemon_gpus SOURCES test_gpus.c LIBRARIES kg_daemon_talk SIMULATE gfx942)
kg_fuzz(request SOURCES fuzz_request.c LIBRARIES kg_request SEEDS seeds)
