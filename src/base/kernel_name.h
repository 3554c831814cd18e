// How a list of globs, as `--kernel` takes it, chooses kernels, and as `--function` does,
// functions.
#ifndef WARPLOG_BASE_KERNEL_NAME_H
#define WARPLOG_BASE_KERNEL_NAME_H

#include <stdio.h>
#include <string.h>

#include "list.h"

enum { KERNEL_NAME_BYTES = 64 }; // of a short name, which has no return type or parameters

// Copies a short name without its template arguments, and gives what follows its namespaces there.
static inline const char *kernel_own_name(const char *name, char plain[KERNEL_NAME_BYTES]) {
    snprintf(plain, KERNEL_NAME_BYTES, "%.*s", (int)strcspn(name, "<"), name);
    const char *colon = strrchr(plain, ':');
    return colon ? colon + 1 : plain;
}

// A short name matches as it is, without its template arguments, or without its namespaces too.
static inline bool kernel_matches(const char *list, const char *name) {
    char plain[KERNEL_NAME_BYTES];
    const char *own = kernel_own_name(name, plain);
    return list_matches(list, name) || list_matches(list, plain) || list_matches(list, own);
}

// The same for a function's name, which has any length, and whose class may be a template too.
static inline bool function_matches(const char *list, const char *name) {
    char plain[LIST_ITEM_BYTES];
    size_t length = 0;
    int depth = 0;
    for (const char *at = name; *at && length + 1 < sizeof plain; ++at) {
        if (!depth && *at == '<' && length >= 8 && !memcmp(plain + length - 8, "operator", 8)) {
            length += (size_t)snprintf(plain + length, sizeof plain - length, "%.3s", at);
            break;
        }
        depth += *at == '<';
        if (!depth) plain[length++] = *at;
        depth -= depth && *at == '>';
    }
    plain[length < sizeof plain ? length : sizeof plain - 1] = 0;
    const char *colon = strrchr(plain, ':');
    return *name && (list_matches(list, name) || list_matches(list, plain) ||
                     (colon && list_matches(list, colon + 1)));
}

#endif
