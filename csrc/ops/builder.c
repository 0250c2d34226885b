#include "ops/builder.h"

Builder builder_at(Node *node) {
    return (Builder){node_ir(node), node, node->schema ? node->opset : node_ir(node)->opset};
}

static const char *hint_for(const Builder *b, const char *what) {
    const Value *anchor = node_output(b->before, 0);
    const char *stem = anchor ? value_label(anchor) : "value";
    /* Nodes built for built nodes would otherwise get ever longer names. */
    const char *earlier = anchor && !anchor->name ? strstr(stem, "__") : NULL;
    int length = (int)(earlier ? (size_t)(earlier - stem) : strlen(stem));
    return arena_format(b->ir->arena, "%.*s__%s", length, stem, what);
}

Node *build_node(Builder *b, Op op, Values inputs, Attrs attrs, int output_count) {
    Graph *graph = b->before->graph;
    Node *node = node_new(graph, op, b->opset);
    node->origin = b->before->origin;
    node->is_new = true;
    while (inputs.count && !inputs.items[inputs.count - 1])
        inputs.count--;
    node_set_input_count(node, inputs.count);
    for (int i = 0; i < inputs.count; i++)
        node_set_input(node, i, inputs.items[i]);
    for (int i = 0; i < attrs.count; i++)
        if (attrs.items[i])
            node_set_attr(node, attrs.items[i]);
    node->output_count = output_count;
    node->outputs = NEW_ARRAY(b->ir->arena, Value *, output_count);
    for (int i = 0; i < output_count; i++) {
        node->outputs[i] = value_new(graph, hint_for(b, op_name(op)));
        node->outputs[i]->producer = node;
    }
    node_insert_before(node, b->before);
    infer_node(node);
    return node;
}

Value *build_value(Builder *b, Op op, Values inputs, Attrs attrs) {
    return build_node(b, op, inputs, attrs, 1)->outputs[0];
}

Attrs attrs_of(const Node *node) {
    return (Attrs){node->attrs, node->attr_count};
}

Value *build_constant(Builder *b, const Tensor *tensor) {
    return graph_add_constant(b->before->graph, tensor_keep(b->ir->space, tensor),
                              hint_for(b, "const"));
}

Value *build_scalar(Builder *b, int dtype, double number) {
    Tensor *tensor = tensor_new(b->ir->space.scratch, dtype, 0, NULL);
    tensor_set_double(tensor, 0, number);
    return build_constant(b, tensor);
}

static Value *build_int64(Builder *b, int rank, Ints numbers) {
    Tensor *tensor = tensor_new(b->ir->space.scratch, DT_INT64, rank, (int64_t[]){numbers.count});
    for (int i = 0; i < numbers.count; i++)
        tensor_set_int(tensor, i, numbers.items[i]);
    return build_constant(b, tensor);
}

Value *build_int(Builder *b, int64_t number) {
    return build_int64(b, 0, INTS(number));
}

Value *build_ints(Builder *b, Ints numbers) {
    return build_int64(b, 1, numbers);
}

Value *build_cast(Builder *b, Value *x, int dtype) {
    return x->type.dtype == dtype ? x : BUILD_WITH(b, Cast, ATTRS(attr_int(b->ir, "to", dtype)), x);
}

Value *build_reshape(Builder *b, Value *x, Ints shape) {
    return BUILD(b, Reshape, x, build_ints(b, shape));
}

Value *build_transpose(Builder *b, Value *x, Ints order) {
    return BUILD_WITH(b, Transpose, ATTRS(attr_ints(b->ir, "perm", order)), x);
}

/* The list is an attribute if this version has one of that name, and the second input if not. */
static Node *build_with_list(Builder *b, Op op, Value *x, const char *name, Ints list, Attr other,
                             int output_count) {
    const Schema *schema = schema_at(op, b->opset);
    if (schema && schema_attr(schema, name))
        return build_node(b, op, VALUES(x), ATTRS(attr_ints(b->ir, name, list), other),
                          output_count);
    return build_node(b, op, VALUES(x, build_ints(b, list)), ATTRS(other), output_count);
}

Value *build_unsqueeze(Builder *b, Value *x, Ints axes) {
    return build_with_list(b, OP_Unsqueeze, x, "axes", axes, NULL, 1)->outputs[0];
}

Value *build_squeeze(Builder *b, Value *x, Ints axes) {
    return build_with_list(b, OP_Squeeze, x, "axes", axes, NULL, 1)->outputs[0];
}

Value *build_reduce(Builder *b, Op op, Value *x, Ints axes, bool keep_dims) {
    return build_with_list(b, op, x, "axes", axes, attr_int(b->ir, "keepdims", keep_dims), 1)
        ->outputs[0];
}

Node *build_split(Builder *b, Value *x, int axis, Ints sizes) {
    return build_with_list(b, OP_Split, x, "split", sizes, attr_int(b->ir, "axis", axis),
                           sizes.count);
}

Value *build_concat(Builder *b, Values parts, int axis) {
    return build_value(b, OP_Concat, parts, ATTRS(attr_int(b->ir, "axis", axis)));
}

Value *build_gather(Builder *b, Value *x, Value *indices, int axis) {
    return BUILD_WITH(b, Gather, ATTRS(attr_int(b->ir, "axis", axis)), x, indices);
}

Value *build_slice(Builder *b, Value *x, Ints starts, Ints ends, Ints axes, Ints steps) {
    if (b->opset < 10)
        return BUILD_WITH(b, Slice,
                          ATTRS(attr_ints(b->ir, "starts", starts), attr_ints(b->ir, "ends", ends),
                                attr_ints(b->ir, "axes", axes)),
                          x);
    Value *first = build_ints(b, starts), *last = build_ints(b, ends), *along = build_ints(b, axes);
    return BUILD(b, Slice, x, first, last, along, steps.items ? build_ints(b, steps) : NULL);
}

static Value *build_size_of_rank(Builder *b, Value *x, int axis, int rank) {
    int64_t size;
    if (x->type.dims && axis < 0)
        axis += x->type.rank;
    if (x->type.dims && axis >= 0 && axis < x->type.rank && dim_value(x->type.dims[axis], &size))
        return build_int64(b, rank, INTS(size));
    Value *shape = BUILD(b, Shape, x);
    return build_gather(b, shape, build_int64(b, rank, INTS(axis)), 0);
}

Value *build_size(Builder *b, Value *x, int axis) {
    return build_size_of_rank(b, x, axis, 1);
}

Value *build_scalar_size(Builder *b, Value *x, int axis) {
    return build_size_of_rank(b, x, axis, 0);
}

Value *build_range(Builder *b, Value *count) {
    Value *zero = build_int(b, 0), *one = build_int(b, 1);
    return BUILD(b, Range, zero, count, one);
}

Value *build_number_like(Builder *b, const Value *x, double number) {
    return build_scalar(b, x->type.dtype, number);
}

bool replace_node(Node *node, Value *value) {
    value_replace(node->outputs[0], value);
    if (node_is_unused(node))
        node_remove(node);
    return true;
}
