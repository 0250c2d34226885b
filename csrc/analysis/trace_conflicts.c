/* Finding the contradictions before a value, and the two sides of each. */
#include "analysis/trace_internal.h"

enum { MAX_SIDES = 8 };

typedef struct Walk {
    Arena *arena;
    bool *seen; /* by the id of a value */
    VEC(const Value *) pending;
} Walk;

static void reach(Walk *walk, const Value *value) {
    if (!value || walk->seen[value->id])
        return;
    walk->seen[value->id] = true;
    VEC_PUSH(walk->arena, walk->pending, value);
}

static void reach_inputs(Walk *walk, const Node *node) {
    for (int i = 0; i < node->input_count; i++)
        reach(walk, node_input(node, i));
}

/* Whether the node runs whenever the code in `home` does. */
static bool always_runs(const Node *node, const Graph *home) {
    const Graph *graph = node->graph;
    while (graph->owner && graph->owner->body == graph)
        graph = graph->owner->graph;
    return graph_is_within(home, graph);
}

Nodes faults_before(const Value *value) {
    Ir *ir = value->graph->ir;
    Walk walk = {.arena = ir->space.scratch};
    walk.seen = NEW_ARRAY(walk.arena, bool, (size_t)ir->next_id + 1);
    Nodes faults = {0};
    reach(&walk, value);
    for (size_t at = 0; at < walk.pending.count; at++) {
        const Value *reached = walk.pending.items[at];
        const Node *node = reached->producer;
        if (!node && reached->graph->owner)
            reach_inputs(&walk, reached->graph->owner);
        if (!node)
            continue;
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                walk.seen[node->outputs[i]->id] = true;
        if (node->fault && always_runs(node, value->graph))
            VEC_PUSH(ir->arena, faults, node);
        reach_inputs(&walk, node);
        if (node->body)
            reach_inputs(&walk, node->body->exit);
        for (int i = 0; i < node->subgraph_count; i++)
            reach_inputs(&walk, node->subgraphs[i].graph->exit);
    }
    arena_reset(walk.arena);
    return faults;
}

/* The length of a list of sizes is left out: without it, a rule has nothing to object to. */
static bool may_clash(Trait trait) {
    const Value *value = trait.value;
    bool is_list = value->type.rank <= 1 && value->type.dtype == DT_INT64 && value_elements(value);
    return is_list == (trait.aspect == ASPECT_ELEMENT) && dim_at_least(trait_size(trait), 1);
}

static bool is_sound(const Node *node) {
    for (int i = 0; i < node->output_count; i++) {
        const Type *type = node->outputs[i] ? &node->outputs[i]->type : NULL;
        for (int axis = 0; type && type->dims && axis < type->rank; axis++)
            if (dim_at_most(type->dims[axis], -1))
                return false;
    }
    return !node->fault;
}

/* Where several inputs line up axis by axis, more than one pair may differ. */
static Traits misaligned_axes(const Node *node) {
    Traits sides = {0};
    bool joins = node->op == OP_Concat;
    int rank = in_rank(node, 0);
    int64_t joined = node_int(node, "axis", 0);
    for (int i = 0; i < node->input_count; i++)
        rank = (int)max_int(rank, in_rank(node, i));
    for (int from_end = -rank; from_end < 0 && sides.count < MAX_SIDES; from_end++) {
        if (joins && (joined == from_end || joined == from_end + rank))
            continue;
        Trait first = {0};
        for (int i = 0; i < node->input_count; i++) {
            Dim size = in_dim(node, i, from_end);
            Trait trait = {node_input(node, i), ASPECT_AXIS, in_rank(node, i) + from_end, NULL};
            if (!dim_is_constant(size) || (!joins && dim_is(size, 1)))
                continue;
            if (!first.value) {
                first = trait;
            } else if (size != trait_size(first)) {
                VEC_PUSH(node_ir(node)->arena, sides, first);
                VEC_PUSH(node_ir(node)->arena, sides, trait);
                break;
            }
        }
    }
    return sides;
}

/* The operands with whose size out of the way the rule has no objection. */
static Traits decisive_operands(const Node *node) {
    Tracer tracer = {.ir = node_ir(node)};
    Traits sides = {0};
    Operands operands = operands_where(node, may_clash);
    for (size_t i = 0; i < operands.count && i < MAX_PROBED_OPERANDS && sides.count < MAX_SIDES;
         i++)
        if (is_sound(rerun(&tracer, node, &operands.items[i], 1)))
            VEC_PUSH(tracer.ir->arena, sides, operands.items[i].trait);
    return sides;
}

Traits clashing_traits(const Node *node) {
    Traits sides = {0};
    for (int i = 0; node->fault == FAULT_TYPE && i < node->input_count && i < MAX_SIDES; i++)
        if (node_input(node, i))
            VEC_PUSH(node_ir(node)->arena, sides,
                     (Trait){node_input(node, i), ASPECT_DTYPE, -1, NULL});
    if (node->fault != FAULT_SHAPE || node->subgraph_count)
        return sides;
    if (node->op == OP_Concat || node_has_flag(node, RULE_ELEMENTWISE))
        sides = misaligned_axes(node);
    return sides.count ? sides : decisive_operands(node);
}
