/* Sign, Floor, Ceil, Round and the remainder of floats. */
#include <math.h>
#include <stdlib.h>

#include "cures/formulas.h"

/* Every float of this magnitude or more is a whole number. */
static double whole_from(int dtype) {
    static const double bounds[DT_COUNT] = {
        [DT_BFLOAT16] = 0x1p7, [DT_FLOAT16] = 0x1p10, [DT_FLOAT] = 0x1p23, [DT_DOUBLE] = 0x1p52};
    return bounds[dtype];
}

static Value *sign_of_integer(Builder *b, const Node *node, Value *x) {
    (void)node;
    int dtype = x->type.dtype;
    return dtype_is_integer(dtype) ? clipped(b, x, dtype_is_signed(dtype) ? -1 : 0, 1) : NULL;
}

static Value *sign_by_choice(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *zero = build_number_like(b, x, 0), *is_negative = BUILD(b, Less, x, zero);
    Value *rest = BUILD(b, Where, is_negative, build_number_like(b, x, -1), x);
    Value *is_positive = BUILD(b, Greater, x, zero);
    return BUILD(b, Where, is_positive, build_number_like(b, x, 1), rest);
}

static Value *sign_by_floor(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *below = BUILD(b, Floor, clipped(b, x, -1, 0));
    return BUILD(b, Add, below, step_above_zero(b, x));
}

static Value *rounding_by_opposite(Builder *b, const Node *node, Value *x) {
    Op opposite = node->op == OP_Ceil ? OP_Floor : OP_Ceil;
    return negated(b, build_value(b, opposite, VALUES(negated(b, x)), NO_ATTRS));
}

/* A Cast cuts towards 0. Large numbers are whole already, and pass it by. */
static Value *floor_by_cast(Builder *b, const Node *node, Value *x) {
    (void)node;
    int dtype = x->type.dtype, integer = dtype == DT_DOUBLE ? DT_INT64 : DT_INT32;
    Value *small = clipped(b, x, -whole_from(dtype), whole_from(dtype));
    Value *cut = build_cast(b, build_cast(b, small, integer), dtype);
    Value *rest = BUILD(b, Where, BUILD(b, Greater, small, cut), cut, x);
    Value *is_too_high = BUILD(b, Less, small, cut);
    return BUILD(b, Where, is_too_high, plus_number(b, cut, -1), rest);
}

/* With e = x - floor(x) - 0.5, an odd floor goes up by floor(e) + 1, and an even one by ceil(e). */
static Value *round_by_floor(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *small = clipped(b, x, -whole_from(x->type.dtype), whole_from(x->type.dtype));
    Value *below = BUILD(b, Floor, small);
    Value *excess = plus_number(b, BUILD(b, Sub, small, below), -0.5);
    Value *even = times_number(b, BUILD(b, Floor, times_number(b, below, 0.5)), 2);
    Value *odd = BUILD(b, Sub, below, even), *side = plus_number(b, times_number(b, odd, 2), -1);
    Value *up = BUILD(b, Mul, BUILD(b, Floor, BUILD(b, Mul, excess, side)), side);
    up = BUILD(b, Add, up, odd);
    return BUILD(b, Add, BUILD(b, Floor, x), up);
}

/* Only by a power of two are the quotient and its product with the divisor free of rounding. */
static Value *mod_by_floor(Builder *b, const Node *node, Value *x) {
    enum { LARGEST_EXPONENT = 64 };
    double divisor;
    int exponent;
    if (!node_int(node, "fmod", 0) || !acts_as_number(node_input(node, 1), x, &divisor) ||
        frexp(fabs(divisor), &exponent) != 0.5 || abs(exponent) > LARGEST_EXPONENT)
        return NULL;
    divisor = fabs(divisor);
    /* The quotient of a larger number might overflow, and its remainder is 0. */
    double bound = whole_from(x->type.dtype) * divisor;
    x = divisor < 1 ? clipped(b, x, -bound, bound) : x;
    Value *quotient = times_number(b, x, 1 / divisor);
    Value *above = BUILD(b, Floor, BUILD(b, Relu, quotient));
    Value *below = BUILD(b, Floor, BUILD(b, Relu, negated(b, quotient)));
    return BUILD(b, Sub, x, times_number(b, BUILD(b, Sub, above, below), divisor));
}

static const Formula formulas[] = {
    {OP_Ceil, FOR_FLOATS, rounding_by_opposite},
    {OP_Floor, FOR_FLOATS, rounding_by_opposite},
    {OP_Floor, FOR_FLOATS, floor_by_cast},
    {OP_Mod, FOR_WIDE_FLOATS, mod_by_floor},
    {OP_Round, FOR_FLOATS, round_by_floor},
    {OP_Sign, FOR_ANY_TYPE, sign_of_integer},
    {OP_Sign, FOR_SIGNED, sign_by_choice},
    {OP_Sign, FOR_FLOATS, sign_by_floor},
    {0},
};

static bool decompose(Node *node, const Attempt *attempt) {
    return apply_formula(node, formulas, attempt->variant);
}

const Cure rounding_cures[] = {
    {ANY_CURED_OP, "decompose", decompose, MOST_FORMULAS},
    {0},
};
