#include "passes/passes.h"
#include "rules/flaws.h"

static bool declares_what_is_known(const Value *value) {
    const Pb__Type *type = value->declared ? value->declared->type : NULL;
    const Pb__Shape *shape = type && type->tensor_type ? type->tensor_type->shape : NULL;
    if (!shape || shape->n_dim != (size_t)value->type.rank)
        return false;
    /* An output's dimension that the user named stays named. */
    for (int i = 0; !value_is_output(value) && i < value->type.rank; i++)
        if (dim_is_constant(value->type.dims[i]) && !shape->dim[i]->has_dim_value)
            return false;
    return true;
}

static void check(Checker *checker, Node *node) {
    const Value *output = node_output(node, 0);
    if (node->op != OP_Resize || node->fault || !output->type.dims || !output->type.dtype ||
        is_in_function(node->graph))
        return;
    const char *shape = type_text(node_ir(node)->space.scratch, &output->type);
    if (!declares_what_is_known(output))
        REPORT(checker, node, "the file does not state its output shape, %s", shape);
    else if (checker->has_static_inputs && resize_can_be_pinned(node))
        REPORT(checker, node, "its output is always %s, but it has no constant sizes", shape);
}

const Rule resize_without_shape_rule = {
    .code = "resize-without-shape",
    .severity = ONNXFIX_WARNING,
    .fixable = true,
    .check_node = check,
    .explanation =
        "The file does not state a Resize's output shape, though it follows from the inputs. In a"
        " model with static inputs, a Resize that could have constant `sizes` and lacks them "
        "counts too. Converters then lose every later shape, and fail at the next node that needs"
        " a channel count. `fix` writes the shape and the sizes.",
};
