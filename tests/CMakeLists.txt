pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_compile_definitions(KGEN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" KGEN_BINARY_DIR="${PROJECT_BINARY_DIR}"
                        KGEN_TOOLS_DIR="${KGEN_TOOLS}")

# kg_test(NAME SOURCES file.. LIBRARIES target.. [SIMULATE target..] [LABELS label..]) adds a cmocka
# program. With SIMULATE it runs once on each simulated GPU, as NAME.TARGET.
function(kg_test name)
  cmake_parse_arguments(test "" "" "SOURCES;LIBRARIES;SIMULATE;LABELS" ${ARGN})
  add_executable(test_${name} ${test_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${test_LIBRARIES} kg_test_support)
  set(runs)
  foreach(gpu ${test_SIMULATE})
    add_test(NAME ${name}.${gpu}
             COMMAND ${PROJECT_SOURCE_DIR}/scripts/simulate ${gpu} $<TARGET_FILE:test_${name}>)
    list(APPEND runs ${name}.${gpu})
  endforeach()
  # The simulator is for x86-64 alone.
  if(runs AND NOT CMAKE_CROSSCOMPILING)
    add_dependencies(test_${name} simulator)
  endif()
  if(NOT runs)
    add_test(NAME ${name} COMMAND test_${name})
    set(runs ${name})
  endif()
  set_tests_properties(${runs} PROPERTIES LABELS "${test_LABELS}" TIMEOUT 1200
                       ENVIRONMENT "KGEN_BUILD=${PROJECT_BINARY_DIR};KGEN_BUILT=1")
endfunction()

# kg_fuzz(NAME SOURCES file.. LIBRARIES target.. SEEDS folder) adds a libFuzzer entry point. A
# fuzzing build (scripts/fuzz) links libFuzzer; any other replays the seeds, and seeded mutations of
# them, as a test.
function(kg_fuzz name)
  cmake_parse_arguments(fuzz "" "SEEDS" "SOURCES;LIBRARIES" ${ARGN})
  get_filename_component(seeds ${fuzz_SEEDS} ABSOLUTE)
  add_executable(fuzz_${name} ${fuzz_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE ${fuzz_LIBRARIES})
  if(KGEN_SANITIZE MATCHES fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    file(WRITE ${PROJECT_BINARY_DIR}/fuzz/${name}.seeds ${seeds})
  else()
    target_link_libraries(fuzz_${name} PRIVATE kg_fuzz_replay)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${seeds})
  endif()
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
