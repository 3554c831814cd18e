// Vector maths for one thread, inside a kernel or on the host, on F32 or F64 views:
//
//     warplog_view v = warplog_row_of(velocities, i);
//     warplog_local_add_scaled(v, dt, warplog_row_of(forces, i), v);
//
// Inputs may be constants, and `out` may be an input. Where shapes or types differ, or `out` is
// read-only, nothing is touched, and the result is false or NaN. These write no records.
#ifndef WARPLOG_LOCAL_H
#define WARPLOG_LOCAL_H

#include "view.h"

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

WARPLOG_INLINE bool warplog_detail_fits(warplog_view x, warplog_view model) {
    return (model.type == WARPLOG_F32 || model.type == WARPLOG_F64) &&
           model.space != WARPLOG_SPACE_NONE && model.space != WARPLOG_SPACE_CONSTANT &&
           (x.space == WARPLOG_SPACE_CONSTANT ||
            (x.type == model.type && x.rows == model.rows && x.cols == model.cols));
}

#define WARPLOG_DETAIL_CELL(T, view) ((T *)((char *)(view).data + row * (view).pitch_bytes))[col]
#define WARPLOG_DETAIL_READ(T, view) \
    ((view).space == WARPLOG_SPACE_CONSTANT ? (T)(view).real : WARPLOG_DETAIL_CELL(T, view))

// Runs `statement` at each `row` and `col` of `model`, with `real` as its element type.
#define WARPLOG_DETAIL_EVERY(model, statement)                   \
    for (warplog_index row = 0; row < (model).rows; ++row)       \
        for (warplog_index col = 0; col < (model).cols; ++col) { \
            if ((model).type == WARPLOG_F32) {                   \
                typedef float real;                              \
                statement;                                       \
            } else {                                             \
                typedef double real;                             \
                statement;                                       \
            }                                                    \
        }

// out = a x + b y
WARPLOG_INLINE bool warplog_local_axpby(double a, warplog_view x, double b, warplog_view y,
                                        warplog_view out) {
    if (out.read_only || !warplog_detail_fits(x, out) || !warplog_detail_fits(y, out)) return false;
    WARPLOG_DETAIL_EVERY(out,
                         WARPLOG_DETAIL_CELL(real, out) = (real)a * WARPLOG_DETAIL_READ(real, x) +
                                                          (real)b * WARPLOG_DETAIL_READ(real, y))
    return true;
}

// out = x / a
WARPLOG_INLINE bool warplog_local_divide(warplog_view x, double a, warplog_view out) {
    if (out.read_only || !warplog_detail_fits(x, out)) return false;
    WARPLOG_DETAIL_EVERY(out,
                         WARPLOG_DETAIL_CELL(real, out) = WARPLOG_DETAIL_READ(real, x) / (real)a)
    return true;
}

// out = a x. Adding -0 changes no value, not even a zero's sign.
WARPLOG_INLINE bool warplog_local_scale(double a, warplog_view x, warplog_view out) {
    return warplog_local_axpby(a, x, 1, warplog_constant(-0.0), out);
}

WARPLOG_INLINE bool warplog_local_zero(warplog_view out) {
    return warplog_local_scale(1, warplog_constant(0), out);
}

WARPLOG_INLINE bool warplog_local_add(warplog_view x, warplog_view y, warplog_view out) {
    return warplog_local_axpby(1, x, 1, y, out);
}

WARPLOG_INLINE bool warplog_local_subtract(warplog_view x, warplog_view y, warplog_view out) {
    return warplog_local_axpby(1, x, -1, y, out);
}

// out = x + a y, and out = x - a y
WARPLOG_INLINE bool warplog_local_add_scaled(warplog_view x, double a, warplog_view y,
                                             warplog_view out) {
    return warplog_local_axpby(1, x, a, y, out);
}

WARPLOG_INLINE bool warplog_local_subtract_scaled(warplog_view x, double a, warplog_view y,
                                                  warplog_view out) {
    return warplog_local_axpby(1, x, -a, y, out);
}

WARPLOG_INLINE double warplog_local_dot(warplog_view x, warplog_view y) {
    warplog_view model = x.space == WARPLOG_SPACE_CONSTANT ? y : x;
    if (!warplog_detail_fits(x, model) || !warplog_detail_fits(y, model)) return nan("");
    double sum = 0;
    WARPLOG_DETAIL_EVERY(model, sum += (double)WARPLOG_DETAIL_READ(real, x) *
                                       (double)WARPLOG_DETAIL_READ(real, y))
    return sum;
}

// The p-norm, for p from 1 to infinity, with no overflow or underflow on the way.
WARPLOG_INLINE double warplog_local_norm(warplog_view x, double p) {
    if (!warplog_detail_fits(x, x) || !(p >= 1)) return nan("");
    double largest = 0, sum = 0;
    WARPLOG_DETAIL_EVERY(x, double size = fabs((double)WARPLOG_DETAIL_CELL(real, x)); sum += size;
                         largest = fmax(largest, size))
    if (p == 1 || sum == 0 || isnan(sum)) return sum;
    if (isinf(p) || isinf(largest)) return largest;
    sum = 0;
    WARPLOG_DETAIL_EVERY(x, double part = fabs((double)WARPLOG_DETAIL_CELL(real, x)) / largest;
                         sum += p == 2 ? part * part : pow(part, p))
    return largest * (p == 2 ? sqrt(sum) : pow(sum, 1 / p));
}

// The 2-norm.
WARPLOG_INLINE double warplog_local_length(warplog_view x) {
    double squares = warplog_local_dot(x, x);
    return squares > 1e-280 && squares < 1e280 ? sqrt(squares) : warplog_local_norm(x, 2);
}

// out = x / its length. A zero vector stays zero.
WARPLOG_INLINE bool warplog_local_normalize(warplog_view x, warplog_view out) {
    double length = warplog_local_length(x);
    if (length > 0 && (length < 1e-30 || length > 1e30)) { // it might not fit the elements' type
        if (!warplog_local_divide(x, warplog_local_norm(x, __builtin_huge_val()), out))
            return false;
        return warplog_local_divide(out, warplog_local_length(out), out);
    }
    return warplog_detail_fits(x, x) && warplog_local_divide(x, length == 0 ? 1 : length, out);
}

#endif
