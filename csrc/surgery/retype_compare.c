/* Comparisons of twins. */
#include <math.h>

#include "surgery/retype_internal.h"

/* For integers x: x < 0.5 is x < 1, x == 0.5 is never true, and an int8 is always below 1000. */
typedef struct Threshold {
    Tensor *bound;
    Tensor *possible, *certain; /* where the comparison can be true, and where it must be */
} Threshold;

static Threshold integer_threshold(Arena *arena, Op op, bool x_is_left, const Tensor *constant,
                                   int dtype) {
    bool is_strict = op == OP_Less || op == OP_Greater;
    bool x_is_below = (op == OP_Less || op == OP_LessOrEqual) == x_is_left;
    Threshold result = {tensor_new(arena, dtype, constant->rank, constant->dims),
                        tensor_new(arena, DT_BOOL, constant->rank, constant->dims),
                        tensor_new(arena, DT_BOOL, constant->rank, constant->dims)};
    for (int64_t i = 0; i < constant->count; i++) {
        double number = tensor_double(constant, i);
        double whole = is_strict == x_is_below ? ceil(number) : floor(number);
        bool is_ordered = op != OP_Equal && !isnan(number);
        bool has_bound = convert_element(result.bound, constant, i);
        if (!has_bound) {
            has_bound = is_ordered && dtype_spans(dtype, (Span){whole, whole, true});
            tensor_set_double(result.bound, i, has_bound ? whole : 0);
        }
        bool is_certain = !has_bound && is_ordered && (whole > 0) == x_is_below;
        tensor_set_int(result.possible, i, has_bound || is_certain);
        tensor_set_int(result.certain, i, is_certain);
    }
    return result;
}

static bool has_element(const Tensor *mask, bool wanted) {
    for (int64_t i = 0; mask && i < mask->count; i++)
        if (tensor_int(mask, i) == wanted)
            return true;
    return false;
}

void carry_comparison(Retyper *r, Node *node) {
    Operands operands = operands_of(r, node, ROLE_COMPARES);
    int dtype = operands.twin_dtype;
    Threshold threshold = {0};
    /* A bound passes through an int64, so a uint64 takes the general way. */
    for (int i = 0; dtype_is_integer(dtype) && dtype != DT_UINT64 && i < operands.count; i++) {
        Exact *operand = &operands.items[i];
        if (!operand->constant)
            continue;
        threshold =
            integer_threshold(r->ir->space.scratch, node->op, i == 1, operand->constant, dtype);
        operand->constant = threshold.bound;
        operand->span = span_of_tensor(threshold.bound);
    }
    Node *twin = build_in_common_dtype(r, node, &operands);
    if (!twin)
        return;
    Builder b = builder_at(node);
    Value *result = twin->outputs[0];
    if (has_element(threshold.possible, false))
        result = BUILD(&b, And, result, build_constant(&b, threshold.possible));
    if (has_element(threshold.certain, true))
        result = BUILD(&b, Or, result, build_constant(&b, threshold.certain));
    for (int i = 0; i < node->input_count; i++)
        change_operand(r, node, i, NULL);
    replace_node(node, result);
}
