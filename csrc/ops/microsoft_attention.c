/* onnxruntime's attention operators. */
#include "ops/ops.h"

/* The projections are part of it, and keys and values share one cache. */
static void infer_projecting_attention(Node *node) {
    int past = node->op == OP_MsQAttention ? 8 : 4;
    Ints widths = node_ints(node, "qkv_hidden_sizes");
    require_rank(node, 0, 3, 3);
    require_rank(node, 1, 2, 2);
    Dim batch = in_dim(node, 0, 0), length = in_dim(node, 0, 1);
    Dim heads = attr_dim(node, "num_heads");
    Dim width =
        widths.count == 3 ? dim_of(node, widths.items[2]) : dim_div_int(in_dim(node, 1, 1), 3);
    OUT_SHAPE(node, 0, batch, length, width);
    if (node_input(node, past))
        length = node_int(node, "past_present_share_buffer", 0)
                     ? in_dim(node, past, 3)
                     : dim_add(in_dim(node, past, 3), length);
    OUT_SHAPE(node, 1, dim_of(node, 2), batch, heads, length, dim_div(width, heads));
}

static void infer_multi_head_attention(Node *node) {
    enum { KEY = 1, VALUE = 2, PAST_KEY = 6, SHARED_LENGTH = 8 };
    Dim batch = in_dim(node, 0, 0), length = in_dim(node, 0, 1);
    Dim heads = attr_dim(node, "num_heads");
    /* Five axes mean that query, key and value, or key and value, are packed together. */
    Dim key_width = in_rank(node, 0) == 5 ? in_dim(node, 0, 4) : dim_div(in_dim(node, 0, 2), heads);
    Dim value_width = key_width, total = length;
    if (node_input(node, VALUE))
        value_width = in_rank(node, VALUE) == 4 ? in_dim(node, VALUE, 3)
                                                : dim_div(in_dim(node, VALUE, 2), heads);
    if (node_input(node, KEY))
        total = in_dim(node, KEY, in_rank(node, KEY) == 4 ? 2 : 1);
    bool shares = node_input(node, SHARED_LENGTH) != NULL;
    if (node_input(node, PAST_KEY))
        total = shares ? in_dim(node, PAST_KEY, 2) : dim_add(in_dim(node, PAST_KEY, 2), total);
    OUT_SHAPE(node, 0, batch, length, dim_mul(heads, value_width));
    OUT_SHAPE(node, 1, batch, heads, total, key_width);
    OUT_SHAPE(node, 2, batch, heads, total, value_width);
    OUT_SHAPE(node, 3, batch, heads, length, shares ? NULL : total);
}

static void infer_group_query_attention(Node *node) {
    enum { KEY = 1, PAST_KEY = 3, TOTAL_LENGTH = 6 };
    if (in_rank(node, 0) != 3)
        return;
    Dim batch = in_dim(node, 0, 0), length = in_dim(node, 0, 1);
    Dim heads = attr_dim(node, "num_heads"), shared_heads = attr_dim(node, "kv_num_heads");
    Dim packed = node_input(node, KEY) ? heads : dim_add(heads, dim_mul_int(shared_heads, 2));
    Dim width = dim_div(in_dim(node, 0, 2), packed), total = in_scalar(node, TOTAL_LENGTH);
    OUT_SHAPE(node, 0, batch, length, dim_mul(heads, width));
    OUT_SHAPE(node, 3, batch, heads, length, total);

    /* A cache that already has room for the new positions keeps its size. */
    Dim room = node_input(node, PAST_KEY) ? dim_max(total, in_dim(node, PAST_KEY, 2)) : total;
    if (node_int(node, "sliding_window_cache", 0))
        room = in_dim(node, PAST_KEY, 2);
    for (int i = 0; i < 2; i++) {
        bool cached = node_input(node, PAST_KEY + i) != NULL;
        if (cached)
            out_dtype(node, 1 + i, in_type(node, PAST_KEY + i)->dtype);
        OUT_SHAPE(node, 1 + i, batch, shared_heads, room,
                  cached ? in_dim(node, PAST_KEY + i, 3) : width);
    }
}

const OpRule microsoft_attention_rules[] = {
    {OP_MsAttention, 0, infer_projecting_attention, NULL, NULL},
    {OP_MsQAttention, RULE_QUANTIZES, infer_projecting_attention, NULL, NULL},
    {OP_MsMultiHeadAttention, 0, infer_multi_head_attention, NULL, NULL},
    {OP_MsGroupQueryAttention, 0, infer_group_query_attention, NULL, NULL},
    {OP_MsRotaryEmbedding, 0, infer_like_input, NULL, NULL},
    {0},
};
