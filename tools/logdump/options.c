// Parses the command line by the verbs' tables.
#include "options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/list.h"
#include "base/nearest.h"

const option filter_options[] = {
    OPTION("event", event, "GLOB", .help = "Events that match, such as 'cg.*,step'.", .letter = 'e',
           .joiner = ","),
    OPTION("function", function, "GLOB", .joiner = ",",
           .help = "Sites in these functions, such as 'gemm' or 'ns::gemm<float*'."),
    OPTION("level", level, "LEVEL", .help = "At least trace, debug, info, warn or error."),
    OPTION("where", where, "CONDITION",
           .help = "Records whose fields meet it, such as 'x[i] > 1 && isnan(p.y)'.", .letter = 'w',
           .joiner = ") && ("),
    OPTION("block", block, "RANGE", .help = "Blocks by linear number, such as 7, 0-3 or 100-."),
    OPTION("thread", thread, "RANGE",
           .help = "Threads by linear number in their block, or host threads by id."),
    OPTION("launch", launch, "RANGE", .help = "Kernel launches by grid id."),
    OPTION("kernel", kernel, "GLOB", .joiner = ",",
           .help = "In a traced log, the launches and records of these kernels. For trace, the "
                   "only kernels whose memory is scanned."),
    OPTION("scope", scope, "NAME=RANGE", .help = "Records inside a scope, such as step=3990-4000.",
           .joiner = ","),
    OPTION("rank", rank, "RANGE", .help = "Ranks of a parallel job."),
    OPTION("since", since, "TIME", .help = "From this long after the log opened, such as 1.5s."),
    OPTION("until", until, "TIME",
           .help = "Up to this time; the units are ns, us, ms, s, m and h."),
    {0}};

const option common_options[] = {
    OPTION("json", json, NULL, .help = "Print JSON."),
    OPTION("threads", threads, "N", .help = "Use N threads; by default one a core, up to 8.",
           .letter = 'j'),
    OPTION("help", help, NULL, .help = "Print this help.", .letter = 'h'),
    {0}};

enum { TABLES = 3 };

static const option *table_of(const verb *chosen, int index) {
    static const option none[] = {{0}};
    return index == 0           ? chosen->options
           : index == 1         ? common_options
           : chosen->unfiltered ? none
                                : filter_options;
}

static char **value_of(const arguments *given, const option *entry) {
    return (char **)((char *)given + entry->member);
}

static const option *find_option(const verb *chosen, const char *word) {
    bool is_long = word[1] == '-';
    char *name = copy_text(word + 1 + is_long);
    name[strcspn(name, "=")] = 0;
    for (int table = 0; table < TABLES; ++table)
        for (const option *entry = table_of(chosen, table); entry->name; ++entry)
            if (is_long ? strcmp(entry->name, name) == 0 : entry->letter == word[1]) {
                free(name);
                return entry;
            }
    nearest search = {.typed = name};
    for (int table = 0; table < TABLES; ++table)
        for (const option *entry = table_of(chosen, table); entry->name; ++entry)
            nearest_offer(&search, entry->name);
    fail("%s has no option %s%s", chosen->name, word, nearest_hint(&search));
}

static void set_option(arguments *given, const option *entry, const char *value) {
    char **slot = value_of(given, entry);
    if (*slot && entry->value && !entry->joiner) fail("--%s is given twice", entry->name);
    warplog_text text = {0};
    if (!*slot || !entry->joiner)
        put(&text, value);
    else
        put_format(&text, *entry->joiner == ')' ? "(%s%s%s)" : "%s%s%s", *slot, entry->joiner,
                   value);
    free(*slot);
    *slot = take_text(&text);
}

arguments parse_arguments(const verb *chosen, char **words) {
    arguments given = {.verb = chosen, .files = words};
    bool only_operands = false;
    for (char **word = words; *word; ++word) {
        if (only_operands || (*word)[0] != '-' || !(*word)[1]) {
            words[given.file_count++] = *word;
            only_operands |= chosen->takes_command;
        } else if (strcmp(*word, "--") == 0) {
            only_operands = true;
        } else {
            const option *entry = find_option(chosen, *word);
            const char *equals = strchr(*word, '=');
            const char *value = (*word)[1] == '-' ? (equals ? equals + 1 : NULL)
                                : (*word)[2]      ? *word + 2
                                                  : NULL;
            if (value && !entry->value) fail("--%s takes no value", entry->name);
            if (!value) value = entry->value ? *++word : "";
            if (!value || (entry->value && !*value))
                fail("--%s needs %s", entry->name, entry->value);
            set_option(&given, entry, value);
        }
    }
    words[given.file_count] = NULL;
    return given;
}

void free_arguments(arguments *given) {
    for (int table = 0; table < TABLES; ++table)
        for (const option *entry = table_of(given->verb, table); entry->name; ++entry)
            free(*value_of(given, entry));
}

uint64_t parse_count(const char *name, const char *text) {
    const char *at = text;
    int64_t count = 0;
    if (!integer_read(&at, &count) || *at || count < 0)
        fail("--%s: '%s' is not a count, such as 10", name, text);
    return (uint64_t)count;
}

double parse_tolerance(const char *name, const char *text) {
    char *end = NULL;
    double tolerance = strtod(text, &end);
    if (*end || !isfinite(tolerance) || tolerance < 0)
        fail("--%s: '%s' is not a tolerance, such as 1e-6", name, text);
    return tolerance;
}

int64_t parse_duration_ns(const char *name, const char *text) {
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1},  {"us", 1e3}, {"\xc2\xb5s", 1e3}, {"ms", 1e6},
                 {"s", 1e9}, {"m", 6e10}, {"min", 6e10},      {"h", 36e11}};
    char *unit = NULL;
    long double number = strtold(text, &unit);
    if (unit > text && !*unit && number == 0) return 0;
    for (size_t i = 0; unit > text && i < sizeof units / sizeof *units; ++i)
        if (strcmp(unit + (*unit == ' '), units[i].name) == 0 && number >= 0 &&
            number * units[i].ns < 9e18)
            return llroundl(number * units[i].ns);
    fail("--%s: '%s' is not a time with a unit, such as 1520ns, 20ms or 30s", name, text);
}

warplog_range parse_range(const char *name, const char *text) {
    warplog_range range = {.set = text != NULL};
    if (text && !range_read(text, &range.first, &range.last))
        fail("--%s: '%s' is not a number or a rising range, such as 7, 0-3 or 100-", name, text);
    return range;
}

size_t parse_choice(const char *name, const char *text, const char *const *choices) {
    for (size_t i = 0; choices[i]; ++i)
        if (strcasecmp(choices[i], text) == 0) return i;
    warplog_text all = {0};
    for (size_t i = 0; choices[i]; ++i)
        put_format(&all, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    fail("--%s: '%s' is not %s", name, text, take_text(&all));
}

int64_t parse_hang_ns(const char *text) {
    if (!text) return 0;
    warplog_text time = {0};
    put_format(&time, text[strspn(text, "0123456789.")] ? "%s" : "%ss", text);
    int64_t hang_ns = parse_duration_ns("hang-after", warplog_text_terminate(&time));
    text_free(&time);
    if (!hang_ns) fail("--hang-after: the time must be above 0");
    return hang_ns;
}
