/* Operators that reorder, repeat or join whole tensors. */
#include "ops/ops.h"

Ints transpose_order(const Node *node) {
    Ints order = node_ints(node, "perm");
    if (order.items)
        return order;
    int rank = in_rank(node, 0);
    int64_t *reversed = NEW_ARRAY(node_ir(node)->space.scratch, int64_t, rank);
    for (int i = 0; i < rank; i++)
        reversed[i] = rank - 1 - i;
    return (Ints){reversed, rank};
}

static void infer_transpose(Node *node) {
    int rank = in_rank(node, 0);
    if (rank < 0 && !node_attr(node, "perm"))
        return;
    Ints order = transpose_order(node);
    bool seen[MAX_RANK] = {0};
    bool sound = order.count <= MAX_RANK && (rank < 0 || order.count == rank);
    Dim *dims = out_dims(node, 0, order.count);
    for (int i = 0; sound && i < order.count; i++) {
        int64_t axis = order.items[i];
        sound = axis >= 0 && axis < order.count && !seen[axis];
        if (sound) {
            seen[axis] = true;
            dims[i] = in_dim(node, 0, (int)axis);
        }
    }
    if (!sound)
        shape_conflict(node, "'perm' is no permutation of the input's axes");
}

static bool evaluate_transpose(Eval *eval) {
    Tensor *out = eval->out[0];
    Ints order = transpose_order(eval->node);
    int64_t source[MAX_RANK], strides[MAX_RANK];
    contiguous_strides(eval->in[0], source);
    for (int i = 0; i < out->rank; i++)
        strides[i] = source[order.items[i]];
    copy_strided(out, eval->in[0], 0, out->rank, out->dims, strides);
    return true;
}

static void infer_expand(Node *node) {
    DimList shape = value_list(node_input(node, 1));
    if (!shape.items || shape.count > MAX_RANK)
        return;
    Type target = tensor_type(0, shape.count,
                              COPY_ARRAY(node_ir(node)->arena, Dim, shape.items, shape.count));
    Type result = broadcast_types(node, in_type(node, 0), &target);
    out_shape_like(node, 0, &result);
}

static bool evaluate_expand(Eval *eval) {
    expand_into(eval->out[0], eval->in[0]);
    return true;
}

static void infer_tile(Node *node) {
    DimList repeats = value_list(node_input(node, 1));
    int rank = repeats.items ? repeats.count : in_rank(node, 0);
    if (rank < 0)
        return;
    require_rank(node, 0, rank, rank);
    Dim *dims = out_dims(node, 0, rank);
    for (int i = 0; repeats.items && i < repeats.count; i++)
        dims[i] = dim_mul(in_dim(node, 0, i), repeats.items[i]);
}

static bool evaluate_tile(Eval *eval) {
    const Tensor *in = eval->in[0];
    int64_t source[MAX_RANK], dims[2 * MAX_RANK], strides[2 * MAX_RANK];
    contiguous_strides(in, source);
    for (int i = 0, at = 0; i < in->rank; i++, at += 2) {
        dims[at] = eval->out[0]->dims[i] / in->dims[i];
        strides[at] = 0;
        dims[at + 1] = in->dims[i];
        strides[at + 1] = source[i];
    }
    copy_strided(eval->out[0], in, 0, 2 * in->rank, dims, strides);
    return true;
}

/* Runtimes skip an empty input whatever its other dimensions, and exporters rely on that. */
static bool is_empty(const Type *type) {
    for (int i = 0; type->dims && i < type->rank; i++)
        if (dim_is(type->dims[i], 0))
            return true;
    return false;
}

void infer_concat_of(Node *node, int first, int step) {
    int rank = -1, filled = 0;
    for (int i = first; i < node->input_count; i += step) {
        filled += !is_empty(in_type(node, i));
        if (in_rank(node, i) >= 0 && (rank < 0 || !is_empty(in_type(node, i))))
            rank = in_rank(node, i);
    }
    int axis = rank < 0 ? -1 : resolve_axis(node, node_int(node, "axis", 0), rank);
    if (axis < 0)
        return;
    Dim *dims = out_dims(node, 0, rank);
    dims[axis] = dim_of(node, 0);
    for (int i = first; i < node->input_count; i += step) {
        if (filled && is_empty(in_type(node, i)) &&
            (in_rank(node, i) != rank || dim_is(in_dim(node, i, axis), 0)))
            continue;
        require_rank(node, i, rank, rank);
        for (int j = 0; j < rank; j++)
            dims[j] = j == axis ? dim_add(dims[j], in_dim(node, i, j))
                                : merge_dims(node, dims[j], in_dim(node, i, j),
                                             "the inputs differ along another axis");
    }
}

static void infer_concat(Node *node) {
    infer_concat_of(node, 0, 1);
}

static bool evaluate_concat(Eval *eval) {
    Tensor *out = eval->out[0];
    int axis = resolve_axis(eval->node, node_int(eval->node, "axis", 0), out->rank);
    int64_t rows = span_of(out, 0, axis), width = out->count / rows, column = 0;
    for (int i = 0; i < eval->node->input_count; i++) {
        int64_t part = eval->in[i]->count / rows;
        for (int64_t row = 0; part && row < rows; row++)
            copy_elements(out, row * width + column, eval->in[i], row * part, part);
        column += part;
    }
    return true;
}

static void infer_block_shuffle(Node *node) {
    int64_t block = node_int(node, "blocksize", 0);
    Dim *dims = out_dims(node, 0, 4);
    if (block < 1 || block > INT32_MAX) {
        node_fault(node, FAULT_SIGNATURE, "'blocksize' must be positive");
        return;
    }
    if (!require_rank(node, 0, 4, 4))
        return;
    dims[0] = in_dim(node, 0, 0);
    for (int i = 1; i < 4; i++) {
        Dim size = in_dim(node, 0, i), factor = dim_of(node, i == 1 ? block * block : block);
        bool shrinks = (i == 1) == (node->op == OP_DepthToSpace);
        dims[i] = shrinks ? dim_div(size, factor) : dim_mul(size, factor);
        if (shrinks && dim_is_constant(size) && !dim_is(dim_mod(size, factor), 0))
            shape_conflict(node, "the size is no multiple of the block");
    }
}

static bool evaluate_trilu(Eval *eval) {
    Tensor *out = eval->out[0];
    const Tensor *shift = eval->node->input_count > 1 ? eval->in[1] : NULL;
    if (out->rank < 2 || (shift && shift->count != 1) || !dtype_is_arithmetic(out->dtype))
        return false;
    int64_t k = shift ? tensor_int(shift, 0) : 0;
    int64_t rows = out->dims[out->rank - 2], columns = out->dims[out->rank - 1];
    bool upper = node_int(eval->node, "upper", 1);
    for (int64_t at = 0; at < out->count; at++) {
        int64_t diagonal = at % columns - at / columns % rows;
        if (upper ? diagonal >= k : diagonal <= k)
            copy_elements(out, at, eval->in[0], at, 1);
    }
    return true;
}

const OpRule layout_rules[] = {
    {OP_Transpose, RULE_MOVES, infer_transpose, evaluate_transpose, NULL},
    {OP_Expand, RULE_MOVES, infer_expand, evaluate_expand, NULL},
    {OP_Tile, RULE_MOVES, infer_tile, evaluate_tile, NULL},
    {OP_Concat, RULE_MOVES, infer_concat, evaluate_concat, NULL},
    {OP_DepthToSpace, 0, infer_block_shuffle, NULL, NULL},
    {OP_SpaceToDepth, 0, infer_block_shuffle, NULL, NULL},
    {OP_Trilu, 0, infer_like_input, evaluate_trilu, NULL},
    {OP_ReverseSequence, 0, infer_like_input, NULL, NULL},
    {0},
};
