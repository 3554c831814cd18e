// Tests of check and diff on the containers' own records, for either back end.
#ifndef WARPLOG_TESTS_LOGDUMP_PIPELINES_H
#define WARPLOG_TESTS_LOGDUMP_PIPELINES_H

#ifdef __cplusplus
extern "C" {
#endif

// "cpu" or "cuda". It returns the number of tests that failed.
int run_pipeline_tests(const char *backend);

#ifdef __cplusplus
}
#endif

#endif
