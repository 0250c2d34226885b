/* MatMul with the Add after it, and the Transpose before it. */
#include "passes/passes.h"

static bool is_dequantized(const Value *value) {
    return value->producer && node_has_flag(value->producer, RULE_QUANTIZES);
}

static bool takes_gemm(const Node *matmul) {
    int dtype = matmul->outputs[0]->type.dtype;
    /* Runtimes have integer and quantized kernels for MatMul that they lack for Gemm. */
    return (dtype == DT_FLOAT || dtype == DT_DOUBLE || dtype == DT_FLOAT16) &&
           !is_dequantized(node_input(matmul, 0)) && !is_dequantized(node_input(matmul, 1));
}

static bool fuse_matmul_add(Node *node) {
    for (int side = 0; side < 2; side++) {
        const Node *matmul = exclusive_producer(node, side, OP_MatMul);
        Value *bias = node_input(node, 1 - side);
        if (!matmul || !takes_gemm(matmul) || in_rank(matmul, 0) != 2 || in_rank(matmul, 1) != 2 ||
            !bias->constant || !broadcasts_into(&bias->type, in_type(node, side)))
            continue;
        Builder b = builder_at(node);
        return replace_node(node,
                            BUILD(&b, Gemm, node_input(matmul, 0), node_input(matmul, 1), bias));
    }
    return false;
}

static bool is_reshaped_next(const Value *value) {
    const Node *user = value_sole_user(value);
    return user && user->op == OP_Reshape && node_input(user, 0) == value;
}

/* The Add that makes this MatMul a linear layer, with a constant matrix and a constant vector. */
static const Node *bias_after(const Node *matmul) {
    const Value *weight = matmul->op == OP_MatMul ? node_input(matmul, 1) : NULL;
    const Value *product = node_output(matmul, 0);
    const Node *add = weight && product ? value_sole_user(product) : NULL;
    if (!add || add->op != OP_Add || !node_output(add, 0) || !weight->constant ||
        weight->constant->rank != 2)
        return NULL;
    const Value *bias = node_input(add, node_input(add, 0) == product);
    return bias && bias->constant && bias->constant->rank == 1 &&
                   bias->constant->count == weight->constant->dims[1]
               ? add
               : NULL;
}

/* Gemm needs a matrix. Each layer whose result is reshaped anyway saves a node, and flattening the
 * input costs one, unless that too merges with a reshape or has been done already. */
static bool flattening_pays(const Value *x, const Type *flat) {
    enum { MAX_USERS = 16 };
    int saved = 0, users = 0;
    bool is_flat_already = false;
    FOR_USES (use, x) {
        if (++users > MAX_USERS)
            return false;
        const Node *user = use->node, *add = use == user->inputs ? bias_after(user) : NULL;
        saved += add && is_reshaped_next(add->outputs[0]);
        is_flat_already |= user->graph == x->graph && user->swept == x->graph->ir->sweep_count &&
                           node_has_flag(user, RULE_RESHAPES) && node_output(user, 0) &&
                           type_same_shape(&user->outputs[0]->type, flat);
    }
    return saved > 1 || is_flat_already || (users == 1 && reshaping_producer(x));
}

static bool fuse_batched_matmul_add(Node *node) {
    const Node *matmul = exclusive_producer(node, !node_input(node, 1)->constant, OP_MatMul);
    int rank = matmul ? in_rank(matmul, 0) : -1;
    if (rank < 3 || bias_after(matmul) != node || !takes_gemm(matmul) ||
        !is_reshaped_next(node->outputs[0]))
        return false;
    Builder b = builder_at(node);
    Value *x = node_input(matmul, 0), *weight = node_input(matmul, 1);
    Dim rows = dim_product(b.ir->dims, x->type.dims, rank - 1);
    Type flat = tensor_type(0, 2, (Dim[]){rows, in_dim(matmul, 0, -1)});
    Type result = tensor_type(0, 2, (Dim[]){rows, in_dim(matmul, 1, 1)});
    if (!can_reshape_to(&x->type, &flat) || !can_reshape_to(&result, &node->outputs[0]->type) ||
        !flattening_pays(x, &flat))
        return false;
    Value *bias = node_input(node, node_input(node, 1)->constant != NULL);
    Value *gemm = BUILD(&b, Gemm, build_reshape_to(&b, x, &flat), weight, bias);
    Value *restored = build_reshape_to(&b, gemm, &node->outputs[0]->type);
    if (!restored)
        remove_unused_producers(b.ir, VALUES(gemm));
    return restored && replace_node(node, restored);
}

static bool absorb_transpose(Node *node) {
    static const char *const flags[] = {"transA", "transB"};
    for (int side = 0; side < 2; side++) {
        const Node *transpose = value_made_by(node_input(node, side), OP_Transpose);
        if (!transpose || in_rank(transpose, 0) != 2 || transpose_order(transpose).items[0] != 1)
            continue;
        node_set_input(node, side, node_input(transpose, 0));
        node_set_attr(node, attr_int(node_ir(node), flags[side], !node_int(node, flags[side], 0)));
        return true;
    }
    return false;
}

const Rewrite gemm_rewrites[] = {
    {OP_Add, "fuse-matmul-add", fuse_matmul_add},
    {OP_Add, "fuse-matmul-add", fuse_batched_matmul_add},
    {OP_Gemm, "absorb-transpose", absorb_transpose},
    {0},
};
