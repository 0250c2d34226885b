/* One walk infers each node and rewrites it, so that a chain of any length collapses in one go. */
#include "ir/fuel.h"
#include "passes/passes.h"

typedef struct Sweep {
    Ir *ir;
    VEC(const Rewrite *) rewrites[OP_COUNT];
    bool simplifies;
    Seen seen;
    size_t edit_limit; /* ends rewrites that would undo each other forever */
} Sweep;

static void add_rewrites(Sweep *sweep, const Rewrite *rows) {
    for (const Rewrite *row = rows; row->apply; row++)
        for (int op = row->op == ANY_OP ? 0 : (int)row->op; op < OP_COUNT; op++) {
            if (sweep->ir->rules[op])
                VEC_PUSH(sweep->ir->arena, sweep->rewrites[op], row);
            if (row->op != ANY_OP)
                break;
        }
}

static bool apply_rewrite(Node *node, void *rewrite) {
    return ((const Rewrite *)rewrite)->apply(node);
}

static bool apply_merge(Node *node, void *seen) {
    return merge_duplicate(seen, node);
}

static bool apply_reuse(Node *node, void *seen) {
    return reuse_sizes(seen, node);
}

static const char *apply_first(Sweep *sweep, Node *node) {
    /* Rewrites build nodes in forms that older opsets lack. */
    if (node->fault || (node->schema && node->opset < OLDEST_OPSET) ||
        sweep->ir->edits >= sweep->edit_limit ||
        (sweep->simplifies && trap_is_weary(sweep->ir->arena->trap)))
        return NULL;
    step_begin(node);
    if (sweep->simplifies) {
        share_constants(&sweep->seen, node);
        step_end_whole(sweep->ir, "simplify");
        step_begin(node);
        if (edit_unless_worse(node, apply_merge, &sweep->seen))
            return "merge-duplicate-node";
        if (edit_unless_worse(node, apply_reuse, &sweep->seen))
            return "reuse-sizes";
    }
    for (size_t i = 0; i < sweep->rewrites[node->op].count; i++) {
        const Rewrite *rewrite = sweep->rewrites[node->op].items[i];
        if (edit_unless_worse(node, apply_rewrite, (void *)rewrite))
            return rewrite->name;
    }
    return NULL;
}

static void sweep_graph(Sweep *sweep, Graph *graph);

/* Returns the node to visit next. */
static Node *visit(Sweep *sweep, Node *node) {
    Ir *ir = sweep->ir;
    Graph *graph = node->graph;
    infer_node(node);
    Node *previous = node->previous;
    Value **inputs = NEW_ARRAY(ir->space.scratch, Value *, node->input_count);
    Values before = {inputs, node->input_count};
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node_input(node, i);

    const char *fired = apply_first(sweep, node);
    if (!fired) {
        step_end(ir, "simplify");
        node->swept = ir->sweep_count;
        ir->speculation++;
        for (int i = 0; i < node->subgraph_count; i++)
            sweep_graph(sweep, node->subgraphs[i].graph);
        ir->speculation--;
        if (sweep->simplifies) {
            remember_node(&sweep->seen, node);
            remember_sizes(&sweep->seen, node);
        }
        return node_after(node);
    }
    ir_note_change(ir, fired);
    Node *next = previous ? node_after(previous) : graph->first;
    remove_unused_producers(ir, before);
    step_end_whole(ir, "simplify");
    return next->graph ? next : node_after(next);
}

static void sweep_graph(Sweep *sweep, Graph *graph) {
    infer_initializers(graph);
    for (Node *node = graph->first; node != graph->exit;) {
        node = visit(sweep, node);
        ir_tick(sweep->ir, "simplifying");
        arena_reset(sweep->ir->space.scratch);
    }
}

static void sweep_model(Sweep *sweep) {
    table_clear(&sweep->seen.nodes);
    table_clear(&sweep->seen.constants);
    table_clear(&sweep->seen.size_lists);
    table_clear(&sweep->seen.sizes);
    sweep->ir->sweep_count++;
    infer_inputs(sweep->ir);
    sweep->ir->is_sweeping = true;
    sweep_graph(sweep, sweep->ir->graph);
    sweep->ir->is_sweeping = false;
}

static Sweep *sweep_new(Ir *ir) {
    Sweep *sweep = NEW(ir->arena, Sweep);
    sweep->ir = ir;
    sweep->edit_limit = ir->edits + (size_t)ir->next_id * 64 + 1024;
    /* The guard judges a node's readers, which the sweep has not reached. */
    if (ir->target)
        infer_model(ir, 0);
    else
        ir->dims = dim_pool(ir->arena, 0);
    return sweep;
}

static const Rewrite *const families[] = {
#define FAMILY(name) name##_rewrites,
#include "passes/families.def"
};

const char *rewrite_node(Node *node) {
    for (size_t i = 0; node_ir(node)->rules[node->op] && i < COUNT_OF(families); i++)
        for (const Rewrite *row = families[i]; row->apply; row++)
            if ((row->op == ANY_OP || row->op == node->op) && row->apply(node))
                return row->name;
    return NULL;
}

static void prune(Ir *ir) {
    remove_dead_code(ir->graph);
    step_end_whole(ir, "simplify");
}

void simplify(Ir *ir) {
    Sweep *sweep = sweep_new(ir);
    sweep->simplifies = true;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        add_rewrites(sweep, families[i]);
    prune(ir);
    for (int round = 0; round < MAX_SWEEPS; round++) {
        size_t edits = ir->edits;
        sweep_model(sweep);
        prune(ir);
        if (ir->edits == edits)
            break;
    }
}

void repair(Ir *ir) {
    Sweep *sweep = sweep_new(ir);
    add_rewrites(sweep, resize_rewrites);
    sweep_model(sweep);
}
