/* Operators that read or write at computed positions. */
#include "ops/ops.h"

/* Counts a negative index from the end. Returns -1 if it is out of range. */
static int64_t index_at(const Tensor *indices, int64_t at, int64_t size) {
    int64_t index = tensor_int(indices, at);
    if (index < -size || index >= size)
        return -1;
    return index < 0 ? index + size : index;
}

DimList out_gathered(Node *node, int64_t given_axis) {
    const Type *data = in_type(node, 0), *indices = in_type(node, 1);
    int axis = data->dims && indices->dims ? resolve_axis(node, given_axis, data->rank) : -1;
    if (axis < 0)
        return (DimList){NULL, 0};
    DimList dims = {out_dims(node, 0, data->rank + indices->rank - 1), 0};
    for (int i = 0; i < data->rank; i++)
        for (int j = 0; j < (i == axis ? indices->rank : 1); j++)
            dims.items[dims.count++] = i == axis ? indices->dims[j] : data->dims[i];
    return dims;
}

static void infer_gather(Node *node) {
    out_gathered(node, node_int(node, "axis", 0));
}

static bool evaluate_gather(Eval *eval) {
    const Tensor *data = eval->in[0], *indices = eval->in[1];
    int axis = resolve_axis(eval->node, node_int(eval->node, "axis", 0), data->rank);
    int64_t size = data->dims[axis], inner = span_of(data, axis + 1, data->rank);
    for (int64_t row = 0; row * inner < eval->out[0]->count; row++) {
        int64_t index = index_at(indices, row % indices->count, size);
        if (index < 0)
            return false;
        copy_elements(eval->out[0], row * inner, data,
                      (row / indices->count * size + index) * inner, inner);
    }
    return true;
}

static void infer_gather_elements(Node *node) {
    int rank = in_rank(node, 0);
    if (rank >= 0 && resolve_axis(node, node_int(node, "axis", 0), rank) >= 0)
        require_rank(node, 1, rank, rank);
    out_shape_like(node, 0, in_type(node, 1));
}

/* Where in `data` the element `at` of `indices` points, or -1. */
static int64_t element_position(const Tensor *data, const Tensor *indices, int axis, int64_t at) {
    int64_t position = 0, stride = 1, rest = at;
    for (int i = data->rank - 1; i >= 0; rest /= indices->dims[i], stride *= data->dims[i--]) {
        int64_t index = i == axis ? index_at(indices, at, data->dims[i]) : rest % indices->dims[i];
        if (index < 0 || index >= data->dims[i])
            return -1;
        position += index * stride;
    }
    return position;
}

static bool evaluate_gather_elements(Eval *eval) {
    int axis = resolve_axis(eval->node, node_int(eval->node, "axis", 0), eval->in[0]->rank);
    for (int64_t at = 0; at < eval->out[0]->count; at++) {
        int64_t position = element_position(eval->in[0], eval->in[1], axis, at);
        if (position < 0)
            return false;
        copy_elements(eval->out[0], at, eval->in[0], position, 1);
    }
    return true;
}

static void infer_gather_nd(Node *node) {
    const Type *data = in_type(node, 0), *indices = in_type(node, 1);
    int64_t depth, batch = node_int(node, "batch_dims", 0);
    if (!data->dims || !require_rank(node, 1, 1, MAX_RANK) ||
        !dim_value(in_dim(node, 1, -1), &depth))
        return;
    if (batch < 0 || batch >= indices->rank || depth > data->rank - batch) {
        shape_conflict(node, "the indices address more axes than the data has");
        return;
    }
    int lead = indices->rank - 1, skipped = (int)(batch + depth);
    Dim *dims = out_dims(node, 0, lead + data->rank - skipped);
    for (int i = 0; i < lead + data->rank - skipped; i++)
        dims[i] = i < lead ? indices->dims[i] : data->dims[skipped + i - lead];
}

/* Which block of `data` the tuple `row` of `indices` addresses, or -1. */
static int64_t block_position(const Tensor *data, const Tensor *indices, int64_t row) {
    int64_t depth = indices->dims[indices->rank - 1], position = 0;
    for (int64_t i = 0; i < depth; i++) {
        int64_t index = index_at(indices, row * depth + i, data->dims[i]);
        if (index < 0)
            return -1;
        position = position * data->dims[i] + index;
    }
    return position;
}

static bool evaluate_gather_nd(Eval *eval) {
    const Tensor *data = eval->in[0], *indices = eval->in[1];
    if (node_int(eval->node, "batch_dims", 0))
        return false;
    int64_t block = span_of(data, (int)indices->dims[indices->rank - 1], data->rank);
    for (int64_t row = 0; row * block < eval->out[0]->count; row++) {
        int64_t position = block_position(data, indices, row);
        if (position < 0)
            return false;
        copy_elements(eval->out[0], row * block, data, position * block, block);
    }
    return true;
}

static bool evaluate_scatter_nd(Eval *eval) {
    const Tensor *data = eval->in[0], *indices = eval->in[1], *updates = eval->in[2];
    if (!node_string_is(eval->node, "reduction", "none", "none") || !indices->rank ||
        indices->dims[indices->rank - 1] > data->rank)
        return false;
    int64_t rows = span_of(indices, 0, indices->rank - 1);
    int64_t block = span_of(data, (int)indices->dims[indices->rank - 1], data->rank);
    if (updates->count % block || updates->count / block != rows)
        return false;
    copy_elements(eval->out[0], 0, data, 0, data->count);
    for (int64_t row = 0; row < rows; row++) {
        int64_t position = block_position(data, indices, row);
        if (position < 0)
            return false;
        copy_elements(eval->out[0], position * block, updates, row * block, block);
    }
    return true;
}

static bool evaluate_scatter_elements(Eval *eval) {
    const Tensor *data = eval->in[0], *indices = eval->in[1], *updates = eval->in[2];
    int64_t axis = node_int(eval->node, "axis", 0);
    if (!node_string_is(eval->node, "reduction", "none", "none") || indices->rank != data->rank ||
        !type_same_shape(in_type(eval->node, 1), in_type(eval->node, 2)) || axis < -data->rank ||
        axis >= data->rank)
        return false;
    copy_elements(eval->out[0], 0, data, 0, data->count);
    for (int64_t at = 0; at < indices->count; at++) {
        int64_t position =
            element_position(data, indices, (int)(axis + data->rank) % data->rank, at);
        if (position < 0)
            return false;
        copy_elements(eval->out[0], position, updates, at, 1);
    }
    return true;
}

const OpRule gather_rules[] = {
    {OP_Gather, RULE_MOVES, infer_gather, evaluate_gather, NULL},
    {OP_GatherElements, RULE_MOVES, infer_gather_elements, evaluate_gather_elements, NULL},
    {OP_GatherND, RULE_MOVES, infer_gather_nd, evaluate_gather_nd, NULL},
    {OP_ScatterND, RULE_MOVES, infer_like_input, evaluate_scatter_nd, NULL},
    {OP_ScatterElements, RULE_MOVES, infer_like_input, evaluate_scatter_elements, NULL},
    {OP_Scatter, RULE_MOVES, infer_like_input, evaluate_scatter_elements, NULL},
    {OP_TensorScatter, 0, infer_like_input, NULL, NULL},
    {0},
};
