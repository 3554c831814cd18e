foreach(name index streams)
  warplog_add_test(scopes_${name} SOURCES ${name}.c LIBRARIES warplog-test-reading)
endforeach()
