// What the store's own files share: builder.c makes chunks, store.c appends them, and rewrite.c
// copies them.
#ifndef WARPLOG_FORMAT_STORAGE_H
#define WARPLOG_FORMAT_STORAGE_H

#include <pthread.h>

#include "catalog.h"
#include "notes.h"

// What starts anew when the file is rewritten.
typedef struct store_file {
    int fd;
    uint64_t bytes;
    uint64_t sequence; // of the latest chunk
    bool unsettled;
    bool unindexed;
    site_table sites;
    chunk_catalog catalog;
} store_file;

struct store {
    char *path;
    store_identity identity;
    uint32_t head_flags;
    uint64_t keep_bytes;
    uint64_t rewrite_at_bytes;
    size_t chunk_bytes;
    bool carrying; // chunks are notes carried over from what was let go, and get no number
    bool rewritten;
    int name_fd;  // after a rewrite, tells where the file has been moved to, which its own cannot
    int first_fd; // after a rewrite, the file that the program has locked, while it has; or -1

    pthread_mutex_t file_lock;
    store_file file;
    warplog_status failure;
    char failure_text[512];

    pthread_mutex_t note_lock; // taken before `file_lock`
    store_builder *notes, *marks;
    described_site *note_sites[NOTE_KINDS];
    wlog_buffer note_frame;
};

// As store_open, with `head_flags`; `fd` stays the caller's if it fails.
warplog_status store_start(int fd, const char *path, const store_identity *identity,
                           uint32_t head_flags, store **started);

// Appends a chunk, whose header is yet to be sealed, as the next one or, if not 0, as `sequence`.
warplog_status store_append_chunk(store *to, block_header header, const void *summary,
                                  const void *data, chunk_parts *parts, uint64_t sequence);

// Makes the calling thread's last error the store's lasting failure, unless it has one.
warplog_status store_fail(store *to, warplog_status status);

// Settles, and writes the index and the end.
warplog_status store_end(store *to, int64_t time_ns, uint32_t end_flags, const char *ending);

// Replaces the file with its newest `keep_bytes`. The store is settled and `note_lock` is held.
warplog_status store_let_go(store *from);

#endif
