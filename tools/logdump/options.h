// The command line. Parsing, --help and the manual page all come from the tables described here.
#ifndef LOGDUMP_OPTIONS_H
#define LOGDUMP_OPTIONS_H

#include "terminal.h"

// Each option's value as it was typed: NULL if it was not given, and "" for a flag that was.
typedef struct arguments {
    const struct verb *verb;
    char **files; // for `run`, the command; it ends with NULL
    size_t file_count;
    char *event, *level, *where, *block, *thread, *launch, *scope, *rank, *since, *until, *kernel;
    char *function;
    char *json, *threads, *help;
    char *follow, *head, *tail, *fields, *types, *verify, *by, *allow_inf, *allow_nan, *rtol, *atol;
    char *format, *output, *live, *hang_after, *repeat, *values;
    char *filter, *blocks, *limit, *when_full, *ring, *ring_size, *keep, *stop_on;
} arguments;

typedef struct option {
    const char *name;
    size_t member;     // the offset in `arguments`
    const char *value; // what the help calls the value; NULL for a flag
    const char *help;
    char letter;
    const char *joiner; // joins the values of an option that may be given again
} option;

#define OPTION(name_text, member_name, ...) \
    { .name = name_text, .member = offsetof(arguments, member_name), .value = __VA_ARGS__ }
#define FIELDS_OPTION \
    OPTION("fields", fields, "NAMES", .help = "Only these fields, split by commas.", .joiner = ",")
#define ALLOW_OPTIONS                                                                             \
    OPTION("allow-inf", allow_inf, "GLOB", .joiner = ",",                                         \
           .help = "Excuse infinities in these operands, operations, kernels, events or fields, " \
                   "and those that follow from them."),                                           \
        OPTION("allow-nan", allow_nan, "GLOB", .help = "The same for NaNs.", .joiner = ",")

typedef struct verb {
    const char *name;
    const char *operands;
    const char *summary;
    const char *description;
    const char *example;
    const option *options; // ends with a NULL name
    int (*run)(const arguments *given);
    bool takes_command; // its options end at the first operand
    bool unfiltered;
} verb;

extern const verb cat_verb, info_verb, stats_verb, check_verb, diff_verb, last_verb, export_verb,
    report_verb, recover_verb, run_verb, trace_verb;
extern const verb *const verbs[]; // ends with NULL
extern const option filter_options[], common_options[];

// `words` follow the verb, end with NULL, and are reordered.
arguments parse_arguments(const verb *chosen, char **words);
void free_arguments(arguments *given);

// Each fails with the option's name unless `text` is what it should be.
uint64_t parse_count(const char *name, const char *text);
double parse_tolerance(const char *name, const char *text);
int64_t parse_duration_ns(const char *name, const char *text);
int64_t parse_hang_ns(const char *text);                       // seconds need no unit; NULL gives 0
warplog_range parse_range(const char *name, const char *text); // NULL is no range

// The index of `text` among `choices`, which ends with NULL.
size_t parse_choice(const char *name, const char *text, const char *const *choices);

// In help.c. Help is for the whole tool where `chosen` is NULL.
void put_help(warplog_text *text, const verb *chosen);
void put_manual(warplog_text *text);

#endif
