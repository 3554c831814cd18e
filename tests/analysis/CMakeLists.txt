warplog_add_test(analysis_evidence SOURCES evidence.c pipeline.c LIBRARIES warplog::containers)
warplog_add_test(analysis_blame SOURCES blame.c LIBRARIES warplog::containers)
warplog_add_test(analysis_results SOURCES results.c LIBRARIES warplog::warplog warplog-sample-log)
warplog_add_test(analysis_memory SOURCES memory.c
                 LIBRARIES warplog::containers warplog-sample-log warplog-test-allocations)
warplog_add_test(analysis_stop SOURCES stop.c LIBRARIES warplog::containers Threads::Threads)
warplog_add_test(analysis_operators SOURCES operators.c)
add_dependencies(analysis_operators logdump)
