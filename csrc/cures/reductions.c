/* The Reduce operators in terms of each other, and of other operators. */
#include <float.h>

#include "cures/along.h"
#include "lower/coordinates.h"

/* Another reduction over the node's axes, which need not be known. */
static Value *reduce_likewise(Builder *b, const Node *node, Op op, Value *x, bool keep_dims) {
    Value *axes = node_input(node, 1);
    if (node_ints(node, "axes").count)
        axes = build_ints(b, node_ints(node, "axes"));
    Attrs attrs =
        ATTRS(attr_int(b->ir, "keepdims", keep_dims), node_attr(node, "noop_with_empty_axes"));
    return build_value(b, op, VALUES(x, axes), attrs);
}

static bool by_sum(Node *node, const Attempt *attempt) {
    (void)attempt;
    int dtype = in_type(node, 0)->dtype;
    bool stays_whole = node->op == OP_ReduceL1 || node->op == OP_ReduceSumSquare;
    if (!dtype_is_float(dtype) && !(stays_whole && dtype_is_integer(dtype)))
        return false;
    Builder b = dialect_at(node);
    Value *y = widened(&b, node, 0);
    if (node->op != OP_ReduceLogSum)
        y = node->op == OP_ReduceL1 ? BUILD(&b, Abs, y) : BUILD(&b, Mul, y, y);
    y = reduce_likewise(&b, node, OP_ReduceSum, y, node_int(node, "keepdims", 1));
    if (!stays_whole)
        y = node->op == OP_ReduceL2 ? BUILD(&b, Sqrt, y) : BUILD(&b, Log, y);
    return replace_narrowed(&b, node, y);
}

static bool log_sum_exp_by_sum(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (!dtype_is_float(in_type(node, 0)->dtype))
        return false;
    Builder b = dialect_at(node);
    Value *x = widened(&b, node, 0);
    /* The peak is kept finite, since an infinite one has no difference from itself. */
    double largest = x->type.dtype == DT_DOUBLE ? DBL_MAX : FLT_MAX;
    Value *low = build_number_like(&b, x, -largest), *high = build_number_like(&b, x, largest);
    Value *peak = BUILD(&b, Clip, reduce_likewise(&b, node, OP_ReduceMax, x, true), low, high);
    Value *powers = BUILD(&b, Exp, BUILD(&b, Sub, x, peak));
    Value *y =
        BUILD(&b, Add, BUILD(&b, Log, reduce_likewise(&b, node, OP_ReduceSum, powers, true)), peak);
    Along along;
    if (read_along(node, &along))
        y = build_final_shape(&b, &along, y);
    else if (!node_int(node, "keepdims", 1))
        y = reduce_likewise(&b, node, OP_ReduceSum, y, false);
    return replace_narrowed(&b, node, y);
}

static bool by_opposite_extreme(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Op opposite = node->op == OP_ReduceMax ? OP_ReduceMin : OP_ReduceMax;
    /* Only ReduceMax has a pool to fall back on. */
    if (opposite == OP_ReduceMin && !target_has(attempt->target, "ReduceMin"))
        return false;
    Value *x = build_mirrored(&b, node_input(node, 0));
    if (!x)
        return false;
    x = reduce_likewise(&b, node, opposite, x, node_int(node, "keepdims", 1));
    return replace_node(node, build_mirrored(&b, x));
}

static bool swap_mean_and_sum(Node *node, const Attempt *attempt) {
    (void)attempt;
    Along along;
    bool is_mean = node->op == OP_ReduceMean;
    /* Nothing has the sum 0, but no mean. */
    if (!read_along(node, &along) || !dtype_is_float(along.x->type.dtype) ||
        (!is_mean && !is_never_empty(&along)))
        return false;
    Builder b = dialect_at(node);
    Value *x = widened(&b, node, 0), *count = count_of(&b, 1);
    for (int i = 0; i < along.count; i++)
        count = count_product(&b, count, build_size(&b, along.x, (int)along.axes[i]));
    count = build_cast(&b, build_squeeze(&b, count, INTS(0)), x->type.dtype);
    Op other = is_mean ? OP_ReduceSum : OP_ReduceMean;
    x = build_reduce(&b, other, x, axes_of(&along), along.keeps_dims);
    return replace_narrowed(&b, node,
                            is_mean ? BUILD(&b, Div, x, count) : BUILD(&b, Mul, x, count));
}

static bool sum_by_matmul(Node *node, const Attempt *attempt) {
    (void)attempt;
    enum { MOST_ONES = 1 << 16 };
    Along along;
    if (!read_along(node, &along) || along.rank < 2 || !dtype_is_float(along.x->type.dtype))
        return false;
    Builder b = dialect_at(node);
    Value *x = widened(&b, node, 0);
    for (int i = 0; i < along.count; i++) {
        int axis = (int)along.axes[i], last = along.rank - 1;
        int64_t length = fixed_size(x, axis);
        if (length < 1 || length > MOST_ONES)
            return false;
        Value *ones =
            build_reshape(&b, repeated(&b, x->type.dtype, (int)length, 1), INTS(length, 1));
        x = move_axis(&b, BUILD(&b, MatMul, move_axis(&b, x, axis, last), ones), last, axis);
    }
    return replace_narrowed(&b, node, build_final_shape(&b, &along, x));
}

/* Combines the two halves of an axis until one element is left. */
static Value *build_by_halves(Builder *b, Op op, Value *x, int axis, int64_t length) {
    Value *rest = NULL;
    for (; length > 1; length /= 2) {
        if (length % 2) {
            Value *odd = build_span(b, x, axis, length - 1, length);
            rest = rest ? build_value(b, op, VALUES(rest, odd), NO_ATTRS) : odd;
        }
        Value *first = build_span(b, x, axis, 0, length / 2);
        Value *second = build_span(b, x, axis, length / 2, length / 2 * 2);
        x = build_value(b, op, VALUES(first, second), NO_ATTRS);
    }
    return rest ? build_value(b, op, VALUES(x, rest), NO_ATTRS) : x;
}

static bool by_halves(Node *node, const Attempt *attempt) {
    (void)attempt;
    static const Op pairwise[OP_COUNT] = {[OP_ReduceMax] = OP_Max,
                                          [OP_ReduceMin] = OP_Min,
                                          [OP_ReduceProd] = OP_Mul,
                                          [OP_ReduceSum] = OP_Add};
    Along along;
    if (!read_along(node, &along) || along.x->type.dtype == DT_BOOL)
        return false;
    Builder b = dialect_at(node);
    Value *x = widened(&b, node, 0);
    for (int i = 0; i < along.count; i++) {
        int64_t length = fixed_size(along.x, (int)along.axes[i]);
        if (length < 1)
            return false;
        x = build_by_halves(&b, pairwise[node->op], x, (int)along.axes[i], length);
    }
    return replace_narrowed(&b, node, build_final_shape(&b, &along, x));
}

const Cure reductions_cures[] = {
    {OP_ReduceL1, "decompose", by_sum, 0},
    {OP_ReduceL2, "decompose", by_sum, 0},
    {OP_ReduceLogSum, "decompose", by_sum, 0},
    {OP_ReduceSumSquare, "decompose", by_sum, 0},
    {OP_ReduceLogSumExp, "decompose", log_sum_exp_by_sum, 0},
    {OP_ReduceMax, "mirror-order", by_opposite_extreme, 0},
    {OP_ReduceMin, "mirror-order", by_opposite_extreme, 0},
    {OP_ReduceMean, "swap-mean-and-sum", swap_mean_and_sum, 0},
    {OP_ReduceSum, "swap-mean-and-sum", swap_mean_and_sum, 0},
    {OP_ReduceSum, "reduce-to-matmul", sum_by_matmul, 0},
    {OP_ReduceMax, "reduce-by-halves", by_halves, 0},
    {OP_ReduceMin, "reduce-by-halves", by_halves, 0},
    {OP_ReduceProd, "reduce-by-halves", by_halves, 0},
    {OP_ReduceSum, "reduce-by-halves", by_halves, 0},
    {0},
};
