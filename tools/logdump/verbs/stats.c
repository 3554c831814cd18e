// logdump stats: sums up each field.
#include "render/render.h"

static int run_stats(const arguments *given) {
    warplog_source *log = open_files(given, given->files, given->file_count);
    warplog_stats_options options = {.by = given->by, .fields = given->fields};
    warplog_stats_result *result = NULL;
    must_read(log, warplog_stats(log, &options, &result));
    print_stats(result, given->json);
    warplog_stats_free(result);
    return finish_source(log);
}

static const option options[] = {
    OPTION("by", by, "NAME",
           .help =
               "Group by block, launch, rank, a field or a scope. A group takes about 250 bytes "
               "for each field and thread."),
    FIELDS_OPTION,
    {0}};

const verb stats_verb = {
    .name = "stats",
    .operands = "FILE...",
    .summary = "Sum up each field of each event",
    .description = "For each event and field, prints the count, the number of NaNs and infinities, "
                   "and the least, the greatest, the mean and a histogram of the finite values. An "
                   "array's elements are taken together; members and components stand apart. "
                   "Spans also get their count, total, median and 99th percentile.",
    .example = "logdump stats --event step --by launch run.wlog",
    .options = options,
    .run = run_stats};
