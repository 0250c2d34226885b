#include "rules/rules.h"

static bool is_unresolved(const Value *value) {
    return value && value->type.kind <= TYPE_TENSOR && !type_is_resolved(&value->type);
}

/* A Range over a size that was lost earlier loses nothing more. */
static bool holds_lost_size(const Value *value) {
    const Tensor *known = value ? value->known : NULL;
    for (int64_t i = 0; known && known->dtype == DT_SYMBOLIC && i < known->count; i++) {
        Dim size = ((const Sym *)known->data)[i].value;
        if (size && !dim_is_resolved(size))
            return true;
    }
    return false;
}

static void check(Checker *checker, Node *node) {
    if (node->fault || node->body || checker->may_not_run || is_missing_from_opset(node))
        return;
    for (int i = 0; i < node->input_count; i++)
        if (is_unresolved(node_input(node, i)) || holds_lost_size(node_input(node, i)))
            return;
    for (int i = 0; i < node->output_count; i++)
        if (is_unresolved(node->outputs[i])) {
            Ir *ir = node_ir(node);
            REPORT(checker, node, "'%s' is %s: %s", value_label(node->outputs[i]),
                   type_text(ir->space.scratch, &node->outputs[i]->type),
                   ir->rules[node->op] ? "the rest depends on data, or has no exact expression"
                                       : "onnxfix has no shape rule for this operator");
            return;
        }
}

const Rule unknown_shape_rule = {
    .code = "unknown-shape",
    .severity = ONNXFIX_NOTE,
    .check_node = check,
    .explanation =
        "At this node a shape stops following from the input dimensions. It depends on data, as "
        "after NonZero; or it has no exact expression, as after a Resize by a computed float; or "
        "onnxfix has no shape rule for the operator. Nodes further down are not listed again. The"
        " model runs, but a converter that needs static shapes stops here. `onnxfix explain FILE "
        "NODE` gives the cause and what you can do.",
};
