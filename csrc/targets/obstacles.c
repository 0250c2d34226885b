/* Holding a node against a target. */
#include "targets/entry.h"

static const Limit missing = {.effect = REFUSED, .why = "it does not have this operator"};
static const Limit missing_custom = {
    .effect = REFUSED,
    .why =
        "it does not have this operator; if a plugin supplies it, declare that in a target file"};

const Condition *condition_of(const Target *target, Test *test) {
    const Limit *limit = test->limit;
    if (!test->condition && limit->when)
        test->condition = parse_condition(target->arena, limit->when, limit->operators);
    return test->condition;
}

bool target_has(const Target *target, const char *name) {
    const Entry *entry = map_get(&target->operators, name);
    return entry && (entry->is_supported || entry->is_plugin);
}

static void apply_tests(const Target *target, const char *name, const Subject *subject,
                        Obstacles *found) {
    const Entry *entry = map_get(&target->operators, name);
    for (size_t i = 0; entry && i < entry->tests.count; i++) {
        if (entry->is_plugin && !entry->tests.items[i]->binds_plugins)
            continue;
        const Condition *condition = condition_of(target, entry->tests.items[i]);
        if (!condition || condition_holds(condition, subject))
            VEC_PUSH(subject->ir->space.scratch, *found, entry->tests.items[i]->limit);
    }
}

static bool is_folded_away(const Target *target, const Node *node) {
    if (!target->runtime || !target->runtime->folds_constants || !node->schema)
        return false;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !is_fixed_value(node->outputs[i]))
            return false;
    return true;
}

/* The name under which the target lists the node's operator. */
static const char *listed_name(const Target *target, const Node *node) {
    const char *name = node_op_text(node), *separator = strstr(name, "::");
    if (node->schema || target_has(target, name))
        return name;
    const char *anywhere =
        arena_format(node_ir(node)->space.scratch, "*::%s", separator ? separator + 2 : name);
    return target_has(target, anywhere) ? anywhere : name;
}

Obstacles find_obstacles(const Target *target, Node *node) {
    Subject subject = {node_ir(node), node, NULL, target->chip};
    const char *name = listed_name(target, node);
    const Entry *entry = map_get(&target->operators, name);
    Obstacles found = {0};
    if (entry && entry->is_plugin) {
        apply_tests(target, name, &subject, &found);
    } else if (node->op == OP_Call) {
        apply_tests(target, "function", &subject, &found);
    } else if (entry && entry->is_supported) {
        apply_tests(target, name, &subject, &found);
        apply_tests(target, "*", &subject, &found);
    } else {
        VEC_PUSH(subject.ir->space.scratch, found, node->schema ? &missing : &missing_custom);
    }
    if (entry && entry->is_never_folded)
        return found;
    return found.count && is_folded_away(target, node) ? (Obstacles){0} : found;
}

Obstacles find_interface_obstacles(const Target *target, const Value *value, const char *role) {
    Obstacles found = {0};
    apply_tests(target, role, &(Subject){value->graph->ir, NULL, value, target->chip}, &found);
    return found;
}

static Effect graver(Effect a, Effect b) {
    return a > b ? a : b;
}

static Effect effect_within(const Target *target, Graph *graph) {
    Effect effect = EFFECT_NONE;
    FOR_NODES (node, graph) {
        effect = graver(effect, effect_on(target, node));
        for (int i = 0; i < node->subgraph_count; i++)
            effect = graver(effect, effect_within(target, node->subgraphs[i].graph));
    }
    return effect;
}

Effect effect_on(const Target *target, Node *node) {
    Obstacles found = find_obstacles(target, node);
    Effect effect = EFFECT_NONE;
    for (size_t i = 0; i < found.count; i++)
        effect = graver(effect, found.items[i]->effect);
    if (node->body && !target_has(target, node_op_text(node)))
        effect = graver(effect, effect_within(target, node->body));
    return effect;
}
