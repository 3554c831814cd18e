// Three charts for each module of a PyTorch model: its values, its gradients and its weights.
#include "modules.h"

#include <math.h>

#include "analysis/operation.h"
#include "chart.h"
#include "html.h"

// These bound the page and the memory, whatever the model.
enum { MODULES_SHOWN = 160, MODULES_KEPT = 2048 };

typedef enum module_chart { FORWARD, BACKWARD, WEIGHTS, CHARTS } module_chart;

typedef struct module_history {
    chart charts[CHARTS];
    bool has[CHARTS];
    bool is_suspect; // it ran the first bad operator
    bool is_shown;
    double greatest; // magnitude
    size_t place;    // from 1, in the order of their first operators
} module_history;

module_ranges modules_start(void) {
    return (module_ranges){.by_path = MAP_OF(module_history)};
}

static bool find_step(const warplog_group *group, int64_t *step) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    for (size_t i = warplog_group_scopes(group, scopes); i--;) {
        *step = scopes[i]->number;
        if (strcmp(scopes[i]->name, "step") == 0) return true;
    }
    return false;
}

// A weight is named by its module's path, a dot and its own name.
static bool add_output(module_ranges *to, const warplog_operation *op, const warplog_operand *made,
                       uint64_t step, bool is_first_bad) {
    bool is_weight = op->flags & WARPLOG_OPERATION_OPTIMIZER;
    if (is_weight && !(made->traits & WARPLOG_TRAIT_WEIGHT)) return true;
    const char *path = is_weight ? made->name : op->module, *dot = strrchr(path, '.');
    size_t length = is_weight && dot ? (size_t)(dot - path) : strlen(path);
    bool is_suspect = is_first_bad && operand_is_bad(made);
    if (!is_suspect && to->by_path.count >= MODULES_KEPT && !map_find(&to->by_path, path, length))
        return to->has_more = true;
    module_history *own = map_get(&to->by_path, path, length);
    if (!own) return false;
    if (!own->place) own->place = to->by_path.count;
    module_chart which = is_weight                                ? WEIGHTS
                         : op->flags & WARPLOG_OPERATION_BACKWARD ? BACKWARD
                                                                  : FORWARD;
    own->has[which] = true;
    own->is_suspect |= is_suspect;
    if (made->nan_count + made->inf_count < operand_elements(made)) {
        chart_add(&own->charts[which], step, made->min, made->max);
        own->greatest = fmax(own->greatest, fmax(-made->min, made->max));
    }
    // What comes before the first finding, and -Inf alone, are a scaler's search and masks.
    if (is_suspect ||
        (to->has_mark && (made->nan_count || made->inf_count > made->negative_inf_count)))
        chart_add_bad(&own->charts[which], step);
    return true;
}

bool modules_add(module_ranges *to, const warplog_operation *op, const warplog_group *group,
                 bool is_first_bad) {
    int64_t number;
    if (!find_step(group, &number)) return true;
    if (!to->by_path.count) to->first_step = number;
    if (number < to->first_step) return true;
    uint64_t step = (uint64_t)number - (uint64_t)to->first_step;
    if (step > to->last_step) to->last_step = step;
    if (is_first_bad) to->mark_step = step;
    to->has_mark |= is_first_bad;
    bool has_room = true;
    EACH_OPERAND_OF (each, op) {
        if (operand_is_output(each) && operand_is_floating(each) && !operand_is_unseen(each) &&
            !(each->traits & WARPLOG_TRAIT_UNSET && each != op->operands[0]))
            has_room &= add_output(to, op, each, step, is_first_bad);
    }
    return has_room;
}

static int compare_needs(const void *left, const void *right) {
    const module_history *a = left, *b = right;
    ORDER_BY(b->is_suspect, a->is_suspect);
    ORDER_BY(b->greatest, a->greatest);
    ORDER_BY(a->place, b->place);
    return 0;
}

static int compare_places(const void *left, const void *right) {
    const module_history *a = left, *b = right;
    ORDER_BY(b->is_suspect, a->is_suspect);
    ORDER_BY(a->place, b->place);
    return 0;
}

static void put_module(warplog_text *text, const module_ranges *all, module_history *of) {
    static const char *const titles[] = {"forward", "backward", "weights"};
    size_t length;
    const char *path = map_key(&all->by_path, of, &length);
    put(text, length ? "<h3>" : "<h3 class=dim>outside any module");
    put_html(text, path, length);
    put(text, of->is_suspect ? " <span class=s1>first finding</span></h3>" : "</h3>");
    put(text, "<div class=charts>");
    for (module_chart which = 0; which < CHARTS; ++which) {
        if (!of->has[which]) continue;
        of->charts[which].mark_step = all->mark_step;
        put_format(text, "<figure><figcaption class=dim>%s</figcaption>", titles[which]);
        put_chart(text, &of->charts[which],
                  (chart_style){320, 84, false, all->last_step, "steps", all->first_step});
        put(text, "</figure>");
    }
    put(text, "</div>\n");
}

void put_modules(warplog_text *text, module_ranges *all) {
    put(text, "<p class=dim>From the least to the greatest finite element that a module's own "
              "operators wrote.");
    if (all->has_mark)
        put(text, " The dashed line is the first finding; red ticks mark NaN or Inf from then on.");
    put(text, "</p>\n");
    map_sort(&all->by_path, compare_needs);
    for (size_t i = 0; i < all->by_path.count && i < MODULES_SHOWN; ++i)
        ((module_history *)all->by_path.values[i])->is_shown = true;
    map_sort(&all->by_path, compare_places);
    EACH_VALUE (module_history, each, &all->by_path)
        if (each->is_shown) put_module(text, all, each);
    if (all->by_path.count > MODULES_SHOWN)
        put_format(
            text, "<p class=dim>And %s%zu more modules; those with the largest values are shown.\n",
            all->has_more ? "over " : "", all->by_path.count - MODULES_SHOWN);
}
