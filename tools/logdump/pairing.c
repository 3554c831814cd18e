#include "pairing.h"

#include "stream.h"

#include <stdlib.h>

// A group apart from its cursor, as a batch of its own. The columns' data follows.
typedef struct copy {
    struct copy *next;
    int64_t near_ns;
    warplog_group group;
    warplog_batch batch;
    warplog_column columns[];
} copy;

// What one run has of a warp, or of one lane, that the other has not had yet. While any of a warp's
// lanes have queues of their own, the warp's holds nothing, and counts their records.
typedef struct queue {
    copy *head, *tail;
    uint64_t scattered;
    int run;
} queue;

static size_t padded(size_t bytes) {
    return (bytes + 7) / 8 * 8;
}

static size_t data_bytes(const warplog_column *column, const warplog_group *group) {
    const uint32_t *starts = column->starts;
    return starts ? (starts[group->first_row + group->rows] - starts[group->first_row]) *
                        column->step_bytes
                  : group->rows * warplog_field_bytes(column->field);
}

static copy *copy_group(const warplog_group *group) {
    const warplog_batch *batch = group->batch;
    size_t count = batch->site->field_count, rows = group->rows,
           bytes = sizeof(copy) + count * sizeof(warplog_column);
    for (const warplog_column *column = batch->columns; column < batch->columns + count; ++column)
        bytes += padded(data_bytes(column, group)) +
                 (column->starts ? 8 * rows + padded(4 * rows + 4) : 0);
    copy *made = allocate(1, bytes);
    made->group = *group, made->group.batch = &made->batch, made->group.first_row = 0;
    made->batch = *batch, made->batch.rows = group->rows, made->batch.group_count = 1;
    made->batch.groups = &made->group, made->batch.columns = made->columns;
    char *out = (char *)(made->columns + count);
    for (size_t i = 0; i < count; ++i) {
        const warplog_column *from = &batch->columns[i];
        made->columns[i] = (warplog_column){from->field, out, from->step_bytes, NULL, NULL};
        size_t size = data_bytes(from, group);
        if (size) memcpy(out, warplog_column_value(from, group->first_row).data, size);
        out += padded(size);
        if (!from->starts) continue;
        made->columns[i].true_counts = memcpy(out, from->true_counts + group->first_row, 8 * rows);
        uint32_t *starts = (uint32_t *)(out + 8 * rows);
        for (size_t row = 0; row <= rows; ++row)
            starts[row] = from->starts[group->first_row + row] - from->starts[group->first_row];
        made->columns[i].starts = starts;
        out += 8 * rows + padded(4 * rows + 4);
    }
    return made;
}

static copy *take_head(pairing *p, queue *line) {
    copy *first = line->head;
    line->head = first->next;
    p->waiting[line->run] -= first->group.rows;
    return first;
}

// `line` is the key's queue, or NULL; its head has the group's lanes if it is of the other run.
// It returns how many more groups wait than before.
static int meet(pairing *p, queue *line, int run, const lineage *key, const warplog_group *group,
                int64_t near_ns) {
    if (line && line->run != run) {
        copy *twin = take_head(p, line);
        if (!line->head) map_remove(&p->queues, line);
        p->paired_ns = run ? twin->group.time_ns : group->time_ns;
        p->pair(p->context, run ? &twin->group : group, run ? group : &twin->group);
        free(twin);
        return -1;
    }
    if (p->has_ended[!run]) {
        p->leave(p->context, run, group, near_ns);
        return 0;
    }
    if (!line) line = map_get(&p->queues, key, sizeof *key);
    line->tail = *(line->head ? &line->tail->next : &line->head) = copy_group(group);
    line->tail->near_ns = near_ns;
    line->run = run;
    p->waiting[run] += group->rows;
    return 1;
}

static void scatter(pairing *p, queue *warp, int run, lineage key, const warplog_group *group,
                    int64_t near_ns) {
    for (uint32_t lanes = group->lanes; lanes; lanes &= lanes - 1) {
        warplog_group one = narrow_group(group, lanes & -lanes);
        key.lane = lanes & -lanes;
        warp->scattered +=
            (uint64_t)meet(p, map_find(&p->queues, &key, sizeof key), run, &key, &one, near_ns);
    }
}

void pairing_start(pairing *p) {
    p->queues = MAP_OF(queue);
    p->paired_ns = INT64_MIN;
}

void pairing_offer(pairing *p, int run, lineage key, const warplog_group *group) {
    int64_t near_ns = run ? p->paired_ns : group->time_ns;
    queue *warp = map_find(&p->queues, &key, sizeof key);
    if (!warp ||
        (!warp->scattered && (warp->run == run || warp->head->group.lanes == group->lanes))) {
        meet(p, warp, run, &key, group, near_ns);
        return;
    }
    while (warp->head) {
        copy *waited = take_head(p, warp);
        scatter(p, warp, warp->run, key, &waited->group, waited->near_ns);
        free(waited);
    }
    scatter(p, warp, run, key, group, near_ns);
    if (!warp->scattered) map_remove(&p->queues, warp);
}

void pairing_finish(pairing *p) {
    queue **queues = (queue **)map_values(&p->queues, NULL);
    for (queue **each = queues; *each; ++each)
        while ((*each)->head) {
            copy *alone = take_head(p, *each);
            p->leave(p->context, (*each)->run, &alone->group, alone->near_ns);
            free(alone);
        }
    free(queues);
    map_clear(&p->queues, NULL);
}
