/* What every change of version needs, around the adapter that some need. */
#include "lower/lower.h"

const Lowering *find_lowering(Op op, int version) {
    static const Lowering *const families[] = {
#define FAMILY(name) name##_lowerings,
#include "lower/families.def"
    };
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const Lowering *row = families[i]; row->op != OP_Unknown; row++)
            if (row->op == op && row->version == version)
                return row;
    return NULL;
}

static const char *carry_attributes(Node *node, const Schema *to) {
    const Schema *from = node->schema;
    for (int i = node->attr_count - 1; i >= 0; i--) {
        Attr attr = node->attrs[i];
        if (schema_attr(to, attr->name) || after_prefix(attr->name, "__"))
            continue;
        if (!attr_is_default(attr, schema_attr(from, attr->name)))
            return REASON(node, "its attribute '%s' has no equivalent %s opset %d", attr->name,
                          to < from ? "before" : "from", to < from ? from->since : to->since);
        node_remove_attr(node, attr->name);
    }
    for (int i = 0; i < from->attr_count; i++) {
        const AttrSchema *here = &from->attrs[i], *there = schema_attr(to, here->name);
        if (!there || !here->has_default || node_attr(node, here->name))
            continue;
        if (there->required || (there->has_default && (here->number != there->number ||
                                                       !same_string(here->string, there->string))))
            node_set_attr(node, attr_default(node_ir(node), here));
    }
    return NULL;
}

static const char *carry_operands(Node *node, const Schema *to) {
    while (node->input_count > to->min_inputs && !node_input(node, node->input_count - 1))
        node_set_input_count(node, node->input_count - 1);
    while (node->output_count > to->max_outputs &&
           !(node->outputs[node->output_count - 1] && node->outputs[node->output_count - 1]->uses))
        node->output_count--;
    if (node->input_count > to->max_inputs || node->output_count > to->max_outputs)
        return REASON(node, "version %d of the operator has fewer %s", to->since,
                      node->input_count > to->max_inputs ? "inputs" : "outputs");
    return NULL;
}

static const char *step(Node *node, Goal goal, Adapter convert, const Schema *to, int opset) {
    const Schema *from = node->schema;
    /* Adapters rely on the axes and sizes that inference has checked. */
    if (convert && node->fault)
        return node->fault_message;
    const char *problem = convert ? convert(node, goal) : NULL;
    if (problem || !node->graph || node->schema != from)
        return problem;
    if (!to)
        return REASON(node, "it has no exact form before opset %d", from->since);
    if (to->deprecated)
        return REASON(node, "it has no exact form at opset %d", opset);
    problem = carry_attributes(node, to);
    if (!problem)
        problem = carry_operands(node, to);
    if (!problem)
        node_set_op(node, node->op, opset);
    return problem;
}

const char *step_down(Node *node, Goal goal) {
    int version = node->schema->since;
    const Lowering *row = find_lowering(node->op, version);
    return step(node, goal, row ? row->down : NULL, schema_at(node->op, version - 1), version - 1);
}

const char *step_up(Node *node, Goal goal) {
    const Schema *to = schema_after(node->schema);
    const Lowering *row = find_lowering(node->op, to->since);
    return step(node, goal, row ? row->up : NULL, to, to->since);
}

const char *replace_outputs(Node *node, Values values) {
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i] || !node->outputs[i]->uses)
            continue;
        if (i >= values.count || !values.items[i])
            return REASON(node, "its output %d has no exact form there", i);
        value_replace(node->outputs[i], values.items[i]);
    }
    node_remove(node);
    return NULL;
}

const char *input_to_attribute(Node *node, int index, const char *attribute) {
    Ints list = value_ints(node_input(node, index));
    if (node_input(node, index) && !list.items)
        return REASON(node, "before opset %d, '%s' must be constant", node->schema->since,
                      attribute);
    if (list.items)
        node_set_attr(node, attr_ints(node_ir(node), attribute, list));
    node_set_input(node, index, NULL);
    return NULL;
}

const char *attribute_to_input(Node *node, const char *attribute, int index) {
    Builder b = builder_at(node);
    Ints list = node_ints(node, attribute);
    if (list.items)
        node_set_input(node, index, build_ints(&b, list));
    node_remove_attr(node, attribute);
    return NULL;
}
