# The objects are apart from the library so that tests can reach the inner parts.
add_library(kg_client OBJECT
  autostart.c cache.c client.c devices.c get.c launch.c link.c lock.c lookup.c overlap.c program.c
  request.c sized.c)
target_link_libraries(kg_client PUBLIC kg_device)
target_compile_options(kg_client PRIVATE -fno-semantic-interposition)

add_library(kgen-client SHARED)
target_link_libraries(kgen-client PRIVATE kg_client)
target_include_directories(kgen-client INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(kgen-client PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(kgen-client PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} EXPORT_NAME client
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
