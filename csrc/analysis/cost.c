/* How subgraphs and functions add up. */
#include "analysis/cost.h"

Cost *cost_add(Costs *costs, const Node *node) {
    VEC_PUSH(node_ir(node)->arena, *costs,
             (Cost){.node = node_label(node), .op = node_op_text(node)});
    return &costs->items[costs->count - 1];
}

/* On its own, "batch size" is printed as it is. Only within an expression does it get its alias. */
static const char *operand_text(Arena *arena, Dim size, DimPool *pool) {
    const char *text = dim_text(size);
    if (dim_find_symbol(pool, text) != size)
        return text;
    text = dim_text(dim_mul_int(size, -1));
    text += strspn(text, "(-");
    return arena_substring(arena, text, strcspn(text, ")"));
}

bool cost_multiply(Cost *cost, Ir *ir, Dim size) {
    if (!dim_is_resolved(size))
        return false;
    /* Taking products apart lets like terms of different nodes be collected. */
    Dim parts[MAX_FACTORS];
    int count = dim_is_constant(size) ? 0 : dim_factors(size, parts);
    Dim symbolic = dim_product(ir->dims, parts, count);
    int64_t number = 1;
    if (!dim_value(dim_div(size, symbolic), &number) || dim_mul_int(symbolic, number) != size) {
        parts[0] = size;
        number = count = 1;
    }
    if (number < 0)
        return false;
    VEC_PUSH(ir->arena, cost->factors, (Factor){.number = number});
    for (int i = 0; i < count; i++)
        VEC_PUSH(ir->arena, cost->factors,
                 (Factor){.expression = operand_text(ir->arena, parts[i], ir->dims)});
    return true;
}

static Dim scan_length(const Node *node) {
    int first = node->input_count - (int)node_int(node, "num_scan_inputs", 0);
    if (node->opset < 9)
        return node_input(node, 0) ? NULL : dim_mul(in_dim(node, first, 0), in_dim(node, first, 1));
    int64_t axis = ints_at(node_ints(node, "scan_input_axes"), 0, 0);
    return axis > -MAX_RANK && axis < MAX_RANK ? in_dim(node, first, (int)axis) : NULL;
}

static Dim repetitions(const Node *node) {
    switch (node->op) {
    case OP_Loop:
        return loop_trip_count(node);
    case OP_Scan:
        return scan_length(node);
    case OP_SequenceMap:
        return in_type(node, 0)->length;
    default:
        return dim_of(node, 1);
    }
}

/* The graphs of which the node runs one. Returns how many there are. */
static int possible_bodies(const Node *node, Graph **bodies) {
    if (node->op != OP_If) {
        bodies[0] = node->op == OP_Call ? node->body : node_subgraph(node, "body");
        return 1;
    }
    const Tensor *symbols = in_symbols(node, 0);
    Dim condition = symbols && symbols->count == 1 ? ((const Sym *)symbols->data)->value : NULL;
    bodies[0] = node_subgraph(node, dim_is(condition, 0) ? "else_branch" : "then_branch");
    bodies[1] = node_subgraph(node, "else_branch");
    return dim_is_constant(condition) ? 1 : 2;
}

static void add_body_costs(Costs *costs, Node *node) {
    if (node->fault || (node->op == OP_Call && !node->body)) {
        cost_add(costs, node)->problem =
            node->fault ? node->fault_message : "its function is recursive or too large";
        return;
    }
    Graph *graphs[2];
    Costs bodies[2] = {0};
    int count = possible_bodies(node, graphs);
    for (int i = 0; i < count; i++)
        bodies[i] = graph_costs(graphs[i]);
    if (!bodies[0].count && !bodies[1].count)
        return;
    Cost *cost = cost_add(costs, node);
    for (int i = 0; i < count; i++)
        VEC_PUSH(node_ir(node)->arena, cost->bodies, bodies[i]);
    if (!cost_multiply(cost, node_ir(node), repetitions(node)))
        cost->problem = "its number of iterations is unknown, so only one is counted";
}

Costs graph_costs(Graph *graph) {
    Costs costs = {0};
    FOR_NODES (node, graph) {
        Op op = node->op;
        if (op == OP_If || op == OP_Loop || op == OP_Scan || op == OP_SequenceMap || op == OP_Call)
            add_body_costs(&costs, node);
        else
            add_operator_costs(&costs, node);
        arena_reset(graph->ir->space.scratch);
    }
    return costs;
}
