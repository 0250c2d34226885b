/* What TensorRT's conditions ask beyond the common facts. */
#include <math.h>

#include "ops/einsum.h"
#include "targets/tensorrt.h"

#define FACT(name) static Datum name(const Subject *subject, Datum x)

static const Datum unknown;

FACT(operator_name) {
    (void)x;
    return datum_word(node_op_text(subject->node));
}

/* Constants */

/* What the value is, or is filled with. NULL if it is computed, or too large to read. */
static const Tensor *stated_elements(const Value *value) {
    TensorSpace space = value->graph->ir->space;
    const Node *filling = value_made_by(value, OP_ConstantOfShape);
    Attr attr = filling ? node_attr(filling, "value") : NULL;
    const Tensor *tensor = value->initializer ? value->initializer : value->constant;
    if (attr && attr->t)
        tensor = tensor_from_proto(space, attr->t);
    return tensor && tensor_is_loadable(tensor) ? tensor_load(space, tensor) : NULL;
}

FACT(holds_infinity) {
    (void)subject;
    const Node *expansion = value_made_by(x.operand, OP_Expand);
    const Tensor *tensor = stated_elements(expansion ? node_input(expansion, 0) : x.operand);
    for (int64_t i = 0; tensor && dtype_is_float(tensor->dtype) && i < tensor->count; i++)
        if (isinf(tensor_double(tensor, i)))
            return datum_number(1);
    return datum_number(0);
}

enum { TOO_LOW = 1, TOO_HIGH = 2 };

static int excess_over_int32(const Value *value) {
    const Tensor *tensor = value && value->type.dtype == DT_INT64 ? stated_elements(value) : NULL;
    int excess = 0;
    for (int64_t i = 0; tensor && i < tensor->count; i++) {
        int64_t number = tensor_int(tensor, i);
        excess |= number < INT32_MIN ? TOO_LOW : number > INT32_MAX ? TOO_HIGH : 0;
    }
    return excess;
}

static bool is_only_a_bound(const Node *node, int index, int excess, int *steps_left);

static bool are_only_bounds(const Value *value, int excess, int *steps_left) {
    FOR_USES (use, value)
        if (--*steps_left < 0 ||
            !is_only_a_bound(use->node, (int)(use - use->node->inputs), excess, steps_left))
            return false;
    return true;
}

/* Exporters write "no limit" as an extreme number, which means the same once it is clamped. */
static bool is_only_a_bound(const Node *node, int index, int excess, int *steps_left) {
    switch (node->op) {
    case OP_Slice:
        return index > 0;
    case OP_Loop:
        return index == 0;
    case OP_NonMaxSuppression:
        return true;
    case OP_Clip:
        return index == (excess == TOO_LOW ? 1 : 2);
    case OP_Max:
        return excess == TOO_LOW;
    case OP_Min:
        return excess == TOO_HIGH;
    case OP_Cast:
    case OP_Concat:
    case OP_Identity:
    case OP_Reshape:
    case OP_Squeeze:
    case OP_Unsqueeze:
        return node_output(node, 0) && node->outputs[0]->type.dtype == DT_INT64 &&
               are_only_bounds(node->outputs[0], excess, steps_left);
    default:
        return false;
    }
}

FACT(loses_int64) {
    (void)x;
    const Node *node = subject->node;
    for (int i = 0; i < node->input_count; i++) {
        int excess = excess_over_int32(node_input(node, i)), steps_left = MAX_FIXED_SEARCH;
        if (excess && !is_only_a_bound(node, i, excess, &steps_left))
            return datum_number(1);
    }
    return datum_number(0);
}

FACT(is_computed_uint8) {
    (void)subject;
    const Value *value = x.operand;
    return datum_number(value->type.dtype == DT_UINT8 && value->producer && !value->constant);
}

/* Axes */

/* Of a Pad, for each axis: whether it may change. */
FACT(padded) {
    (void)x;
    Node *node = subject->node;
    Dim begins[MAX_RANK], ends[MAX_RANK];
    if (node->op != OP_Pad || !pad_amounts(node, begins, ends))
        return unknown;
    Datum *items = new_items(subject, in_rank(node, 0));
    for (int i = 0; i < in_rank(node, 0); i++)
        items[i] = datum_number(!dim_is(begins[i], 0) || !dim_is(ends[i], 0));
    return datum_list(items, in_rank(node, 0));
}

/* Whether the attribute `axes` is anything but every axis in order. */
FACT(permutes_axes) {
    (void)x;
    Attr axes = node_attr(subject->node, "axes");
    int rank = in_rank(subject->node, 0);
    if (!axes || rank < 0)
        return axes ? unknown : datum_number(0);
    bool differs = axes->n_ints != (size_t)rank;
    for (int i = 0; !differs && i < rank; i++)
        differs = axes->ints[i] != i && axes->ints[i] != i - rank;
    return datum_number(differs);
}

/* Einsum */

static const Equation *equation_of(Node *node) {
    return node->op == OP_Einsum ? parse_equation(node) : NULL;
}

FACT(has_capitals) {
    (void)x;
    const char *equation = node_string(subject->node, "equation", "");
    return datum_number(strpbrk(equation, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != NULL);
}

FACT(takes_diagonal) {
    (void)x;
    const Equation *equation = equation_of(subject->node);
    for (int i = 0; equation && i < subject->node->input_count; i++) {
        const Labels *labels = &equation->inputs[i];
        for (int axis = 1; axis < labels->count; axis++)
            if (memchr(labels->items, labels->items[axis], (size_t)axis))
                return datum_number(1);
    }
    return equation ? datum_number(0) : unknown;
}

FACT(stretches_label) {
    (void)x;
    const Equation *equation = equation_of(subject->node);
    for (int i = 0; equation && i < subject->node->input_count; i++)
        for (int axis = 0; axis < equation->inputs[i].count; axis++)
            if (dim_is(in_dim(subject->node, i, axis), 1) &&
                !dim_is(equation->sizes[equation->inputs[i].items[axis]], 1))
                return datum_number(1);
    return equation ? datum_number(0) : unknown;
}

/* Control flow */

/* The parser reads a branch that never runs too, such as a Squeeze of an axis that is not 1. */
static bool ranks_differ(const Value *a, const Value *b) {
    if ((a->producer && a->producer->fault) || (b->producer && b->producer->fault))
        return true;
    return a->type.dims && b->type.dims && a->type.rank != b->type.rank;
}

static bool sizes_differ(const Value *a, const Value *b) {
    for (int i = 0; a->type.dims && type_has_rank(&b->type, a->type.rank) && i < a->type.rank; i++)
        if (dim_differs(a->type.dims[i], b->type.dims[i]))
            return true;
    return false;
}

static bool static_sizes_differ(const Value *a, const Value *b) {
    for (int i = 0; a->type.dims && type_has_rank(&b->type, a->type.rank) && i < a->type.rank; i++)
        if (dim_is_constant(a->type.dims[i]) && dim_is_constant(b->type.dims[i]) &&
            a->type.dims[i] != b->type.dims[i])
            return true;
    return false;
}

static Datum compare_branches(const Node *node, bool (*differ)(const Value *, const Value *)) {
    if (node->op != OP_If)
        return unknown;
    const Node *then_exit = node_subgraph(node, "then_branch")->exit;
    const Node *else_exit = node_subgraph(node, "else_branch")->exit;
    for (int i = 0; i < node->output_count; i++) {
        const Value *a = node_input(then_exit, i), *b = node_input(else_exit, i);
        if (a && b && differ(a, b))
            return datum_number(1);
    }
    return datum_number(0);
}

FACT(branch_ranks_differ) {
    (void)x;
    return compare_branches(subject->node, ranks_differ);
}

FACT(branch_sizes_differ) {
    (void)x;
    return compare_branches(subject->node, static_sizes_differ);
}

enum { CONDITION = 1, FIRST_CARRIED = 2 };

FACT(reshapes_carried) {
    (void)x;
    const Node *node = subject->node;
    const Graph *body = node->op == OP_Loop ? node_subgraph(node, "body") : NULL;
    for (int i = FIRST_CARRIED; body && (size_t)i < body->inputs.count; i++) {
        const Value *after = node_input(body->exit, i - 1), *initial = node_input(node, i);
        if (after && (sizes_differ(body->inputs.items[i], after) ||
                      (initial && static_sizes_differ(initial, after))))
            return datum_number(1);
    }
    return body ? datum_number(0) : unknown;
}

/* Whether the condition that a body gives may be another than the one that it got. */
static bool may_stop_early(const Graph *body) {
    const Value *condition = node_input(body->exit, 0);
    while (value_made_by(condition, OP_Identity) || value_made_by(condition, OP_Cast))
        condition = node_input(condition->producer, 0);
    return condition && body->inputs.count > CONDITION &&
           condition != body->inputs.items[CONDITION] && !is_fixed_value(condition);
}

FACT(stacks_unknown_count) {
    (void)x;
    const Node *node = subject->node;
    if (node->op != OP_Loop)
        return unknown;
    return datum_number(node->output_count > max_int(node->input_count - FIRST_CARRIED, 0) &&
                        (!node_input(node, 0) || may_stop_early(node_subgraph(node, "body"))));
}

const Fact tensorrt_facts[] = {
    {"branch_ranks_differ", OF_NODE, branch_ranks_differ},
    {"branch_sizes_differ", OF_NODE, branch_sizes_differ},
    {"is_computed_uint8", OF_OPERAND, is_computed_uint8},
    {"has_capitals", OF_NODE, has_capitals},
    {"holds_infinity", OF_OPERAND, holds_infinity},
    {"loses_int64", OF_NODE, loses_int64},
    {"operator", OF_NODE, operator_name},
    {"padded", OF_NODE, padded},
    {"permutes_axes", OF_NODE, permutes_axes},
    {"reshapes_carried", OF_NODE, reshapes_carried},
    {"stacks_unknown_count", OF_NODE, stacks_unknown_count},
    {"stretches_label", OF_NODE, stretches_label},
    {"takes_diagonal", OF_NODE, takes_diagonal},
    {0},
};
