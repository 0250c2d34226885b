/* Where, for targets that lack it. */
#include <math.h>

#include "cures/cures.h"
#include "cures/infinities.h"
#include "cures/intervals.h"
#include "lower/coordinates.h"

/* `x` where the mask is 1, and 0 elsewhere. An infinity in a constant is written as 1 / 0, and NaN
 * as 0 / 0, where the mask decides whether the divisor is 0. */
static Value *build_masked(Builder *b, Value *x, Value *mask) {
    const Tensor *given = inspectable_tensor(x);
    if (!given || is_finite_tensor(given))
        return BUILD(b, Mul, mask, x);
    Tensor *dividend = tensor_new(b->ir->space.scratch, given->dtype, given->rank, given->dims);
    Tensor *lacking = tensor_new(b->ir->space.scratch, given->dtype, given->rank, given->dims);
    for (int64_t i = 0; i < given->count; i++) {
        double number = tensor_double(given, i);
        tensor_set_double(dividend, i, isfinite(number) ? number : (number > 0) - (number < 0));
        tensor_set_double(lacking, i, isfinite(number) ? 0 : -1);
    }
    Value *divisor = plus_number(b, BUILD(b, Mul, mask, build_constant(b, lacking)), 1);
    return BUILD(b, Div, BUILD(b, Mul, mask, build_constant(b, dividend)), divisor);
}

static bool replace_by_products(Node *node) {
    Builder b = dialect_at(node);
    int dtype = node->outputs[0]->type.dtype;
    if (!dtype_is_float(dtype) && dtype != DT_INT32 && dtype != DT_INT64)
        return false;
    Value *mask = build_cast_or_source(&b, node_input(node, 0), dtype);
    Value *inverse = BUILD(&b, Sub, build_scalar(&b, dtype, 1), mask);
    Value *first = build_masked(&b, node_input(node, 1), mask);
    return replace_node(node,
                        BUILD(&b, Add, first, build_masked(&b, node_input(node, 2), inverse)));
}

static bool can_be_masked(const Value *x) {
    return inspectable_tensor(x) || interval_of(x).is_known;
}

static bool by_exact_products(Node *node, const Attempt *attempt) {
    (void)attempt;
    return can_be_masked(node_input(node, 1)) && can_be_masked(node_input(node, 2)) &&
           replace_by_products(node);
}

/* Inf or NaN on the side that is not chosen gives NaN. */
static bool by_products(Node *node, const Attempt *attempt) {
    for (int i = 0; i < node->input_count; i++)
        if ((i == 0 || !can_be_masked(node_input(node, i))) &&
            deals_in_infinities(node_input(node, i)))
            return false;
    return effect_on(attempt->target, node) > ON_CPU && replace_by_products(node);
}

/* Where each element of `x` lies once it is flattened, in the shape of `x`. */
static Value *build_offsets(Builder *b, Value *x, Value *count) {
    Value *shape = build_sizes_between(b, x, 0, x->type.rank);
    return build_reshape_exactly(b, positions_below(b, count), shape);
}

/* Both sides go into one list. The arithmetic on the indices does the broadcasting. */
static bool by_gather(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (unfit_for_formula(node, 3) || !dtype_is_float(in_type(node, 1)->dtype))
        return false;
    Builder b = dialect_at(node);
    Value *lists[2], *offsets[2], *counts[2];
    for (int i = 0; i < 2; i++) {
        Value *side = node_input(node, 2 - i);
        counts[i] = count_along(&b, side, 0, side->type.rank);
        offsets[i] = build_offsets(&b, side, counts[i]);
        lists[i] = build_reshape(&b, side, INTS(-1));
    }
    Value *second = BUILD(&b, Add, offsets[1], element_at(&b, counts[0], 0));
    Value *mask = build_cast(&b, node_input(node, 0), DT_INT64);
    Value *jump = BUILD(&b, Mul, mask, BUILD(&b, Sub, second, offsets[0]));
    Value *indices = BUILD(&b, Add, offsets[0], jump);
    return replace_node(node,
                        build_gather(&b, build_concat(&b, (Values){lists, 2}, 0), indices, 0));
}

const Cure choices_cures[] = {
    {OP_Where, "where-to-arithmetic", by_exact_products, 0},
    {OP_Where, "where-to-gather", by_gather, 0},
    {OP_Where, "where-to-arithmetic", by_products, 0},
    {0},
};
