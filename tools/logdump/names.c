#include "names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

char *list_next(const char **list) {
    if (!*list) return NULL;
    const char *start = *list + strspn(*list, ", "), *end = start;
    if (!*start) return NULL;
    for (int open = 0; *end && (*end != ',' || open > 0); ++end)
        open += (*end == '(' || *end == '[') - (*end == ')' || *end == ']');
    *list = end;
    while (end[-1] == ' ') --end;
    return memcpy(allocate((size_t)(end - start) + 1, 1), start, (size_t)(end - start));
}

bool name_matches(const char *pattern, const char *name) {
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool list_matches(const char *list, const char *name) {
    bool found = false;
    for (char *item; !found && (item = list_next(&list)); free(item))
        found = name_matches(item, name);
    return found;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

// The edits between the starts of two names, letter case aside. A swap of neighbours is one edit.
static size_t edit_distance(const char *a, const char *b) {
    enum { MOST = 64 };
    size_t rows = strnlen(a, MOST), columns = strnlen(b, MOST), cost[MOST + 1][MOST + 1];
    for (size_t i = 0; i <= rows; ++i)
        for (size_t j = 0; j <= columns; ++j) {
            cost[i][j] = i + j;
            if (!i || !j) continue;
            bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            cost[i][j] =
                least(cost[i - 1][j - 1] + !same, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[rows][columns];
}

void nearest_offer(nearest *search, const char *name) {
    size_t distance = edit_distance(search->typed, name), at = 0;
    if (strstr(name, search->typed)) distance = least(distance, 1);
    for (; at < NEAREST_NAMES && search->names[at] && search->distances[at] <= distance; ++at)
        if (strcmp(search->names[at], name) == 0) return;
    if (at == NEAREST_NAMES) return;
    free(search->names[NEAREST_NAMES - 1]);
    for (size_t i = NEAREST_NAMES - 1; i > at; --i)
        search->names[i] = search->names[i - 1], search->distances[i] = search->distances[i - 1];
    search->names[at] = copy_text(name);
    search->distances[at] = distance;
}

void put_nearest(warplog_text *text, nearest *search) {
    for (size_t i = 0; i < NEAREST_NAMES && search->names[i]; ++i)
        if (search->distances[i] == search->distances[0] || search->distances[0] > 2)
            put_format(text, "%s '%s'", i ? " or" : "; did you mean", search->names[i]);
    if (search->names[0]) put(text, "?");
    for (size_t i = 0; i < NEAREST_NAMES; ++i) free(search->names[i]);
}
