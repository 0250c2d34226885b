/* The attention operators of ai.onnx. */
#include "ops/ops.h"

/* A query, key or value, whether its heads have an axis of their own or share the last one. */
typedef struct Heads {
    Dim batch, count, length, width;
} Heads;

static Heads heads_of(const Node *node, int index, Dim count) {
    if (in_rank(node, index) == 4)
        return (Heads){in_dim(node, index, 0), in_dim(node, index, 1), in_dim(node, index, 2),
                       in_dim(node, index, 3)};
    return (Heads){in_dim(node, index, 0), count, in_dim(node, index, 1),
                   dim_div(in_dim(node, index, 2), count)};
}

static void infer_attention(Node *node) {
    enum { PAST_KEY = 4 };
    for (int i = 0; i < 3; i++)
        require_rank(node, i, 3, 4);
    require_rank(node, PAST_KEY, 4, 4);
    Heads query = heads_of(node, 0, attr_dim(node, "q_num_heads"));
    Heads key = heads_of(node, 1, attr_dim(node, "kv_num_heads"));
    Heads value = heads_of(node, 2, attr_dim(node, "kv_num_heads"));
    Dim total =
        node_input(node, PAST_KEY) ? dim_add(in_dim(node, PAST_KEY, 2), key.length) : key.length;
    if (in_rank(node, 0) == 4)
        OUT_SHAPE(node, 0, query.batch, query.count, query.length, value.width);
    else if (in_rank(node, 0) == 3)
        OUT_SHAPE(node, 0, query.batch, query.length, dim_mul(query.count, value.width));
    OUT_SHAPE(node, 1, query.batch, key.count, total, key.width);
    OUT_SHAPE(node, 2, query.batch, key.count, total, value.width);
    OUT_SHAPE(node, 3, query.batch, query.count, query.length, total);
}

static void infer_linear_attention(Node *node) {
    enum { PAST_STATE = 3 };
    for (int i = 0; i < 3; i++)
        require_rank(node, i, 3, 3);
    Dim own_heads = attr_dim(node, "v_num_heads");
    Heads query = heads_of(node, 0, attr_dim(node, "q_num_heads"));
    Heads value = heads_of(node, 2, own_heads ? own_heads : attr_dim(node, "kv_num_heads"));
    OUT_SHAPE(node, 0, query.batch, query.length,
              dim_mul(own_heads ? own_heads : query.count, value.width));
    OUT_SHAPE(node, 1, query.batch, value.count, query.width, value.width);
    OUT_SHAPE(node, 2, query.batch, query.length, value.count, query.width, value.width);
    for (int i = 1; i < 3 && !node_input(node, PAST_STATE); i++)
        out_dtype(node, i, in_type(node, 0)->dtype);
}

const OpRule attention_rules[] = {
    {OP_Attention, 0, infer_attention, NULL, NULL},
    {OP_LinearAttention, 0, infer_linear_attention, NULL, NULL},
    {OP_RotaryEmbedding, 0, infer_like_input, NULL, NULL},
    {0},
};
