add_executable(log_program program.c host_writers.c)
target_link_libraries(log_program PRIVATE warplog Threads::Threads)
warplog_add_test(log_session SOURCES session.c outcome.c LIBRARIES warplog)

warplog_add_test(log_threads SOURCES threads.c outcome.c
                 LIBRARIES warplog Threads::Threads ${CMAKE_DL_LIBS})
warplog_add_test(log_header SOURCES header.c LIBRARIES warplog)
warplog_add_test(log_frames SOURCES frames.c LIBRARIES warplog-collector warplog)
warplog_add_test(log_function_names SOURCES function_names.c LIBRARIES warplog-collector warplog)
warplog_add_test(log_registry SOURCES registry.c LIBRARIES warplog-collector warplog)
warplog_add_test(log_memory SOURCES memory.c LIBRARIES warplog-collector warplog-test-allocations)

if(WARPLOG_HAS_CUDA)
  add_executable(log_program_gpu program.c gpu_writers.cu)
  target_link_libraries(log_program_gpu PRIVATE warplog)
endif()

# Each of these runs for host threads, and for a GPU with its ring in either place.
foreach(topic delivery endings failures selection)
  warplog_add_test(log_${topic} SOURCES ${topic}.c outcome.c LIBRARIES warplog)
  if(WARPLOG_HAS_CUDA)
    foreach(ring device host)
      warplog_add_test(gpu_${topic}_${ring}_ring SOURCES ${topic}.c outcome.c LIBRARIES warplog)
      target_compile_definitions(gpu_${topic}_${ring}_ring PRIVATE GPU_RING="${ring}"
                                 $<$<STREQUAL:${ring},host>:GPU_RING_IS_HOST>)
    endforeach()
  endif()
endforeach()
