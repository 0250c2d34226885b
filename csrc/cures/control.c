/* Control flow that a target objects to, and the copying of subgraphs that its cures share. */
#include "cures/control.h"
#include "passes/passes.h"

bool can_copy_graph(const Graph *graph, int64_t times) {
    int64_t nodes = 1;
    FOR_NODES (node, graph) {
        if (!node->schema || node->fault || node->subgraph_count)
            return false;
        nodes++;
    }
    for (size_t i = 0; i < graph->initializers.count; i++)
        if (!graph->initializers.items[i]->constant)
            return false;
    for (int i = 0; i < graph->exit->input_count; i++)
        if (!node_input(graph->exit, i))
            return false;
    return times <= MAX_UNROLLED_NODES / nodes;
}

typedef struct Copy {
    const Value *original;
    Value *value;
} Copy;

static bool is_copy_of(const void *entry, const void *original) {
    return ((const Copy *)entry)->original == original;
}

static void note_copy(Ir *ir, Table *copies, const Value *original, Value *value) {
    Copy *copy = NEW(ir->space.scratch, Copy);
    *copy = (Copy){original, value};
    table_add(ir->space.scratch, copies, hash_mix(0, original->id), copy);
}

/* An initializer moves out of the graph when it is first needed, so that all copies share it. */
static Value *copy_of(Builder *b, const Table *copies, const Graph *graph, Value *value) {
    const Copy *copy = value ? table_find(copies, hash_mix(0, value->id), is_copy_of, value) : NULL;
    if (copy || !value || value->graph != graph)
        return copy ? copy->value : value;
    Value *outer = graph_add_constant(b->before->graph, value->constant, value_label(value));
    while (value->uses)
        node_set_input(value->uses->node, (int)(value->uses - value->uses->node->inputs), outer);
    return outer;
}

static Value **copied_inputs(Builder *b, const Table *copies, const Node *node) {
    Value **inputs = NEW_ARRAY(b->ir->space.scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = copy_of(b, copies, node->graph, node_input(node, i));
    return inputs;
}

Value **copy_graph(Builder *b, const Graph *graph, Value *const *inputs) {
    Table copies = {0};
    for (size_t i = 0; i < graph->inputs.count; i++)
        note_copy(b->ir, &copies, graph->inputs.items[i], inputs[i]);
    FOR_NODES (node, graph) {
        Builder at = {b->ir, b->before, node->opset};
        Values operands = {copied_inputs(b, &copies, node), node->input_count};
        Node *copy = build_node(&at, node->op, operands, attrs_of(node), node->output_count);
        copy->origin = node->origin;
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                note_copy(b->ir, &copies, node->outputs[i], copy->outputs[i]);
            else
                copy->outputs[i] = NULL;
        ir_tick(b->ir, "adapting");
    }
    return copied_inputs(b, &copies, graph->exit);
}

static const Rewrite ways[] = {
    {OP_If, "drop-needless-branch", drop_needless_branch},
    {OP_If, "drop-failing-branch", drop_failing_branch},
    {OP_If, "branch-to-where", select_between_branches},
    {OP_Loop, "unroll-loop", unroll_loop},
    {OP_Scan, "unroll-loop", unroll_scan},
};

bool dissolve_control_flow(Node *node) {
    Ir *ir = node_ir(node);
    const char *name = rewrite_node(node);
    for (size_t i = 0; !name && node->opset >= OLDEST_OPSET && i < COUNT_OF(ways); i++)
        if (ways[i].op == node->op && ways[i].apply(node))
            name = ways[i].name;
    if (name)
        ir_note_change(ir, name);
    return name != NULL;
}
