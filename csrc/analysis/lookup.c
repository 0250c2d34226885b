#include "analysis/lookup.h"

enum { MAX_TYPOS = 3, MAX_SUGGESTIONS = 3, SHORTEST_FRAGMENT = 3, UNLIKE = 1 << 30 };

static char lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static const char *lowered(Text *buffer, const char *name) {
    buffer->length = 0;
    char *copy = text_extend(buffer, strlen(name) + 1);
    while ((*copy++ = lower(*name++))) {
    }
    return buffer->data;
}

/* Whether `typos` insertions, deletions, substitutions or swaps turn one into the other. It
 * branches only at a mismatch, so the cost is linear in the length. */
static bool is_within(const char *a, const char *b, int typos) {
    while (*a && *a == *b)
        a++, b++;
    if (!typos-- || (!*a && !*b))
        return !*a && !*b;
    if (*a && *b && a[0] == b[1] && a[1] == b[0] && is_within(a + 2, b + 2, typos))
        return true;
    return (*a && *b && is_within(a + 1, b + 1, typos)) || (*a && is_within(a + 1, b, typos)) ||
           (*b && is_within(a, b + 1, typos));
}

/* 0 for another case, then the number of typos, then a name that holds the other. Anything worse
 * than `worst` may come out as UNLIKE. */
static size_t unlikeness(const char *typed, size_t length, const char *name, size_t worst) {
    size_t other = strlen(name), gap = other > length ? other - length : length - other;
    size_t allowed = (length + 1) / 3 < MAX_TYPOS ? (length + 1) / 3 : MAX_TYPOS;
    for (size_t typos = gap; typos <= allowed && typos <= worst; typos++)
        if (is_within(typed, name, (int)typos))
            return typos;
    bool holds = other > length ? length >= SHORTEST_FRAGMENT && strstr(name, typed)
                                : other >= SHORTEST_FRAGMENT && other >= gap && strstr(typed, name);
    return holds ? MAX_TYPOS + gap : UNLIKE;
}

/* Indices of the closest candidates, the best first. */
typedef struct Closest {
    size_t index[MAX_SUGGESTIONS + 1], score[MAX_SUGGESTIONS + 1], count;
} Closest;

static Closest closest(Arena *arena, const char *typed, Names candidates) {
    Text wanted = {.arena = arena}, buffer = {.arena = arena};
    Closest best = {0};
    size_t length = strlen(lowered(&wanted, typed));
    for (size_t i = 0; i < candidates.count; i++) {
        const char *name = candidates.items[i];
        bool is_listed = is_blank(name);
        for (size_t j = 0; j < best.count; j++)
            is_listed |= same_string(candidates.items[best.index[j]], name);
        size_t worst = best.count == MAX_SUGGESTIONS ? best.score[best.count - 1] : UNLIKE;
        size_t score =
            is_listed ? UNLIKE : unlikeness(wanted.data, length, lowered(&buffer, name), worst);
        if (score >= worst)
            continue;
        size_t at = best.count;
        for (; at && best.score[at - 1] > score; at--) {
            best.index[at] = best.index[at - 1];
            best.score[at] = best.score[at - 1];
        }
        best.index[at] = i;
        best.score[at] = score;
        best.count += best.count < MAX_SUGGESTIONS;
    }
    /* Beside a near miss, names with more typos are noise. */
    while (best.count && best.score[0] < MAX_TYPOS && best.score[best.count - 1] > best.score[0])
        best.count--;
    return best;
}

const char *suggest_names(Arena *arena, const char *typed, Names candidates) {
    Closest best = closest(arena, typed, candidates);
    Names names = {0};
    for (size_t i = 0; candidates.items && i < best.count; i++)
        VEC_PUSH(arena, names, candidates.items[best.index[i]]);
    return names.count ? arena_format(arena, "; did you mean %s?", quote_names(arena, names, "or"))
                       : "";
}

/* Everything that has a name, an outer graph's before those of its subgraphs. */
typedef struct Index {
    Arena *arena;
    Names value_names, node_names;
    VEC(Value *) values;
    VEC(const Node *) nodes;
} Index;

static void index_values(Index *index, Value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i]) {
            VEC_PUSH(index->arena, index->values, values[i]);
            VEC_PUSH(index->arena, index->value_names, value_label(values[i]));
        }
}

static void index_graph(Index *index, const Graph *graph) {
    index_values(index, graph->inputs.items, graph->inputs.count);
    FOR_NODES (node, graph) {
        index_values(index, node->outputs, (size_t)node->output_count);
        VEC_PUSH(index->arena, index->nodes, node);
        VEC_PUSH(index->arena, index->node_names, node->origin ? node->origin->name : NULL);
    }
    index_values(index, graph->initializers.items, graph->initializers.count);
    FOR_NODES (node, graph)
        for (int i = 0; i < node->subgraph_count; i++)
            index_graph(index, node->subgraphs[i].graph);
}

static Index index_model(Ir *ir) {
    Index index = {.arena = ir->space.scratch};
    index_graph(&index, ir->graph);
    return index;
}

Value *find_value(Ir *ir, const char *name) {
    void *found = map_get(&ir->definitions, name);
    if (found != ir)
        return found;
    Index index = index_model(ir);
    for (size_t i = 0; i < index.values.count; i++)
        if (same_string(index.value_names.items[i], name))
            return index.values.items[i];
    return NULL;
}

static const char *suggest_outputs(Arena *arena, const char *name, const Node *node) {
    Names outputs = {0};
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            VEC_PUSH(arena, outputs, value_label(node->outputs[i]));
    return outputs.count ? arena_format(arena, "; '%s' is a node: did you mean its output %s?",
                                        name, quote_names(arena, outputs, "or"))
                         : "";
}

static const char *suggest_values(Ir *ir, const char *typed) {
    Index index = index_model(ir);
    Closest values = closest(index.arena, typed, index.value_names);
    Closest nodes = closest(index.arena, typed, index.node_names);
    if (index.node_names.items && nodes.count &&
        (!values.count || nodes.score[0] < values.score[0]))
        return suggest_outputs(index.arena, index.node_names.items[nodes.index[0]],
                               index.nodes.items[nodes.index[0]]);
    return suggest_names(index.arena, typed, index.value_names);
}

Value *require_value(Ir *ir, const char *name) {
    Value *value = find_value(ir, name);
    if (!value)
        trap_fail(ir->arena->trap, ONNXFIX_BAD_OPTION, "no value is named '%s'%s", name,
                  suggest_values(ir, name));
    return value;
}
