add_library(warplog-logdump-logs STATIC logs.c)
target_link_libraries(warplog-logdump-logs PUBLIC warplog-sample-log warplog-test-support)

foreach(name check comparing outputs reading)
  warplog_add_test(logdump_${name} SOURCES ${name}.c LIBRARIES warplog-logdump-logs)
  add_dependencies(logdump_${name} logdump)
endforeach()
