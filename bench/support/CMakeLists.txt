add_library(warplog-bench-support STATIC table.c)
target_include_directories(warplog-bench-support PUBLIC ${PROJECT_SOURCE_DIR}/bench)
