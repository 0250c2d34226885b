/* The batch-first layout of RNN, GRU and LSTM. */
#include "lower/lower.h"

static const char *layout_down(Node *node, Goal goal) {
    (void)goal;
    enum { MOST_INPUTS = 8, MOST_OUTPUTS = 3, INITIAL_H = 5, INITIAL_C = 6 };
    if (!node_int(node, "layout", 0))
        return NULL;
    Builder b = dialect_at(node);
    Value *inputs[MOST_INPUTS], *results[MOST_OUTPUTS];
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = node_input(node, i);
        if (inputs[i] && (i == 0 || i == INITIAL_H || i == INITIAL_C))
            inputs[i] = build_transpose(&b, inputs[i], INTS(1, 0, 2));
    }
    node_remove_attr(node, "layout");
    Node *time_first = build_node(&b, node->op, (Values){inputs, node->input_count}, attrs_of(node),
                                  node->output_count);
    for (int i = 0; i < node->output_count; i++)
        results[i] =
            node->outputs[i] && node->outputs[i]->uses
                ? build_transpose(&b, time_first->outputs[i], i ? INTS(1, 0, 2) : INTS(2, 0, 1, 3))
                : NULL;
    return replace_outputs(node, (Values){results, node->output_count});
}

const Lowering recurrent_lowerings[] = {
    {OP_GRU, 14, layout_down, NULL, 0, NULL},
    {OP_LSTM, 14, layout_down, NULL, 0, NULL},
    {OP_RNN, 14, layout_down, NULL, 0, NULL},
    {0},
};
