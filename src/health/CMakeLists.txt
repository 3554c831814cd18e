# What the containers' loops share with the scan. Each of the two libraries links a copy.
add_library(warplog-tallies STATIC header.c locate.c tensor.c cpu/chunk_tally.c cpu/parts.c)
target_link_libraries(warplog-tallies PUBLIC warplog warplog-base m)

# No multiply-add is fused unless the code asks for it, so that an expression rounds alike on both
# back ends, traced or not.
add_library(warplog-kernel-options INTERFACE)
target_compile_options(warplog-kernel-options INTERFACE
  "$<$<COMPILE_LANGUAGE:C>:-ffp-contract=off;-fno-math-errno;-fopenmp-simd>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false>")
target_compile_definitions(warplog-kernel-options INTERFACE WARPLOG_PASSIVE_UNIT)
target_link_libraries(warplog-tallies PRIVATE warplog-kernel-options)

find_package(OpenMP QUIET COMPONENTS C)
if(OpenMP_C_FOUND)
  target_link_libraries(warplog-tallies PRIVATE OpenMP::OpenMP_C)
endif()

warplog_add_library(warplog-health health operation.c overwritten.c queue.c cpu/scan.c
                    operators/kinds.c operators/records.c operators/steps.c)
target_link_libraries(warplog-health PUBLIC warplog PRIVATE warplog-tallies warplog-kernel-options)
if(WARPLOG_HAS_CUDA)
  target_sources(warplog-health PRIVATE gpu/queue.cu gpu/scan.cu)
  target_link_libraries(warplog-health PRIVATE CUDA::cudart_static)
endif()
