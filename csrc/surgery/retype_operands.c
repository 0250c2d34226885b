/* Finding a type that holds all operands of a node, and that the node can run in. */
#include <math.h>

#include "surgery/retype_internal.h"
#include "targets/target.h"

/* Whole numbers that were cast only to meet the old type are better taken before that cast. */
static Exact before_rounding(Retyper *r, Exact exact) {
    const Node *cast = exact.value->producer;
    if (!cast || cast->fault || operand_role(cast, 0) != ROLE_CASTS ||
        !dtype_is_float(exact.value->type.dtype))
        return exact;
    Exact source = exact_of(r, node_input(cast, 0));
    return source.span.is_whole ? source : exact;
}

Operands operands_of(Retyper *r, Node *node, Role role) {
    Operands operands = {.items = NEW_ARRAY(r->ir->space.scratch, Exact, node->input_count),
                         .count = node->input_count};
    for (int i = 0; i < node->input_count; i++) {
        Value *value = node_input(node, i);
        if (operand_role(node, i) != role)
            continue;
        operands.items[i] = exact_of(r, value);
        operands.dtype = value->type.dtype ? value->type.dtype : operands.dtype;
        operands.loses |= loses_numbers(r, value);
        if (!operands.twin_dtype && has_twin(r, value))
            operands.twin_dtype = operands.items[i].value->type.dtype;
    }
    for (int i = 0; operands.loses && i < node->input_count; i++)
        if (operands.items[i].value && !is_followed(r, node_input(node, i)))
            operands.items[i] = before_rounding(r, operands.items[i]);
    return operands;
}

static bool holds_all(int dtype, const Operands *operands) {
    for (int i = 0; i < operands->count; i++)
        if (operands->items[i].value && !dtype_holds(dtype, &operands->items[i]))
            return false;
    return true;
}

const int *common_dtypes(Retyper *r, const Operands *operands) {
    const int exact[] = {operands->twin_dtype, DT_INT32, DT_INT64, DT_FLOAT, DT_DOUBLE};
    static const int nearest[] = {DT_DOUBLE, DT_FLOAT};
    int *dtypes = NEW_ARRAY(r->ir->space.scratch, int, COUNT_OF(exact) + COUNT_OF(nearest) + 1);
    int *next = dtypes;
    /* Where the old type loses nothing, it is as good as any other that needs a cast. */
    for (size_t i = 0; i < (operands->loses ? COUNT_OF(exact) : 1); i++)
        if (exact[i] && holds_all(exact[i], operands))
            *next++ = exact[i];
    for (size_t i = 0; operands->loses && i < COUNT_OF(nearest); i++)
        if (dtype_is_float(operands->dtype) && dtype_bits(operands->dtype) < dtype_bits(nearest[i]))
            *next++ = nearest[i];
    return dtypes;
}

bool can_run(Retyper *r, Node *node) {
    /* Kernels come and go, so a type must be in an old release and in the newest. */
    static const TargetRequest releases[RUNTIME_COUNT] = {{.base = "onnxruntime:1.14"},
                                                          {.base = "onnxruntime"}};
    for (int i = 0; !node->fault && i < RUNTIME_COUNT; i++) {
        if (!r->runtimes[i])
            r->runtimes[i] = open_target(r->ir->arena, &releases[i]);
        Obstacles obstacles = find_obstacles(r->runtimes[i], node);
        for (size_t j = 0; j < obstacles.count; j++)
            if (obstacles.items[j]->when && strstr(obstacles.items[j]->when, "type("))
                return false;
    }
    return !node->fault;
}

/* A pad id of 50256 was written to the file as 50240, which exact ids no longer meet. */
static void doubt_constant(Retyper *r, Node *twin, const Exact *operand) {
    const Tensor *constant = operand->constant;
    int dtype = operand->value->type.dtype;
    double largest =
        -operand->span.low > operand->span.high ? operand->span.low : operand->span.high;
    if (!constant || !operand->span.is_whole || !dtype_is_float(dtype) ||
        fabs(largest) <= largest_exact_integer(dtype))
        return;
    const char *text = arena_format(
        r->ir->arena, "node '%s' (%s) has the constant %.0f, which may have been rounded to fit %s",
        node_label(twin), node_op_text(twin), largest, dtype_name(dtype));
    VEC_PUSH(r->ir->arena, r->doubts, (Doubt){twin, text});
}

Node *build_in_dtype(Retyper *r, Node *node, const Operands *operands, int dtype) {
    Value **inputs = NEW_ARRAY(r->ir->space.scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        const Exact *operand = &operands->items[i];
        if (operand->value && !formal_takes(schema_input(node->schema, i), dtype))
            return NULL;
        inputs[i] = operand->value ? convert_exact(r, operand, dtype, node) : node_input(node, i);
    }
    Builder b = builder_at(node);
    Node *twin = build_node(&b, node->op, (Values){inputs, node->input_count}, attrs_of(node),
                            node->output_count);
    if (!can_run(r, twin)) {
        node_remove(twin);
        return NULL;
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            twin->outputs[i]->hint = value_label(node->outputs[i]);
    for (int i = 0; operands->loses && i < node->input_count; i++)
        if (operands->items[i].value)
            doubt_constant(r, twin, &operands->items[i]);
    return twin;
}

Node *build_in_common_dtype(Retyper *r, Node *node, const Operands *operands) {
    Node *twin = NULL;
    for (const int *dtype = common_dtypes(r, operands); *dtype && !twin; dtype++)
        twin = build_in_dtype(r, node, operands, *dtype);
    return twin;
}

void pair_nodes(Retyper *r, Node *node, Node *twin, Span span) {
    for (int i = 0; i < node->output_count; i++) {
        Value *value = node->outputs[i];
        if (value && twin)
            set_twin(r, value, twin->outputs[i], span);
        else if (value)
            set_twin(r, value, value, span_of_dtype(value->type.dtype));
    }
    add_step(r, node, twin);
}
