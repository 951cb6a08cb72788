target_sources(kg_core PRIVATE ../core/paths.c ../core/wire.c ../core/wire_connection.c)

pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_library(kg_request STATIC request.c)
target_link_libraries(kg_request PUBLIC kg_core)

add_executable(kgend
  ahead.c answer.c call.c changes.c daemon.c devices.c dispatch.c get.c interest.c job.c lane.c
  ledger.c listen.c main.c methods.c peer.c queue.c spelling.c work.c)
target_link_libraries(kgend PRIVATE kg_request kg_tuner kg_db kg_device PkgConfig::uv
                                    PkgConfig::systemd Threads::Threads)

install(TARGETS kgend)
install(DIRECTORY ../systemd/system ../systemd/user DESTINATION lib/systemd)
install(FILES ../systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME kgen.conf)
install(PROGRAMS ../slurm/kgen-tune-array DESTINATION ${CMAKE_INSTALL_DATADIR}/kgen)
