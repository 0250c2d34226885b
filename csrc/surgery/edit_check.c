/* Whether a transaction leaves the graph as sound as it found it. */
#include "surgery/edit.h"

static void check_further(Node *node) {
    check_results(node);
    if (!node->body)
        return;
    FOR_NODES (inner, node->body) {
        check_further(inner);
        if (inner->fault)
            node_fault(node, inner->fault, "in its function, %s: %s", node_op_text(inner),
                       inner->fault_message);
    }
}

void tolerate_faults(Editor *editor, Node *node) {
    check_further(node);
    node_record(editor, node)->tolerated = node->fault;
}

bool is_incomplete_output(const Value *value) {
    const Pb__Type *declared = value->declared ? value->declared->type : NULL;
    if (value->type.kind != TYPE_TENSOR)
        return !value->type.kind;
    bool has_rank =
        value->type.dims || (declared && declared->tensor_type && declared->tensor_type->shape);
    return !value->type.dtype || !has_rank;
}

void check_edits(Editor *editor) {
    for (size_t i = 0; i < editor->suspects.count; i++) {
        Node *node = editor->suspects.items[i];
        NodeRecord *record = node_record(editor, node);
        if (!node_exists(editor, node))
            continue;
        remember_inference(node);
        check_further(node);
        if (node->fault && node->fault != record->tolerated)
            REFUSE(editor, NODE_FORMAT " would be invalid: %s", NODE_WORDS(node),
                   node->fault_message);
        REMEMBER(editor->ir, record->tolerated);
        record->tolerated = node->fault;
    }
    const Node *exit = editor->ir->graph->exit;
    for (int i = 0; i < exit->input_count; i++) {
        const Value *output = node_input(exit, i);
        if (is_incomplete_output(output) && !node_record(editor, exit)->ports[i].was_incomplete)
            REFUSE(editor,
                   "the output '%s' would have no known %s; state it, or that of the value where "
                   "it is lost, with declare(dtype, shape) or a new node's types=[(dtype, shape)]",
                   value_label(output), output->type.dtype ? "rank" : "type");
    }
}
