add_executable(bench-client overhead.c)
target_link_libraries(bench-client PRIVATE kgen-client)
