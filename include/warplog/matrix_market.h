// Matrix Market files: coordinate or array; real, integer or pattern; general, symmetric or
// skew-symmetric. A file that cannot be read is WARPLOG_BAD_FILE, with its line in the message.
//
// Memory grows with what the file holds, not with what its header claims: a matrix may have 2^24
// rows and columns, and 64 more for each entry, and a dense one as many elements. A line may have
// 1 MiB. These calls wait for the GPU.
#ifndef WARPLOG_MATRIX_MARKET_H
#define WARPLOG_MATRIX_MARKET_H

#include "csr.h"
#include "dense.h"

WARPLOG_BEGIN_C

// `type` is WARPLOG_F32 or WARPLOG_F64. Indices have 32 bits where that is enough. Duplicates are
// added, and zeros that the file lists are kept.
#define warplog_csr_read(context, name, path, type, created) \
    warplog_csr_read_at(WARPLOG_CALL(context), name, path, type, created)
WARPLOG_API warplog_status warplog_csr_read_at(warplog_call call, const char *name,
                                               const char *path, warplog_element type,
                                               warplog_csr **created);

#define warplog_dense_read(context, name, path, type, created) \
    warplog_dense_read_at(WARPLOG_CALL(context), name, path, type, created)
WARPLOG_API warplog_status warplog_dense_read_at(warplog_call call, const char *name,
                                                 const char *path, warplog_element type,
                                                 warplog_dense **created);

// Write a general coordinate file, or an array, in the shortest text that reads back exactly.
#define warplog_csr_write(context, a, path) warplog_csr_write_at(WARPLOG_CALL(context), a, path)
WARPLOG_API warplog_status warplog_csr_write_at(warplog_call call, warplog_sparse_view a,
                                                const char *path);
#define warplog_dense_write(context, x, path) warplog_dense_write_at(WARPLOG_CALL(context), x, path)
WARPLOG_API warplog_status warplog_dense_write_at(warplog_call call, warplog_view x,
                                                  const char *path);

WARPLOG_END_C

#endif
