/* Replacing a node by its results. */
#include "passes/passes.h"

/* Roughly what a node takes in a file; results this small are always worth having. */
enum { NODE_BYTES = 128 };

static void replace_by_constants(Node *node, Tensor *const *results) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->uses)
            value_replace(node->outputs[i], graph_add_constant(node->graph, results[i],
                                                               value_label(node->outputs[i])));
    node_remove(node);
}

static bool constant_to_initializer(Node *node) {
    Value *output = node->outputs[0];
    /* An output needs its node, and before IR version 4 an initializer would add an input. */
    if (node->output_count != 1 || !output->constant || value_is_output(output) ||
        node_ir(node)->ir_version < 4)
        return false;
    replace_by_constants(node, &output->constant);
    return true;
}

/* Without DequantizeLinear, a Cast is what turns small integers back into large floats. */
static bool dequantizes(const Node *node) {
    const Type *input = in_type(node, 0);
    return (node->op == OP_Cast || node->op == OP_CastLike) &&
           (input->dtype == DT_INT8 || input->dtype == DT_UINT8) &&
           dtype_is_float(node->outputs[0]->type.dtype) && type_count(input) > MAX_TRACKED_ELEMENTS;
}

static bool is_concrete(const Value *value) {
    return value->constant || (value->known && value->known->dtype != DT_SYMBOLIC);
}

/* Returns false if an output's size is not known. */
static bool measure_growth(const Node *node, int64_t *growth) {
    *growth = 0;
    for (int i = 0; i < node->output_count; i++) {
        int64_t count = node->outputs[i] ? type_count(&node->outputs[i]->type) : -1;
        if (count < 0 || count > (int64_t)1 << 40)
            return false;
        if (node->outputs[i]->uses)
            *growth += count * dtype_bits(node->outputs[i]->type.dtype) / 8;
    }
    /* A reshaped constant is written as it was, and strings have no size to go by. */
    if (node_has_flag(node, RULE_RESHAPES) && node_input(node, 0)->constant)
        *growth = tensor_stored_bytes(node_input(node, 0)->constant);
    for (int i = 0; i < node->input_count; i++)
        *growth -= bytes_freed(node, i);
    /* The node's own room is a guess, so it pays for no other node's result. */
    if (*growth > 0)
        *growth = max_int(*growth - NODE_BYTES, 0);
    return true;
}

static Tensor **compute(Node *node) {
    TensorSpace space = node_ir(node)->space;
    Tensor **results = NEW_ARRAY(space.scratch, Tensor *, node->output_count);
    int64_t sizes[MAX_RANK];
    bool all_known = true;
    for (int i = 0; i < node->output_count; i++) {
        results[i] = node->outputs[i]->known;
        all_known &= is_concrete(node->outputs[i]);
    }
    if (all_known)
        return results;
    Tensor *source = node_has_flag(node, RULE_RESHAPES) ? node_input(node, 0)->constant : NULL;
    if (source && type_is_static(&node->outputs[0]->type, sizes)) {
        results[0] = tensor_reshaped(space, source, node->outputs[0]->type.rank, sizes);
        return results;
    }
    if (node->op == OP_Transpose && in_rank(node, 0) == 2 && transpose_order(node).items[0] == 1)
        results[0] = tensor_transposed(space, node_input(node, 0)->constant);
    if (node->op == OP_Transpose && results[0])
        return results;
    results = evaluate_node(node);
    for (int i = 0; results && i < node->output_count; i++)
        if (node->outputs[i]->uses)
            results[i] = tensor_keep(space, results[i]);
    return results;
}

static bool can_compute(const Node *node) {
    bool inputs_known = true, outputs_known = true;
    for (int i = 0; i < node->input_count && inputs_known; i++)
        inputs_known = !node_input(node, i) || is_concrete(node_input(node, i));
    for (int i = 0; i < node->output_count && outputs_known; i++)
        outputs_known = node->outputs[i] && is_concrete(node->outputs[i]);
    return outputs_known || (inputs_known && (node_ir(node)->rules[node->op]->evaluate ||
                                              node_has_flag(node, RULE_RESHAPES)));
}

bool fold_node(Node *node) {
    Ir *ir = node_ir(node);
    int64_t growth;
    /* An Identity is cheaper to bypass, and one that remains gives an output its name. */
    if (node->op == OP_Constant || node->op == OP_Identity || !node->output_count ||
        !ir->rules[node->op] || !can_compute(node) || dequantizes(node) ||
        !measure_growth(node, &growth) || !afford(ir, growth))
        return false;
    Tensor **results = compute(node);
    if (!results) {
        afford(ir, -growth);
        return false;
    }
    replace_by_constants(node, results);
    return true;
}

const Rewrite fold_rewrites[] = {
    {OP_Constant, "constant-to-initializer", constant_to_initializer},
    {ANY_OP, "fold-constant", fold_node},
    {0},
};
