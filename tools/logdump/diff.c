#include "alignment.h"
#include "difference.h"
#include "lines.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DIFFERENCES_PRINTED = 5, DIFFERENCES_IN_JSON = 100 };

// All differences of one kind at one site or call. The texts describe the first.
typedef struct difference {
    difference_kind kind;
    uint64_t count;
    bool by_occurrence; // the two records were paired by counting
    int run;            // that has the record at `when`
    moment when;
    int64_t near_ns;
    warplog_text message, members, origin;
} difference;

typedef struct contest {
    side sides[2];
    tolerance within;
    printer records[2];
    map differences;
    warplog_text gaps;
    uint64_t compared, unpaired;
    size_t places; // with differences that count
    bool has_gaps[2];
} contest;

static bool read_operation(const contest *c, int run, const warplog_record *record, operation *op) {
    const operation_layout *layout = c->sides[run].layouts[record->batch->site_index];
    if (layout) operation_read(layout, record, op);
    return layout;
}

// A line that only one run has may just have moved.
static bool took_other_branch(const contest *c, const warplog_batch *a, const warplog_batch *b) {
    const aligned_site *own = &c->sides[0].sites[a->site_index],
                       *other = &c->sides[1].sites[b->site_index];
    return a->site->line != b->site->line && !own->key_fields &&
           (own->is_in_other_run || other->is_in_other_run);
}

static bool have_same_bytes(warplog_value a, warplog_value b, uint32_t rows) {
    size_t step = warplog_field_step_bytes(a.field);
    return a.count == b.count && a.true_count == b.true_count &&
           step == warplog_field_step_bytes(b.field) &&
           a.field->type->kind == b.field->type->kind &&
           (!a.count || !memcmp(a.data, b.data, rows * a.count * step));
}

static difference_kind compare(const contest *c, const warplog_record *a, const warplog_record *b,
                               const account *told) {
    operation first, second;
    if (read_operation(c, 0, a, &first) && read_operation(c, 1, b, &second))
        return compare_operations(&first, &second, c->within, told);
    if (took_other_branch(c, a->batch, b->batch)) {
        if (told)
            put_format(told->message, ": the second run is at %s:%u",
                       base_name(b->batch->site->file), b->batch->site->line);
        return DIFFERENT_SITE;
    }
    for (uint32_t i = 0; i < a->batch->site->field_count; ++i) {
        if (c->sides[0].sites[a->batch->site_index].ignored >> i & 1) continue;
        warplog_value x = warplog_record_value(a, i), y = warplog_record_value(b, i);
        if (!have_same_bytes(x, y, 1) && values_differ(x, y, c->within, told))
            return DIFFERENT_VALUE;
    }
    return DIFFERENT_NOT;
}

// Counts a difference, and gives it back with its texts begun if it is the first of its place.
static difference *count_difference(contest *c, difference_kind kind, int run,
                                    const warplog_record *at, int64_t near_ns) {
    operation op;
    bool is_operation = read_operation(c, run, at, &op);
    uint64_t key[] = {kind, (uint64_t)run,
                      is_operation ? hash_bytes(&op.call, sizeof op.call) : at->batch->site_index};
    difference *found = map_get(&c->differences, key, sizeof key);
    if (found->count++ && compare_moments(found->when, moment_of(at)) <= 0) return NULL;
    found->by_occurrence = !is_operation && kind != DIFFERENT_PRESENCE;
    found->kind = kind, found->run = run, found->when = moment_of(at), found->near_ns = near_ns;
    found->message.length = found->members.length = found->origin.length = 0;
    put_origin(&found->origin, c->sides[run].log.reader, at);
    put_key(&found->members, "record");
    put_record_line(&found->members, &c->records[run], at);
    if (is_operation) {
        put_operation(&found->message, &op);
        put_operation_members(&found->members, &op);
        return found;
    }
    const warplog_site *site = at->batch->site;
    put_format(&found->message, "event %s at %s:%u", site->event, base_name(site->file),
               site->line);
    put_string_member(&found->members, "event", site->event);
    put_string_member(&found->members, "file", site->file);
    put_integer_member(&found->members, "line", site->line);
    return found;
}

static bool are_plainly_equal(const contest *c, const warplog_group *a, const warplog_group *b) {
    if (c->sides[0].layouts[a->batch->site_index] || took_other_branch(c, a->batch, b->batch))
        return false;
    for (uint32_t i = 0; i < a->batch->site->field_count; ++i) {
        const warplog_column *x = &a->batch->columns[i], *y = &b->batch->columns[i];
        if (x->starts || y->starts ||
            !have_same_bytes(warplog_column_value(x, a->first_row),
                             warplog_column_value(y, b->first_row), a->rows))
            return false;
    }
    return true;
}

static void compare_groups(void *context, const warplog_group *first, const warplog_group *second) {
    contest *c = context;
    c->compared += first->rows;
    if (are_plainly_equal(c, first, second)) return;
    warplog_record b = first_record(second);
    EACH_RECORD (a, first) {
        difference_kind kind = compare(c, &a, &b, NULL);
        difference *found = kind ? count_difference(c, kind, 0, &a, first->time_ns) : NULL;
        if (found) compare(c, &a, &b, &(account){&found->message, &found->members});
        b.row += 1;
    }
}

// What the other log may have lost is no difference.
static void leave_unpaired(void *context, int run, const warplog_group *alone, int64_t near_ns) {
    contest *c = context;
    if (c->has_gaps[!run]) {
        c->unpaired += alone->rows;
        return;
    }
    EACH_RECORD (record, alone) {
        difference *found = count_difference(c, DIFFERENT_PRESENCE, run, &record, near_ns);
        if (!found) continue;
        put_format(&found->message, ": only the %s run has it", run ? "second" : "first");
        put_string_member(&found->members, "only_in", run ? "b" : "a");
    }
}

static bool has_gaps(const side *run) {
    warplog_text unused = {0};
    size_t count = put_gaps(&unused, run->log.reader, "", true);
    free(unused.data);
    return count || !warplog_reader_is_whole(run->log.reader);
}

// The run with fewer records waiting is behind, and goes next.
static void pair_all(contest *c) {
    pairing p = {.context = c, .pair = compare_groups, .leave = leave_unpaired};
    pairing_start(&p);
    while (!p.has_ended[0] || !p.has_ended[1]) {
        int run = p.has_ended[0] || (!p.has_ended[1] && p.waiting[1] < p.waiting[0]);
        advance_side(&c->sides[run], run, &p);
        if (!p.has_ended[run]) continue;
        source_close_cursor(c->sides[run].cursor);
        c->has_gaps[run] = has_gaps(&c->sides[run]);
    }
    pairing_finish(&p);
}

static const warplog_file *crashed_file(const side *run) {
    EACH_FILE (file, run->log.reader) {
        if (file->crashed) return file;
    }
    return NULL;
}

static void compare_endings(contest *c) {
    for (int run = 0; run < 2; ++run) {
        const warplog_file *crashed = crashed_file(&c->sides[run]);
        if (!crashed || crashed_file(&c->sides[!run]) || c->has_gaps[!run]) continue;
        difference *found = map_get(&c->differences, "", 1);
        *found =
            (difference){.kind = DIFFERENT_ENDING, .count = 1, .run = run, .near_ns = INT64_MAX};
        put_format(&found->message, "only the %s run crashed: %s", run ? "second" : "first",
                   crashed->ending);
    }
}

// An input that differs to no effect comes after all that has one.
static int compare_differences(const void *left, const void *right) {
    const difference *a = *(const difference *const *)left, *b = *(const difference *const *)right;
    ORDER_BY(a->kind == DIFFERENT_INPUT, b->kind == DIFFERENT_INPUT);
    ORDER_BY(a->near_ns, b->near_ns);
    ORDER_BY(a->run, b->run);
    return compare_moments(a->when, b->when);
}

// After records that are missing from the start or the middle of a log, a thread's later ones pair
// with the wrong twins. Their differences are then no evidence.
static void discount_misaligned(contest *c) {
    bool misaligned = false;
    for (int run = 0; run < 2; ++run) {
        warplog_totals totals = warplog_reader_totals(c->sides[run].log.reader);
        misaligned |= totals.lost || totals.let_go || totals.damaged_bytes;
    }
    difference **all = (difference **)map_values(&c->differences, compare_differences);
    for (difference **each = all; *each; ++each) {
        if (misaligned && (*each)->by_occurrence) {
            c->unpaired += (*each)->count;
            c->compared -= (*each)->count;
            (*each)->count = 0;
        }
        c->places += (*each)->count != 0;
    }
    free(all);
}

static void put_difference(warplog_text *text, difference *found, bool json) {
    static const char *const kinds[] = {"",     "operation", "output", "value",
                                        "site", "missing",   "ending", "input"};
    if (json) {
        put_comma(text), put(text, "{");
        put_string_member(text, "kind", kinds[found->kind]);
        put_string_member(text, "message", warplog_text_terminate(&found->message));
        put_integer_member(text, "count", (int64_t)found->count);
        put_text(text, &found->members);
        put(text, "}");
        return;
    }
    put_safe(text, warplog_text_terminate(&found->message));
    if (found->origin.length)
        put(text, "\n    at "), put_safe(text, warplog_text_terminate(&found->origin));
    if (found->count > 1) put_format(text, "; %" PRIu64 " times in all", found->count);
    put(text, "\n");
}

static void put_summary(warplog_text *text, const contest *c) {
    size_t count = c->places;
    put(text, count ? "\nThe runs differ at " : "No difference");
    if (count) put_count(text, count, "place");
    put(text, " in "), put_count(text, c->compared, "pair"), put(text, " of records");
    put(text, c->gaps.length ? ", but the logs are not whole.\n" : ".\n");
    if (!count && c->within.is_set)
        put(text, "With a tolerance, operands are compared only by their range, norm and NaN and "
                  "Inf counts.\n");
    if (c->unpaired)
        put(text, "Not compared: "), put_count(text, c->unpaired, "record"),
            put(text, " whose twins the other log may have missed.\n");
    put_text(text, &c->gaps);
}

static void print_differences(contest *c, bool json) {
    difference **all = (difference **)map_values(&c->differences, compare_differences);
    warplog_text text = {0};
    if (json) put(&text, "{\"differences\":[");
    for (size_t i = 0, shown = 0;
         all[i] && shown < (json ? DIFFERENCES_IN_JSON : DIFFERENCES_PRINTED); ++i) {
        if (!all[i]->count) continue;
        if (!json) put(&text, shown ? "later: " : "first: ");
        shown += 1;
        put_difference(&text, all[i], json);
    }
    if (json) {
        put_format(&text, "],\"places\":%zu,\"compared\":%" PRIu64 ",\"unpaired\":%" PRIu64,
                   c->places, c->compared, c->unpaired);
        put_lines_member(&text, "gaps", &c->gaps);
        put(&text, "}\n");
    } else {
        put_summary(&text, c);
    }
    print(&text);
    free(all);
}

static void release_difference(void *value) {
    difference *found = value;
    free(found->message.data), free(found->members.data), free(found->origin.data);
}

static void open_sides(contest *c, const arguments *given) {
    size_t half = given->file_count / 2;
    if (given->file_count % 2)
        fail("diff needs two files, or the files of one job and then as many of another");
    if (given->since || given->until)
        fail("diff takes no --since or --until, as two runs never keep the same time; use --scope "
             "or --launch");
    char *mistakes[2];
    for (size_t run = 0; run < 2; ++run) {
        source_open_files(&c->sides[run].log, given, given->files + run * half, half);
        c->records[run] = (printer){.log = &c->sides[run].log, .json = true};
        printer_prepare(&c->records[run]);
        mistakes[run] = source_mistake(&c->sides[run].log);
    }
    if (mistakes[0] && mistakes[1]) fail("%s", mistakes[0]);
    free(mistakes[0]), free(mistakes[1]);
}

static int run_diff(const arguments *given) {
    contest c = {.within = {given->rtol || given->atol,
                            given->rtol ? parse_tolerance("rtol", given->rtol) : 0,
                            given->atol ? parse_tolerance("atol", given->atol) : 0},
                 .differences = MAP_OF(difference)};
    open_sides(&c, given);
    align_sides(c.sides);
    pair_all(&c);
    if (!c.compared && !c.unpaired && !c.differences.count && has_record_filters(given))
        fail("the filters leave no record to compare");
    compare_endings(&c);
    discount_misaligned(&c);
    for (int run = 0; run < 2; ++run) put_gaps(&c.gaps, c.sides[run].log.reader, "", true);
    int status = c.places ? EXIT_FOUND : c.has_gaps[0] || c.has_gaps[1] ? EXIT_INCOMPLETE : 0;
    set_closed_pipe_status(status);
    print_differences(&c, given->json);
    for (int run = 0; run < 2; ++run) {
        finish_side(&c.sides[run]);
        source_close(&c.sides[run].log);
        printer_free(&c.records[run]);
    }
    map_clear(&c.differences, release_difference);
    free(c.gaps.data);
    return status;
}

static const option options[] = {
    OPTION("rtol", rtol, "X",
           .help = "Let floats differ by this share of the larger. Operands are then compared by "
                   "their range and norm."),
    OPTION("atol", atol, "X", .help = "Let floats differ by this much more."),
    {0}};

const verb diff_verb = {
    .name = "diff",
    .operands = "FIRST SECOND",
    .summary = "Say where two runs part",
    .description = "Pairs operations by their sequence numbers, and other records by site, launch "
                   "order, thread and occurrence, so that timing and scheduling never count. It is "
                   "exact by default, and names the first difference. For parallel jobs, give all "
                   "files of one and then all of the other. A warp's records take about 300 bytes "
                   "beside their values while they wait for their twins, and a launch 70.",
    .example = "logdump diff --rtol 1e-9 gpu.wlog cpu.wlog",
    .options = options,
    .run = run_diff};
