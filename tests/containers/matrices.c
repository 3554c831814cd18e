// Matrices for the tests.
#include "fixture.h"

matrix make_matrix(warplog_element type, warplog_element index_type, warplog_index rows,
                   warplog_index cols, row_length *length, warplog_index band) {
    matrix made = {.offsets = make("offsets", index_type, rows + 1, 1, ODD)};
    warplog_index nnz = 0;
    for (warplog_index row = 0; row < rows; ++row)
        set(made.offsets.host, row + 1, (double)(nnz += cols ? length(row) : 0));
    made.columns = make("columns", index_type, nnz, 1, ODD);
    made.values = make("A", type, nnz, 1, ODD);
    for (warplog_index row = 0, k = 0; row < rows && cols > 0; ++row)
        for (; (double)k < get(made.offsets.host, row + 1); ++k)
            set(made.columns.host, k,
                (double)(band ? (row + random_below(band)) % cols : random_below(cols)));
    push(made.offsets);
    push(made.columns);
    assert_ok(warplog_csr_wrap("A", cols, made.offsets.view, made.columns.view, made.values.view,
                               &made.csr));
    keep(made.csr);
    return made;
}

// Each edge adds a positive semidefinite 2 x 2 block.
warplog_csr *make_laplacian(warplog_element type, warplog_index side, bool hub) {
    warplog_index n = side * side, count = 0;
    buffer rows = make("rows", WARPLOG_I32, 13 * n, 1, PACKED);
    buffer cols = make("cols", WARPLOG_I32, 13 * n, 1, PACKED);
    buffer values = make("values", type, 13 * n, 1, PACKED);
    for (warplog_index i = 0; i < n; ++i) {
        warplog_index others[] = {i % side ? i - 1 : -1, i - side, hub && i ? 0 : -1};
        for (int k = 0; k < 13; ++k) {
            warplog_index j = k < 12 ? others[k / 4] : i, row = k & 1 ? j : i, col = k & 2 ? j : i;
            if (j < 0) continue;
            double weight = k == 12 ? 0.125 : (row == col ? 1 : -1) * (k >= 8 ? 0x1p-10 : 1);
            set(rows.host, count, (double)row);
            set(cols.host, count, (double)col);
            set(values.host, count++, weight * (double)((1 + row % 3) * (1 + col % 3)));
        }
    }
    push(rows);
    push(cols);
    push(values);
    warplog_csr *csr;
    assert_ok(warplog_csr_from_triplets(context, "A", n, n, warplog_slice(rows.view, 0, count),
                                        warplog_slice(cols.view, 0, count),
                                        warplog_slice(values.view, 0, count), &csr));
    return keep(csr);
}

warplog_csr *make_network(warplog_element type) {
    enum { NODES = 90000, LINKS = 6 * NODES, COUNT = 2 * LINKS + NODES };
    buffer rows = make("rows", WARPLOG_I32, COUNT, 1, PACKED);
    buffer cols = make("cols", WARPLOG_I32, COUNT, 1, PACKED);
    buffer values = make("values", type, COUNT, 1, PACKED);
    for (int k = 0; k < COUNT; ++k) {
        int link = k % LINKS, from = k < 2 * LINKS ? link / 6 : link;
        double other = k < LINKS ? (double)(link % 200 ? (from + random_below(30000)) % NODES : 0)
                       : k < 2 * LINKS ? get(cols.host, link)
                                       : from;
        set(k < LINKS ? rows.host : cols.host, k, from);
        set(k < LINKS ? cols.host : rows.host, k, other);
        set(values.host, k, k < 2 * LINKS ? -0.01 : 1 + from % 9);
    }
    push(rows);
    push(cols);
    push(values);
    warplog_csr *csr;
    assert_ok(warplog_csr_from_triplets(context, "A", NODES, NODES, rows.view, cols.view,
                                        values.view, &csr));
    return keep(csr);
}
