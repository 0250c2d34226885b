/* For a runtime that holds every tensor as floats, and reads few kinds of constants. */
#include <math.h>

#include "cures/formulas.h"

/* The Cast stays, but no longer has anything to do. */
static bool truncate_before_cast(Node *node, const Attempt *attempt) {
    Value *x = node_input(node, 0);
    if (unfit_for_formula(node, 0) || !dtype_is_float(x->type.dtype) ||
        !dtype_is_integer(node->outputs[0]->type.dtype))
        return false;
    Builder b = builder_at(node);
    node_set_input(node, 0,
                   BUILD(&b, Mul, BUILD(&b, Sign, x), BUILD(&b, Floor, BUILD(&b, Abs, x))));
    return effect_on(attempt->target, node) == EFFECT_NONE;
}

/* Mod with `fmod` has the sign of the dividend, so taking it away moves towards 0, as Div does. */
static bool subtract_remainder(Node *node, const Attempt *attempt) {
    Value *x = node_input(node, 0), *divisor = node_input(node, 1);
    if (unfit_for_formula(node, 0) || !dtype_is_integer(x->type.dtype) ||
        !schema_at(OP_Mod, node->opset))
        return false;
    Builder b = builder_at(node);
    Value *rest = BUILD_WITH(&b, Mod, ATTRS(attr_int(b.ir, "fmod", 1)), x, divisor);
    node_set_input(node, 0, BUILD(&b, Sub, x, rest));
    return effect_on(attempt->target, node) == EFFECT_NONE;
}

/* These come before the general cures, whose results other runtimes like better. */
static bool is_for_opencv(const Attempt *attempt) {
    return attempt->target->runtime == &opencv_runtime;
}

/* The first of the inputs from `first` on that is a computed float, or NULL. */
static Value *computed_float(const Node *node, int first) {
    for (int i = first; i < node->input_count; i++) {
        Value *value = node_input(node, i);
        if (value && dtype_is_float(value->type.dtype) && !is_fixed_value(value))
            return value;
    }
    return NULL;
}

/* A mask of 2 and -1 is compared with 0 or 1. Which of the two does not matter, but it must come
 * from the data, or the comparison would be folded back into a constant. */
static bool compute_mask(Node *node, const Attempt *attempt) {
    Value *mask = node_input(node, 0), *data = computed_float(node, 1);
    if (!is_for_opencv(attempt) || unfit_for_formula(node, 0) || !mask->constant || !data)
        return false;
    Builder b = builder_at(node);
    Value *levels = plus_number(&b, times_number(&b, build_cast(&b, mask, DT_FLOAT), 3), -1);
    Value *bits =
        build_cast(&b, BUILD(&b, Greater, data, build_number_like(&b, data, 0)), DT_FLOAT);
    node_set_input(node, 0, BUILD(&b, Greater, levels, bits));
    return effect_on(attempt->target, node) == EFFECT_NONE;
}

/* Tanh keeps infinities from turning into NaN. A NaN stays one, and decides the result anyway. */
static bool compute_bound(Node *node, const Attempt *attempt) {
    Value *data = computed_float(node, 0);
    if (!is_for_opencv(attempt) || unfit_for_formula(node, 0) || node->input_count != 2 || !data)
        return false;
    int place = node_input(node, 0) == data;
    double number;
    if (!acts_as_number(node_input(node, place), data, &number))
        return false;
    Builder b = builder_at(node);
    Value *zeros = BUILD(&b, Mul, BUILD(&b, Tanh, data), build_number_like(&b, data, 0));
    node_set_input(node, place, BUILD(&b, Add, zeros, build_number_like(&b, data, number)));
    return effect_on(attempt->target, node) == EFFECT_NONE;
}

/* As Constant nodes, since equal initializers would be merged again. */
static bool copy_shared_constants(Node *node, const Attempt *attempt) {
    Builder b = builder_at(node);
    bool changed = false;
    for (int i = 0; i < node->input_count; i++) {
        const Value *value = node_input(node, i);
        if (value && value->constant && value->uses->next) {
            Attrs attrs = ATTRS(attr_tensor(b.ir, "value", value->constant));
            node_set_input(node, i, build_value(&b, OP_Constant, (Values){0}, attrs));
            changed = true;
        }
    }
    return changed && effect_on(attempt->target, node) == EFFECT_NONE;
}

static bool scale_before_product(Node *node, const Attempt *attempt) {
    int place = node->op == OP_Mul && node_input(node, 0)->constant;
    Value *x = node_input(node, place), *factor = node_input(node, !place);
    const Node *product = x->producer;
    double number;
    if (!is_for_opencv(attempt) || !product || product->op != OP_MatMul || product->fault ||
        !dtype_is_float(x->type.dtype) || !acts_as_number(factor, x, &number))
        return false;
    /* A factor above 1 could overflow where the product does not. */
    if (!(node->op == OP_Mul ? fabs(number) <= 1 : fabs(number) >= 1))
        return false;
    Builder b = builder_at(node);
    Value *left = node_input(product, 0);
    left = build_value(&b, node->op, VALUES(left, build_number_like(&b, x, number)), NO_ATTRS);
    return replace_node(node, BUILD(&b, MatMul, left, node_input(product, 1)));
}

static bool gather_from_matrix(Node *node, const Attempt *attempt) {
    if (!is_for_opencv(attempt) || unfit_for_formula(node, 2))
        return false;
    Value *data = node_input(node, 0), *indices = node_input(node, 1);
    int axis = axis_within(node_int(node, "axis", 0), data->type.rank);
    bool lifts_data = data->type.rank == 1;
    bool lifts_indices = indices->type.rank == 1 && !is_fixed_value(indices);
    if (axis < 0 || (!lifts_data && !lifts_indices))
        return false;
    Builder b = builder_at(node);
    data = lifts_data ? build_unsqueeze(&b, data, INTS(1)) : data;
    indices = lifts_indices ? build_unsqueeze(&b, indices, INTS(0)) : indices;
    Value *result = build_gather(&b, data, indices, axis);
    result = lifts_data ? build_squeeze(&b, result, INTS(indices->type.rank)) : result;
    return replace_node(node, lifts_indices ? build_squeeze(&b, result, INTS(axis)) : result);
}

/* The product is no longer next to what came before it, and so is no part of a pattern. */
static bool negate_factors(Node *node, const Attempt *attempt) {
    if (!is_for_opencv(attempt) || !dtype_is_float(node_input(node, 0)->type.dtype) ||
        is_fixed_value(node_input(node, 0)) || is_fixed_value(node_input(node, 1)))
        return false;
    Builder b = builder_at(node);
    for (int i = 0; i < node->input_count; i++)
        node_set_input(node, i, BUILD(&b, Neg, node_input(node, i)));
    return effect_on(attempt->target, node) == EFFECT_NONE;
}

static bool write_padding_value(Node *node, const Attempt *attempt) {
    Value *x = node_input(node, 0);
    if (node->input_count != 3 || node_input(node, 2) || !dtype_is_arithmetic(x->type.dtype))
        return false;
    Builder b = builder_at(node);
    node_set_input(node, 2, build_number_like(&b, x, 0));
    return effect_on(attempt->target, node) == EFFECT_NONE;
}

const Cure opencv_forms_cures[] = {
    {OP_Cast, "truncate-before-cast", truncate_before_cast, 0},
    {OP_Div, "subtract-remainder", subtract_remainder, 0},
    {OP_Where, "compute-constant", compute_mask, 0},
    {OP_Max, "compute-constant", compute_bound, 0},
    {OP_Min, "compute-constant", compute_bound, 0},
    {OP_Equal, "compute-constant", compute_bound, 0},
    {OP_Greater, "compute-constant", compute_bound, 0},
    {OP_Less, "compute-constant", compute_bound, 0},
    {OP_Concat, "copy-constant", copy_shared_constants, 0},
    {OP_MatMul, "copy-constant", copy_shared_constants, 0},
    {OP_Mul, "scale-before-product", scale_before_product, 0},
    {OP_Div, "scale-before-product", scale_before_product, 0},
    {OP_Gather, "change-rank", gather_from_matrix, 0},
    {OP_Mul, "negate-factors", negate_factors, 0},
    {OP_Pad, "write-defaults", write_padding_value, 0},
    {0},
};
