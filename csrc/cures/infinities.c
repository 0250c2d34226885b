#include "cures/infinities.h"

#include <math.h>

#include "cures/intervals.h"

bool is_finite_tensor(const Tensor *tensor) {
    for (int64_t i = 0; i < tensor->count; i++)
        if (!isfinite(tensor_double(tensor, i)))
            return false;
    return true;
}

static bool divides_safely(const Node *node) {
    double divisor;
    return value_scalar(node_input(node, 1), &divisor) && divisor != 0 && isfinite(divisor);
}

static bool fills_with_infinity(const Node *node) {
    if (node->op == OP_Pad)
        return !isfinite(node_float(node, "value", 0));
    Attr attr = node->op == OP_ConstantOfShape && !node->fault ? node_attr(node, "value") : NULL;
    TensorSpace space = node_ir(node)->space;
    space.arena = space.scratch;
    const Tensor *filler = attr ? tensor_from_proto(space, attr->t) : NULL;
    return filler &&
           (!filler->data || !dtype_is_arithmetic(filler->dtype) || !is_finite_tensor(filler));
}

static bool search(const Value *value, int *visits) {
    static const bool unbounded[OP_COUNT] = {
        [OP_Acos] = true,       [OP_Acosh] = true,        [OP_Asin] = true, [OP_Atanh] = true,
        [OP_Cosh] = true,       [OP_Div] = true,          [OP_Exp] = true,  [OP_IsInf] = true,
        [OP_IsNaN] = true,      [OP_Log] = true,          [OP_Mod] = true,  [OP_Pow] = true,
        [OP_Reciprocal] = true, [OP_ReduceLogSum] = true, [OP_Sinh] = true, [OP_Sqrt] = true};
    const Tensor *tensor = inspectable_tensor(value);
    const Node *node = value->producer;
    if (tensor || !node) /* A constant that is too large to look through may be a mask. */
        return tensor ? !is_finite_tensor(tensor)
                      : value->constant && dtype_is_float(value->type.dtype);
    /* The node may be what is left of one that has been cured. */
    const Pb__Node *origin = node->origin;
    Op first = origin && origin->op_type ? op_named("", origin->op_type) : node->op;
    if ((*visits)-- <= 0 || (node->op == OP_Div ? !divides_safely(node) : unbounded[node->op]) ||
        (first != OP_Div && unbounded[first]) ||
        (node->op == OP_Equal && node_input(node, 0) == node_input(node, 1)))
        return true;
    if (fills_with_infinity(node))
        return true;
    /* A layer would make NaN of an infinity, so a working model gives it none. */
    static const bool ends_search[OP_COUNT] = {
        [OP_Conv] = true, [OP_ConvTranspose] = true, [OP_GRU] = true, [OP_Gemm] = true,
        [OP_LSTM] = true, [OP_MatMul] = true,        [OP_RNN] = true, [OP_Shape] = true};
    for (int i = 0; !ends_search[node->op] && i < node->input_count; i++)
        if (node_input(node, i) && search(node_input(node, i), visits))
            return true;
    return node->subgraph_count || node->body;
}

bool deals_in_infinities(const Value *value) {
    enum { MOST_VISITS = 256 };
    int visits = MOST_VISITS;
    return search(value, &visits);
}
