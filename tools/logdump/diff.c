#include "alignment.h"
#include "difference.h"
#include "lines.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DIFFERENCES_PRINTED = 5, DIFFERENCES_IN_JSON = 100 };

// A record apart from its cursor: an operation, or each value's two counts and then its bytes.
typedef struct copy {
    struct copy *next;
    moment when;
    int64_t near_ns; // the first run's time, by which differences are ordered
    uint32_t site, bytes;
    uint64_t data[];
} copy;

// The records of one key and one run whose twins have not come yet.
typedef struct queue {
    copy *head, *tail;
    int run;
} queue;

// All differences of one kind at one site or call. The texts describe the first.
typedef struct difference {
    difference_kind kind;
    uint64_t count;
    int run; // that has the record at `when`
    moment when;
    int64_t near_ns;
    warplog_text message, members;
} difference;

typedef struct contest {
    side sides[2];
    tolerance within;
    map queues, differences;
    warplog_text at_hand[2], gaps;
    uint64_t waiting[2], compared, unpaired;
    bool has_gaps[2];
    int64_t paired_ns; // in the first run, of the latest pair
} contest;

static const warplog_site *site_of(const contest *c, int run, const copy *of) {
    return warplog_reader_site(c->sides[run].log.reader, of->site)->site;
}

static bool is_operation(const contest *c, int run, const copy *of) {
    return c->sides[run].layouts[of->site] != NULL;
}

// The copy lasts until the run's next.
static copy *copy_record(contest *c, int run) {
    const warplog_record *record = &c->sides[run].record;
    const warplog_batch *batch = record->batch;
    const operation_layout *layout = c->sides[run].layouts[batch->site_index];
    warplog_text *text = &c->at_hand[run];
    text->length = 0;
    char *out = room_for(text, sizeof(copy) + sizeof(operation)) + sizeof(copy);
    if (layout) operation_read(layout, record, (operation *)out);
    written_to(text, layout ? out + sizeof(operation) : out);
    for (uint32_t i = 0; !layout && i < batch->site->field_count; ++i) {
        warplog_value value = warplog_record_value(record, i);
        size_t bytes = value.count * batch->columns[i].step_bytes, words = (bytes + 7) / 8;
        uint64_t *stored = (uint64_t *)room_for(text, 8 * (words + 2));
        stored[words + 1] = 0;
        stored[0] = value.count, stored[1] = value.true_count;
        if (bytes) memcpy(stored + 2, value.data, bytes);
        text->length += 8 * (words + 2);
    }
    copy *made = (copy *)text->data;
    *made = (copy){NULL, moment_of(record), run ? c->paired_ns : record->group->time_ns,
                   batch->site_index, (uint32_t)text->length};
    return made;
}

static warplog_value next_value(const warplog_field *field, const uint64_t **stored) {
    warplog_value value = {field, *stored + 2, (*stored)[0], (*stored)[1]};
    *stored += 2 + (value.count * warplog_field_step_bytes(field) + 7) / 8;
    return value;
}

static difference_kind compare(const contest *c, const copy *a, const copy *b,
                               const account *told) {
    if (is_operation(c, 0, a))
        return compare_operations((const operation *)a->data, (const operation *)b->data, c->within,
                                  told);
    const warplog_site *first = site_of(c, 0, a), *second = site_of(c, 1, b);
    const aligned_site *own = &c->sides[0].sites[a->site], *other = &c->sides[1].sites[b->site];
    // A line that only one run has may just have moved.
    if (first->line != second->line && !own->key_fields &&
        (own->is_in_other_run || other->is_in_other_run)) {
        if (told)
            put_format(told->message, ": the second run is at %s:%u", base_name(second->file),
                       second->line);
        return DIFFERENT_SITE;
    }
    if (a->bytes == b->bytes && memcmp(a->data, b->data, a->bytes - sizeof *a) == 0)
        return DIFFERENT_NOT;
    const uint64_t *left = a->data, *right = b->data;
    for (uint32_t i = 0; i < first->field_count; ++i) {
        warplog_value x = next_value(&first->fields[i], &left),
                      y = next_value(&second->fields[i], &right);
        if (!(own->ignored >> i & 1) && values_differ(x, y, c->within, told))
            return DIFFERENT_VALUE;
    }
    return DIFFERENT_NOT;
}

// Counts a difference, and gives it back with its texts begun if it is the first of its place.
static difference *count_difference(contest *c, difference_kind kind, int run, const copy *at) {
    const operation *op = is_operation(c, run, at) ? (const operation *)at->data : NULL;
    uint64_t key[] = {kind, (uint64_t)run, op ? hash_bytes(&op->call, sizeof op->call) : at->site};
    difference *found = map_get(&c->differences, key, sizeof key);
    if (found->count++ && compare_moments(found->when, at->when) <= 0) return NULL;
    found->kind = kind, found->run = run, found->when = at->when, found->near_ns = at->near_ns;
    found->message.length = found->members.length = 0;
    if (op) {
        put_operation(&found->message, op);
        put_operation_members(&found->members, op);
        return found;
    }
    const warplog_site *site = site_of(c, run, at);
    put_format(&found->message, "event %s at %s:%u", site->event, base_name(site->file),
               site->line);
    put_string_member(&found->members, "event", site->event);
    put_string_member(&found->members, "file", site->file);
    put_integer_member(&found->members, "line", site->line);
    return found;
}

static void pair(contest *c, const copy *a, const copy *b) {
    c->compared += 1;
    c->paired_ns = a->when.time_ns;
    difference_kind kind = compare(c, a, b, NULL);
    difference *found = kind ? count_difference(c, kind, 0, a) : NULL;
    if (found) compare(c, a, b, &(account){&found->message, &found->members});
}

// What the other log may have lost is no difference.
static void leave_unpaired(contest *c, int run, const copy *alone) {
    c->unpaired += c->has_gaps[!run];
    difference *found =
        c->has_gaps[!run] ? NULL : count_difference(c, DIFFERENT_PRESENCE, run, alone);
    if (!found) return;
    put_format(&found->message, ": only the %s run has it", run ? "second" : "first");
    put_string_member(&found->members, "only_in", run ? "b" : "a");
}

static void dequeue(contest *c, queue *line) {
    copy *first = line->head;
    c->waiting[line->run] -= 1;
    line->head = first->next;
    free(first);
    if (!line->head) map_remove(&c->queues, line);
}

static void take_record(contest *c, int run) {
    side *own = &c->sides[run];
    copy *made = copy_record(c, run);
    queue *line = map_find(&c->queues, &own->key, sizeof own->key);
    if (line && line->run != run) {
        pair(c, run ? line->head : made, run ? made : line->head);
        dequeue(c, line);
    } else if (!c->sides[!run].record.group) {
        leave_unpaired(c, run, made);
    } else {
        if (!line) line = map_get(&c->queues, &own->key, sizeof own->key);
        made = memcpy(allocate(1, made->bytes), made, made->bytes);
        line->tail = *(line->head ? &line->tail->next : &line->head) = made;
        line->run = run;
        c->waiting[run] += 1;
    }
    advance_side(own);
}

static bool has_gaps(const side *run) {
    warplog_text unused = {0};
    size_t count = put_gaps(&unused, run->log.reader, "", true);
    free(unused.data);
    return count || !warplog_reader_is_whole(run->log.reader);
}

// The run with fewer records waiting is behind, and goes next.
static void pair_all(contest *c) {
    side *a = &c->sides[0], *b = &c->sides[1];
    while (a->record.group && b->record.group) {
        if (memcmp(&a->key, &b->key, sizeof a->key) != 0 ||
            (c->queues.count && map_find(&c->queues, &a->key, sizeof a->key))) {
            take_record(c, c->waiting[1] < c->waiting[0]);
            continue;
        }
        pair(c, copy_record(c, 0), copy_record(c, 1));
        advance_side(a), advance_side(b);
    }
    int longer = b->record.group != NULL;
    c->has_gaps[!longer] = has_gaps(&c->sides[!longer]);
    while (c->sides[longer].record.group) take_record(c, longer);
    c->has_gaps[longer] = has_gaps(&c->sides[longer]);
    void **queues = map_values(&c->queues, NULL);
    for (void **each = queues; *each; ++each)
        for (bool more = true; more;) {
            queue *line = *each;
            more = line->head->next;
            leave_unpaired(c, line->run, line->head);
            dequeue(c, line);
        }
    free(queues);
    source_close_cursor(a->cursor), source_close_cursor(b->cursor);
}

static const warplog_file *crashed_file(const side *run) {
    EACH_FILE(file, run->log.reader) {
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

static void put_difference(warplog_text *text, contest *c, const printer *lines,
                           difference *found) {
    static const char *const kinds[] = {"",     "operation", "output", "value",
                                        "site", "missing",   "ending", "input"};
    source *log = &c->sides[found->run].log;
    warplog_record record = {0};
    warplog_cursor *cursor =
        found->kind == DIFFERENT_ENDING ? NULL : seek_record(log, found->when, &record);
    if (lines->json) {
        put_comma(text), put(text, "{");
        put_string_member(text, "kind", kinds[found->kind]);
        put_string_member(text, "message", warplog_text_terminate(&found->message));
        put_integer_member(text, "count", (int64_t)found->count);
        put_text(text, &found->members);
        if (record.group)
            put_key(text, "record"), put_record_line(text, &lines[found->run], &record);
        put(text, "}");
    } else {
        warplog_text words = {0};
        put_safe(text, warplog_text_terminate(&found->message));
        if (record.group)
            put(&words, "at "), put_origin(&words, log->reader, &record), put(text, "\n    ");
        if (found->count > 1) put_format(&words, "; %" PRIu64 " times in all", found->count);
        put_safe(text, warplog_text_terminate(&words));
        put(text, "\n");
        free(words.data);
    }
    if (cursor) source_close_cursor(cursor);
}

static void put_summary(warplog_text *text, const contest *c) {
    size_t count = c->differences.count;
    put(text, count ? "\nThe runs differ at " : "No difference");
    if (count) put_count(text, count, "place");
    put(text, " in "), put_count(text, c->compared, "pair"), put(text, " of records");
    put(text, !c->gaps.length ? ".\n"
              : count         ? ", though a gap in a log can misalign a thread's records.\n"
                              : ", but the logs are not whole.\n");
    if (c->unpaired)
        put(text, "Not compared: "), put_count(text, c->unpaired, "record"),
            put(text, " that the other log may have missed.\n");
    put_text(text, &c->gaps);
}

static void print_differences(contest *c, bool json) {
    difference **all = (difference **)map_values(&c->differences, compare_differences);
    printer lines[2] = {{.log = &c->sides[0].log, .json = json},
                        {.log = &c->sides[1].log, .json = json}};
    printer_prepare(&lines[0]), printer_prepare(&lines[1]);
    warplog_text text = {0};
    if (json) put(&text, "{\"differences\":[");
    for (size_t i = 0; all[i] && i < (json ? DIFFERENCES_IN_JSON : DIFFERENCES_PRINTED); ++i) {
        if (!json) put(&text, i ? "later: " : "first: ");
        put_difference(&text, c, lines, all[i]);
    }
    if (json) {
        put_format(&text, "],\"places\":%zu,\"compared\":%" PRIu64 ",\"unpaired\":%" PRIu64,
                   c->differences.count, c->compared, c->unpaired);
        put_lines_member(&text, "gaps", &c->gaps);
        put(&text, "}\n");
    } else {
        put_summary(&text, c);
    }
    print(&text);
    printer_free(&lines[0]), printer_free(&lines[1]);
    free(all);
}

static void release_difference(void *value) {
    free(((difference *)value)->message.data), free(((difference *)value)->members.data);
}

static void open_sides(contest *c, const arguments *given) {
    size_t half = given->file_count / 2;
    if (given->file_count % 2)
        fail("diff needs two files, or the files of one job and then as many of another");
    char *mistakes[2];
    for (size_t run = 0; run < 2; ++run) {
        source_open_files(&c->sides[run].log, given, given->files + run * half, half);
        mistakes[run] = source_mistake(&c->sides[run].log);
    }
    if (mistakes[0] && mistakes[1]) fail("%s", mistakes[0]);
    free(mistakes[0]), free(mistakes[1]);
}

static int run_diff(const arguments *given) {
    contest c = {.within = {given->rtol || given->atol,
                            given->rtol ? parse_tolerance("rtol", given->rtol) : 0,
                            given->atol ? parse_tolerance("atol", given->atol) : 0},
                 .queues = MAP_OF(queue),
                 .differences = MAP_OF(difference),
                 .paired_ns = INT64_MIN};
    open_sides(&c, given);
    align_sides(c.sides);
    pair_all(&c);
    compare_endings(&c);
    for (int run = 0; run < 2; ++run) put_gaps(&c.gaps, c.sides[run].log.reader, "", true);
    int status = c.differences.count              ? EXIT_FOUND
                 : c.has_gaps[0] || c.has_gaps[1] ? EXIT_INCOMPLETE
                                                  : 0;
    set_closed_pipe_status(status);
    print_differences(&c, given->json);
    for (int run = 0; run < 2; ++run) {
        finish_side(&c.sides[run]);
        source_close(&c.sides[run].log);
        free(c.at_hand[run].data);
    }
    map_clear(&c.queues, NULL), map_clear(&c.differences, release_difference);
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
    .description =
        "Pairs operations by their sequence numbers, and other records by site, launch "
        "order, thread and occurrence, so that timing and scheduling never count. It is "
        "exact by default, and names the first difference. For parallel jobs, give all "
        "files of one and then all of the other. A record takes about 200 bytes while it "
        "waits for its twin, and a launch 70.",
    .example = "logdump diff --rtol 1e-9 gpu.wlog cpu.wlog",
    .options = options,
    .run = run_diff};
