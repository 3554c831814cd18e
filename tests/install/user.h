// A new user's shell: an empty folder, and no logdump on PATH.
#ifndef WARPLOG_TESTS_INSTALL_USER_H
#define WARPLOG_TESTS_INSTALL_USER_H

#include <support/shell.h>

// A group's set-up; scratch_leave undoes it.
int user_enter(void **state);

void check_succeeds(shell_result result, const char *file, int line);
#define assert_succeeds(...) check_succeeds(shell(__VA_ARGS__), __FILE__, __LINE__)

// Runs one of the programs in user/, and reads its log back with `logdump`.
void assert_logs(const char *command, const char *logdump);

#endif
