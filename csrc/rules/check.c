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

_Static_assert(COUNT_OF(rules) <= 64, "a RuleChoice has a bit for each rule");

uint64_t rule_bit(const char *code) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (same_string(rules[i]->code, code))
            return UINT64_C(1) << i;
    return 0;
}

static bool is_chosen(RuleChoice choice, size_t index) {
    return !(choice.ignored >> index & 1) &&
           (!rules[index]->is_optional || choice.extra >> index & 1);
}

void cure_in_graph(Ir *ir, RuleChoice choice) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->cure_graph && is_chosen(choice, i))
            rules[i]->cure_graph(ir);
}

void cure_in_message(Ir *ir, Pb__Model *model, RuleChoice choice) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->cure_message && is_chosen(choice, i))
            rules[i]->cure_message(ir, model);
}

void visit_all_nodes(Graph *graph, void (*visit)(Node *node, void *user), void *user) {
    FOR_NODES (node, graph) {
        visit(node, user);
        if (node->body)
            visit_all_nodes(node->body, visit, user);
        for (int i = 0; i < node->subgraph_count; i++)
            visit_all_nodes(node->subgraphs[i].graph, visit, user);
    }
}

bool is_in_branch(const Node *node) {
    do
        node = node->graph->owner;
    while (node && node->op != OP_If);
    return node != NULL;
}

static void apply_rules(Checker *checker, Graph *graph, Node *node) {
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        checker->rule = rules[i];
        /* This one reports for its sister rules too. */
        bool runs = is_chosen(checker->choice, i) || rules[i] == &target_refuses_rule;
        if (!runs || (checker->is_fixed && rules[i]->fixable))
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

static void drop_ignored(Findings *findings, uint64_t ignored) {
    size_t kept = 0;
    for (size_t i = 0; i < findings->list.count; i++)
        if (!ignored || !(rule_bit(findings->list.items[i].code) & ignored))
            findings->list.items[kept++] = findings->list.items[i];
    findings->list.count = kept;
}

void check_model(Ir *ir, Findings *findings, RuleChoice choice, bool is_fixed,
                 const Prognosis *prognosis) {
    Checker checker = {.findings = findings,
                       .choice = choice,
                       .is_fixed = is_fixed,
                       .has_static_inputs = true,
                       .prognosis = prognosis};
    for (size_t i = 0; i < ir->graph->inputs.count; i++)
        checker.has_static_inputs &= type_is_static(&ir->graph->inputs.items[i]->type, NULL);
    check_graph(checker, ir->graph);
    drop_ignored(findings, choice.ignored);
}
