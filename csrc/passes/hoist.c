/* A Transpose or reshape moves up through element-wise arithmetic to meet one of its own kind, as
 * around the GELU between two of GPT-2's linear layers. The two then merge. */
#include "passes/passes.h"

enum { MAX_REGION = 16 };

/* Element-wise nodes that read single numbers, each other, and one tensor from outside. */
typedef struct Region {
    const Node *nodes[MAX_REGION]; /* each after those that it reads */
    int count;
    Value *entry;
} Region;

static int position_in(const Region *region, const Node *node) {
    for (int i = 0; i < region->count; i++)
        if (region->nodes[i] == node)
            return i;
    return -1;
}

static bool add_to_region(Region *region, const Node *last, Value *value, int depth) {
    const Node *node = value->producer;
    if (value == region->entry || (node && position_in(region, node) >= 0))
        return true;
    if (!node || node->fault || node->graph != last->graph || node->opset != last->opset ||
        !type_same_shape(&value->type, in_type(last, 0)))
        return false;
    if (!node_has_flag(node, RULE_ELEMENTWISE) || !node->schema || node->output_count != 1) {
        bool is_first = !region->entry;
        region->entry = value;
        return is_first;
    }
    for (int i = 0; i < node->input_count; i++) {
        Value *input = node_input(node, i);
        bool is_number = !input || (type_count(&input->type) == 1 &&
                                    input->type.rank <= last->outputs[0]->type.rank);
        if (!is_number && (depth == MAX_REGION || !add_to_region(region, last, input, depth + 1)))
            return false;
    }
    if (region->count == MAX_REGION)
        return false;
    region->nodes[region->count++] = node;
    return true;
}

static bool is_read_only_inside(const Region *region, const Node *last, const Value *value) {
    FOR_USES (use, value)
        if (use != last->inputs && position_in(region, use->node) < 0)
            return false;
    return true;
}

static bool will_merge(const Node *node, const Value *entry) {
    if (node->op == OP_Transpose)
        return value_made_by(entry, OP_Transpose) != NULL;
    const Node *first = reshaping_producer(entry);
    return first && can_reshape_to(in_type(first, 0), &node->outputs[0]->type);
}

static bool hoist(Node *node) {
    Region region = {.count = 0};
    if (!node->outputs[0]->type.dims || type_count(in_type(node, 0)) == 1 ||
        !value_sole_user(node_input(node, 0)) ||
        !add_to_region(&region, node, node_input(node, 0), 0) || !region.count || !region.entry ||
        !will_merge(node, region.entry) || !is_read_only_inside(&region, node, region.entry))
        return false;
    for (int i = 0; i < region.count; i++)
        if (!is_read_only_inside(&region, node, region.nodes[i]->outputs[0]))
            return false;

    Builder b = builder_at(node);
    Value *entry =
        build_value(&b, node->op, VALUES(region.entry, node_input(node, 1)), attrs_of(node));
    Value *copies[MAX_REGION] = {0};
    for (int i = 0; i < region.count; i++) {
        const Node *old = region.nodes[i];
        Value **inputs = NEW_ARRAY(b.ir->space.scratch, Value *, old->input_count);
        for (int j = 0; j < old->input_count; j++) {
            Value *input = node_input(old, j);
            int source = input ? position_in(&region, input->producer) : -1;
            inputs[j] = input == region.entry ? entry : source >= 0 ? copies[source] : input;
        }
        copies[i] = build_value(&b, old->op, (Values){inputs, old->input_count}, attrs_of(old));
    }
    return replace_node(node, copies[region.count - 1]);
}

const Rewrite hoist_rewrites[] = {
    {OP_Transpose, "merge-transposes", hoist}, {OP_Reshape, "merge-reshapes", hoist},
    {OP_Flatten, "merge-reshapes", hoist},     {OP_Squeeze, "merge-reshapes", hoist},
    {OP_Unsqueeze, "merge-reshapes", hoist},   {0},
};
