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

/* A stack of matrices, as steps through a tensor. */
typedef struct Matrices {
    const Tensor *tensor;
    int64_t rows, columns, row_step, column_step;
} Matrices;

/* A vector is one row, and so a column once it is flipped. */
static Matrices matrices_of(const Tensor *tensor, bool flip) {
    int64_t rows = tensor->rank > 1 ? tensor->dims[tensor->rank - 2] : 1;
    int64_t columns = tensor->dims[tensor->rank - 1];
    return flip ? (Matrices){tensor, columns, rows, 1, columns}
                : (Matrices){tensor, rows, columns, columns, 1};
}

static double *as_doubles(Arena *scratch, const Tensor *tensor) {
    double *numbers = NEW_ARRAY(scratch, double, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++)
        numbers[i] = tensor_double(tensor, i);
    return numbers;
}

/* Each side has one matrix, or one for each of the result's. NULL if not, or if it takes long. */
static double *multiply(Eval *eval, Matrices a, Matrices b) {
    int64_t count = eval->out[0]->count, stack = count / (a.rows * b.columns), inner = a.columns;
    int64_t a_size = a.rows * inner, b_size = inner * b.columns;
    if (!dtype_is_float(a.tensor->dtype) || inner > MAX_FOLD_STEPS / count ||
        count + a.tensor->count + b.tensor->count > MAX_FOLD_BYTES / 8 ||
        (a.tensor->count != a_size && a.tensor->count != a_size * stack) ||
        (b.tensor->count != b_size && b.tensor->count != b_size * stack))
        return NULL;
    eval->scratch->trap->work += (uint64_t)(inner * count);
    const double *left = as_doubles(eval->scratch, a.tensor);
    const double *right = as_doubles(eval->scratch, b.tensor);
    double *sums = NEW_ARRAY(eval->scratch, double, count);
    for (int64_t row = 0; inner && row < stack * a.rows; row++) {
        int64_t matrix = row / a.rows;
        const double *x = left + matrix * a_size % a.tensor->count + row % a.rows * a.row_step;
        const double *y = right + matrix * b_size % b.tensor->count;
        for (int64_t k = 0; k < inner; k++)
            for (int64_t column = 0; column < b.columns; column++)
                sums[row * b.columns + column] +=
                    x[k * a.column_step] * y[k * b.row_step + column * b.column_step];
    }
    return sums;
}

static bool evaluate_matmul(Eval *eval) {
    const double *sums = multiply(eval, matrices_of(eval->in[0], false),
                                  matrices_of(eval->in[1], eval->in[1]->rank == 1));
    for (int64_t at = 0; sums && at < eval->out[0]->count; at++)
        tensor_set_double(eval->out[0], at, sums[at]);
    return sums != NULL;
}

void infer_gemm_of(Node *node, int right_index) {
    /* From opset 29 on, the left side may have any number of leading axes. */
    bool is_general = node->op == OP_Gemm && node->opset >= 29;
    int rank = is_general ? in_rank(node, 0) : 2;
    bool flip_a = rank > 1 && node_int(node, "transA", 0), flip_b = node_int(node, "transB", 0);
    require_rank(node, 0, is_general ? 1 : 2, is_general ? MAX_RANK : 2);
    require_rank(node, right_index, 2, 2);
    merge_dims(node, in_dim(node, 0, flip_a ? -2 : -1), in_dim(node, right_index, flip_b),
               MISMATCH);
    if (rank < 1)
        return;
    Dim *dims = out_dims(node, 0, rank);
    for (int i = 0; i < rank - 1; i++)
        dims[i] = in_dim(node, 0, i + (flip_a && i == rank - 2));
    dims[rank - 1] = in_dim(node, right_index, !flip_b);
}

static void infer_gemm(Node *node) {
    infer_gemm_of(node, 1);
}

static bool evaluate_gemm(Eval *eval) {
    const Node *node = eval->node;
    Tensor *out = eval->out[0];
    double alpha = node_float(node, "alpha", 1), beta = node_float(node, "beta", 1);
    const Tensor *bias = node->input_count > 2 && beta != 0 ? eval->in[2] : NULL;
    if (bias && !broadcasts_to(bias, out))
        return false;
    const double *sums = multiply(
        eval, matrices_of(eval->in[0], eval->in[0]->rank > 1 && node_int(node, "transA", 0)),
        matrices_of(eval->in[1], node_int(node, "transB", 0)));
    bias = bias ? broadcast_elements(eval->scratch, bias, out) : NULL;
    for (int64_t at = 0; sums && at < out->count; at++)
        tensor_set_double(
            out, at, alpha * sums[at] + (bias ? beta * tensor_double(bias, at % bias->count) : 0));
    return sums != NULL;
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
    {OP_Gemm, 0, infer_gemm, evaluate_gemm, NULL},
    {OP_GroupedMatMul, 0, infer_grouped_matmul, NULL, NULL},
    {OP_Det, 0, infer_determinant, NULL, NULL},
    {0},
};
