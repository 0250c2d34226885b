/* Ways around the integer types that TensorRT lacks. */
#include "cures/cures.h"

/* Whether each element is known to fit the type, since it was cast from one that does. */
static bool came_from_narrower(const Value *value, int dtype) {
    for (int steps = 0; steps < MAX_FIXED_SEARCH; steps++) {
        const Node *node = value->producer;
        if (dtype_fits_in(value->type.dtype, dtype))
            return true;
        if (!node || node->fault)
            return false;
        switch (node->op) {
        case OP_Cast:
        case OP_Expand:
        case OP_Flatten:
        case OP_Gather:
        case OP_Identity:
        case OP_Reshape:
        case OP_Slice:
        case OP_Split:
        case OP_Squeeze:
        case OP_Tile:
        case OP_Transpose:
        case OP_Unsqueeze:
            if (!dtype_fits_in(dtype, value->type.dtype))
                return false;
            value = node_input(node, 0);
            break;
        default:
            return false;
        }
    }
    return false;
}

/* What a cast of `x` to an integer type of 8 or 16 bits gives, in a wider type. ONNX leaves a float
 * out of range undefined, and has an integer wrap around. */
static Value *narrowed(Builder *b, Value *x, int dtype) {
    if (came_from_narrower(x, dtype))
        return x;
    if (dtype_is_float(x->type.dtype))
        return build_cast(b, x, DT_INT32);
    if (x->type.dtype != DT_INT32 && x->type.dtype != DT_INT64)
        return NULL;
    double span = 1 << dtype_bits(dtype);
    Value *modulus = build_number_like(b, x, span), *rest = BUILD(b, Mod, x, modulus);
    if (dtype_is_unsigned(dtype))
        return rest;
    return BUILD(b, Sub, rest, BUILD(b, Mul, over_number(b, rest, span / 2), modulus));
}

static bool skip_narrow_type(Node *node, const Attempt *attempt) {
    (void)attempt;
    const Node *first = value_made_by(node_input(node, 0), OP_Cast);
    int narrow = in_type(node, 0)->dtype, wanted = node->outputs[0]->type.dtype;
    if (!first || !dtype_is_integer(narrow) || dtype_bits(narrow) > 16 ||
        !dtype_is_arithmetic(wanted))
        return false;
    Builder b = dialect_at(node);
    Value *x = narrowed(&b, node_input(first, 0), narrow);
    return x && replace_node(node, build_cast(&b, x, wanted));
}

/* Once an integer has wrapped around, float32 holds it. */
static bool wrap_through_float(Node *node, const Attempt *attempt) {
    (void)attempt;
    int from = in_type(node, 0)->dtype;
    if (node->outputs[0]->type.dtype != DT_UINT8 || (from != DT_INT32 && from != DT_INT64))
        return false;
    Builder b = dialect_at(node);
    Value *wrapped = narrowed(&b, node_input(node, 0), DT_UINT8);
    return replace_node(node, build_cast(&b, build_cast(&b, wrapped, DT_FLOAT), DT_UINT8));
}

const Cure tensorrt_forms_cures[] = {
    {OP_Cast, "skip-narrow-type", skip_narrow_type, 0},
    {OP_Cast, "wrap-through-float", wrap_through_float, 0},
    {0},
};
