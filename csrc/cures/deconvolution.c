/* The padding of ConvTranspose, and ConvTranspose as Conv. */
#include "cures/windows.h"

enum { WIDEST_STRIDE = 64 };

/* `before` and `reach` are what is cut off the full result, and `reach` is negative where zeros are
 * appended. The node loses the attributes that are merged into them. */
static bool read_crops(Node *node, Pool *pool) {
    if (!write_kernel_shape(node) || settle_windows(node, (Goal){.opset = 11}) ||
        pads_to_same(node))
        return false;
    Ints shape = node_ints(node, "output_shape"), extra = node_ints(node, "output_padding");
    if (shape.count)
        node_remove_attr(node, "pads");
    if (!read_windows(node, pool) || (shape.count && shape.count < pool->count))
        return false;
    for (int i = 0; i < pool->count; i++) {
        Window *window = &pool->axes[i];
        window->reach -= ints_at(extra, i, 0);
        if (!shape.count)
            continue;
        /* `output_shape` is left only where it asks for more than there is. */
        int64_t size = fixed_size(node_input(node, 0), i + 2);
        int64_t wanted = shape.items[shape.count - pool->count + i];
        if (size < 1 || size > INT32_MAX || wanted < 1 || wanted > INT32_MAX)
            return false;
        window->reach = (size - 1) * window->stride + window->extent - wanted;
        if (window->reach + ints_at(extra, i, 0) > 0)
            return false;
    }
    node_remove_attr(node, "output_shape");
    node_remove_attr(node, "output_padding");
    return true;
}

static bool spell_out(Node *node, const Attempt *attempt) {
    Effect effect = effect_on(attempt->target, node);
    Pool pool;
    if (!read_crops(node, &pool))
        return false;
    int64_t extra[MAX_RANK];
    bool has_extra = false;
    for (int i = 0; i < pool.count; i++) {
        Window *window = &pool.axes[i];
        /* Variant 0 evens out the padding, and variant 1 avoids output_padding. */
        int64_t reach = max_int(window->reach, attempt->variant ? 0 : window->before);
        extra[i] = reach - window->reach;
        if (extra[i] >= window->stride)
            return false;
        window->reach = reach;
        has_extra |= extra[i] > 0;
    }
    write_windows(node, &pool);
    if (has_extra)
        node_set_attr(node, attr_ints(node_ir(node), "output_padding", (Ints){extra, pool.count}));
    return effect_on(attempt->target, node) < effect;
}

/* Cuts off what is positive among the amounts, and appends zeros for what is negative. */
static Value *crop_axis(Builder *b, Value *x, int axis, int64_t front, int64_t back) {
    if (front < 0 || back < 0)
        x = pad_axis(b, x, axis, count_of(b, max_int(-front, 0)), count_of(b, max_int(-back, 0)),
                     0);
    if (front > 0 || back > 0)
        x = build_span(b, x, axis, max_int(front, 0), back > 0 ? -back : INT64_MAX);
    return x;
}

static bool crop_outside(Node *node, const Attempt *attempt) {
    (void)attempt;
    Pool pool;
    if (!read_crops(node, &pool) || !is_padded(&pool))
        return false;
    Builder b = dialect_at(node);
    Pool full = pool;
    bool appends = false;
    for (int i = 0; i < pool.count; i++) {
        appends |= pool.axes[i].reach < 0;
        full.axes[i].before = full.axes[i].reach = 0;
    }
    Value *bias = node_input(node, 2);
    Values inputs = VALUES(node_input(node, 0), node_input(node, 1), appends ? NULL : bias);
    Value *y = build_windowed(&b, node, inputs, &full);
    for (int i = 0; i < pool.count; i++)
        y = crop_axis(&b, y, i + 2, pool.axes[i].before, pool.axes[i].reach);
    return replace_node(node, add_channel_bias(&b, y, appends ? bias : NULL, pool.count + 2));
}

/* Mirrors the kernels, and swaps input and output channels within each group. */
static Value *mirrored_kernels(Builder *b, Value *weight, int64_t group_count, int rank) {
    Value *groups = count_of(b, group_count), *sizes[MAX_RANK];
    Value *inputs = count_quotient(b, build_size(b, weight, 0), groups);
    Value *outputs = build_size(b, weight, 1);
    Value *y =
        regroup(b, weight, 0, VALUES(groups, inputs, outputs, count_along(b, weight, 2, rank)));
    y = build_slice(b, move_axis(b, y, 1, 2), INTS(-1), INTS(INT64_MIN), INTS(3), INTS(-1));
    sizes[0] = count_product(b, groups, outputs);
    for (int axis = 1; axis < rank; axis++)
        sizes[axis] = axis == 1 ? inputs : build_size(b, weight, axis);
    return regroup(b, y, 0, (Values){sizes, rank});
}

bool transpose_to_convolution(Node *node, const Attempt *attempt) {
    (void)attempt;
    Pool pool;
    int64_t groups = node_int(node, "group", 1);
    if (!read_crops(node, &pool) || groups < 1)
        return false;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Pool crops = pool;
    for (int i = 0; i < pool.count; i++) {
        Window *window = &pool.axes[i];
        if (window->stride > WIDEST_STRIDE)
            return false;
        x = spread_axis(&b, x, i + 2, window->stride);
        window->stride = 1;
        window->before = max_int(window->extent - 1 - window->before, 0);
        window->reach = max_int(window->extent - 1 - window->reach, 0);
        crops.axes[i].before -= window->extent - 1 - window->before;
        crops.axes[i].reach -= window->extent - 1 - window->reach;
    }
    Value *weight = mirrored_kernels(&b, node_input(node, 1), groups, pool.count + 2);
    write_windows(node, &pool);
    Value *y = BUILD_WITH(&b, Conv, attrs_of(node), x, weight, node_input(node, 2));
    for (int i = 0; i < pool.count; i++)
        y = crop_axis(&b, y, i + 2, crops.axes[i].before, crops.axes[i].reach);
    return replace_node(node, y);
}

const Cure deconvolution_cures[] = {
    {OP_ConvTranspose, "spell-out-window", spell_out, 2},
    {OP_ConvTranspose, "conv-transpose-pads-to-slice", crop_outside, 0},
    {0},
};
