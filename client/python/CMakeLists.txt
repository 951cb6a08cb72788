find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)

Python_add_library(python_native MODULE WITH_SOABI
  native/array.c native/call.c native/conv.c native/matmul.c native/module.c native/numpy_arrays.c
  native/torch_tensors.c native/transpose.c)
target_link_libraries(python_native PRIVATE kgen-client Python::NumPy Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(python_native PROPERTIES
  OUTPUT_NAME _native C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/kgen)
add_custom_target(python_package DEPENDS python_native kgend kgen-tune)

# With these links, PYTHONPATH=build/python gives the package without installing it.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} kgen/*.py)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/kgen)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${PROJECT_BINARY_DIR}/python/${module} SYMBOLIC)
endforeach()

# A wheel holds no links, so the library goes in under its soname. It finds kgend beside itself.
install(TARGETS python_native kgend kgen-tune DESTINATION kgen COMPONENT python EXCLUDE_FROM_ALL)
install(FILES $<TARGET_FILE:kgen-client> RENAME $<TARGET_SONAME_FILE_NAME:kgen-client>
        DESTINATION kgen COMPONENT python EXCLUDE_FROM_ALL)
