/* Recurrent layers. */
#include "ops/ops.h"

void infer_recurrent(Node *node) {
    enum { RECURRENCE = 2 };
    bool batch_first = node_int(node, "layout", 0);
    require_rank(node, 0, 3, 3);
    Dim steps = in_dim(node, 0, batch_first), batch = in_dim(node, 0, !batch_first);
    Dim directions = dim_of(node, node_string_is(node, "direction", "", "bidirectional") ? 2 : 1);
    Dim hidden = attr_dim(node, "hidden_size");
    if (!hidden && node->schema)
        hidden = in_dim(node, RECURRENCE, 2);
    if (batch_first)
        OUT_SHAPE(node, 0, batch, steps, directions, hidden);
    else
        OUT_SHAPE(node, 0, steps, directions, batch, hidden);
    for (int i = 1; i < node->output_count; i++)
        OUT_SHAPE(node, i, batch_first ? batch : directions, batch_first ? directions : batch,
                  hidden);
}

const OpRule recurrent_rules[] = {
    {OP_RNN, 0, infer_recurrent, NULL, NULL},
    {OP_GRU, 0, infer_recurrent, NULL, NULL},
    {OP_LSTM, 0, infer_recurrent, NULL, NULL},
    {0},
};
