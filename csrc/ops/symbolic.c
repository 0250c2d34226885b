/* Sizes that pass through floats are taken to be small enough for float32 to hold them, their
 * products with short binary fractions, and the whole part of their quotients exactly. */
#include "ops/symbolic.h"

#include <math.h>

enum { FRACTION_BITS = 10, LARGEST_NUMERATOR = 255, LARGEST_WHOLE = 1 << 24 };

static const Sym unknown;

static Sym whole(Dim value) {
    return (Sym){value, NULL};
}

Sym sym_of_element(DimPool *pool, const Tensor *tensor, int64_t index) {
    if (!dtype_is_arithmetic(tensor->dtype) ||
        (tensor->dtype == DT_UINT64 && tensor_int(tensor, index) < 0))
        return unknown;
    if (!dtype_is_float(tensor->dtype))
        return whole(dim_constant(pool, tensor_int(tensor, index)));
    double number = tensor_double(tensor, index);
    if (number == 0 && signbit(number))
        return unknown;
    for (int bits = 0; bits <= FRACTION_BITS; bits++) {
        double scaled = ldexp(number, bits);
        if (scaled == floor(scaled) && fabs(scaled) <= (bits ? LARGEST_NUMERATOR : LARGEST_WHOLE))
            return (Sym){dim_constant(pool, (int64_t)scaled),
                         bits ? dim_constant(pool, (int64_t)1 << bits) : NULL};
    }
    return unknown;
}

bool sym_to_element(Sym sym, Tensor *tensor, int64_t index) {
    int64_t value, divisor;
    if (!dim_value(sym.value, &value))
        return false;
    if (!sym.divisor)
        tensor_set_int(tensor, index, value);
    else if (dim_value(sym.divisor, &divisor))
        tensor_set_double(tensor, index, (double)value / (double)divisor);
    else
        return false;
    return true;
}

/* A quotient by anything but a power of two was rounded, so only its whole part can be trusted. */
static bool is_exact(Sym sym) {
    int64_t divisor = 1;
    return sym.value && (!sym.divisor || dim_value(sym.divisor, &divisor)) &&
           !(divisor & (divisor - 1));
}

static Dim times(Dim a, Dim divisor) {
    return divisor ? dim_mul(a, divisor) : a;
}

static Sym fraction(Dim value, Dim divisor) {
    if (!value || !dim_at_least(divisor, 0) || dim_is(divisor, 0))
        return unknown;
    Dim quotient = dim_div(value, divisor);
    return quotient && dim_mul(quotient, divisor) == value ? whole(quotient)
                                                           : (Sym){value, divisor};
}

static Sym over_both(Dim value, Sym a, Sym b) {
    if (!is_exact(a) || !is_exact(b))
        return unknown;
    if (!a.divisor && !b.divisor)
        return whole(value);
    return fraction(value, a.divisor ? times(a.divisor, b.divisor) : b.divisor);
}

Sym sym_multiply(Sym a, Sym b) {
    return over_both(dim_mul(a.value, b.value), a, b);
}

Dim sym_floor(Sym sym) {
    return sym.divisor ? dim_div(sym.value, sym.divisor) : sym.value;
}

Dim sym_ceil(Sym sym) {
    return sym.divisor ? dim_ceil_div(sym.value, sym.divisor) : sym.value;
}

Dim scale_size(Dim size, float scale) {
    enum { LARGEST_DIVISOR = 128 };
    int64_t number;
    if (!(scale > 0 && scale < 1e6F))
        return NULL;
    if (dim_value(size, &number))
        return number >= 0 && number <= INT32_MAX
                   ? dim_add_int(size, (int64_t)((float)number * scale) - number)
                   : NULL;
    for (int64_t divisor = 1; divisor <= LARGEST_DIVISOR; divisor++) {
        int64_t factor = llround((double)scale * (double)divisor);
        double ratio = (double)factor / (double)divisor;
        /* A scale that falls short of its fraction by more than this rounds some whole products
         * down to the number below. */
        if ((float)ratio == scale)
            return scale >= ratio * (1 - 0x1p-25) ? dim_div_int(dim_mul_int(size, factor), divisor)
                                                  : NULL;
    }
    return NULL;
}

static Dim negation(Dim truth) {
    return dim_add_int(dim_mul_int(truth, -1), 1);
}

static Dim inequality(Dim a, Dim b) {
    return dim_add(dim_less(a, b), dim_less(b, a));
}

static Dim power(Dim base, Dim exponent) {
    int64_t count;
    if (!base || !dim_value(exponent, &count) || count < 1 || count > 4)
        return NULL;
    Dim result = base;
    while (--count)
        result = dim_mul(result, base);
    return result;
}

static Dim whole_binary(const Node *node, Dim a, Dim b) {
    switch (node->op) {
    case OP_Div:
        return dim_truncating_div(a, b);
    case OP_Mod:
        return node_int(node, "fmod", 0) ? dim_sub(a, dim_mul(b, dim_truncating_div(a, b)))
                                         : dim_mod(a, b);
    case OP_Pow:
        return power(a, b);
    case OP_Min:
    case OP_And:
        return dim_min(a, b);
    case OP_Max:
    case OP_Or:
        return dim_max(a, b);
    case OP_Less:
        return dim_less(a, b);
    case OP_Greater:
        return dim_less(b, a);
    case OP_LessOrEqual:
        return negation(dim_less(b, a));
    case OP_GreaterOrEqual:
        return negation(dim_less(a, b));
    case OP_Equal:
        return negation(inequality(a, b));
    case OP_Xor:
        return inequality(a, b);
    default:
        return NULL;
    }
}

static Sym add(Sym a, Sym b, int sign) {
    Dim sum = dim_add(times(a.value, b.divisor), dim_mul_int(times(b.value, a.divisor), sign));
    /* Adding a whole number to a rounded quotient leaves its whole part right. */
    if (!is_exact(a) && !b.divisor)
        return sum ? (Sym){sum, a.divisor} : unknown;
    return over_both(sum, a, b);
}

Sym sym_subtract(Sym a, Sym b) {
    return add(a, b, -1);
}

Sym sym_divide(Sym a, Sym b) {
    int sign = dim_at_most(b.value, -1) ? -1 : 1;
    if (!is_exact(a) || !is_exact(b))
        return unknown;
    return fraction(dim_mul_int(times(a.value, b.divisor), sign),
                    dim_mul_int(times(b.value, a.divisor), sign));
}

static Sym binary(const Node *node, Sym a, Sym b) {
    if (node->op == OP_Add || node->op == OP_Sum || node->op == OP_Sub)
        return add(a, b, node->op == OP_Sub ? -1 : 1);
    if (node->op == OP_Mul)
        return sym_multiply(a, b);
    if (node->op == OP_Div && dtype_is_float(in_type(node, 0)->dtype))
        return sym_divide(a, b);
    return a.divisor || b.divisor ? unknown : whole(whole_binary(node, a.value, b.value));
}

static Sym cast(const Node *node, Sym sym) {
    int dtype = node->outputs[0]->type.dtype;
    if (dtype == DT_BOOL)
        return whole(sym.value ? inequality(sym.value, dim_of(node, 0)) : NULL);
    if (dtype_is_float(dtype)) {
        /* A number that is too large, such as a Slice's end, would be rounded. */
        bool rounds = dim_is_constant(sym.value) && !(dim_at_most(sym.value, LARGEST_WHOLE) &&
                                                      dim_at_least(sym.value, -LARGEST_WHOLE));
        return rounds ? unknown : sym;
    }
    Dim value = sym.divisor ? dim_truncating_div(sym.value, sym.divisor) : sym.value;
    bool wraps = dtype == DT_INT32 && dim_is_constant(value) &&
                 !(dim_at_most(value, INT32_MAX) && dim_at_least(value, INT32_MIN));
    return wraps ? unknown : whole(value);
}

static Sym unary(const Node *node, Sym sym) {
    switch (node->op) {
    case OP_Cast:
    case OP_CastLike:
        return cast(node, sym);
    case OP_Neg:
        return (Sym){dim_mul_int(sym.value, -1), sym.divisor};
    case OP_Abs:
        return (Sym){dim_max(sym.value, dim_mul_int(sym.value, -1)), sym.divisor};
    case OP_Relu:
        return (Sym){dim_max_int(sym.value, 0), sym.divisor};
    case OP_Floor:
        return whole(sym_floor(sym));
    case OP_Ceil:
        return whole(sym_ceil(sym));
    case OP_Not:
        return whole(negation(sym.value));
    case OP_Sign:
        return whole(dim_min_int(dim_max_int(sym.value, -1), 1));
    case OP_Round:
        return sym.divisor ? unknown : sym;
    case OP_Min:
    case OP_Max:
    case OP_Sum:
        return sym;
    default:
        return unknown;
    }
}

static Sym choose(Sym condition, Sym a, Sym b) {
    if (dim_is_constant(condition.value))
        return dim_is(condition.value, 0) ? b : a;
    if (a.divisor || b.divisor)
        return unknown;
    return whole(dim_choose(condition.value, a.value, b.value));
}

static Sym clip(const Node *node, const Sym *operands) {
    Sym result = operands[0];
    if (node->attr_count || result.divisor || operands[1].divisor || operands[2].divisor)
        return unknown;
    if (node_input(node, 1))
        result.value = dim_max(result.value, operands[1].value);
    if (node_input(node, 2))
        result.value = dim_min(result.value, operands[2].value);
    return result;
}

static Sym apply(const Node *node, const Sym *operands, int count) {
    if (node->op == OP_Where)
        return choose(operands[0], operands[1], operands[2]);
    if (node->op == OP_Clip)
        return clip(node, operands);
    Sym result = count == 1 ? unary(node, operands[0]) : operands[0];
    for (int i = 1; i < count; i++)
        result = binary(node, result, operands[i]);
    return result.value ? result : unknown;
}

static bool holds_sizes(int dtype) {
    return dtype == DT_INT64 || dtype == DT_INT32 || dtype == DT_BOOL || dtype == DT_FLOAT ||
           dtype == DT_DOUBLE;
}

/* Exporters write int(size * 0.8) with a product that is no exact fraction, but whose floor is. */
static void round_products_down(const Node *node, Tensor *out) {
    const Node *product = value_made_by(node_input(node, 0), OP_Mul);
    bool rounds = node->op == OP_Floor ||
                  (node->op == OP_Cast && dtype_is_integer(node->outputs[0]->type.dtype));
    if (!product || !rounds || in_type(node, 0)->dtype != DT_FLOAT)
        return;
    Arena *scratch = node_ir(node)->space.scratch;
    for (int side = 0; side < 2; side++) {
        const Tensor *sizes = in_symbols(product, side);
        const Tensor *scales = value_elements(node_input(product, !side));
        if (!sizes || !scales || scales->dtype != DT_FLOAT || !out->count)
            continue;
        sizes = broadcast_elements(scratch, sizes, out);
        scales = broadcast_elements(scratch, scales, out);
        for (int64_t at = 0; at < out->count; at++) {
            Sym size = ((const Sym *)sizes->data)[at % sizes->count];
            Sym *result = &((Sym *)out->data)[at];
            if (!result->value && !size.divisor && dim_at_least(size.value, 0))
                *result =
                    whole(scale_size(size.value, (float)tensor_double(scales, at % scales->count)));
        }
    }
}

void propagate_elementwise(Node *node, Tensor *out) {
    enum { MAX_INPUTS = 8 };
    const Tensor *inputs[MAX_INPUTS] = {0};
    int count = node->op == OP_CastLike ? 1 : node->input_count;
    if (count > MAX_INPUTS || !holds_sizes(node->outputs[0]->type.dtype) ||
        !holds_sizes(in_type(node, 0)->dtype))
        return;
    for (int i = 0; i < count; i++) {
        const Tensor *symbols = in_symbols(node, i);
        if (symbols && symbols->count && (node->op != OP_Clip || !i || symbols->count == 1))
            inputs[i] = broadcast_elements(node_ir(node)->space.scratch, symbols, out);
    }
    for (int64_t at = 0; at < out->count; at++) {
        Sym operands[MAX_INPUTS] = {0};
        for (int i = 0; i < count; i++)
            if (inputs[i])
                operands[i] = ((const Sym *)inputs[i]->data)[at % inputs[i]->count];
        ((Sym *)out->data)[at] = apply(node, operands, count);
    }
    round_products_down(node, out);
}
