if(WARPLOG_HAS_CUDA)
  include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})
  # These name every row of the type table, and CUDA deprecates some.
  add_compile_definitions(__NV_NO_VECTOR_DEPRECATION_DIAG)
  warplog_add_test(gpu_values SOURCES values.c in_cuda.cu LIBRARIES warplog)
  target_compile_definitions(gpu_values PRIVATE NEEDS_GPU)
else()
  add_compile_definitions(WARPLOG_NO_CUDA_TYPES)
endif()
warplog_add_test(values_in_c SOURCES values.c in_c.c LIBRARIES warplog)
warplog_add_test(values_in_cpp SOURCES values.c in_cpp.cpp LIBRARIES warplog)

warplog_add_test(compiling SOURCES compiling.c)
target_compile_definitions(compiling PRIVATE ${WARPLOG_COMPILER_DEFINITIONS})
