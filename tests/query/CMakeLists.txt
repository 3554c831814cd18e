foreach(name value printf)
  warplog_add_test(query_${name} SOURCES ${name}.c LIBRARIES warplog)
endforeach()
