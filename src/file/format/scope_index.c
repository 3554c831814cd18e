// Trees of bounding boxes over the scopes of streams. A search costs about the logarithm of their
// number, for each scope that it has to visit.
#include "scope_index.h"

#include <stdlib.h>

enum {
    FEW_STREAMS = 32, // are tried one by one, which is faster and takes no memory
    LEAF_SCOPES = 8
};

typedef struct scope_node {
    scope_box box;
    uint64_t shared; // a bit for each scope in the list of `sample` that all lists here have
    uint32_t sample;
    uint32_t least_stream;
    uint32_t longest_list;
} scope_node;

// A node is followed by all of its left half, and then by its right half.
typedef struct scope_tree {
    uint32_t *scopes;
    scope_node *nodes;
    size_t count;
} scope_tree;

// Over the streams' scopes from `first_scope` up to the next pair's. Streams that run at once
// differ only in their launches, so a search for one launch has a tree in their order. Any other
// search has a tree that is divided by time and launch in turn.
typedef struct tree_pair {
    size_t first_scope;
    scope_tree by_launch, by_both;
} tree_pair;

// A node, and the leaves below it.
typedef struct subtree {
    scope_node *node;
    size_t first_leaf, leaves;
} subtree;

static subtree whole_of(const scope_tree *tree) {
    return (subtree){tree->nodes, 0, (tree->count + LEAF_SCOPES - 1) / LEAF_SCOPES};
}

static subtree left_of(subtree part) {
    return (subtree){part.node + 1, part.first_leaf, part.leaves / 2};
}

static subtree right_of(subtree part) {
    size_t half = part.leaves / 2;
    return (subtree){part.node + 2 * half, part.first_leaf + half, part.leaves - half};
}

static size_t leaf_end(const scope_tree *tree, size_t leaf) {
    size_t end = (leaf + 1) * LEAF_SCOPES;
    return end < tree->count ? end : tree->count;
}

static int64_t as_bound(uint64_t launch) {
    return launch < INT64_MAX ? (int64_t)launch : INT64_MAX;
}

// A tree outlasts the ending of its scopes, so an open one's box holds all that it may become.
static scope_box box_of(const scope_set *set, uint32_t number) {
    const warplog_scope *scope = &set->items[number];
    scope_launches marks = set->launches.items[number];
    int64_t kind = scope_kind(scope->device, is_captured(set, number));
    scope_box box = {{kind, kind}, {scope->begin_ns, scope->end_ns}, {0, INT64_MAX}};
    if (!marks.begin || scope->end_ns == INT64_MAX) return box;
    if (!holds_only_graphs(marks)) box.launches.low = as_bound(marks.begin);
    if (marks.end) box.launches.high = as_bound(marks.end);
    return box;
}

static void list_shared(const scope_set *set, const scope_node *node, scope_list *list) {
    list_outwards(set, node->shared ? node->sample : NO_SCOPE, list);
    list->count = 0;
    for (uint64_t left = node->shared; left; left &= left - 1)
        list->items[list->count++] = list->items[__builtin_ctzll(left)];
}

// ---- Building ----

static scope_node node_of(const scope_set *set, uint32_t scope) {
    scope_list own;
    list_outwards(set, scope, &own);
    uint64_t shared = 0;
    for (size_t i = 0; i < own.count; ++i) shared |= (uint64_t)has_equal(&own, own.items[i]) << i;
    return (scope_node){box_of(set, scope), shared, scope, set->stream_of.items[scope],
                        (uint32_t)own.count};
}

static void widen(scope_bounds *bounds, scope_bounds other) {
    if (other.low < bounds->low) bounds->low = other.low;
    if (other.high > bounds->high) bounds->high = other.high;
}

static scope_node join(const scope_set *set, scope_node node, scope_node other) {
    widen(&node.box.kinds, other.box.kinds);
    widen(&node.box.times_ns, other.box.times_ns);
    widen(&node.box.launches, other.box.launches);
    if (other.least_stream < node.least_stream) node.least_stream = other.least_stream;
    if (other.longest_list > node.longest_list) node.longest_list = other.longest_list;
    scope_list own, others;
    list_outwards(set, node.sample, &own);
    list_shared(set, &other, &others);
    for (size_t i = 0; i < own.count; ++i)
        if (!has_equal(&others, own.items[i])) node.shared &= ~(UINT64_C(1) << i);
    return node;
}

static scope_node fill_nodes(const scope_set *set, const scope_tree *tree, subtree part) {
    if (part.leaves > 1)
        return *part.node = join(set, fill_nodes(set, tree, left_of(part)),
                                 fill_nodes(set, tree, right_of(part)));
    size_t i = part.first_leaf * LEAF_SCOPES;
    scope_node node = node_of(set, tree->scopes[i]);
    while (++i < leaf_end(tree, part.first_leaf))
        node = join(set, node, node_of(set, tree->scopes[i]));
    return *part.node = node;
}

typedef struct ranked_scope {
    int64_t key;
    uint32_t rank; // settles ties
    uint32_t scope;
} ranked_scope;

static int compare_ranked(const void *left, const void *right) {
    const ranked_scope *a = left, *b = right;
    ORDER_BY(a->key, b->key);
    ORDER_BY(a->rank, b->rank);
    return 0;
}

// Moves bit i to bit 2i.
static uint64_t spread_bits(uint64_t bits) {
    bits = (bits | bits << 16) & 0x0000ffff0000ffff;
    bits = (bits | bits << 8) & 0x00ff00ff00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits << 2) & 0x3333333333333333;
    return (bits | bits << 1) & 0x5555555555555555;
}

static bool fill_tree(const scope_set *set, scope_tree *tree, ranked_scope *items) {
    qsort(items, tree->count, sizeof *items, compare_ranked);
    tree->scopes = calloc(tree->count, sizeof *tree->scopes);
    tree->nodes = malloc(2 * whole_of(tree).leaves * sizeof *tree->nodes);
    if (!tree->scopes || !tree->nodes) return false;
    for (size_t i = 0; i < tree->count; ++i) tree->scopes[i] = items[i].scope;
    fill_nodes(set, tree, whole_of(tree));
    return true;
}

// Times settle ties, since a graph's replays have the same launches. The second tree is in the
// Z-order of the ranks in both.
static bool fill_pair(const scope_set *set, tree_pair *pair) {
    size_t count = pair->by_launch.count;
    ranked_scope *items = calloc(count, sizeof *items);
    if (!items) return false;
    for (uint32_t scope = (uint32_t)pair->first_scope, i = 0; i < count; ++scope)
        if (set->stream_of.items[scope] != NO_STREAM)
            items[i++] = (ranked_scope){set->items[scope].begin_ns, scope, scope};
    qsort(items, count, sizeof *items, compare_ranked);
    for (size_t i = 0; i < count; ++i) {
        items[i].key = box_of(set, items[i].scope).launches.low;
        items[i].rank = (uint32_t)i;
    }
    bool is_filled = fill_tree(set, &pair->by_launch, items);
    for (size_t i = 0; i < count; ++i)
        items[i].key = (int64_t)(spread_bits(items[i].rank) << 1 | spread_bits(i));
    is_filled = is_filled && fill_tree(set, &pair->by_both, items);
    free(items);
    return is_filled;
}

static void drop_last_pair(scope_set *set) {
    tree_pair *last = &set->trees.items[--set->trees.count];
    set->indexed_count = last->first_scope;
    free(last->by_launch.scopes);
    free(last->by_launch.nodes);
    free(last->by_both.scopes);
    free(last->by_both.nodes);
}

// A live log's scopes come a few at a time. The new pair takes in each one before it that is less
// than twice its size, so pairs stay few and a scope is sorted anew only a few times.
warplog_status scopes_index(scope_set *set) {
    if (set->streams.count <= FEW_STREAMS) return WARPLOG_OK;
    size_t count = 0;
    for (size_t i = set->indexed_count; i < set->count; ++i)
        count += set->stream_of.items[i] != NO_STREAM;
    while (set->trees.count && set->trees.items[set->trees.count - 1].by_launch.count < 2 * count) {
        count += set->trees.items[set->trees.count - 1].by_launch.count;
        drop_last_pair(set);
    }
    if (count) {
        tree_pair pair = {set->indexed_count, {.count = count}, {.count = count}};
        if (!ARRAY_ADD(&set->trees, pair)) return no_memory();
        if (!fill_pair(set, &set->trees.items[set->trees.count - 1])) {
            scopes_drop_index(set);
            return no_memory();
        }
    }
    set->indexed_count = set->count;
    return WARPLOG_OK;
}

void scopes_drop_index(scope_set *set) {
    while (set->trees.count) drop_last_pair(set);
}

// ---- Searching ----

static bool bounds_overlap(scope_bounds a, scope_bounds b) {
    return a.low <= b.high && b.low <= a.high;
}

static bool boxes_overlap(const scope_box *a, const scope_box *b) {
    return bounds_overlap(a->times_ns, b->times_ns) && bounds_overlap(a->launches, b->launches) &&
           bounds_overlap(a->kinds, b->kinds);
}

static bool may_change(const agreement *so_far, const scope_set *set, const scope_node *node) {
    if (!so_far->is_disputed && node->longest_list > so_far->common.count) return true;
    scope_list shared;
    list_shared(set, node, &shared);
    for (size_t i = 0; i < so_far->common.count; ++i)
        if (!has_equal(&shared, so_far->common.items[i])) return true;
    return false;
}

static void search_leaf(stream_search *search, const scope_tree *tree, size_t leaf) {
    for (size_t i = leaf * LEAF_SCOPES; i < leaf_end(tree, leaf); ++i) {
        uint32_t stream = search->set->stream_of.items[tree->scopes[i]];
        if (stream < search->first_stream || stream >= search->end_stream) continue;
        scope_box box = box_of(search->set, tree->scopes[i]);
        if (boxes_overlap(&box, &search->box)) search->visit(search, stream);
    }
}

static bool is_wanted(const stream_search *search, const scope_node *node) {
    return boxes_overlap(&node->box, &search->box) && node->least_stream < search->end_stream &&
           (!search->so_far || may_change(search->so_far, search->set, node));
}

static void search_subtree(stream_search *search, const scope_tree *tree, subtree part) {
    while (is_wanted(search, part.node)) {
        if (part.leaves == 1) {
            search_leaf(search, tree, part.first_leaf);
            return;
        }
        // A search for the first stream that suits ends sooner this way round.
        subtree left = left_of(part), right = right_of(part);
        bool left_leads = left.node->least_stream <= right.node->least_stream;
        search_subtree(search, tree, left_leads ? left : right);
        part = left_leads ? right : left;
    }
}

void scope_index_search(stream_search *search) {
    const scope_set *set = search->set;
    if (!set->trees.count || set->indexed_count < set->count) {
        for (uint32_t i = search->first_stream; i < search->end_stream; ++i)
            search->visit(search, i);
        return;
    }
    bool is_one_launch = search->box.launches.low == search->box.launches.high;
    for (size_t i = 0; i < set->trees.count; ++i) {
        const tree_pair *pair = &set->trees.items[i];
        const scope_tree *tree = is_one_launch ? &pair->by_launch : &pair->by_both;
        search_subtree(search, tree, whole_of(tree));
    }
}
