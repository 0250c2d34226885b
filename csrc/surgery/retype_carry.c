/* The walk that gives values their twins, and its plain cases. */
#include "surgery/retype_internal.h"

static void carry_move(Retyper *r, Node *node) {
    Operands operands = operands_of(r, node, ROLE_MOVES);
    Span span = {0, 0, true}; /* Padding is 0. */
    for (int i = 0; i < operands.count; i++)
        if (operands.items[i].value)
            span = span_union(span, operands.items[i].span);
    /* Old versions of Pad and Clip have numbers in attributes. */
    if (node_attr(node, "value") || node_attr(node, "min") || node_attr(node, "max"))
        span = span_of_dtype(DT_DOUBLE);
    pair_nodes(r, node, build_in_common_dtype(r, node, &operands), span);
}

static void carry_rounding(Retyper *r, Node *node) {
    Operands operands = operands_of(r, node, ROLE_ROUNDS);
    Exact x = operands.items[0];
    if (x.span.is_whole && operands.twin_dtype) {
        set_twin(r, node->outputs[0], x.value, x.span);
        add_step(r, node, NULL);
        return;
    }
    x.span.is_whole = true;
    pair_nodes(r, node, operands.loses ? build_in_common_dtype(r, node, &operands) : NULL, x.span);
}

/* Whether the result's readers may take the twin of the operand instead. */
static bool can_bypass(Retyper *r, Node *cast, const Exact *x) {
    Value *operand = node_input(cast, 0), *result = cast->outputs[0];
    int dtype = result->type.dtype;
    if (x->value->type.dtype == dtype || dtype == DT_BOOL)
        return false;
    if (has_twin(r, operand) &&
        (dtype_fits_in(operand->type.dtype, dtype) || (x->span.is_whole && dtype_holds(dtype, x))))
        return true;
    /* A narrowing cast may be there to round, but not on the way to an index. */
    return x->span.is_whole && dtype_is_float(dtype) &&
           leads_to(r, result, ROLE_BIT(ROLE_INDEXES)) &&
           (!dtype_holds(dtype, x) || has_twin(r, operand));
}

static void carry_cast(Retyper *r, Node *node) {
    Value *operand = node_input(node, 0), *result = node->outputs[0];
    Exact x = exact_of(r, operand);
    int old = operand->type.dtype, dtype = result->type.dtype;
    if (is_followed(r, result)) /* the cast back to an old type */
        return;
    bool is_bypassed = can_bypass(r, node, &x);
    if (is_bypassed)
        set_twin(r, result, x.value, x.span);
    else if (dtype_is_arithmetic(dtype) && dtype != DT_BOOL)
        set_twin(r, result, result, dtype_spans(dtype, x.span) ? x.span : span_of_dtype(dtype));
    /* Text shows the type of its number: "3" or "3.0". */
    if (x.value != operand && dtype && dtype != DT_STRING)
        change_operand(r, node, 0, x.value);
    bool loses_anew = x.value != operand &&
                      (dtype_fits_in(old, dtype) || (dtype_is_integer(dtype) && x.span.is_whole));
    if (loses_anew || (dtype_is_float(dtype) && !dtype_holds(dtype, &x) &&
                       leads_to(r, result, ROLE_BIT(ROLE_INDEXES))))
        VEC_PUSH(r->ir->arena, r->watched, node);
    if (is_bypassed || x.value != operand)
        add_step(r, node, NULL);
}

/* Its result must keep the type that the operand had. */
static void spell_out_cast(Retyper *r, Node *node) {
    node_set_attr(node, attr_int(r->ir, "to", in_type(node, 1)->dtype));
    node_set_input_count(node, 1);
    node_set_op(node, OP_Cast, node->opset);
}

static bool try_operand(Retyper *r, Node *node, int index, Value *value) {
    Value *old = node_input(node, index);
    node_set_input(node, index, value);
    infer_node(node);
    if (can_run(r, node))
        return true;
    node_set_input(node, index, old);
    infer_node(node);
    return false;
}

static void carry_index(Retyper *r, Node *node, int index) {
    Exact x = exact_of(r, node_input(node, index));
    int dtype = x.value->type.dtype;
    bool loses = loses_numbers(r, node_input(node, index));
    /* Without a schema, nothing would refuse a wrong type. */
    bool is_checked = node->schema || dtype == DT_INT32 ||
                      (dtype == DT_INT64 && node->op == OP_MsGatherBlockQuantized);
    if (is_checked && try_operand(r, node, index, x.value))
        return;
    if (loses && node->schema && (x.span.is_whole || node->op == OP_OneHot))
        try_operand(r, node, index, convert_exact(r, &x, DT_INT64, node));
}

/* The old type may be what was wrong with the node. */
static void cure_type_conflict(Retyper *r, Node *node) {
    Value **old = NEW_ARRAY(r->ir->arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        old[i] = node_input(node, i);
        if (has_twin(r, old[i]))
            node_set_input(node, i, exact_of(r, old[i]).value);
    }
    infer_node(node);
    for (int i = 0; node->fault && i < node->input_count; i++)
        node_set_input(node, i, old[i]);
}

static void carry_node(Retyper *r, Node *node) {
    Role role = ROLE_NONE;
    if (node->op == OP_CastLike && has_twin(r, node_input(node, 1)))
        spell_out_cast(r, node);
    for (int i = 0; i < node->input_count; i++) {
        Role own = is_followed(r, node_input(node, i)) ? operand_role(node, i) : ROLE_NONE;
        if (own == ROLE_INDEXES && has_twin(r, node_input(node, i)))
            carry_index(r, node, i);
        else if (own && own != ROLE_INDEXES)
            role = own;
    }
    if (role == ROLE_MOVES)
        carry_move(r, node);
    else if (role == ROLE_CASTS)
        carry_cast(r, node);
    else if (role == ROLE_ROUNDS)
        carry_rounding(r, node);
    else if (role == ROLE_OFFSETS || role == ROLE_SCALES)
        carry_arithmetic(r, node, role);
    else if (role == ROLE_COMPARES)
        carry_comparison(r, node);
}

void carry_graph(Retyper *r, Graph *graph) {
    for (Node *node = graph->first; node != graph->exit;) {
        Node *previous = node->previous;
        if (node->body && inline_for_twins(r, node)) {
            node = previous ? previous->next : graph->first;
            continue;
        }
        if (node->subgraph_count)
            carry_subgraphs(r, node);
        else if (node->fault == FAULT_TYPE)
            cure_type_conflict(r, node);
        else if (!node->fault)
            carry_node(r, node);
        ir_tick(r->ir, "retyping");
        arena_reset(r->ir->space.scratch);
        node = node_after(node);
    }
}
