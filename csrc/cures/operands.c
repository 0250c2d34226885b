/* The same node, with its operands and attributes written another way. */
#include "cures/cures.h"
#include "passes/passes.h"

/* Also where the user asked for no simplification, since this node is in the way. */
static bool simplify_node(Node *node, const Attempt *attempt) {
    (void)attempt;
    Ir *ir = node_ir(node);
    const char *name = rewrite_node(node);
    if (name)
        ir_note_change(ir, name);
    return name != NULL;
}

static bool pin_operands(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = builder_at(node);
    bool changed = false;
    for (int i = 0; i < node->input_count; i++) {
        const Value *value = node_input(node, i);
        if (value && !value->constant && value->known && value->known->dtype != DT_SYMBOLIC) {
            node_set_input(node, i, build_constant(&b, value->known));
            changed = true;
        }
    }
    return changed;
}

/* Some parsers stumble over a default that is written out. Variant `i` drops only attribute `i`. */
static bool omit_default(Node *node, const Attempt *attempt) {
    if (!node->schema || attempt->variant >= node->attr_count)
        return false;
    Attr attr = node->attrs[attempt->variant];
    const AttrSchema *schema = schema_attr(node->schema, attr->name);
    if (!schema || schema->required || !attr_is_default(attr, schema))
        return false;
    node_remove_attr(node, attr->name);
    return effect_on(attempt->target, node) == EFFECT_NONE;
}

/* Others assume another default than ONNX does, or none. */
static bool write_defaults(Node *node, const Attempt *attempt) {
    int count = node->attr_count;
    for (int i = 0; node->schema && i < node->schema->attr_count; i++) {
        const AttrSchema *schema = &node->schema->attrs[i];
        if (schema->has_default && !node_attr(node, schema->name))
            node_set_attr(node, attr_default(node_ir(node), schema));
    }
    return node->attr_count > count && effect_on(attempt->target, node) == EFFECT_NONE;
}

static bool count_axis_from_front(Node *node, const Attempt *attempt) {
    const AttrSchema *schema = node->schema ? schema_attr(node->schema, "axis") : NULL;
    /* These count the axes of their output, or of a sequence's items. */
    if (!schema || node->op == OP_OneHot || node->op == OP_ConcatFromSequence)
        return false;
    int64_t axis = node_int(node, "axis", (int64_t)schema->number);
    if (axis >= 0 || axis < -in_rank(node, 0) || in_rank(node, 0) < 0)
        return false;
    node_set_attr(node, attr_int(node_ir(node), "axis", axis + in_rank(node, 0)));
    return effect_on(attempt->target, node) == EFFECT_NONE;
}

/* Relay makes a free variable of an initializer. Variant 0 leaves the first input, which may be a
 * weight, as it is. */
static bool make_constant_nodes(Node *node, const Attempt *attempt) {
    Builder b = builder_at(node);
    bool changed = false;
    for (int i = !attempt->variant; i < node->input_count; i++) {
        Value *value = node_input(node, i);
        if (!value || !value->constant || value->producer)
            continue;
        Attrs attrs = ATTRS(attr_tensor(b.ir, "value", value->constant));
        node_set_input(node, i, build_value(&b, OP_Constant, (Values){0}, attrs));
        changed = true;
    }
    return changed && effect_on(attempt->target, node) == EFFECT_NONE;
}

enum { MOST_ATTRIBUTES = 10 };

const Cure operands_cures[] = {
    {ANY_CURED_OP, NULL, simplify_node, 0},
    {ANY_CURED_OP, "pin-operand", pin_operands, 0},
    {ANY_CURED_OP, "omit-default", omit_default, MOST_ATTRIBUTES},
    {ANY_CURED_OP, "write-defaults", write_defaults, 0},
    {ANY_CURED_OP, "count-axis-from-front", count_axis_from_front, 0},
    {ANY_CURED_OP, "initializer-to-constant", make_constant_nodes, 2},
    {0},
};
