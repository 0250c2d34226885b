/* Elementwise arithmetic and comparisons, and their running and matrix forms. */
#include <float.h>
#include <math.h>

#include "lower/formula.h"

#define NEEDS_TYPE "its element type must be known"

static const char *decompose_or_equal(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, node->op == OP_LessOrEqual);
    Value *y = node_input(node, node->op != OP_LessOrEqual);
    if (dtype_is_integer(x->type.dtype))
        return replace_outputs(node, VALUES(BUILD(&b, Not, BUILD(&b, Less, x, y))));
    /* NaN is neither less, nor greater or equal. */
    Value *greater = BUILD(&b, Greater, x, y);
    return replace_outputs(node, VALUES(BUILD(&b, Or, greater, BUILD(&b, Equal, x, y))));
}

static const char *clip_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    double least = -FLT_MAX, most = FLT_MAX;
    int dtype = in_type(node, 0)->dtype;
    if ((dtype != DT_FLOAT && dtype != DT_FLOAT16) ||
        (node_input(node, 1) && !value_scalar(node_input(node, 1), &least)) ||
        (node_input(node, 2) && !value_scalar(node_input(node, 2), &most)) || !(least <= most))
        return replace_outputs(node, VALUES(build_clip_by_extremes(&b, node)));
    node_set_attr(node, attr_float(b.ir, "min", least));
    node_set_attr(node, attr_float(b.ir, "max", most));
    node_set_input_count(node, 1);
    return NULL;
}

static const char *clip_up(Node *node, Goal goal) {
    (void)goal;
    static const char *const names[] = {"min", "max"};
    Builder b = builder_at(node);
    int dtype = in_type(node, 0)->dtype;
    if (!dtype)
        return NEEDS_TYPE;
    for (int i = 0; i < 2; i++) {
        double bound = node_float(node, names[i], i ? FLT_MAX : -FLT_MAX);
        if (node_attr(node, names[i]) || dtype == DT_DOUBLE)
            node_set_input(node, i + 1, build_scalar(&b, dtype, bound));
        node_remove_attr(node, names[i]);
    }
    return NULL;
}

static const char *broadcasting_down(Node *node, Goal goal) {
    (void)goal;
    for (int i = 1; i < node->input_count; i++)
        if (!type_same_shape(in_type(node, 0), in_type(node, i)))
            return "before opset 8, its inputs must have one shape";
    return NULL;
}

Value *build_whole_power(Builder *b, Value *base, int64_t exponent) {
    Value *result = NULL;
    for (; exponent; exponent /= 2) {
        if (exponent % 2)
            result = result ? BUILD(b, Mul, result, base) : base;
        if (exponent > 1)
            base = BUILD(b, Mul, base, base);
    }
    return result;
}

static bool survives_cast(const Value *value, int dtype) {
    const Tensor *given = value_tensor(value);
    int64_t room[1];
    for (int64_t i = 0; given && i < given->count; i++) {
        double number = tensor_double(given, i);
        element_set_double(dtype, room, 0, number);
        if (element_double(dtype, room, 0) != number)
            return false;
    }
    return given || dtype_fits_in(value->type.dtype, dtype);
}

static const char *pow_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *base = node_input(node, 0), *exponent = node_input(node, 1);
    int dtype = base->type.dtype;
    double number;
    if (!dtype || !exponent->type.dtype)
        return NEEDS_TYPE;
    if (dtype_is_float(dtype) && survives_cast(exponent, dtype)) {
        node_set_input(node, 1, build_cast(&b, exponent, dtype));
        return NULL;
    }
    if (dtype_is_integer(dtype) && value_scalar(exponent, &number) && number >= 1 &&
        number <= INT32_MAX && number == floor(number) &&
        (!exponent->type.rank || exponent->type.rank <= in_rank(node, 0)))
        return replace_outputs(node, VALUES(build_whole_power(&b, base, (int64_t)number)));
    bool fits_float = dtype_is_float(dtype) && survives_cast(exponent, DT_FLOAT);
    int wide = fits_float ? DT_FLOAT : DT_DOUBLE;
    base = build_cast(&b, base, wide);
    Value *power = BUILD(&b, Pow, base, build_cast(&b, exponent, wide));
    return replace_outputs(node, VALUES(build_cast(&b, power, dtype)));
}

/* From the remainder that has the dividend's sign to the one that has the divisor's. */
static Value *build_floored(Builder *b, Value *remainder, Value *divisor) {
    Value *sign = BUILD(b, Sign, divisor);
    Value *along = BUILD(b, Mul, remainder, sign);
    Value *opposed = BUILD(b, Less, along, build_number_like(b, divisor, 0));
    Value *result = select_where(b, opposed, BUILD(b, Add, remainder, divisor), remainder);
    /* A zero has a sign too. */
    return dtype_is_float(divisor->type.dtype) ? BUILD(b, Mul, BUILD(b, Abs, result), sign)
                                               : result;
}

static const char *float_mod_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *y = node_input(node, 1);
    if (node_int(node, "fmod", 0) || dtype_is_integer(x->type.dtype))
        return NULL;
    if (!y->type.dtype)
        return NEEDS_TYPE;
    Value *remainder = BUILD_WITH(&b, Mod, ATTRS(attr_int(b.ir, "fmod", 1)), x, y);
    return replace_outputs(node, VALUES(build_floored(&b, remainder, y)));
}

static const char *decompose_mod(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *y = node_input(node, 1);
    if (!dtype_is_integer(y->type.dtype))
        return "before opset 10, only integers have an exact remainder";
    Value *remainder = BUILD(&b, Sub, x, BUILD(&b, Mul, BUILD(&b, Div, x, y), y));
    if (!node_int(node, "fmod", 0) && dtype_is_signed(y->type.dtype))
        remainder = build_floored(&b, remainder, y);
    return replace_outputs(node, VALUES(remainder));
}

static const char *decompose_round(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    if (!x->type.dtype)
        return NEEDS_TYPE;
    Value *half = build_number_like(&b, x, 0.5), *below = BUILD(&b, Floor, x);
    Value *fraction = BUILD(&b, Sub, x, below), *halved = BUILD(&b, Mul, below, half);
    Value *is_odd = BUILD(&b, Greater, halved, BUILD(&b, Floor, halved));
    Value *to_even = BUILD(&b, And, is_odd, BUILD(&b, Not, BUILD(&b, Less, fraction, half)));
    Value *goes_up = BUILD(&b, Or, BUILD(&b, Greater, fraction, half), to_even);
    Value *rounded = BUILD(&b, Add, below, build_cast(&b, goes_up, x->type.dtype));
    /* Large numbers are whole already, and some runtimes take Floor through an int32. */
    Value *whole_from = build_number_like(&b, x, x->type.dtype == DT_DOUBLE ? 0x1p52 : 0x1p23);
    Value *is_small = BUILD(&b, Less, BUILD(&b, Abs, x), whole_from);
    return replace_outputs(node, VALUES(BUILD(&b, Where, is_small, rounded, x)));
}

static const char *decompose_is_inf(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    if (!x->type.dtype)
        return NEEDS_TYPE;
    x = x->type.dtype == DT_DOUBLE ? x : build_cast(&b, x, DT_FLOAT);
    double largest = x->type.dtype == DT_DOUBLE ? DBL_MAX : FLT_MAX;
    /* Nothing lies beyond infinity, so that turns a side off. */
    double most = node_int(node, "detect_positive", 1) ? largest : HUGE_VAL;
    double least = node_int(node, "detect_negative", 1) ? -largest : -HUGE_VAL;
    Value *above = BUILD(&b, Greater, x, build_number_like(&b, x, most));
    Value *below = BUILD(&b, Less, x, build_number_like(&b, x, least));
    return replace_outputs(node, VALUES(BUILD(&b, Or, above, below)));
}

Value *build_reversed(Builder *b, Value *x, int axis) {
    return build_slice(b, x, INTS(-1), INTS(INT64_MIN), INTS(axis), INTS(-1));
}

static const char *decompose_cum_sum(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int64_t given;
    if (!dim_value(in_scalar(node, 1), &given))
        return "before opset 11, 'axis' must be constant";
    int axis = axis_within(given, in_rank(node, 0));
    if (axis < 0 || !x->type.dtype)
        return "the rank and type of its input must be known";
    bool reverse = node_int(node, "reverse", 0);
    x = reverse ? build_reversed(&b, x, axis) : x;
    if (node_int(node, "exclusive", 0)) {
        Value *shape = BUILD(&b, Shape, build_span(&b, x, axis, 0, 1));
        Value *zeros = BUILD(&b, Expand, build_number_like(&b, x, 0), shape);
        x = build_concat(&b, VALUES(zeros, build_span(&b, x, axis, 0, -1)), axis);
    }
    x = build_running(&b, OP_Add, x, NULL, axis, in_dim(node, 0, axis));
    return replace_outputs(node, VALUES(reverse ? build_reversed(&b, x, axis) : x));
}

static const char *optional_bias_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    if (node_input(node, 2))
        return NULL;
    if (!in_type(node, 0)->dtype)
        return NEEDS_TYPE;
    Tensor *zero = tensor_new(b.ir->space.scratch, in_type(node, 0)->dtype, 1, (int64_t[]){1});
    node_set_input(node, 2, build_constant(&b, zero));
    node_remove_attr(node, "beta");
    return NULL;
}

static const char *batched_gemm_down(Node *node, Goal goal) {
    (void)goal;
    int rank = in_rank(node, 0);
    if (node_float(node, "beta", 1) == 0)
        node_set_input(node, 2, NULL);
    if (rank == 2)
        return NULL;
    if (rank < 1)
        return NEEDS_RANK;
    Builder b = dialect_at(node);
    Value *left = node_input(node, 0), *right = node_input(node, 1), *bias = node_input(node, 2);
    double alpha = node_float(node, "alpha", 1), beta = bias ? node_float(node, "beta", 1) : 1;
    if ((alpha != 1 || beta != 1) && !dtype_is_float(left->type.dtype))
        return "before opset 29, only floats can be scaled in a batch";
    int64_t order[MAX_RANK];
    for (int i = 0; i < rank; i++)
        order[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    if (rank > 1 && node_int(node, "transA", 0))
        left = build_transpose(&b, left, (Ints){order, rank});
    if (node_int(node, "transB", 0))
        right = build_transpose(&b, right, INTS(1, 0));
    Value *result = BUILD(&b, MatMul, left, right);
    if (alpha != 1)
        result = BUILD(&b, Mul, result, build_number_like(&b, left, alpha));
    if (beta != 1)
        bias = BUILD(&b, Mul, bias, build_number_like(&b, left, beta));
    return replace_outputs(node, VALUES(bias ? BUILD(&b, Add, result, bias) : result));
}

#define ONE_SHAPE "the inputs must have one shape"

const Lowering arithmetic_lowerings[] = {
    {OP_Clip, 11, clip_down, clip_up, 0, NULL},
    {OP_CumSum, 11, decompose_cum_sum, NULL, 7,
     "`axis` must be constant, and have at most 2^31 elements"},
    {OP_Gemm, 11, optional_bias_down, NULL, 0, NULL},
    {OP_Gemm, 29, batched_gemm_down, NULL, 0, "the rank of `A` must be known"},
    {OP_GreaterOrEqual, 12, decompose_or_equal, NULL, 9, NULL},
    {OP_IsInf, 10, decompose_is_inf, NULL, 7, NULL},
    {OP_LessOrEqual, 12, decompose_or_equal, NULL, 9, NULL},
    {OP_Max, 8, broadcasting_down, NULL, 0, ONE_SHAPE},
    {OP_Mean, 8, broadcasting_down, NULL, 0, ONE_SHAPE},
    {OP_Min, 8, broadcasting_down, NULL, 0, ONE_SHAPE},
    {OP_Mod, 10, decompose_mod, NULL, 9, "integers only"},
    {OP_Mod, 28, float_mod_down, NULL, 0, NULL},
    {OP_Pow, 12, pow_down, NULL, 0,
     "an integer base goes through float64, unless the exponent is one positive whole constant"},
    {OP_Round, 11, decompose_round, NULL, 9, NULL},
    {OP_Sum, 8, broadcasting_down, NULL, 0, ONE_SHAPE},
    {0},
};
