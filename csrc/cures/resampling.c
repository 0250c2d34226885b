/* What a Resize computes, from other operators. */
#include "cures/resampler.h"

enum { MOST_GATHERS = 8, MOST_COPIES = 16, MOST_WEIGHTS = 1 << 22 };

typedef enum Repeater { BY_EXPAND, BY_TILE, BY_CONCAT, REPEATER_COUNT } Repeater;

static Value *repeat_along(Builder *b, Value *x, int axis, int64_t count, Repeater repeater) {
    int rank = x->type.rank;
    int64_t factors[MAX_RANK + 1];
    Value *sizes[MAX_RANK], *copies[MOST_COPIES], *y = build_unsqueeze(b, x, INTS(axis + 1));
    for (int i = 0; i <= rank; i++)
        factors[i] = i == axis + 1 ? count : 1;
    for (int i = 0; i < MOST_COPIES; i++)
        copies[i] = y;
    if (repeater == BY_CONCAT)
        y = build_concat(b, (Values){copies, (int)count}, axis + 1);
    else
        y = build_value(b, repeater == BY_TILE ? OP_Tile : OP_Expand,
                        VALUES(y, build_ints(b, (Ints){factors, rank + 1})), NO_ATTRS);
    for (int i = axis; i < rank; i++)
        sizes[i - axis] = count_product(b, build_size(b, x, i), count_of(b, i == axis ? count : 1));
    return regroup(b, y, axis, (Values){sizes, rank - axis});
}

static bool to_copies(Node *node, const Attempt *attempt) {
    Resampler r;
    if (!read_resampler(node, &r) || r.rank >= MAX_RANK)
        return false;
    Builder b = dialect_at(r.node);
    Value *x = node_input(r.node, 0);
    for (int axis = r.rank - 1; axis >= 0; axis--) {
        int64_t count = repeat_count(&r, axis);
        if (!count || !type_has_rank(&x->type, r.rank) ||
            (attempt->variant == BY_CONCAT && count > MOST_COPIES))
            return false;
        if (count > 1)
            x = repeat_along(&b, x, axis, count, attempt->variant);
    }
    return replace_node(r.node, x);
}

static bool to_transposed_convolution(Node *node, const Attempt *attempt) {
    (void)attempt;
    Resampler r;
    if (!read_resampler(node, &r) || r.rank < 3 || !r.axes[0].is_kept || !r.axes[1].is_kept)
        return false;
    Builder b = dialect_at(r.node);
    Value *x = node_input(r.node, 0);
    int64_t shape[MAX_RANK] = {fixed_size(x, 1), 1}, count = shape[0];
    for (int axis = 2; axis < r.rank; axis++) {
        shape[axis] = repeat_count(&r, axis);
        if (!checked_mul(count, shape[axis], &count) || count <= 0 || count > MOST_WEIGHTS)
            return false;
    }
    if (!dtype_is_float(x->type.dtype))
        return false;
    Tensor *ones = tensor_new(b.ir->space.scratch, x->type.dtype, r.rank, shape);
    for (int64_t i = 0; i < count; i++)
        tensor_set_double(ones, i, 1);
    Ints kernel = {shape + 2, r.rank - 2};
    Attrs attrs = ATTRS(attr_ints(b.ir, "kernel_shape", kernel), attr_ints(b.ir, "strides", kernel),
                        attr_int(b.ir, "group", shape[0]));
    return replace_node(r.node, BUILD_WITH(&b, ConvTranspose, attrs, x, build_constant(&b, ones)));
}

/* Zeros that broadcast along one axis of the output. */
static Tensor *profile_along(Builder *b, const Resampler *r, int axis, int dtype) {
    int64_t dims[MAX_RANK];
    for (int i = 0; i < r->rank; i++)
        dims[i] = i == axis ? r->axes[axis].after : 1;
    return tensor_new(b->ir->space.scratch, dtype, r->rank, dims);
}

/* Resamples one axis of `x`, or returns NULL. */
typedef Value *(*Mixer)(Builder *b, const Resampler *r, Value *x, int axis, const TapTable *taps);

static Value *mix_gathered(Builder *b, const Resampler *r, Value *x, int axis,
                           const TapTable *taps) {
    int length = (int)r->axes[axis].after;
    int64_t *pixels = NEW_ARRAY(b->ir->space.scratch, int64_t, length);
    Tensor *weights = taps->count > 1 ? profile_along(b, r, axis, x->type.dtype) : NULL;
    Value *sum = NULL;
    for (int64_t tap = 0; tap < taps->count && taps->count <= MOST_GATHERS; tap++) {
        for (int i = 0; i < length; i++) {
            pixels[i] = taps->pixels[i * taps->count + tap];
            if (weights)
                tensor_set_double(weights, i, taps->weights[i * taps->count + tap]);
        }
        Value *term = build_gather(b, x, build_ints(b, (Ints){pixels, length}), axis);
        if (weights)
            term = BUILD(b, Mul, term, build_constant(b, weights));
        sum = sum ? BUILD(b, Add, sum, term) : term;
    }
    return sum;
}

static Value *mix_by_matrix(Builder *b, const Resampler *r, Value *x, int axis,
                            const TapTable *taps) {
    int64_t before = r->axes[axis].before, after = r->axes[axis].after;
    if (before * after > MOST_WEIGHTS || !dtype_is_float(x->type.dtype))
        return NULL;
    Tensor *matrix = tensor_new(b->ir->space.scratch, x->type.dtype, 2, (int64_t[]){before, after});
    for (int64_t i = 0; i < after * taps->count; i++) {
        int64_t at = taps->pixels[i] * after + i / taps->count;
        tensor_set_double(matrix, at, tensor_double(matrix, at) + taps->weights[i]);
    }
    Value *y = BUILD(b, MatMul, move_axis(b, x, axis, r->rank - 1), build_constant(b, matrix));
    return move_axis(b, y, r->rank - 1, axis);
}

static Value *extrapolate(Builder *b, const Resampler *r, Value *x, int axis,
                          const TapTable *taps) {
    Tensor *mask = profile_along(b, r, axis, DT_BOOL);
    bool is_needed = false;
    for (int64_t i = 0; i < mask->count; i++) {
        tensor_set_int(mask, i, taps->is_outside[i]);
        is_needed |= taps->is_outside[i];
    }
    if (!is_needed)
        return x;
    Value *filler = build_number_like(b, x, node_float(r->node, "extrapolation_value", 0));
    return select_where(b, build_constant(b, mask), filler, x);
}

static bool mix_each_axis(Node *node, Mixer mix) {
    Resampler r;
    TapTable taps[MAX_RANK] = {0};
    if (!read_resampler(node, &r) ||
        (r.method.filter != NEAREST && !dtype_is_float(in_type(r.node, 0)->dtype)))
        return false;
    Builder b = dialect_at(r.node);
    Value *x = node_input(r.node, 0);
    for (int axis = r.rank - 1; axis >= 0 && x; axis--)
        if (!r.axes[axis].is_kept)
            x = tabulate_taps(&r, axis, &taps[axis]) ? mix(&b, &r, x, axis, &taps[axis]) : NULL;
    if (!x)
        return false;
    for (int axis = 0; axis < r.rank; axis++)
        if (taps[axis].is_outside)
            x = extrapolate(&b, &r, x, axis, &taps[axis]);
    return replace_node(r.node, x);
}

/* Variant 0 lists the positions, and variant 1 computes them from sizes that may be dynamic. */
static bool to_gather(Node *node, const Attempt *attempt) {
    if (!attempt->variant)
        return mix_each_axis(node, mix_gathered);
    node = as_modern_resize(node);
    return node && !decompose_resize(node);
}

static bool to_matmul(Node *node, const Attempt *attempt) {
    (void)attempt;
    return mix_each_axis(node, mix_by_matrix);
}

const Cure resampling_cures[] = {
    {OP_Resize, "resize-to-conv-transpose", to_transposed_convolution, 0},
    {OP_Resize, "resize-to-copies", to_copies, REPEATER_COUNT},
    {OP_Resize, "resize-to-gather", to_gather, 2},
    {OP_Resize, "resize-to-matmul", to_matmul, 0},
    {OP_Upsample, "resize-to-conv-transpose", to_transposed_convolution, 0},
    {OP_Upsample, "resize-to-copies", to_copies, REPEATER_COUNT},
    {OP_Upsample, "resize-to-gather", to_gather, 2},
    {OP_Upsample, "resize-to-matmul", to_matmul, 0},
    {0},
};
