/* A weight's data is missing, outside the model's folder, or of the wrong length. */
#include "rules/rules.h"

static void check_initializers(Checker *checker, Graph *graph) {
    for (size_t i = 0; i < graph->initializers.count; i++) {
        const Value *value = graph->initializers.items[i];
        if (value->initializer && value->initializer->problem)
            REPORT(checker, NULL, "the initializer '%s' cannot be read: %s", value_label(value),
                   value->initializer->problem);
    }
}

static void check_constant(Checker *checker, Node *node) {
    Attr value = node->op == OP_Constant && !node->fault ? node_attr(node, "value") : NULL;
    if (value && !node->outputs[0]->constant)
        REPORT(checker, node, "its value cannot be read: %s",
               tensor_from_proto(node_ir(node)->space, value->t)->problem);
}

const Rule unreadable_tensor_rule = {"unreadable-tensor", ONNXFIX_ERROR, false, check_constant,
                                     check_initializers};
