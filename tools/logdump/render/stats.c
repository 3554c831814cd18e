// What stats prints, as text and JSON.
#include <inttypes.h>
#include <math.h>

#include "render.h"

static void put_group_key(warplog_text *text, const warplog_stats_group *of, warplog_style style) {
    if (of->key.field)
        warplog_append_value(text, of->key, style);
    else
        put(text, style == WARPLOG_STYLE_JSON ? "null" : "(none)");
}

static void put_field_json(warplog_text *text, const warplog_field_stats *of) {
    put_item(text, "{");
    put_member(text, "name", of->name);
    put_format(text, ",\"count\":%" PRIu64 ",\"nan\":%" PRIu64 ",\"inf\":%" PRIu64,
               of->finite + of->nan + of->inf, of->nan, of->inf);
    if (!of->finite) {
        put(text, ",\"min\":null,\"max\":null,\"mean\":null,\"histogram\":null}");
        return;
    }
    put_key(text, "min", "");
    put_number(text, of->type, of->min, WARPLOG_STYLE_JSON);
    put_key(text, "max", "");
    put_number(text, of->type, of->max, WARPLOG_STYLE_JSON);
    put_member(text, "mean", of->mean);
    put(text, ",\"histogram\":{\"edges\":[");
    for (size_t i = 0; i <= of->bin_count; ++i) {
        put_item(text, "");
        put_double(text, of->edges[i], WARPLOG_STYLE_JSON);
    }
    put(text, "],\"counts\":[");
    for (size_t i = 0; i < of->bin_count; ++i)
        put_format(text, "%s%" PRIu64, i ? "," : "", of->counts[i]);
    put(text, "]}}");
}

static void put_spans_json(warplog_text *text, const warplog_span_stats *of) {
    put_key(text, "span", "{");
    put_member(text, "count", of->count);
    put_member(text, "stretches", of->stretches);
    put_format(text, ",\"total_ns\":%.0f", of->total_ns);
    put_member(text, "median_ns", of->median_ns);
    put_member(text, "p99_ns", of->p99_ns);
    put(text, "}");
}

static void put_group_json(warplog_text *text, warplog_stats_result *result,
                           const warplog_stats_group *of) {
    put(text, "{");
    put_member(text, "event", of->event);
    if (result->by) {
        put_key(text, "group", "");
        put_group_key(text, of, WARPLOG_STYLE_JSON);
    }
    put_member(text, "count", of->records);
    if (of->spans) put_spans_json(text, of->spans);
    put_key(text, "fields", "[");
    for (size_t i = 0; i < of->field_count; ++i)
        put_field_json(text, warplog_stats_field(result, of, i));
    put(text, "]}");
}

// A bin that holds anything is at least the lowest bar.
static void put_bars(warplog_text *text, const warplog_field_stats *of) {
    uint64_t tallest = 1;
    for (size_t i = 0; i < of->bin_count; ++i)
        tallest = of->counts[i] > tallest ? of->counts[i] : tallest;
    for (size_t i = 0; i < of->bin_count; ++i)
        put_format(text, of->counts[i] ? "\xe2\x96%c" : " ",
                   0x80 + (int)ceil(8 * (double)of->counts[i] / (double)tallest));
}

static void put_field_row(warplog_text *rows, const warplog_field_stats *of) {
    put_safe_format(rows, "  %s", of->name);
    put_format(rows, "\t%" PRIu64 "\t", of->finite + of->nan + of->inf);
    if (of->finite) {
        put_number(rows, of->type, of->min, WARPLOG_STYLE_TEXT);
        put(rows, "\t");
        put_number(rows, of->type, of->max, WARPLOG_STYLE_TEXT);
    }
    put_format(rows, of->finite ? "\t%.6g" : "-\t-\t-", of->mean);
    put_format(rows, "\t%" PRIu64 "\t%" PRIu64 "%s", of->nan, of->inf, of->finite ? "\t" : "");
    put_bars(rows, of);
    put(rows, "\n");
}

static void put_duration(warplog_text *text, const char *before, double ns) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; unit + 1 < sizeof units / sizeof *units && ns >= 1000; ++unit) ns /= 1000;
    put_format(text, ns < 10000 ? "%s%.4g %s" : "%s%.0f %s", before, ns, units[unit]);
}

static void put_spans_text(warplog_text *text, const warplog_span_stats *of) {
    put(text, "  ");
    put_count(text, of->count, "span");
    if (of->stretches != of->count) put_format(text, " summing %" PRIu64, of->stretches);
    put_duration(text, ": total ", of->total_ns);
    put_duration(text, ", median ", (double)of->median_ns);
    put_duration(text, ", 99th percentile ", (double)of->p99_ns);
    put(text, "\n");
}

static void put_group_text(warplog_text *text, warplog_stats_result *result,
                           const warplog_stats_group *of) {
    warplog_text rows = {0};
    put_safe(text, of->event);
    if (result->by) {
        put_safe_format(text, ", %s ", result->by);
        put_group_key(text, of, WARPLOG_STYLE_TEXT);
    }
    put_format(text, ": %" PRIu64 " record%s\n", of->records, plural(of->records));
    if (of->spans) put_spans_text(text, of->spans);
    if (of->field_count) put(&rows, "  field\tcount\tmin\tmax\tmean\tNaN\tInf\thistogram\n");
    for (size_t i = 0; i < of->field_count; ++i)
        put_field_row(&rows, warplog_stats_field(result, of, i));
    put_table(text, &rows, "lrrrrrrl");
}

void print_stats(warplog_stats_result *result, bool json) {
    warplog_text text = {0};
    if (json) {
        put(&text, "{");
        put_member(&text, "by", result->by);
        put_key(&text, "events", "[");
    }
    for (size_t i = 0; i < result->group_count; ++i) {
        if (i) put(&text, json ? "," : "\n");
        (json ? put_group_json : put_group_text)(&text, result, result->groups[i]);
        if (text.length > 1 << 16) print(&text);
    }
    put(&text, json ? "]}\n" : result->group_count ? "" : "No records.\n");
    print(&text);
}
