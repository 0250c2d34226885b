/* Operators that pick elements by their value. */
#include <math.h>
#include <stdlib.h>

#include "ops/ops.h"

static const Tensor *arithmetic_input(const Node *node, int index) {
    const Tensor *tensor = value_tensor(node_input(node, index));
    return tensor && dtype_is_arithmetic(tensor->dtype) ? tensor : NULL;
}

static int64_t count_nonzero(const Tensor *tensor) {
    int64_t count = 0;
    for (int64_t at = 0; at < tensor->count; at++)
        count += tensor_double(tensor, at) != 0;
    return count;
}

/* Before Range existed, exporters wrote it as the NonZero of a tensor of ones. */
static bool is_filled_with_nonzero(const Value *value) {
    const Node *fill = value_made_by(value, OP_ConstantOfShape);
    Attr attr = fill ? node_attr(fill, "value") : NULL;
    if (!attr)
        return false;
    TensorSpace space = node_ir(fill)->space;
    space.arena = space.scratch;
    const Tensor *element = tensor_from_proto(space, attr->t);
    return element->data && element->count == 1 && dtype_is_arithmetic(element->dtype) &&
           count_nonzero(element);
}

static void infer_nonzero(Node *node) {
    const Type *input = in_type(node, 0);
    const Tensor *elements = arithmetic_input(node, 0);
    Dim count = elements ? dim_of(node, count_nonzero(elements)) : NULL;
    if (!count && input->dims && is_filled_with_nonzero(node_input(node, 0)))
        count = dim_product(node_ir(node)->dims, input->dims, input->rank);
    /* For a scalar, the standard has no rows and onnxruntime has one. */
    OUT_SHAPE(node, 0, in_rank(node, 0) > 0 ? dim_of(node, input->rank) : NULL, count);
}

static bool evaluate_nonzero(Eval *eval) {
    const Tensor *in = eval->in[0];
    Tensor *out = eval->out[0];
    for (int64_t at = 0, column = 0; at < in->count; at++) {
        if (tensor_double(in, at) == 0)
            continue;
        int64_t rest = at;
        for (int i = in->rank - 1; i >= 0; rest /= in->dims[i--])
            tensor_set_int(out, i * out->dims[1] + column, rest % in->dims[i]);
        column++;
    }
    return true;
}

static void infer_compress(Node *node) {
    const Type *input = in_type(node, 0);
    const Tensor *condition = arithmetic_input(node, 1);
    bool flattens = !node_attr(node, "axis");
    int axis =
        input->dims && !flattens ? resolve_axis(node, node_int(node, "axis", 0), input->rank) : -1;
    Dim size = flattens && input->dims ? dim_product(node_ir(node)->dims, input->dims, input->rank)
                                       : in_dim(node, 0, axis);
    Dim count = condition && dim_at_least(size, condition->count)
                    ? dim_of(node, count_nonzero(condition))
                    : NULL;
    if (flattens)
        OUT_SHAPE(node, 0, count);
    else if (axis >= 0)
        out_resized(node, 0, axis, count);
}

static bool evaluate_compress(Eval *eval) {
    const Tensor *in = eval->in[0], *condition = eval->in[1];
    int64_t size = in->count, inner = 1, to = 0;
    if (node_attr(eval->node, "axis")) {
        int axis = resolve_axis(eval->node, node_int(eval->node, "axis", 0), in->rank);
        size = in->dims[axis];
        inner = span_of(in, axis + 1, in->rank);
    }
    for (int64_t row = 0; row * inner < in->count; row++)
        if (row % size < condition->count && tensor_int(condition, row % size))
            copy_elements(eval->out[0], inner * to++, in, row * inner, inner);
    return true;
}

static void infer_unique(Node *node) {
    const Type *input = in_type(node, 0);
    Dim count = dim_fresh(node_ir(node)->dims, NULL), size = NULL;
    if (!node_attr(node, "axis")) {
        OUT_SHAPE(node, 0, count);
        size = input->dims ? dim_product(node_ir(node)->dims, input->dims, input->rank) : NULL;
    } else if (input->dims) {
        out_resized(node, 0, node_int(node, "axis", 0), count);
        size = in_dim(node, 0, resolve_axis(node, node_int(node, "axis", 0), input->rank));
    }
    OUT_SHAPE(node, 1, count);
    OUT_SHAPE(node, 2, size);
    OUT_SHAPE(node, 3, count);
}

static void infer_top_k(Node *node) {
    int rank = in_rank(node, 0);
    int axis = rank < 0 ? -1 : resolve_axis(node, node_int(node, "axis", -1), rank);
    if (axis < 0)
        return;
    Dim k = node_attr(node, "k") ? dim_of(node, node_int(node, "k", 0)) : in_scalar(node, 1);
    Dim size = in_dim(node, 0, axis);
    if (dim_is_constant(k) && dim_is_constant(size) && !dim_le(k, size))
        shape_conflict(node, "k is larger than the axis");
    out_resized(node, 0, axis, k ? k : dim_fresh(node_ir(node)->dims, NULL));
    out_shape_like(node, 1, &node->outputs[0]->type);
}

typedef struct Ranked {
    double key;
    int64_t index;
} Ranked;

static int by_key_then_index(const void *left, const void *right) {
    const Ranked *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool evaluate_top_k(Eval *eval) {
    const Tensor *in = eval->in[0];
    int axis = resolve_axis(eval->node, node_int(eval->node, "axis", -1), in->rank);
    int64_t size = in->dims[axis], k = eval->out[0]->dims[axis];
    int64_t inner = span_of(in, axis + 1, in->rank);
    double sign = node_int(eval->node, "largest", 1) ? -1 : 1;
    if (!node_int(eval->node, "sorted", 1) || !dtype_is_arithmetic(in->dtype) ||
        size > MAX_FOLD_BYTES / (int64_t)sizeof(Ranked))
        return false;
    Ranked *line = NEW_ARRAY(eval->scratch, Ranked, size);
    for (int64_t row = 0; row < in->count / size; row++) {
        int64_t from = row / inner * size * inner + row % inner;
        for (int64_t i = 0; i < size; i++) {
            line[i] = (Ranked){sign * tensor_double(in, from + i * inner), i};
            if (isnan(line[i].key) || (!dtype_is_float(in->dtype) && fabs(line[i].key) >= 0x1p53))
                return false;
        }
        qsort(line, (size_t)size, sizeof *line, by_key_then_index);
        for (int64_t i = 0; i < k; i++) {
            int64_t to = (row / inner * k + i) * inner + row % inner;
            copy_elements(eval->out[0], to, in, from + line[i].index * inner, 1);
            tensor_set_int(eval->out[1], to, line[i].index);
        }
    }
    return true;
}

static void infer_one_hot(Node *node) {
    int rank = in_rank(node, 0);
    int axis = rank < 0 ? -1 : resolve_axis(node, node_int(node, "axis", -1), rank + 1);
    if (axis < 0)
        return;
    double number;
    Dim depth = value_scalar(node_input(node, 1), &number) && fabs(number) <= INT32_MAX
                    ? dim_of(node, (int64_t)number)
                    : in_scalar(node, 1);
    Dim *dims = out_dims(node, 0, rank + 1);
    for (int i = 0; i <= rank; i++)
        dims[i] = i == axis ? depth : in_dim(node, 0, i - (i > axis));
}

static bool evaluate_one_hot(Eval *eval) {
    const Tensor *indices = eval->in[0], *values = eval->in[2];
    Tensor *out = eval->out[0];
    int axis = resolve_axis(eval->node, node_int(eval->node, "axis", -1), out->rank);
    int64_t depth = out->dims[axis], inner = span_of(out, axis + 1, out->rank);
    if (values->count != 2 || !dtype_is_arithmetic(indices->dtype))
        return false;
    copy_strided(out, values, 0, 1, &out->count, (int64_t[]){0});
    for (int64_t at = 0; at < indices->count; at++) {
        double index = tensor_double(indices, at);
        /* Runtimes differ on fractions, and before opset 11 on negative indices. */
        if (index != floor(index) || (index < 0 && eval->node->opset < 11))
            return false;
        index += index < 0 ? (double)depth : 0;
        if (index >= 0 && index < (double)depth)
            copy_elements(out, (at / inner * depth + (int64_t)index) * inner + at % inner, values,
                          1, 1);
    }
    return true;
}

const OpRule selection_rules[] = {
    {OP_NonZero, 0, infer_nonzero, evaluate_nonzero, NULL},
    {OP_Compress, 0, infer_compress, evaluate_compress, NULL},
    {OP_Unique, 0, infer_unique, NULL, NULL},
    {OP_TopK, 0, infer_top_k, evaluate_top_k, NULL},
    {OP_OneHot, 0, infer_one_hot, evaluate_one_hot, NULL},
    {0},
};
