/* Four findings on a node, input or output, which differ only in the effect on the target. */
#include "rules/rules.h"

static Effect effect_of(const Rule *rule) {
    return rule == &target_refuses_rule        ? REFUSED
           : rule == &target_wrong_result_rule ? WRONG
           : rule == &target_cpu_fallback_rule ? ON_CPU
                                               : RISKY;
}

static const char *describe(const Target *target, Arena *arena, const Limit *limit) {
    static const char *const verbs[] = {[RISKY] = "may stumble over it",
                                        [ON_CPU] = "runs it on the CPU",
                                        [WRONG] = "runs it, but gives wrong results",
                                        [REFUSED] = "refuses it"};
    return arena_format(arena, "%s %s: %s", target->name, verbs[limit->effect], limit->why);
}

static const char *first_release_for(const Target *target, Node *node, Effect effect) {
    for (target = newer_target(target); target; target = newer_target(target))
        if (is_worse(effect, effect_on(target, node)))
            return arena_format(node_ir(node)->space.scratch, "; it works from %s %s",
                                target->runtime->name, target->release.version);
    return "";
}

static bool is_same(const void *entry, const void *key) {
    return ((const Leftover *)entry)->origin == key;
}

static Leftover *leftover_of(const Prognosis *prognosis, const Pb__Node *origin) {
    return table_find(&prognosis->leftovers, hash_mix(0, (uintptr_t)origin), is_same, origin);
}

void note_leftovers(Prognosis *prognosis, Graph *graph) {
    Ir *ir = graph->ir;
    FOR_NODES (node, graph) {
        Effect effect = effect_on(ir->target, node);
        arena_reset(ir->space.scratch);
        Leftover *leftover = effect ? leftover_of(prognosis, node->origin) : NULL;
        if (effect && !leftover) {
            leftover = NEW(ir->arena, Leftover);
            leftover->origin = node->origin;
            table_add(ir->arena, &prognosis->leftovers, hash_mix(0, (uintptr_t)node->origin),
                      leftover);
        }
        if (leftover && effect > leftover->effect)
            leftover->effect = effect;
        if (node->body)
            note_leftovers(prognosis, node->body);
        for (int i = 0; i < node->subgraph_count; i++)
            note_leftovers(prognosis, node->subgraphs[i].graph);
    }
}

static bool would_be_cured(const Checker *checker, const Node *node, Effect effect) {
    const Prognosis *prognosis = checker->prognosis;
    if (!prognosis || !prognosis->opset)
        return false;
    const Leftover *leftover = leftover_of(prognosis, node->origin);
    return !leftover || is_worse(effect, leftover->effect);
}

static void report_obstacles(Checker *checker, Node *node, Obstacles found) {
    const Target *target = node_ir(node)->target;
    Effect effect = effect_of(checker->rule);
    for (size_t i = 0; i < found.count; i++) {
        if (found.items[i]->effect != effect)
            continue;
        onnxfix_finding *finding = REPORT(
            checker, node, "%s%s", describe(target, node_ir(node)->space.scratch, found.items[i]),
            first_release_for(target, node, effect));
        finding->fixable = would_be_cured(checker, node, effect);
        /* Such a model still works, so only what fix can improve fails a check. */
        if (effect <= ON_CPU && !finding->fixable)
            finding->severity = ONNXFIX_NOTE;
    }
}

/* For all four rules, since judging a node is most of the work of a check. */
static void check_node(Checker *checker, Node *node) {
    static const Rule *const rules[] = {&target_refuses_rule, &target_wrong_result_rule,
                                        &target_cpu_fallback_rule, &target_risk_rule};
    const Target *target = node_ir(node)->target;
    /* A check has looked for an obstacle already, and comes with a prognosis if there is one. */
    if (!target || checker->is_in_plugin || !(checker->is_fixed || checker->prognosis))
        return;
    Obstacles found = find_obstacles(target, node);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        checker->rule = rules[i];
        report_obstacles(checker, node, found);
    }
}

static void check_value(Checker *checker, const Value *value, const char *role) {
    Ir *ir = value->graph->ir;
    Obstacles found = find_interface_obstacles(ir->target, value, role);
    for (size_t i = 0; i < found.count; i++) {
        if (found.items[i]->effect != effect_of(checker->rule))
            continue;
        onnxfix_finding *finding =
            REPORT(checker, NULL, "the %s '%s' is %s, and %s", role, value_label(value),
                   type_text(ir->space.scratch, &value->type),
                   describe(ir->target, ir->space.scratch, found.items[i]));
        if (found.items[i]->effect <= ON_CPU)
            finding->severity = ONNXFIX_NOTE;
    }
}

static void check_interface(Checker *checker, Graph *graph) {
    if (!graph->ir->target || graph != graph->ir->graph)
        return;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (!graph->inputs.items[i]->initializer)
            check_value(checker, graph->inputs.items[i], "input");
    for (int i = 0; i < graph->exit->input_count; i++)
        check_value(checker, node_input(graph->exit, i), "output");
}

const Rule target_refuses_rule = {
    .code = "target-refuses",
    .severity = ONNXFIX_ERROR,
    .fixable_when = "where it has an exact rewrite",
    .check_node = check_node,
    .check_graph = check_interface,
    .explanation =
        "The runtime fails to convert or run the node, or does not take this input or output. If "
        "no rewrite applies, pin the dynamic sizes with `--input-shape`, change the source model,"
        " or supply a plugin and [declare it](targets/custom.md).",
};

const Rule target_wrong_result_rule = {
    .code = "target-wrong-result",
    .severity = ONNXFIX_ERROR,
    .fixable_when = "where it has an exact rewrite",
    .check_graph = check_interface,
    .explanation =
        "The runtime takes the node without complaint and computes something else than ONNX "
        "defines. Run `fix` with the target. If no rewrite applies, change the source model or "
        "use a newer release.",
};

const Rule target_cpu_fallback_rule = {
    .code = "target-cpu-fallback",
    .severity = ONNXFIX_WARNING,
    .severities = "warning or note",
    .fixable_when = "where it has an exact rewrite",
    .check_graph = check_interface,
    .explanation =
        "The node runs, but on the CPU rather than the accelerator, which costs time. It is a "
        "warning if `fix` can move the work to the accelerator, and otherwise a note.",
};

const Rule target_risk_rule = {
    .code = "target-risk",
    .severity = ONNXFIX_WARNING,
    .severities = "warning or note",
    .fixable_when = "where it has an exact rewrite",
    .check_graph = check_interface,
    .explanation =
        "The node works with the runtime's usual settings, but fails with others or draws a "
        "warning from it. It is a warning if `fix` can remove the cause, and otherwise a note.",
};
