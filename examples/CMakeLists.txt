# Builds on its own, against an installed kgen: cmake -S examples -B build-examples
cmake_minimum_required(VERSION 3.20)
project(kgen_examples LANGUAGES C)

if(NOT TARGET kgen::client)
  find_package(kgen REQUIRED)
endif()

add_executable(gemm gemm.c)
target_link_libraries(gemm PRIVATE kgen::client)
