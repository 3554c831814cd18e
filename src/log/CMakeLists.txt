add_subdirectory(format)

warplog_add_library(warplog warplog status.c)
target_link_libraries(warplog PRIVATE warplog-format warplog-text PkgConfig::WARPLOG_ZSTD
                                      Threads::Threads m)
target_compile_definitions(warplog PRIVATE WARPLOG_VERSION_TEXT="${PROJECT_VERSION}")
