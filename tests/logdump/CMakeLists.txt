add_library(warplog-logdump-logs STATIC logs.c)
target_link_libraries(warplog-logdump-logs PUBLIC warplog-sample-log warplog-test-support)

foreach(name check comparing outputs reading)
  warplog_add_test(logdump_${name} SOURCES ${name}.c LIBRARIES warplog-logdump-logs)
  add_dependencies(logdump_${name} logdump)
endforeach()

add_executable(logdump_subject subject.c)
target_link_libraries(logdump_subject PRIVATE warplog::containers warplog m)
add_library(warplog-logdump-pipelines STATIC pipelines.c)
target_link_libraries(warplog-logdump-pipelines PUBLIC warplog-logdump-logs)
add_dependencies(warplog-logdump-pipelines logdump logdump_subject)

warplog_add_test(logdump_printed_rows SOURCES printed_rows.c LIBRARIES warplog-logdump-logs)
warplog_add_test(logdump_running SOURCES running.c LIBRARIES warplog-logdump-pipelines)
if(WARPLOG_HAS_CUDA)
  warplog_add_test(gpu_logdump SOURCES gpu.cu
                   LIBRARIES warplog-logdump-pipelines warplog::containers)
endif()
