// What the renderings of results share.
#ifndef WARPLOG_RESULTS_RESULTS_H
#define WARPLOG_RESULTS_RESULTS_H

#include "base/json.h"
#include "export/lines.h"
#include "export/operation_text.h"
#include "query/record_text.h"

// In gaps.c. A line for each of the first gaps; or in JSON the member "gaps", which lists all.
void put_gaps(warplog_text *text, const warplog_gap *const *gaps, size_t count,
              warplog_format format);

// In finding.c. The details are escaped, a line each after `indent`.
const char *finding_kind_name(const warplog_finding *found);
void put_finding_details(warplog_text *text, const char *indent, const warplog_check_result *result,
                         const warplog_finding *found);

// The input that gave `from[number]`, or NULL past the last.
const warplog_operand *input_of(const warplog_finding *found, size_t number);

// In check.c. One sentence, with no line end; and escaped lines on what was not examined, and on
// the filters that the log was taken with and read with.
void put_verdict(warplog_text *text, const warplog_check_result *result);
void put_conditions(warplog_text *text, const warplog_check_result *result);

const char *value_word(const warplog_finding *found); // "NaN", "Inf" or "-Inf"

typedef struct detail_lines {
    warplog_text *text, words; // the second is the line so far, unescaped
    const char *indent;
} detail_lines;

// Escapes the line, and adds it unless it is empty.
void end_line(detail_lines *lines);

// In launch.c. The first writes a finding's message, if it is one of the tracer's. The last two
// write members of JSON.
bool put_traced_finding(warplog_text *text, const warplog_finding *found);
void add_launches(detail_lines *lines, const warplog_reader *reader, const warplog_finding *found);
void put_unfinished(warplog_text *text, const warplog_reader *reader, const warplog_launch *of);
void put_launch_members(warplog_text *text, const warplog_launch *of);
void put_launch_list(warplog_text *text, const char *key, const warplog_launch *const *launches,
                     size_t count);

// In finding.c. "3 NaNs and 1 -Inf"; and a line for a mention, unless there is none.
void put_bad_counts(warplog_text *text, const warplog_operand *of);
void add_mention(detail_lines *lines, const char *before, warplog_mention of, const char *after);

// Writes the index of an element along each dimension, and gives how many there are.
size_t split_index(const warplog_operand *of, int64_t index, uint64_t *along);

// In operator.c, of a finding at a PyTorch operator. The last two are also for any other finding
// that an operator met.
void add_operator(detail_lines *lines, const warplog_finding *found);
void put_operator_members(warplog_text *text, const warplog_finding *found);
void add_outcome(detail_lines *lines, const warplog_finding *found);
void put_outcome_members(warplog_text *text, const warplog_finding *found);

// In check.c. `how` may be NULL.
void put_mention_member(warplog_text *text, const char *key, warplog_mention of, const char *how);

// In solver.c, of a solver's records. These escape nothing but the last, which writes members of
// JSON.
void put_solver_name(warplog_text *text, const warplog_site *site);
void put_solver_finding(warplog_text *text, const warplog_finding *found);
void put_solver_progress(warplog_text *text, const warplog_record *record);
void put_solver_members(warplog_text *text, const warplog_record *record);
// Whose diagonal entry Jacobi cannot use, or -1.
int64_t solver_unusable_row(const warplog_record *record);

#endif
