# One source serves both back ends: nvcc takes it through nmf.cu.
add_executable(nmf $<IF:$<BOOL:${WARPLOG_HAS_CUDA}>,nmf.cu,nmf.c>)
target_link_libraries(nmf PRIVATE warplog::containers)
