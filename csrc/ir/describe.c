/* How messages refer to a node. */
#include "ir/graph.h"

const char *node_op_text(const Node *node) {
    bool as_read = node->op == OP_Unknown || node->op == OP_Call;
    const char *domain = as_read ? node->proto->domain : op_domain(node->op);
    const char *name = as_read ? node->proto->op_type : op_name(node->op);
    if (!name)
        name = "";
    return is_standard_domain(domain) ? name
                                      : arena_format(node_ir(node)->arena, "%s::%s", domain, name);
}

const char *node_label(const Node *node) {
    if (node->origin && !is_blank(node->origin->name))
        return node->origin->name;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            return value_label(node->outputs[i]);
    return "";
}
