#include "cures/formulas.h"

#include "passes/passes.h"

static bool is_in_domain(int dtype, Domain domain) {
    return domain == FOR_ANY_TYPE || dtype_is_float(dtype) ||
           (domain == FOR_SIGNED && dtype_is_signed(dtype));
}

static const Formula *find_formula(const Formula *rows, Op op, int variant) {
    for (const Formula *row = rows; row->build; row++)
        if (row->op == op && variant-- == 0)
            return row;
    return NULL;
}

bool apply_formula(Node *node, const Formula *rows, int variant) {
    const Formula *row = find_formula(rows, node->op, variant);
    Value *x = node_input(node, 0);
    if (!row || !x || unfit_for_formula(node, 0) || !is_in_domain(x->type.dtype, row->domain))
        return false;
    Builder b = dialect_at(node);
    int dtype = x->type.dtype;
    if (row->domain == FOR_WIDE_FLOATS)
        x = build_cast(&b, x, working_float(dtype));
    Value *y = row->build(&b, node, x);
    return y && replace_node(node, build_cast(&b, y, dtype));
}

Value *negated(Builder *b, Value *x) {
    return times_number(b, x, -1);
}

Value *number_over(Builder *b, double number, Value *x) {
    return BUILD(b, Div, build_number_like(b, x, number), x);
}

Value *clipped(Builder *b, Value *x, double least, double most) {
    Value *lowest = build_number_like(b, x, least);
    return BUILD(b, Clip, x, lowest, build_number_like(b, x, most));
}

Value *step_above_zero(Builder *b, Value *x) {
    return negated(b, BUILD(b, Floor, clipped(b, negated(b, x), -1, 0)));
}

/* The second term gives back what rounding 1 + x lost. It is 0 at the bounds of the Clip. */
Value *log_of_one_plus(Builder *b, Value *x) {
    Value *near = clipped(b, x, -0.5, 1), *sum = plus_number(b, near, 1);
    Value *lost = BUILD(b, Div, BUILD(b, Sub, near, plus_number(b, sum, -1)), sum);
    return BUILD(b, Add, BUILD(b, Log, plus_number(b, x, 1)), lost);
}

bool acts_as_number(const Value *operand, const Value *x, double *number) {
    return value_is_uniform(operand, number) && broadcasts_into(&operand->type, &x->type);
}

bool is_rounded_next(const Node *node) {
    FOR_USES (use, node->outputs[0]) {
        const Node *user = use->node;
        if (user->op == OP_Floor || user->op == OP_Ceil || user->op == OP_Round ||
            (user->op == OP_Cast && dtype_is_integer((int)node_int(user, "to", 0))))
            return true;
    }
    return false;
}

Value *folded(Builder *b, Value *fresh) {
    /* Folding redirects the users of a value, so it needs one. */
    Node *holder = build_node(b, OP_Identity, VALUES(fresh), NO_ATTRS, 1);
    if (!fresh->producer->fault)
        fold_node(fresh->producer);
    Value *result = node_input(holder, 0);
    node_remove(holder);
    return result;
}

Value *raised_to_rank(Builder *b, Value *x, int rank) {
    int missing = rank - x->type.rank;
    return missing > 0 ? folded(b, build_unsqueeze(b, x, axes_between(b, 0, missing))) : x;
}

static Value *expanded_like(Builder *b, Value *x, Value *other) {
    int64_t sizes[MAX_RANK];
    if (x == other || type_same_shape(&x->type, &other->type))
        return x;
    Value *shape = type_is_static(&other->type, sizes)
                       ? build_ints(b, (Ints){sizes, other->type.rank})
                       : BUILD(b, Shape, other);
    return folded(b, BUILD(b, Expand, x, shape));
}

void expand_together(Builder *b, Value **operands, int count) {
    int whole = 0;
    for (int i = 1; i < count; i++)
        if (!broadcasts_into(&operands[i]->type, &operands[whole]->type))
            whole = i;
    for (int i = 0; i < count; i++)
        if (!broadcasts_into(&operands[i]->type, &operands[whole]->type))
            operands[whole] = expanded_like(b, operands[whole], operands[i]);
    for (int i = 0; i < count; i++)
        operands[i] = expanded_like(b, operands[i], operands[whole]);
}

Obstacles obstacles_to_spelling(Node *node, const Attempt *attempt) {
    bool exists = node->schema && target_has(attempt->target, op_name(node->op));
    return exists ? find_obstacles(attempt->target, node) : (Obstacles){0};
}

bool sheds_obstacle(Node *node, const Attempt *attempt, Obstacles before) {
    infer_node(node);
    if (node->fault)
        return false;
    Obstacles after = find_obstacles(attempt->target, node);
    size_t kept = 0;
    for (size_t i = 0; i < before.count; i++)
        for (size_t j = 0; j < after.count; j++)
            kept += before.items[i] == after.items[j];
    return kept < before.count;
}
