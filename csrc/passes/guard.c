/* Simplification leaves a target no more to object to than it had. */
#include "ir/trial.h"
#include "passes/passes.h"
#include "targets/target.h"

typedef struct Tally {
    size_t grave, mild;
} Tally;

typedef VEC(Node *) Nodes;

static void count(Tally *tally, Node *node) {
    Effect effect = effect_on(node_ir(node)->target, node);
    tally->grave += effect > ON_CPU;
    tally->mild += effect && effect <= ON_CPU;
}

/* The readers count too, since their operands change. */
static Tally tally_of(const Trial *trial, Nodes readers) {
    Tally tally = {0};
    FOR_TRIAL_NODES (node, trial) {
        if (node_is_unused(node))
            continue;
        infer_node(node);
        count(&tally, node);
    }
    for (size_t i = 0; i < readers.count; i++)
        count(&tally, readers.items[i]);
    return tally;
}

static void add_readers(Nodes *readers, const Node *node) {
    for (int i = 0; i < node->output_count; i++)
        for (Use *use = node->outputs[i] ? node->outputs[i]->uses : NULL; use; use = use->next)
            if (use->node != use->node->graph->exit)
                VEC_PUSH(node_ir(node)->space.scratch, *readers, use->node);
}

static bool passes_sizes_on(const Node *node) {
    return node->op == OP_Reshape || node->op == OP_Expand ||
           (node_output(node, 0) && node->outputs[0]->known);
}

/* Some runtimes follow sizes only through certain operators, so the end of such a chain counts. */
static Nodes readers_of(const Node *node) {
    Nodes readers = {0};
    add_readers(&readers, node);
    for (size_t i = 0; i < readers.count && readers.count < MAX_FIXED_SEARCH; i++)
        if (passes_sizes_on(readers.items[i]))
            add_readers(&readers, readers.items[i]);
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
    Nodes readers = readers_of(node);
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
