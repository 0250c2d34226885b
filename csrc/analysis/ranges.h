/* What a model asks of its inputs: which shapes it takes, and which numbers. */
#pragma once

#include "ops/ops.h"

typedef struct TrialInput {
    const char *name;
    Ints shape;
    int64_t flag; /* the value of a one-element switch, or -1 */
} TrialInput;

/* Infers the model with these shapes in place of the declared ones. */
void infer_trial(Ir *ir, const TrialInput *inputs, size_t count);

typedef struct Verdict {
    const Node *node;   /* the first that is sure to run and cannot, or NULL */
    int64_t progress;   /* how many nodes come before it */
    VEC(int64_t) sizes; /* that meet at it */
    double largest;     /* elements in the largest computed value */
} Verdict;

Verdict judge_trial(Ir *ir);

/* _comparing/_survey.py has these too. */
enum {
    ROLE_INDEX = 1,
    ROLE_WHOLE = 2,    /* even if its type is a float */
    ROLE_DISTINCT = 4, /* equal elements would leave the result to the runtime */
    ROLE_MASK = 8,
    ROLE_SWITCH = 16 /* it chooses a branch */
};

typedef struct InputRange {
    unsigned roles;
    double low, high;     /* both included; infinite where nothing bounds it */
    const int64_t *exact; /* workable elements, where they depend on each other; or NULL */
    int64_t count;        /* of those */
} InputRange;

/* Follows an input of an inferred model through casts, moves and offsets to what reads it. */
InputRange input_range(Value *input);
/* Elements that suit operand `index` of `node`, such as a shape or axes, or NULL. */
const int64_t *workable_operand(Node *node, int index, int count);
