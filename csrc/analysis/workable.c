/* Operands whose elements must suit each other and the data: shapes, axes and splits. */
#include "analysis/ranges.h"

typedef struct Request {
    Node *node;
    int rank;             /* of the data */
    const int64_t *sizes; /* likewise */
    int count;
    int64_t *out;
} Request;

/* The data's sizes in reverse, with the rest of them in the last place. */
static bool same_count(Request r) {
    for (int i = 0; i < r.count; i++)
        r.out[i] = 1;
    for (int i = 0; i < r.rank; i++)
        r.out[i < r.count ? i : r.count - 1] *= r.sizes[r.rank - 1 - i];
    return true;
}

static bool broadcast_sizes(Request r) {
    for (int i = 0; i < r.count; i++) {
        int axis = r.rank - r.count + i;
        r.out[i] = axis >= 0 && r.sizes[axis] != 1 ? r.sizes[axis] : 2 + i % 2;
    }
    return true;
}

/* Runtimes resize only the axes after the batch and the channels. */
static bool doubling_scales(Request r) {
    bool has_channels = r.count > 2 && !node_attr(r.node, "axes");
    for (int i = 0; i < r.count; i++)
        r.out[i] = has_channels && i < 2 ? 1 : 2;
    return true;
}

static bool doubled_sizes(Request r) {
    doubling_scales(r);
    for (int i = 0; i < r.count; i++) {
        int64_t axis = ints_at(node_ints(r.node, "axes"), i, i);
        if (axis < -r.rank || axis >= r.rank)
            return false;
        r.out[i] *= r.sizes[axis < 0 ? axis + r.rank : axis];
    }
    return true;
}

static bool last_axes(Request r) {
    for (int i = 0; i < r.count; i++)
        r.out[i] = (r.count < r.rank ? r.rank - r.count : 0) + i;
    return true;
}

static bool unit_axes(Request r) {
    int found = 0;
    for (int i = 0; i < r.rank && found < r.count; i++)
        if (r.sizes[i] == 1)
            r.out[found++] = i;
    return found == r.count;
}

static bool grid_sizes(Request r) {
    for (int i = 0; i < r.count; i++)
        r.out[i] = i || !r.rank ? 2 + i : r.sizes[0];
    return true;
}

static bool even_parts(Request r) {
    int64_t axis = node_int(r.node, "axis", 0);
    if (axis < -r.rank || axis >= r.rank)
        return false;
    int64_t size = r.sizes[axis < 0 ? axis + r.rank : axis];
    for (int i = 0; i < r.count; i++)
        r.out[i] = size / r.count + (i < size % r.count);
    return true;
}

static const struct {
    Op op;
    int index;
    bool (*fill)(Request request);
} operands[] = {
    {OP_Reshape, 1, same_count},
    {OP_Expand, 1, broadcast_sizes},
    {OP_Resize, 2, doubling_scales},
    {OP_Resize, 3, doubled_sizes},
    {OP_Upsample, 1, doubling_scales},
    {OP_Squeeze, 1, unit_axes},
    {OP_Unsqueeze, 1, last_axes},
    {OP_Slice, 3, last_axes},
    {OP_Pad, 3, last_axes},
    {OP_CumSum, 1, last_axes},
    {OP_CumProd, 1, last_axes},
    {OP_AffineGrid, 1, grid_sizes},
    {OP_Split, 1, even_parts},
    {OP_SplitToSequence, 1, even_parts},
    {OP_ReduceSum, 1, last_axes},
    {OP_ReduceMean, 1, last_axes},
    {OP_ReduceMax, 1, last_axes},
    {OP_ReduceMin, 1, last_axes},
    {OP_ReduceProd, 1, last_axes},
    {OP_ReduceL1, 1, last_axes},
    {OP_ReduceL2, 1, last_axes},
    {OP_ReduceSumSquare, 1, last_axes},
    {OP_ReduceLogSum, 1, last_axes},
    {OP_ReduceLogSumExp, 1, last_axes},
};

const int64_t *workable_operand(Node *node, int index, int count) {
    int64_t sizes[MAX_RANK];
    int rank = in_rank(node, 0);
    if (rank > MAX_RANK || !type_is_static(in_type(node, 0), sizes))
        return NULL;
    double largest_product = 1;
    for (int i = 0; i < rank; i++)
        largest_product *= sizes[i] ? (double)sizes[i] : 1;
    if (largest_product > INT32_MAX)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        if (operands[i].op == node->op && operands[i].index == index) {
            int64_t *out = NEW_ARRAY(node_ir(node)->arena, int64_t, count);
            return operands[i].fill((Request){node, rank, sizes, count, out}) ? out : NULL;
        }
    return NULL;
}
