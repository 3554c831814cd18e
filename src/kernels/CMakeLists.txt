add_library(warplog-kernels STATIC
  memory.c cpu/backend.c cpu/cg.c cpu/chunk.c cpu/dense.c cpu/spmv.c cpu/structure.c)
target_include_directories(warplog-kernels PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(warplog-kernels PUBLIC warplog m)

# No multiply-add is fused unless the code asks for it, so that an expression rounds alike on both
# back ends, traced or not.
target_compile_options(warplog-kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:C>:-ffp-contract=off;-fno-math-errno;-fopenmp-simd>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false>")

find_package(OpenMP QUIET COMPONENTS C)
if(OpenMP_C_FOUND)
  target_link_libraries(warplog-kernels PRIVATE OpenMP::OpenMP_C)
endif()

if(WARPLOG_HAS_CUDA)
  target_sources(warplog-kernels PRIVATE gpu/axis.cu gpu/backend.cu gpu/cg.cu gpu/map.cu
                                         gpu/pattern.cu gpu/plan.cu
                                         gpu/reduce.cu gpu/spmv.cu gpu/structure.cu gpu/transpose.cu)
  target_compile_definitions(warplog-kernels PRIVATE WARPLOG_PASSIVE_UNIT)
  target_link_libraries(warplog-kernels PUBLIC CUDA::cudart_static)
endif()
