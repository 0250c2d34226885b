/* Simplification leaves a target no more to object to than it had. */
#include "ir/trial.h"
#include "passes/passes.h"
#include "targets/target.h"

typedef struct Tally {
    size_t grave, mild;
} Tally;

typedef struct Readers {
    VEC(Node *) nodes;
    VEC(const Use *) outputs; /* of the model */
} Readers;

static void count(Tally *tally, Effect effect) {
    tally->grave += effect > ON_CPU;
    tally->mild += effect && effect <= ON_CPU;
}

/* The readers count too, since their operands change. */
static Tally tally_of(const Trial *trial, Readers readers) {
    const Target *target = trial->graph->ir->target;
    Tally tally = {0};
    FOR_TRIAL_NODES (node, trial) {
        if (node_is_unused(node))
            continue;
        infer_node(node);
        count(&tally, effect_on(target, node));
    }
    for (size_t i = 0; i < readers.nodes.count; i++)
        count(&tally, effect_on(target, readers.nodes.items[i]));
    for (size_t i = 0; i < readers.outputs.count; i++) {
        Obstacles found =
            find_interface_obstacles(target, readers.outputs.items[i]->value, "output");
        for (size_t j = 0; j < found.count; j++)
            count(&tally, found.items[j]->effect);
    }
    return tally;
}

static void add_readers(Readers *readers, const Node *node) {
    Ir *ir = node_ir(node);
    for (int i = 0; i < node->output_count; i++)
        for (Use *use = node->outputs[i] ? node->outputs[i]->uses : NULL; use; use = use->next)
            if (use->node != use->node->graph->exit)
                VEC_PUSH(ir->space.scratch, readers->nodes, use->node);
            else if (use->node->graph == ir->graph)
                VEC_PUSH(ir->space.scratch, readers->outputs, use);
}

static bool passes_sizes_on(const Node *node) {
    return node->op == OP_Reshape || node->op == OP_Expand ||
           (node_output(node, 0) && node->outputs[0]->known);
}

/* Some runtimes follow sizes only through certain operators, so the end of such a chain counts. */
static Readers readers_of(const Node *node) {
    Readers readers = {0};
    add_readers(&readers, node);
    for (size_t i = 0; i < readers.nodes.count && readers.nodes.count < MAX_FIXED_SEARCH; i++)
        if (passes_sizes_on(readers.nodes.items[i]))
            add_readers(&readers, readers.nodes.items[i]);
    return readers;
}

bool edit_unless_worse(Node *node, Edit edit, void *context) {
    /* A branch moves out whole, with whatever the target objected to in it before. */
    if (!node_ir(node)->target || node->subgraph_count || node->body)
        return edit(node, context);
    Trial trial = trial_open(node);
    bool fired = edit(node, context);
    if (!fired) {
        trial_keep(&trial);
        return false;
    }
    /* Most edits do not fire, so the state before is looked at only now. */
    trial_undo(&trial);
    Readers readers = readers_of(node);
    Tally before = tally_of(&trial, readers);
    trial = trial_open(node);
    fired = edit(node, context);
    Tally after = tally_of(&trial, readers);
    if (after.grave > before.grave || (after.grave == before.grave && after.mild > before.mild)) {
        trial_undo(&trial);
        return false;
    }
    trial_keep(&trial);
    return fired;
}
