/* Operators that make a tensor from attributes, shapes or a few numbers. */
#include <math.h>

#include "ops/symbolic.h"

static Tensor *constant_of(Ir *ir, Attr attr) {
    bool is_list = attr->type == ATTR_INTS || attr->type == ATTR_FLOATS;
    bool is_int = attr->type == ATTR_INT || attr->type == ATTR_INTS;
    if (attr->type == ATTR_TENSOR)
        return tensor_from_proto(ir->space, attr->t);
    if (!is_list && !is_int && attr->type != ATTR_FLOAT)
        return NULL;
    int64_t count = (int64_t)(is_int ? attr->n_ints : attr->n_floats);
    Tensor *tensor = tensor_new(ir->arena, is_int ? DT_INT64 : DT_FLOAT, is_list, &count);
    for (int64_t i = 0; i < tensor->count; i++) {
        if (is_int)
            tensor_set_int(tensor, i, is_list ? attr->ints[i] : attr->i);
        else
            tensor_set_double(tensor, i, is_list ? attr->floats[i] : attr->f);
    }
    return tensor;
}

static void infer_constant(Node *node) {
    Ir *ir = node_ir(node);
    Value *output = node->outputs[0];
    if (node->attr_count != 1) {
        node_fault(node, FAULT_SIGNATURE, "it needs exactly one attribute");
        return;
    }
    Attr attr = node->attrs[0];
    Tensor *tensor = output->constant ? output->constant : constant_of(ir, attr);
    if (tensor) {
        output->type = type_of_tensor(ir->dims, tensor);
        output->constant = tensor->problem ? NULL : tensor;
    } else if (attr->sparse_tensor) {
        output->type = type_of_sparse(ir->dims, attr->sparse_tensor);
    } else {
        out_dtype(node, 0, DT_STRING);
        Dim *dims = out_dims(node, 0, attr->type == ATTR_STRINGS);
        if (attr->type == ATTR_STRINGS)
            dims[0] = dim_of(node, (int64_t)attr->n_strings);
    }
}

static void infer_constant_of_shape(Node *node) {
    Attr value = node_attr(node, "value");
    out_dtype(node, 0, value ? value->t->data_type : DT_FLOAT);
    DimList shape = value_list(node_input(node, 0));
    if (!shape.items)
        return;
    Dim *dims = out_dims(node, 0, shape.count);
    for (int i = 0; i < shape.count; i++)
        dims[i] = shape.items[i];
}

static bool evaluate_constant_of_shape(Eval *eval) {
    Attr value = node_attr(eval->node, "value");
    if (!value)
        return true;
    TensorSpace space = {eval->scratch, eval->scratch, node_ir(eval->node)->space.store};
    const Tensor *fill = tensor_from_proto(space, value->t);
    if (!fill->data || fill->count != 1)
        return false;
    copy_strided(eval->out[0], fill, 0, 1, &eval->out[0]->count, (int64_t[]){0});
    return true;
}

static int clamp_axis(int64_t axis, int rank) {
    return (int)min_int(max_int(axis < 0 ? axis + rank : axis, 0), rank);
}

static void infer_shape(Node *node) {
    int rank = in_rank(node, 0);
    Dim *dims = out_dims(node, 0, 1);
    if (rank >= 0)
        dims[0] = dim_of(node, max_int(clamp_axis(node_int(node, "end", rank), rank) -
                                           clamp_axis(node_int(node, "start", 0), rank),
                                       0));
}

static void propagate_shape(Node *node, Tensor *out) {
    int start = clamp_axis(node_int(node, "start", 0), in_rank(node, 0));
    for (int i = 0; i < out->count; i++)
        ((Sym *)out->data)[i].value = in_dim(node, 0, start + i);
}

static void infer_size(Node *node) {
    out_dims(node, 0, 0);
}

static void propagate_size(Node *node, Tensor *out) {
    const Type *type = in_type(node, 0);
    if (type->dims)
        ((Sym *)out->data)->value = dim_product(node_ir(node)->dims, type->dims, type->rank);
}

static Sym range_operand(const Node *node, int index) {
    const Tensor *symbols = in_symbols(node, index);
    return symbols && symbols->count == 1 ? *(const Sym *)symbols->data : (Sym){0};
}

static void infer_range(Node *node) {
    Dim *dims = out_dims(node, 0, 1);
    double start, limit, delta;
    if (dtype_is_float(in_type(node, 0)->dtype) && value_scalar(node_input(node, 0), &start) &&
        value_scalar(node_input(node, 1), &limit) && value_scalar(node_input(node, 2), &delta)) {
        /* Runtimes divide in single or in double precision, and may disagree. */
        double count = ceil((limit - start) / delta);
        float single = ceilf(((float)limit - (float)start) / (float)delta);
        if (fabs(count) < INT32_MAX && (count == single || in_type(node, 0)->dtype == DT_DOUBLE))
            dims[0] = dim_of(node, max_int((int64_t)count, 0));
        return;
    }
    Sym first = range_operand(node, 0), end = range_operand(node, 1), step = range_operand(node, 2);
    dims[0] = dim_max_int(first.divisor || end.divisor || step.divisor
                              ? sym_ceil(sym_divide(sym_subtract(end, first), step))
                              : dim_ceil_div(dim_sub(end.value, first.value), step.value),
                          0);
}

static bool evaluate_range(Eval *eval) {
    Tensor *out = eval->out[0];
    if (eval->in[0]->count != 1 || eval->in[2]->count != 1)
        return false;
    bool real = dtype_is_float(out->dtype);
    /* onnxruntime adds the step up while the standard multiplies it; fold only if both agree. */
    for (int64_t i = 0; real && i < out->count; i++) {
        double step = tensor_double(eval->in[2], 0);
        tensor_set_double(out, i,
                          i ? tensor_double(out, i - 1) + step : tensor_double(eval->in[0], 0));
        double product = tensor_double(eval->in[0], 0) + (double)i * step;
        if (fabs(tensor_double(out, i) - product) > 1e-6 * fmax(fabs(product), fabs(step)))
            return false;
    }
    for (int64_t i = 0; !real && i < out->count; i++)
        tensor_set_int(out, i,
                       (int64_t)((uint64_t)tensor_int(eval->in[0], 0) +
                                 (uint64_t)i * (uint64_t)tensor_int(eval->in[2], 0)));
    return true;
}

static void infer_like_with_dtype(Node *node) {
    infer_like_input(node);
    out_dtype(node, 0, node_int(node, "dtype", in_type(node, 0)->dtype));
}

static bool evaluate_eye_like(Eval *eval) {
    Tensor *out = eval->out[0];
    int64_t shift = node_int(eval->node, "k", 0);
    if (out->rank != 2 || !dtype_is_arithmetic(out->dtype))
        return false;
    for (int64_t i = 0; i < out->count; i++)
        tensor_set_int(out, i, i % out->dims[1] - i / out->dims[1] == shift);
    return true;
}

static void infer_random(Node *node) {
    Ints shape = node_ints(node, "shape");
    out_dtype(node, 0, node_int(node, "dtype", DT_FLOAT));
    Dim *dims = out_dims(node, 0, shape.count);
    for (int i = 0; i < shape.count; i++)
        dims[i] = dim_of(node, shape.items[i]);
}

static void infer_multinomial(Node *node) {
    out_dtype(node, 0, node_int(node, "dtype", DT_INT32));
    Dim *dims = out_dims(node, 0, 2);
    dims[0] = in_dim(node, 0, 0);
    dims[1] = dim_of(node, node_int(node, "sample_size", 1));
}

const OpRule constant_rules[] = {
    {OP_Constant, 0, infer_constant, NULL, NULL},
    {OP_ConstantOfShape, 0, infer_constant_of_shape, evaluate_constant_of_shape, NULL},
    {OP_Shape, 0, infer_shape, NULL, propagate_shape},
    {OP_Size, 0, infer_size, NULL, propagate_size},
    {OP_Range, 0, infer_range, evaluate_range, NULL},
    {OP_EyeLike, 0, infer_like_with_dtype, evaluate_eye_like, NULL},
    {OP_RandomNormal, RULE_RANDOM, infer_random, NULL, NULL},
    {OP_RandomUniform, RULE_RANDOM, infer_random, NULL, NULL},
    {OP_RandomNormalLike, RULE_RANDOM, infer_like_with_dtype, NULL, NULL},
    {OP_RandomUniformLike, RULE_RANDOM, infer_like_with_dtype, NULL, NULL},
    {OP_Bernoulli, RULE_RANDOM, infer_like_with_dtype, NULL, NULL},
    {OP_Multinomial, RULE_RANDOM, infer_multinomial, NULL, NULL},
    {0},
};
