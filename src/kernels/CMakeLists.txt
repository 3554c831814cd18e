add_library(warplog-kernels STATIC
  memory.c cpu/backend.c cpu/cg.c cpu/chunk.c cpu/dense.c cpu/spmv.c cpu/structure.c)
target_link_libraries(warplog-kernels PUBLIC warplog-health warplog-tallies
                                      PRIVATE warplog-kernel-options)

if(WARPLOG_HAS_CUDA)
  target_sources(warplog-kernels PRIVATE
    gpu/axis.cu gpu/backend.cu gpu/cg.cu gpu/locality.cu gpu/map.cu gpu/partial_sums.cu
    gpu/pattern.cu gpu/plan.cu gpu/reduce.cu gpu/sorted_entries.cu gpu/spmv.cu
    gpu/structure.cu gpu/transpose.cu)
  target_link_libraries(warplog-kernels PUBLIC CUDA::cudart_static)
endif()
