add_library(kgen-client SHARED
  autostart.c cache.c client.c devices.c get.c launch.c link.c lock.c lookup.c overlap.c program.c
  request.c sized.c)
target_link_libraries(kgen-client PRIVATE kg_device)
target_compile_options(kgen-client PRIVATE -fno-semantic-interposition)
target_include_directories(kgen-client INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Never unloaded, since the threads of a client that was left open run its code.
target_link_options(kgen-client PRIVATE LINKER:-z,nodelete
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(kgen-client PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} EXPORT_NAME client
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(kgen::client ALIAS kgen-client)


add_executable(kgen-run run/main.c run/progress.c)
target_link_libraries(kgen-run PRIVATE kgen-client kg_describe kg_rig kg_testbed kg_workload)
