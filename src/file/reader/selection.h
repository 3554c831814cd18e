// A query, applied to files, sites, chunks and rows.
#ifndef WARPLOG_READER_SELECTION_H
#define WARPLOG_READER_SELECTION_H

#include "logfile.h"
#include "records.h"

typedef struct log_selection {
    warplog_reader *reader;
    warplog_query query;
    ARRAY_OF(warplog_site_plan) plans; // by number in the site table
    uint64_t sites;                    // the site_bit of each that is wanted
    bool keeps_columns;                // each batch is a decoded_part's, and may lack its groups
} log_selection;

// A chunk that may hold matching records.
typedef struct selected_chunk {
    log_file *file;
    chunk_entry entry;
} selected_chunk;

typedef struct selected_chunks {
    selected_chunk *items;
    size_t count, room;
    uint64_t bytes;
} selected_chunks;

// `selection` needs freeing even if this fails.
warplog_status selection_start(log_selection *selection, warplog_reader *reader,
                               const warplog_query *query);
void selection_free(log_selection *selection);

// Takes in the sites and scopes that the reader has gained.
warplog_status selection_update(log_selection *selection);

// Appends a file's chunks, from its `first` on.
warplog_status selection_list(const log_selection *selection, log_file *file, size_t first,
                              selected_chunks *chunks);

// Hands a chunk's matching records to `visit`, as batches that last until the decoder's next chunk.
// False if `visit` returned that, or if the decoder's status is a failure. Safe in any thread.
bool selection_read(const log_selection *selection, const selected_chunk *chunk,
                    chunk_decoder *decoder, unsigned worker, warplog_visitor *visit, void *context);

#endif
