/* Layer, RMS, group and mean-variance normalization. Statistics are never kept in half precision,
 * where squares overflow. */
#include "lower/coordinates.h"
#include "passes/passes.h"

static int statistics_type(const Node *node) {
    bool asks_for_double = node_int(node, "stash_type", DT_FLOAT) == DT_DOUBLE;
    return asks_for_double ? DT_DOUBLE : working_float(in_type(node, 0)->dtype);
}

/* Whether it is a vector that may have one element for a longer last axis of the input. */
static bool may_broadcast(const Value *vector, const Node *node) {
    return type_has_rank(&vector->type, 1) && !dim_at_least(vector->type.dims[0], 2) &&
           !dim_equal(vector->type.dims[0], in_dim(node, 0, -1));
}

/* A scale of ones is simplified away, and a later factor then stands in its place. */
static bool exposes_short_factor(const Node *node) {
    double scale;
    if (!node_input(node, 1) || !value_is_uniform(node_input(node, 1), &scale) || scale != 1)
        return false;
    FOR_USES (use, node->outputs[0])
        for (int i = 0; use->node->op == OP_Mul && i < use->node->input_count; i++)
            if (node_input(use->node, i) && may_broadcast(node_input(use->node, i), node))
                return true;
    return false;
}

/* Runtimes fuse the form with Pow, and old ones then assume that this holds without checking. */
static bool is_plain(const Node *node, Ints axes) {
    bool plain = axes.count == 1 && axes.items[0] == -1 && !exposes_short_factor(node);
    for (int i = 1; i < node->input_count; i++)
        plain &= !node_input(node, i) ||
                 (in_rank(node, i) == 1 && in_type(node, i)->dtype == in_type(node, 0)->dtype &&
                  !may_broadcast(node_input(node, i), node));
    return plain;
}

static Value *mean_square(Builder *b, const Node *node, Value *x, Ints axes) {
    Value *square =
        is_plain(node, axes) ? BUILD(b, Pow, x, build_number_like(b, x, 2)) : BUILD(b, Mul, x, x);
    return build_reduce(b, OP_ReduceMean, square, axes, true);
}

static Value *root_mean_square(Builder *b, const Node *node, Value *x, Ints axes) {
    double epsilon = node_float(node, "epsilon", 1e-5F);
    return BUILD(b, Sqrt, plus_number(b, mean_square(b, node, x, axes), epsilon));
}

typedef struct Standardized {
    Value *y, *mean, *deviation;
} Standardized;

static Standardized standardize(Builder *b, const Node *node, Value *x, Ints axes) {
    Value *mean = build_reduce(b, OP_ReduceMean, x, axes, true);
    Value *centered = BUILD(b, Sub, x, mean);
    Value *deviation = root_mean_square(b, node, centered, axes);
    return (Standardized){BUILD(b, Div, centered, deviation), mean, deviation};
}

/* Counted from the end, they need no rank where `axis` is negative. */
static const char *trailing_axes(Builder *b, const Node *node, Ints *axes) {
    int64_t axis = node_int(node, "axis", -1);
    const char *problem = unfit_for_formula(node, axis >= 0);
    if (problem)
        return problem;
    if (axis >= 0)
        axis -= in_rank(node, 0);
    if (axis >= 0 || axis < -MAX_RANK)
        return "its axis is out of range";
    *axes = axes_between(b, (int)axis, 0);
    return NULL;
}

static const char *decompose_layer(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Ints axes;
    const char *problem = trailing_axes(&b, node, &axes);
    if (problem)
        return problem;
    Value *x = node_input(node, 0), *mean = NULL, *inverse = NULL;
    Standardized result = standardize(&b, node, build_cast(&b, x, statistics_type(node)), axes);
    Value *y = BUILD(&b, Mul, build_cast(&b, result.y, x->type.dtype), node_input(node, 1));
    if (node_input(node, 2))
        y = BUILD(&b, Add, y, node_input(node, 2));
    if (output_is_used(node, 1))
        mean = build_cast(&b, result.mean, node->outputs[1]->type.dtype);
    if (output_is_used(node, 2))
        inverse =
            build_cast(&b, BUILD(&b, Reciprocal, result.deviation), node->outputs[2]->type.dtype);
    return replace_outputs(node, VALUES(y, mean, inverse));
}

static const char *decompose_rms(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Ints axes;
    const char *problem = trailing_axes(&b, node, &axes);
    if (problem)
        return problem;
    Value *x = build_cast(&b, node_input(node, 0), statistics_type(node));
    Value *y = BUILD(&b, Div, x, root_mean_square(&b, node, x, axes)), *scale = node_input(node, 1);
    y = BUILD(&b, Mul, build_cast(&b, y, scale->type.dtype), scale);
    return replace_outputs(node, VALUES(y));
}

enum { PER_CHANNEL_SINCE = 21, MAX_GROUPS = 1 << 20 };

static const char *unfit_groups(const Node *node, int ranked) {
    int64_t groups = node_int(node, "num_groups", 0), channels = fixed_size(node_input(node, 0), 1);
    if (groups < 1 || groups > MAX_GROUPS || (channels >= 0 && channels % groups))
        return "its number of groups does not suit its channels";
    if (in_rank(node, 0) == 0 || in_rank(node, 0) == 1)
        return "its input has no channels";
    return unfit_for_formula(node, ranked);
}

/* Before opset 21, the scale and the bias have one element for each group. */
static const char *spread_over_channels(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_groups(node, 0);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Value *channels = build_size(&b, node_input(node, 0), 1);
    Value *width = count_quotient(&b, channels, count_of(&b, node_int(node, "num_groups", 1)));
    Value *group_of = BUILD(&b, Div, positions_below(&b, channels), width);
    for (int i = 1; i <= 2; i++)
        node_set_input(node, i, build_gather(&b, node_input(node, i), group_of, 0));
    if (in_type(node, 0)->dtype == DT_DOUBLE)
        node_set_attr(node, attr_int(b.ir, "stash_type", DT_DOUBLE));
    return NULL;
}

/* Of [batch, group, element]. Runtimes have InstanceNormalization only in single precision. */
static Value *standardize_groups(Builder *b, const Node *node, Value *x, int64_t groups) {
    if (x->type.dtype == DT_DOUBLE)
        return standardize(b, node, x, INTS(2)).y;
    Attr epsilon = attr_float(b->ir, "epsilon", node_float(node, "epsilon", 1e-5F));
    Value *ones = repeated(b, DT_FLOAT, (int)groups, 1);
    Value *zeros = repeated(b, DT_FLOAT, (int)groups, 0);
    return BUILD_WITH(b, InstanceNormalization, ATTRS(epsilon), x, ones, zeros);
}

/* The number of elements in a group, or -1. */
static int64_t group_size(const Value *x, int64_t groups) {
    Type sample = tensor_type(x->type.dtype, x->type.rank - 1, x->type.dims + 1);
    return type_count(&sample) > 0 ? type_count(&sample) / groups : -1;
}

/* Also from opset 21 to 18, whose version is deprecated and fails ONNX's checker. */
static const char *decompose_groups(Node *node, Goal goal) {
    const char *problem = unfit_groups(node, 1);
    if (!problem && node->schema->since < PER_CHANNEL_SINCE)
        problem = spread_over_channels(node, goal);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int rank = x->type.rank;
    int64_t groups = node_int(node, "num_groups", 1);
    /* The reshapes of ONNX's own definition, which runtimes recognise. */
    Value *y = build_reshape(&b, build_cast(&b, x, statistics_type(node)),
                             INTS(0, groups, group_size(x, groups)));
    y = standardize_groups(&b, node, y, groups);
    y = BUILD(&b, Reshape, y, BUILD(&b, Shape, x));
    y = build_cast(&b, y, x->type.dtype);
    Value *scale = node_input(node, 1), *bias = node_input(node, 2);
    if (rank > 2) {
        scale = build_unsqueeze(&b, scale, axes_between(&b, 1, rank - 1));
        bias = build_unsqueeze(&b, bias, axes_between(&b, 1, rank - 1));
    }
    return replace_outputs(node, VALUES(BUILD(&b, Add, BUILD(&b, Mul, y, scale), bias)));
}

/* Before opset 29, runtimes leave epsilon out, and the variance is found by a formula that cancels.
 */
static const char *mean_variance_down(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 0);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Ints axes = node_attr(node, "axes") ? node_ints(node, "axes") : INTS(0, 2, 3);
    Value *x = build_cast(&b, node_input(node, 0), statistics_type(node));
    Value *centered = BUILD(&b, Sub, x, build_reduce(&b, OP_ReduceMean, x, axes, true));
    Value *deviation = BUILD(&b, Sqrt, mean_square(&b, node, centered, axes));
    Value *y =
        BUILD(&b, Div, centered, plus_number(&b, deviation, node_float(node, "epsilon", 1e-9F)));
    return replace_outputs(node, VALUES(build_cast(&b, y, in_type(node, 0)->dtype)));
}

const Lowering norms_lowerings[] = {
    {OP_GroupNormalization, 18, decompose_groups, NULL, 9, "the rank must be known"},
    {OP_GroupNormalization, 21, decompose_groups, spread_over_channels, 0,
     "the rank must be known"},
    {OP_LayerNormalization, 17, decompose_layer, NULL, 9, NULL},
    {OP_MeanVarianceNormalization, 29, mean_variance_down, NULL, 0, NULL},
    {OP_RMSNormalization, 23, decompose_rms, NULL, 9, NULL},
    {0},
};
