/* CumProd and LogCumSumExp without a loop: each round combines every element with the one at twice
 * the last round's distance. */
#include "lower/formula.h"

typedef Value *(*Combine)(Builder *b, Value *x, Value *y);

static Value *product(Builder *b, Value *x, Value *y) {
    return BUILD(b, Mul, x, y);
}

static Value *log_add_exp(Builder *b, Value *x, Value *y) {
    Value *gap = BUILD(b, Neg, BUILD(b, Abs, BUILD(b, Sub, x, y)));
    /* Equal infinities have no difference. */
    Value *equal = BUILD(b, Equal, x, y);
    gap = BUILD(b, Where, equal, build_number_like(b, x, 0), gap);
    Value *excess = BUILD(b, Log, plus_number(b, BUILD(b, Exp, gap), 1));
    return BUILD(b, Add, BUILD(b, Max, x, y), excess);
}

static Value *accumulate(Builder *b, Value *x, int axis, Dim length, bool reverse,
                         Combine combine) {
    /* No memory holds a longer axis. Rounds past the true length only copy. */
    const int64_t longest = INT64_C(1) << 40;
    for (int64_t reach = 1; reach < longest && !(length && dim_at_most(length, reach));
         reach *= 2) {
        Value *earlier = build_span(b, x, axis, 0, -reach);
        Value *combined = combine(b, earlier, build_span(b, x, axis, reach, INT64_MAX));
        x = reverse
                ? build_concat(b, VALUES(combined, build_span(b, x, axis, -reach, INT64_MAX)), axis)
                : build_concat(b, VALUES(build_span(b, x, axis, 0, reach), combined), axis);
    }
    return x;
}

/* The factors after a zero may overflow among themselves before they meet it. From a zero on, the
 * product is zero, or NaN once a factor is not finite. */
static Value *keep_zeros(Builder *b, Value *x, Value *products, int axis, bool reverse) {
    Attrs direction = ATTRS(attr_int(b->ir, "reverse", reverse));
    Value *zero = build_number_like(b, x, 0), *along = build_int(b, axis);
    Value *zeros = build_cast(b, BUILD(b, Equal, x, zero), x->type.dtype);
    Value *follows_zero = BUILD(b, Greater, BUILD_WITH(b, CumSum, direction, zeros, along), zero);
    Value *zero_or_nan = BUILD_WITH(b, CumSum, direction, BUILD(b, Sub, x, x), along);
    return BUILD(b, Where, follows_zero, zero_or_nan, products);
}

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 1);
    if (problem)
        return problem;
    bool multiplies = node->op == OP_CumProd, reverse = node_int(node, "reverse", 0);
    int64_t given = node_int(node, "axis", 0);
    if (multiplies && !dim_value(in_scalar(node, 1), &given))
        return "before opset 26, its axis must be constant";
    int axis = resolve_axis(node, given, in_rank(node, 0)), dtype = in_type(node, 0)->dtype;
    if (axis < 0)
        return node->fault_message;
    Builder b = dialect_at(node);
    int working = dtype_is_float(dtype) ? working_float(dtype) : working_integer(dtype);
    Value *x = build_cast(&b, node_input(node, 0), working);
    if (node_int(node, "exclusive", 0)) {
        x = pad_axis(&b, x, axis, count_of(&b, !reverse), count_of(&b, reverse), 1);
        x = build_span(&b, x, axis, reverse, reverse ? INT64_MAX : -1);
    }
    Value *y =
        accumulate(&b, x, axis, in_dim(node, 0, axis), reverse, multiplies ? product : log_add_exp);
    if (multiplies && dtype_is_float(dtype))
        y = keep_zeros(&b, x, y, axis, reverse);
    return replace_outputs(node, VALUES(build_cast(&b, y, dtype)));
}

const Lowering prefixes_lowerings[] = {
    {OP_CumProd, 26, decompose, NULL, 9, "`axis` must be constant"},
    {OP_LogCumSumExp, 29, decompose, NULL, 9, "the rank must be known"},
    {0},
};
