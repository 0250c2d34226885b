/* Element types that an operator's older versions do not take. */
#include "lower/lower.h"

/* The type that runtimes most likely have a kernel for comes first. */
static int wider_type(const Formal *formal, int dtype) {
    static const int candidates[] = {DT_INT32, DT_INT64, DT_FLOAT, DT_DOUBLE};
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (formal_takes(formal, candidates[i]) && dtype_fits_in(dtype, candidates[i]))
            return candidates[i];
    return DT_UNKNOWN;
}

static int first_unsupported_input(const Node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const Formal *formal = schema_input(node->schema, i);
        if (formal && in_type(node, i)->dtype && !formal_takes(formal, in_type(node, i)->dtype))
            return i;
    }
    return -1;
}

/* Computes in a type that holds every value of the original, and casts the results back. */
static bool widen(Node *node) {
    Builder b = dialect_at(node);
    Value **inputs = NEW_ARRAY(b.ir->space.scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        const Formal *formal = schema_input(node->schema, i);
        int dtype = in_type(node, i)->dtype;
        inputs[i] = node_input(node, i);
        if (!dtype || formal_takes(formal, dtype))
            continue;
        int wider = wider_type(formal, dtype);
        /* Integer arithmetic truncates and wraps, which floats do not. */
        if (!wider || (dtype_is_float(wider) && !dtype_is_float(dtype) &&
                       !node_has_flag(node, RULE_MOVES | RULE_RESHAPES)))
            return false;
        inputs[i] = build_cast(&b, inputs[i], wider);
    }
    Builder same = builder_at(node);
    Node *wide = build_node(&same, node->op, (Values){inputs, node->input_count}, attrs_of(node),
                            node->output_count);
    Value **results = NEW_ARRAY(b.ir->space.scratch, Value *, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->type.dtype)
            results[i] = build_cast(&b, wide->outputs[i], node->outputs[i]->type.dtype);
    return !wide->fault && !replace_outputs(node, (Values){results, node->output_count});
}

/* Outputs whose type an attribute names, as Cast's does. */
static const char *check_outputs(const Node *node) {
    for (int i = 0; i < node->output_count; i++) {
        const Formal *formal = schema_output(node->schema, i);
        int dtype = node->outputs[i] ? node->outputs[i]->type.dtype : DT_UNKNOWN;
        if (dtype && formal && !formal_takes(formal, dtype))
            return REASON(node, "at opset %d it cannot give %s", node->opset, dtype_name(dtype));
    }
    return NULL;
}

const char *settle_types(Node *node, Goal goal) {
    bool inputs_fit = first_unsupported_input(node) < 0;
    if (!inputs_fit || check_outputs(node)) {
        for (const Retyping *row = retypings; row->apply; row++)
            if (row->op == node->op && row->apply(node, goal))
                return NULL;
        if (!inputs_fit && !node->subgraph_count && widen(node))
            return NULL;
    }
    node->fault = FAULT_NONE;
    check_signature(node);
    return node->fault ? node->fault_message : check_outputs(node);
}

const Retyping retypings[] = {
    {0},
};
