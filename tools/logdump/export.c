#include "export.h"

#include "scalars.h"
#include "target.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { CSV, NPY, PERFETTO };

char *column_name(const warplog_site *site, uint32_t field, const char *const *taken) {
    char *label = field_label(site, field);
    while (*taken && strcmp(*taken, label) != 0) ++taken;
    warplog_text name = {0};
    put_format(&name, "%s%s", *taken ? "fields." : "", label);
    free(label);
    return take_text(&name);
}

static size_t choose_format(const arguments *given) {
    static const char *const names[] = {"csv", "npy", "perfetto", NULL};
    static const char *const extensions[] = {".csv", ".npy", ".json"};
    if (given->format) return parse_choice("format", given->format, names);
    const char *extension = given->output ? strrchr(given->output, '.') : NULL;
    for (size_t i = 0; extension && names[i]; ++i)
        if (strcasecmp(extension, extensions[i]) == 0) return i;
    fail("export needs --format csv, npy or perfetto, or an -o that ends in .csv, .npy or .json");
}

static int run_export(const arguments *given) {
    static exporter *const exporters[] = {export_csv, export_npy, export_perfetto};
    size_t format = choose_format(given);
    source log;
    source_open(&log, given);
    event_list list = list_events(&log);
    int fd = target_open(given->output);
    if (format == NPY && isatty(fd)) fail("an .npy file is not text: name it with -o");
    exporters[format](&log, &list, fd);
    target_commit();
    if (given->json && fd != STDOUT_FILENO) print_written(given->output, list.records, log.reader);
    free_events(&list);
    return source_finish(&log);
}

static const option options[] = {
    OPTION("format", format, "FORMAT",
           .help = "csv, npy or perfetto; by default from -o's extension."),
    OPTION("output", output, "FILE", .help = "The file to write; by default standard output.",
           .letter = 'o'),
    FIELDS_OPTION,
    {0}};

const verb export_verb = {
    .name = "export",
    .operands = "FILE...",
    .summary = "Write the records as CSV, a NumPy array or a Perfetto trace",
    .description = "csv has a column for each member and element. npy is a structured array of one "
                   "event, with the logged bits. perfetto is a JSON trace of records, operations, "
                   "scopes and counters, for the Perfetto viewer.",
    .example = "logdump export --format npy --event step -o step.npy run.wlog",
    .options = options,
    .run = run_export};
