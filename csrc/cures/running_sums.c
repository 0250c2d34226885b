/* CumSum. Where it is missing altogether, opset conversion has it as shifted sums. */
#include "cures/along.h"
#include "cures/intervals.h"

static Value *build_sums(Builder *b, Value *x, int axis, bool exclusive, bool reverse) {
    Attrs attrs = ATTRS(exclusive ? attr_int(b->ir, "exclusive", 1) : NULL,
                        reverse ? attr_int(b->ir, "reverse", 1) : NULL);
    return BUILD_WITH(b, CumSum, attrs, x, build_int(b, axis));
}

static bool is_exclusive(const Node *node) {
    return node_int(node, "exclusive", 0);
}

static bool is_reverse(const Node *node) {
    return node_int(node, "reverse", 0);
}

/* A constant int64 scalar that counts from the front. A vector has only one axis to choose. */
static bool pin_axis(Node *node, const Attempt *attempt) {
    Along along = {0};
    if (!read_along(node, &along) && in_rank(node, 0) != 1)
        return false;
    Builder b = builder_at(node);
    Value *y = build_sums(&b, node_input(node, 0), (int)along.axes[0], is_exclusive(node),
                          is_reverse(node));
    return (fixed_count(node_input(node, 1)) < 0 ||
            effect_on(attempt->target, y->producer) == EFFECT_NONE) &&
           replace_node(node, y);
}

/* Sums along every axis, and chooses at run time. */
static bool choose_axis(Node *node, const Attempt *attempt) {
    (void)attempt;
    Value *x = node_input(node, 0), *y = NULL;
    int rank = in_rank(node, 0);
    if (rank < 2 || unfit_for_formula(node, 1) || dim_is_constant(in_scalar(node, 1)))
        return false;
    Builder b = dialect_at(node);
    Value *given = node_input(node, 1);
    for (int axis = 0; axis < rank; axis++) {
        Value *sums = build_sums(&b, x, axis, is_exclusive(node), is_reverse(node));
        if (y) {
            Value *from_front = BUILD(&b, Equal, given, build_number_like(&b, given, axis));
            Value *from_back = BUILD(&b, Equal, given, build_number_like(&b, given, axis - rank));
            sums = BUILD(&b, Where, BUILD(&b, Or, from_front, from_back), sums, y);
        }
        y = sums;
    }
    return replace_node(node, y);
}

/* Subtracting each element from its sum, instead of shifting, would cancel. Variant 0 keeps the
 * direction, and variant 1 sums forwards. */
static bool by_plain_sums(Node *node, const Attempt *attempt) {
    Along along;
    bool flips = attempt->variant, reverse = is_reverse(node) && !flips;
    if (!(flips ? is_reverse(node) : is_exclusive(node)) || !read_along(node, &along) ||
        !target_has(attempt->target, "CumSum"))
        return false;
    Builder b = dialect_at(node);
    int axis = (int)along.axes[0];
    Value *y =
        build_sums(&b, flips ? build_reversed(&b, along.x, axis) : along.x, axis, false, reverse);
    if (is_exclusive(node)) {
        Value *before = count_of(&b, !reverse), *after = count_of(&b, reverse);
        y = pad_axis(&b, y, axis, before, after, 0);
        y = build_span(&b, y, axis, reverse, reverse ? INT32_MAX : -1);
    }
    return replace_node(node, flips ? build_reversed(&b, y, axis) : y);
}

/* Only for elements that are known to be finite, as those of a mask are: 0 times Inf is NaN. */
static bool by_triangle(Node *node, const Attempt *attempt) {
    (void)attempt;
    enum { LONGEST = 256 };
    Along along;
    if (!read_along(node, &along) || along.rank < 2 || !dtype_is_float(along.x->type.dtype))
        return false;
    int axis = (int)along.axes[0], last = along.rank - 1;
    int64_t length = fixed_size(along.x, axis);
    if (length < 1 || length > LONGEST || !interval_of(along.x).is_known)
        return false;
    Builder b = dialect_at(node);
    Tensor *triangle =
        tensor_new(b.ir->space.scratch, along.x->type.dtype, 2, (int64_t[]){length, length});
    for (int64_t i = 0; i < triangle->count; i++) {
        int64_t distance = (i % length - i / length) * (is_reverse(node) ? -1 : 1);
        tensor_set_double(triangle, i, distance >= is_exclusive(node));
    }
    Value *rows = move_axis(&b, along.x, axis, last);
    Value *sums = BUILD(&b, MatMul, rows, build_constant(&b, triangle));
    return replace_node(node, move_axis(&b, sums, last, axis));
}

const Cure running_sums_cures[] = {
    {OP_CumSum, "pin-cumsum-axis", pin_axis, 0},
    {OP_CumSum, "cumsum-on-every-axis", choose_axis, 0},
    {OP_CumSum, "plain-cumsum", by_plain_sums, 2},
    {OP_CumSum, "cumsum-to-matmul", by_triangle, 0},
    {0},
};
