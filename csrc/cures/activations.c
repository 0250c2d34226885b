/* Activations, PRelu's slope, and operators that only pass their input on. Those that newer opsets
 * introduced, such as HardSwish and Gelu, are taken apart in lower/activations.c. */
#include <math.h>

#include "cures/formulas.h"
#include "passes/passes.h"

/* An attribute, or ONNX's default for it. */
static double parameter(const Node *node, const char *name) {
    return node_float(node, name, (float)schema_attr(node->schema, name)->number);
}

static Value *relu_by_max(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD(b, Max, x, build_number_like(b, x, 0));
}

static Value *slope_of(Builder *b, const Node *node, Value *x) {
    return node->op == OP_PRelu ? node_input(node, 1)
                                : build_number_like(b, x, parameter(node, "alpha"));
}

static Value *leaky_by_prelu(Builder *b, const Node *node, Value *x) {
    return BUILD(b, PRelu, x, slope_of(b, node, x));
}

static Value *leaky_by_relu(Builder *b, const Node *node, Value *x) {
    Value *below = BUILD(b, Relu, negated(b, x));
    below = BUILD(b, Mul, below, slope_of(b, node, x));
    return BUILD(b, Sub, BUILD(b, Relu, x), below);
}

static Value *leaky_by_choice(Builder *b, const Node *node, Value *x) {
    Value *is_negative = BUILD(b, Less, x, build_number_like(b, x, 0));
    return BUILD(b, Where, is_negative, BUILD(b, Mul, x, slope_of(b, node, x)), x);
}

static Value *below_zero(Builder *b, Value *x) {
    return clipped(b, x, -HUGE_VAL, 0);
}

static Value *elu_by_plain_elu(Builder *b, const Node *node, Value *x) {
    double alpha = parameter(node, "alpha");
    if (alpha == 1)
        return NULL;
    Value *curve = times_number(b, BUILD(b, Elu, below_zero(b, x)), alpha);
    return BUILD(b, Add, BUILD(b, Relu, x), curve);
}

static Value *elu_by_exp(Builder *b, const Node *node, Value *x) {
    Value *curve = plus_number(b, BUILD(b, Exp, below_zero(b, x)), -1);
    curve = times_number(b, curve, parameter(node, "alpha"));
    return BUILD(b, Add, BUILD(b, Relu, x), curve);
}

static Value *selu_by_elu(Builder *b, const Node *node, Value *x) {
    Attrs attrs = ATTRS(attr_float(b->ir, "alpha", parameter(node, "alpha")));
    return times_number(b, BUILD_WITH(b, Elu, attrs, x), parameter(node, "gamma"));
}

static Value *softplus_by_log(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *tail = log_of_one_plus(b, BUILD(b, Exp, negated(b, BUILD(b, Abs, x))));
    return BUILD(b, Add, BUILD(b, Relu, x), tail);
}

static Value *softsign_by_quotient(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD(b, Div, x, plus_number(b, BUILD(b, Abs, x), 1));
}

static Value *hard_sigmoid_by_clip(Builder *b, const Node *node, Value *x) {
    Value *line = times_number(b, x, parameter(node, "alpha"));
    return clipped(b, plus_number(b, line, parameter(node, "beta")), 0, 1);
}

static Value *sigmoid_by_exp(Builder *b, const Node *node, Value *x) {
    (void)node;
    return number_over(b, 1, plus_number(b, BUILD(b, Exp, negated(b, x)), 1));
}

static Value *shrink_by_choice(Builder *b, const Node *node, Value *x) {
    double bound = parameter(node, "lambd"), bias = parameter(node, "bias");
    Value *is_above = BUILD(b, Greater, x, build_number_like(b, x, bound));
    Value *lowered = plus_number(b, x, -bias);
    Value *rest = BUILD(b, Where, is_above, lowered, build_number_like(b, x, 0));
    Value *is_below = BUILD(b, Less, x, build_number_like(b, x, -bound));
    return BUILD(b, Where, is_below, plus_number(b, x, bias), rest);
}

/* An Identity that is left names a graph output, so another node must stand there. */
static Value *identity_by_product(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD(b, Mul, x, build_number_like(b, x, 1));
}

static Value *identity_by_reshape(Builder *b, const Node *node, Value *x) {
    (void)node;
    if (!x->type.dims)
        return NULL;
    int64_t sizes[MAX_RANK];
    /* A 0 keeps the size that is there. */
    for (int i = 0; i < x->type.rank; i++)
        sizes[i] = max_int(fixed_size(x, i), 0);
    return build_reshape(b, x, (Ints){sizes, x->type.rank});
}

static Value *identity_by_cast(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD_WITH(b, Cast, ATTRS(attr_int(b->ir, "to", x->type.dtype)), x);
}

static const Formula formulas[] = {
    {OP_Elu, FOR_FLOATS, elu_by_plain_elu},
    {OP_Elu, FOR_WIDE_FLOATS, elu_by_exp},
    {OP_HardSigmoid, FOR_FLOATS, hard_sigmoid_by_clip},
    {OP_Identity, FOR_ANY_TYPE, identity_by_reshape},
    {OP_Identity, FOR_SIGNED, identity_by_product},
    {OP_Identity, FOR_ANY_TYPE, identity_by_cast},
    {OP_LeakyRelu, FOR_FLOATS, leaky_by_prelu},
    {OP_LeakyRelu, FOR_FLOATS, leaky_by_relu},
    {OP_LeakyRelu, FOR_FLOATS, leaky_by_choice},
    {OP_PRelu, FOR_FLOATS, leaky_by_relu},
    {OP_PRelu, FOR_ANY_TYPE, leaky_by_choice},
    {OP_Relu, FOR_SIGNED, relu_by_max},
    {OP_Selu, FOR_FLOATS, selu_by_elu},
    {OP_Shrink, FOR_WIDE_FLOATS, shrink_by_choice},
    {OP_Sigmoid, FOR_WIDE_FLOATS, sigmoid_by_exp},
    {OP_Softplus, FOR_WIDE_FLOATS, softplus_by_log},
    {OP_Softsign, FOR_FLOATS, softsign_by_quotient},
    {0},
};

static bool decompose(Node *node, const Attempt *attempt) {
    return apply_formula(node, formulas, attempt->variant);
}

static bool remove_dropout(Node *node, const Attempt *attempt) {
    (void)attempt;
    enum { RATIO = 1, TRAINING_MODE = 2, FIRST_WITH_DEFINED_MASK = 12 };
    Value *x = node_input(node, 0), *training = node_input(node, TRAINING_MODE), *mask = NULL;
    if (training && !value_is_all(training, 0) &&
        !(node_input(node, RATIO) && value_is_all(node_input(node, RATIO), 0)))
        return false;
    if (output_is_used(node, 1)) {
        if (node->opset < FIRST_WITH_DEFINED_MASK)
            return false;
        Builder b = dialect_at(node);
        Value *shape = BUILD(&b, Shape, x);
        mask = BUILD(&b, Expand, build_scalar(&b, DT_BOOL, 1), shape);
    }
    return !replace_outputs(node, VALUES(x, mask));
}

static bool use_leaky_relu(Node *node, const Attempt *attempt) {
    (void)attempt;
    Value *x = node_input(node, 0);
    double slope;
    if (!dtype_is_float(x->type.dtype) || !value_is_uniform(node_input(node, 1), &slope) ||
        !(fabs(slope) < 0x1p127) || (float)slope != slope ||
        in_rank(node, 1) > max_int(in_rank(node, 0), 0))
        return false;
    Builder b = dialect_at(node);
    return replace_node(node,
                        BUILD_WITH(&b, LeakyRelu, ATTRS(attr_float(b.ir, "alpha", slope)), x));
}

/* Each way to write a slope that is one number, or one for each channel. */
typedef enum SlopeForm {
    SLOPE_BEHIND_BATCH, /* [C, 1, 1] */
    SLOPE_WITH_BATCH,   /* [1, C, 1, 1] */
    SLOPE_VECTOR,       /* [1] */
    SLOPE_SCALAR,
    SLOPE_FORMS
} SlopeForm;

/* The slope as a vector of one item, or of one for each channel. NULL if it is neither. */
static Value *build_slope_vector(Builder *b, Value *slope, int rank) {
    double number;
    if (value_is_uniform(slope, &number))
        slope = build_number_like(b, slope, number);
    int64_t count = type_count(&slope->type);
    int channel_axis = 1 - (rank - slope->type.rank);
    if (count < 1 || (count > 1 && (channel_axis < 0 || fixed_size(slope, channel_axis) != count)))
        return NULL;
    return folded(b, build_reshape(b, slope, INTS(count)));
}

static Value *build_slope(Builder *b, Value *x, Value *vector, SlopeForm form) {
    int64_t count = type_count(&vector->type), channels = fixed_size(x, 1), sizes[MAX_RANK];
    if (form == SLOPE_VECTOR || form == SLOPE_SCALAR) {
        Ints shape = {&count, form == SLOPE_VECTOR};
        return count == 1 && shape.count <= x->type.rank
                   ? folded(b, build_reshape(b, vector, shape))
                   : NULL;
    }
    if (x->type.rank < 2)
        return NULL;
    if (count == 1 && channels > 1) {
        vector = folded(b, BUILD(b, Expand, vector, count_of(b, channels)));
        count = channels;
    }
    for (int i = 0; i < x->type.rank; i++)
        sizes[i] = i == 1 ? count : 1;
    int first = form == SLOPE_BEHIND_BATCH;
    return folded(b, build_reshape(b, vector, (Ints){sizes + first, x->type.rank - first}));
}

static bool reshape_slope(Node *node, const Attempt *attempt) {
    Obstacles before = obstacles_to_spelling(node, attempt);
    if (!before.count || unfit_for_formula(node, 2) || in_rank(node, 1) > in_rank(node, 0))
        return false;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Value *slope = build_slope_vector(&b, node_input(node, 1), x->type.rank);
    slope = slope ? build_slope(&b, x, slope, (SlopeForm)attempt->variant) : NULL;
    if (slope)
        node_set_input(node, 1, slope);
    return slope && sheds_obstacle(node, attempt, before);
}

const Cure activations_cures[] = {
    {OP_Dropout, "remove-dropout", remove_dropout, 0},
    {OP_PRelu, "reshape-slope", reshape_slope, SLOPE_FORMS},
    {OP_PRelu, "prelu-to-leaky-relu", use_leaky_relu, 0},
    {ANY_CURED_OP, "decompose", decompose, MOST_FORMULAS},
    {0},
};
