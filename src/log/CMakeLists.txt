add_subdirectory(format)

# What the program and its collector share.
add_library(warplog-channel STATIC channel/filter.c channel/message.c channel/shared_memory.c)
target_include_directories(warplog-channel PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                  ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(warplog-channel PUBLIC ${CMAKE_DL_LIBS})

warplog_add_library(warplog warplog status.c
  writer/host.c writer/host_site.c writer/kept_fd.c writer/link.c writer/notes.c writer/output.c
  writer/ring.c writer/session.c writer/settings.c)
target_link_libraries(warplog PRIVATE warplog-channel warplog-format warplog-text
                                      PkgConfig::WARPLOG_ZSTD Threads::Threads m)
file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(warplog PRIVATE WARPLOG_VERSION_TEXT="${PROJECT_VERSION}"
                                           WARPLOG_LIB_TO_BIN="${lib_to_bin}")
# Its exit and fork hooks cannot be taken back, so it is never unloaded.
target_link_options(warplog PRIVATE LINKER:-z,nodelete)

add_library(warplog-collector STATIC
  collector/registry.c collector/collection.c collector/collector.c collector/ending.c
  collector/frame.c collector/losses.c collector/ring.c collector/rounds.c collector/shard.c
  collector/site.c collector/pool.c)
target_link_libraries(warplog-collector PUBLIC warplog-channel PRIVATE warplog-format warplog)

if(WARPLOG_HAS_CUDA)
  target_sources(warplog-channel PRIVATE channel/driver.c)
  target_include_directories(warplog-channel SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_sources(warplog PRIVATE writer/gpu_ring.c writer/gpus.c writer/kernels.cu writer/units.c)
  target_sources(warplog-collector PRIVATE collector/device_memory.c)
else()
  target_sources(warplog PRIVATE writer/no_gpus.c)
  target_sources(warplog-collector PRIVATE collector/no_device_memory.c)
endif()

add_subdirectory(query)
add_subdirectory(arrow)
