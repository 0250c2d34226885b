#include "cures/along.h"

enum { ONE_AXIS_SOFTMAX_SINCE = 13 };

static bool is_reduce(Op op) {
    return op_is_standard(op) && after_prefix(op_name(op), "Reduce");
}

static bool is_softmax(Op op) {
    return op == OP_Softmax || op == OP_LogSoftmax || op == OP_Hardmax;
}

static bool is_position(Op op) {
    return op == OP_ArgMax || op == OP_ArgMin;
}

static bool choose_axes(Node *node, bool *chosen) {
    Op op = node->op;
    bool flattens = is_softmax(op) && node->opset < ONE_AXIS_SOFTMAX_SINCE;
    int64_t given = node_int(node, "axis", flattens ? 1 : is_position(op) ? 0 : -1);
    if (is_reduce(op))
        return reduced_axes(node, chosen);
    if (op == OP_CumSum
            ? !dim_value(in_scalar(node, 1), &given)
            : !is_softmax(op) && !is_position(op) && op != OP_TopK && op != OP_LpNormalization)
        return false;
    int rank = in_rank(node, 0), axis = axis_within(given, rank);
    for (int i = axis; axis >= 0 && i < (flattens ? rank : axis + 1); i++)
        chosen[i] = true;
    return true;
}

bool read_along(Node *node, Along *along) {
    *along = (Along){.node = node,
                     .x = node_input(node, 0),
                     .rank = in_rank(node, 0),
                     .reduces = is_reduce(node->op) || is_position(node->op),
                     .keeps_dims = node_int(node, "keepdims", 1)};
    if (!node->schema || along->rank < 1 || !dtype_is_arithmetic(in_type(node, 0)->dtype) ||
        !choose_axes(node, along->chosen))
        return false;
    for (int i = 0; i < along->rank; i++)
        if (along->chosen[i])
            along->axes[along->count++] = i;
    return along->count > 0;
}

bool is_never_empty(const Along *along) {
    for (int i = 0; i < along->count; i++)
        if (!dim_at_least(along->x->type.dims[along->axes[i]], 1))
            return false;
    return true;
}

Node *build_along(Builder *b, const Node *node, Value *x, Ints axes, bool keep_dims) {
    if (is_reduce(node->op))
        return build_reduce(b, node->op, x, axes, keep_dims)->producer;
    Attr *attrs = NEW_ARRAY(b->ir->space.scratch, Attr, node->attr_count + 2);
    int count = 0;
    for (int i = 0; i < node->attr_count; i++)
        if (!same_string(node->attrs[i]->name, "k"))
            attrs[count++] = node->attrs[i];
    Value *second = node_input(node, 1);
    if (node->op == OP_CumSum)
        second = build_int(b, axes.items[0]);
    else
        attrs[count++] = attr_int(b->ir, "axis", axes.items[0]);
    if (is_position(node->op))
        attrs[count++] = attr_int(b->ir, "keepdims", keep_dims);
    if (node_attr(node, "k"))
        second = count_of(b, node_int(node, "k", 0));
    return build_node(b, node->op, VALUES(x, second), (Attrs){attrs, count}, node->output_count);
}

Value *build_final_shape(Builder *b, const Along *along, Value *kept) {
    return along->keeps_dims ? kept : build_squeeze(b, kept, axes_of(along));
}

Value *build_mirrored(Builder *b, Value *x) {
    if (dtype_is_float(x->type.dtype))
        return BUILD(b, Neg, x);
    return dtype_is_signed(x->type.dtype) ? BUILD(b, Sub, build_number_like(b, x, -1), x) : NULL;
}

Value *widened(Builder *b, const Node *node, int index) {
    int dtype = in_type(node, 0)->dtype;
    return build_cast(b, node_input(node, index),
                      dtype_is_float(dtype) ? working_float(dtype) : dtype);
}

Value *narrowed(Builder *b, const Node *node, int index, Value *y) {
    return output_is_used(node, index) ? build_cast(b, y, node->outputs[index]->type.dtype) : NULL;
}

bool replace_narrowed(Builder *b, Node *node, Value *y) {
    return !replace_outputs(node, VALUES(narrowed(b, node, 0, y)));
}
