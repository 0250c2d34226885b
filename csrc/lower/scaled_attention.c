/* Attention, as two matrix products round a Softmax. */
#include "lower/heads.h"

#include <float.h>
#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { SHOW_PRODUCT, SHOW_CAPPED, SHOW_BIASED, SHOW_WEIGHTS, SHOW_CHOICES };
enum { SHORT_MASKS_SINCE = 24 };

static bool has_window(const Node *node) {
    return node_int(node, "left_window_size", -1) != -1 ||
           node_int(node, "right_window_size", -1) != -1;
}

static bool mask_spans_keys(const Node *node) {
    Dim keys = in_dim(node, KEY, -2);
    if (node_input(node, PAST_KEY))
        keys = dim_add(keys, in_dim(node, PAST_KEY, -2));
    return !node_input(node, MASK) || in_rank(node, MASK) == 0 ||
           dim_equal(in_dim(node, MASK, -1), keys);
}

static const char *unfit_attention(const Node *node) {
    const char *problem = unfit_for_formula(node, MASK + 1);
    int64_t shown = node_int(node, "qk_matmul_output_mode", 0);
    if (problem)
        return problem;
    for (int i = QUERY; i <= VALUE; i++) {
        int64_t heads = node_int(node, i == QUERY ? "q_num_heads" : "kv_num_heads", 0);
        if (in_rank(node, i) != 4 && (in_rank(node, i) != 3 || heads < 1))
            return "its inputs must be 4-D, or 3-D with a number of heads";
    }
    if (!node_input(node, PAST_KEY) != !node_input(node, PAST_VALUE) ||
        (node_input(node, PAST_KEY) && node_input(node, KEY_COUNTS)))
        return "its cache inputs do not go together";
    int64_t precision = node_int(node, "softmax_precision", DT_FLOAT);
    if (shown < 0 || shown >= SHOW_CHOICES || node_int(node, "left_window_size", -1) < -1 ||
        node_int(node, "right_window_size", -1) < -1 || precision < 0 || precision >= DT_COUNT ||
        (precision && !dtype_is_float((int)precision)))
        return "an attribute is out of range";
    return NULL;
}

/* [batch, heads, length, size], after the cache if there is one. */
static Value *by_heads(Builder *b, const Node *node, int index, Value *past) {
    Value *x = node_input(node, index);
    if (x->type.rank == 3) {
        int64_t heads = node_int(node, index == QUERY ? "q_num_heads" : "kv_num_heads", 1);
        x = build_transpose(b, split_heads(b, x, heads), INTS(0, 2, 1, 3));
    }
    return past ? build_concat(b, VALUES(past, x), 2) : x;
}

static Value *scaled_product(Builder *b, const Node *node, Value *query, Value *key) {
    int dtype = query->type.dtype;
    int64_t size = fixed_size(query, 3);
    key = build_transpose(b, key, INTS(0, 1, 3, 2));
    if (!node_attr(node, "scale") && size < 0) {
        Value *count = build_cast(b, build_size(b, query, 3), working_float(dtype));
        query = BUILD(b, Div, query, build_cast(b, BUILD(b, Sqrt, count), dtype));
        return BUILD(b, MatMul, query, key);
    }
    double scale = node_float(node, "scale", 1 / sqrt((double)max_int(size, 1)));
    /* Half precision has so little range that the two sides share the factor. */
    if (dtype_bits(dtype) == 16 && scale > 0) {
        scale = sqrt(scale);
        key = times_number(b, key, scale);
    }
    return BUILD(b, MatMul, times_number(b, query, scale), key);
}

static Value *either(Builder *b, Value *so_far, Value *condition) {
    return so_far ? BUILD(b, Or, so_far, condition) : condition;
}

/* Where a query may not see a key on account of their positions; NULL if nowhere. */
static Value *out_of_sight(Builder *b, const Node *node, Value *query, Value *key) {
    /* No sequence is this long, and adding it to a position cannot overflow. */
    const int64_t unbounded = INT64_C(1) << 52;
    int64_t left = min_int(node_int(node, "left_window_size", -1), unbounded);
    int64_t right = min_int(node_int(node, "right_window_size", -1), unbounded);
    Value *counts = node_input(node, KEY_COUNTS), *hidden = NULL;
    if (node_int(node, "is_causal", 0))
        right = 0;
    if (left < 0 && right < 0 && !counts)
        return NULL;
    Value *keys = positions_below(b, build_size(b, key, 2));
    if (counts) {
        counts = build_reshape(b, counts, INTS(-1, 1, 1, 1));
        hidden = BUILD(b, Not, BUILD(b, Less, keys, counts));
    }
    if (left < 0 && right < 0)
        return hidden;
    Value *length = build_size(b, query, 2);
    Value *queries = build_unsqueeze(b, positions_below(b, length), INTS(1));
    if (counts)
        queries = BUILD(b, Add, queries, BUILD(b, Sub, counts, length));
    else if (node_input(node, PAST_KEY))
        queries = BUILD(b, Add, queries, build_size(b, node_input(node, PAST_KEY), 2));
    if (right >= 0) {
        Value *last = right ? BUILD(b, Add, queries, build_int(b, right)) : queries;
        hidden = either(b, hidden, BUILD(b, Greater, keys, last));
    }
    if (left >= 0)
        hidden =
            either(b, hidden, BUILD(b, Less, keys, BUILD(b, Sub, queries, build_int(b, left))));
    return hidden;
}

static Value *bias_where(Builder *b, Value *condition, int dtype, double if_true, double if_false) {
    Value *first = build_scalar(b, dtype, if_true);
    return BUILD(b, Where, condition, first, build_scalar(b, dtype, if_false));
}

/* What is added to the scores, or NULL. */
static Value *score_bias(Builder *b, const Node *node, Value *query, Value *key) {
    int dtype = query->type.dtype;
    Value *mask = node_input(node, MASK), *bias = NULL;
    if (mask)
        bias = mask->type.dtype == DT_BOOL ? bias_where(b, mask, dtype, 0, -INFINITY)
                                           : build_cast(b, mask, dtype);
    if (mask && !mask->type.rank)
        bias = build_unsqueeze(b, bias, INTS(0));
    if (mask && node->schema->since >= SHORT_MASKS_SINCE && !mask_spans_keys(node)) {
        Value *keys = build_size(b, key, 2),
              *missing = BUILD(b, Sub, keys, build_size(b, mask, -1));
        bias = pad_axis(b, bias, mask->type.rank - 1, count_of(b, 0), missing, -INFINITY);
    }
    Value *hidden = out_of_sight(b, node, query, key);
    if (!hidden)
        return bias;
    hidden = bias_where(b, hidden, dtype, -INFINITY, 0);
    return bias ? BUILD(b, Add, bias, hidden) : hidden;
}

/* A query that sees no key gives zeros, where Softmax gives NaN. */
static Value *blind_rows(Builder *b, Value *bias) {
    int dtype = working_float(bias->type.dtype);
    Value *best = build_cast(b, build_reduce(b, OP_ReduceMax, bias, INTS(-1), true), dtype);
    return BUILD(b, Less, best, build_scalar(b, dtype, dtype == DT_DOUBLE ? -DBL_MAX : -FLT_MAX));
}

static Value *zero_where(Builder *b, Value *condition, Value *x) {
    return condition ? BUILD(b, Where, condition, build_number_like(b, x, 0), x) : x;
}

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_attention(node);
    if (problem)
        return problem;
    Builder builder = dialect_at(node), *b = &builder;
    Value *query = by_heads(b, node, QUERY, NULL), *stages[SHOW_CHOICES];
    Value *present_key = by_heads(b, node, KEY, node_input(node, PAST_KEY));
    Value *present_value = by_heads(b, node, VALUE, node_input(node, PAST_VALUE));
    Value *key = present_key, *value = present_value;
    int dtype = query->type.dtype, precision = (int)node_int(node, "softmax_precision", 0);
    bool heads_match = in_rank(node, QUERY) == 4 && in_rank(node, KEY) == 4 &&
                       dim_equal(in_dim(node, QUERY, 1), in_dim(node, KEY, 1));
    if (!heads_match && fixed_size(key, 1) != 1) { /* MatMul broadcasts a single head */
        key = share_heads(b, key, 1, build_size(b, query, 1));
        value = share_heads(b, value, 1, build_size(b, query, 1));
    }

    Value *scores = stages[SHOW_PRODUCT] = scaled_product(b, node, query, key);
    double cap = node_float(node, "softcap", 0);
    if (cap > 0)
        scores = times_number(b, BUILD(b, Tanh, over_number(b, scores, cap)), cap);
    stages[SHOW_CAPPED] = scores;
    Value *bias = score_bias(b, node, query, key);
    stages[SHOW_BIASED] = scores = bias ? BUILD(b, Add, scores, bias) : scores;
    scores = build_cast(b, scores, precision ? precision : dtype);
    Value *weights = BUILD_WITH(b, Softmax, ATTRS(attr_int(b->ir, "axis", 3)), scores);
    weights = build_cast(b, weights, dtype);

    bool may_be_blind = node_input(node, MASK) || node_input(node, KEY_COUNTS) || has_window(node);
    Value *blind = bias && may_be_blind ? blind_rows(b, bias) : NULL;
    int64_t shown = node_int(node, "qk_matmul_output_mode", 0);
    bool shows_weights = shown == SHOW_WEIGHTS && output_is_used(node, 3);
    stages[SHOW_WEIGHTS] = shows_weights ? zero_where(b, blind, weights) : NULL;
    Value *y = zero_where(b, blind, BUILD(b, MatMul, weights, build_cast(b, value, dtype)));
    if (in_rank(node, QUERY) == 3)
        y = merge_heads(b, build_transpose(b, y, INTS(0, 2, 1, 3)));
    return replace_outputs(node, VALUES(y, present_key, present_value, stages[shown]));
}

static const char *short_masks_down(Node *node, Goal goal) {
    return node_input(node, KEY_COUNTS) || !mask_spans_keys(node) ? decompose(node, goal) : NULL;
}

/* A mask of width 1 was broadcast, and would now be padded. */
static const char *short_masks_up(Node *node, Goal goal) {
    (void)goal;
    if (mask_spans_keys(node))
        return NULL;
    Builder b = dialect_at(node);
    Value *keys = build_size(&b, node_input(node, KEY), -2);
    if (node_input(node, PAST_KEY))
        keys = BUILD(&b, Add, keys, build_size(&b, node_input(node, PAST_KEY), -2));
    node_set_input(node, MASK, BUILD(&b, Expand, node_input(node, MASK), keys));
    return NULL;
}

static const char *windows_down(Node *node, Goal goal) {
    return has_window(node) ? decompose(node, goal) : NULL;
}

/* From opset 25, 4-D inputs may not state their numbers of heads again. */
static const char *windows_up(Node *node, Goal goal) {
    (void)goal;
    if (in_rank(node, QUERY) == 4) {
        node_remove_attr(node, "q_num_heads");
        node_remove_attr(node, "kv_num_heads");
    }
    return NULL;
}

const Lowering scaled_attention_lowerings[] = {
    {OP_Attention, 23, decompose, NULL, 9, "ranks must be known"},
    {OP_Attention, 24, short_masks_down, short_masks_up, 0, NULL},
    {OP_Attention, 25, windows_down, windows_up, 0, NULL},
    {0},
};
