#include "rules/data_files.h"

static void check_initializers(Checker *checker, Graph *graph) {
    if (graph == graph->ir->graph)
        report_data_files(checker, graph->ir, false);
    for (size_t i = 0; i < graph->initializers.count; i++) {
        const Value *value = graph->initializers.items[i];
        if (value->initializer && value->initializer->problem &&
            !lacks_data_file(graph->ir, value->initializer->proto))
            REPORT(checker, NULL, "the initializer '%s' cannot be read: %s", value_label(value),
                   value->initializer->problem);
    }
}

static void check_attributes(Checker *checker, Node *node) {
    if (node->op == OP_Constant && (node->fault || node->outputs[0]->constant))
        return;
    TensorSpace space = node_ir(node)->space;
    space.arena = space.scratch;
    for (int i = 0; i < node->attr_count; i++) {
        Attr attr = node->attrs[i];
        const char *problem = attr->t ? tensor_from_proto(space, attr->t)->problem : NULL;
        if (problem && !lacks_data_file(node_ir(node), attr->t))
            REPORT(checker, node, "its attribute '%s' cannot be read: %s",
                   attr->name ? attr->name : "", problem);
    }
}

const Rule unreadable_tensor_rule = {
    .code = "unreadable-tensor",
    .severity = ONNXFIX_ERROR,
    .check_node = check_attributes,
    .check_graph = check_initializers,
    .explanation =
        "The data of an initializer or a tensor attribute has the wrong length, is missing, or "
        "lies [outside the model's folder](files.md#external-data). No runtime can load the "
        "model. If the model was moved, bring its data file along. A data file gives one finding, "
        "however many tensors it holds.",
};
