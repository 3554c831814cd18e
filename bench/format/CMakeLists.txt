if(TARGET warplog-sample-log)
  add_executable(bench_format codec.c)
  target_link_libraries(bench_format PRIVATE warplog-sample-log warplog-bench-support)
endif()
