/* Findings. Each file holds one rule: its explanation, its test and its code. */
#pragma once

#include "targets/target.h"

typedef struct Findings {
    Arena *arena; /* outlives the IR */
    VEC(onnxfix_finding) list;
} Findings;

/* What fix would leave of the target's obstacles. */
typedef struct Prognosis {
    int missed_opset; /* the one that was asked for, if the model has another */
    int opset;        /* 0 if fix would fail */
    int64_t ir_version;
    Table leftovers;
} Prognosis;

typedef struct Leftover {
    const Pb__Node *origin;
    Effect effect; /* the gravest among the nodes that come of it */
} Leftover;

/* How the caller departs from the usual rules. Each set has a bit per row of rules.def. */
typedef struct RuleChoice {
    uint64_t extra;   /* optional rules that are to run */
    uint64_t ignored; /* neither reported nor cured */
} RuleChoice;

typedef struct Checker {
    Findings *findings;
    const struct Rule *rule;
    RuleChoice choice;
    bool is_fixed;    /* fix has just run, so what it cures is cured */
    bool may_not_run; /* inside a subgraph */
    bool has_static_inputs;
    bool is_in_plugin;          /* inside a function that the target supplies itself */
    const Prognosis *prognosis; /* or NULL */
} Checker;

typedef struct Rule {
    const char *code;
    onnxfix_severity severity;
    bool fixable;
    bool is_optional; /* it runs only on request */
    void (*check_node)(Checker *checker, Node *node);
    void (*check_graph)(Checker *checker, Graph *graph);
    /* The last steps of a fix, for what no rewrite cures. The second gets the exported message. It
     * may set that message's own fields, but shares all that they point to with the old model. */
    void (*cure_graph)(Ir *ir);
    void (*cure_message)(Ir *ir, Pb__Model *model);
    /* The rest is for `onnxfix explain CODE` and docs/findings.md, which `make generate` writes. */
    const char *explanation;  /* in Markdown: what it means, why it matters, and the cure */
    const char *severities;   /* "warning or note", if the test changes `severity` */
    const char *fixable_when; /* "where ...", if the test changes `fixable` */
} Rule;

#define RULE(name) extern const Rule name##_rule;
#include "rules/rules.def"
#undef RULE

/* NULL past the last rule. */
const char *rule_code_at(size_t index);
/* Its bit in a RuleChoice, or 0 if no rule has the code. */
uint64_t rule_bit(const char *code);
/* The model has been inferred. */
void check_model(Ir *ir, Findings *findings, RuleChoice choice, bool is_fixed,
                 const Prognosis *prognosis);
void cure_in_graph(Ir *ir, RuleChoice choice);
void cure_in_message(Ir *ir, Pb__Model *model, RuleChoice choice);
/* For a rule that sums up the whole model: each node, those of subgraphs and calls included. */
void visit_all_nodes(Graph *graph, void (*visit)(Node *node, void *user), void *user);
/* Whether the node runs only where an If chooses so. */
bool is_in_branch(const Node *node);
void note_leftovers(Prognosis *prognosis, Graph *graph);
/* The test of target-opset. */
bool fits_release(const Ir *ir, const Release *release);
/* `node` may be NULL. Returns the finding, for a rule that has more to say. */
onnxfix_finding *report(Checker *checker, const Node *node, const char *message);
void report_invalid_graph(Findings *findings, const char *message);
/* The test of unknown-operator, which makes other findings on the node redundant. */
bool is_missing_from_opset(const Node *node);

#define REPORT(checker, node, ...)                                                                 \
    report(checker, node, arena_format((checker)->findings->arena, __VA_ARGS__))
