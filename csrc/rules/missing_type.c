#include "ir/export.h"
#include "rules/rules.h"

/* What the type lacks, or NULL. The items of a container need no shape. */
static const char *gap_in(const Pb__Type *type, bool needs_shape) {
    if (!type)
        return "type";
    const Pb__TensorType *tensor = type->tensor_type ? type->tensor_type : type->sparse_tensor_type;
    const Pb__ContainerType *container =
        type->sequence_type ? type->sequence_type : type->optional_type;
    if (tensor && tensor->elem_type <= 0)
        return "element type";
    if (tensor)
        return needs_shape && !tensor->shape ? "shape" : NULL;
    if (container)
        return gap_in(container->elem_type, false) ? "item type" : NULL;
    if (type->map_type && type->map_type->key_type <= 0)
        return "key type";
    if (type->map_type)
        return gap_in(type->map_type->value_type, false) ? "value type" : NULL;
    if (type->opaque_type)
        return is_blank(type->opaque_type->name) ? "name for its opaque type" : NULL;
    return "type";
}

static void check_inputs(Checker *checker, const Graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        const Pb__Type *type = input->declared->type;
        const char *gap = gap_in(type, true);
        if (!gap)
            continue;
        onnxfix_finding *finding =
            REPORT(checker, NULL, "the input '%s' has no %s", value_label(input), gap);
        if ((!type || !type->base.n_unknown_fields) && !input->initializer && input->uses &&
            !input->type.dtype && input->type.kind <= TYPE_TENSOR)
            finding->severity = ONNXFIX_ERROR;
    }
}

static void check_outputs(Checker *checker, const Graph *graph) {
    for (int i = 0; i < graph->exit->input_count; i++) {
        const Value *output = node_input(graph->exit, i);
        const Pb__ValueInfo *old = graph->proto->output[i];
        const char *gap = gap_in(old->type, true);
        if (!gap && !checker->is_fixed)
            continue;
        const char *lasting_gap = gap_in(declare_output(graph->ir, output, old, true)->type, true);
        if (checker->is_fixed)
            gap = lasting_gap;
        if (gap)
            REPORT(checker, NULL, "the output '%s' has no %s", value_label(output), gap)->fixable =
                !lasting_gap;
    }
}

/* ONNX infers the types of a subgraph's inputs from the node's, and this one has no counterpart. */
static void check_loop(Checker *checker, Node *node) {
    if (node->op != OP_Loop || node->fault || node_input(node, 1))
        return;
    const Value *condition = node_subgraph(node, "body")->inputs.items[1];
    const Pb__ValueInfo *info = condition->declared;
    if (checker->is_fixed)
        info = declare_output(node_ir(node), condition, info, false);
    const char *gap = gap_in(info->type, true);
    if (gap)
        REPORT(checker, node, "its body's condition '%s' has no %s", value_label(condition), gap);
}

static void check(Checker *checker, Graph *graph) {
    if (graph->owner)
        return;
    check_inputs(checker, graph);
    check_outputs(checker, graph);
}

const Rule missing_type_rule = {
    .code = "missing-type",
    .severity = ONNXFIX_WARNING,
    .severities = "warning or error",
    .fixable_when = "outputs whose type and rank follow",
    .check_node = check_loop,
    .check_graph = check,
    .explanation =
        "An input or output of the model states no type, no element type or no shape, or a Loop "
        "without a condition has a body that states no type for it. A shape may "
        "have unknown dimensions, but ONNX asks for the rank. onnxruntime needs only the element "
        "types of the inputs, whose absence is an error; `onnx.checker` and most converters need "
        "the rest too. `fix` writes an output's type and shape where they follow from the inputs. "
        "Give an input its shape with `onnxfix fix --input-shape`.",
};
