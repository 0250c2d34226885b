/* What rules use to read inputs and write outputs. */
#include <inttypes.h>

#include "ops/ops.h"

enum { MAX_LIST_ITEMS = 1 << 16 };

const Type *in_type(const Node *node, int index) {
    static const Type unknown;
    const Value *input = node_input(node, index);
    return input ? &input->type : &unknown;
}

int in_rank(const Node *node, int index) {
    const Type *type = in_type(node, index);
    return type->dims ? type->rank : -1;
}

Dim in_dim(const Node *node, int index, int axis) {
    int rank = in_rank(node, index);
    if (axis < 0)
        axis += rank;
    return axis >= 0 && axis < rank ? in_type(node, index)->dims[axis] : NULL;
}

bool require_rank(Node *node, int index, int lowest, int highest) {
    int rank = in_rank(node, index);
    if (rank >= 0 && (rank < lowest || rank > highest))
        shape_conflict(node, arena_format(node_ir(node)->space.scratch,
                                          "input %d cannot have %d dimensions", index, rank));
    return rank >= 0 && rank >= lowest && rank <= highest;
}

const Tensor *value_elements(const Value *value) {
    if (value && value->constant)
        return value->constant->data ? value->constant : NULL;
    return value ? value->known : NULL;
}

const Tensor *value_tensor(const Value *value) {
    if (!value || !value->constant)
        return value && value->known && value->known->dtype != DT_SYMBOLIC ? value->known : NULL;
    bool usable = tensor_is_loadable(value->constant) &&
                  (value->constant->data || value->constant->count <= MAX_LIST_ITEMS);
    return usable ? tensor_load(value->graph->ir->space, value->constant) : NULL;
}

bool value_scalar(const Value *value, double *number) {
    const Tensor *tensor = value && type_count(&value->type) == 1 ? value_tensor(value) : NULL;
    if (!tensor || !dtype_is_arithmetic(tensor->dtype))
        return false;
    *number = tensor_double(tensor, 0);
    return true;
}

static int64_t list_length(const Value *value) {
    int64_t count = value && value->type.rank <= 1 ? type_count(&value->type) : -1;
    return count <= MAX_LIST_ITEMS ? count : -1;
}

DimList value_list(const Value *value) {
    int64_t count = list_length(value);
    if (count < 0)
        return (DimList){NULL, 0};
    Ir *ir = value->graph->ir;
    DimList list = {NEW_ARRAY(ir->space.scratch, Dim, count), (int)count};
    const Tensor *concrete = value_tensor(value), *known = value->known;
    for (int i = 0; i < count; i++) {
        if (concrete && !dtype_is_float(concrete->dtype) && dtype_is_arithmetic(concrete->dtype))
            list.items[i] = dim_constant(ir->dims, tensor_int(concrete, i));
        else if (!concrete && known && !dtype_is_float(value->type.dtype))
            list.items[i] = ((const Sym *)known->data)[i].value;
    }
    return list;
}

Ints value_ints(const Value *value) {
    int64_t count = list_length(value);
    const Tensor *tensor = count > 0 ? value_tensor(value) : NULL;
    if (count && (!tensor || !dtype_is_integer(tensor->dtype)))
        return (Ints){NULL, 0};
    int64_t *items = NEW_ARRAY(value->graph->ir->space.scratch, int64_t, count);
    for (int i = 0; i < count; i++)
        items[i] = tensor_int(tensor, i);
    return (Ints){items, (int)count};
}

Dim in_scalar(const Node *node, int index) {
    DimList list = value_list(node_input(node, index));
    return list.count == 1 ? list.items[0] : NULL;
}

bool node_has_list(const Node *node, const char *attribute, int index) {
    return node_attr(node, attribute) || node_input(node, index);
}

Ints node_list(const Node *node, const char *attribute, int index) {
    return node_attr(node, attribute) ? node_ints(node, attribute)
                                      : value_ints(node_input(node, index));
}

DimList node_dim_list(const Node *node, const char *attribute, int index) {
    Ints ints = node_ints(node, attribute);
    if (!ints.items)
        return value_list(node_input(node, index));
    DimList list = {NEW_ARRAY(node_ir(node)->space.scratch, Dim, ints.count), ints.count};
    for (int i = 0; i < ints.count; i++)
        list.items[i] = dim_of(node, ints.items[i]);
    return list;
}

int resolve_axis(Node *node, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    shape_conflict(
        node, arena_format(node_ir(node)->space.scratch, "axis %" PRId64 " is out of range", axis));
    return -1;
}

bool resolve_axes(Node *node, Ints axes, int rank, bool *chosen) {
    memset(chosen, 0, MAX_RANK * sizeof *chosen);
    for (int i = 0; rank <= MAX_RANK && i < axes.count; i++) {
        int axis = resolve_axis(node, axes.items[i], rank);
        if (axis < 0)
            return false;
        chosen[axis] = true;
    }
    return rank <= MAX_RANK;
}

Dim *out_dims(Node *node, int index, int rank) {
    Dim *dims = NEW_ARRAY(node_ir(node)->arena, Dim, rank);
    if (rank <= MAX_RANK)
        out_shape_like(node, index, &(Type){.rank = rank, .dims = dims});
    return dims;
}

void out_shape(Node *node, int index, int rank, const Dim *dims) {
    Dim *copy = out_dims(node, index, rank);
    for (int i = 0; i < rank; i++)
        copy[i] = dims[i];
}

void out_resized(Node *node, int index, int64_t axis, Dim size) {
    int rank = in_rank(node, 0), at = rank < 0 ? -1 : resolve_axis(node, axis, rank);
    Dim *dims = at < 0 ? NULL : out_dims(node, index, rank);
    for (int i = 0; dims && i < rank; i++)
        dims[i] = i == at ? size : in_dim(node, 0, i);
}

void out_shape_like(Node *node, int index, const Type *type) {
    Value *output = node_output(node, index);
    if (output)
        output->type = tensor_type(output->type.dtype, type->rank, type->dims);
}

void out_dtype(Node *node, int index, int64_t dtype) {
    Value *output = node_output(node, index);
    if (output)
        output->type = tensor_type(dtype > 0 && dtype <= INT32_MAX ? (int)dtype : DT_UNKNOWN,
                                   output->type.rank, output->type.dims);
}

void out_type(Node *node, int index, Type type) {
    if (node_output(node, index))
        node->outputs[index]->type = type;
}

Dim attr_dim(const Node *node, const char *name) {
    int64_t size = node_int(node, name, 0);
    return size > 0 ? dim_of(node, size) : NULL;
}

Dim merge_dims(Node *node, Dim a, Dim b, const char *problem) {
    if (dim_differs(a, b) && (dim_is_constant(a) == dim_is_constant(b)))
        shape_conflict(node, problem);
    if (!a || (dim_is_constant(b) && !dim_is_constant(a)))
        return b;
    return dim_is_resolved(b) && !dim_is_resolved(a) ? b : a;
}

Type broadcast_types(Node *node, const Type *a, const Type *b) {
    if (!a->dims || !b->dims)
        return tensor_type(a->dtype, 0, NULL);
    if (a->rank < b->rank) {
        Type result = broadcast_types(node, b, a);
        result.dtype = a->dtype;
        return result;
    }
    Dim *dims = NULL;
    for (int i = a->rank - b->rank, j = 0; j < b->rank; i++, j++) {
        Dim x = a->dims[i], y = b->dims[j];
        if (x != y && dim_is_constant(x) && dim_is_constant(y) && !dim_is(x, 1) && !dim_is(y, 1))
            shape_conflict(node, "the shapes cannot be broadcast");
        Dim both = dim_broadcast(x, y);
        if (both != x && !dims)
            dims = COPY_ARRAY(node_ir(node)->arena, Dim, a->dims, a->rank);
        if (dims)
            dims[i] = both;
    }
    return tensor_type(a->dtype, a->rank, dims ? dims : a->dims);
}

void infer_like_input(Node *node) {
    out_shape_like(node, 0, in_type(node, 0));
}

void infer_broadcast(Node *node) {
    Type type = *in_type(node, 0);
    for (int i = 1; i < node->input_count; i++)
        if (node_input(node, i))
            type = broadcast_types(node, &type, in_type(node, i));
    out_shape_like(node, 0, &type);
}
