// Reads chunks on several threads, in no set order.
#include <stdio.h>
#include <stdlib.h>

#include "selection.h"

typedef struct log_scan {
    log_selection selection;
    selected_chunks chunks;
    warplog_visitor *visit;
    void *context;

    pthread_mutex_t lock; // for the rest
    size_t next;
    uint64_t done_bytes;
    warplog_status status;
    char error[512];
} log_scan;

typedef struct scan_worker {
    log_scan *scan;
    unsigned number;
    pthread_t thread;
} scan_worker;

static void *work(void *argument) {
    const scan_worker *worker = argument;
    log_scan *scan = worker->scan;
    const warplog_query *query = &scan->selection.query;
    chunk_decoder decoder = {0};
    pthread_mutex_lock(&scan->lock);
    while (scan->next < scan->chunks.count) {
        const selected_chunk *chunk = &scan->chunks.items[scan->next++];
        pthread_mutex_unlock(&scan->lock);
        bool goes_on = selection_read(&scan->selection, chunk, &decoder, worker->number,
                                      scan->visit, scan->context);
        pthread_mutex_lock(&scan->lock);
        if (!goes_on) scan->next = scan->chunks.count;
        if (decoder.source.status && !scan->status) {
            scan->status = decoder.source.status;
            snprintf(scan->error, sizeof scan->error, "%s", warplog_last_error());
        }
        scan->done_bytes += chunk->entry.bytes;
        if (query->progress) query->progress(query->context, scan->done_bytes, scan->chunks.bytes);
    }
    pthread_mutex_unlock(&scan->lock);
    chunk_decoder_free(&decoder);
    return NULL;
}

// Threads that cannot be started leave their share to the others.
static warplog_status run_workers(log_scan *scan, size_t threads) {
    if (threads > scan->chunks.count) threads = scan->chunks.count;
    scan_worker *workers = calloc(threads + 1, sizeof *workers);
    if (!workers) return wlog_no_memory();
    workers[0].scan = scan;
    unsigned started = 1;
    for (; started < threads; ++started) {
        workers[started] = (scan_worker){.scan = scan, .number = started};
        if (pthread_create(&workers[started].thread, NULL, work, &workers[started])) break;
    }
    work(&workers[0]);
    while (--started) pthread_join(workers[started].thread, NULL);
    free(workers);
    return scan->status ? warplog_fail(scan->status, "%s", scan->error) : WARPLOG_OK;
}

warplog_status warplog_reader_scan(warplog_reader *reader, const warplog_query *query,
                                   unsigned threads, warplog_visitor *visit, void *context) {
    log_scan scan = {.visit = visit, .context = context, .lock = PTHREAD_MUTEX_INITIALIZER};
    warplog_status status = selection_start(&scan.selection, reader, query);
    for (size_t i = 0; i < reader->file_count && !status; ++i)
        status = selection_list(&scan.selection, &reader->files[i], 0, &scan.chunks);
    if (!status) status = run_workers(&scan, threads);
    selection_free(&scan.selection);
    free(scan.chunks.items);
    reader_sum_up(reader);
    return status;
}
