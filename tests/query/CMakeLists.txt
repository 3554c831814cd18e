foreach(name value printf where)
  warplog_add_test(query_${name} SOURCES ${name}.c LIBRARIES warplog)
endforeach()
