/* Computed sizes that an operator can do without, and scalars that can be vectors from the start.
 */
#include "ops/resize.h"
#include "passes/passes.h"

/* A size that the input has already can be asked for as 1. */
static bool constant_expand(Node *node) {
    DimList shape = value_list(node_input(node, 1));
    int64_t sizes[MAX_RANK];
    if (node_input(node, 1)->constant || !shape.items || shape.count > MAX_RANK)
        return false;
    for (int i = 0; i < shape.count; i++) {
        sizes[i] = 1;
        if (!dim_value(shape.items[i], &sizes[i]) &&
            !dim_equal(shape.items[i], in_dim(node, 0, i - shape.count)))
            return false;
    }
    Builder b = builder_at(node);
    node_set_input(node, 1, build_ints(&b, (Ints){sizes, shape.count}));
    return true;
}

/* The scale that takes `before` to `after` at every size, if it is a power of two or whole. */
static double exact_scale(Dim before, Dim after) {
    enum { LARGEST = 64 };
    for (int factor = 1; factor <= LARGEST; factor++) {
        if (after && dim_mul_int(before, factor) == after)
            return factor;
        if (before && !(factor & (factor - 1)) && dim_mul_int(after, factor) == before)
            return 1.0 / factor;
    }
    return 0;
}

static bool constant_scales(Node *node) {
    const Value *sizes = resize_sizes(node);
    int rank = in_rank(node, 0);
    if (!sizes || sizes->constant || rank < 0 || node_attr(node, "axes") ||
        type_is_static(&node->outputs[0]->type, NULL) ||
        !node_string_is(node, "keep_aspect_ratio_policy", "stretch", "stretch") ||
        node_string_is(node, "coordinate_transformation_mode", "", "tf_crop_and_resize"))
        return false;
    Builder b = builder_at(node);
    Tensor *scales = tensor_new(b.ir->space.scratch, DT_FLOAT, 1, (int64_t[]){rank});
    for (int i = 0; i < rank; i++) {
        double scale = exact_scale(in_dim(node, 0, i), node->outputs[0]->type.dims[i]);
        if (scale == 0)
            return false;
        tensor_set_double(scales, i, scale);
    }
    node_set_input(node, RESIZE_SCALES, build_constant(&b, scales));
    node_set_input_count(node, RESIZE_SIZES);
    return true;
}

/* Unsqueeze of scalar arithmetic moves up, until the Gather or Squeeze at its source absorbs it. */
static bool hoist_unsqueeze(Node *node) {
    const Value *scalar = node_input(node, 0);
    const Node *op = value_sole_user(scalar) ? scalar->producer : NULL;
    if (in_rank(node, 0) != 0 || !type_has_rank(&node->outputs[0]->type, 1) || !op || op->fault ||
        op->opset != node->opset || !node_broadcasts(op) || op->input_count > 2 || !scalar->known)
        return false;
    Builder b = builder_at(node);
    Value *inputs[] = {node_input(op, 0), node_input(op, 1)};
    int side = inputs[0]->constant && inputs[1];
    inputs[side] = build_unsqueeze(&b, inputs[side], INTS(0));
    return replace_node(node, build_value(&b, op->op, (Values){inputs, 2}, attrs_of(op)));
}

const Rewrite size_operand_rewrites[] = {
    {OP_Expand, "constant-shape", constant_expand},
    {OP_Resize, "constant-shape", constant_scales},
    {OP_Unsqueeze, "hoist-unsqueeze", hoist_unsqueeze},
    {OP_Reshape, "hoist-unsqueeze", hoist_unsqueeze},
    {0},
};
