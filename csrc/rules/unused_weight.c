#include <inttypes.h>

#include "passes/passes.h"
#include "rules/rules.h"
#include "rules/usage.h"

/* Less is a leftover shape or scalar, which is no reason to refuse a commit. */
enum { NOTABLE_BYTES = 1024 };

typedef struct Search {
    Usage usage;
    bool *must_go; /* by a value's id: the unused weights, and whatever is computed from them */
    Names weights;
    double bytes;
    bool spares_nodes; /* only weights that nothing reads count */
} Search;

static double bytes_of(Ir *ir, const Pb__Tensor *proto) {
    TensorSpace space = ir->space;
    space.arena = space.scratch;
    return proto ? (double)tensor_stored_bytes(tensor_from_proto(space, proto)) : 0;
}

/* Without its data file, a model must get the same verdict as with it. */
static double declared_bytes(const Tensor *tensor) {
    double bytes = dtype_bits(tensor->dtype) / 8.0;
    for (int i = 0; i < tensor->rank; i++)
        bytes *= (double)tensor->dims[i];
    return bytes;
}

static double weight_bytes(const Value *value) {
    Ir *ir = value->graph->ir;
    if (value->sparse)
        return bytes_of(ir, value->sparse->values) + bytes_of(ir, value->sparse->indices);
    const Tensor *tensor = value->initializer ? value->initializer : value->constant;
    return dtype_bits(tensor->dtype) ? declared_bytes(tensor) : (double)tensor_stored_bytes(tensor);
}

static void add_weight(Search *search, Value *value) {
    search->must_go[value->id] = true;
    search->bytes += weight_bytes(value);
    VEC_PUSH(search->usage.ir->space.scratch, search->weights, value_label(value));
}

static bool reads_what_must_go(const Search *search, const Node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && search->must_go[node_input(node, i)->id])
            return true;
    return false;
}

/* Returns whether the graph holds or reads anything that must go. */
static bool search_graph(Search *search, Graph *graph) {
    size_t before = search->weights.count;
    for (size_t i = 0; i < graph->initializers.count; i++) {
        Value *value = graph->initializers.items[i];
        if (!search->usage.is_needed[value->id] && !is_part_of_interface(value) &&
            !(search->spares_nodes && value->uses))
            add_weight(search, value);
    }
    bool is_affected = reads_what_must_go(search, graph->exit);
    FOR_NODES (node, graph) {
        bool node_is_affected = reads_what_must_go(search, node);
        for (int i = 0; i < node->subgraph_count; i++)
            node_is_affected |= search_graph(search, node->subgraphs[i].graph);
        is_affected |= node_is_affected;
        if (node_is_needed(&search->usage, node))
            continue;
        Value *first = node_output(node, 0);
        if (node->op == OP_Constant && first && first->constant &&
            tensor_bytes(first->constant) >= NOTABLE_BYTES)
            add_weight(search, first);
        for (int i = 0; node_is_affected && i < node->output_count; i++)
            if (node->outputs[i])
                search->must_go[node->outputs[i]->id] = true;
    }
    return is_affected || search->weights.count > before || reads_what_must_go(search, graph->exit);
}

static bool find_unused(Ir *ir, Search *search) {
    if (!find_usage(ir, &search->usage))
        return false;
    search->must_go = NEW_ARRAY(ir->space.scratch, bool, ir->next_id + 1);
    search_graph(search, ir->graph);
    /* A few dead nodes with their axes and scalars are a matter for simplification. */
    if (search->weights.count && search->bytes < NOTABLE_BYTES) {
        *search = (Search){.usage = search->usage, .spares_nodes = true};
        search->must_go = NEW_ARRAY(ir->space.scratch, bool, ir->next_id + 1);
        search_graph(search, ir->graph);
    }
    return search->weights.count > 0;
}

static const char *size_text(Arena *arena, double bytes) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB"};
    size_t unit = 0;
    for (; bytes >= 9999.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1000;
    return arena_format(arena, "%.0f %s", bytes, units[unit]);
}

static void check(Checker *checker, Graph *graph) {
    Search search = {0};
    if (graph->owner || !find_unused(graph->ir, &search))
        return;
    Arena *arena = graph->ir->space.scratch;
    onnxfix_finding *finding =
        REPORT(checker, NULL, "no output depends on the weight%s %s (%s)",
               search.weights.count == 1 ? "" : "s", quote_names(arena, search.weights, "and"),
               size_text(arena, search.bytes));
    if (search.bytes < NOTABLE_BYTES)
        finding->severity = ONNXFIX_NOTE;
}

static bool node_must_go(const Search *search, const Node *node) {
    bool has_output = false;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && search->must_go[node->outputs[i]->id])
            return true;
        has_output |= node->outputs[i] != NULL;
    }
    return !has_output && node->output_count;
}

/* Other dead nodes stay, since removing them is simplification. */
static void remove_from(const Search *search, Graph *graph) {
    for (Node *node = graph->exit->previous, *previous; node; node = previous) {
        previous = node->previous;
        if (node_must_go(search, node)) {
            node_remove(node);
            ir_note_change(graph->ir, "remove-dead-node");
            continue;
        }
        for (int i = 0; i < node->subgraph_count; i++)
            remove_from(search, node->subgraphs[i].graph);
    }
    size_t kept = 0;
    for (size_t i = 0; i < graph->initializers.count; i++) {
        Value *value = graph->initializers.items[i];
        if (!search->must_go[value->id])
            graph->initializers.items[kept++] = value;
        else if (!value->is_new)
            ir_note_change(graph->ir, "remove-unused-initializer");
    }
    graph->initializers.count = kept;
    kept = 0;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (!search->must_go[graph->inputs.items[i]->id])
            graph->inputs.items[kept++] = graph->inputs.items[i];
    graph->inputs.count = kept;
}

static void cure(Ir *ir) {
    Search search = {0};
    if (find_unused(ir, &search))
        remove_from(&search, ir->graph);
}

const Rule unused_weight_rule = {
    .code = "unused-weight",
    .severity = ONNXFIX_WARNING,
    .severities = "warning or note",
    .fixable = true,
    .check_graph = check,
    .cure_graph = cure,
    .explanation =
        "No output depends on an initializer or a large Constant. It makes the file larger, and may"
        " be a layer that you meant to use, or not to publish. Below 1 kB in all, it is a note, "
        "and only weights that no node reads count. "
        "`fix` removes these weights and the nodes that read them, even without simplifying, but "
        "never changes an existing data file. Weights stay if a caller can override them, if a "
        "quantization annotation or a custom operator's attribute names them, or if the model has "
        "a training graph, no nodes, no outputs, or a node that lacks an input.",
};
