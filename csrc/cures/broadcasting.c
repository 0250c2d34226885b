/* The same elementwise node with operands of other shapes, for runtimes that broadcast badly. */
#include "cures/formulas.h"
#include "passes/passes.h"

enum { MOST_OPERANDS = 64 };

/* Edits the operands, which all have known ranks and types. False declines. */
typedef bool (*Respelling)(Builder *b, const Node *node, Value **operands, int variant);

static bool is_elementwise(const Node *node) {
    return node->schema && node_has_flag(node, RULE_ELEMENTWISE) && node->output_count == 1 &&
           node->outputs[0]->type.dims && node->input_count <= MOST_OPERANDS &&
           !unfit_for_formula(node, node->input_count);
}

/* False unless the node broadcasts several operands against each other. */
static bool read_operands(const Node *node, Value **operands) {
    if (node->input_count < 2 || !is_elementwise(node) || !node_broadcasts(node))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        operands[i] = node_input(node, i);
        if (!operands[i])
            return false;
    }
    return true;
}

static void write_operands(Node *node, Value *const *operands) {
    for (int i = 0; i < node->input_count; i++)
        node_set_input(node, i, operands[i]);
}

static bool respell(Node *node, const Attempt *attempt, Respelling edit) {
    Value *operands[MOST_OPERANDS] = {0};
    if (!read_operands(node, operands))
        return false;
    Obstacles before = obstacles_to_spelling(node, attempt);
    Builder b = dialect_at(node);
    if (!before.count || !edit(&b, node, operands, attempt->variant))
        return false;
    write_operands(node, operands);
    return sheds_obstacle(node, attempt, before);
}

static bool swap(Builder *b, const Node *node, Value **operands, int variant) {
    (void)b, (void)variant;
    static const bool commutes[OP_COUNT] = {
        [OP_Add] = true,        [OP_And] = true,   [OP_BitwiseAnd] = true, [OP_BitwiseOr] = true,
        [OP_BitwiseXor] = true, [OP_Equal] = true, [OP_Max] = true,        [OP_Mean] = true,
        [OP_Min] = true,        [OP_Mul] = true,   [OP_Or] = true,         [OP_Sum] = true,
        [OP_Xor] = true};
    operands[0] = node_input(node, 1);
    operands[1] = node_input(node, 0);
    return commutes[node->op];
}

typedef enum Alignment { ALIGN_TENSORS, ALIGN_ALL, LIFT_SCALARS, ALIGNMENTS } Alignment;

static bool align(Builder *b, const Node *node, Value **operands, int variant) {
    int rank = node->outputs[0]->type.rank;
    for (int i = 0; i < node->input_count; i++)
        if (variant != ALIGN_TENSORS || operands[i]->type.rank)
            operands[i] = raised_to_rank(b, operands[i], variant == LIFT_SCALARS ? rank > 0 : rank);
    return true;
}

static bool broadcasts_into_another(const Node *node, Value *const *operands, int index) {
    for (int i = 0; i < node->input_count; i++)
        if (i != index && broadcasts_into(&operands[index]->type, &operands[i]->type))
            return true;
    return false;
}

static bool shrink(Builder *b, const Node *node, Value **operands, int variant) {
    (void)variant;
    for (int i = node->input_count - 1; i >= 0; i--) {
        Value *x = operands[i];
        double number;
        if (!x->type.rank || !broadcasts_into_another(node, operands, i))
            continue;
        if (value_is_uniform(x, &number))
            operands[i] = build_number_like(b, x, number);
        else if (type_count(&x->type) == 1)
            operands[i] = build_squeeze(b, x, axes_between(b, 0, x->type.rank));
    }
    return true;
}

/* Variant 0 leaves scalars as they are. */
static bool expand(Builder *b, const Node *node, Value **operands, int variant) {
    Value *chosen[MOST_OPERANDS];
    int places[MOST_OPERANDS], count = 0;
    for (int i = 0; i < node->input_count; i++)
        if (variant || in_rank(node, i)) {
            places[count] = i;
            chosen[count++] = node_input(node, i);
        }
    expand_together(b, chosen, count);
    for (int i = 0; i < count; i++)
        operands[places[i]] = chosen[i];
    return true;
}

static bool swap_operands(Node *node, const Attempt *attempt) {
    return respell(node, attempt, swap);
}

static bool align_ranks(Node *node, const Attempt *attempt) {
    return respell(node, attempt, align);
}

static bool shrink_operands(Node *node, const Attempt *attempt) {
    return respell(node, attempt, shrink);
}

static bool expand_operands(Node *node, const Attempt *attempt) {
    return respell(node, attempt, expand);
}

/* Changing the rank */

enum { IMAGE_RANK = 4 };
static const int ranks[] = {IMAGE_RANK, 5, 3, 2, 1};

/* The size of an operand along an axis of the result. NULL where it lacks the axis. */
static Dim size_along(const Node *node, int index, int axis) {
    axis -= node->outputs[0]->type.rank - in_rank(node, index);
    return axis < 0 ? NULL : in_dim(node, index, axis);
}

static bool is_single(const Node *node, int index, int axis) {
    return !size_along(node, index, axis) || dim_is(size_along(node, index, axis), 1);
}

static bool is_full(const Node *node, int index, int axis) {
    Dim size = size_along(node, index, axis), whole = node->outputs[0]->type.dims[axis];
    return size ? dim_equal(size, whole) : dim_is(whole, 1);
}

/* Each operand must span all of these axes, or be repeated along all of them. */
static bool can_merge(const Node *node, int first, int end) {
    for (int i = 0; i < node->input_count; i++) {
        bool single = true, full = true;
        for (int axis = first; axis < end; axis++) {
            single &= is_single(node, i, axis);
            full &= is_full(node, i, axis);
        }
        if (!single && !full)
            return false;
    }
    return true;
}

/* Where each of `rank` merged axes starts, and the last ends. It merges from the back, so that
 * batch and channels stay. */
static bool group_axes(const Node *node, int rank, int *starts) {
    int axis = starts[rank] = node->outputs[0]->type.rank;
    for (int group = rank - 1; group >= 0; group--) {
        axis--;
        while (axis > group && can_merge(node, axis - 1, starts[group + 1]))
            axis--;
        starts[group] = axis;
    }
    return axis == 0;
}

static Value *merge_axes(Builder *b, Value *x, const int *starts, int rank) {
    Value *counts[MAX_RANK];
    int kept = 0;
    x = raised_to_rank(b, x, starts[rank]);
    while (starts[kept + 1] == kept + 1)
        kept++;
    for (int i = kept; i < rank; i++)
        counts[i - kept] = count_along(b, x, starts[i], starts[i + 1]);
    return folded(b, regroup(b, x, kept, (Values){counts, rank - kept}));
}

static Value *split_axes(Builder *b, const Node *node, Value *merged, const int *starts, int rank) {
    Value *counts[MAX_RANK];
    int kept = 0, whole_rank = starts[rank];
    while (starts[kept + 1] == kept + 1)
        kept++;
    for (int axis = kept; axis < whole_rank; axis++) {
        int i = 0;
        while (i < node->input_count && !(size_along(node, i, axis) && is_full(node, i, axis)))
            i++;
        if (i == node->input_count)
            return NULL;
        counts[axis - kept] = build_size(b, node_input(node, i), axis - whole_rank);
    }
    return regroup(b, merged, kept, (Values){counts, whole_rank - kept});
}

/* New axes go behind the others, for the same reason. */
static Value *append_axes(Builder *b, Value *x, int old_rank, int rank) {
    x = raised_to_rank(b, x, old_rank);
    return folded(b, build_unsqueeze(b, x, axes_between(b, old_rank, rank)));
}

static bool change_rank(Node *node, const Attempt *attempt) {
    if (!is_elementwise(node))
        return false;
    int rank = ranks[attempt->variant], old_rank = node->outputs[0]->type.rank, starts[MAX_RANK];
    if (rank == old_rank || node->op == OP_GeGLU || node->op == OP_SwiGLU)
        return false;
    bool merges_axes = rank < old_rank;
    Obstacles before = obstacles_to_spelling(node, attempt);
    if (!before.count || (merges_axes ? !group_axes(node, rank, starts) : rank > IMAGE_RANK))
        return false;
    Builder b = dialect_at(node), same = builder_at(node);
    Value *operands[MOST_OPERANDS];
    for (int i = 0; i < node->input_count; i++) {
        Value *x = operands[i] = node_input(node, i);
        bool is_bound = node->op == OP_Clip && i > 0;
        if (!x || is_bound || (old_rank && !x->type.rank))
            continue;
        if (x->type.rank > old_rank)
            return false;
        operands[i] =
            merges_axes ? merge_axes(&b, x, starts, rank) : append_axes(&b, x, old_rank, rank);
    }
    Value *y = build_value(&same, node->op, (Values){operands, node->input_count}, attrs_of(node));
    if (!sheds_obstacle(y->producer, attempt, before))
        return false;
    y = merges_axes ? split_axes(&b, node, y, starts, rank)
                    : build_squeeze(&b, y, axes_between(&b, old_rank, rank));
    return y && replace_node(node, y);
}

/* Operands that take turns in being repeated have no axes to merge until they are expanded. */
static bool expand_and_merge(Node *node, const Attempt *attempt) {
    Value *operands[MOST_OPERANDS];
    if (!read_operands(node, operands) || node->outputs[0]->type.rank <= ranks[attempt->variant] ||
        !obstacles_to_spelling(node, attempt).count)
        return false;
    Builder b = dialect_at(node);
    expand(&b, node, operands, 0);
    write_operands(node, operands);
    infer_node(node);
    return !node->fault && change_rank(node, attempt);
}

/* These cost nothing at run time, and so come before the formulas. */
const Cure broadcasting_cures[] = {
    {ANY_CURED_OP, "swap-operands", swap_operands, 0},
    {ANY_CURED_OP, "shrink-operand", shrink_operands, 0},
    {ANY_CURED_OP, "align-ranks", align_ranks, ALIGNMENTS},
    {0},
};

const Cure reshaped_operands_cures[] = {
    {ANY_CURED_OP, "change-rank", change_rank, COUNT_OF(ranks)},
    {ANY_CURED_OP, "expand-operand", expand_operands, 2},
    {ANY_CURED_OP, "change-rank", expand_and_merge, 2},
    {0},
};
