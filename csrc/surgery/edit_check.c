/* Whether a transaction leaves the graph as sound as it found it. */
#include "surgery/edit.h"

static void require_one_dtype(Node *node, const Value *a, const Value *b) {
    if (a && b && a->type.dtype && b->type.dtype && a->type.dtype != b->type.dtype)
        node_fault(node, FAULT_TYPE, "'%s' is %s and '%s' is %s, but they must have one type",
                   value_label(a), dtype_name(a->type.dtype), value_label(b),
                   dtype_name(b->type.dtype));
}

static void check_results(Node *node) {
    const Node *exit = node->subgraphs[0].graph->exit;
    for (int i = 0; node->op == OP_If && i < node->output_count; i++)
        require_one_dtype(node, node_input(exit, i), node_input(node->subgraphs[1].graph->exit, i));
    for (int i = 1; node->op == OP_Loop && i < node->input_count; i++)
        require_one_dtype(node, exit->graph->inputs.items[i], node_input(exit, i - 1));
}

/* What inference passes over, since it only describes a model. */
static void check_further(Node *node) {
    for (int i = 0; node->schema && !node->fault && i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        const Formal *formal = schema_output(node->schema, i);
        if (output && output->type.dtype && formal->dtypes &&
            !formal_takes(formal, output->type.dtype))
            node_fault(node, FAULT_TYPE, "at opset %d it cannot give %s", node->opset,
                       dtype_name(output->type.dtype));
    }
    if (node->subgraph_count && !node->fault)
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
