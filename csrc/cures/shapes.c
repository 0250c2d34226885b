/* Operators that change or read a shape, or reorder axes. */
#include "cures/pieces.h"

/* NULL unless it is a number or one of the sizes of `x`. */
static Value *build_size_from(Builder *b, Value *x, Dim size) {
    int64_t number;
    if (dim_value(size, &number))
        return count_of(b, number);
    for (int axis = 0; x->type.dims && axis < x->type.rank; axis++)
        if (dim_equal(x->type.dims[axis], size))
            return build_size(b, x, axis);
    return NULL;
}

static bool list_output_sizes(Builder *b, const Node *node, Pieces *counts) {
    Value *x = node_input(node, 0);
    const Type *to = &node->outputs[0]->type;
    int64_t rank = in_rank(node, 0), axis = node_int(node, "axis", 1);
    if (node->op == OP_Flatten && rank >= 0 && axis >= -rank && axis <= rank) {
        axis += axis < 0 ? rank : 0;
        add_piece(b, counts, count_along(b, x, 0, (int)axis));
        add_piece(b, counts, count_along(b, x, (int)axis, (int)rank));
        return true;
    }
    for (int i = 0; to->dims && i < to->rank; i++) {
        add_piece(b, counts, build_size_from(b, x, to->dims[i]));
        if (!counts->items[i])
            return false;
    }
    return to->dims != NULL;
}

/* Variant 0 has a constant shape where 0 and -1 allow one. Variant 1 uses neither. */
static bool write_as_reshape(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Pieces counts = {0};
    if (!list_output_sizes(&b, node, &counts))
        return false;
    if (!attempt->variant)
        return replace_node(node, reshape_to_counts(&b, x, values_of_pieces(counts)));
    return counts.count && type_count(&node->outputs[0]->type) < 0 &&
           replace_node(node, build_reshape_exactly(&b, x, join_pieces(&b, counts, 0)));
}

/* Squeezes and unsqueezes, where only axes of size 1 differ. */
static bool write_as_squeezes(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    const Type *from = &x->type, *to = &node->outputs[0]->type;
    int64_t dropped[MAX_RANK], added[MAX_RANK];
    Ints drops = {dropped, 0}, adds = {added, 0};
    if (!from->dims || !to->dims)
        return false;
    for (int i = 0, j = 0; i < from->rank || j < to->rank;) {
        if (i < from->rank && j < to->rank && dim_equal(from->dims[i], to->dims[j])) {
            i++;
            j++;
        } else if (i < from->rank && dim_is(from->dims[i], 1)) {
            dropped[drops.count++] = i++;
        } else if (j < to->rank && dim_is(to->dims[j], 1)) {
            added[adds.count++] = j++;
        } else {
            return false;
        }
    }
    x = drops.count ? build_squeeze(&b, x, drops) : x;
    return replace_node(node, adds.count ? build_unsqueeze(&b, x, adds) : x);
}

static bool reshape_to_flatten(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    const Type *from = in_type(node, 0), *to = &node->outputs[0]->type;
    for (int axis = 0; from->dims && type_has_rank(to, 2) && axis <= from->rank; axis++)
        if (dim_equal(dim_product(b.ir->dims, from->dims, axis), to->dims[0]) &&
            dim_equal(dim_product(b.ir->dims, from->dims + axis, from->rank - axis), to->dims[1]))
            return replace_node(node, build_matrix(&b, node_input(node, 0), axis));
    return false;
}

/* A Transpose without its axes of size 1, and with those merged that stay neighbours. */
typedef struct Shuffle {
    Value *sizes[MAX_RANK]; /* in the input's order */
    int64_t order[MAX_RANK];
    int rank;
} Shuffle;

static Shuffle merge_neighbours(Builder *b, Value *const *sizes, Ints order) {
    Shuffle shuffle = {0};
    int rank_of[MAX_RANK], group_of[MAX_RANK], kept = 0;
    for (int i = 0; i < order.count; i++)
        rank_of[order.items[i]] = fixed_count(sizes[order.items[i]]) == 1 ? -1 : kept++;
    for (int axis = 0, last = -2; axis < order.count; axis++) {
        group_of[axis] = -1;
        if (rank_of[axis] < 0)
            continue;
        if (rank_of[axis] != last + 1) {
            group_of[axis] = shuffle.rank;
            shuffle.sizes[shuffle.rank++] = count_of(b, 1);
        }
        Value **size = &shuffle.sizes[shuffle.rank - 1];
        *size = count_product(b, *size, sizes[axis]);
        last = rank_of[axis];
    }
    for (int i = 0, at = 0; i < order.count; i++)
        if (group_of[order.items[i]] >= 0)
            shuffle.order[at++] = group_of[order.items[i]];
    return shuffle;
}

/* With axes of size 1 in front, up to `rank`. */
static Value *shuffle_at_once(Builder *b, Value *x, const Shuffle *shuffle, int rank) {
    Value *sizes[MAX_RANK];
    int64_t order[MAX_RANK];
    int extra = rank - shuffle->rank;
    for (int i = 0; i < rank; i++) {
        sizes[i] = i < extra ? count_of(b, 1) : shuffle->sizes[i - extra];
        order[i] = i < extra ? i : shuffle->order[i - extra] + extra;
    }
    return reorder_axes(b, reshape_to_counts(b, x, (Values){sizes, rank}), (Ints){order, rank});
}

static Value *product_of(Builder *b, const Shuffle *shuffle, const int *axes, int first, int end) {
    Value *product = count_of(b, 1);
    for (int i = first; i < end; i++)
        product = count_product(b, product, shuffle->sizes[axes[i]]);
    return product;
}

/* Each step has rank 4, and brings the next axes that are wanted to the front of the rest. */
static Value *shuffle_in_steps(Builder *b, Value *x, const Shuffle *shuffle) {
    int axes[MAX_RANK], moved[MAX_RANK], rank = shuffle->rank;
    for (int i = 0; i < rank; i++)
        axes[i] = i;
    for (int done = 0; done < rank;) {
        int first = done, count = 1;
        while (first < rank - 1 && axes[first] != shuffle->order[done])
            first++;
        while (first + count < rank && axes[first + count] == shuffle->order[done + count])
            count++;
        if (first > done) {
            int bounds[] = {0, done, first, first + count, rank};
            Value *sizes[4];
            for (int i = 0; i < 4; i++)
                sizes[i] = product_of(b, shuffle, axes, bounds[i], bounds[i + 1]);
            x = build_transpose(b, reshape_to_counts(b, x, (Values){sizes, 4}), INTS(0, 2, 1, 3));
            memcpy(moved, axes + first, (size_t)count * sizeof *axes);
            memmove(axes + done + count, axes + done, (size_t)(first - done) * sizeof *axes);
            memcpy(axes + done, moved, (size_t)count * sizeof *axes);
        }
        done += count;
    }
    return x;
}

enum { SHUFFLE_AT_ONCE, SHUFFLE_AT_RANK_4, SHUFFLE_IN_STEPS, SHUFFLE_VARIANTS };

/* The result has the right order of elements, in some shape. NULL if the variant does not apply. */
static Value *build_shuffle(Builder *b, Value *x, const Shuffle *shuffle, int variant) {
    if (shuffle->rank < 2)
        return variant ? NULL : x;
    if (variant == SHUFFLE_IN_STEPS)
        return shuffle_in_steps(b, x, shuffle);
    if (variant == SHUFFLE_AT_RANK_4)
        return shuffle->rank < 4 ? shuffle_at_once(b, x, shuffle, 4) : NULL;
    return shuffle_at_once(b, x, shuffle, shuffle->rank);
}

static bool transpose_fewer_axes(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Pieces before = {0}, after = {0};
    if (in_rank(node, 0) < 0)
        return false;
    Ints order = transpose_order(node);
    add_sizes(&b, &before, x, 0, order.count);
    Shuffle shuffle = merge_neighbours(&b, before.items, order);
    if (shuffle.rank > 1 && !target_has(attempt->target, "Transpose"))
        return false;
    Value *y = build_shuffle(&b, x, &shuffle, attempt->variant);
    for (int i = 0; i < order.count; i++)
        add_piece(&b, &after, before.items[order.items[i]]);
    return y && replace_node(node, reshape_to_counts(&b, y, values_of_pieces(after)));
}

static int64_t block_size(const Node *node) {
    int64_t block = node_int(node, "blocksize", 0);
    return in_rank(node, 0) == 4 && block > 0 && block <= INT16_MAX ? block : 0;
}

static bool is_crd(const Node *node) {
    return node_string_is(node, "mode", "DCR", "CRD");
}

/* ONNX defines both by a Transpose of rank 6, which many runtimes need taken apart. */
static bool blocks_to_transpose(Node *node, const Attempt *attempt) {
    static const int64_t orders[2][2][6] = {{{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}},
                                            {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}}};
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int64_t size = block_size(node);
    bool to_depth = node->op == OP_SpaceToDepth;
    if (!size)
        return false;
    Value *block = count_of(&b, size), *area = count_of(&b, size * size);
    Value *n = build_size(&b, x, 0), *c = build_size(&b, x, 1);
    Value *h = build_size(&b, x, 2), *w = build_size(&b, x, 3);
    Ints order = {orders[to_depth][is_crd(node)], 6};
    Shuffle shuffle;
    if (to_depth) {
        h = count_quotient(&b, h, block);
        w = count_quotient(&b, w, block);
        shuffle = merge_neighbours(&b, (Value *[]){n, c, h, block, w, block}, order);
        c = count_product(&b, c, area);
    } else {
        c = count_quotient(&b, c, area);
        Value *crd[] = {n, c, block, block, h, w}, *dcr[] = {n, block, block, c, h, w};
        shuffle = merge_neighbours(&b, is_crd(node) ? crd : dcr, order);
        h = count_product(&b, h, block);
        w = count_product(&b, w, block);
    }
    Value *y = build_shuffle(&b, x, &shuffle, attempt->variant);
    return y && replace_node(node, reshape_to_counts(&b, y, VALUES(n, c, h, w)));
}

/* Conv and ConvTranspose take the same weights: [channels in depth, channels in space, kernel]. */
static bool blocks_to_conv(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    bool to_depth = node->op == OP_SpaceToDepth;
    int64_t block = block_size(node), area = block * block;
    int64_t deep = fixed_size(to_depth ? node->outputs[0] : x, 1);
    if (!block || !suits_windows(x) || deep < 1 || deep % area || deep > MAX_TABLE_ELEMENTS / deep)
        return false;
    int64_t flat = deep / area, shape[] = {deep, flat, block, block};
    Tensor *weights = tensor_new(b.ir->space.scratch, x->type.dtype, 4, shape);
    for (int64_t i = 0; i < deep; i++)
        tensor_set_double(weights, i * deep + (is_crd(node) ? i : i % flat * area + i / flat), 1);
    Attrs attrs = ATTRS(attr_ints(b.ir, "kernel_shape", INTS(block, block)),
                        attr_ints(b.ir, "strides", INTS(block, block)));
    Op op = to_depth ? OP_Conv : OP_ConvTranspose;
    return replace_node(node, build_value(&b, op, VALUES(x, build_constant(&b, weights)), attrs));
}

static bool size_from_shape(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    if (in_rank(node, 0) < 0)
        return replace_node(node, build_reduce(&b, OP_ReduceProd, BUILD(&b, Shape, x), INTS(0), 0));
    Value *count = count_along(&b, x, 0, in_rank(node, 0));
    return replace_node(node, reshape_to_counts(&b, count, (Values){0}));
}

/* The integer that a float scalar is, or was cast from; or NULL. */
static Value *integer_behind(Builder *b, Value *x) {
    const Node *cast = value_made_by(x, OP_Cast);
    double number;
    if (value_scalar(x, &number))
        return number >= -INT32_MAX && number <= INT32_MAX && number == (double)(int64_t)number
                   ? build_int(b, (int64_t)number)
                   : NULL;
    return cast && dtype_is_signed(in_type(cast, 0)->dtype) &&
                   dtype_is_integer(in_type(cast, 0)->dtype)
               ? build_cast(b, node_input(cast, 0), DT_INT64)
               : NULL;
}

static bool range_of_integers(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    int dtype = in_type(node, 0)->dtype;
    Value *operands[3];
    for (int i = 0; i < 3; i++)
        if ((dtype != DT_FLOAT && dtype != DT_DOUBLE) ||
            !(operands[i] = integer_behind(&b, node_input(node, i))))
            return false;
    Value *range = build_value(&b, OP_Range, (Values){operands, 3}, NO_ATTRS);
    return replace_node(node, build_cast(&b, range, dtype));
}

static bool eye_by_comparing(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int dtype = node->outputs[0]->type.dtype;
    if (in_rank(node, 0) != 2 || !dtype_is_arithmetic(dtype))
        return false;
    Value *rows = build_unsqueeze(&b, positions_below(&b, build_size(&b, x, 0)), INTS(1));
    Value *columns = positions_below(&b, build_size(&b, x, 1));
    int64_t k = max_int(min_int(node_int(node, "k", 0), INT64_MAX / 2), INT64_MIN / 2);
    rows = k ? BUILD(&b, Add, rows, build_int(&b, k)) : rows;
    return replace_node(node, build_cast(&b, BUILD(&b, Equal, rows, columns), dtype));
}

const Cure shapes_cures[] = {
    {OP_Flatten, "write-as-reshape", write_as_reshape, 2},
    {OP_Squeeze, "write-as-reshape", write_as_reshape, 2},
    {OP_Unsqueeze, "write-as-reshape", write_as_reshape, 2},
    {OP_Squeeze, "write-as-squeeze", write_as_squeezes, 0},
    {OP_Unsqueeze, "write-as-squeeze", write_as_squeezes, 0},
    {OP_Reshape, "spell-out-shape", write_as_reshape, 2},
    {OP_Reshape, "write-as-squeeze", write_as_squeezes, 0},
    {OP_Reshape, "reshape-to-flatten", reshape_to_flatten, 0},
    {OP_Transpose, "merge-axes", transpose_fewer_axes, SHUFFLE_VARIANTS},
    {OP_DepthToSpace, "blocks-to-transpose", blocks_to_transpose, SHUFFLE_VARIANTS},
    {OP_SpaceToDepth, "blocks-to-transpose", blocks_to_transpose, SHUFFLE_VARIANTS},
    {OP_DepthToSpace, "blocks-to-conv", blocks_to_conv, 0},
    {OP_SpaceToDepth, "blocks-to-conv", blocks_to_conv, 0},
    {OP_Size, "decompose", size_from_shape, 0},
    {OP_Range, "range-of-integers", range_of_integers, 0},
    {OP_EyeLike, "decompose", eye_by_comparing, 0},
    {0},
};
