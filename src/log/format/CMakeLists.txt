# Objects, because both the library (which reads) and the collector (which stores) link them.
add_library(warplog-format OBJECT checksum.c description.c)
target_include_directories(warplog-format PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                 ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(warplog-format PUBLIC PkgConfig::WARPLOG_ZSTD warplog-text Threads::Threads m)
