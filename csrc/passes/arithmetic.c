/* Element-wise operators in a row. */
#include <math.h>

#include "passes/passes.h"

static bool cast_like_to_cast(Node *node) {
    int dtype = in_type(node, 1)->dtype;
    if (!dtype)
        return false;
    node_set_op(node, OP_Cast, node->opset);
    node_set_input_count(node, 1);
    node_set_attr(node, attr_int(node_ir(node), "to", dtype));
    return true;
}

/* A first cast that loses nothing can be skipped. */
static bool merge_casts(Node *node) {
    const Node *first = value_made_by(node_input(node, 0), OP_Cast);
    int from = first ? in_type(first, 0)->dtype : DT_UNKNOWN, via = in_type(node, 0)->dtype;
    int to = node->outputs[0]->type.dtype;
    /* An integer wraps where the same number as a float does not. */
    if (!dtype_fits_in(from, via) || !dtype_is_arithmetic(to) ||
        (!dtype_is_float(from) && dtype_is_float(via) && dtype_is_integer(to) &&
         !dtype_fits_in(from, to)))
        return false;
    node_set_input(node, 0, node_input(first, 0));
    return true;
}

static bool cancel_twice(Node *node) {
    const Node *first = value_made_by(node_input(node, 0), node->op);
    return first && bypass_node(node, node_input(first, 0));
}

static bool once_is_enough(Node *node) {
    return value_made_by(node_input(node, 0), node->op) && bypass_node(node, node_input(node, 0));
}

static bool swap_negated_choice(Node *node) {
    const Node *negation = value_made_by(node_input(node, 0), OP_Not);
    if (!negation)
        return false;
    Value *first = node_input(node, 1);
    node_set_input(node, 0, node_input(negation, 0));
    node_set_input(node, 1, node_input(node, 2));
    node_set_input(node, 2, first);
    return true;
}

/* Which input of a commutative node is one known number, or -1. */
static int scalar_side(const Node *node, double *number) {
    for (int side = 1; side >= 0; side--)
        if (value_scalar(node_input(node, side), number) &&
            broadcasts_into(in_type(node, side), in_type(node, 1 - side)))
            return side;
    return -1;
}

/* (x * a) * b, and for integers (x + a) + b. Float sums are left, as x + 2^23 - 2^23 rounds x. */
static bool merge_scalars(Node *node) {
    int dtype = node->outputs[0]->type.dtype;
    bool is_real = dtype == DT_FLOAT || dtype == DT_DOUBLE;
    double a, b;
    int side = dtype == DT_INT64 || (is_real && node->op == OP_Mul) ? scalar_side(node, &b) : -1;
    const Node *first = side < 0 ? NULL : value_made_by(node_input(node, 1 - side), node->op);
    int first_side = first ? scalar_side(first, &a) : -1;
    const double moderate = 0x1p20;
    if (first_side < 0 || !(fabs(a) < moderate && fabs(b) < moderate) ||
        (is_real && fmin(fabs(a), fabs(b)) < 1 / moderate))
        return false;
    /* In a size, the last bit decides which way it is rounded. */
    if (is_real && node_input(first, 1 - first_side)->known)
        return false;
    Builder builder = builder_at(node);
    node_set_input(node, 1 - side, node_input(first, 1 - first_side));
    node_set_input(node, side, build_scalar(&builder, dtype, node->op == OP_Mul ? a * b : a + b));
    return true;
}

static bool is_never_negative(const Node *node, int index) {
    const Tensor *numbers = in_symbols(node, index);
    for (int64_t i = 0; numbers && i < numbers->count; i++)
        if (!dim_at_least(((const Sym *)numbers->data)[i].value, 0))
            return false;
    return numbers != NULL;
}

/* (a - a % b) / b rounds down, as a / b does by itself unless an operand is negative. */
static bool divide_directly(Node *node) {
    const Node *multiple = value_made_by(node_input(node, 0), OP_Sub);
    const Node *rest = multiple ? value_made_by(node_input(multiple, 1), OP_Mod) : NULL;
    if (!rest || !dtype_is_integer(in_type(node, 0)->dtype) ||
        node_input(rest, 0) != node_input(multiple, 0) ||
        node_input(rest, 1) != node_input(node, 1) || !is_never_negative(rest, 0) ||
        !is_never_negative(rest, 1))
        return false;
    node_set_input(node, 0, node_input(rest, 0));
    return true;
}

static bool keeps_result_shape(Node *node, int index, const Type *narrower) {
    Type result = *narrower;
    for (int i = 0; i < node->input_count; i++)
        if (i != index)
            result = broadcast_types(node, &result, in_type(node, i));
    return !node->fault && type_same_shape(&result, &node->outputs[0]->type);
}

/* An operator that broadcasts needs no operand to be filled out for it. */
static bool broadcast_implicitly(Node *node) {
    enum { MAX_OPERANDS = 64 }; /* each is tried against all others */
    if (!node_broadcasts(node) || node->input_count < 2 || node->input_count > MAX_OPERANDS)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        Value *input = node_input(node, i);
        const Node *expand = value_made_by(input, OP_Expand);
        double number;
        if (expand && keeps_result_shape(node, i, in_type(expand, 0))) {
            node_set_input(node, i, node_input(expand, 0));
            return true;
        }
        if (value_made_by(input, OP_ConstantOfShape) && value_is_uniform(input, &number) &&
            keeps_result_shape(node, i, &(Type){.dims = input->type.dims})) {
            Builder b = builder_at(node);
            node_set_input(node, i, build_scalar(&b, input->type.dtype, number));
            return true;
        }
    }
    return false;
}

/* Arithmetic between a filled tensor and a number is just another filling. */
static bool refill(Node *node) {
    const Node *fill = NULL;
    if (!node_has_flag(node, RULE_ELEMENTWISE) || !node->schema)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (!fill && value_made_by(input, OP_ConstantOfShape) &&
            type_same_shape(&input->type, &node->outputs[0]->type))
            fill = input->producer;
        else if (!input || type_count(&input->type) != 1 || !value_tensor(input))
            return false;
    }
    const OpRule *rule = node_ir(node)->rules[node->op];
    int dtype = node->outputs[0]->type.dtype;
    double number;
    if (!fill || !rule->evaluate || !formal_takes(&fill->schema->outputs[0], dtype) ||
        !dtype_is_arithmetic(dtype) || !value_is_uniform(fill->outputs[0], &number))
        return false;
    Builder b = builder_at(node);
    Arena *scratch = b.ir->space.scratch;
    Tensor *before = tensor_new(scratch, fill->outputs[0]->type.dtype, 0, NULL);
    Tensor *after = tensor_new(scratch, dtype, 1, (int64_t[]){1});
    const Tensor **inputs = NEW_ARRAY(scratch, const Tensor *, node->input_count);
    tensor_set_double(before, 0, number);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] =
            node_input(node, i) == fill->outputs[0] ? before : value_tensor(node_input(node, i));
    if (!rule->evaluate(&(Eval){node, scratch, inputs, &after}))
        return false;
    Attr value = attr_tensor(b.ir, "value", tensor_keep(b.ir->space, after));
    return replace_node(node, BUILD_WITH(&b, ConstantOfShape, ATTRS(value), node_input(fill, 0)));
}

const Rewrite arithmetic_rewrites[] = {
    {OP_CastLike, "cast-like-to-cast", cast_like_to_cast},
    {OP_Cast, "merge-casts", merge_casts},
    {OP_Not, "cancel-negations", cancel_twice},
    {OP_Neg, "cancel-negations", cancel_twice},
    {OP_Where, "cancel-negations", swap_negated_choice},
    {OP_Relu, "remove-repeat", once_is_enough},
    {OP_Abs, "remove-repeat", once_is_enough},
    {OP_Floor, "remove-repeat", once_is_enough},
    {OP_Ceil, "remove-repeat", once_is_enough},
    {OP_Mul, "merge-scalars", merge_scalars},
    {OP_Add, "merge-scalars", merge_scalars},
    {OP_Div, "divide-directly", divide_directly},
    {ANY_OP, "broadcast-implicitly", broadcast_implicitly},
    {ANY_OP, "refill", refill},
    {0},
};
