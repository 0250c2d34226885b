/* onnxruntime's attention without a cache, and its rotary embedding. */
#include <math.h>

#include "cures/contrib.h"
#include "lower/heads.h"

enum { ROTARY_EMBEDDING_SINCE = 23 };

static bool has_inputs_from(const Node *node, int first) {
    for (int i = first; i < node->input_count; i++)
        if (node_input(node, i))
            return true;
    return false;
}

/* What a mask adds to scores of the shape [batch, heads, queries, keys], or NULL. */
static Value *mask_penalty(Builder *b, const Node *node, Value *mask, Value *scores) {
    int rank = mask->type.rank;
    if (rank < 1 || rank > 3 || !dim_equal(mask->type.dims[0], in_dim(node, 0, 0)))
        return NULL;
    Value *bound = build_number_like(b, mask, 0);
    if (rank == 1) /* the number of keys that count */
        bound = build_cast(b, positions_below(b, build_size(b, scores, 3)), mask->type.dtype);
    mask = build_unsqueeze(b, mask, axes_between(b, 1, 5 - rank));
    Value *penalty = build_number_like(b, scores, node_float(node, "mask_filter_value", -10000));
    return BUILD(b, Where, BUILD(b, Greater, mask, bound), build_number_like(b, scores, 0),
                 penalty);
}

static Value *hide_later_keys(Builder *b, Value *scores) {
    Value *keys = positions_below(b, build_size(b, scores, 3));
    Value *is_later = BUILD(b, Greater, keys, build_unsqueeze(b, keys, INTS(1)));
    return BUILD(b, Where, is_later, build_number_like(b, scores, -HUGE_VAL), scores);
}

/* `parts` are the query, the key and the value, each [batch, length, heads * size]. */
static Value *attend(Builder *b, const Node *node, Value *const *parts, Value *mask, Value *bias) {
    int64_t heads = node_int(node, "num_heads", 0), width = fixed_size(parts[0], 2);
    bool is_causal = node_int(node, "unidirectional", 0);
    for (int i = 0; i < 3; i++)
        if (!type_has_rank(&parts[i]->type, 3))
            return NULL;
    if (heads < 1 || width < heads || width % heads ||
        (is_causal && !dim_equal(parts[0]->type.dims[1], parts[1]->type.dims[1])))
        return NULL;
    double scale = node_float(node, "scale", 0);
    Value *query =
        times_number(b, parts[0], scale != 0 ? scale : sqrt((double)heads / (double)width));
    query = move_axis(b, split_heads(b, query, heads), 2, 1);
    Value *scores = BUILD(b, MatMul, query, move_axis(b, split_heads(b, parts[1], heads), 1, 3));
    Value *penalty = mask ? mask_penalty(b, node, mask, scores) : NULL;
    if (mask && !penalty)
        return NULL;
    scores = plus_optional(b, plus_optional(b, scores, penalty), bias);
    Value *weights = BUILD(b, Softmax, is_causal ? hide_later_keys(b, scores) : scores);
    Value *y = BUILD(b, MatMul, weights, move_axis(b, split_heads(b, parts[2], heads), 2, 1));
    return merge_heads(b, move_axis(b, y, 1, 2));
}

static Value *projecting_attention(Builder *b, Node *node) {
    enum { INPUT, WEIGHT, BIAS, MASK, PAST, SCORE_BIAS };
    int64_t width = fixed_size(node_input(node, WEIGHT), 1) / 3;
    Ints widths = node_ints(node, "qkv_hidden_sizes");
    if (node_input(node, PAST) || has_inputs_from(node, SCORE_BIAS + 1) || width < 1 ||
        node_int(node, "do_rotary", 0) || (widths.count && widths.count != 3))
        return NULL;
    Value *all = BUILD(b, MatMul, node_input(node, INPUT), node_input(node, WEIGHT));
    all = plus_optional(b, all, node_input(node, BIAS));
    const Node *parts = build_split(b, all, 2, widths.count ? widths : INTS(width, width, width));
    return attend(b, node, parts->outputs, node_input(node, MASK), node_input(node, SCORE_BIAS));
}

static Value *multi_head_attention(Builder *b, Node *node) {
    enum { BIAS = 3, MASK, SCORE_BIAS, PAST };
    Value *parts[3], *bias = node_input(node, BIAS);
    int64_t widths[3];
    for (int i = 0; i < 3; i++) {
        parts[i] = node_input(node, i);
        if (in_rank(node, i) != 3 || (widths[i] = fixed_size(parts[i], 2)) < 1)
            return NULL;
    }
    if (has_inputs_from(node, PAST))
        return NULL;
    const Node *biases = bias ? build_split(b, bias, 0, (Ints){widths, 3}) : NULL;
    for (int i = 0; biases && i < 3; i++)
        parts[i] = BUILD(b, Add, parts[i], biases->outputs[i]);
    return attend(b, node, parts, node_input(node, MASK), node_input(node, SCORE_BIAS));
}

static Value *rotary_embedding(Builder *b, Node *node) {
    enum { INPUT, PLACES, COSINES, SINES };
    Value *x = node_input(node, INPUT);
    int64_t heads = node_int(node, "num_heads", 0), half = fixed_size(node_input(node, COSINES), 1);
    int64_t rotated = node_int(node, "rotary_embedding_dim", 0);
    if (in_rank(node, PLACES) != 2 || half < 1 || half > INT32_MAX ||
        node_float(node, "scale", 1) != 1 || node_int(node, "is_packed_batching", 0) ||
        (rotated && rotated != 2 * half))
        return NULL;
    if (x->type.rank == 3 && !heads && !rotated)
        heads = fixed_size(x, 2) / (2 * half);
    b->opset = ROTARY_EMBEDDING_SINCE;
    Attrs attrs = ATTRS(node_attr(node, "interleaved"), node_attr(node, "rotary_embedding_dim"),
                        x->type.rank == 3 ? attr_int(b->ir, "num_heads", heads) : NULL);
    return BUILD_WITH(b, RotaryEmbedding, attrs, x, node_input(node, COSINES),
                      node_input(node, SINES), node_input(node, PLACES));
}

#define FORMULAS(ROW)                                                                              \
    ROW(MsAttention, 4, projecting_attention)                                                      \
    ROW(MsMultiHeadAttention, 5, multi_head_attention)                                             \
    ROW(MsRotaryEmbedding, 4, rotary_embedding)

static bool unfuse(Node *node, const Attempt *attempt) {
    (void)attempt;
    static const Formula formulas[] = {FORMULAS(FORMULA_ROW)};
    return replace_by_formula(node, formulas);
}

const Cure contrib_attention_cures[] = {
    FORMULAS(CURE_ROW){0},
};
