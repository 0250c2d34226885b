/* The search for cures whose parts the target takes, or can be cured of in turn. */
#include "cures/cures.h"
#include "ir/fuel.h"
#include "ir/trial.h"
#include "passes/passes.h"

typedef struct Way {
    const Cure *cure;
    int variant;
    Op op;
} Way;

typedef struct Search {
    Ir *ir;
    Goal goal;
    VEC(const Cure *) cures[OP_COUNT];
    Way path[MAX_CURE_DEPTH];
    int depth;
    int failures_left; /* for the node of the model that is being cured */
    size_t failures_in_all;
    int depth_limit;
    bool met_limit;
    bool is_rehearsal, may_pretend, has_pretended;
    Table hopeless; /* the likenesses of nodes that had no cure */
} Search;

static void add_cures(Search *search, const Cure *rows) {
    for (const Cure *row = rows; row->apply; row++)
        for (int op = 0; op < OP_COUNT; op++)
            if (row->op == ANY_CURED_OP || (int)row->op == op)
                VEC_PUSH(search->ir->arena, search->cures[op], row);
}

static void remove_unused_parts(const Trial *trial) {
    for (Node *node = trial->end->previous, *previous; node != trial->previous; node = previous) {
        previous = node->previous;
        if (node_is_unused(node))
            node_remove(node);
    }
}

static bool cure_node(Search *search, Node *node, Effect tolerated);

static bool is_tolerable(const Search *search, Node *node, Effect tolerated) {
    return effect_on(search->ir->target, node) <= tolerated;
}

/* Most ways fail, and transposing a large weight for each would be most of the work. Its elements
 * in their old order stand in for the result, until the way is known to work. */
static bool pretend_to_fold(Search *search, Node *node) {
    enum { LARGE = 1 << 14 };
    Tensor *weight = node->op == OP_Transpose ? node_input(node, 0)->constant : NULL;
    int64_t sizes[MAX_RANK];
    if (!search->may_pretend || !weight || !tensor_is_loadable(weight) || weight->count < LARGE ||
        !type_is_static(&node->outputs[0]->type, sizes))
        return false;
    search->has_pretended = true;
    Tensor *stand_in = tensor_reshaped(search->ir->space, weight, weight->rank, sizes);
    return replace_node(node, graph_add_constant(node->graph, stand_in, "stand_in"));
}

/* Whether the nodes that a cure left behind can be made into ones that the target takes. */
static bool settle_parts(Search *search, const Trial *trial, Effect tolerated) {
    remove_unused_parts(trial);
    if (!lower_trial(trial, search->goal))
        return false;
    FOR_TRIAL_NODES (node, trial) {
        infer_node(node);
        if (node->fault)
            return false;
        if (node->op != OP_Constant && !pretend_to_fold(search, node))
            fold_node(node);
    }
    remove_unused_parts(trial);
    /* Each cure ends before the node after its own, so that one is still there. */
    for (Node *node = trial_first(trial), *next; node != trial->end; node = next) {
        next = node->next;
        infer_node(node);
        if (!node_is_unused(node) && !is_tolerable(search, node, tolerated) &&
            !cure_node(search, node, tolerated))
            return false;
    }
    remove_unused_parts(trial);
    return true;
}

/* A target may judge a node by its readers, and those have been cured since it was judged. */
static bool parts_are_tolerable(const Search *search, const Trial *trial, Effect tolerated) {
    FOR_TRIAL_NODES (node, trial) {
        infer_node(node);
        if (!is_tolerable(search, node, tolerated))
            return false;
    }
    return true;
}

static bool leads_back(const Search *search, Way way) {
    for (int i = 0; i < search->depth; i++)
        if (search->path[i].cure == way.cure && search->path[i].variant == way.variant &&
            search->path[i].op == way.op)
            return true;
    return false;
}

static bool try_way(Search *search, Node *node, Way way, Effect tolerated) {
    if (search->failures_left <= 0 || leads_back(search, way))
        return false;
    Trial trial = trial_open(node);
    search->has_pretended &= search->depth > 0;
    search->path[search->depth++] = way;
    bool applies = way.cure->apply(node, &(Attempt){search->ir->target, search->goal, way.variant});
    bool works = applies && settle_parts(search, &trial, tolerated);
    search->depth--;
    works = works && (search->depth || parts_are_tolerable(search, &trial, tolerated));
    ir_tick(search->ir, "adapting");
    if (!works) {
        search->failures_left -= applies;
        search->failures_in_all += applies;
        trial_undo(&trial);
        return false;
    }
    if (!search->depth && search->has_pretended && !search->is_rehearsal) {
        trial_undo(&trial);
        search->may_pretend = false;
        search->failures_left = MAX_CURE_FAILURES;
        works = try_way(search, node, way, tolerated);
        search->may_pretend = true;
        return works;
    }
    if (way.cure->name)
        ir_note_change(search->ir, way.cure->name);
    trial_keep(&trial);
    return true;
}

static bool try_cure(Search *search, Node *node, const Cure *cure, Effect tolerated) {
    for (int variant = 0; variant < max_int(cure->variants, 1); variant++)
        if (try_way(search, node, (Way){cure, variant, node->op}, tolerated))
            return true;
    return false;
}

/* A node with a subgraph is not tried, because inferring it empties the scratch arena, and what it
 * holds is cured where it lies. */
static bool can_be_cured(const Node *node) {
    bool is_recurrent = node->op == OP_RNN || node->op == OP_GRU || node->op == OP_LSTM;
    return !node->fault && !node->subgraph_count && !node->body &&
           (node_output(node, 0) || is_recurrent) && node->op != OP_Unknown &&
           node->op != OP_Call && node->opset >= OLDEST_OPSET;
}

static bool cure_node(Search *search, Node *node, Effect tolerated) {
    if (!can_be_cured(node))
        return false;
    if (search->depth == search->depth_limit) {
        search->met_limit = true;
        return false;
    }
    for (size_t i = 0; i < search->cures[node->op].count; i++)
        if (try_cure(search, node, search->cures[node->op].items[i], tolerated))
            return true;
    return false;
}

static uint64_t likeness_of(const Node *node, Effect tolerated) {
    uint64_t hash = hash_mix(node->op, tolerated);
    for (int i = 0; i < node->attr_count; i++)
        hash = hash_mix(hash, attr_hash(node_ir(node), node->attrs[i]));
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        const int traits[] = {in_type(node, i)->dtype, in_rank(node, i), input && input->constant,
                              type_is_static(in_type(node, i), NULL)};
        hash = hash_bytes(hash, traits, sizeof traits);
    }
    return hash;
}

static bool is_any(const void *entry, const void *key) {
    (void)entry, (void)key;
    return true;
}

/* Short ways are tried before long ones, which keeps the result small. A search that fails is the
 * costly one, and a model repeats its layers. */
static bool cure_in_fewest_steps(Search *search, Node *node, Effect effect, Effect tolerated) {
    uint64_t likeness = likeness_of(node, tolerated);
    bool seems_hopeless = table_find(&search->hopeless, likeness, is_any, NULL) != NULL;
    if (seems_hopeless && search->failures_in_all > (size_t)4 * MAX_CURE_FAILURES)
        return false;
    search->failures_left = MAX_CURE_FAILURES / (seems_hopeless ? 8 : effect > ON_CPU ? 1 : 4);
    search->met_limit = true;
    for (int limit = 1; limit <= MAX_CURE_DEPTH && search->met_limit; limit++) {
        search->depth_limit = limit;
        search->met_limit = false;
        if (cure_node(search, node, tolerated))
            return true;
    }
    if (!seems_hopeless)
        table_add(search->ir->arena, &search->hopeless, likeness, search);
    return false;
}

static bool open_up(Node *node) {
    if (node->body && !node->fault) {
        node_ir(node)->functions_inlined = true;
        ir_note_change(node_ir(node), "inline-function");
        node_inline(node, node->body);
        return true;
    }
    return !node->fault && dissolve_control_flow(node);
}

static bool treat(Search *search, Node *node) {
    const Target *target = search->ir->target;
    Effect effect = effect_on(target, node);
    if (effect == EFFECT_NONE)
        return false;
    if (node->body || node->subgraph_count) {
        Trial span = {node->graph, node->previous, node->next, 0};
        if (!open_up(node))
            return false;
        lower_trial(&span, search->goal);
        return true;
    }
    return cure_in_fewest_steps(search, node, effect, EFFECT_NONE) ||
           (effect > ON_CPU && target->has_mild_limits &&
            cure_in_fewest_steps(search, node, effect, ON_CPU));
}

static bool merge(Search *search, Node *node) {
    search->depth_limit = MAX_CURE_DEPTH;
    search->failures_left = MAX_CURE_FAILURES;
    for (const Cure *row = merges; row->apply && can_be_cured(node); row++)
        if (row->op == node->op && try_cure(search, node, row, EFFECT_NONE))
            return true;
    return false;
}

/* A weight that a cure has replaced goes even where nothing is simplified. */
static void give_up_unused_weights(Values values) {
    for (int i = 0; i < values.count; i++) {
        Value *value = values.items[i];
        if (value && value->initializer && !value->uses && !value->is_input &&
            !may_be_named_elsewhere(value->graph))
            value->is_new = true;
    }
}

static void walk(Search *search, Graph *graph, bool (*visit)(Search *search, Node *node)) {
    Ir *ir = search->ir;
    infer_initializers(graph);
    for (Node *node = graph->first; node != graph->exit;) {
        infer_node(node);
        Node *previous = node->previous;
        /* What a search leaves behind waits for the next round, so the walk always ends. */
        Node *after_search =
            visit == treat && !node->body && !node->subgraph_count ? node->next : NULL;
        Value **inputs = NEW_ARRAY(ir->arena, Value *, node->input_count);
        Values before = {inputs, node->input_count};
        for (int i = 0; i < node->input_count; i++)
            inputs[i] = node_input(node, i);
        step_begin(node);
        if (visit(search, node)) {
            /* Otherwise what took its place is next: the nodes of a branch may need curing. */
            node = after_search ? after_search : previous ? node_after(previous) : graph->first;
            remove_unused_producers(ir, before);
            give_up_unused_weights(before);
            step_end_whole(ir, "adapt");
            node = node->graph ? node : node_after(node);
        } else {
            step_end(ir, "adapt");
            ir->speculation++;
            for (int i = 0; i < node->subgraph_count; i++)
                walk(search, node->subgraphs[i].graph, visit);
            ir->speculation--;
            node = node_after(node);
        }
        ir_tick(ir, "adapting");
        arena_reset(ir->space.scratch);
    }
}

bool cure_model(Ir *ir, Goal goal, bool is_rehearsal) {
    if (goal.opset > NEWEST_OPSET) /* no node can be written in it */
        return false;
    Search *search = NEW(ir->arena, Search);
    *search = (Search){.ir = ir, .goal = goal, .is_rehearsal = is_rehearsal, .may_pretend = true};
#define FAMILY(name) add_cures(search, name##_cures);
#include "cures/families.def"
    size_t edits = ir->edits;
    ir->dims = dim_pool(ir->arena, 0);
    infer_inputs(ir);
    walk(search, ir->graph, merge);
    walk(search, ir->graph, treat);
    return ir->edits != edits;
}
