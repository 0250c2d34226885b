/* Whether a node has the inputs, outputs, attributes and types that its schema asks for. */
#include "ops/ops.h"

static void check_counts(Node *node) {
    const Schema *schema = node->schema;
    if (node->input_count < schema->min_inputs || node->input_count > schema->max_inputs)
        node_fault(node, FAULT_SIGNATURE, "at opset %d it cannot have %d input%s", node->opset,
                   node->input_count, node->input_count == 1 ? "" : "s");
    if (node->output_count < schema->min_outputs || node->output_count > schema->max_outputs)
        node_fault(node, FAULT_SIGNATURE, "at opset %d it cannot have %d output%s", node->opset,
                   node->output_count, node->output_count == 1 ? "" : "s");
    for (int i = 0; !node->fault && i < node->input_count; i++)
        if (!node_input(node, i) &&
            !(schema_input(schema, i)->flags & (FORMAL_OPTIONAL | FORMAL_HETEROGENEOUS)))
            node_fault(node, FAULT_SIGNATURE, "input %d is required, but empty", i);
    for (int i = 0; !node->fault && i < node->output_count; i++)
        if (!node->outputs[i] && schema->max_outputs < INT32_MAX &&
            !(schema_output(schema, i)->flags & FORMAL_OPTIONAL))
            node_fault(node, FAULT_SIGNATURE, "output %d is required, but empty", i);
}

static void check_attributes(Node *node) {
    for (int i = 0; i < node->attr_count; i++) {
        Attr attr = node->attrs[i];
        const AttrSchema *expected = schema_attr(node->schema, attr->name);
        const char *name = attr->name ? attr->name : "";
        /* ONNX leaves names with two underscores to the tools, and all for one operator. */
        if (!expected && !after_prefix(name, "__") && node->schema->op != OP_LayerNormalization)
            node_fault(node, FAULT_SIGNATURE, "at opset %d it has no attribute '%s'", node->opset,
                       name);
        else if (expected && (attr->type != expected->type || attr_lacks_message(attr)))
            node_fault(node, FAULT_SIGNATURE, "the attribute '%s' has the wrong type", name);
    }
    for (int i = 0; i < node->schema->attr_count; i++) {
        const AttrSchema *expected = &node->schema->attrs[i];
        if (expected->required && !node_attr(node, expected->name))
            node_fault(node, FAULT_SIGNATURE, "the attribute '%s' is required", expected->name);
    }
}

static bool formal_accepts(const Formal *formal, const Type *type) {
    switch (type->kind) {
    case TYPE_TENSOR:
        return !type->dtype || formal_takes(formal, type->dtype);
    case TYPE_SEQUENCE:
        return formal->flags & FORMAL_TAKES_SEQUENCE;
    case TYPE_OPTIONAL:
        return formal->flags & FORMAL_TAKES_OPTIONAL;
    default:
        return true;
    }
}

static void check_types(Node *node) {
    enum { MAX_VARIABLES = 16 };
    const Value *bound[MAX_VARIABLES] = {0};
    Arena *scratch = node_ir(node)->space.scratch;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        const Formal *formal = schema_input(node->schema, i);
        if (!input)
            continue;
        if (!formal_accepts(formal, &input->type))
            node_fault(node, FAULT_TYPE, "at opset %d it does not take '%s', which is %s",
                       node->opset, value_label(input), type_text(scratch, &input->type));
        if (!input->type.dtype || (formal->flags & FORMAL_HETEROGENEOUS) ||
            formal->variable >= MAX_VARIABLES)
            continue;
        const Value *earlier = bound[formal->variable];
        if (earlier && earlier->type.dtype != input->type.dtype)
            node_fault(node, FAULT_TYPE, "'%s' is %s and '%s' is %s, but they must have one type",
                       value_label(earlier), dtype_name(earlier->type.dtype), value_label(input),
                       dtype_name(input->type.dtype));
        bound[formal->variable] = input;
    }
}

void check_signature(Node *node) {
    check_counts(node);
    check_attributes(node);
    if (!node->fault)
        check_types(node);
}

static void require_one_dtype(Node *node, const Value *a, const Value *b) {
    if (a && b && a->type.dtype && b->type.dtype && a->type.dtype != b->type.dtype)
        node_fault(node, FAULT_TYPE, "'%s' is %s and '%s' is %s, but they must have one type",
                   value_label(a), dtype_name(a->type.dtype), value_label(b),
                   dtype_name(b->type.dtype));
}

static void check_subgraph_results(Node *node) {
    const Node *exit = node->subgraphs[0].graph->exit;
    for (int i = 0; node->op == OP_If && i < node->output_count; i++)
        require_one_dtype(node, node_input(exit, i), node_input(node->subgraphs[1].graph->exit, i));
    for (int i = 1; node->op == OP_Loop && i < node->input_count; i++)
        require_one_dtype(node, exit->graph->inputs.items[i], node_input(exit, i - 1));
}

/* What the type variables of a signature cannot say. */
static void check_related_types(Node *node) {
    Arena *scratch = node_ir(node)->space.scratch;
    const Type *first = in_type(node, 0), *second = in_type(node, 1);
    if (node->op == OP_SequenceInsert && first->element && first->element->dtype && second->dtype &&
        first->element->dtype != second->dtype)
        node_fault(node, FAULT_TYPE, "it inserts %s into %s", dtype_name(second->dtype),
                   type_text(scratch, first));
    int result = node->op == OP_BitCast ? node->outputs[0]->type.dtype : 0;
    if (result && first->dtype && dtype_bits(result) != dtype_bits(first->dtype))
        node_fault(node, FAULT_TYPE, "%s and %s differ in width", dtype_name(first->dtype),
                   dtype_name(result));
}

void check_results(Node *node) {
    if (!node->fault)
        check_related_types(node);
    for (int i = 0; node->schema && !node->fault && i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        const Formal *formal = schema_output(node->schema, i);
        if (output && output->type.dtype && formal->dtypes &&
            !formal_takes(formal, output->type.dtype))
            node_fault(node, FAULT_TYPE, "at opset %d it cannot give %s", node->opset,
                       dtype_name(output->type.dtype));
    }
    if (node->subgraph_count && node->op != OP_Unknown && !node->fault)
        check_subgraph_results(node);
}

void apply_contrib_signature(Node *node) {
    static const struct {
        const char *required;
        int typed_like;
    } signatures[OP_COUNT] = {
#define CONTRIB(id, domain, name, required, typed_like) [OP_##id] = {required, typed_like},
#include "ir/contrib.def"
#undef CONTRIB
    };
    for (const char *digit = signatures[node->op].required; digit && *digit; digit++)
        if (!node_input(node, *digit - '0'))
            node_fault(node, FAULT_SIGNATURE, "input %c is required, but empty", *digit);
    if (!node_output(node, 0) && node->op != OP_MsDynamicQuantizeLSTM)
        node_fault(node, FAULT_SIGNATURE, "output 0 is required, but empty");
    for (int i = 0; i < node->output_count; i++)
        out_dtype(node, i, in_type(node, signatures[node->op].typed_like)->dtype);
}
