/* Operators that work element by element. Floats are computed in double and rounded once. */
#include <math.h>

#include "ops/symbolic.h"

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double (*const real_functions[OP_COUNT])(double) = {
    [OP_Abs] = fabs,    [OP_Acos] = acos,   [OP_Acosh] = acosh,     [OP_Asin] = asin,
    [OP_Asinh] = asinh, [OP_Atan] = atan,   [OP_Atanh] = atanh,     [OP_Ceil] = ceil,
    [OP_Cos] = cos,     [OP_Cosh] = cosh,   [OP_Erf] = erf,         [OP_Exp] = exp,
    [OP_Expm1] = expm1, [OP_Floor] = floor, [OP_Log] = log,         [OP_Log1p] = log1p,
    [OP_Sin] = sin,     [OP_Sinh] = sinh,   [OP_Round] = nearbyint, [OP_Sigmoid] = sigmoid,
    [OP_Sqrt] = sqrt,   [OP_Tan] = tan,     [OP_Tanh] = tanh,
};

/* These four return false where runtimes differ or fail. */

static bool real_unary(const Node *node, double x, double *y) {
    switch (node->op) {
    case OP_Neg:
        *y = -x;
        return true;
    case OP_Reciprocal:
        *y = 1 / x;
        return true;
    case OP_Relu:
        *y = x < 0 ? 0 : x;
        return !isnan(x);
    case OP_Sign:
        *y = (x > 0) - (x < 0);
        return !isnan(x);
    case OP_IsNaN:
        *y = isnan(x) != 0;
        return true;
    case OP_IsInf:
        *y = isinf(x) && node_int(node, x > 0 ? "detect_positive" : "detect_negative", 1);
        return true;
    default:
        *y = real_functions[node->op] ? real_functions[node->op](x) : x;
        return real_functions[node->op] || node->schema->max_inputs > 1;
    }
}

static int64_t wrap(uint64_t bits) {
    return (int64_t)bits;
}

static bool integer_unary(const Node *node, int64_t x, int64_t *y) {
    switch (node->op) {
    case OP_Neg:
    case OP_Abs:
        *y = node->op == OP_Neg || x < 0 ? wrap(0 - (uint64_t)x) : x;
        return true;
    case OP_Relu:
        *y = max_int(x, 0);
        return true;
    case OP_Sign:
        *y = (x > 0) - (x < 0);
        return true;
    case OP_Not:
        *y = !x;
        return true;
    case OP_BitwiseNot:
        *y = wrap(~(uint64_t)x);
        return true;
    default:
        *y = x;
        return node->schema->max_inputs > 1;
    }
}

/* `order` is negative, zero or positive; unordered operands satisfy no comparison. */
static bool compare(Op op, int order, bool ordered, int64_t *truth) {
    static const struct {
        Op op;
        bool less, equal, greater;
    } comparisons[] = {{OP_Equal, 0, 1, 0},
                       {OP_Less, 1, 0, 0},
                       {OP_Greater, 0, 0, 1},
                       {OP_LessOrEqual, 1, 1, 0},
                       {OP_GreaterOrEqual, 0, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (comparisons[i].op == op) {
            *truth = ordered && (order ? order < 0 ? comparisons[i].less : comparisons[i].greater
                                       : comparisons[i].equal);
            return true;
        }
    return false;
}

static bool real_binary(const Node *node, double a, double b, double *y) {
    int64_t truth;
    switch (node->op) {
    case OP_Add:
    case OP_Sum:
        *y = a + b;
        return true;
    case OP_Sub:
        *y = a - b;
        return true;
    case OP_Mul:
        *y = a * b;
        return true;
    case OP_Div:
        *y = a / b;
        return true;
    case OP_Pow:
        *y = pow(a, b);
        return true;
    case OP_Mod:
        *y = fmod(a, b);
        return node_int(node, "fmod", 0) != 0;
    case OP_Min:
    case OP_Max:
        *y = (a < b) == (node->op == OP_Min) ? a : b;
        return !isnan(a) && !isnan(b);
    default:
        if (!compare(node->op, (a > b) - (a < b), !isunordered(a, b), &truth))
            return false;
        *y = (double)truth;
        return true;
    }
}

static bool integer_power(int64_t base, int64_t exponent, int64_t *y) {
    /* Runtimes go through double, so stay where that is exact. */
    double power = pow((double)base, (double)exponent);
    if (exponent < 0 || fabs(power) > INT32_MAX)
        return false;
    *y = (int64_t)power;
    return true;
}

static bool integer_binary(const Node *node, int64_t a, int64_t b, int64_t *y) {
    uint64_t x = (uint64_t)a, z = (uint64_t)b;
    switch (node->op) {
    case OP_Add:
    case OP_Sub:
        *y = wrap(node->op == OP_Add ? x + z : x - z);
        return true;
    case OP_Mul:
        *y = wrap(x * z);
        return true;
    case OP_Div:
    case OP_Mod:
        if (!b || (b == -1 && (a == INT64_MIN || a == INT32_MIN)))
            return false;
        *y = node->op == OP_Div ? a / b : a % b;
        if (node->op == OP_Mod && !node_int(node, "fmod", 0) && *y && (*y < 0) != (b < 0))
            *y += b;
        return true;
    case OP_Pow:
        return integer_power(a, b, y);
    case OP_Min:
    case OP_Max:
        *y = node->op == OP_Min ? min_int(a, b) : max_int(a, b);
        return true;
    case OP_And:
    case OP_BitwiseAnd:
        *y = wrap(x & z);
        return true;
    case OP_Or:
    case OP_BitwiseOr:
        *y = wrap(x | z);
        return true;
    case OP_Xor:
    case OP_BitwiseXor:
        *y = wrap(x ^ z);
        return true;
    default:
        return compare(node->op, (a > b) - (a < b), true, y);
    }
}

/* uint64 is handled as int64, so its upper half is left to the runtime. */
static bool is_calculable(const Tensor *tensor) {
    for (int64_t i = 0; tensor->dtype == DT_UINT64 && i < tensor->count; i++)
        if (tensor_int(tensor, i) < 0)
            return false;
    return dtype_is_arithmetic(tensor->dtype);
}

static bool apply_at(const Node *node, const Tensor *a, const Tensor *b, Tensor *out, int64_t at) {
    int64_t i = a->count > 1 ? at : 0, j = b && b->count > 1 ? at : 0, integer = 0;
    double real = 0;
    if (dtype_is_float(a->dtype)) {
        if (!(b ? real_binary(node, tensor_double(a, i), tensor_double(b, j), &real)
                : real_unary(node, tensor_double(a, i), &real)))
            return false;
        tensor_set_double(out, at, real);
    } else {
        if (!(b ? integer_binary(node, tensor_int(a, i), tensor_int(b, j), &integer)
                : integer_unary(node, tensor_int(a, i), &integer)))
            return false;
        tensor_set_int(out, at, integer);
    }
    return true;
}

static bool evaluate_math(Eval *eval) {
    const Node *node = eval->node;
    Tensor *out = eval->out[0];
    for (int i = 0; i < node->input_count; i++)
        if (!is_calculable(eval->in[i]) ||
            (dtype_is_float(eval->in[i]->dtype) && !dtype_is_float(eval->in[0]->dtype)))
            return false;
    const Tensor *a = broadcast_elements(eval->scratch, eval->in[0], out);
    for (int i = node->input_count > 1; i < node->input_count; i++, a = out) {
        const Tensor *b = i ? broadcast_elements(eval->scratch, eval->in[i], out) : NULL;
        for (int64_t at = 0; at < out->count; at++)
            if (!apply_at(node, a, b, out, at))
                return false;
    }
    return true;
}

static bool evaluate_where(Eval *eval) {
    Tensor *out = eval->out[0];
    const Tensor *in[3];
    for (int i = 0; i < 3; i++)
        in[i] = broadcast_elements(eval->scratch, eval->in[i], out);
    for (int64_t at = 0; at < out->count; at++) {
        const Tensor *chosen = in[tensor_int(in[0], at % in[0]->count) ? 1 : 2];
        copy_elements(out, at, chosen, at % chosen->count, 1);
    }
    return true;
}

static bool evaluate_clip(Eval *eval) {
    const Tensor *in = eval->in[0];
    Tensor *out = eval->out[0];
    if (eval->node->opset < 11 || !is_calculable(in))
        return false;
    copy_elements(out, 0, in, 0, out->count);
    for (int side = 1; side < eval->node->input_count; side++) {
        const Tensor *bound = eval->in[side];
        if (bound && (bound->count != 1 || !is_calculable(bound)))
            return false;
        for (int64_t at = 0; bound && at < out->count; at++) {
            double x = tensor_double(out, at), limit = tensor_double(bound, 0);
            if (isunordered(x, limit) || (!dtype_is_float(in->dtype) && fabs(x) > 0x1p53))
                return false;
            if (side == 1 ? x < limit : x > limit)
                copy_elements(out, at, bound, 0, 1);
        }
    }
    return true;
}

static void infer_cast(Node *node) {
    infer_like_input(node);
    out_dtype(node, 0, node->op == OP_CastLike ? in_type(node, 1)->dtype : node_int(node, "to", 0));
}

static bool evaluate_cast(Eval *eval) {
    const Tensor *in = eval->in[0];
    Tensor *out = eval->out[0];
    if (!is_calculable(in) || !dtype_is_arithmetic(out->dtype))
        return false;
    for (int64_t at = 0; at < out->count; at++) {
        if (!dtype_is_float(in->dtype)) {
            tensor_set_int(out, at, tensor_int(in, at));
            continue;
        }
        double x = tensor_double(in, at);
        tensor_set_double(out, at, x);
        /* A float that the integer type cannot hold casts to whatever the processor likes. */
        if (dtype_is_integer(out->dtype) &&
            (tensor_double(out, at) != trunc(x) || fabs(x) >= 0x1p63))
            return false;
    }
    return true;
}

static void infer_dropout(Node *node) {
    infer_like_input(node);
    out_shape_like(node, 1, in_type(node, 0));
}

/* clang-format off */
#define UNARY(op) {OP_##op, RULE_ELEMENTWISE, infer_like_input, evaluate_math, propagate_elementwise}
#define BINARY(op) {OP_##op, RULE_ELEMENTWISE, infer_broadcast, evaluate_math, propagate_elementwise}
#define BROADCASTING(op) {OP_##op, RULE_ELEMENTWISE, infer_broadcast, NULL, NULL}

const OpRule elementwise_rules[] = {
    UNARY(Abs), UNARY(Acos), UNARY(Acosh), UNARY(Asin), UNARY(Asinh), UNARY(Atan), UNARY(Atanh),
    UNARY(BitwiseNot), UNARY(Ceil), UNARY(Cos), UNARY(Cosh), UNARY(Erf), UNARY(Exp), UNARY(Expm1),
    UNARY(Floor), UNARY(IsInf), UNARY(IsNaN), UNARY(Log), UNARY(Log1p), UNARY(Neg), UNARY(Not),
    UNARY(Reciprocal), UNARY(Relu), UNARY(Round), UNARY(Sigmoid), UNARY(Sign), UNARY(Sin),
    UNARY(Sinh), UNARY(Sqrt), UNARY(Tan), UNARY(Tanh),

    BINARY(Add), BINARY(And), BINARY(BitwiseAnd), BINARY(BitwiseOr), BINARY(BitwiseXor),
    BINARY(Div), BINARY(Equal), BINARY(Greater), BINARY(GreaterOrEqual), BINARY(Less),
    BINARY(LessOrEqual), BINARY(Max), BINARY(Min), BINARY(Mod), BINARY(Mul), BINARY(Or),
    BINARY(Pow), BINARY(Sub), BINARY(Sum), BINARY(Xor),

    BROADCASTING(BitShift), BROADCASTING(GeGLU), BROADCASTING(Mean), BROADCASTING(SwiGLU),

    {OP_PRelu, RULE_ELEMENTWISE, infer_like_input, NULL, NULL},
    {OP_Where, RULE_ELEMENTWISE, infer_broadcast, evaluate_where, propagate_elementwise},
    {OP_Clip, RULE_ELEMENTWISE, infer_like_input, evaluate_clip, propagate_elementwise},
    {OP_Cast, RULE_ELEMENTWISE, infer_cast, evaluate_cast, propagate_elementwise},
    {OP_CastLike, 0, infer_cast, evaluate_cast, propagate_elementwise},
    {OP_BitCast, 0, infer_cast, NULL, NULL},
    {OP_Dropout, RULE_RANDOM, infer_dropout, NULL, NULL},
    {0},
};
/* clang-format on */
