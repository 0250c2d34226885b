/* Trilu selects rather than multiplies, so that infinities and NaN leave the masked part. */
#include "lower/formula.h"

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 0);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *k = node_input(node, 1);
    if (!dtype_is_arithmetic(x->type.dtype))
        return REASON(node, "it has no form for %s before opset 14", dtype_name(x->type.dtype));
    Value *rows = build_unsqueeze(&b, positions_below(&b, build_size(&b, x, -2)), INTS(1));
    Value *columns = positions_below(&b, build_size(&b, x, -1));
    /* Adding k to a position could overflow. */
    Value *left = k ? BUILD(&b, Sub, columns, rows) : columns, *right = k ? k : rows;
    Op outside = node_int(node, "upper", 1) ? OP_Less : OP_Greater;
    Value *dropped = build_value(&b, outside, VALUES(left, right), NO_ATTRS);
    Value *y = x->type.dtype == DT_BOOL ? BUILD(&b, And, x, BUILD(&b, Not, dropped))
                                        : select_where(&b, dropped, build_number_like(&b, x, 0), x);
    return replace_outputs(node, VALUES(y));
}

const Lowering trilu_lowerings[] = {
    {OP_Trilu, 14, decompose, NULL, 9, "no strings or complex numbers"},
    {0},
};
