// The public calls that write a log's records.
#include <stdlib.h>

#include "lines.h"

#include "base/traps.h"

// How long a live log is held back for the rest of a printed line.
enum { ROW_PATIENCE_NS = 1000000000 };

struct warplog_printer {
    export_job job;
    line_format lines;
    warplog_cursor *cursor;
};

static warplog_status start_job(export_job *job, warplog_source *source,
                                const warplog_export_options *options) {
    *job = (export_job){.log = source, .memory.page_bytes = 1 << 16};
    warplog_status status =
        COPY_OPTIONS(&job->options, options, warplog_export_options, plain_printf);
    if (status) return status;
    source_begin(source);
    const warplog_export_options *given = &job->options;
    if (!given->write || (unsigned)given->format > WARPLOG_FORMAT_PERFETTO)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "an export needs a format, and `write`");
    if (given->has_head && given->has_tail)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "--head and --tail exclude each other");
    return WARPLOG_OK;
}

warplog_status warplog_printer_open(warplog_source *source, const warplog_export_options *options,
                                    warplog_printer **printer) {
    *printer = NULL;
    export_job job;
    warplog_status status = start_job(&job, source, options);
    if (status) return status;
    const warplog_export_options *given = &job.options;
    if (given->format > WARPLOG_FORMAT_JSON)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "a printer writes text or JSON");
    warplog_printer *own = malloc(sizeof *own);
    if (!own) return no_memory();
    own->lines = line_format_of(source, given->format, given->fields);
    own->lines.plain_printf = given->plain_printf;
    own->lines.keeps_sites = true;
    own->lines.joins_rows = !given->plain_printf;
    own->job = job;
    own->job.context = &own->lines;
    own->job.prepare = prepare_lines;
    own->job.format = format_lines;
    own->job.finish = finish_lines;
    own->job.is_limited = given->has_head;
    own->job.records_left = given->count;
    source->query.with_scopes = source->query.with_notes = true;
    source->query.follow = given->follow;
    source->query.tail = !given->has_tail ? 0 : given->count ? given->count : 1;
    own->cursor = source_cursor(source, plan_chosen_fields, &own->job);
    bool only_new = given->has_tail && !given->count;
    for (warplog_record skipped; only_new;) only_new = source_next(source, own->cursor, &skipped);
    if (source->failure.status)
        warplog_printer_close(own);
    else
        *printer = own;
    return source_end(source);
}

warplog_status warplog_printer_write(warplog_printer *printer, bool *ended) {
    HOLD_TRAPS;
    export_job *job = &printer->job;
    export_records(job, printer->cursor);
    *ended = !source_check_cursor(job->log, printer->cursor) || !job->options.follow ||
             warplog_cursor_ended(printer->cursor) || (job->is_limited && !job->records_left);
    warplog_text rest = {0};
    printed_rows_end(&printer->lines.rows, *ended ? 0 : ROW_PATIENCE_NS, &rest);
    export_text(job, &rest);
    text_free(&rest);
    return source_end(job->log);
}

void warplog_printer_close(warplog_printer *printer) {
    if (!printer) return;
    warplog_cursor_close(printer->cursor);
    free_lines(&printer->lines);
    free(printer);
}

warplog_status warplog_export(warplog_source *source, const warplog_export_options *options) {
    HOLD_TRAPS;
    static void (*const formats[])(export_job *) = {[WARPLOG_FORMAT_CSV] = export_csv,
                                                    [WARPLOG_FORMAT_NPY] = export_npy,
                                                    [WARPLOG_FORMAT_PERFETTO] = export_perfetto};
    export_job job;
    warplog_status status = start_job(&job, source, options);
    if (status) return status;
    if (!source_verify(source, job.options.fields, false)) return source_end(source);
    if (!formats[job.options.format]) {
        warplog_printer *printer = NULL;
        status = warplog_printer_open(source, options, &printer);
        if (printer) status = warplog_printer_write(printer, &(bool){false});
        warplog_printer_close(printer);
        return status;
    }
    job.sites = source_sites(source);
    if (job.sites) formats[job.options.format](&job);
    arena_free(&job.memory);
    return source_end(source);
}
