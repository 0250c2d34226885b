/* Softmax and the normalizations. Statistics are never kept in 16 bits, where squares overflow. */
#include "cures/along.h"
#include "cures/formulas.h"
#include "lower/coordinates.h"

enum { MOST_PARAMETERS = 1 << 20, NEWEST_MEAN_VARIANCE = 29 };

static bool softmax_by_reductions(Node *node, const Attempt *attempt) {
    (void)attempt;
    Along along;
    Ints axes = INTS(node_int(node, "axis", -1));
    if (read_along(node, &along))
        axes = axes_of(&along);
    else if (node->opset < 13 || !dtype_is_float(in_type(node, 0)->dtype))
        return false;
    Builder b = dialect_at(node);
    return replace_narrowed(
        &b, node, build_softmax_from_reductions(&b, node->op, widened(&b, node, 0), axes));
}

/* The other way round, the logarithm of a share that underflows would be lost. */
static bool softmax_by_logarithm(Node *node, const Attempt *attempt) {
    Builder b = builder_at(node);
    if (target_has(attempt->target, "Softmax") || !target_has(attempt->target, "LogSoftmax"))
        return false;
    Value *logarithm = BUILD_WITH(&b, LogSoftmax, attrs_of(node), node_input(node, 0));
    return replace_node(node, BUILD(&b, Exp, logarithm));
}

/* A vector of zeros stays as it is. Variant 1 needs no comparison for that. */
static bool decompose_lp(Node *node, const Attempt *attempt) {
    int64_t p = node_int(node, "p", 2);
    if ((p != 1 && p != 2) || unfit_for_formula(node, 0))
        return false;
    Builder b = dialect_at(node);
    Value *x = widened(&b, node, 0), *terms = p == 1 ? BUILD(&b, Abs, x) : BUILD(&b, Mul, x, x);
    Value *norm = build_reduce(&b, OP_ReduceSum, terms, INTS(node_int(node, "axis", -1)), true);
    norm = p == 1 ? norm : BUILD(&b, Sqrt, norm);
    Value *is_zero = attempt->variant ? plus_number(&b, negated(&b, step_above_zero(&b, norm)), 1)
                                      : BUILD(&b, Equal, norm, build_number_like(&b, x, 0));
    norm = BUILD(&b, Add, norm, build_cast(&b, is_zero, x->type.dtype));
    return replace_narrowed(&b, node, BUILD(&b, Div, x, norm));
}

/* The formula of the newest version holds for all, with its default epsilon. */
static bool decompose_mean_variance(Node *node, const Attempt *attempt) {
    return !find_lowering(node->op, NEWEST_MEAN_VARIANCE)->down(node, attempt->goal);
}

static bool decompose_lrn(Node *node, const Attempt *attempt) {
    (void)attempt;
    enum { WIDEST = 64 };
    int64_t size = node_int(node, "size", 0);
    if (size < 1 || size > WIDEST || in_rank(node, 0) < 2 || unfit_for_formula(node, 1))
        return false;
    Builder b = dialect_at(node);
    Value *x = widened(&b, node, 0), *sum = NULL;
    Value *before = count_of(&b, (size - 1) / 2), *after = count_of(&b, size / 2);
    Value *squares = pad_axis(&b, BUILD(&b, Mul, x, x), 1, before, after, 0);
    for (int64_t i = 0; i < size; i++) {
        Value *part = build_span(&b, squares, 1, i, i == size - 1 ? INT32_MAX : i + 1 - size);
        sum = sum ? BUILD(&b, Add, sum, part) : part;
    }
    sum = times_number(&b, sum, node_float(node, "alpha", 1e-4F) / (double)size);
    sum = plus_number(&b, sum, node_float(node, "bias", 1));
    Value *power = BUILD(&b, Pow, sum, build_number_like(&b, x, node_float(node, "beta", 0.75)));
    return replace_narrowed(&b, node, BUILD(&b, Div, x, power));
}

/* A parameter, ready to broadcast along the channels. */
static Value *per_channel(Builder *b, const Node *node, Value *vector) {
    int trailing = node_int(node, "spatial", 1) ? in_rank(node, 0) - 2 : 0;
    return trailing > 0 ? with_trailing_axes(b, vector, 1, trailing) : vector;
}

static Value *scaled_and_shifted(Builder *b, const Node *node, Value *x, Value *scale,
                                 Value *bias) {
    x = BUILD(b, Mul, x, per_channel(b, node, scale));
    return BUILD(b, Add, x, per_channel(b, node, bias));
}

static Value *deviation_from(Builder *b, const Node *node, Value *variance) {
    return BUILD(b, Sqrt, plus_number(b, variance, node_float(node, "epsilon", 1e-5F)));
}

static Value *build_running_average(Builder *b, const Node *node, int index, Value *current) {
    double momentum = node_float(node, "momentum", 0.9F);
    Value *kept = times_number(b, widened(b, node, index + 2), momentum);
    return narrowed(b, node, index, BUILD(b, Add, kept, times_number(b, current, 1 - momentum)));
}

static bool decompose_batch(Node *node, const Attempt *attempt) {
    (void)attempt;
    bool trains = node_int(node, "training_mode", 0);
    int rank = in_rank(node, 0);
    /* Before opset 14, further outputs ask for training, whose results were never pinned down. */
    if (rank < 2 || unfit_for_formula(node, 1) || (!trains && node->output_count > 1))
        return false;
    Builder b = dialect_at(node);
    int64_t others[MAX_RANK] = {0};
    for (int axis = 2; axis < rank; axis++)
        others[axis - 1] = axis;
    Ints axes = {others, rank - 1};
    Value *x = widened(&b, node, 0), *results[3] = {0};
    Value *mean = trains ? build_reduce(&b, OP_ReduceMean, x, axes, false) : widened(&b, node, 3);
    x = BUILD(&b, Sub, x, per_channel(&b, node, mean));
    Value *variance = trains ? build_reduce(&b, OP_ReduceMean, BUILD(&b, Mul, x, x), axes, false)
                             : widened(&b, node, 4);
    Value *scale = widened(&b, node, 1);
    scale = BUILD(&b, Div, scale, deviation_from(&b, node, variance));
    results[0] =
        narrowed(&b, node, 0, scaled_and_shifted(&b, node, x, scale, widened(&b, node, 2)));
    for (int i = 1; trains && i <= 2; i++)
        results[i] = build_running_average(&b, node, i, i == 1 ? mean : variance);
    return !replace_outputs(node, (Values){results, 3});
}

static bool decompose_instance(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (in_rank(node, 0) < 3 || unfit_for_formula(node, 1))
        return false;
    Builder b = dialect_at(node);
    Ints axes = axes_between(&b, 2, in_rank(node, 0));
    Value *x = widened(&b, node, 0), *scale = widened(&b, node, 1), *bias = widened(&b, node, 2);
    x = BUILD(&b, Sub, x, build_reduce(&b, OP_ReduceMean, x, axes, true));
    Value *variance = build_reduce(&b, OP_ReduceMean, BUILD(&b, Mul, x, x), axes, true);
    x = BUILD(&b, Div, x, deviation_from(&b, node, variance));
    return replace_narrowed(&b, node, scaled_and_shifted(&b, node, x, scale, bias));
}

static bool detach_instance_parameters(Node *node, const Attempt *attempt) {
    Value *x = node_input(node, 0), *scale = node_input(node, 1), *bias = node_input(node, 2);
    int64_t channels = max_int(fixed_size(x, 1), fixed_size(scale, 0));
    if (in_rank(node, 0) < 3 || unfit_for_formula(node, 1) || channels < 1 ||
        channels > MOST_PARAMETERS || (scale->constant && bias->constant) ||
        !target_has(attempt->target, op_name(node->op)))
        return false;
    Builder b = dialect_at(node);
    Value *ones = repeated(&b, x->type.dtype, (int)channels, 1);
    Value *zeros = repeated(&b, x->type.dtype, (int)channels, 0);
    x = BUILD_WITH(&b, InstanceNormalization, attrs_of(node), x, ones, zeros);
    return replace_node(node, scaled_and_shifted(&b, node, x, scale, bias));
}

/* The axes after the channels become two in variant 0, and one in variant 1. */
static bool change_spatial_rank(Node *node, const Attempt *attempt) {
    int rank = in_rank(node, 0), wanted = attempt->variant ? 3 : 4;
    if (rank < 2 || rank == wanted || node->output_count > 1 || !node_int(node, "spatial", 1) ||
        !target_has(attempt->target, op_name(node->op)))
        return false;
    Builder b = dialect_at(node), same = builder_at(node);
    Value *x = node_input(node, 0), *inputs[5];
    Ints added = axes_between(&b, rank, wanted);
    for (int i = 1; i < node->input_count; i++)
        inputs[i] = node_input(node, i);
    if (added.count) {
        inputs[0] = build_unsqueeze(&b, x, added);
    } else {
        Value *counts[2] = {count_along(&b, x, 2, attempt->variant ? rank : rank - 1)};
        counts[1] = build_size(&b, x, rank - 1);
        inputs[0] = regroup(&b, x, 2, (Values){counts, wanted - 2});
    }
    Value *y = build_value(&same, node->op, (Values){inputs, node->input_count}, attrs_of(node));
    return replace_node(
        node, added.count ? build_squeeze(&b, y, added)
                          : build_reshape_exactly(&b, y, build_sizes_between(&b, x, 0, rank)));
}

static bool drop_unused_statistics(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (node->output_count < 2 || output_is_used(node, 1) || output_is_used(node, 2))
        return false;
    Builder b = builder_at(node);
    Values inputs = VALUES(node_input(node, 0), node_input(node, 1), node_input(node, 2));
    return replace_node(node, build_value(&b, node->op, inputs, attrs_of(node)));
}

/* Whether a constant operand has one element for each of the axes from `axis` on. */
static bool is_full_constant(const Value *operand, const Value *x, int axis) {
    Type normalized = tensor_type(x->type.dtype, x->type.rank - axis, x->type.dims + axis);
    return operand->constant && type_same_shape(&operand->type, &normalized);
}

/* The plainest LayerNormalization or RMSNormalization: over the last axis, with constant vectors.
 * Operands of any other kind are applied afterwards. */
static bool plain_layer_form(Node *node, const Attempt *attempt) {
    Value *x = node_input(node, 0), *scale = node_input(node, 1), *bias = node_input(node, 2);
    int rank = in_rank(node, 0), axis = axis_within(node_int(node, "axis", -1), rank);
    if (axis < 0 || unfit_for_formula(node, 1) || scale->type.dtype != x->type.dtype ||
        output_is_used(node, 1) || output_is_used(node, 2) ||
        !target_has(attempt->target, op_name(node->op)))
        return false;
    Builder b = dialect_at(node), same = builder_at(node);
    Value *count = count_along(&b, x, axis, rank), *operands[2] = {0};
    int64_t length = fixed_count(count);
    if (length < 1 || length > MOST_PARAMETERS)
        return false;
    bool stays = is_full_constant(scale, x, axis) && (!bias || is_full_constant(bias, x, axis));
    for (int i = 0; i < (node->op == OP_LayerNormalization ? 2 : 1); i++)
        operands[i] = stays && node_input(node, i + 1)
                          ? build_reshape(&b, node_input(node, i + 1), INTS(length))
                          : repeated(&b, x->type.dtype, (int)length, i == 0);
    Value *y = axis == rank - 1 ? x : regroup(&b, x, axis, VALUES(count));
    Attrs attrs = ATTRS(attr_int(b.ir, "axis", -1), node_attr(node, "epsilon"),
                        node_attr(node, "stash_type"));
    y = build_value(&same, node->op, VALUES(y, operands[0], operands[1]), attrs);
    if (axis < rank - 1)
        y = build_reshape_exactly(&b, y, build_sizes_between(&b, x, 0, rank));
    if (!stays)
        y = BUILD(&b, Mul, y, scale);
    return !replace_outputs(node, VALUES(!stays && bias ? BUILD(&b, Add, y, bias) : y));
}

const Cure norms_cures[] = {
    {OP_Softmax, "decompose", softmax_by_logarithm, 0},
    {OP_Softmax, "decompose", softmax_by_reductions, 0},
    {OP_LogSoftmax, "decompose", softmax_by_reductions, 0},
    {OP_LpNormalization, "decompose", decompose_lp, 2},
    {OP_MeanVarianceNormalization, "decompose", decompose_mean_variance, 0},
    {OP_BatchNormalization, "change-norm-rank", change_spatial_rank, 1},
    {OP_BatchNormalization, "decompose", decompose_batch, 0},
    {OP_InstanceNormalization, "detach-norm-operands", detach_instance_parameters, 0},
    {OP_InstanceNormalization, "change-norm-rank", change_spatial_rank, 2},
    {OP_InstanceNormalization, "decompose", decompose_instance, 0},
    {OP_GroupNormalization, "change-norm-rank", change_spatial_rank, 1},
    {OP_LRN, "change-norm-rank", change_spatial_rank, 1},
    {OP_LRN, "decompose", decompose_lrn, 0},
    {OP_LayerNormalization, "drop-unused-outputs", drop_unused_statistics, 0},
    {OP_LayerNormalization, "plain-layer-norm", plain_layer_form, 0},
    {OP_RMSNormalization, "plain-layer-norm", plain_layer_form, 0},
    {0},
};
