add_executable(bench_containers cpu.c)
target_link_libraries(bench_containers PRIVATE warplog::containers warplog-bench-support)

if(WARPLOG_HAS_CUDA AND WARPLOG_CUSPARSE AND TARGET CUDA::cublas AND TARGET CUDA::cusparse)
  add_executable(bench_containers_gpu dense.cu harness.cu matrices.cu sparse.cu)
  target_link_libraries(bench_containers_gpu PRIVATE warplog::containers warplog-bench-support
                                                     CUDA::cublas CUDA::cusparse)
endif()
