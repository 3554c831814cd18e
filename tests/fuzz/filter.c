// The input is a filter, then a zero byte and an event's name.
#include <stdlib.h>
#include <string.h>

#include "log/channel/filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *filter = calloc(1, size + 2);
    if (!filter) abort();
    memcpy(filter, data, size);
    const char *event = filter + strlen(filter) + 1;
    uint32_t lowest;
    // Sites below the lowest level never reach the collector, so no event may ask for them.
    if (filter_check(filter, &lowest) == WARPLOG_OK && filter_level(filter, event) < lowest)
        abort();
    free(filter);
    return 0;
}
