#include "rules/rules.h"

static const Rule *const rules[] = {
#define RULE(name) &name##_rule,
#include "rules/rules.def"
};

onnxfix_finding *report(Checker *checker, const Node *node, const char *message) {
    Findings *findings = checker->findings;
    onnxfix_finding finding = {.code = checker->rule->code,
                               .severity = checker->rule->severity,
                               .message = arena_string(findings->arena, message),
                               .fixable = checker->rule->fixable};
    if (node) {
        finding.node = arena_string(findings->arena, node_label(node));
        finding.op = arena_string(findings->arena, node_op_text(node));
        finding.source = arena_string(findings->arena, node_source(node));
    }
    VEC_PUSH(findings->arena, findings->list, finding);
    return &findings->list.items[findings->list.count - 1];
}

const char *rule_code_at(size_t index) {
    return index < COUNT_OF(rules) ? rules[index]->code : NULL;
}

static void apply_rules(Checker *checker, Graph *graph, Node *node) {
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        checker->rule = rules[i];
        if (checker->is_fixed && rules[i]->fixable)
            continue;
        if (node && rules[i]->check_node)
            rules[i]->check_node(checker, node);
        if (!node && rules[i]->check_graph)
            rules[i]->check_graph(checker, graph);
    }
}

static void check_graph(Checker checker, Graph *graph) {
    apply_rules(&checker, graph, NULL);
    FOR_NODES (node, graph) {
        apply_rules(&checker, graph, node);
        arena_reset(graph->ir->space.scratch);
        Checker inner = checker;
        if (node->body) {
            const Target *target = graph->ir->target;
            inner.is_in_plugin |= target && target_has(target, node_op_text(node));
            check_graph(inner, node->body);
        }
        inner.may_not_run = true;
        for (int i = 0; i < node->subgraph_count; i++)
            check_graph(inner, node->subgraphs[i].graph);
    }
}

void check_model(Ir *ir, Findings *findings, bool is_fixed, const Prognosis *prognosis) {
    Checker checker = {.findings = findings,
                       .is_fixed = is_fixed,
                       .has_static_inputs = true,
                       .prognosis = prognosis};
    for (size_t i = 0; i < ir->graph->inputs.count; i++)
        checker.has_static_inputs &= type_is_static(&ir->graph->inputs.items[i]->type, NULL);
    check_graph(checker, ir->graph);
}
