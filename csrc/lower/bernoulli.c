/* Bernoulli keeps its distribution; ONNX does not fix the numbers that a seed gives. */
#include "lower/formula.h"

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 0);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Value *chance = build_cast(&b, node_input(node, 0), working_float(in_type(node, 0)->dtype));
    Value *draw = BUILD_WITH(&b, RandomUniformLike, ATTRS(node_attr(node, "seed")), chance);
    int dtype = (int)node_int(node, "dtype", in_type(node, 0)->dtype);
    return replace_outputs(node, VALUES(build_cast(&b, BUILD(&b, Less, draw, chance), dtype)));
}

const Lowering bernoulli_lowerings[] = {
    {OP_Bernoulli, 15, decompose, NULL, 9, NULL},
    {0},
};
