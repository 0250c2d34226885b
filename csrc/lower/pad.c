/* Pad's newer options, and CenterCropPad. */
#include <math.h>

#include "lower/coordinates.h"

/* Neither amount is negative or larger than the axis. */
static Value *wrap_once(Builder *b, Value *x, int axis, int64_t before, int64_t after) {
    Value *parts[3];
    int count = 0;
    if (before)
        parts[count++] = build_span(b, x, axis, -before, INT64_MAX);
    parts[count++] = x;
    if (after)
        parts[count++] = build_span(b, x, axis, 0, after);
    return build_concat(b, (Values){parts, count}, axis);
}

/* A negative amount crops, and what is left wraps. */
static Value *wrap_freely(Builder *b, Value *x, int axis, Value *before, Value *after) {
    Value *size = build_scalar_size(b, x, axis);
    Value *first = positive_part(b, BUILD(b, Neg, before));
    Value *end = BUILD(b, Sub, size, positive_part(b, BUILD(b, Neg, after)));
    Value *count = BUILD(b, Add, size, BUILD(b, Add, before, after));
    Value *unwrapped = positions(b, count, DT_INT64);
    unwrapped = BUILD(b, Sub, unwrapped, positive_part(b, before));
    Value *wrapped = BUILD(b, Mod, unwrapped, BUILD(b, Sub, end, first));
    return build_gather(b, x, BUILD(b, Add, wrapped, first), axis);
}

static const char *pad_all_axes(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Ints axes = value_ints(node_input(node, 3));
    int rank = in_rank(node, 0);
    if (!node_input(node, 3))
        return NULL;
    if (node->fault)
        return node->fault_message;
    if (!axes.items || rank < 0)
        return "before opset 18, 'axes' must be constant and the rank known";
    Value *zeros = repeated(&b, DT_INT64, 2 * rank, 0);
    Value *pads = list_for_all_axes(&b, node_input(node, 1), axes, rank, 2, zeros);
    if (!pads)
        return "an axis is out of range";
    node_set_input(node, 1, pads);
    node_set_input(node, 3, NULL);
    return NULL;
}

static const char *pad_without_wrap(Node *node, Goal goal) {
    if (!node_string_is(node, "mode", "", "wrap"))
        return NULL;
    const char *problem = unfit_for_formula(node, 1);
    if (!problem)
        problem = pad_all_axes(node, goal);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *pads = node_input(node, 1);
    Dim befores[MAX_RANK], afters[MAX_RANK];
    if (!pad_amounts(node, befores, afters))
        return "its pads do not suit the input";
    for (int axis = 0, rank = in_rank(node, 0); axis < rank; axis++) {
        int64_t before, after;
        bool is_known = dim_value(befores[axis], &before) && dim_value(afters[axis], &after);
        if (is_known && !before && !after)
            continue;
        if (is_known && before >= 0 && after >= 0 &&
            dim_at_least(in_dim(node, 0, axis), max_int(before, after))) {
            x = wrap_once(&b, x, axis, before, after);
        } else {
            Value *leading = element_at(&b, pads, axis);
            x = wrap_freely(&b, x, axis, leading, element_at(&b, pads, rank + axis));
        }
    }
    return replace_outputs(node, VALUES(x));
}

static const char *pad_with_attributes(Node *node, Goal goal) {
    (void)goal;
    double fill = 0;
    if (node_input(node, 2) && node_string_is(node, "mode", "constant", "constant")) {
        if (!value_scalar(node_input(node, 2), &fill))
            return "before opset 11, 'constant_value' must be constant";
        if (!isnan(fill) && (double)(float)fill != fill)
            return "before opset 11, 'constant_value' must be a float32 number";
        node_set_attr(node, attr_float(node_ir(node), "value", fill));
    }
    node_set_input(node, 2, NULL);
    return input_to_attribute(node, 1, "pads");
}

static const char *pad_with_inputs(Node *node, Goal goal) {
    (void)goal;
    Builder b = builder_at(node);
    double fill = node_float(node, "value", 0);
    if (fill != 0 || signbit(fill)) {
        if (!dtype_is_float(in_type(node, 0)->dtype))
            return "the element type of its input must be known";
        node_set_input(node, 2, build_number_like(&b, node_input(node, 0), fill));
    }
    node_remove_attr(node, "value");
    return attribute_to_input(node, "pads", 1);
}

static const char *decompose_center_crop_pad(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 1);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *wanted = build_cast(&b, node_input(node, 1), DT_INT64);
    Ints listed = node_ints(node, "axes");
    int rank = in_rank(node, 0), count = listed.count ? listed.count : rank;
    int64_t *along = NEW_ARRAY(b.ir->space.scratch, int64_t, count);
    for (int i = 0; i < count; i++)
        if ((along[i] = resolve_axis(node, ints_at(listed, i, i), rank)) < 0)
            return node->fault_message;
    Value *axes = build_ints(&b, (Ints){along, count}), *two = build_int(&b, 2);
    Value *excess = BUILD(&b, Sub, build_gather(&b, BUILD(&b, Shape, x), axes, 0), wanted);
    Value *starts = BUILD(&b, Div, positive_part(&b, excess), two);
    x = BUILD(&b, Slice, x, starts, BUILD(&b, Add, starts, wanted), axes);
    Value *lack = positive_part(&b, BUILD(&b, Neg, excess)), *before = BUILD(&b, Div, lack, two);
    Value *pads = build_concat(&b, VALUES(before, BUILD(&b, Sub, lack, before)), 0);
    return replace_outputs(node, VALUES(BUILD(&b, Pad, x, pads, NULL, axes)));
}

const Lowering pad_lowerings[] = {
    {OP_Pad, 19, pad_without_wrap, NULL, 0, "`wrap` needs a known rank"},
    {OP_Pad, 18, pad_all_axes, NULL, 0, "`axes` must be constant"},
    {OP_Pad, 11, pad_with_attributes, pad_with_inputs, 0,
     "`pads` and `constant_value` must be constant"},
    {OP_CenterCropPad, 18, decompose_center_crop_pad, NULL, 9,
     "below opset 11, the sizes must be static"},
    {0},
};
