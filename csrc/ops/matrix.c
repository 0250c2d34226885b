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

static void infer_gemm(Node *node) {
    int flip_a = node_int(node, "transA", 0) != 0, flip_b = node_int(node, "transB", 0) != 0;
    Dim *dims = out_dims(node, 0, 2);
    require_rank(node, 0, 2, 2);
    require_rank(node, 1, 2, 2);
    merge_dims(node, in_dim(node, 0, !flip_a), in_dim(node, 1, flip_b), MISMATCH);
    dims[0] = in_dim(node, 0, flip_a);
    dims[1] = in_dim(node, 1, !flip_b);
}

const OpRule matrix_rules[] = {
    {OP_MatMul, 0, infer_matmul, evaluate_matmul, NULL},
    {OP_Gemm, 0, infer_gemm, NULL, NULL},
    {0},
};
