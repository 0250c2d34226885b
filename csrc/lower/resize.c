/* Resize and Upsample across their versions. What an older one cannot say is decomposed. */
#include <math.h>

#include "lower/resample.h"

static const char TRANSFORM[] = "coordinate_transformation_mode";

static void set_word(Node *node, const char *attribute, const char *word) {
    node_set_attr(node, attr_string(node_ir(node), attribute, word));
}

static Value *empty_list(Builder *b) {
    return repeated(b, DT_FLOAT, 0, 0);
}

double exact_scale(const Node *node, int axis) {
    int index = resize_list_index(node, axis);
    Dim before = in_dim(node, 0, axis);
    int64_t from, to;
    if (index < 0)
        return 1;
    const Tensor *scales = value_tensor(resize_scales(node));
    if (scales && index < scales->count) {
        double scale = tensor_double(scales, index);
        double after = dim_value(before, &from) ? scale * (double)from : scale;
        return after == floor(after) ? scale : 0;
    }
    DimList sizes = value_list(resize_sizes(node));
    if (index >= sizes.count || resize_keeps_aspect_ratio(node))
        return 0;
    Dim after = sizes.items[index];
    if (dim_equal(before, after))
        return 1;
    if (dim_value(before, &from) && dim_value(after, &to) && from > 0) {
        double scale = (double)(float)((double)to / (double)from);
        return scale * (double)from == (double)to ? scale : 0;
    }
    bool is_multiple =
        dim_value(dim_div(after, before), &to) && dim_equal(dim_mul_int(before, to), after);
    return is_multiple ? (double)to : 0;
}

/* It differs from half_pixel only by what rounding cuts off the output. */
static const char *resize_without_symmetry(Node *node, Goal goal) {
    (void)goal;
    if (!resize_transform_is(node, "half_pixel_symmetric"))
        return NULL;
    if (!resize_sizes(node) || resize_keeps_aspect_ratio(node)) {
        if (unfit_for_formula(node, 1))
            return unfit_for_formula(node, 1);
        for (int axis = 0; axis < in_rank(node, 0); axis++)
            if (exact_scale(node, axis) == 0)
                return decompose_resize(node);
    }
    set_word(node, TRANSFORM, "half_pixel");
    return NULL;
}

static bool scales_lie_in(const Value *operand, double lowest, double highest) {
    const Tensor *scales = value_tensor(operand);
    for (int64_t i = 0; scales && i < scales->count; i++)
        if (!(tensor_double(scales, i) >= lowest && tensor_double(scales, i) <= highest))
            return false;
    return scales != NULL;
}

static bool never_shrinks(const Node *node) {
    if (!resize_sizes(node))
        return scales_lie_in(resize_scales(node), 1, HUGE_VAL);
    DimList sizes = value_list(resize_sizes(node));
    for (int axis = 0; axis < in_rank(node, 0); axis++) {
        int index = resize_list_index(node, axis);
        if (index >= sizes.count ||
            (index >= 0 && !dim_le(in_dim(node, 0, axis), sizes.items[index])))
            return false;
    }
    return in_rank(node, 0) >= 0;
}

/* Pixels are placed by the common scale, which the rounded sizes may no longer have. */
static bool sizes_suffice(const Node *node, const Stretch *stretches, const int *axes, int count) {
    if (resize_transform_is(node, "align_corners") ||
        resize_transform_is(node, "tf_crop_and_resize"))
        return true;
    for (int i = 0; i < count; i++) {
        double scale, after;
        int64_t before;
        if (!value_scalar(stretches[i].scale, &scale) || !value_scalar(stretches[i].size, &after) ||
            !dim_value(in_dim(node, 0, axes[i]), &before) || before <= 0 ||
            (float)after / (float)before != (float)scale)
            return false;
    }
    return true;
}

static const char *resolve_aspect_ratio(Node *node) {
    if (unfit_for_formula(node, 1))
        return unfit_for_formula(node, 1);
    Builder b = dialect_at(node);
    Stretch stretches[MAX_RANK];
    Value *sizes[MAX_RANK];
    int axes[MAX_RANK], count = 0;
    int64_t listed[MAX_RANK];
    for (int axis = 0; axis < in_rank(node, 0); axis++) {
        if (resize_list_index(node, axis) < 0)
            continue;
        listed[count] = axes[count] = axis;
        stretches[count++] = build_stretch(&b, node, axis);
    }
    if (!count || !sizes_suffice(node, stretches, axes, count))
        return decompose_resize(node);
    for (int i = 0; i < count; i++)
        sizes[i] = with_trailing_axes(&b, stretches[i].size, 0, 1);
    Value *all = build_concat(&b, (Values){sizes, count}, 0);
    node_set_input(node, RESIZE_SIZES, as_constant_if_known(&b, all));
    node_set_attr(node, attr_ints(b.ir, "axes", (Ints){listed, count}));
    return NULL;
}

static const char *resize_all_axes(Node *node) {
    if (unfit_for_formula(node, 1))
        return unfit_for_formula(node, 1);
    Builder b = dialect_at(node);
    Ints axes = node_ints(node, "axes");
    int rank = in_rank(node, 0), index = resize_sizes(node) ? RESIZE_SIZES : RESIZE_SCALES;
    Value *list = resize_sizes(node) ? resize_sizes(node) : resize_scales(node);
    Value *roi = node_input(node, RESIZE_ROI), *whole = NULL;
    if (!list)
        return "it has neither scales nor sizes";
    Value *kept = resize_sizes(node) ? BUILD(&b, Shape, node_input(node, 0))
                                     : repeated(&b, DT_FLOAT, rank, 1);
    if (!(list = list_for_all_axes(&b, list, axes, rank, 1, kept)))
        return "an axis is out of range";
    node_set_input(node, index, list);
    if (roi && resize_transform_is(node, "tf_crop_and_resize")) {
        if (!dtype_is_float(roi->type.dtype))
            return "the element type of 'roi' must be known";
        Value *starts = repeated(&b, roi->type.dtype, rank, 0);
        whole = build_concat(&b, VALUES(starts, repeated(&b, roi->type.dtype, rank, 1)), 0);
    }
    node_set_input(node, RESIZE_ROI,
                   whole ? list_for_all_axes(&b, roi, axes, rank, 2, whole) : NULL);
    return NULL;
}

static const char *resize_without_options(Node *node, Goal goal) {
    (void)goal;
    if (node_int(node, "antialias", 0) && !resize_mode_is(node, "nearest")) {
        /* Some runtimes filter integers in fixed point. */
        if (!never_shrinks(node) || !dtype_is_float(in_type(node, 0)->dtype))
            return decompose_resize(node);
        if (resize_mode_is(node, "linear")) /* with two taps it is the same as clamping */
            node_remove_attr(node, "exclude_outside");
    }
    node_remove_attr(node, "antialias");
    const char *problem = resize_keeps_aspect_ratio(node) ? resolve_aspect_ratio(node) : NULL;
    if (problem || !node->graph)
        return problem;
    node_remove_attr(node, "keep_aspect_ratio_policy");
    problem = node_ints(node, "axes").count ? resize_all_axes(node) : NULL;
    node_remove_attr(node, "axes");
    return problem;
}

static const char *resize_with_empty_inputs(Node *node, Goal goal) {
    (void)goal;
    Builder b = builder_at(node);
    if (!resize_sizes(node))
        node_set_input(node, RESIZE_SIZES, NULL);
    for (int index = RESIZE_ROI; index <= RESIZE_SCALES; index++)
        if (!node_input(node, index))
            node_set_input(node, index, empty_list(&b));
    return NULL;
}

static const char *resize_with_omitted_inputs(Node *node, Goal goal) {
    (void)goal;
    if (resize_transform_is(node, "tf_half_pixel_for_nn")) {
        if (!resize_mode_is(node, "nearest") || !node_string_is(node, "nearest_mode", "", "floor"))
            return decompose_resize(node);
        set_word(node, TRANSFORM, "half_pixel");
        set_word(node, "nearest_mode", "round_prefer_ceil");
    }
    node_set_input(node, resize_sizes(node) ? RESIZE_SCALES : RESIZE_SIZES, NULL);
    if (!resize_transform_is(node, "tf_crop_and_resize"))
        node_set_input(node, RESIZE_ROI, NULL);
    return NULL;
}

/* The node's scales, or those that its sizes amount to, or NULL. */
static Value *scales_for(Builder *b, const Node *node) {
    if (!resize_sizes(node) || unfit_for_formula(node, 1))
        return resize_scales(node);
    Tensor *scales = tensor_new(b->ir->space.scratch, DT_FLOAT, 1, (int64_t[]){in_rank(node, 0)});
    for (int axis = 0; axis < scales->count; axis++) {
        if (exact_scale(node, axis) <= 0)
            return NULL;
        tensor_set_double(scales, axis, exact_scale(node, axis));
    }
    return build_constant(b, scales);
}

static bool has_whole_scales(const Value *operand) {
    const Tensor *scales = value_tensor(operand);
    for (int64_t i = 0; scales && i < scales->count; i++)
        if (tensor_double(scales, i) != floor(tensor_double(scales, i)))
            return false;
    return scales != NULL;
}

/* Opset 10 is asymmetric, and rounds down where it enlarges. */
static bool is_like_opset_10(const Node *node, const Value *scales) {
    if (!resize_mode_is(node, "nearest"))
        return resize_mode_is(node, "linear") && resize_transform_is(node, "asymmetric");
    const char *rounding = node_string(node, "nearest_mode", "round_prefer_floor");
    if (!scales_lie_in(scales, 1, HUGE_VAL))
        return false;
    if (resize_transform_is(node, "asymmetric"))
        return same_string(rounding, "floor");
    bool is_centered =
        resize_transform_is(node, "half_pixel") || resize_transform_is(node, "pytorch_half_pixel");
    return is_centered && after_prefix(rounding, "round_prefer_") && has_whole_scales(scales);
}

static const char *resize_to_opset_10(Node *node, Goal goal) {
    Builder b = {node_ir(node), node, 10};
    Value *scales = scales_for(&b, node);
    if (!scales || !is_like_opset_10(node, scales) ||
        (goal.opset < 10 && !scales_lie_in(scales, 1, HUGE_VAL)))
        return decompose_resize(node);
    Attrs mode = ATTRS(node_attr(node, "mode"));
    return replace_outputs(node, VALUES(BUILD_WITH(&b, Resize, mode, node_input(node, 0), scales)));
}

static Value *resize_asymmetrically(Node *node, Value *x, Value *scales, const char *rounding) {
    Builder b = {node_ir(node), node, 11};
    Attrs attrs = ATTRS(node_attr(node, "mode"), attr_string(b.ir, TRANSFORM, "asymmetric"),
                        attr_string(b.ir, "nearest_mode", rounding));
    return BUILD_WITH(&b, Resize, attrs, x, empty_list(&b), scales);
}

/* Opset 10 rounds up along the axes that shrink, and down along the others. */
static const char *resize_from_opset_10(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *scales = node_input(node, 1);
    const char *rounding = "floor";
    if (resize_mode_is(node, "nearest") && !scales_lie_in(scales, 1, HUGE_VAL)) {
        if (scales_lie_in(scales, 0, 1)) {
            rounding = "ceil";
        } else {
            Value *one = build_scalar(&b, DT_FLOAT, 1);
            x = resize_asymmetrically(node, x, BUILD(&b, Min, scales, one), "ceil");
            scales = BUILD(&b, Max, scales, one);
        }
    }
    return replace_outputs(node, VALUES(resize_asymmetrically(node, x, scales, rounding)));
}

static const char *resize_to_upsample(Node *node, Goal goal) {
    if (!scales_lie_in(node_input(node, 1), 1, HUGE_VAL))
        return resize_from_opset_10(node, goal); /* whence it is decomposed */
    Builder b = {node_ir(node), node, 9};
    Value *x = node_input(node, 0), *scales = node_input(node, 1);
    return replace_outputs(node, VALUES(BUILD_WITH(&b, Upsample, attrs_of(node), x, scales)));
}

static const char *upsample_to_resize(Node *node, Goal goal) {
    Builder b = {node_ir(node), node, 10};
    Value *x = node_input(node, 0), *scales = node_input(node, 1);
    Value *resized = goal.opset == 10 ? BUILD_WITH(&b, Resize, attrs_of(node), x, scales)
                                      : resize_asymmetrically(node, x, scales, "floor");
    return replace_outputs(node, VALUES(resized));
}

static const char *scales_to_attribute(Node *node, Goal goal) {
    (void)goal;
    Ir *ir = node_ir(node);
    const Tensor *scales = value_tensor(node_input(node, 1));
    if (!scales || scales->dtype != DT_FLOAT)
        return "before opset 9, 'scales' must be constant";
    Pb__Attribute *list = NEW(ir->arena, Pb__Attribute);
    *list = *attr_ints(ir, "scales", (Ints){0});
    list->type = ATTR_FLOATS;
    list->n_floats = (size_t)scales->count;
    list->floats = COPY_ARRAY(ir->arena, float, scales->data, scales->count);
    node_set_attr(node, list);
    node_set_input(node, 1, NULL);
    node_set_input_count(node, 1);
    return NULL;
}

static const char *scales_to_input(Node *node, Goal goal) {
    (void)goal;
    Builder b = builder_at(node);
    Attr list = node_attr(node, "scales");
    Tensor *scales =
        tensor_new(b.ir->space.scratch, DT_FLOAT, 1, (int64_t[]){(int64_t)list->n_floats});
    for (int64_t i = 0; i < scales->count; i++)
        tensor_set_double(scales, i, (double)list->floats[i]);
    node_set_input(node, 1, build_constant(&b, scales));
    node_remove_attr(node, "scales");
    return NULL;
}

const Lowering resize_lowerings[] = {
    {OP_Resize, 19, resize_without_symmetry, NULL, 0,
     "`half_pixel_symmetric` with fractional sizes interpolates only floats"},
    {OP_Resize, 18, resize_without_options, NULL, 0,
     "`antialias` and `keep_aspect_ratio_policy` interpolate only floats; no `antialias` with "
     "`tf_crop_and_resize`"},
    {OP_Resize, 13, resize_with_empty_inputs, resize_with_omitted_inputs, 0, NULL},
    {OP_Resize, 11, resize_to_opset_10, resize_from_opset_10, 0, "no `tf_crop_and_resize`"},
    {OP_Resize, 10, resize_to_upsample, NULL, 7, NULL},
    {OP_Upsample, 10, NULL, upsample_to_resize, 0, NULL},
    {OP_Upsample, 9, scales_to_attribute, scales_to_input, 0, "`scales` must be constant"},
    {0},
};
