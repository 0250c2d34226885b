/* Matrix products. */
#include "ops/ops.h"

static const char *const MISMATCH = "the inner dimensions differ";

void infer_product_of(Node *node, const Type *a, const Type *b) {
    if (!a->dims || !b->dims)
        return;
    if (!a->rank || !b->rank) {
        shape_conflict(node, "a scalar is no matrix");
        return;
    }
    merge_dims(node, a->dims[a->rank - 1], b->dims[max_int(b->rank - 2, 0)], MISMATCH);
    Type a_batch = tensor_type(0, (int)max_int(a->rank - 2, 0), a->dims);
    Type b_batch = tensor_type(0, (int)max_int(b->rank - 2, 0), b->dims);
    Type batch = broadcast_types(node, &a_batch, &b_batch);
    int rank = batch.rank;
    Dim *dims = out_dims(node, 0, rank + (a->rank > 1) + (b->rank > 1));
    memcpy((void *)dims, (const void *)batch.dims, (size_t)rank * sizeof(Dim));
    if (a->rank > 1)
        dims[rank++] = a->dims[a->rank - 2];
    if (b->rank > 1)
        dims[rank] = b->dims[b->rank - 1];
}

static void infer_matmul(Node *node) {
    infer_product_of(node, in_type(node, 0), in_type(node, 1));
}

/* Only with one matrix on the right, which is all that constant subgraphs tend to have. */
static bool evaluate_matmul(Eval *eval) {
    const Tensor *a = eval->in[0], *b = eval->in[1];
    Tensor *out = eval->out[0];
    int64_t inner = a->dims[a->rank - 1], columns = b->rank > 1 ? b->dims[b->rank - 1] : 1;
    if (!dtype_is_float(a->dtype) || b->count != inner * columns ||
        inner > MAX_FOLD_STEPS / 16 / out->count)
        return false;
    for (int64_t at = 0; at < out->count; at++) {
        double sum = 0;
        for (int64_t k = 0; k < inner; k++)
            sum += tensor_double(a, at / columns * inner + k) *
                   tensor_double(b, k * columns + at % columns);
        tensor_set_double(out, at, sum);
    }
    return true;
}

void infer_gemm_of(Node *node, int right_index) {
    int flip_a = node_int(node, "transA", 0) != 0, flip_b = node_int(node, "transB", 0) != 0;
    require_rank(node, 0, 2, 2);
    require_rank(node, right_index, 2, 2);
    merge_dims(node, in_dim(node, 0, !flip_a), in_dim(node, right_index, flip_b), MISMATCH);
    OUT_SHAPE(node, 0, in_dim(node, 0, flip_a), in_dim(node, right_index, !flip_b));
}

static void infer_gemm(Node *node) {
    infer_gemm_of(node, 1);
}

static void infer_grouped_matmul(Node *node) {
    bool flip = node_int(node, "transB", 0);
    require_rank(node, 0, 2, 2);
    require_rank(node, 1, 3, 3);
    require_rank(node, 2, 2, 2);
    merge_dims(node, in_dim(node, 0, 1), in_dim(node, 1, flip ? 2 : 1), MISMATCH);
    Dim rows = merge_dims(node, in_dim(node, 0, 0), in_dim(node, 2, 0),
                          "the indices are for another number of rows");
    OUT_SHAPE(node, 0, rows, in_dim(node, 2, 1), in_dim(node, 1, flip ? 1 : 2));
}

static void infer_determinant(Node *node) {
    if (!require_rank(node, 0, 2, MAX_RANK))
        return;
    merge_dims(node, in_dim(node, 0, -1), in_dim(node, 0, -2), "the matrix is not square");
    out_shape(node, 0, in_rank(node, 0) - 2, in_type(node, 0)->dims);
}

const OpRule matrix_rules[] = {
    {OP_MatMul, 0, infer_matmul, evaluate_matmul, NULL},
    {OP_Gemm, 0, infer_gemm, NULL, NULL},
    {OP_GroupedMatMul, 0, infer_grouped_matmul, NULL, NULL},
    {OP_Det, 0, infer_determinant, NULL, NULL},
    {0},
};
