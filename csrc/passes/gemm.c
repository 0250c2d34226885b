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
    {OP_Gemm, "absorb-transpose", absorb_transpose},
    {0},
};
