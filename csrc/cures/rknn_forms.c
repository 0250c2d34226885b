/* Forms that only RKNN needs. */
#include "cures/recurrent.h"

/* RKNN drops a GRU's sequence if nothing reads it, and then misses it. The last state is a step of
 * that sequence: its last one, or its first where the layer runs backwards. */
static bool take_state_from_sequence(Node *node, const Attempt *attempt) {
    (void)attempt;
    Layer layer;
    Value *inputs[RNN_INPUTS], *states[2];
    if (output_is_used(node, 0) || node_input(node, RNN_LENGTHS) || !read_layer(node, &layer))
        return false;
    int64_t length = fixed_size(node_input(node, RNN_X), 0);
    if (length < 1)
        return false;
    for (int i = 0; i < RNN_INPUTS; i++)
        inputs[i] = node_input(node, i);
    Builder *b = &layer.b, own = builder_at(node);
    Value *sequence = build_value(&own, OP_GRU, (Values){inputs, RNN_INPUTS}, attrs_of(node));
    for (int i = 0; i < layer.directions; i++) {
        int64_t step = i || layer.is_reversed ? 0 : length - 1;
        states[i] =
            build_slice(b, sequence, INTS(step, i), INTS(step + 1, i + 1), INTS(0, 1), (Ints){0});
    }
    Value *state =
        build_squeeze(b, build_concat(b, (Values){states, layer.directions}, 1), INTS(0));
    return !replace_outputs(node, VALUES(NULL, state));
}

const Cure rknn_forms_cures[] = {
    {OP_GRU, "state-from-sequence", take_state_from_sequence, 0},
    {0},
};
