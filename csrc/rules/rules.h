/* Findings. Each file holds one rule: its explanation, its test and its code. */
#pragma once

#include "ops/ops.h"

typedef struct Findings {
    Arena *arena; /* outlives the IR */
    VEC(onnxfix_finding) list;
} Findings;

typedef struct Checker {
    Findings *findings;
    const struct Rule *rule;
    bool is_fixed;    /* fix has just run, so what it cures is cured */
    bool may_not_run; /* inside a subgraph */
    bool has_static_inputs;
} Checker;

typedef struct Rule {
    const char *code;
    onnxfix_severity severity;
    bool fixable;
    void (*check_node)(Checker *checker, Node *node);
    void (*check_graph)(Checker *checker, Graph *graph);
} Rule;

#define RULE(name) extern const Rule name##_rule;
#include "rules/rules.def"
#undef RULE

/* NULL past the last rule. */
const char *rule_code_at(size_t index);
/* The model has been inferred. */
void check_model(Ir *ir, Findings *findings, bool is_fixed);
/* `node` may be NULL. Returns the finding, for a rule that has more to say. */
onnxfix_finding *report(Checker *checker, const Node *node, const char *message);
void report_invalid_graph(Findings *findings, const char *message);
/* The test of unknown-operator, which makes other findings on the node redundant. */
bool is_missing_from_opset(const Node *node);

#define REPORT(checker, node, ...)                                                                 \
    report(checker, node, arena_format((checker)->findings->arena, __VA_ARGS__))
