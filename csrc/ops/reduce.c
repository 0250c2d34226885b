/* Operators that combine the elements along axes. */
#include <math.h>

#include "ops/ops.h"

bool reduced_axes(Node *node, bool *reduced) {
    int rank = in_rank(node, 0);
    Ints axes = node_list(node, "axes", 1);
    if (rank < 0 || (node_has_list(node, "axes", 1) && !axes.items))
        return false;
    if (axes.count)
        return resolve_axes(node, axes, rank, reduced);
    for (int i = 0; i < rank; i++)
        reduced[i] = !node_int(node, "noop_with_empty_axes", 0);
    return true;
}

static void drop_axes(Node *node, const bool *reduced) {
    bool keep = node_int(node, "keepdims", 1);
    Dim dims[MAX_RANK];
    int rank = 0;
    for (int i = 0; i < in_rank(node, 0); i++)
        if (keep || !reduced[i])
            dims[rank++] = reduced[i] ? dim_of(node, 1) : in_dim(node, 0, i);
    memcpy((void *)out_dims(node, 0, rank), (const void *)dims, (size_t)rank * sizeof(Dim));
}

static void infer_reduce(Node *node) {
    bool reduced[MAX_RANK], keep = node_int(node, "keepdims", 1);
    int rank = in_rank(node, 0), count = value_list(node_input(node, 1)).count;
    if (reduced_axes(node, reduced)) {
        drop_axes(node, reduced);
    } else if (rank >= 0 && keep) {
        Dim *dims = out_dims(node, 0, rank);
        for (int i = 0; i < rank; i++)
            dims[i] = dim_is(in_dim(node, 0, i), 1) ? dim_of(node, 1) : NULL;
    } else if (!keep && count == 1 && rank > 0) {
        out_dims(node, 0, rank - 1);
    } else if (!keep && !node_has_list(node, "axes", 1) &&
               !node_int(node, "noop_with_empty_axes", 0)) {
        out_dims(node, 0, 0);
    }
}

/* Which output element the input element `at` goes into. */
static int64_t destination(const Tensor *in, const bool *reduced, int64_t at) {
    int64_t position = 0, stride = 1;
    for (int i = in->rank - 1; i >= 0; at /= in->dims[i--])
        if (!reduced[i]) {
            position += at % in->dims[i] * stride;
            stride *= in->dims[i];
        }
    return position;
}

static double accumulate(Op op, double total, double x) {
    switch (op) {
    case OP_ReduceProd:
        return total * x;
    case OP_ReduceMin:
        return fmin(total, x);
    case OP_ReduceMax:
        return fmax(total, x);
    case OP_ReduceL1:
        return total + fabs(x);
    case OP_ReduceL2:
    case OP_ReduceSumSquare:
        return total + x * x;
    default:
        return total + x;
    }
}

static bool evaluate_reduce(Eval *eval) {
    const Tensor *in = eval->in[0];
    Tensor *out = eval->out[0];
    Op op = eval->node->op;
    bool reduced[MAX_RANK], real = dtype_is_float(in->dtype);
    if (!in->count || !dtype_is_arithmetic(in->dtype) || out->count > MAX_FOLD_BYTES / 8 ||
        !reduced_axes(eval->node, reduced))
        return false;
    double *totals = NEW_ARRAY(eval->scratch, double, out->count);
    for (int64_t i = 0; i < out->count; i++)
        totals[i] = op == OP_ReduceMin || op == OP_ReduceMax ? (double)NAN : op == OP_ReduceProd;
    for (int64_t at = 0; at < in->count; at++) {
        double x = tensor_double(in, at), *total = &totals[destination(in, reduced, at)];
        *total = accumulate(op, *total, x);
        /* Integers are summed in double, which is exact only so far. */
        if (isnan(x) || (!real && fmax(fabs(x), fabs(*total)) >= 0x1p53))
            return false;
    }
    int64_t group = in->count / out->count;
    for (int64_t i = 0; i < out->count; i++) {
        double total = op == OP_ReduceMean ? totals[i] / (double)group : totals[i];
        tensor_set_double(out, i, op == OP_ReduceL2 ? sqrt(total) : total);
        if (!real && op != OP_ReduceL2 && tensor_double(out, i) != trunc(total))
            return false;
    }
    return true;
}

static void propagate_reduce(Node *node, Tensor *out) {
    static Dim (*const combine[OP_COUNT])(Dim, Dim) = {[OP_ReduceProd] = dim_mul,
                                                       [OP_ReduceSum] = dim_add,
                                                       [OP_ReduceMin] = dim_min,
                                                       [OP_ReduceMax] = dim_max};
    const Tensor *in = in_symbols(node, 0);
    bool reduced[MAX_RANK], started[MAX_TRACKED_ELEMENTS] = {0};
    if (!in || !reduced_axes(node, reduced))
        return;
    for (int64_t at = 0; at < in->count; at++) {
        Sym next = ((const Sym *)in->data)[at];
        int64_t position = destination(in, reduced, at);
        Dim *total = &((Sym *)out->data)[position].value, value = next.divisor ? NULL : next.value;
        *total = started[position] ? combine[node->op](*total, value) : value;
        started[position] = true;
    }
}

static void infer_arg_extreme(Node *node) {
    bool reduced[MAX_RANK];
    int rank = in_rank(node, 0);
    if (rank >= 0 && resolve_axes(node, INTS(node_int(node, "axis", 0)), rank, reduced))
        drop_axes(node, reduced);
}

static bool evaluate_arg_extreme(Eval *eval) {
    const Tensor *in = eval->in[0];
    int axis = resolve_axis(eval->node, node_int(eval->node, "axis", 0), in->rank);
    int64_t size = in->dims[axis], inner = span_of(in, axis + 1, in->rank);
    bool takes_last = node_int(eval->node, "select_last_index", 0);
    double sign = eval->node->op == OP_ArgMax ? 1 : -1;
    for (int64_t row = 0; row < eval->out[0]->count; row++) {
        double best = -HUGE_VAL;
        for (int64_t i = 0; i < size; i++) {
            double x = sign * tensor_double(in, (row / inner * size + i) * inner + row % inner);
            if (isnan(x) || (!dtype_is_float(in->dtype) && fabs(x) >= 0x1p53))
                return false;
            if (x > best || (takes_last && x == best)) {
                best = x;
                tensor_set_int(eval->out[0], row, i);
            }
        }
    }
    return size > 0;
}

static bool evaluate_cumulative_sum(Eval *eval) {
    const Tensor *in = eval->in[0];
    int64_t axis = eval->in[1]->count == 1 ? tensor_int(eval->in[1], 0) : in->rank;
    if (axis < -in->rank || axis >= in->rank || node_int(eval->node, "exclusive", 0) ||
        node_int(eval->node, "reverse", 0) || !dtype_is_arithmetic(in->dtype))
        return false;
    int along = (int)(axis + in->rank) % in->rank;
    int64_t stride = span_of(in, along + 1, in->rank);
    Tensor *out = eval->out[0];
    for (int64_t at = 0; at < in->count; at++) {
        bool first = at / stride % in->dims[along] == 0;
        double total = tensor_double(in, at) + (first ? 0 : tensor_double(out, at - stride));
        tensor_set_double(out, at, total);
        if (!dtype_is_float(in->dtype) &&
            (fabs(total) >= 0x1p52 || tensor_double(out, at) != total))
            return false;
    }
    return true;
}

const OpRule reduce_rules[] = {
    {OP_ReduceSum, 0, infer_reduce, evaluate_reduce, propagate_reduce},
    {OP_ReduceProd, 0, infer_reduce, evaluate_reduce, propagate_reduce},
    {OP_ReduceMin, 0, infer_reduce, evaluate_reduce, propagate_reduce},
    {OP_ReduceMax, 0, infer_reduce, evaluate_reduce, propagate_reduce},
    {OP_ReduceMean, 0, infer_reduce, evaluate_reduce, NULL},
    {OP_ReduceL1, 0, infer_reduce, evaluate_reduce, NULL},
    {OP_ReduceL2, 0, infer_reduce, evaluate_reduce, NULL},
    {OP_ReduceSumSquare, 0, infer_reduce, evaluate_reduce, NULL},
    {OP_ReduceLogSum, 0, infer_reduce, NULL, NULL},
    {OP_ReduceLogSumExp, 0, infer_reduce, NULL, NULL},
    {OP_ArgMax, 0, infer_arg_extreme, evaluate_arg_extreme, NULL},
    {OP_ArgMin, 0, infer_arg_extreme, evaluate_arg_extreme, NULL},
    {OP_CumSum, 0, infer_like_input, evaluate_cumulative_sum, NULL},
    {OP_CumProd, 0, infer_like_input, NULL, NULL},
    {OP_LogCumSumExp, 0, infer_like_input, NULL, NULL},
    {0},
};
