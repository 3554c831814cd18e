// Charts of ranges, as SVG.
#include "chart.h"

#include <inttypes.h>
#include <math.h>

enum { LEFT = 62, RIGHT = 10, TOP = 8, BOTTOM = 22 };

static void merge_bucket(struct bucket *into, struct bucket other) {
    into->is_bad |= other.is_bad;
    if (!other.has_range) return;
    into->least = into->has_range ? fmin(into->least, other.least) : other.least;
    into->greatest = into->has_range ? fmax(into->greatest, other.greatest) : other.greatest;
    into->has_range = true;
}

static struct bucket *bucket_of(chart *to, uint64_t step) {
    for (; step >> to->shift >= CHART_BUCKETS; to->shift += 1)
        for (size_t i = 1; i < CHART_BUCKETS; ++i) {
            merge_bucket(&to->buckets[i / 2], to->buckets[i]);
            to->buckets[i] = (struct bucket){0};
        }
    if (step > to->last_step) to->last_step = step;
    return &to->buckets[step >> to->shift];
}

void chart_add(chart *to, uint64_t step, double least, double greatest) {
    bool is_finite = isfinite(least) && isfinite(greatest);
    merge_bucket(bucket_of(to, step), (struct bucket){least, greatest, is_finite, !is_finite});
}

void chart_add_bad(chart *to, uint64_t step) {
    bucket_of(to, step)->is_bad = true;
}

typedef struct plot {
    const chart *of;
    chart_style style;
    double low, high; // on the scale of the axis
} plot;

// Halved, so that the difference of any two is finite.
static double scaled(const plot *f, double value) {
    return !f->style.logarithmic ? value / 2 : value > 0 ? log10(value) : -INFINITY;
}

static double x_of(const plot *f, double step) {
    double last = fmax((double)f->style.last_step, 1);
    return LEFT + (f->style.width - LEFT - RIGHT) * fmin(step / last, 1);
}

static double x_of_bucket(const plot *f, size_t bucket) {
    return x_of(f, ldexp((double)bucket + 0.5, f->of->shift) - 0.5);
}

static double y_of(const plot *f, double level) {
    double share = f->high > f->low ? fmax(level - f->low, 0) / (f->high - f->low) : 0.5;
    return TOP + (f->style.height - TOP - BOTTOM) * (1 - share);
}

static void fit_axis(plot *f) {
    f->low = INFINITY;
    f->high = -INFINITY;
    for (const struct bucket *b = f->of->buckets; b < f->of->buckets + CHART_BUCKETS; ++b) {
        double least = scaled(f, b->least), greatest = scaled(f, b->greatest);
        if (!b->has_range || !isfinite(greatest)) continue;
        f->low = fmin(f->low, isfinite(least) ? least : greatest);
        f->high = fmax(f->high, greatest);
    }
    if (!f->style.logarithmic) return;
    f->low = floor(f->low);
    f->high = ceil(f->high);
}

static void put_level(warplog_text *text, const plot *f, double level) {
    double y = y_of(f, level);
    put_format(text, "<path class=grid d=\"M%d %.1fH%d\"/><text x=%d y=%.1f text-anchor=end>", LEFT,
               y, f->style.width - RIGHT, LEFT - 6, y + 4);
    put_format(text, f->style.logarithmic ? "1e%.0f</text>" : "%.3g</text>",
               f->style.logarithmic ? level : 2 * level);
}

static void put_axes(warplog_text *text, const plot *f) {
    double gap = f->style.logarithmic ? ceil((f->high - f->low) / 6) : f->high - f->low;
    if (f->low <= f->high) put_level(text, f, f->high);
    if (!f->style.logarithmic && gap > 0) put_level(text, f, f->low);
    for (int i = 1; f->style.logarithmic && gap > 0 && f->high - i * gap >= f->low; ++i)
        put_level(text, f, f->high - i * gap);
    int y = f->style.height - 5;
    put_format(text,
               "<text x=%d y=%d>%" PRId64 "</text><text x=%d y=%d text-anchor=middle>%s</text>"
               "<text x=%d y=%d text-anchor=end>%" PRId64 "</text>",
               LEFT, y, f->style.first_label, (f->style.width + LEFT - RIGHT) / 2, y,
               f->style.step_name, f->style.width - RIGHT, y,
               (int64_t)((uint64_t)f->style.first_label + f->style.last_step));
}

// Out along the greatest values and, unless the axis is logarithmic, back along the least.
static void put_band(warplog_text *text, const plot *f) {
    size_t points = 0;
    for (size_t i = 0; i < (f->style.logarithmic ? CHART_BUCKETS : 2 * CHART_BUCKETS); ++i) {
        size_t at = i < CHART_BUCKETS ? i : 2 * CHART_BUCKETS - 1 - i;
        const struct bucket *b = &f->of->buckets[at];
        if (b->has_range)
            put_format(text, "%s%.1f %.1f", points++ ? " " : "<path class=band d=\"M",
                       x_of_bucket(f, at), y_of(f, scaled(f, i == at ? b->greatest : b->least)));
    }
    if (!points) return;
    put(text, points <= 2            ? "z\" style=stroke-width:5px />"
              : f->style.logarithmic ? "\" style=fill:none />"
                                     : "z\"/>");
}

void put_chart(warplog_text *text, const chart *of, chart_style style) {
    plot f = {.of = of, .style = style};
    fit_axis(&f);
    put_format(text, "<svg viewBox=\"0 0 %d %d\" role=img>", style.width, style.height);
    put_axes(text, &f);
    put_band(text, &f);
    put(text, "<path class=bad d=\"");
    for (size_t i = 0; i < CHART_BUCKETS; ++i)
        if (of->buckets[i].is_bad)
            put_format(text, "M%.1f %dv5", x_of_bucket(&f, i), style.height - BOTTOM);
    put(text, "\"/>");
    if (of->mark_step)
        put_format(text, "<path class=mark d=\"M%.1f 0V%d\"/>", x_of(&f, (double)of->mark_step),
                   style.height - BOTTOM);
    put(text, "</svg>");
}
