/* GroupedMatMul. */
#include "lower/formula.h"

/* For a few tokens: copies the chosen matrices. */
static Value *by_chosen_weights(Builder *b, Value *x, Value *weights, Value *groups) {
    Value *rows = build_unsqueeze(b, x, INTS(1, 2));
    return build_squeeze(b, BUILD(b, MatMul, rows, build_gather(b, weights, groups, 0)), INTS(2));
}

/* For many: multiplies by every group, rather than copy a matrix for each token. */
static Value *by_chosen_results(Builder *b, Value *x, Value *weights, Value *groups) {
    Value *tokens = build_size(b, x, 0), *all = BUILD(b, MatMul, x, weights);
    all = BUILD_WITH(b, Flatten, ATTRS(attr_int(b->ir, "axis", 2)), all);
    Value *first_rows = BUILD(b, Mul, build_cast(b, groups, DT_INT64), tokens);
    Value *rows =
        BUILD(b, Add, first_rows, build_unsqueeze(b, positions_below(b, tokens), INTS(1)));
    return build_gather(b, all, rows, 0);
}

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 0);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *weights = node_input(node, 1), *groups = node_input(node, 2);
    if (node_int(node, "transB", 0))
        weights = build_transpose(&b, weights, INTS(0, 2, 1));
    int64_t choices = type_count(&groups->type);
    Value *y = choices > 0 && choices < fixed_size(weights, 0)
                   ? by_chosen_weights(&b, x, weights, groups)
                   : by_chosen_results(&b, x, weights, groups);
    if (node_input(node, 3))
        y = BUILD(&b, Add, y, build_gather(&b, node_input(node, 3), groups, 0));
    return replace_outputs(node, VALUES(y));
}

const Lowering grouped_product_lowerings[] = {
    {OP_GroupedMatMul, 29, decompose, NULL, 9, NULL},
    {0},
};
