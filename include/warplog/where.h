// Conditions on records' fields, evaluated a column at a time.
//
//     warplog_where *where;
//     warplog_where_parse("x[i] > 1 && isnan(body.position.y)", &where);
//     warplog_query query = {
//         .context = where, .plan = warplog_where_plan, .filter = warplog_where_filter};
//
// Operators    || && == != < <= > >= + - * / % ! and parentheses, as in C. Integers are exact up
//              to 64 bits, signed or not, and their quotient is an integer.
// Functions    abs(x); len(array); isnan(x), isinf(x) and isfinite(x), which also take a whole
//              vector or array: the first two ask about any element, isfinite about all.
// Constants    1, 0xff, 2.5e-3, inf, true, false. A constant that a float prints as equals it.
// Names        a field as it is logged (x[i], p->mass), or any name between backquotes; then
//              .member, [3], and .x .y .z .w of a vector.
// Text         name == "A" and name != "A", in either kind of quotes.
//
// What a record lacks, such as a field or an element, is unknown, as is an integer divided by zero.
// Unknowns combine as in SQL, and a record is kept only where the condition is true.
#ifndef WARPLOG_WHERE_H
#define WARPLOG_WHERE_H

#include "reader.h"

WARPLOG_BEGIN_C

// It serves one reader.
typedef struct warplog_where warplog_where;

enum { WARPLOG_WHERE_MAX_TERMS = 1000, WARPLOG_WHERE_MAX_NESTING = 50 };

WARPLOG_API warplog_status warplog_where_parse(const char *text, warplog_where **where);
WARPLOG_API void warplog_where_free(warplog_where *where); // takes NULL

// A query's two callbacks, with a warplog_where as their context. Planning a site again is cheap.
WARPLOG_API void warplog_where_plan(void *where, const warplog_log_site *site,
                                    warplog_site_plan *plan);
WARPLOG_API void warplog_where_filter(void *where, unsigned worker, const warplog_batch *batch,
                                      uint8_t *keep);

// Fails if a name can be used at none of the sites planned so far, or if planning ran out of
// memory. `unknown` is set to a name that no site has, or else to NULL.
WARPLOG_API warplog_status warplog_where_verify(const warplog_where *where, const char **unknown);

WARPLOG_END_C

#endif
