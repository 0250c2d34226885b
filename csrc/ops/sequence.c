/* Sequences and optionals. */
#include "ops/ops.h"

/* Each edit copies the list of item types, so a long chain of edits must not keep one. */
enum { MAX_EDITED_ITEMS = 256 };

static Type container_of(const Node *node, TypeKind kind, Type element) {
    return (Type){.kind = kind, .element = COPY_ARRAY(node_ir(node)->arena, Type, &element, 1)};
}

static Type element_of(const Type *container) {
    return container->element ? *container->element : (Type){.kind = TYPE_TENSOR};
}

/* `items` outlives the scratch arena. */
static void out_items(Node *node, int dtype, const Type *items, int count) {
    Ir *ir = node_ir(node);
    Type element = count ? items[0] : tensor_type(dtype, 0, NULL);
    for (int i = 1; i < count; i++)
        element = type_union(ir->space.scratch, &element, &items[i]);
    element =
        tensor_type(element.dtype ? element.dtype : dtype, element.rank,
                    element.dims ? COPY_ARRAY(ir->arena, Dim, element.dims, element.rank) : NULL);
    Type sequence = container_of(node, TYPE_SEQUENCE, element);
    sequence.length = dim_of(node, count);
    sequence.items = items;
    out_type(node, 0, sequence);
}

static void out_sequence(Node *node, int index, Type element, Dim length) {
    Type sequence = container_of(node, TYPE_SEQUENCE, element);
    sequence.length = length;
    out_type(node, index, sequence);
}

/* The number of items if each has its own type, else -1. */
static int listed_items(const Type *sequence) {
    int64_t count;
    return dim_value(sequence->length, &count) && (sequence->items || !count) ? (int)count : -1;
}

/* The place that an input gives among `count` items, or -1. An omitted input means `last`. */
static int position_in(Node *node, int index, int count, int last) {
    int64_t position = last;
    if (count < 0 || (node_input(node, index) && !dim_value(in_scalar(node, index), &position)))
        return -1;
    if (position >= -count && position <= last)
        return (int)(position < 0 ? position + count : position);
    shape_conflict(node, "the position is outside the sequence");
    return -1;
}

static void infer_empty(Node *node) {
    int64_t dtype = node_int(node, "dtype", DT_FLOAT);
    out_items(node, dtype > 0 && dtype <= INT32_MAX ? (int)dtype : DT_UNKNOWN, NULL, 0);
}

static void infer_construct(Node *node) {
    Type *items = NEW_ARRAY(node_ir(node)->arena, Type, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        items[i] = *in_type(node, i);
    out_items(node, DT_UNKNOWN, items, node->input_count);
}

static void infer_insert(Node *node) {
    const Type *sequence = in_type(node, 0), *added = in_type(node, 1);
    Type element = element_of(sequence);
    int count = listed_items(sequence), at = position_in(node, 2, count, count);
    if (at < 0 || count > MAX_EDITED_ITEMS) {
        out_sequence(node, 0, count ? type_union(node_ir(node)->arena, &element, added) : *added,
                     dim_add_int(sequence->length, 1));
        return;
    }
    Type *items = NEW_ARRAY(node_ir(node)->arena, Type, count + 1);
    for (int i = 0; i <= count; i++)
        items[i] = i == at ? *added : sequence->items[i - (i > at)];
    out_items(node, element.dtype, items, count + 1);
}

static void infer_erase(Node *node) {
    const Type *sequence = in_type(node, 0);
    int count = listed_items(sequence), at = position_in(node, 1, count, count - 1);
    if (at < 0 || count > MAX_EDITED_ITEMS) {
        out_sequence(node, 0, element_of(sequence), dim_add_int(sequence->length, -1));
        return;
    }
    Type *items = NEW_ARRAY(node_ir(node)->arena, Type, count - 1);
    for (int i = 0; i < count - 1; i++)
        items[i] = sequence->items[i + (i >= at)];
    out_items(node, element_of(sequence).dtype, items, count - 1);
}

/* ONNX ignores `keepdims` beside any `split`, but torch writes unbind with a scalar 1 there, and
 * onnxruntime then drops the axis. */
bool split_drops_axis(const Node *node) {
    return !node_int(node, "keepdims", 1) &&
           (!node_input(node, 1) || (!in_rank(node, 1) && dim_is(in_scalar(node, 1), 1)));
}

/* An item of a SplitToSequence whose axis has been checked. */
static Type split_item(Node *split, int axis, Dim size) {
    const Type *input = in_type(split, 0);
    bool drops = split_drops_axis(split);
    Dim *dims = NEW_ARRAY(node_ir(split)->arena, Dim, input->rank);
    for (int i = 0; i < input->rank - drops; i++)
        dims[i] = i == axis && !drops ? size : input->dims[i + (drops && i >= axis)];
    return tensor_type(input->dtype, input->rank - drops, dims);
}

static int split_axis(Node *split) {
    int rank = in_rank(split, 0);
    return rank < 0 ? -1 : resolve_axis(split, node_int(split, "axis", 0), rank);
}

/* The size of every item but the last, or NULL if they are listed or unknown. */
static Dim split_step(const Node *split) {
    if (!node_input(split, 1))
        return dim_of(split, 1);
    return in_rank(split, 1) == 0 ? in_scalar(split, 1) : NULL;
}

static Dim even_item_size(Dim total, Dim step, int64_t position) {
    return dim_is(step, 1) ? step : dim_min(step, dim_sub(total, dim_mul_int(step, position)));
}

static void infer_split_to_sequence(Node *node) {
    int axis = split_axis(node), dtype = in_type(node, 0)->dtype;
    if (axis < 0) {
        out_sequence(node, 0, tensor_type(dtype, 0, NULL), NULL);
        return;
    }
    Dim total = in_dim(node, 0, axis), step = split_step(node);
    DimList sizes = in_rank(node, 1) == 1 ? value_list(node_input(node, 1)) : (DimList){0};
    Dim length = in_rank(node, 1) == 1 ? in_dim(node, 1, 0) : dim_ceil_div(total, step);
    int64_t count;
    if (!dim_value(length, &count) || count < 0 || count > MAX_SEQUENCE_ITEMS) {
        out_sequence(node, 0, split_item(node, axis, dim_is(dim_mod(total, step), 0) ? step : NULL),
                     dim_at_least(length, 0) ? length : NULL);
        return;
    }
    Type *items = NEW_ARRAY(node_ir(node)->arena, Type, count);
    for (int i = 0; i < count; i++)
        items[i] =
            split_item(node, axis, sizes.items ? sizes.items[i] : even_item_size(total, step, i));
    out_items(node, dtype, items, (int)count);
}

static void infer_at(Node *node) {
    const Type *sequence = in_type(node, 0);
    int count = listed_items(sequence), at = position_in(node, 1, count, count - 1);
    out_type(node, 0, at < 0 ? element_of(sequence) : sequence->items[at]);

    /* However many items an even split has, their sizes follow from their places. */
    Node *split = value_made_by(node_input(node, 0), OP_SplitToSequence);
    int axis = split && at < 0 ? split_axis(split) : -1;
    int64_t position;
    if (axis >= 0 && split_step(split) && dim_value(in_scalar(node, 1), &position) && position >= 0)
        out_type(node, 0,
                 split_item(split, axis,
                            even_item_size(in_dim(split, 0, axis), split_step(split), position)));
}

static void infer_scalar(Node *node) {
    out_dims(node, 0, 0);
}

static void propagate_length(Node *node, Tensor *out) {
    ((Sym *)out->data)->value = in_type(node, 0)->length;
}

/* The size along `axis` that all items have, or their total along it. */
static Dim joined_size(Node *node, const Type *sequence, int axis, bool adds) {
    Dim each = sequence->element->dims[axis], joined = adds ? dim_of(node, 0) : NULL;
    if (each || listed_items(sequence) < 1)
        return adds ? dim_mul(each, sequence->length) : each;
    for (int i = 0; i < listed_items(sequence); i++) {
        Dim size = sequence->items[i].dims[axis];
        joined = adds ? dim_add(joined, size)
                      : merge_dims(node, joined, size, "the items differ along another axis");
    }
    return joined;
}

static void infer_concat_from_sequence(Node *node) {
    const Type *sequence = in_type(node, 0);
    Type element = element_of(sequence);
    int stacks = node_int(node, "new_axis", 0) != 0, rank = element.rank + stacks;
    out_dtype(node, 0, element.dtype);
    int axis = element.dims ? resolve_axis(node, node_int(node, "axis", 0), rank) : -1;
    Dim *dims = axis < 0 ? NULL : out_dims(node, 0, rank);
    for (int i = 0; dims && i < rank; i++)
        dims[i] = stacks && i == axis
                      ? sequence->length
                      : joined_size(node, sequence, i - (stacks && i > axis), i == axis);
}

static void infer_optional(Node *node) {
    Attr type = node_attr(node, "type");
    Type element = node_input(node, 0)
                       ? *in_type(node, 0)
                       : type_from_proto(node_ir(node)->dims, type ? type->tp : NULL, NULL, NULL);
    out_type(node, 0, container_of(node, TYPE_OPTIONAL, element));
}

static void infer_get_element(Node *node) {
    const Type *input = in_type(node, 0);
    out_type(node, 0, input->kind == TYPE_OPTIONAL ? *input->element : *input);
}

const OpRule sequence_rules[] = {
    {OP_SequenceEmpty, 0, infer_empty, NULL, NULL},
    {OP_SequenceConstruct, 0, infer_construct, NULL, NULL},
    {OP_SequenceInsert, 0, infer_insert, NULL, NULL},
    {OP_SequenceErase, 0, infer_erase, NULL, NULL},
    {OP_SequenceAt, 0, infer_at, NULL, NULL},
    {OP_SequenceLength, 0, infer_scalar, NULL, propagate_length},
    {OP_SplitToSequence, 0, infer_split_to_sequence, NULL, NULL},
    {OP_ConcatFromSequence, 0, infer_concat_from_sequence, NULL, NULL},
    {OP_Optional, 0, infer_optional, NULL, NULL},
    {OP_OptionalGetElement, 0, infer_get_element, NULL, NULL},
    {OP_OptionalHasElement, 0, infer_scalar, NULL, NULL},
    {0},
};
