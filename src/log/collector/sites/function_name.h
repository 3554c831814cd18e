// Reduces a compiler's signature of a function to its name, with its template arguments.
#ifndef WARPLOG_COLLECTOR_FUNCTION_NAME_H
#define WARPLOG_COLLECTOR_FUNCTION_NAME_H

#include <warplog/text.h>

// "T ns::V<T, N>::get(U) const [with U = int; T = float; int N = 3]", from nvcc, becomes
// "ns::V<float, 3>::get<int>", as do clang's and g++'s forms. A plain name stays as it is. So does
// a signature that was cut short, but for "..." at its end.
void put_function_name(warplog_text *text, const char *signature);

#endif
