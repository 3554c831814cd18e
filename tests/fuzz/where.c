// Any text as a condition: it is parsed, bound to a site and run over a batch.
#include "../query/batch.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    uint8_t keep[ROWS];
    char *text = strndup((const char *)data, bytes);
    if (apply_condition(text, keep) > ROWS) abort();
    free(text);
    return 0;
}
