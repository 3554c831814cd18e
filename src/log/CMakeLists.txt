# What the program and its collector share.
add_library(warplog-channel STATIC channel/filter.c channel/message.c channel/shared_memory.c)
target_link_libraries(warplog-channel PUBLIC warplog-base)

target_sources(warplog PRIVATE
  writer/host.c writer/host_site.c writer/host_thread.c
  writer/kept_fd.c writer/link.c writer/notes.c writer/old_logs.c writer/output.c
  writer/process/children.c writer/process/command.c writer/process/crash.c writer/process/run.c
  writer/ring.c writer/session.c writer/settings.c)
target_link_libraries(warplog PRIVATE warplog-channel)
file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(warplog PRIVATE WARPLOG_LIB_TO_BIN="${lib_to_bin}")
# Its exit and fork hooks cannot be taken back, so it is never unloaded.
target_link_options(warplog PRIVATE LINKER:-z,nodelete)

add_library(warplog-collector STATIC
  collector/children.c collector/collector.c collector/ending.c
  collector/frame.c collector/losses.c collector/ring.c collector/rounds.c collector/shard.c
  collector/space.c collector/span_clock.c collector/stop.c collector/workers.c
  collector/sites/function_name.c collector/sites/registry.c collector/sites/site.c)
target_link_libraries(warplog-collector PUBLIC warplog-channel warplog-store PRIVATE warplog)

if(WARPLOG_HAS_CUDA)
  target_sources(warplog PRIVATE
    writer/gpu/attachments.c writer/gpu/contexts.c writer/gpu/current.c writer/gpu/gpu_ring.c
    writer/gpu/gpus.c writer/gpu/kernels.cu writer/gpu/leaving.c writer/gpu/loading.c
    writer/gpu/units.c)
  target_sources(warplog-collector PRIVATE collector/device_memory.c)
else()
  target_sources(warplog PRIVATE writer/no_gpus.c)
  target_sources(warplog-collector PRIVATE collector/no_device_memory.c)
endif()
