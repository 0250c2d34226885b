/* Operators that move blocks of pixels between space and channels. */
#include "lower/coordinates.h"

/* Reorders the channels as if they were a matrix of this shape that is transposed. */
static Value *transpose_channels(Builder *b, Value *x, Ints matrix) {
    Value *order = positions(b, build_scalar_size(b, x, 1), DT_INT64);
    order = build_transpose(b, build_reshape(b, order, matrix), INTS(1, 0));
    return build_gather(b, x, build_reshape(b, order, INTS(-1)), 1);
}

/* CRD is DCR with the channels in another order. */
static const char *without_crd_mode(Node *node, Goal goal) {
    (void)goal;
    int64_t block = node_int(node, "blocksize", 0), area;
    if (!node_string_is(node, "mode", "", "CRD"))
        return NULL;
    if (block < 1 || !checked_mul(block, block, &area))
        return "its block size is out of range";
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    node_remove_attr(node, "mode");
    if (node->op == OP_DepthToSpace) {
        node_set_input(node, 0, transpose_channels(&b, x, INTS(-1, area)));
        return NULL;
    }
    x = BUILD_WITH(&b, SpaceToDepth, attrs_of(node), x);
    return replace_outputs(node, VALUES(transpose_channels(&b, x, INTS(area, -1))));
}

/* One spatial axis of a Col2Im. */
typedef struct Fold {
    int64_t kernel, stride, dilation, extent, before;
    Value *size, *blocks; /* scalars */
} Fold;

static Value *divided_by(Builder *b, Value *integers, int64_t divisor) {
    return divisor == 1 ? integers : BUILD(b, Div, integers, build_int(b, divisor));
}

static Value *remainder_of(Builder *b, Value *integers, int64_t divisor) {
    Value *whole = times_number(b, divided_by(b, integers, divisor), (double)divisor);
    return BUILD(b, Sub, integers, whole);
}

/* [size, candidates]: which of the kernel * blocks entries each pixel adds up. The entry after the
 * last stands for none. A pixel tries the kernel's taps, or the blocks over it if those are fewer.
 */
static Value *contributors(Builder *b, Fold fold) {
    int64_t overlapping = (fold.extent + fold.stride - 1) / fold.stride;
    bool by_block = overlapping <= fold.kernel;
    Value *pixels = offset_by(b, positions(b, fold.size, DT_INT64), (double)fold.before);
    pixels = with_trailing_axes(b, pixels, 1, 1);
    Value *within = positions(b, build_int(b, min_int(overlapping, fold.kernel)), DT_INT64);
    within = times_number(b, within, (double)(by_block ? fold.stride : fold.dilation));
    if (by_block)
        within = BUILD(b, Add, within, remainder_of(b, pixels, fold.stride));
    Value *start = BUILD(b, Sub, pixels, within);
    Value *tap = divided_by(b, within, fold.dilation), *block = divided_by(b, start, fold.stride);
    Value *misfit =
        by_block ? remainder_of(b, within, fold.dilation) : remainder_of(b, start, fold.stride);
    Value *is_valid = BUILD(b, Equal, misfit, build_int(b, 0));
    is_valid = BUILD(b, And, is_valid, BUILD(b, Less, tap, build_int(b, fold.kernel)));
    is_valid = BUILD(b, And, is_valid, BUILD(b, Greater, start, build_int(b, -1)));
    is_valid = BUILD(b, And, is_valid, BUILD(b, Less, block, fold.blocks));
    Value *entry = BUILD(b, Add, BUILD(b, Mul, tap, fold.blocks), block);
    return BUILD(b, Where, is_valid, entry, times_number(b, fold.blocks, (double)fold.kernel));
}

static bool read_fold(Builder *b, const Node *node, Ints kernel, int axis, Fold *fold) {
    Ints pads = node_ints(node, "pads");
    int64_t after = ints_at(pads, kernel.count + axis, 0);
    *fold =
        (Fold){kernel.items[axis], ints_at(node_ints(node, "strides"), axis, 1),
               ints_at(node_ints(node, "dilations"), axis, 1), .before = ints_at(pads, axis, 0)};
    int64_t least = min_int(fold->kernel, min_int(fold->stride, fold->dilation));
    int64_t most = max_int(fold->kernel, max_int(fold->stride, fold->dilation));
    if (least < 1 || min_int(fold->before, after) < 0 ||
        max_int(most, max_int(fold->before, after)) > INT32_MAX)
        return false;
    fold->extent = (fold->kernel - 1) * fold->dilation + 1;
    fold->size = element_at(b, node_input(node, 1), axis);
    Value *room = offset_by(b, fold->size, (double)(fold->before + after - fold->extent));
    fold->blocks = offset_by(b, divided_by(b, room, fold->stride), 1);
    return true;
}

/* [N, C * kernels..., blocks...] as [N, C, kernel * blocks for each axis]. */
static Value *pair_taps_with_blocks(Builder *b, Value *x, const Fold *folds, Ints kernel,
                                    int64_t taps) {
    int count = kernel.count;
    Value *apart[MAX_RANK] = {build_ints(b, INTS(0)), divided_by(b, build_size(b, x, 1), taps),
                              build_ints(b, kernel)};
    Value *paired[MAX_RANK] = {build_ints(b, INTS(0, 0))};
    int64_t order[MAX_RANK] = {0, 1};
    for (int i = 0; i < count; i++) {
        apart[3 + i] = with_trailing_axes(b, folds[i].blocks, 0, 1);
        paired[1 + i] = times_number(b, apart[3 + i], (double)folds[i].kernel);
        order[2 + 2 * i] = 2 + i;
        order[3 + 2 * i] = 2 + count + i;
    }
    x = BUILD(b, Reshape, x, build_concat(b, (Values){apart, 3 + count}, 0));
    x = build_transpose(b, x, (Ints){order, 2 + 2 * count});
    return BUILD(b, Reshape, x, build_concat(b, (Values){paired, 1 + count}, 0));
}

/* Each pixel gathers what lands on it, one axis at a time, so nothing needs scattering. */
static const char *decompose_col2im(Node *node, Goal goal) {
    (void)goal;
    Ints kernel = value_ints(node_input(node, 2));
    if (node->fault)
        return node->fault_message;
    if (!kernel.items || !kernel.count || 2 + 2 * kernel.count > MAX_RANK)
        return "before opset 18, 'block_shape' must be constant";
    Builder b = dialect_at(node);
    Fold folds[MAX_RANK];
    int64_t taps = 1;
    for (int i = 0; i < kernel.count; i++)
        if (!read_fold(&b, node, kernel, i, &folds[i]) ||
            !checked_mul(taps, folds[i].kernel, &taps))
            return "its blocks, strides, dilations or pads are out of range";
    Value *x = pair_taps_with_blocks(&b, node_input(node, 0), folds, kernel, taps);
    for (int i = 0; i < kernel.count; i++) {
        x = pad_axis(&b, x, i + 2, count_of(&b, 0), count_of(&b, 1), 0);
        x = build_gather(&b, x, contributors(&b, folds[i]), i + 2);
        x = build_reduce(&b, OP_ReduceSum, x, INTS(i + 3), false);
    }
    return replace_outputs(node, VALUES(x));
}

const Lowering blocks_lowerings[] = {
    {OP_DepthToSpace, 11, without_crd_mode, NULL, 0, NULL},
    {OP_SpaceToDepth, 28, without_crd_mode, NULL, 0, NULL},
    {OP_Col2Im, 18, decompose_col2im, NULL, 9, "`block_shape` must be constant"},
    {0},
};
