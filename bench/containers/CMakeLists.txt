add_executable(bench_containers cpu.c)
target_link_libraries(bench_containers PRIVATE warplog::containers warplog-bench-support)

if(WARPLOG_HAS_CUDA AND TARGET CUDA::cublas AND TARGET CUDA::cusparse)
  add_executable(gpu_bench_containers dense.cu harness.cu sparse.cu)
  target_link_libraries(gpu_bench_containers PRIVATE warplog::containers warplog-bench-support
                                                     CUDA::cublas CUDA::cusparse)
endif()
