# Objects, because both the library (which reads) and the collector (which stores) link them.
add_library(warplog-format OBJECT
  batch.c block.c builder.c bytes.c catalog.c checksum.c chunk.c codec.c cursor.c description.c
  intern.c logfile.c merge.c notes.c queue.c reader.c rewrite.c scan.c scopes.c selection.c sites.c
  slice.c store.c workers.c)
target_include_directories(warplog-format PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                 ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(warplog-format PUBLIC PkgConfig::WARPLOG_ZSTD warplog-text Threads::Threads m)
