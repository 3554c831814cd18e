add_library(warplog-sample-log STATIC sample_log.c varied_log.c)
target_include_directories(warplog-sample-log PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(warplog-sample-log PUBLIC warplog-store warplog)

add_library(warplog-test-reading STATIC reading.c)
target_link_libraries(warplog-test-reading PUBLIC warplog-sample-log warplog-test-support)

foreach(name abi arrow damage golden live notes queue round_trip scale)
  warplog_add_test(format_${name} SOURCES ${name}.c LIBRARIES warplog-test-reading)
endforeach()
warplog_add_test(format_memory SOURCES memory.c
                 LIBRARIES warplog-test-reading warplog-test-allocations)

add_executable(plain_decoder plain_decoder.c)
target_link_libraries(plain_decoder PRIVATE PkgConfig::WARPLOG_ZSTD)
add_dependencies(format_golden plain_decoder)
