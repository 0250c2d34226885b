/* The functions that the conditions of rknn.c and rknn1.c need beyond the common ones. */
#include "targets/rknn_facts.h"

static bool is_settled_within(const Value *value, int *steps_left) {
    const Node *node = value->producer;
    /* The toolkits take an initializer for a constant even if it is also listed as an input. */
    if (value->initializer || value->constant ||
        (value->known && value->known->dtype != DT_SYMBOLIC))
        return true;
    if (!node || !node->schema || node->subgraph_count || node_has_flag(node, RULE_RANDOM) ||
        --*steps_left < 0)
        return false;
    if (node->op == OP_Shape || node->op == OP_Size)
        return true;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && !is_settled_within(node_input(node, i), steps_left))
            return false;
    return true;
}

static Datum settled(const Subject *subject, Datum x) {
    (void)subject;
    int steps_left = MAX_FIXED_SEARCH;
    return datum_number(is_settled_within(x.operand, &steps_left));
}

/* These two pass NULL on, so that a chain of them spells out a pattern. */
static const Node *before(const Node *node, int input, Op op) {
    return node ? value_made_by(node_input(node, input), op) : NULL;
}

static const Node *after(const Node *node, Op op) {
    const Node *user = node && node_output(node, 0) ? value_sole_user(node->outputs[0]) : NULL;
    return user && user->op == op ? user : NULL;
}

/* The root of a mean plus epsilon, which layer and RMS normalization divide by. */
static bool is_deviation(const Node *sqrt) {
    return before(before(sqrt, 0, OP_Add), 0, OP_ReduceMean) != NULL;
}

static const char *pattern_of(const Node *node) {
    switch (node->op) {
    case OP_Erf:
        return before(node, 0, OP_Div) && after(after(node, OP_Add), OP_Mul) ? "gelu" : "";
    case OP_Softplus:
        return after(after(node, OP_Tanh), OP_Mul) ? "mish" : "";
    case OP_Sqrt:
        return is_deviation(node) ? "norm" : "";
    case OP_Reciprocal:
        return is_deviation(before(node, 0, OP_Sqrt)) ? "norm" : "";
    case OP_Div:
        return is_deviation(before(node, 1, OP_Sqrt)) ? "norm" : "";
    default:
        return "";
    }
}

static Datum pattern(const Subject *subject, Datum x) {
    (void)x;
    return datum_word(pattern_of(subject->node));
}

static bool only_moves(const Node *node) {
    return node->op == OP_Transpose || node_has_flag(node, RULE_RESHAPES);
}

static bool is_product(const Node *node) {
    return node && !node->fault && (node->op == OP_MatMul || node->op == OP_Einsum);
}

/* A scale and a mask may lie between the first product and the Softmax. */
static Datum attention_keys(const Subject *subject, Datum x) {
    (void)x;
    enum { MOST_BETWEEN = 6 };
    const Value *scores = node_input(subject->node, 0), *weights = node_output(subject->node, 0);
    if (!scores || !weights || value_is_output(scores))
        return (Datum){0};
    const Node *first = scores->producer, *second = value_sole_user(weights);
    for (int i = 0; i < MOST_BETWEEN; i++) {
        if (first && node_input(first, 0) &&
            (only_moves(first) || first->op == OP_Mul || first->op == OP_Div ||
             first->op == OP_Add))
            first = node_input(first, 0)->producer;
        if (second && node_output(second, 0) && only_moves(second))
            second = value_sole_user(second->outputs[0]);
    }
    return is_product(first) && is_product(second)
               ? (Datum){.kind = OPERAND, .operand = node_input(first, 1)}
               : (Datum){0};
}

static Datum cpu_kernel(const Subject *subject, Datum x) {
    (void)x;
    static const Op of_small_runtime[] = {
        OP_Cast,    OP_Concat,     OP_Div,      OP_Exp,       OP_Gather,    OP_LayerNormalization,
        OP_Reshape, OP_Reciprocal, OP_ReduceL2, OP_ReduceMax, OP_ScatterND, OP_Softmax};
    const char *chip = subject->chip ? subject->chip : "";
    if (!after_prefix(chip, "rv1103") && !after_prefix(chip, "rv1106"))
        return datum_number(!same_string(chip, "rk2118"));
    for (size_t i = 0; i < COUNT_OF(of_small_runtime); i++)
        if (subject->node->op == of_small_runtime[i])
            return datum_number(1);
    return datum_number(0);
}

const Fact rknn_facts[] = {
    {"attention_keys", OF_NODE, attention_keys},
    {"cpu_kernel", OF_NODE, cpu_kernel},
    {"pattern", OF_NODE, pattern},
    {"settled", OF_OPERAND, settled},
    {0},
};
