#include "fixture.h"

int main(int count, char **arguments) {
    return !fixture_start(WARPLOG_BACKEND_CPU, count, arguments) ||
           fixture_stop(run_shared_tests());
}
