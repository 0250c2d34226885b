/* Operators that act on each token according to its position: RotaryEmbedding and TensorScatter. */
#include "lower/heads.h"

/* Turns the pairs of `x`, which is 4-D and `width` wide, by the angles whose tables are given. */
static Value *rotate(Builder *b, Value *x, Value *width, Value *cosine, Value *sine,
                     bool interleaved) {
    Value *zero = count_of(b, 0), *half = count_quotient(b, width, count_of(b, 2));
    Value *middle = interleaved ? count_of(b, 1) : half;
    int axis = interleaved ? 4 : 3;
    if (interleaved) {
        x = regroup(b, x, 3, VALUES(half, count_of(b, 2)));
        cosine = build_unsqueeze(b, cosine, INTS(4));
        sine = build_unsqueeze(b, sine, INTS(4));
    }
    Value *real = slice_between(b, x, axis, zero, middle);
    Value *imaginary = slice_between(b, x, axis, middle, NULL);
    Value *real_cosine = BUILD(b, Mul, real, cosine), *real_sine = BUILD(b, Mul, real, sine);
    Value *first = BUILD(b, Sub, real_cosine, BUILD(b, Mul, imaginary, sine));
    Value *second = BUILD(b, Add, real_sine, BUILD(b, Mul, imaginary, cosine));
    Value *y = build_concat(b, VALUES(first, second), axis);
    return interleaved ? regroup(b, y, 3, VALUES(width)) : y;
}

static const char *decompose_rotary(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 1);
    if (problem)
        return problem;
    Builder builder = dialect_at(node), *b = &builder;
    int64_t heads = node_int(node, "num_heads", 0);
    int64_t turned = node_int(node, "rotary_embedding_dim", 0);
    bool is_flat = in_rank(node, 0) == 3;
    if (is_flat ? heads < 1 : in_rank(node, 0) != 4)
        return "its input must be 4-D, or 3-D with a number of heads";
    Value *x = is_flat ? split_heads(b, node_input(node, 0), heads) : node_input(node, 0);
    int64_t size = fixed_size(x, 3);
    if (turned < 0 || (size >= 0 && turned > size) || (turned ? turned : max_int(size, 0)) % 2)
        return "the rotated size must be even and fit in a head";
    Value *tables[2], *positions = node_input(node, 3);
    for (int i = 0; i < 2; i++) {
        Value *table = node_input(node, 1 + i);
        table = positions ? build_gather(b, table, positions, 0) : table;
        tables[i] = build_unsqueeze(b, table, INTS(is_flat ? 2 : 1));
    }
    bool is_partial = turned && turned != size;
    Value *width = turned ? count_of(b, turned) : build_size(b, x, 3);
    Value *y = is_partial ? slice_between(b, x, 3, count_of(b, 0), width) : x;
    y = rotate(b, y, width, tables[0], tables[1], node_int(node, "interleaved", 0) != 0);
    if (is_partial)
        y = build_concat(b, VALUES(y, slice_between(b, x, 3, width, NULL)), 3);
    return replace_outputs(node, VALUES(is_flat ? merge_heads(b, y) : y));
}

static const char *decompose_scatter(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 1);
    if (problem)
        return problem;
    Builder builder = dialect_at(node), *b = &builder;
    Value *cache = node_input(node, 0), *update = node_input(node, 1),
          *starts = node_input(node, 2);
    int rank = cache->type.rank, axis = resolve_axis(node, node_int(node, "axis", -2), rank);
    bool wraps = node_string_is(node, "mode", "linear", "circular");
    if (axis < 1 || (!wraps && !node_string_is(node, "mode", "linear", "linear")))
        return "its axis or mode is invalid";
    Value *length = build_size(b, update, axis);
    if (!starts) {
        Value *rest = slice_between(b, cache, axis, length, NULL);
        return replace_outputs(node, VALUES(build_concat(b, VALUES(update, rest), axis)));
    }
    Value *places = positions_below(b, length);
    if (axis < rank - 1)
        places = build_unsqueeze(b, places, axes_between(b, 1, rank - axis));
    places = BUILD(b, Add, places, build_unsqueeze(b, starts, axes_between(b, 1, rank)));
    if (wraps)
        places = BUILD(b, Mod, places, build_size(b, cache, axis));
    places = BUILD(b, Expand, places, BUILD(b, Shape, update));
    Attrs along = ATTRS(attr_int(b->ir, "axis", axis));
    return replace_outputs(node,
                           VALUES(BUILD_WITH(b, ScatterElements, along, cache, places, update)));
}

const Lowering token_positions_lowerings[] = {
    {OP_RotaryEmbedding, 23, decompose_rotary, NULL, 9, "the rank must be known"},
    {OP_TensorScatter, 24, decompose_scatter, NULL, 9, "the rank must be known"},
    {0},
};
