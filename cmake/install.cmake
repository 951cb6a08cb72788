# What `cmake --install` and `cpack` ship, beside the programs and units, which install themselves.
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(staged ${PROJECT_BINARY_DIR}/packaging)

install(TARGETS kgen-client EXPORT kgen)
install(DIRECTORY client/include/kgen TYPE INCLUDE)
install(DIRECTORY docs/ TYPE DOC)
install(DIRECTORY examples TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kgen)
install(EXPORT kgen NAMESPACE kgen:: FILE kgen-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${staged}/kgen-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${staged}/kgen-config-version.cmake DESTINATION ${package_folder})

# Paths are relative to the file, so it holds under any --prefix.
file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${packaging}/kgen.pc.in ${staged}/kgen.pc @ONLY)
install(FILES ${staged}/kgen.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# kg_man_page(NAME SECTION [PROGRAM])
function(kg_man_page name section)
  set(page ${staged}/${name}.${section})
  install(CODE "
    set(PROGRAM \"${ARGN}\")
    set(TEMPLATE \"${packaging}/man/${name}.${section}.in\")
    set(PAGE \"${page}\")
    set(PROJECT_VERSION ${PROJECT_VERSION})
    include(\"${PROJECT_SOURCE_DIR}/cmake/man_page.cmake\")")
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()
kg_man_page(kgend 1 $<TARGET_FILE:kgend>)
kg_man_page(kgen-tune 1 $<TARGET_FILE:kgen-tune>)
kg_man_page(kgen 3)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The kgen maintainers")
set(CPACK_PACKAGE_DESCRIPTION "kgen answers a GEMM, convolution or transpose with a verified kernel at once,
searches for a faster one in the background, and remembers the winner.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | clang") # CPU kernels are compiled at run time
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${packaging}/debian/postinst ${packaging}/debian/prerm ${packaging}/debian/triggers)
include(CPack)
