// One HTML page on a checked log.
#include <inttypes.h>

#include "analysis/solver.h"
#include "analysis/trace/launches.h"
#include "base/kernel_name.h"
#include "base/list.h"
#include "base/map.h"
#include "base/traps.h"
#include "chart.h"
#include "export/results/results.h"
#include "html.h"
#include "modules.h"

// These bound the page, whatever the log.
enum {
    FINDINGS_SHOWN = 20,
    OPERANDS_SHOWN = 24,
    OPERANDS_KEPT = 2048, // and as many again that are not finite
    EVENTS_SHOWN = 100,
    FILES_SHOWN = 4,
    SOLVERS_SHOWN = 8
};

static const char page_head[] =
    "<!doctype html>\n<html lang=en><meta charset=utf-8><meta http-equiv=Content-Security-Policy "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\"><meta name=viewport "
    "content=\"width=device-width,initial-scale=1\"><title>warplog report</title>\n<style>"
    ":root{color-scheme:light dark;--ink:#1c2330;--dim:#5d6778;--line:#dde1e8;--page:#fff;"
    "--card:#f6f7f9;--data:#2563c9;--bad:#c92a2a;--good:#23803c;--doubt:#a86400}"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ef;--dim:#98a2b3;--line:#333b49;"
    "--page:#14181f;--card:#1c222c;--data:#74a7ff;--bad:#ff7b7b;--good:#62cf7f;--doubt:#f0b050}}"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page);"
    "max-width:1040px;margin:24px auto;padding:0 20px;overflow-wrap:anywhere}h1{font-size:24px;"
    "margin:0}h2{font-size:17px;margin:24px 0 8px}p{margin:2px 0}.dim,th,li{color:var(--dim)}"
    ".s0{color:var(--good)}.s1{color:var(--bad)}.s3{color:var(--doubt)}"
    "article{background:var(--card);border-left:4px solid var(--bad);padding:8px 14px;"
    "margin:10px 0}ul{margin:4px 0 0;padding-left:18px;font-size:14px}.charts{display:grid;"
    "grid-template-columns:repeat(auto-fill,minmax(300px,1fr));gap:10px}h3{font-size:15px;margin:"
    "12px 0 4px}"
    "figure{margin:0;"
    "background:var(--card);padding:6px 8px}svg{display:block;width:100%}text{font-size:11px;"
    "fill:var(--dim)}.grid{stroke:var(--line)}.band{stroke:var(--data);stroke-width:1.5;"
    "stroke-linejoin:round;stroke-linecap:round;fill:var(--data);fill-opacity:.2}"
    ".bad{stroke:var(--bad);stroke-width:3}.mark{stroke:var(--bad);stroke-width:1.5;"
    "stroke-dasharray:4 3}table{border-collapse:collapse;width:100%;font-size:14px}"
    "td,th{text-align:left;padding:3px 14px 3px 0;border-bottom:1px solid var(--line)}"
    "td:first-child,th:first-child{text-align:right;white-space:nowrap;width:1%}"
    "</style>\n";

typedef struct operand_history {
    chart range;
    const char *name;
    uint64_t first_step, bad_step; // 0 for none
    uint64_t sightings;
    bool is_suspect; // it took part in the first bad operation
} operand_history;

typedef struct solver_history {
    chart residual;
    const warplog_site *site; // one of those that log its iterations
} solver_history;

typedef struct history {
    const operation_layout **layouts;
    const warplog_check_result *result;
    uint32_t file; // one rank is drawn: that of the first finding
    map operands;
    uint64_t steps, mark_step, unkept;
    map solvers; // by their event
    bool has_more_solvers;
    map launches; // their counts, by their kernel and stream as a row of text
    module_ranges modules;
} history;

// ---- Gathering ----

static void plan_history(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    plan_operations(context, site, plan);
    plan->wanted |= site_is_solver_iteration(site->site) || site_has_summary(site->site);
}

static void see_launch(history *h, const warplog_record *record) {
    warplog_text key = {0};
    bool is_copy = site_is_tracers(record->batch->site, "copy");
    put_form(&key, is_copy ? "{stream}\ncopy from the {from} to the {to}" : "{stream}\n{name}",
             record);
    uint64_t *count = key.failed ? NULL : map_get(&h->launches, key.data, key.length);
    if (source_needs(h->result->source, count)) *count += 1;
    text_free(&key);
}

static void see_iteration(history *h, const warplog_record *record) {
    const warplog_site *site = record->batch->site;
    size_t length = strlen(site->event);
    if (!map_find(&h->solvers, site->event, length) && h->solvers.count >= SOLVERS_SHOWN) {
        h->has_more_solvers = true;
        return;
    }
    solver_history *own =
        source_needs(h->result->source, map_get(&h->solvers, site->event, length));
    if (!own) return;
    double residual = field_real(record, "residual");
    own->site = site;
    chart_add(&own->residual, own->residual.last_step + 1, residual, residual);
}

static void see_operand(history *h, const warplog_operation *op, const warplog_operand *seen) {
    char name[KERNEL_NAME_BYTES + WARPLOG_NAME_BYTES + sizeof ", "];
    bool is_traced = op->flags & WARPLOG_OPERATION_TRACED;
    if (strcmp(seen->name, "constant") == 0 ||
        (is_traced && (!operand_is_floating(seen) || operand_is_unchanged(seen) ||
                       op->flags & WARPLOG_OPERATION_BEFORE ||
                       (operand_is_beyond(seen) && h->steps != h->mark_step))))
        return;
    snprintf(name, sizeof name, "%s%s%s", is_traced ? op->name : "", is_traced ? ", " : "",
             seen->name);
    size_t length = strlen(name);
    bool matters = operand_is_bad(seen) || h->steps == h->mark_step;
    if (!map_find(&h->operands, name, length) && h->operands.count >= (size_t)OPERANDS_KEPT
                                                                          << matters) {
        h->unkept += 1;
        return;
    }
    operand_history *own = source_needs(h->result->source, map_get(&h->operands, name, length));
    if (!own) return;
    own->name = map_key(&h->operands, own, NULL);
    if (!own->sightings++) own->first_step = h->steps;
    own->is_suspect |= h->steps == h->mark_step;
    if (seen->nan_count + seen->inf_count < operand_elements(seen))
        chart_add(&own->range, h->steps, seen->min, seen->max);
    if ((!seen->nan_count || list_matches(h->result->allow_nan, seen->name)) &&
        (!seen->inf_count || list_matches(h->result->allow_inf, seen->name)))
        return;
    chart_add_bad(&own->range, h->steps);
    if (!own->bad_step) own->bad_step = h->steps;
}

static void gather_history(history *h, arena *scratch) {
    warplog_source *log = h->result->source;
    const warplog_finding *first = NULL;
    for (size_t i = h->result->finding_count; i--;)
        if (h->result->findings[i]->operation) first = h->result->findings[i];
    h->file = first                      ? first->log->index
              : h->result->finding_count ? h->result->findings[0]->log->index
                                         : UINT32_MAX;
    log->query.with_scopes = true;
    warplog_cursor *cursor = source_cursor(log, plan_history, h);
    for (warplog_record record; source_next(log, cursor, &record); arena_reuse(scratch)) {
        const operation_layout *layout = h->layouts[record.batch->site_index];
        if (h->file == UINT32_MAX) h->file = record.batch->file->index;
        if (record.batch->file->index != h->file) continue;
        if (!layout) {
            (site_has_summary(record.batch->site) ? see_launch : see_iteration)(h, &record);
            continue;
        }
        const operation *op = source_needs(log, operation_read(layout, &record, scratch));
        if (!op) break;
        bool is_first_bad = first && !compare_orders(order_of(&record), order_of(first->record));
        if (is_operator(&op->shown)) {
            source_has(log, modules_add(&h->modules, &op->shown, record.group, is_first_bad));
            continue;
        }
        h->steps += 1;
        if (is_first_bad) h->mark_step = h->steps;
        for (size_t i = op->shown.operand_count; i--;)
            see_operand(h, &op->shown, op->shown.operands[i]);
    }
    source_close_cursor(log, cursor);
}

// ---- The page ----

static void put_heading(warplog_text *text, const warplog_check_result *result) {
    const warplog_reader *reader = result->source->reader;
    put_format(text, "<h1 class=s%d>", result->verdict);
    put_verdict(text, result);
    put(text, "</h1><p class=dim>");
    EACH_FILE (file, reader) {
        if (file->index < FILES_SHOWN)
            put_html_between(text, file->index ? ", " : "", base_name(file->path), "");
    }
    size_t files = warplog_reader_file_count(reader);
    if (files > FILES_SHOWN) put_format(text, " and %zu more", files - FILES_SHOWN);
    put_format(text, " &middot; %s", warplog_state_name(warplog_reader_state(reader)));
    const char *command = warplog_file_value(warplog_reader_file(reader, 0), "command");
    if (command) put_html_between(text, " &middot; <code>", command, "</code>");
    put(text, "\n");
}

static void put_findings(warplog_text *text, const warplog_check_result *result) {
    for (size_t i = 0; i < result->finding_count && i < FINDINGS_SHOWN; ++i) {
        const warplog_finding *found = result->findings[i];
        warplog_text words = {0};
        warplog_append_finding(&words, result, found);
        put_format(text, "<article><b class=s1>%s</b> ", finding_kind_name(found));
        put_html_between(text, "<b>", warplog_text_terminate(&words), "</b><ul>");
        words.length = 0;
        put_finding_details(&words, "", result, found);
        put_html_lines(text, "<li>", &words);
        put(text, "</ul></article>\n");
    }
    if (result->finding_count > FINDINGS_SHOWN)
        put_format(text,
                   "<p class=dim>And %zu more, which <code>logdump check --json</code> lists.\n",
                   result->finding_count - FINDINGS_SHOWN);
}

static int compare_operands(const void *left, const void *right) {
    const operand_history *a = left, *b = right;
    ORDER_BY(b->is_suspect, a->is_suspect);
    ORDER_BY(a->bad_step - 1, b->bad_step - 1);
    ORDER_BY(b->sightings, a->sightings);
    ORDER_BY(a->first_step, b->first_step);
    return strcmp(a->name, b->name);
}

static void put_chart_heading(warplog_text *text, const history *h, const char *title) {
    const warplog_reader *reader = h->result->source->reader;
    put_format(text, "<h2>%s", title);
    if (warplog_reader_file_count(reader) > 1)
        put_format(text, ", in rank %u", warplog_reader_file(reader, h->file)->rank);
    put(text, "</h2>");
}

static void put_residuals(warplog_text *text, const history *h) {
    put_chart_heading(text, h, "Residual");
    for (size_t i = 0; i < h->solvers.count; ++i) {
        const solver_history *each = h->solvers.values[i];
        warplog_text name = {0};
        put_solver_name(&name, each->site);
        put_html_between(text, "<figure><figcaption><b>", warplog_text_terminate(&name),
                         "</b></figcaption>");
        text->failed |= !text_free(&name);
        put_chart(text, &each->residual,
                  (chart_style){1000, 190, true, each->residual.last_step,
                                "iterations, one solve after another", 0});
        put(text, "</figure>\n");
    }
    if (h->has_more_solvers) put(text, "<p class=dim>And more solvers.\n");
}

static void put_operands(warplog_text *text, history *h) {
    map_sort(&h->operands, compare_operands);
    put_chart_heading(text, h, "Operands");
    put(text, "<p class=dim>From the least to the greatest finite element.");
    if (h->mark_step)
        put(text, " The dashed line is the first bad operation; red ticks mark NaN or Inf.");
    put(text, "</p><div class=charts>\n");
    for (size_t i = 0; i < h->operands.count && i < OPERANDS_SHOWN; ++i) {
        operand_history *each = h->operands.values[i];
        each->range.mark_step = h->mark_step;
        put_html_between(text, "<figure><figcaption><b>", each->name, "</b>");
        if (each->bad_step) put(text, " <span class=s1>not finite</span>");
        put(text, "</figcaption>");
        put_chart(text, &each->range, (chart_style){320, 110, false, h->steps, "operations", 0});
        put(text, "</figure>\n");
    }
    put(text, "</div>");
    if (h->operands.count > OPERANDS_SHOWN)
        put_format(text, "<p class=dim>And %s%zu more operands.\n", h->unkept ? "over " : "",
                   h->operands.count - OPERANDS_SHOWN);
}

static int compare_counts(const void *left, const void *right) {
    ORDER_BY(*(const uint64_t *)right, *(const uint64_t *)left);
    ORDER_BY(map_number(left), map_number(right));
    return 0;
}

static void put_launches(warplog_text *text, history *h) {
    map_sort(&h->launches, compare_counts);
    put_chart_heading(text, h, "Launches and copies");
    put(text, "<table><tr><th>count<th>stream<th>kernel\n");
    for (size_t i = 0; i < h->launches.count && i < EVENTS_SHOWN; ++i) {
        const char *row = map_key(&h->launches, h->launches.values[i], NULL);
        size_t stream = strcspn(row, "\n");
        put_format(text, "<tr><td>%" PRIu64 "<td>", *(const uint64_t *)h->launches.values[i]);
        put_html(text, row, stream);
        put_html_between(text, "<td>", row + stream + (row[stream] != 0), "\n");
    }
    put(text, "</table>");
    if (h->launches.count > EVENTS_SHOWN)
        put_format(text, "<p class=dim>And %zu more.\n", h->launches.count - EVENTS_SHOWN);
}

static void put_events(warplog_text *text, const listed_site *const *sites) {
    put(text, "<h2>Events</h2><table><tr><th>records<th>level<th>event<th>site<th>fields\n");
    warplog_text words = {0};
    size_t count = 0;
    for (; sites[count]; ++count) {
        const warplog_listed_site *each = &sites[count]->shown;
        if (count >= EVENTS_SHOWN) continue;
        put_format(text, "<tr><td>%" PRIu64 "<td>%s", each->records,
                   warplog_level_name(each->site->level));
        put_html_between(text, "<td>", each->site->event, "<td>");
        put_html_between(text, "", base_name(each->file), "");
        put_format(text, *each->file ? ":%u<td>" : "<td>", each->line);
        words.length = 0;
        for (uint32_t j = 0; j < each->site->field_count; ++j)
            put_format(&words, "%s%s", j ? ", " : "", each->site->fields[j].name);
        put_html_between(text, "", warplog_text_terminate(&words), "\n");
    }
    put(text, "</table>");
    if (count > EVENTS_SHOWN)
        put_format(text, "<p class=dim>And %zu more sites.\n", count - EVENTS_SHOWN);
    text->failed |= !text_free(&words);
}

static void put_losses(warplog_text *text, const warplog_check_result *result) {
    warplog_text lines = {0};
    put(text, "<h2>Losses</h2>");
    if (!result->gap_count) put(text, "<p>None: no record was lost, suppressed or discarded.");
    put_gaps(&lines, result->gaps, result->gap_count, WARPLOG_FORMAT_TEXT);
    put_html_lines(text, "<p class=s3>", &lines);
    put_conditions(&lines, result);
    put_html_lines(text, "<p class=dim>", &lines);
}

warplog_status warplog_append_report(warplog_text *text, const warplog_check_result *result) {
    HOLD_TRAPS;
    warplog_source *log = result->source;
    arena memory = {.page_bytes = 1 << 16}, scratch = memory;
    source_begin(log);
    history h = {operation_layouts(log, &memory),     result,
                 .operands = MAP_OF(operand_history), .solvers = MAP_OF(solver_history),
                 .launches = MAP_OF(uint64_t),        .modules = modules_start()};
    gather_history(&h, &scratch);
    const listed_site *const *sites = source_sites(log);
    put(text, page_head);
    put_heading(text, result);
    put_findings(text, result);
    if (h.solvers.count) put_residuals(text, &h);
    if (h.modules.by_path.count) {
        put_chart_heading(text, &h, "Modules");
        put_modules(text, &h.modules);
    }
    if (h.operands.count) put_operands(text, &h);
    if (h.launches.count) put_launches(text, &h);
    if (sites) put_events(text, sites);
    put_losses(text, result);
    put(text, "\n</html>\n");
    source_has(log, !text->failed);
    map_free(&h.operands);
    map_free(&h.solvers);
    map_free(&h.launches);
    map_free(&h.modules.by_path);
    arena_free(&memory);
    arena_free(&scratch);
    return source_end(log);
}
