find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)

# All that the client library needs: describe, load and launch.
add_library(kg_device STATIC
  cpu.c cpu_target.c cuda.c device.c gpu.c gpu_target.c hip.c host.c library.c memory_file.c pool.c
  words.c)
target_link_libraries(kg_device PUBLIC kg_core ${PTHREADPOOL_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})

# For tuning: memory, timers and compilers.
add_library(kg_testbed STATIC
  compile.c compile_cpu.c compile_cuda.c compile_hip.c process.c resources.c rtc.c testbed.c)
target_link_libraries(kg_testbed PUBLIC kg_device)
