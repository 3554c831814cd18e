warplog_add_test(clusters SOURCES mpi.c)
# Open MPI never frees its own memory.
set_property(TEST clusters APPEND PROPERTY ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
