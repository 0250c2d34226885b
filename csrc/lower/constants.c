/* Operators that make a tensor from attributes or a few numbers. */
#include "lower/positions.h"

static Attr strings_as_tensor(Ir *ir, Attr strings) {
    bool is_list = strings->type == ATTR_STRINGS;
    Pb__Tensor *tensor = NEW(ir->arena, Pb__Tensor);
    pb__tensor__init(tensor);
    tensor->has_data_type = true;
    tensor->data_type = DT_STRING;
    tensor->n_string_data = is_list ? strings->n_strings : 1;
    tensor->string_data =
        COPY_ARRAY(ir->arena, ProtobufCBinaryData, is_list ? strings->strings : &strings->s,
                   tensor->n_string_data);
    tensor->n_dims = is_list;
    tensor->dims = NEW(ir->arena, int64_t);
    tensor->dims[0] = (int64_t)tensor->n_string_data;
    return attr_tensor(ir, "value", tensor_from_proto(ir->space, tensor));
}

static const char *constant_down(Node *node, Goal goal) {
    (void)goal;
    Ir *ir = node_ir(node);
    Attr given = node->attrs[0];
    Tensor *numbers = node->outputs[0]->constant;
    if (!after_prefix(given->name, "value_"))
        return NULL;
    node_remove_attr(node, given->name);
    node_set_attr(node, numbers ? attr_tensor(ir, "value", numbers) : strings_as_tensor(ir, given));
    return NULL;
}

static const char *decompose_constant_of_shape(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Attr given = node_attr(node, "value");
    Tensor *fill = given ? tensor_from_proto(b.ir->space, given->t) : NULL;
    if (fill && (fill->count != 1 || !fill->data))
        return "its value must be one number";
    Value *scalar = fill ? build_constant(&b, tensor_reshaped(b.ir->space, fill, 0, NULL))
                         : build_scalar(&b, DT_FLOAT, 0);
    return replace_outputs(node, VALUES(BUILD(&b, Expand, scalar, node_input(node, 0))));
}

static const char *half_range_down(Node *node, Goal goal) {
    (void)goal;
    int dtype = in_type(node, 0)->dtype;
    int64_t stash = node_int(node, "stash_type", DT_FLOAT);
    node_remove_attr(node, "stash_type");
    if (dtype != DT_FLOAT16 && dtype != DT_BFLOAT16)
        return NULL;
    if (stash != DT_FLOAT && stash != DT_DOUBLE)
        return "its `stash_type` must be float32 or float64";
    Builder b = dialect_at(node);
    Value *wide[3];
    for (int i = 0; i < 3; i++)
        wide[i] = build_cast(&b, node_input(node, i), (int)stash);
    Value *range = BUILD(&b, Range, wide[0], wide[1], wide[2]);
    return replace_outputs(node, VALUES(build_cast(&b, range, dtype)));
}

/* The quotient is rounded toward zero, and goes up by one if that left a positive fraction. */
static Value *build_step_count(Builder *b, Value *start, Value *limit, Value *delta) {
    int dtype = dtype_is_float(start->type.dtype) ? DT_DOUBLE : DT_INT64;
    if (dtype == DT_INT64) {
        start = build_cast(b, start, dtype);
        limit = build_cast(b, limit, dtype);
    }
    Value *distance = build_cast(b, BUILD(b, Sub, limit, start), dtype);
    delta = build_cast(b, delta, dtype);
    Value *quotient = BUILD(b, Div, distance, delta);
    Value *whole = build_cast(b, quotient, DT_INT64);
    Value *fraction = dtype == DT_DOUBLE ? BUILD(b, Sub, quotient, build_cast(b, whole, dtype))
                                         : BUILD(b, Sub, distance, BUILD(b, Mul, whole, delta));
    if (dtype == DT_INT64)
        fraction = BUILD(b, Mul, fraction, BUILD(b, Sign, delta));
    Value *partial = BUILD(b, Greater, fraction, build_scalar(b, dtype, 0));
    Value *count = BUILD(b, Add, whole, build_cast(b, partial, DT_INT64));
    return BUILD(b, Max, count, build_int(b, 0));
}

static Value *build_range_steps(Builder *b, Node *node) {
    enum { LONGEST_CONSTANT = 1 << 16 };
    const Type *output = &node->outputs[0]->type;
    int64_t count = type_count(output);
    if (count >= 0 && count <= LONGEST_CONSTANT) {
        Tensor *steps = tensor_new(b->ir->space.scratch, DT_INT64, 1, &count);
        for (int64_t i = 0; i < count; i++)
            tensor_set_int(steps, i, i);
        return build_constant(b, steps);
    }
    Value *length =
        build_step_count(b, node_input(node, 0), node_input(node, 1), node_input(node, 2));
    Value *zeros = BUILD(b, ConstantOfShape, build_reshape(b, length, INTS(1)));
    Value *everywhere = BUILD(b, Not, build_cast(b, zeros, DT_BOOL));
    return build_squeeze(b, BUILD(b, NonZero, everywhere), INTS(0));
}

static const char *decompose_range(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    int dtype = in_type(node, 0)->dtype;
    if (!dtype)
        return "its element type must be known";
    Value *steps = build_cast(&b, build_range_steps(&b, node), dtype);
    Value *offsets = BUILD(&b, Mul, steps, node_input(node, 2));
    return replace_outputs(node, VALUES(BUILD(&b, Add, offsets, node_input(node, 0))));
}

const Lowering constants_lowerings[] = {
    {OP_Constant, 11, NULL, NULL, 0, "no `sparse_value`"},
    {OP_Constant, 12, constant_down, NULL, 0, NULL},
    {OP_ConstantOfShape, 9, decompose_constant_of_shape, NULL, 8, NULL},
    {OP_Range, 11, decompose_range, NULL, 9, NULL},
    {OP_Range, 27, half_range_down, NULL, 0, NULL},
    {0},
};
