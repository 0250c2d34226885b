/* Sums, signs, quotients, extremes and Clip in terms of each other. */
#include <float.h>
#include <math.h>

#include "cures/formulas.h"
#include "passes/passes.h"

static Value *neg_by_product(Builder *b, const Node *node, Value *x) {
    (void)node;
    return negated(b, x);
}

static Value *neg_by_difference(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD(b, Sub, build_number_like(b, x, 0), x);
}

static Value *abs_of_unsigned(Builder *b, const Node *node, Value *x) {
    (void)b, (void)node;
    return dtype_is_unsigned(x->type.dtype) ? x : NULL;
}

static Value *abs_by_max(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD(b, Max, x, negated(b, x));
}

static Value *abs_by_relu(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *below = BUILD(b, Relu, negated(b, x));
    return BUILD(b, Add, BUILD(b, Relu, x), below);
}

static Value *abs_by_choice(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *is_negative = BUILD(b, Less, x, build_number_like(b, x, 0));
    return BUILD(b, Where, is_negative, negated(b, x), x);
}

static Value *chain(Builder *b, const Node *node, Op op) {
    Value *result = node_input(node, 0);
    for (int i = 1; i < node->input_count; i++)
        result = build_value(b, op, VALUES(result, node_input(node, i)), NO_ATTRS);
    return result;
}

static Value *sum_by_pairs(Builder *b, const Node *node, Value *x) {
    (void)x;
    return chain(b, node, OP_Add);
}

static Value *mean_by_pairs(Builder *b, const Node *node, Value *x) {
    Value *sum = x;
    for (int i = 1; i < node->input_count; i++)
        sum = BUILD(b, Add, sum, build_cast(b, node_input(node, i), x->type.dtype));
    return over_number(b, sum, node->input_count);
}

static Value *add_by_difference(Builder *b, const Node *node, Value *x) {
    return BUILD(b, Sub, x, negated(b, node_input(node, 1)));
}

static Value *sub_by_sum(Builder *b, const Node *node, Value *x) {
    return BUILD(b, Add, x, negated(b, node_input(node, 1)));
}

static Value *div_by_product(Builder *b, const Node *node, Value *x) {
    const Tensor *divisor = value_tensor(node_input(node, 1));
    if (!divisor)
        return NULL;
    int dtype = divisor->dtype, exponent;
    double smallest = dtype == DT_FLOAT16 ? 0x1p-14 : dtype == DT_DOUBLE ? DBL_MIN : FLT_MIN;
    bool must_be_exact = is_rounded_next(node);
    Tensor *factor = tensor_new(b->ir->space.scratch, dtype, divisor->rank, divisor->dims);
    for (int64_t i = 0; i < divisor->count; i++) {
        double size = fabs(tensor_double(divisor, i));
        if (!(size >= smallest && size <= 1 / smallest) ||
            (must_be_exact && frexp(size, &exponent) != 0.5))
            return NULL;
        tensor_set_double(factor, i, 1 / tensor_double(divisor, i));
    }
    return BUILD(b, Mul, x, build_constant(b, factor));
}

static Value *reciprocal_by_quotient(Builder *b, const Node *node, Value *x) {
    (void)node;
    return number_over(b, 1, x);
}

static Value *reciprocal_by_power(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD(b, Pow, x, build_number_like(b, x, -1));
}

static Value *extreme_by_pairs(Builder *b, const Node *node, Value *x) {
    (void)x;
    return node->input_count == 2 ? NULL : chain(b, node, node->op);
}

/* The other operand of a binary Max or Min, if one is a number. */
static Value *bounded_operand(const Node *node, double *bound) {
    for (int side = 0; side < 2 && node->input_count == 2; side++)
        if (acts_as_number(node_input(node, 1 - side), node_input(node, side), bound) &&
            !isnan(*bound))
            return node_input(node, side);
    return NULL;
}

static Value *max_by_relu(Builder *b, const Node *node, Value *x) {
    double bound;
    x = bounded_operand(node, &bound);
    return x && bound == 0 ? BUILD(b, Relu, x) : NULL;
}

static Value *extreme_by_clip(Builder *b, const Node *node, Value *x) {
    double bound;
    bool is_max = node->op == OP_Max;
    x = bounded_operand(node, &bound);
    if (!x)
        return NULL;
    /* An omitted bound is the largest finite number, which would cut off infinity. */
    if (dtype_is_float(x->type.dtype))
        return clipped(b, x, is_max ? bound : -HUGE_VAL, is_max ? HUGE_VAL : bound);
    Value *limit = build_number_like(b, x, bound);
    return BUILD(b, Clip, x, is_max ? limit : NULL, is_max ? NULL : limit);
}

static Value *extreme_by_opposite(Builder *b, const Node *node, Value *x) {
    if (node->input_count != 2)
        return NULL;
    Value *left = negated(b, x), *right = negated(b, node_input(node, 1));
    Op opposite = node->op == OP_Max ? OP_Min : OP_Max;
    return negated(b, build_value(b, opposite, VALUES(left, right), NO_ATTRS));
}

static Value *extreme_by_choice(Builder *b, const Node *node, Value *x) {
    if (node->input_count != 2)
        return NULL;
    double bound;
    Value *y = node_input(node, 1), *bounded = bounded_operand(node, &bound);
    if (bounded && bounded == y) {
        y = x;
        x = bounded;
    }
    /* A NaN in `x` fails the comparison, and so stays. One in `y` needs a test of its own. */
    Value *kept = x;
    if (!bounded && dtype_is_float(x->type.dtype))
        kept = BUILD(b, Where, BUILD(b, Equal, y, y), x, y);
    Op beats = node->op == OP_Max ? OP_Greater : OP_Less;
    return BUILD(b, Where, build_value(b, beats, VALUES(y, x), NO_ATTRS), y, kept);
}

static Value *extreme_by_reduction(Builder *b, const Node *node, Value *x) {
    Value *sides[] = {x, node_input(node, 1)};
    int rank = node->outputs[0]->type.rank;
    if (node->input_count != 2 || !node->outputs[0]->type.dims || rank == MAX_RANK)
        return NULL;
    expand_together(b, sides, 2);
    for (int i = 0; i < 2; i++)
        sides[i] = build_unsqueeze(b, sides[i], INTS(rank));
    Op op = node->op == OP_Max ? OP_ReduceMax : OP_ReduceMin;
    return build_reduce(b, op, build_concat(b, (Values){sides, 2}, rank), INTS(rank), false);
}

/* Input 1 or 2 of a Clip, or the attribute that it was before opset 11. NULL if it is absent. */
static Value *clip_bound(Builder *b, const Node *node, int index) {
    const char *name = index == 1 ? "min" : "max";
    if (node_attr(node, name))
        return build_number_like(b, node_input(node, 0), node_float(node, name, 0));
    return node_input(node, index);
}

static Value *build_type_bound(Builder *b, int dtype, bool is_upper) {
    static const double largest[DT_COUNT] = {[DT_FLOAT16] = 65504,
                                             [DT_BFLOAT16] = 0x1.FEp127,
                                             [DT_FLOAT] = FLT_MAX,
                                             [DT_DOUBLE] = DBL_MAX};
    if (dtype_is_float(dtype))
        return build_scalar(b, dtype, is_upper ? largest[dtype] : -largest[dtype]);
    Tensor *bound = tensor_new(b->ir->space.scratch, dtype, 0, NULL);
    int64_t most = dtype_is_signed(dtype) ? INT64_MAX >> (64 - dtype_bits(dtype)) : -1;
    tensor_set_int(bound, 0, is_upper ? most : ~most);
    return build_constant(b, bound);
}

static bool write_clip_bounds(Node *node, const Attempt *attempt) {
    Obstacles before = obstacles_to_spelling(node, attempt);
    int dtype = in_type(node, 0)->dtype;
    if (!before.count || !dtype_is_arithmetic(dtype))
        return false;
    Builder b = builder_at(node);
    for (int i = 1; i <= 2 && node->opset >= 11; i++)
        if (!node_input(node, i))
            node_set_input(node, i, build_type_bound(&b, dtype, i == 2));
    return sheds_obstacle(node, attempt, before);
}

static Value *clip_by_extremes(Builder *b, const Node *node, Value *x) {
    for (int i = 1; i <= 2; i++) {
        Value *bound = clip_bound(b, node, i);
        if (bound && !broadcasts_into(&bound->type, &x->type))
            return NULL;
        if (bound && !value_is_all(bound, i == 1 ? -HUGE_VAL : HUGE_VAL))
            x = build_value(b, i == 1 ? OP_Max : OP_Min, VALUES(x, bound), NO_ATTRS);
    }
    return x;
}

static const Formula formulas[] = {
    {OP_Abs, FOR_ANY_TYPE, abs_of_unsigned},
    {OP_Abs, FOR_FLOATS, abs_by_relu},
    {OP_Abs, FOR_SIGNED, abs_by_max},
    {OP_Abs, FOR_SIGNED, abs_by_choice},
    {OP_Add, FOR_FLOATS, add_by_difference},
    {OP_Clip, FOR_ANY_TYPE, clip_by_extremes},
    {OP_Div, FOR_FLOATS, div_by_product},
    {OP_Max, FOR_ANY_TYPE, extreme_by_pairs},
    {OP_Max, FOR_SIGNED, max_by_relu},
    {OP_Max, FOR_ANY_TYPE, extreme_by_clip},
    {OP_Max, FOR_FLOATS, extreme_by_opposite},
    {OP_Max, FOR_ANY_TYPE, extreme_by_choice},
    {OP_Max, FOR_SIGNED, extreme_by_reduction},
    {OP_Mean, FOR_WIDE_FLOATS, mean_by_pairs},
    {OP_Min, FOR_ANY_TYPE, extreme_by_pairs},
    {OP_Min, FOR_ANY_TYPE, extreme_by_clip},
    {OP_Min, FOR_FLOATS, extreme_by_opposite},
    {OP_Min, FOR_ANY_TYPE, extreme_by_choice},
    {OP_Min, FOR_SIGNED, extreme_by_reduction},
    {OP_Neg, FOR_SIGNED, neg_by_product},
    {OP_Neg, FOR_SIGNED, neg_by_difference},
    {OP_Reciprocal, FOR_FLOATS, reciprocal_by_quotient},
    {OP_Reciprocal, FOR_FLOATS, reciprocal_by_power},
    {OP_Sub, FOR_SIGNED, sub_by_sum},
    {OP_Sum, FOR_ANY_TYPE, sum_by_pairs},
    {0},
};

static bool decompose(Node *node, const Attempt *attempt) {
    return apply_formula(node, formulas, attempt->variant);
}

const Cure arithmetic_cures[] = {
    {OP_Clip, "write-clip-bounds", write_clip_bounds, 0},
    {ANY_CURED_OP, "decompose", decompose, MOST_FORMULAS},
    {0},
};
