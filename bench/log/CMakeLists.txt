add_library(warplog-bench-logs STATIC logs.c)
target_include_directories(warplog-bench-logs PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(warplog-bench-logs PUBLIC warplog warplog-bench-support Threads::Threads)

add_executable(bench_log_host host.c)
target_link_libraries(bench_log_host PRIVATE warplog-bench-logs)
if(WARPLOG_HAS_CUDA)
  add_executable(bench_log_gpu gpu.cu)
  target_link_libraries(bench_log_gpu PRIVATE warplog-bench-logs)
endif()

add_executable(bench_log_compiling compile_time.c)
target_link_libraries(bench_log_compiling PRIVATE warplog-bench-support)
target_compile_definitions(bench_log_compiling PRIVATE ${WARPLOG_COMPILER_DEFINITIONS}
                                                       INCLUDE_FOLDER="${PROJECT_SOURCE_DIR}/include")
