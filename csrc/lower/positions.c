#include "lower/positions.h"

int axis_within(int64_t axis, int rank) {
    return axis >= -rank && axis < rank ? (int)(axis < 0 ? axis + rank : axis) : -1;
}

const char *count_axes_from_front(Node *node, const char *attribute, int rank) {
    Ir *ir = node_ir(node);
    Attr attr = node_attr(node, attribute);
    if (!attr)
        return NULL;
    Ints given = attr->type == ATTR_INT ? (Ints){&attr->i, 1} : node_ints(node, attribute);
    int64_t *axes = COPY_ARRAY(ir->space.scratch, int64_t, given.items, given.count);
    for (int i = 0; i < given.count; i++)
        if (axes[i] < 0 && (axes[i] = axis_within(axes[i], rank)) < 0)
            return "before opset 11, a negative axis needs a known rank";
    node_set_attr(node, attr->type == ATTR_INT
                            ? attr_int(ir, attribute, axes[0])
                            : attr_ints(ir, attribute, (Ints){axes, given.count}));
    return NULL;
}

Value *build_sizes_between(Builder *b, Value *x, int first, int end) {
    int64_t sizes[MAX_RANK];
    for (int i = first; i < end; i++)
        if (!dim_value(x->type.dims[i], &sizes[i - first]))
            return build_span(b, BUILD(b, Shape, x), 0, first, end);
    return build_ints(b, (Ints){sizes, end - first});
}

Value *build_reshape_exactly(Builder *b, Value *x, Value *shape) {
    return BUILD_WITH(b, Reshape, ATTRS(attr_int(b->ir, "allowzero", 1)), x, shape);
}

Value *build_matrix(Builder *b, Value *x, int axis) {
    return BUILD_WITH(b, Flatten, ATTRS(attr_int(b->ir, "axis", axis)), x);
}

Value *build_span(Builder *b, Value *x, int axis, int64_t start, int64_t end) {
    return build_slice(b, x, INTS(start), INTS(end), INTS(axis), (Ints){0});
}

Value *build_positions(Builder *b, Value *x, int axis) {
    int64_t others[MAX_RANK];
    int count = 0;
    for (int i = 0; i < x->type.rank; i++)
        if (i != axis)
            others[count++] = i;
    Value *range = build_range(b, build_scalar_size(b, x, axis));
    return count ? build_unsqueeze(b, range, (Ints){others, count}) : range;
}

bool is_never_negative(const Value *indices) {
    const Tensor *tensor = value_tensor(indices);
    for (int64_t i = 0; tensor && i < tensor->count; i++)
        if (!dtype_is_arithmetic(tensor->dtype) || tensor_double(tensor, i) < 0)
            return false;
    return tensor != NULL;
}

Value *build_from_front(Builder *b, Value *indices, Value *size) {
    Value *wide = build_cast(b, indices, DT_INT64);
    if (is_never_negative(indices))
        return wide;
    /* Before opset 9 only floats can be compared, and they keep the sign. */
    Value *compared = b->ir->opset < 9 ? build_cast(b, wide, DT_FLOAT) : wide;
    Value *negative = BUILD(b, Less, compared, build_number_like(b, compared, 0));
    return BUILD(b, Add, wide, BUILD(b, Mul, build_cast(b, negative, DT_INT64), size));
}

int tuple_length(const Node *node) {
    int64_t length;
    bool known = dim_value(in_dim(node, 1, -1), &length);
    return known && length > 0 && length <= in_rank(node, 0) ? (int)length : 0;
}

/* Horner's scheme over the axes of `data`. */
static Value *extend_offset(Builder *b, Value *offset, Value *size, Value *position) {
    return offset ? BUILD(b, Add, BUILD(b, Mul, offset, size), position) : position;
}

Value *build_tuple_offsets(Builder *b, Value *data, Value *tuples, int length) {
    Value *offset = NULL;
    for (int i = 0; i < length; i++) {
        Value *size = build_scalar_size(b, data, i);
        Value *index = build_gather(b, tuples, build_int(b, i), tuples->type.rank - 1);
        offset = extend_offset(b, offset, size, build_from_front(b, index, size));
    }
    return offset;
}

Value *build_element_offsets(Builder *b, Value *data, Value *indices, int axis) {
    Value *offset = NULL;
    for (int i = 0; i < indices->type.rank; i++) {
        Value *size = build_scalar_size(b, data, i);
        Value *position =
            i == axis ? build_from_front(b, indices, size) : build_positions(b, indices, i);
        offset = extend_offset(b, offset, size, position);
    }
    return offset;
}

Value *build_running(Builder *b, Op op, Value *values, Value *keys, int axis, Dim length) {
    /* A step beyond the run-time length combines two empty slices, so it costs only a copy. */
    for (int64_t reach = 1; reach <= INT32_MAX && !dim_at_most(length, reach); reach *= 2) {
        Value *later = build_span(b, values, axis, reach, INT64_MAX);
        Value *earlier = build_span(b, values, axis, 0, -reach);
        Value *combined = build_value(b, op, VALUES(earlier, later), NO_ATTRS);
        if (keys) {
            Value *later_keys = build_span(b, keys, axis, reach, INT64_MAX);
            Value *same = BUILD(b, Equal, build_span(b, keys, axis, 0, -reach), later_keys);
            combined = BUILD(b, Where, same, combined, later);
        }
        values = build_concat(b, VALUES(build_span(b, values, axis, 0, reach), combined), axis);
    }
    return values;
}
