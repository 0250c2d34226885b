/* One step into or out of a branch, the body of a loop, or a function. */
#include "analysis/trace_internal.h"

/* A Loop's inputs start with the count and the condition, and its body's results with the latter.
 */
enum { FIRST_CARRIED = 2, FIRST_RESULT = 1 };

static bool is_lost(Trait trait) {
    if (trait.aspect == ASPECT_DTYPE)
        return !item_type(trait.value)->dtype;
    if (trait.aspect == ASPECT_RANK)
        return !item_type(trait.value)->dims;
    return !dim_is_resolved(trait_size(trait));
}

/* The same trait about a value that stands for this one, or that value's rank if it has none. */
static Trait counterpart(Trait trait, const Value *value) {
    Trait found = find_leaf(value, trait);
    if (found.value)
        return found;
    if (trait.aspect == ASPECT_AXIS && !item_type(value)->dims)
        return (Trait){value, ASPECT_RANK, -1, NULL};
    return (Trait){value, trait.aspect, trait.index, NULL};
}

/* Follows the trait to `value` if it is no different there. */
static bool follow_unchanged(Tracer *tracer, Trait trait, const Value *value) {
    if (!value)
        return false;
    Trait there = counterpart(trait, value);
    bool is_same = there.leaf || (there.aspect == ASPECT_RANK && is_lost(there)) ||
                   (trait.aspect == ASPECT_DTYPE &&
                    item_type(value)->dtype == item_type(trait.value)->dtype) ||
                   (trait_size(trait) && trait_size(there) == trait_size(trait));
    if (is_same)
        follow(tracer, there);
    return is_same;
}

static void follow_if_lost(Tracer *tracer, Trait trait, const Value *value) {
    Trait there = value ? counterpart(trait, value) : (Trait){0};
    if (value && is_lost(there) && (there.aspect != ASPECT_AXIS || trait_size(there)))
        follow(tracer, there);
}

static void step_into_branches(Tracer *tracer, const Node *node, Trait trait) {
    Arena *arena = tracer->ir->arena;
    int index = output_index(trait.value);
    const Node *exits[] = {node_subgraph(node, "then_branch")->exit,
                           node_subgraph(node, "else_branch")->exit};
    const Value *results[] = {node_input(exits[0], index), node_input(exits[1], index)};
    Dim condition = trait_size((Trait){node_input(node, 0), ASPECT_ELEMENT, 0, NULL});
    if (dim_is_constant(condition) && results[dim_is(condition, 0)]) {
        follow(tracer, counterpart(trait, results[dim_is(condition, 0)]));
        return;
    }
    if (trait.aspect == ASPECT_ELEMENT) {
        conclude(tracer, CAUSE_COMPUTED_DATA, node, NULL);
        return;
    }
    if (follow_unchanged(tracer, trait, results[0]) ||
        follow_unchanged(tracer, trait, results[1]) || follow_leaf(tracer, node, trait))
        return;
    conclude(tracer, CAUSE_BRANCHES, node,
             arena_format(arena, "%s and %s", type_text(arena, in_type(exits[0], index)),
                          type_text(arena, in_type(exits[1], index))));
    for (int i = 0; i < 2; i++)
        follow_if_lost(tracer, trait, results[i]);
}

static void blame_carried(Tracer *tracer, const Node *loop, int carried) {
    conclude(tracer, CAUSE_LOOP_CARRIED, loop,
             type_text(tracer->ir->arena, in_type(loop, FIRST_CARRIED + carried)));
}

/* A stacked output has the axes of the body's result, and one for the iterations. */
static void step_into_stacked(Tracer *tracer, const Node *node, Trait trait, const Value *result,
                              int stacked_axis) {
    if (trait.aspect == ASPECT_AXIS && trait.index == stacked_axis) {
        bool has_count = node->op == OP_Loop && node_input(node, 0);
        if (follow_leaf(tracer, node, trait))
            return;
        if (has_count &&
            (dim_is_constant(trait_size(trait)) || is_unknown_element(node_input(node, 0), 0)))
            follow(tracer, (Trait){node_input(node, 0), ASPECT_ELEMENT, 0, NULL});
        else
            conclude(tracer, is_lost(trait) ? CAUSE_LOOP_COUNT : CAUSE_OPERATOR, node, NULL);
        return;
    }
    trait.index -= trait.aspect == ASPECT_AXIS && trait.index > stacked_axis;
    if (result)
        follow(tracer, counterpart(trait, result));
}

static void step_into_loop(Tracer *tracer, const Node *node, Trait trait) {
    int index = output_index(trait.value);
    const Value *result = node_input(node->subgraphs[0].graph->exit, FIRST_RESULT + index);
    if (index >= node->input_count - FIRST_CARRIED) {
        step_into_stacked(tracer, node, trait, result, 0);
    } else if (follow_unchanged(tracer, trait, node_input(node, FIRST_CARRIED + index)) ||
               follow_leaf(tracer, node, trait)) {
        return;
    } else if (is_lost(trait) && !dim_is_resolved(trait.leaf)) {
        blame_carried(tracer, node, index);
        follow_if_lost(tracer, trait, result);
    } else if (!follow_unchanged(tracer, trait, result)) {
        conclude(tracer, CAUSE_OPERATOR, node, NULL);
    }
}

/* The axis of the first scanned input that has as many entries as there are iterations. */
static Trait scanned_axis(const Node *node, int input) {
    int64_t axis = ints_at(node_ints(node, "scan_input_axes"), 0, 0);
    return (Trait){node_input(node, input), ASPECT_AXIS,
                   (int)(axis < 0 ? axis + max_int(in_rank(node, input), 0) : axis), NULL};
}

static void step_into_scan(Tracer *tracer, const Node *node, Trait trait) {
    int index = output_index(trait.value), batched = node->opset < 9;
    int states = node->input_count - batched - (int)node_int(node, "num_scan_inputs", 0);
    if (follow_leaf(tracer, node, trait))
        return;
    if (index < states) {
        if (!follow_unchanged(tracer, trait, node_input(node, batched + index)))
            conclude(tracer, CAUSE_OPERATOR, node, NULL);
        return;
    }
    int64_t axis = ints_at(node_ints(node, "scan_output_axes"), index - states, 0);
    axis += axis < 0 ? trait.value->type.rank : 0;
    Trait scanned = scanned_axis(node, batched + states);
    if (batched)
        scanned.index = trait.index;
    bool is_outer =
        trait.aspect == ASPECT_AXIS && (batched ? trait.index < 2 : trait.index == axis);
    if (is_outer && scanned.value && trait_size(trait) &&
        trait_size(scanned) == trait_size(trait)) {
        follow(tracer, scanned);
        return;
    }
    trait.index -= batched && trait.index > 0;
    step_into_stacked(tracer, node, trait, node_input(node->subgraphs[0].graph->exit, index),
                      (int)axis);
}

void step_into_graph(Tracer *tracer, const Node *node, Trait trait) {
    bool iterates = node->op == OP_Loop || node->op == OP_Scan;
    if (node->op == OP_If) {
        step_into_branches(tracer, node, trait);
    } else if (iterates && trait.aspect == ASPECT_ELEMENT) {
        conclude(tracer, CAUSE_COMPUTED_DATA, node, NULL);
    } else if (iterates) {
        (node->op == OP_Loop ? step_into_loop : step_into_scan)(tracer, node, trait);
    } else {
        const Graph *body = node->body ? node->body : node->subgraphs[0].graph;
        const Value *result = node_input(body->exit, output_index(trait.value));
        if (result)
            follow(tracer, counterpart(trait, result));
    }
}

/* A scanned input loses an axis on its way in, so its size is looked for among them all. */
static bool follow_equal_axis(Tracer *tracer, Trait trait, const Value *value) {
    for (int axis = trait.index; value && axis >= 0 && axis < item_type(value)->rank; axis++) {
        Trait there = {value, ASPECT_AXIS, axis, NULL};
        if (trait.aspect == ASPECT_AXIS && trait_size(there) == trait_size(trait)) {
            follow(tracer, there);
            return true;
        }
    }
    return false;
}

void step_out_of_graph(Tracer *tracer, const Node *owner, Trait trait) {
    const Graph *graph = trait.value->graph;
    int index = 0;
    while (graph->inputs.items[index] != trait.value)
        index++;
    const Value *actual = node_input(owner, index + (owner->op == OP_Scan && owner->opset < 9));
    if (owner->op == OP_Call && actual)
        follow(tracer, counterpart(trait, actual));
    else if (owner->op == OP_Loop && index < FIRST_CARRIED)
        conclude(tracer, is_lost(trait) ? CAUSE_LOOP_COUNT : CAUSE_OPERATOR, owner, NULL);
    else if (trait.aspect == ASPECT_ELEMENT)
        conclude(tracer, CAUSE_COMPUTED_DATA, owner, NULL);
    else if (follow_unchanged(tracer, trait, actual) || follow_equal_axis(tracer, trait, actual))
        return;
    else if (owner->op == OP_Loop)
        blame_carried(tracer, owner, index - FIRST_CARRIED);
    else
        conclude(tracer, CAUSE_SEQUENCE, owner, value_label(actual ? actual : trait.value));
}
