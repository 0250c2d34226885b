/* Operators that have a training mode. */
#include "lower/formula.h"

static bool is_zero(const Value *value) {
    double number;
    return value_scalar(value, &number) && number == 0;
}

static const char *dropout_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *training = node_input(node, 2), *mask = NULL;
    if (training && !is_zero(training) && !is_zero(node_input(node, 1)))
        return "before opset 12, it cannot be in training mode";
    if (output_is_used(node, 1))
        mask = BUILD(&b, Expand, build_scalar(&b, DT_BOOL, 1), BUILD(&b, Shape, x));
    double ratio = 0.5;
    if (mask || (node_input(node, 1) && !value_scalar(node_input(node, 1), &ratio)))
        return replace_outputs(node, VALUES(x, mask));
    node_set_input_count(node, 1);
    node_remove_attr(node, "seed");
    node_set_attr(node, attr_float(b.ir, "ratio", ratio));
    return NULL;
}

static const char *without_mask(Node *node, Goal goal) {
    (void)goal;
    if (output_is_used(node, 1))
        return "before opset 12, runtimes disagree on what its mask holds";
    node->output_count = 1;
    return NULL;
}

static const char *dropout_up(Node *node, Goal goal) {
    Builder b = builder_at(node);
    if (node_attr(node, "ratio"))
        node_set_input(node, 1, build_scalar(&b, DT_FLOAT, node_float(node, "ratio", 0)));
    node_remove_attr(node, "ratio");
    return without_mask(node, goal);
}

/* The widest type among the inputs, and at least float32; unknown if any is. */
static int statistics_type(const Node *node) {
    int widest = DT_FLOAT;
    for (int i = 0; i < node->input_count; i++) {
        if (!in_type(node, i)->dtype)
            return DT_UNKNOWN;
        widest = in_type(node, i)->dtype == DT_DOUBLE ? DT_DOUBLE : widest;
    }
    return widest;
}

static const char *replace_in_own_types(Builder *b, Node *node, Value *const *results) {
    Value *typed[3] = {0};
    for (int i = 0; i < 3; i++)
        if (output_is_used(node, i))
            typed[i] = build_cast(b, results[i], in_type(node, i ? 3 : 0)->dtype);
    return replace_outputs(node, (Values){typed, 3});
}

static const char *mixed_types_down(Node *node, Goal goal) {
    (void)goal;
    int dtype = in_type(node, 0)->dtype, wide = statistics_type(node);
    if (!wide || (in_type(node, 1)->dtype == dtype && in_type(node, 3)->dtype == dtype))
        return NULL;
    Builder b = dialect_at(node);
    Value *inputs[5];
    for (int i = 0; i < 5; i++)
        inputs[i] = build_cast(&b, node_input(node, i), wide);
    Node *uniform =
        build_node(&b, node->op, (Values){inputs, 5}, attrs_of(node), node->output_count);
    return replace_in_own_types(&b, node, uniform->outputs);
}

static Value *build_running_average(Builder *b, Value *old, Value *current, double momentum) {
    old = build_cast(b, old, current->type.dtype);
    Value *kept = BUILD(b, Mul, old, build_number_like(b, old, momentum));
    return BUILD(b, Add, kept, BUILD(b, Mul, current, build_number_like(b, old, 1 - momentum)));
}

/* Normalizes with the batch's own statistics, through the operator's inference mode. */
static const char *decompose_training(Node *node) {
    Builder b = dialect_at(node);
    int rank = in_rank(node, 0), wide = statistics_type(node);
    if (rank < 2 || !wide)
        return "in training mode, the ranks and types of its inputs must be known";
    int64_t others[MAX_RANK];
    for (int i = 0; i < rank - 1; i++)
        others[i] = i ? i + 1 : 0;
    Ints axes = {others, rank - 1};
    Value *x = build_cast(&b, node_input(node, 0), wide);
    Value *center = build_reduce(&b, OP_ReduceMean, x, axes, true);
    Value *deviation = BUILD(&b, Sub, x, center), *mean = build_squeeze(&b, center, axes);
    Value *squares = BUILD(&b, Mul, deviation, deviation);
    Value *variance = build_reduce(&b, OP_ReduceMean, squares, axes, false);
    Value *scale = build_cast(&b, node_input(node, 1), wide);
    Value *bias = build_cast(&b, node_input(node, 2), wide);
    Value *results[3] = {BUILD_WITH(&b, BatchNormalization, ATTRS(node_attr(node, "epsilon")), x,
                                    scale, bias, mean, variance)};
    for (int i = 1; i < 3; i++)
        if (output_is_used(node, i))
            results[i] =
                build_running_average(&b, node_input(node, 2 + i), i == 1 ? mean : variance,
                                      node_float(node, "momentum", 0.9));
    return replace_in_own_types(&b, node, results);
}

static const char *batch_norm_down(Node *node, Goal goal) {
    if (node_int(node, "training_mode", 0))
        return decompose_training(node);
    if (output_is_used(node, 1) || output_is_used(node, 2))
        return "it has running statistics only in training mode";
    node->output_count = 1;
    return mixed_types_down(node, goal);
}

/* It used to be the number of outputs that selected the mode. */
static const char *batch_norm_up(Node *node, Goal goal) {
    (void)goal;
    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return decompose_training(node);
    node->output_count = 1;
    return NULL;
}

const Lowering training_lowerings[] = {
    {OP_BatchNormalization, 14, batch_norm_down, batch_norm_up, 0, NULL},
    {OP_BatchNormalization, 15, mixed_types_down, NULL, 0, NULL},
    {OP_Dropout, 10, without_mask, without_mask, 0, NULL},
    {OP_Dropout, 12, dropout_down, dropout_up, 0, "no training mode, unless `ratio` is 0"},
    {0},
};
