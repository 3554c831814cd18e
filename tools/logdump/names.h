// Lists of names as users type them, and the nearest names to one that is mistyped.
#ifndef LOGDUMP_NAMES_H
#define LOGDUMP_NAMES_H

#include "output.h"

// Moves past the next item of a list, which is split by the commas outside brackets, and returns
// it to be freed. NULL at the end, and for a NULL list.
char *list_next(const char **list);

// Whether `name` equals `pattern`, or matches it as a glob; and the same for any item of a list.
bool name_matches(const char *pattern, const char *name);
bool list_matches(const char *list, const char *name);

enum { NEAREST_NAMES = 3 };

// Start it as {.typed = name}.
typedef struct nearest {
    const char *typed;
    char *names[NEAREST_NAMES];
    size_t distances[NEAREST_NAMES];
} nearest;

void nearest_offer(nearest *search, const char *name);

// Appends "; did you mean 'a' or 'b'?" if any name was offered, and frees the search.
void put_nearest(warplog_text *text, nearest *search);

#endif
