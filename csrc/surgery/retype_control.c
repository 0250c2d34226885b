/* Twins in subgraphs and functions. */
#include "surgery/retype_internal.h"

enum {
    MAX_SEARCHED_VALUES = 4096,
    GAINING_ROLES = ROLE_BIT(ROLE_CASTS) | ROLE_BIT(ROLE_COMPARES) | ROLE_BIT(ROLE_INDEXES)
};

typedef VEC(const Value *) Queue;

static void enqueue(Retyper *r, Queue *queue, const Value *value) {
    if (!value || trace_of(r, value)->search == r->searches)
        return;
    trace_of(r, value)->search = r->searches;
    VEC_PUSH(r->ir->space.scratch, *queue, value);
}

static void follow_use(Retyper *r, Queue *queue, const Use *use, Role role) {
    const Node *node = use->node, *owner = node->graph->owner;
    int index = use_index(use);
    if (node == node->graph->exit) {
        if (owner && node_passes_values(owner) && index >= first_result(owner))
            enqueue(r, queue, node_output(owner, index - first_result(owner)));
    } else if (node_passes_values(node)) {
        const Graph *inner = node_inner_graph(node, 0);
        if ((size_t)index < inner->inputs.count)
            enqueue(r, queue, inner->inputs.items[index]);
    } else if (role >= ROLE_MOVES && role <= ROLE_SCALES) {
        for (int i = 0; i < node->output_count; i++)
            enqueue(r, queue, node->outputs[i]);
    }
}

bool leads_to(Retyper *r, const Value *value, unsigned roles) {
    Queue queue = {0};
    r->searches++;
    enqueue(r, &queue, value);
    for (size_t i = 0; i < queue.count && i < MAX_SEARCHED_VALUES; i++)
        FOR_USES (use, queue.items[i]) {
            Role role = operand_role(use->node, use_index(use));
            if (roles & ROLE_BIT(role))
                return true;
            follow_use(r, &queue, use, role);
        }
    return false;
}

static bool is_in_models_opset(const Graph *graph) {
    FOR_NODES (node, graph) {
        if (node->schema && node->schema != schema_at(node->op, graph->ir->opset))
            return false;
        for (int i = 0; i < node->subgraph_count; i++)
            if (!is_in_models_opset(node->subgraphs[i].graph))
                return false;
    }
    return true;
}

/* Whole numbers that are still exact here may be rounded further in. */
static bool may_gain(Retyper *r, Value *operand, const Value *inner) {
    if (loses_numbers(r, operand))
        return leads_to(r, inner, GAINING_ROLES);
    return is_followed(r, operand) && exact_of(r, operand).span.is_whole &&
           leads_to(r, inner, ROLE_BIT(ROLE_INDEXES)) && leads_to(r, inner, ROLE_BIT(ROLE_CASTS));
}

bool inline_for_twins(Retyper *r, Node *call) {
    bool gains = false;
    for (int i = 0; !call->fault && !gains && i < call->input_count; i++)
        gains = may_gain(r, node_input(call, i), call->body->inputs.items[i]);
    if (!gains || !is_in_models_opset(call->body))
        return false;
    r->ir->functions_inlined = true;
    node_inline(call, call->body);
    return true;
}

static void set_result(Retyper *r, Graph *graph, int index, int dtype) {
    Exact exact = exact_of(r, node_input(graph->exit, index));
    Value *result = convert_exact(r, &exact, dtype, graph->exit);
    Builder b = builder_at(graph->exit);
    if (result->graph != graph || !result->producer || value_is_output(result))
        result = BUILD(&b, Identity, result);
    change_operand(r, graph->exit, index, result);
}

static int first_dtype_taken(Retyper *r, const Node *node, const Operands *operands) {
    const int *dtype = common_dtypes(r, operands);
    while (*dtype && !formal_takes(schema_output(node->schema, 0), *dtype))
        dtype++;
    return *dtype;
}

/* The operands from `first` on are carried from one iteration to the next, up to `end`. */
typedef struct Carried {
    int first, end;
} Carried;

static Carried carried_operands(const Node *node) {
    if (node->op == OP_Loop)
        return (Carried){2, node->input_count};
    if (node->op == OP_Scan)
        return (Carried){0, node->input_count - (int)node_int(node, "num_scan_inputs", 0)};
    return (Carried){1, 1};
}

static bool is_handed_on(const Value *result, const Value *input) {
    while (value_made_by(result, OP_Identity))
        result = node_input(result->producer, 0);
    return result == input;
}

/* Gives the body of a Loop or Scan the operand's twin. Returns its new type, or 0. */
static int enter_body(Retyper *r, Node *node, int index, Carried carried) {
    Graph *body = node_inner_graph(node, 0);
    Value *operand = node_input(node, index), *input = body->inputs.items[index];
    if (!loses_numbers(r, operand) || input->initializer || !leads_to(r, input, GAINING_ROLES))
        return 0;
    /* What an iteration computes may be any number of the old type. */
    Exact both[] = {exact_of(r, operand), {input, NULL, span_of_dtype(input->type.dtype)}};
    bool varies =
        index < carried.end &&
        !is_handed_on(node_input(body->exit, first_result(node) + index - carried.first), input);
    Operands operands = {both, 1 + varies, operand->type.dtype, both[0].value->type.dtype, true};
    int dtype = first_dtype_taken(r, node, &operands);
    if (dtype) {
        change_operand(r, node, index, convert_exact(r, &both[0], dtype, node));
        split_value(r, &body->inputs.items[index], dtype,
                    varies ? span_of_dtype(dtype) : both[0].span);
    }
    return dtype;
}

/* The type in which an If, or a Loop or Scan that stacks it, should return a result; or 0. */
static int dtype_for_result(Retyper *r, Node *node, int index) {
    Value *output = node->outputs[index];
    Exact results[2] = {0};
    Operands operands = {results, node->subgraph_count, output ? output->type.dtype : 0, 0, false};
    for (int i = 0; operands.dtype && i < node->subgraph_count; i++) {
        Value *result = node_input(node_inner_graph(node, i)->exit, first_result(node) + index);
        results[i] = exact_of(r, result);
        if (loses_numbers(r, result)) {
            operands.loses = true;
            operands.twin_dtype = results[i].value->type.dtype;
        }
    }
    return operands.loses && leads_to(r, output, GAINING_ROLES)
               ? first_dtype_taken(r, node, &operands)
               : 0;
}

void carry_subgraphs(Retyper *r, Node *node) {
    bool passes = node->schema && node_passes_values(node);
    Carried carried = passes ? carried_operands(node) : (Carried){0};
    int *entered = NEW_ARRAY(r->ir->arena, int, node->input_count);
    for (int i = carried.first; passes && i < node->input_count; i++)
        entered[i] = enter_body(r, node, i, carried);
    for (int i = 0; i < node->subgraph_count; i++)
        carry_graph(r, node->subgraphs[i].graph);
    for (int i = 0; passes && i < node->output_count; i++) {
        bool is_carried = carried.first + i < carried.end;
        int dtype = is_carried ? entered[carried.first + i] : dtype_for_result(r, node, i);
        for (int j = 0; dtype && j < node->subgraph_count; j++)
            set_result(r, node->subgraphs[j].graph, first_result(node) + i, dtype);
        if (dtype && node->outputs[i])
            split_value(r, &node->outputs[i], dtype, span_of_dtype(dtype));
    }
}
