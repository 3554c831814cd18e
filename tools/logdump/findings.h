// What went wrong in a log, for check, report and run.
#ifndef LOGDUMP_FINDINGS_H
#define LOGDUMP_FINDINGS_H

#include "lines.h"
#include "map.h"

// One fault with all its repeats. The texts describe the earliest.
typedef struct finding {
    const char *kind;
    moment when;
    uint64_t count;
    const char *noun;         // what `count` counts
    warplog_text message;     // unescaped
    warplog_text details;     // escaped lines
    warplog_text members;     // JSON, each after a comma
    const warplog_site *site; // of an error record
    uint64_t launch;          // of an access out of bounds, as is `index`
    int64_t index;
    uint64_t sequence; // of an operation
    bool from_outside;
} finding;

typedef struct diagnosis {
    source *log;
    printer records;
    map findings;
    finding **ordered; // earliest first; it ends with NULL
    uint64_t unlisted; // operations whose findings found no room
    uint64_t record_count, operation_count;
    warplog_text gaps; // lines
    int status;
} diagnosis;

void diagnose(diagnosis *result, source *log);
void free_diagnosis(diagnosis *result);

// One sentence, with no line end.
void put_verdict(warplog_text *text, const diagnosis *result);

// Escaped lines on the filters that the log was taken with and read with.
void put_conditions(warplog_text *text, const diagnosis *result);

void print_diagnosis(const diagnosis *result);

// ---- For the passes that make findings ----

// Starts a finding's texts anew, for a record that is earlier than any before.
void restart_finding(diagnosis *result, finding *found, const char *kind,
                     const warplog_record *record);

// Adds a line from unescaped words, and empties them.
void add_detail(finding *found, warplog_text *words);

// Whether --allow-inf matches a name.
bool allows_inf(const diagnosis *result, const char *name);

// Whether a NaN that came from outside may well have come from another rank's operation, which only
// seems later by its host's clock: that rank met one after fewer operations.
bool precedes_on_other_host(const warplog_reader *reader, const finding *first, moment when,
                            uint64_t sequence);

// The first calls the second if an operation met anything that is not finite.
void find_bad_records(diagnosis *result);
void follow_operations(diagnosis *result);

#endif
