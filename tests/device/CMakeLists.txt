include(hip_versions.cmake)

add_library(kg_device_fixtures STATIC fixtures.c)
target_link_libraries(kg_device_fixtures PUBLIC kg_testbed kg_test_support)

kg_test(device_cpu SOURCES test_cpu.c LIBRARIES kg_device_fixtures LABELS threads)
set_property(TEST device_cpu APPEND PROPERTY ENVIRONMENT TSAN_OPTIONS=die_after_fork=0)

kg_test(device_compilers SOURCES test_compilers.c LIBRARIES kg_device_fixtures)
foreach(compiler hiprtc5 hiprtc6 clang nvrtc)
  add_test(NAME device_compilers.${compiler} COMMAND test_device_compilers ${compiler})
endforeach()
# As on a machine whose loader does not know the toolkit's folder.
add_test(NAME device_compilers.nvrtc_unlisted
         COMMAND ld.so --inhibit-cache $<TARGET_FILE:test_device_compilers> nvrtc)

kg_test(device_gpu SOURCES test_gpu.c LIBRARIES kg_device_fixtures SIMULATE gfx942 sm_80 sm_90a)
kg_test_hip_versions(device_gpu)

# kg_check_headers(NAME OPTION..) holds our declarations to one set of a vendor's headers.
find_program(KGEN_CXX NAMES c++ g++ clang++ REQUIRED)
function(kg_check_headers name)
  add_test(NAME device_headers.${name}
           COMMAND ${KGEN_CXX} -std=c++17 -fsyntax-only -I${PROJECT_SOURCE_DIR} ${ARGN}
                   ${CMAKE_CURRENT_SOURCE_DIR}/vendor_check.hpp)
endfunction()

kg_check_headers(hip -D__HIP_PLATFORM_AMD__)
find_path(KGEN_CUDA_HEADERS nvrtc.h PATHS /usr/local/cuda/include ${KGEN_TOOLS}/cuda/include)
if(KGEN_CUDA_HEADERS)
  kg_check_headers(cuda -DCHECK_CUDA -I${KGEN_CUDA_HEADERS})
endif()
set(KGEN_HIP_HEADERS "" CACHE STRING "Include folders of further HIP releases to check against")
foreach(folder ${KGEN_HIP_HEADERS})
  string(MAKE_C_IDENTIFIER ${folder} name)
  kg_check_headers(hip${name} -D__HIP_PLATFORM_AMD__ -I${folder})
endforeach()
