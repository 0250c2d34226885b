/* Questions that several rewrites ask. */
#include <math.h>

#include "passes/passes.h"

bool bypass_node(Node *node, Value *value) {
    if (node->op == OP_Identity && value_replace_needs_identity(node->outputs[0], value))
        return false;
    return replace_node(node, value);
}

Node *exclusive_producer(const Node *node, int index, Op op) {
    const Value *input = node_input(node, index);
    Node *producer = value_made_by(input, op);
    return producer && value_sole_user(input) == node && producer->opset == node->opset ? producer
                                                                                        : NULL;
}

bool value_is_uniform(const Value *value, double *number) {
    const Node *fill = value_made_by(value, OP_ConstantOfShape);
    const Tensor *tensor = value_tensor(value);
    if (fill && !tensor) {
        Attr attr = node_attr(fill, "value");
        TensorSpace space = node_ir(fill)->space;
        space.arena = space.scratch;
        tensor =
            attr ? tensor_from_proto(space, attr->t) : tensor_new(space.scratch, DT_FLOAT, 0, NULL);
    }
    if (!tensor || !tensor->data || !tensor->count || !dtype_is_arithmetic(tensor->dtype))
        return false;
    size_t size = dtype_size(tensor->dtype);
    *number = tensor_double(tensor, 0);
    return (dtype_is_float(tensor->dtype) || fabs(*number) < 0x1p53) &&
           memcmp(tensor->data, (const char *)tensor->data + size,
                  (size_t)(tensor->count - 1) * size) == 0;
}

bool value_is_all(const Value *value, double number) {
    double found;
    return value_is_uniform(value, &found) && found == number;
}

bool broadcasts_into(const Type *operand, const Type *x) {
    if (type_has_rank(operand, 0))
        return true;
    if (!operand->dims || !x->dims || operand->rank > x->rank)
        return false;
    for (int i = 0; i < operand->rank; i++) {
        Dim size = x->dims[x->rank - operand->rank + i];
        /* Against a size other than 1, the operand is 1 or equal, or else the model fails. */
        if (!dim_is(operand->dims[i], 1) && !dim_equal(dim_broadcast(size, operand->dims[i]), size))
            return false;
    }
    return true;
}

bool node_broadcasts(const Node *node) {
    /* Max, Min, Sum and Mean learned it at opset 8. */
    return node->schema && node_has_flag(node, RULE_ELEMENTWISE) &&
           (node->opset >= 8 || node->schema->max_inputs < INT32_MAX) && node->op != OP_PRelu &&
           node->op != OP_Clip && node->op != OP_GeGLU && node->op != OP_SwiGLU;
}

Node *reshaping_producer(const Value *value) {
    Node *producer = value->producer;
    return producer && !producer->fault && node_has_flag(producer, RULE_RESHAPES) ? producer : NULL;
}
