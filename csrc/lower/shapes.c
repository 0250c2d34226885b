/* Reading and changing shapes. */
#include "lower/positions.h"

static const char *shape_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    int64_t start = node_int(node, "start", 0), end = node_int(node, "end", INT64_MAX);
    if (!start && !node_attr(node, "end"))
        return NULL;
    Value *whole = BUILD(&b, Shape, node_input(node, 0));
    return replace_outputs(node, VALUES(build_span(&b, whole, 0, start, end)));
}

/* Whether entry `axis` of the new shape can be 0 where the input's size, which it would copy, is
 * not. */
static bool may_copy_wrongly(const Node *node, Dim size, int axis) {
    Dim factors[MAX_FACTORS], copied = in_dim(node, 0, axis);
    if (!size)
        return true;
    for (int i = dim_factors(size, factors); copied != size && i-- > 0;)
        if (!dim_differs(factors[i], dim_of(node, 0)) &&
            !(copied && dim_vanishes_with(copied, factors[i])))
            return true;
    return dim_is(size, 0) && !dim_is(copied, 0);
}

static bool zero_means_the_same(const Node *node, DimList shape) {
    bool has_elements = in_rank(node, 0) >= 0, agrees = shape.items != NULL;
    for (int i = 0; i < in_rank(node, 0); i++)
        has_elements &= dim_at_least(in_dim(node, 0, i), 1);
    for (int i = 0; shape.items && i < shape.count; i++) {
        /* With `allowzero`, a shape cannot hold both -1 and 0. */
        if (dim_is(shape.items[i], -1))
            return true;
        agrees &= !may_copy_wrongly(node, shape.items[i], i);
    }
    return has_elements || agrees;
}

/* The shape with -1 for its only entry that is not a positive number, or NULL. */
static Value *build_wildcard_shape(Builder *b, DimList shape) {
    int64_t sizes[MAX_RANK];
    int wildcards = 0;
    for (int i = 0; i < shape.count; i++)
        if (!dim_value(shape.items[i], &sizes[i]) || sizes[i] < 1) {
            sizes[i] = -1;
            wildcards++;
        }
    return wildcards == 1 ? build_ints(b, (Ints){sizes, shape.count}) : NULL;
}

/* The same elements in a tensor that has size 0 wherever `shape` has, for Reshape to copy. */
static Value *build_with_zeros_of(Builder *b, Value *x, Value *shape, int rank) {
    int64_t column[MAX_RANK];
    for (int i = 0; i < rank; i++)
        column[i] = i ? 1 : -1;
    Value *one_or_zero = build_cast(b, build_cast(b, shape, DT_BOOL), DT_INT64);
    /* Old onnxruntime drops an Expand whose constant shape has nothing above 1. */
    Op op = value_ints(shape).items ? OP_Tile : OP_Expand;
    return build_value(b, op, VALUES(build_reshape(b, x, (Ints){column, rank}), one_or_zero),
                       NO_ATTRS);
}

static const char *reshape_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    DimList shape = value_list(node_input(node, 1));
    if (node_int(node, "allowzero", 0) && !zero_means_the_same(node, shape)) {
        if (!shape.items || shape.count > MAX_RANK)
            return "with `allowzero`, the rank of its output must be known";
        Value *wildcard = build_wildcard_shape(&b, shape);
        if (wildcard)
            node_set_input(node, 1, wildcard);
        else
            node_set_input(
                node, 0,
                build_with_zeros_of(&b, node_input(node, 0), node_input(node, 1), shape.count));
    }
    node_remove_attr(node, "allowzero");
    return NULL;
}

const Lowering shapes_lowerings[] = {
    {OP_Reshape, 14, reshape_down, NULL, 0,
     "with `allowzero` and an input that may be empty, the output's rank must be known"},
    {OP_Shape, 15, shape_down, NULL, 0, NULL},
    {0},
};
