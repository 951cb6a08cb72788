find_program(SIM_CLANG clang-22 REQUIRED)
find_program(SIM_LINKER ld REQUIRED)
find_path(SIM_LLVM_INCLUDE llvm-c/Core.h PATHS /usr/lib/llvm-22/include NO_DEFAULT_PATH REQUIRED)
find_library(SIM_LLVM LLVM-22 PATHS /usr/lib/llvm-22/lib REQUIRED)
find_path(SIM_CUDA_INCLUDE nvrtc.h PATHS /usr/local/cuda/include ${KGEN_TOOLS}/cuda/include)

# It is loaded into programs without a sanitizer, and switches stacks behind one's back. Handlers and
# the vendors' calls have fixed signatures, and tables leave out the columns that are zero.
function(kg_sim_options target)
  target_compile_options(${target} PRIVATE -O2 -march=x86-64-v3 -fno-sanitize=all -fcf-protection=none
    -fno-strict-aliasing -fno-semantic-interposition -Wno-unused-parameter -Wno-missing-field-initializers)
  set_target_properties(${target} PROPERTIES LINK_OPTIONS "")
endfunction()

add_library(kg_sim SHARED
  isa/amd.c isa/amd_matrix.c isa/amd_memory.c isa/common.c isa/execute.c isa/matrix.c isa/mbarrier.c
  isa/numbers.c isa/parse.c isa/ptx.c isa/ptx_matrix.c isa/ptx_scalar.c isa/tma.c isa/wgmma.c
  machine/access.c machine/banks.c machine/block.c machine/fiber.c machine/model.c machine/shared.c
  runtime/compile.c runtime/devices.c runtime/memory.c runtime/modules.c runtime/streams.c)
kg_sim_options(kg_sim)
target_link_options(kg_sim PRIVATE -Wl,-Bsymbolic-functions,-z,nodelete)
target_link_libraries(kg_sim PRIVATE PkgConfig::nettle Threads::Threads m ${CMAKE_DL_LIBS})
set(folder ${PROJECT_BINARY_DIR}/tests/simulated)
set_target_properties(kg_sim PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
set_source_files_properties(runtime/compile.c PROPERTIES COMPILE_DEFINITIONS
  "SIM_CLANG=\"${SIM_CLANG}\";SIM_LINKER=\"${SIM_LINKER}\";SIM_CACHE=\"${folder}/cache\";\
SIM_RETARGET=\"${folder}/kgen-sim-retarget\";SIM_LIBRARY=\"${folder}/libkg_sim.so\";\
SIM_HEADERS=\"${CMAKE_CURRENT_SOURCE_DIR}/compiler/templates\"")

add_executable(kgen-sim-retarget compiler/builtins.c compiler/entries.c compiler/main.c compiler/memory.c)
kg_sim_options(kgen-sim-retarget)
target_include_directories(kgen-sim-retarget SYSTEM PRIVATE ${SIM_LLVM_INCLUDE})
target_link_libraries(kgen-sim-retarget PRIVATE kg_sim ${SIM_LLVM})
set_target_properties(kgen-sim-retarget PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})

# All that scripts/simulate needs.
add_custom_target(simulator DEPENDS kgen-sim-retarget)

# kg_stand_in(FLAVOUR NAME VERSION SOURCE..) makes FLAVOUR/libNAME.so.VERSION.
function(kg_stand_in flavour name version)
  set(target sim_${flavour}_${name})
  add_library(${target} SHARED ${ARGN})
  kg_sim_options(${target})
  target_link_libraries(${target} PRIVATE kg_sim)
  target_link_options(${target} PRIVATE -Wl,-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                        LIBRARY_OUTPUT_DIRECTORY ${folder}/${flavour})
  if(flavour STREQUAL cuda)
    target_include_directories(${target} SYSTEM PUBLIC ${SIM_CUDA_INCLUDE})
  else()
    target_compile_definitions(${target} PUBLIC __HIP_PLATFORM_AMD__ PRIVATE SIM_HIP=${version})
  endif()
  add_dependencies(simulator ${target})
endfunction()

set(hip vendor/hip_devices.c vendor/hip_work.c)
kg_stand_in(hip5 amdhip64 5 ${hip} vendor/hiprtc.c)
foreach(version 6 7)
  kg_stand_in(hip${version} amdhip64 ${version} ${hip})
  kg_stand_in(hip${version} hiprtc ${version} vendor/hiprtc.c)
endforeach()

if(SIM_CUDA_INCLUDE)
  file(STRINGS ${SIM_CUDA_INCLUDE}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX REPLACE ".* ([0-9]+)[0-9][0-9][0-9]$" "\\1" cuda_major "${cuda_version}")
  kg_stand_in(cuda cuda 1 vendor/cuda_devices.c vendor/cuda_tensor_map.c vendor/cuda_work.c)
  kg_stand_in(cuda nvrtc ${cuda_major} vendor/nvrtc.c)
else()
  message(WARNING "No CUDA headers were found, so no NVIDIA GPU can be simulated")
endif()

add_subdirectory(checks)
