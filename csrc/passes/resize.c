/* Gives a Resize whose output size is fixed an operand that says so, because converters that
 * cannot follow shape arithmetic lose every shape after it. */
#include "ops/resize.h"

#include "passes/passes.h"

static int axis_of(const Node *node, int position) {
    int64_t axis = ints_at(node_ints(node, "axes"), position, position);
    return (int)(axis < 0 ? axis + in_rank(node, 0) : axis);
}

/* With sizes, a runtime takes the scale to be their ratio, which rounding down may have changed. */
static bool sizes_mean_the_same(const Node *node, const Tensor *scales, const int64_t *after) {
    const char *mode = node_string(node, "coordinate_transformation_mode", "");
    bool ignores_scale = same_string(mode, "align_corners") && !node_int(node, "antialias", 0);
    if (node->opset < 11 || same_string(mode, "tf_crop_and_resize") ||
        !node_string_is(node, "keep_aspect_ratio_policy", "stretch", "stretch"))
        return false;
    for (int i = 0; i < scales->count; i++) {
        int axis = axis_of(node, i);
        int64_t before;
        if (!dim_value(in_dim(node, 0, axis), &before) || !before || !after[axis])
            return false;
        if (!ignores_scale && (double)before * tensor_double(scales, i) != (double)after[axis])
            return false;
    }
    return true;
}

typedef enum Pin { PIN_NOTHING, PIN_OPERAND, PIN_SIZES_FOR_SCALES } Pin;

static Pin choose_pin(const Node *node, int64_t *after) {
    const Value *sizes = resize_sizes(node), *operand = sizes ? sizes : resize_scales(node);
    const Tensor *numbers = value_tensor(operand);
    if (node->fault || !numbers || in_rank(node, 0) < 0)
        return PIN_NOTHING;
    if (!sizes && type_is_static(&node->outputs[0]->type, after) &&
        sizes_mean_the_same(node, numbers, after))
        return PIN_SIZES_FOR_SCALES;
    return operand->constant ? PIN_NOTHING : PIN_OPERAND;
}

bool resize_can_be_pinned(const Node *node) {
    int64_t after[MAX_RANK];
    return choose_pin(node, after) != PIN_NOTHING;
}

static bool pin_resize(Node *node) {
    int64_t after[MAX_RANK], sizes[MAX_RANK];
    Builder b = builder_at(node);
    Pin pin = choose_pin(node, after);
    if (pin == PIN_OPERAND) {
        int index = resize_sizes(node) ? RESIZE_SIZES : node->opset < 11 ? 1 : RESIZE_SCALES;
        node_set_input(node, index, build_constant(&b, value_tensor(node_input(node, index))));
    } else if (pin == PIN_SIZES_FOR_SCALES) {
        int count = (int)type_count(&resize_scales(node)->type);
        for (int i = 0; i < count; i++)
            sizes[i] = after[axis_of(node, i)];
        const Tensor *empty = tensor_new(b.ir->space.scratch, DT_FLOAT, 1, (int64_t[]){0});
        node_set_input(node, RESIZE_SCALES, node->opset < 13 ? build_constant(&b, empty) : NULL);
        node_set_input(node, RESIZE_SIZES, build_ints(&b, (Ints){sizes, count}));
    }
    return pin != PIN_NOTHING;
}

const Rewrite resize_rewrites[] = {
    {OP_Resize, "pin-resize", pin_resize},
    {0},
};
