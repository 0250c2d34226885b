/* Bitwise operators in integer arithmetic. They calculate in int32 or int64, which runtimes have
 * kernels for; uint64 passes through int64 with its bits unchanged. */
#include "lower/formula.h"

enum { DIGIT_BITS = 4, RADIX = 1 << DIGIT_BITS, MAX_BITS = 64, MAX_DIGITS = MAX_BITS / DIGIT_BITS };

/* A double would not hold every int64. */
static Value *integer_like(Builder *b, const Value *x, int64_t number) {
    Tensor *tensor = tensor_new(b->ir->space.scratch, x->type.dtype, 0, NULL);
    tensor_set_int(tensor, 0, number);
    return build_constant(b, tensor);
}

/* Rounds down, where Div rounds towards zero. The divisor is a power of two. */
static Value *floor_quotient(Builder *b, Value *x, Value *divisor, Value **remainder) {
    *remainder = BUILD(b, Mod, x, divisor);
    return BUILD(b, Div, BUILD(b, Sub, x, *remainder), divisor);
}

/* The operator's result for each pair of digits. */
static Value *digit_table(Builder *b, Op op, int dtype, bool holds_sign) {
    enum { PAIRS = RADIX * RADIX };
    Tensor *table = tensor_new(b->ir->space.scratch, dtype, 1, (int64_t[]){PAIRS});
    for (int pair = 0; pair < PAIRS; pair++) {
        int x = pair / RADIX, y = pair % RADIX;
        int digit = op == OP_BitwiseAnd ? x & y : op == OP_BitwiseOr ? x | y : x ^ y;
        tensor_set_int(table, pair, holds_sign && digit >= RADIX / 2 ? digit - RADIX : digit);
    }
    return build_constant(b, table);
}

static Value *combine_digits(Builder *b, Op op, Value *x, Value *y, int dtype) {
    int working = x->type.dtype, count = 0;
    Value *radix = integer_like(b, x, RADIX), *pairs[MAX_DIGITS] = {0};
    for (int bits = dtype_bits(dtype); bits > 0 && count < MAX_DIGITS; bits -= DIGIT_BITS) {
        Value *high, *low;
        if (bits > DIGIT_BITS) {
            x = floor_quotient(b, x, radix, &high);
            y = floor_quotient(b, y, radix, &low);
        } else {
            high = BUILD(b, Mod, x, radix);
            low = BUILD(b, Mod, y, radix);
        }
        pairs[count++] = BUILD(b, Add, BUILD(b, Mul, high, radix), low);
    }
    /* With the sign in the leading digit, no step overflows. */
    bool has_sign = dtype_is_signed(dtype) || dtype == DT_UINT64;
    Value *table = digit_table(b, op, working, has_sign), *result = NULL;
    for (int i = count - 1; i >= 0; i--) {
        if (i == count - 2 && has_sign)
            table = digit_table(b, op, working, false);
        Value *digit = build_gather(b, table, pairs[i], 0);
        result = result ? BUILD(b, Add, BUILD(b, Mul, result, radix), digit) : digit;
    }
    return result;
}

/* Whether it is one constant number of the form 2^n - 1, such that 2^n fits the working type. */
static bool is_low_mask(const Value *value) {
    const Tensor *tensor = type_count(&value->type) == 1 ? value_tensor(value) : NULL;
    int64_t mask = tensor ? tensor_int(tensor, 0) : -1;
    int64_t largest = working_integer(value->type.dtype) == DT_INT32 ? INT32_MAX : INT64_MAX;
    return mask >= 0 && mask < largest && !(mask & (mask + 1));
}

static Value *logic(Builder *b, const Node *node) {
    int dtype = in_type(node, 0)->dtype, working = working_integer(dtype);
    Value *x = build_cast(b, node_input(node, 0), working);
    if (node->op == OP_BitwiseNot) {
        bool has_sign = dtype_is_signed(dtype) || dtype == DT_UINT64;
        int64_t ones = has_sign ? -1 : (INT64_C(1) << dtype_bits(dtype)) - 1;
        return BUILD(b, Sub, integer_like(b, x, ones), x);
    }
    Value *y = build_cast(b, node_input(node, 1), working);
    if (node->op == OP_BitwiseAnd && is_low_mask(node_input(node, 1)))
        return BUILD(b, Mod, x, plus_number(b, y, 1));
    if (node->op == OP_BitwiseAnd && is_low_mask(node_input(node, 0)))
        return BUILD(b, Mod, y, plus_number(b, x, 1));
    return combine_digits(b, node->op, x, y, dtype);
}

/* Looks each amount up in `table`, whose entry at `bits` serves for all that are out of range. */
static Value *look_up_amounts(Builder *b, Value *amounts, const int64_t *table, int bits) {
    Value *limit = build_int(b, bits), *negative = BUILD(b, Less, amounts, build_int(b, 0));
    Value *outside = BUILD(b, Or, negative, BUILD(b, Greater, amounts, limit));
    Value *index = BUILD(b, Where, outside, limit, amounts);
    return build_gather(b, build_ints(b, (Ints){table, bits + 1}), index, 0);
}

static Value *shift_left(Builder *b, Value *x, Value *amounts, int bits) {
    int64_t factors[MAX_BITS + 1] = {0};
    for (int i = 0; i < bits; i++)
        factors[i] = i == MAX_BITS - 1 ? INT64_MIN : INT64_C(1) << i;
    return BUILD(b, Mul, x, look_up_amounts(b, amounts, factors, bits));
}

/* 2^63 is no int64, so a 64-bit number is first shifted by one. */
static Value *shift_right(Builder *b, Value *x, Value *amounts, int dtype) {
    int bits = dtype_bits(dtype), early = bits == MAX_BITS;
    int64_t divisors[MAX_BITS + 1];
    for (int i = 0; i <= bits; i++)
        divisors[i] = INT64_C(1) << min_int(max_int(i - early, 0), MAX_BITS - 2);
    Value *remainder, *divisor = look_up_amounts(b, amounts, divisors, bits);
    if (!early)
        return floor_quotient(b, x, divisor, &remainder);
    Value *zero = build_int(b, 0), *half = floor_quotient(b, x, build_int(b, 2), &remainder);
    if (dtype == DT_UINT64) {
        Value *has_top_bit = BUILD(b, Less, x, zero);
        half = BUILD(b, Sub, half, BUILD(b, Where, has_top_bit, build_int(b, INT64_MIN), zero));
        int64_t in_range[MAX_BITS + 1];
        for (int i = 0; i <= bits; i++)
            in_range[i] = i < bits;
        half = BUILD(b, Mul, half, look_up_amounts(b, amounts, in_range, bits));
    }
    Value *shifted = floor_quotient(b, half, divisor, &remainder);
    return BUILD(b, Where, BUILD(b, Equal, amounts, zero), x, shifted);
}

static Value *shift(Builder *b, const Node *node) {
    int dtype = in_type(node, 0)->dtype;
    Value *x = build_cast(b, node_input(node, 0), DT_INT64);
    Value *amounts = build_cast(b, node_input(node, 1), DT_INT64);
    if (node_string_is(node, "direction", "", "LEFT"))
        return shift_left(b, x, amounts, dtype_bits(dtype));
    return node_string_is(node, "direction", "", "RIGHT") ? shift_right(b, x, amounts, dtype)
                                                          : NULL;
}

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 0);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Value *y = node->op == OP_BitShift ? shift(&b, node) : logic(&b, node);
    if (!y)
        return "its direction is unknown";
    return replace_outputs(node, VALUES(build_cast(&b, y, in_type(node, 0)->dtype)));
}

/* Before opset 28, BitShift takes no signed types, and leaves amounts out of range undefined. */
static const char *shift_down(Node *node, Goal goal) {
    int dtype = in_type(node, 0)->dtype;
    const Tensor *amounts = value_tensor(node_input(node, 1));
    bool stays = amounts && dtype_is_unsigned(dtype);
    for (int64_t i = 0; stays && i < amounts->count; i++)
        stays = tensor_double(amounts, i) < dtype_bits(dtype);
    return stays ? NULL : decompose(node, goal);
}

const Lowering bitwise_lowerings[] = {
    {OP_BitShift, 11, decompose, NULL, 9, NULL},
    {OP_BitShift, 28, shift_down, NULL, 0, NULL},
    {OP_BitwiseAnd, 18, decompose, NULL, 9, NULL},
    {OP_BitwiseNot, 18, decompose, NULL, 9, NULL},
    {OP_BitwiseOr, 18, decompose, NULL, 9, NULL},
    {OP_BitwiseXor, 18, decompose, NULL, 9, NULL},
    {0},
};
