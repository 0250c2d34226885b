/* Equal constants, and nodes that repeat an earlier computation. */
#include "passes/passes.h"
#include "targets/target.h"

static bool is_twin_constant(const void *entry, const void *key) {
    const Value *earlier = entry, *value = key;
    return earlier == value ||
           (earlier->constant && graph_is_within(value->graph, earlier->graph) &&
            tensor_equal(value->graph->ir->space, earlier->constant, value->constant));
}

static bool is_constant_out_of_reach(const void *entry, const void *graph) {
    const Value *value = entry;
    return !value->constant || !graph_is_within(graph, value->graph);
}

static bool is_constant_in_reach(const void *entry, const void *graph) {
    return !is_constant_out_of_reach(entry, graph);
}

static int objections_to(Node *node, Node *other) {
    const Target *target = node_ir(node)->target;
    bool has_other = other && other != other->graph->exit;
    return target ? (int)effect_on(target, node) + (has_other ? (int)effect_on(target, other) : 0)
                  : 0;
}

/* A runtime may mind a constant with a second reader, or one of two ways to store it. */
static bool share_unless_worse(Node *node, int index, Value *twin) {
    Value *own = node_input(node, index);
    Node *other = twin->uses ? twin->uses->node : NULL;
    int before = objections_to(node, other);
    node_set_input(node, index, twin);
    if (objections_to(node, other) <= before)
        return true;
    node_set_input(node, index, own);
    return false;
}

void share_constants(Seen *seen, Node *node) {
    Ir *ir = node_ir(node);
    /* Quantizers give each consumer its own weight and DequantizeLinear on purpose. */
    for (int i = node_has_flag(node, RULE_QUANTIZES); i < node->input_count; i++) {
        Value *value = node_input(node, i);
        if (!value || !value->constant || value->producer)
            continue;
        uint64_t hash = tensor_hash(ir->space, value->constant);
        Value *twin = table_find(&seen->constants, hash, is_twin_constant, value);
        /* Sparse weights agree in their samples, and comparing each with each would be slow. */
        if (!twin && table_find(&seen->constants, hash, is_constant_in_reach, node->graph)) {
            hash = tensor_full_hash(ir->space, value->constant);
            twin = table_find(&seen->constants, hash, is_twin_constant, value);
        }
        if (!twin) {
            table_renew(ir->arena, &seen->constants, hash, value, is_constant_out_of_reach,
                        node->graph);
        } else if (twin != value && share_unless_worse(node, i, twin)) {
            ir_note_change(ir, "merge-duplicate-constant");
        }
    }
}

static bool is_commutative(const Node *node) {
    switch (node->op) {
    case OP_Add:
    case OP_Mul:
    case OP_And:
    case OP_Or:
    case OP_Equal:
        return true;
    default:
        return false;
    }
}

/* An absent attribute equals one that is written with its default. */
static bool attrs_are_in(const Node *a, const Node *b) {
    for (int i = 0; i < a->attr_count; i++) {
        Attr other = node_attr(b, a->attrs[i]->name);
        if (other ? !attr_equal(node_ir(a), a->attrs[i], other)
                  : !a->schema ||
                        !attr_is_default(a->attrs[i], schema_attr(a->schema, a->attrs[i]->name)))
            return false;
    }
    return true;
}

static bool same_inputs(const Node *a, const Node *b) {
    if (is_commutative(a) && node_input(a, 0) == node_input(b, 1) &&
        node_input(a, 1) == node_input(b, 0))
        return true;
    for (int i = 0; i < a->input_count || i < b->input_count; i++)
        if (node_input(a, i) != node_input(b, i))
            return false;
    return true;
}

static bool is_twin_node(const void *entry, const void *key) {
    const Node *earlier = entry, *node = key;
    if (earlier == node || !earlier->graph || earlier->op != node->op ||
        earlier->schema != node->schema || earlier->output_count != node->output_count ||
        !same_inputs(earlier, node) || !graph_is_within(node->graph, earlier->graph))
        return false;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !earlier->outputs[i])
            return false;
    return attrs_are_in(earlier, node) && attrs_are_in(node, earlier);
}

static uint64_t node_hash(const Node *node) {
    uint64_t hash = 0;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i))
            hash += hash_mix(is_commutative(node) ? 0 : (uint64_t)i << 32, node_input(node, i)->id);
    for (int i = 0; i < node->attr_count; i++) {
        Attr attr = node->attrs[i];
        if (!node->schema || !attr_is_default(attr, schema_attr(node->schema, attr->name)))
            hash += attr_hash(node_ir(node), attr);
    }
    return hash_mix(hash, node->op);
}

static bool is_mergeable(const Node *node) {
    return node_ir(node)->rules[node->op] && node->op != OP_Call && node->op != OP_Constant &&
           node->op != OP_Identity && !node->subgraph_count && !node->fault &&
           !node_has_flag(node, RULE_RANDOM | RULE_QUANTIZES);
}

static bool is_node_out_of_reach(const void *entry, const void *graph) {
    return !graph_is_within(graph, ((const Node *)entry)->graph);
}

void remember_node(Seen *seen, Node *node) {
    if (is_mergeable(node))
        table_renew(node_ir(node)->arena, &seen->nodes, node_hash(node), node, is_node_out_of_reach,
                    node->graph);
}

bool merge_duplicate(Seen *seen, Node *node) {
    Node *twin =
        is_mergeable(node) ? table_find(&seen->nodes, node_hash(node), is_twin_node, node) : NULL;
    if (!twin)
        return false;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            value_replace(node->outputs[i], twin->outputs[i]);
    node_remove(node);
    return true;
}
