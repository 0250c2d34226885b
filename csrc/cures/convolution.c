/* Conv, and what ConvTranspose has in common with it. */
#include "cures/windows.h"

enum { MOST_GROUPS = 256, MOST_TAPS = 256, LONGEST_BIAS = 1 << 20, WIDEST_KERNEL = 1 << 12 };

static bool replace_by_conv(Builder *b, Node *node, Value *x, Value *weight, const Pool *pool) {
    return replace_node(node,
                        build_windowed(b, node, VALUES(x, weight, node_input(node, 2)), pool));
}

/* Variant 0 leaves in the Conv as much as both sides have. */
static bool pad_outside(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Pool pool;
    if (!read_windows(node, &pool))
        return false;
    Value *padded = pad_beforehand(&b, x, &pool, !attempt->variant, build_number_like(&b, x, 0));
    return padded != x && replace_by_conv(&b, node, padded, node_input(node, 1), &pool);
}

static bool add_bias_afterwards(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (in_rank(node, 2) != 1 || in_rank(node, 0) < 0)
        return false;
    Builder b = dialect_at(node), own = builder_at(node);
    Values inputs = VALUES(node_input(node, 0), node_input(node, 1));
    Value *y = build_value(&own, node->op, inputs, attrs_of(node));
    return effect_on(attempt->target, y->producer) < effect_on(attempt->target, node) &&
           replace_node(node, add_channel_bias(&b, y, node_input(node, 2), in_rank(node, 0)));
}

static bool write_zero_bias(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Effect effect = effect_on(attempt->target, node);
    int64_t channels = fixed_size(node->outputs[0], 1);
    if (node_input(node, 2) || unfit_for_formula(node, 0) || channels < 1 ||
        channels > LONGEST_BIAS)
        return false;
    node_set_input(node, 2, repeated(&b, in_type(node, 0)->dtype, (int)channels, 0));
    return effect_on(attempt->target, node) < effect;
}

static bool split_groups(Node *node, const Attempt *attempt) {
    (void)attempt;
    Value *x = node_input(node, 0), *weight = node_input(node, 1), *parts[MOST_GROUPS];
    int64_t groups = node_int(node, "group", 1), filters = fixed_size(weight, 0);
    int64_t inputs = fixed_size(x, 1), outputs = fixed_size(node->outputs[0], 1);
    if (groups < 2 || groups > MOST_GROUPS || min_int(min_int(inputs, outputs), filters) < 1 ||
        inputs % groups || outputs % groups)
        return false;
    Builder b = dialect_at(node), own = builder_at(node);
    node_remove_attr(node, "group");
    Value *kernels[MOST_GROUPS], *biases[MOST_GROUPS];
    split_evenly(&b, x, 1, (int)groups, inputs / groups, parts);
    split_evenly(&b, weight, 0, (int)groups, filters / groups, kernels);
    split_evenly(&b, node_input(node, 2), 0, (int)groups, outputs / groups, biases);
    for (int i = 0; i < groups; i++)
        parts[i] =
            build_value(&own, node->op, VALUES(parts[i], kernels[i], biases[i]), attrs_of(node));
    return replace_node(node, build_concat(&b, (Values){parts, (int)groups}, 1));
}

/* One 2-D convolution for each layer of the kernel, with the depth in the batch. */
static bool sum_layers(Node *node, const Attempt *attempt) {
    (void)attempt;
    Pool pool;
    if (!read_windows(node, &pool) || pool.count != 3 || pool.axes[0].kernel > MOST_TAPS)
        return false;
    Builder builder = dialect_at(node), *b = &builder;
    Window depth = pool.axes[0];
    Pool planar = {.axes = {pool.axes[1], pool.axes[2]}, .count = 2};
    Value *x = node_input(node, 0), *sum = NULL, *layers = NULL, *kernels[MOST_TAPS];
    split_evenly(b, node_input(node, 1), 2, (int)depth.kernel, 1, kernels);
    if (depth.before || depth.reach)
        x = pad_axis(b, x, 2, count_of(b, depth.before), count_of(b, depth.reach), 0);
    x = move_axis(b, x, 2, 1);
    for (int64_t i = 0; i < depth.kernel; i++) {
        layers = build_tap(b, x, 1, &depth, i);
        Value *images = regroup(b, layers, 0,
                                VALUES(count_along(b, layers, 0, 2), build_size(b, x, 2),
                                       build_size(b, x, 3), build_size(b, x, 4)));
        Value *weight = build_squeeze(b, kernels[i], INTS(2));
        Value *term = build_windowed(
            b, node, VALUES(images, weight, i ? NULL : node_input(node, 2)), &planar);
        sum = sum ? BUILD(b, Add, sum, term) : term;
    }
    if (!sum)
        return false;
    Value *y = regroup(b, sum, 0,
                       VALUES(build_size(b, x, 0), build_size(b, layers, 1), build_size(b, sum, 1),
                              build_size(b, sum, 2), build_size(b, sum, 3)));
    return replace_node(node, move_axis(b, y, 1, 2));
}

/* SpaceToDepth, in operators that fold. */
static Value *pack_kernels(Builder *b, Value *weight, int64_t block) {
    int64_t filters = fixed_size(weight, 0), rows = fixed_size(weight, 2) / block;
    int64_t columns = fixed_size(weight, 3) / block;
    Value *blocks = build_reshape(b, weight, INTS(filters, -1, rows, block, columns, block));
    blocks = build_transpose(b, blocks, INTS(0, 3, 5, 1, 2, 4));
    return build_reshape(b, blocks, INTS(filters, -1, rows, columns));
}

/* As for the patches of a vision transformer. */
static bool pack_strides(Node *node, const Attempt *attempt) {
    (void)attempt;
    Pool pool;
    if (!read_windows(node, &pool) || pool.count != 2 || pool.is_dilated ||
        node_int(node, "group", 1) != 1 || fixed_size(node_input(node, 1), 0) < 1)
        return false;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    x = pad_beforehand(&b, x, &pool, false, build_number_like(&b, x, 0));
    int64_t block = 0;
    for (int i = 0; i < 2; i++) {
        block = gcd_int(block, gcd_int(pool.axes[i].stride, pool.axes[i].kernel));
        block = fixed_size(x, i + 2) > 0 ? gcd_int(block, fixed_size(x, i + 2)) : 1;
    }
    if (block < 2)
        return false;
    for (int i = 0; i < 2; i++) {
        pool.axes[i].kernel /= block;
        pool.axes[i].stride /= block;
    }
    x = BUILD_WITH(&b, SpaceToDepth, ATTRS(attr_int(b.ir, "blocksize", block)), x);
    return replace_by_conv(&b, node, x, pack_kernels(&b, node_input(node, 1), block), &pool);
}

/* Variant 0 keeps a dilation that all axes share a factor of. */
static bool fold_dilations(Node *node, const Attempt *attempt) {
    Ints dilations = node_ints(node, "dilations");
    if (!dilations.count || !write_kernel_shape(node))
        return false;
    Builder b = dialect_at(node);
    Value *weight = node_input(node, 1);
    int64_t common = attempt->variant, kept[MAX_RANK];
    for (int i = 0; i < dilations.count; i++)
        common = gcd_int(common, dilations.items[i]);
    for (int i = 0; i < dilations.count; i++) {
        if (fixed_size(node_input(node, 1), i + 2) * dilations.items[i] > WIDEST_KERNEL)
            return false;
        weight = spread_axis(&b, weight, i + 2, dilations.items[i] / common);
        kept[i] = common;
    }
    if (weight == node_input(node, 1))
        return false;
    node_set_input(node, 1, weight);
    node_set_attr(node, attr_ints(b.ir, "dilations", (Ints){kept, dilations.count}));
    node_remove_attr(node, "kernel_shape");
    return write_kernel_shape(node);
}

/* What each element of the kernel meets, in the kernel's order. Returns how many, or 0. */
static int collect_taps(Builder *b, Value *x, const Pool *pool, Value **taps) {
    int count = 1;
    taps[0] = x;
    for (int i = 0; i < pool->count; i++) {
        int64_t kernel = pool->axes[i].kernel;
        if (count * kernel > MOST_TAPS)
            return 0;
        count *= (int)kernel;
        for (int at = count - 1; at >= 0; at--)
            taps[at] = build_tap(b, taps[at / kernel], i + 2, &pool->axes[i], at % kernel);
    }
    return count;
}

static bool to_matmul(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder builder = dialect_at(node), *b = &builder;
    Value *x = node_input(node, 0), *weight = node_input(node, 1), *taps[MOST_TAPS];
    Pool pool;
    if (!read_windows(node, &pool) || node_int(node, "group", 1) < 1)
        return false;
    x = pad_beforehand(b, x, &pool, false, build_number_like(b, x, 0));
    int rank = pool.count + 2, count = collect_taps(b, x, &pool, taps);
    if (!count)
        return false;
    Value *groups = count_of(b, node_int(node, "group", 1)), *sizes[MAX_RANK];
    Value *filters = build_size(b, weight, 0), *inner = count_along(b, weight, 1, rank);
    Value *patches = count > 1 ? build_concat(b, (Values){taps, count}, 2) : taps[0];
    Value *left = regroup(b, weight, 0, VALUES(groups, count_quotient(b, filters, groups), inner));
    Value *right = regroup(b, patches, 1, VALUES(groups, inner, count_along(b, taps[0], 2, rank)));
    for (int axis = 1; axis < rank; axis++)
        sizes[axis - 1] = axis == 1 ? filters : build_size(b, taps[0], axis);
    Value *y = regroup(b, BUILD(b, MatMul, left, right), 1, (Values){sizes, rank - 1});
    return replace_node(node, add_channel_bias(b, y, node_input(node, 2), rank));
}

const Cure convolution_cures[] = {
    {OP_Conv, "write-zero-bias", write_zero_bias, 0},
    {OP_Conv, "conv-bias-to-add", add_bias_afterwards, 0},
    {OP_Conv, "conv-pads-to-pad", pad_outside, 2},
    {OP_Conv, "conv-3d-to-2d", sum_layers, 0},
    {OP_Conv, "conv-stride-to-depth", pack_strides, 0},
    {OP_Conv, "split-groups", split_groups, 0},
    {OP_Conv, "fold-dilations", fold_dilations, 2},
    {OP_Conv, "conv-to-matmul", to_matmul, 0},
    {OP_ConvTranspose, "write-zero-bias", write_zero_bias, 0},
    {OP_ConvTranspose, "conv-bias-to-add", add_bias_afterwards, 0},
    {OP_ConvTranspose, "split-groups", split_groups, 0},
    {OP_ConvTranspose, "fold-dilations", fold_dilations, 2},
    {OP_ConvTranspose, "conv-transpose-to-conv", transpose_to_convolution, 0},
    {0},
};
