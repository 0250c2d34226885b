/* Chains of Reshape, Flatten, Squeeze and Unsqueeze, and the shape operand of Reshape. */
#include "passes/passes.h"

/* Spells `to` with numbers, 0 (copy) and one -1. Beside a dimension that may be empty, -1 is
 * undefined, so that is allowed only if the model `had_wildcard` and was undefined there too. */
static bool constant_shape(const Type *from, const Type *to, bool had_wildcard, int64_t *shape) {
    if (!to->dims)
        return false;
    int open = 0, wildcard = -1;
    for (int i = 0; i < to->rank; i++)
        open += !dim_is_constant(to->dims[i]);
    bool others_may_be_empty = false;
    for (int i = 0; i < to->rank; i++) {
        bool copies = from->dims && i < from->rank && dim_equal(from->dims[i], to->dims[i]);
        if (dim_value(to->dims[i], &shape[i])) {
            if (!shape[i] && (!copies || open))
                return false;
        } else if (copies && open > 1) {
            shape[i] = 0;
            others_may_be_empty |= !dim_at_least(to->dims[i], 1);
        } else if (wildcard < 0) {
            shape[wildcard = i] = -1;
        } else {
            return false;
        }
    }
    return wildcard < 0 || had_wildcard || !others_may_be_empty;
}

/* The axes of size 1 that `longer` has beyond `shorter`; count 0 if they differ otherwise. */
static Ints extra_unit_axes(const Type *shorter, const Type *longer, int64_t *axes) {
    int count = 0, matched = 0;
    if (!shorter->dims || !longer->dims)
        return (Ints){0};
    for (int i = 0; i < longer->rank; i++) {
        if (matched < shorter->rank && dim_equal(shorter->dims[matched], longer->dims[i]))
            matched++;
        else if (dim_is(longer->dims[i], 1))
            axes[count++] = i;
        else
            return (Ints){0};
    }
    return (Ints){axes, matched == shorter->rank ? count : 0};
}

/* With a NULL builder, `x` stands for "it can be done". */
static Value *reshape_to(Builder *b, Value *x, const Type *to, bool had_wildcard) {
    int64_t numbers[MAX_RANK];
    if (type_same_shape(&x->type, to))
        return x;
    Ints axes = extra_unit_axes(&x->type, to, numbers);
    if (axes.count)
        return b ? build_unsqueeze(b, x, axes) : x;
    axes = extra_unit_axes(to, &x->type, numbers);
    if (axes.count)
        return b ? build_squeeze(b, x, axes) : x;
    if (constant_shape(&x->type, to, had_wildcard, numbers))
        return b ? build_reshape(b, x, (Ints){numbers, to->rank}) : x;
    return NULL;
}

Value *build_reshape_to(Builder *b, Value *x, const Type *to) {
    return reshape_to(b, x, to, false);
}

bool can_reshape_to(const Type *from, const Type *to) {
    return reshape_to(NULL, &(Value){.type = *from}, to, false) != NULL;
}

/* Whether the node's own -1 already stands beside every dimension that ours would. */
static bool has_wildcard_for(const Node *node, const Type *from) {
    DimList shape = node->op == OP_Reshape ? value_list(node_input(node, 1)) : (DimList){0};
    const Type *to = &node->outputs[0]->type;
    for (int i = 0; to->dims && i < shape.count; i++)
        if (dim_is(shape.items[i], -1))
            return dim_is_constant(to->dims[i]) || !from->dims || i >= from->rank ||
                   !dim_equal(from->dims[i], to->dims[i]);
    return false;
}

/* An entry that is 0 at run time copies a dimension, so it must find the same one in `from`. */
static bool shape_suits(const Node *node, const Type *from) {
    DimList shape = value_list(node_input(node, 1));
    const Type *to = &node->outputs[0]->type;
    if (node_int(node, "allowzero", 0))
        return true;
    for (int i = 0; i < shape.count; i++) {
        Dim entry = shape.items[i], copied = in_dim(node, 0, i);
        Dim other = from->dims && i < from->rank ? from->dims[i] : NULL;
        if (!dim_is(entry, -1) && !reshape_never_copies(node, i) && !dim_equal(copied, other) &&
            !(i < to->rank && dim_equal(to->dims[i], other)))
            return false;
    }
    return shape.items != NULL;
}

static bool merge_reshapes(Node *node) {
    const Node *first = reshaping_producer(node_input(node, 0));
    Value *source = first ? node_input(first, 0) : NULL;
    if (!source)
        return false;
    Builder b = builder_at(node);
    Value *merged =
        reshape_to(&b, source, &node->outputs[0]->type, has_wildcard_for(node, &source->type));
    if (merged)
        return replace_node(node, merged);
    if (node->op != OP_Reshape || !shape_suits(node, &source->type))
        return false;
    node_set_input(node, 0, source);
    return true;
}

static bool use_constant_shape(Node *node) {
    if (node_input(node, 1)->constant)
        return false;
    Builder b = builder_at(node);
    const Type *from = in_type(node, 0), *to = &node->outputs[0]->type;
    int64_t shape[MAX_RANK];
    if (constant_shape(from, to, has_wildcard_for(node, from), shape)) {
        node_set_input(node, 1, build_ints(&b, (Ints){shape, to->rank}));
        node_remove_attr(node, "allowzero");
        return true;
    }
    Value *simpler = build_reshape_to(&b, node_input(node, 0), to);
    return simpler && replace_node(node, simpler);
}

static bool is_reduction(const Node *node) {
    return node->schema && schema_attr(node->schema, "keepdims") &&
           node->op != OP_SplitToSequence && node->output_count == 1;
}

/* A reduction can keep or drop its axes by itself. */
static bool merge_into_reduction(Node *node) {
    Node *reduce = node_input(node, 0)->producer;
    bool reduced[MAX_RANK];
    if (!reduce || !is_reduction(reduce) || exclusive_producer(node, 0, reduce->op) != reduce ||
        schema_attr(reduce->schema, "axis") || !reduced_axes(reduce, reduced))
        return false;
    bool keep = !node_int(reduce, "keepdims", 1);
    Dim dims[MAX_RANK];
    Type other = {.dims = dims};
    for (int i = 0; i < in_rank(reduce, 0); i++)
        if (keep || !reduced[i])
            dims[other.rank++] = reduced[i] ? dim_of(node, 1) : in_dim(reduce, 0, i);
    if (!type_same_shape(&other, &node->outputs[0]->type))
        return false;
    Builder b = builder_at(node);
    Node *merged = build_node(&b, reduce->op, VALUES(node_input(reduce, 0), node_input(reduce, 1)),
                              attrs_of(reduce), 1);
    node_set_attr(merged, attr_int(b.ir, "keepdims", keep));
    return replace_node(node, merged->outputs[0]);
}

/* Constant indices can be given the shape that the result needs. */
static bool merge_into_gather(Node *node) {
    const Node *gather = exclusive_producer(node, 0, OP_Gather);
    Tensor *indices = gather ? node_input(gather, 1)->constant : NULL;
    const Type *to = &node->outputs[0]->type;
    int rank = gather ? in_rank(gather, 0) : -1;
    if (!indices || !indices->data || rank < 1 || !to->dims || to->rank < rank - 1)
        return false;
    int axis = (int)(node_int(gather, "axis", 0) + rank) % rank, index_rank = to->rank - rank + 1;
    int64_t sizes[MAX_RANK];
    Type wanted = tensor_type(0, index_rank, to->dims + axis);
    for (int i = 0; i < rank; i++)
        if (i != axis &&
            !dim_equal(in_dim(gather, 0, i), to->dims[i < axis ? i : i + index_rank - 1]))
            return false;
    if (!type_is_static(&wanted, sizes) || type_count(&wanted) != indices->count)
        return false;
    Builder b = builder_at(node);
    Value *reshaped = build_constant(&b, tensor_reshaped(b.ir->space, indices, index_rank, sizes));
    return replace_node(node, build_gather(&b, node_input(gather, 0), reshaped, axis));
}

/* A Slice of one element that then loses its axis is a Gather. */
static bool merge_into_slice(Node *node) {
    Node *slice = exclusive_producer(node, 0, OP_Slice);
    SliceAxis axes[MAX_RANK];
    if (!slice || !slice_axes(slice, axes))
        return false;
    Dim dims[MAX_RANK];
    Type rest = {.dims = dims};
    int axis = -1;
    int64_t index = 0;
    for (int i = 0; i < in_rank(slice, 0); i++) {
        if (axes[i].step == 1 && dim_equal(axes[i].length, in_dim(slice, 0, i)))
            dims[rest.rank++] = axes[i].length;
        else if (axis < 0 && dim_is(axes[i].length, 1) && dim_value(axes[i].start, &index))
            axis = i;
        else
            return false;
    }
    if (axis < 0 || !type_same_shape(&rest, &node->outputs[0]->type))
        return false;
    Builder b = builder_at(node);
    return replace_node(node, build_gather(&b, node_input(slice, 0), build_int(&b, index), axis));
}

static bool merge_into_producer(Node *node) {
    return merge_into_reduction(node) || merge_into_gather(node) || merge_into_slice(node);
}

/* An Expand or Tile that repeats nothing only adds axes. */
static bool expand_to_reshape(Node *node) {
    int64_t axes[MAX_RANK];
    const Type *from = in_type(node, 0), *to = &node->outputs[0]->type;
    if (!extra_unit_axes(from, to, axes).count)
        return false;
    Builder b = builder_at(node);
    return replace_node(node, build_reshape_to(&b, node_input(node, 0), to));
}

const Rewrite reshape_rewrites[] = {
    {OP_Reshape, "merge-reshapes", merge_reshapes},
    {OP_Flatten, "merge-reshapes", merge_reshapes},
    {OP_Squeeze, "merge-reshapes", merge_reshapes},
    {OP_Unsqueeze, "merge-reshapes", merge_reshapes},
    {OP_Reshape, "absorb-reshape", merge_into_producer},
    {OP_Flatten, "absorb-reshape", merge_into_producer},
    {OP_Squeeze, "absorb-reshape", merge_into_producer},
    {OP_Unsqueeze, "absorb-reshape", merge_into_producer},
    {OP_Reshape, "constant-shape", use_constant_shape},
    {OP_Expand, "expand-to-unsqueeze", expand_to_reshape},
    {0},
};
