/* CausalConvWithState, as a depthwise Conv over the history and the input. */
#include "lower/formula.h"

enum { INPUT, WEIGHT, BIAS, HISTORY };

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, WEIGHT + 1);
    if (problem)
        return problem;
    Builder builder = dialect_at(node), *b = &builder;
    Value *x = node_input(node, INPUT), *weight = node_input(node, WEIGHT);
    int64_t channels = max_int(fixed_size(weight, 0), fixed_size(x, 1));
    int64_t dilation = node_int(node, "dilation", 1);
    bool is_linear = node_string_is(node, "activation", "none", "none");
    if (x->type.rank != 3 || weight->type.rank != 3 || channels < 1)
        return "its input and weight must be 3-D, with a fixed number of channels";
    if (dilation < 1 || !(is_linear || node_string_is(node, "activation", "", "silu") ||
                          node_string_is(node, "activation", "", "swish")))
        return "its dilation or activation is invalid";
    Value *whole;
    if (node_input(node, HISTORY)) {
        whole = build_concat(b, VALUES(node_input(node, HISTORY), x), 2);
    } else {
        Value *gaps = count_sum(b, build_size(b, weight, 2), -1);
        Value *reach = count_product(b, gaps, count_of(b, dilation));
        whole = pad_axis(b, x, 2, reach, count_of(b, 0), 0);
    }
    /* Conv cannot give an empty result, so it then gives one position more. */
    bool may_be_empty = !dim_at_least(in_dim(node, INPUT, 2), 1);
    Attrs attrs =
        ATTRS(attr_int(b->ir, "group", channels), attr_ints(b->ir, "dilations", INTS(dilation)),
              attr_ints(b->ir, "pads", INTS(0, may_be_empty)));
    Value *y = BUILD_WITH(b, Conv, attrs, whole, weight, node_input(node, BIAS));
    if (may_be_empty)
        y = build_span(b, y, 2, 0, -1);
    if (!is_linear)
        y = BUILD(b, Mul, y, BUILD(b, Sigmoid, y));
    return replace_outputs(node, VALUES(y, slice_between(b, whole, 2, build_size(b, x, 2), NULL)));
}

static const char *dilation_down(Node *node, Goal goal) {
    return node_int(node, "dilation", 1) == 1 ? NULL : decompose(node, goal);
}

const Lowering causal_convolution_lowerings[] = {
    {OP_CausalConvWithState, 27, decompose, NULL, 9, "the number of channels must be fixed"},
    {OP_CausalConvWithState, 29, dilation_down, NULL, 0, NULL},
    {0},
};
