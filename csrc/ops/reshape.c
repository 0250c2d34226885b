/* Operators that keep the elements and their order. */
#include "ops/ops.h"

static void infer_identity(Node *node) {
    out_type(node, 0, *in_type(node, 0));
}

/* The size that -1 stands for. Equal factors cancel first, which keeps expressions small. */
static Dim remaining_size(Node *node, const Type *input, const Dim *dims, int rank, int wildcard) {
    Dim top[MAX_RANK], bottom = dim_of(node, 1);
    int count = input->rank;
    memcpy((void *)top, (const void *)input->dims, (size_t)count * sizeof(Dim));
    for (int i = 0; i < rank; i++) {
        if (i == wildcard)
            continue;
        int at = 0;
        while (at < count && (top[at] != dims[i] || dim_is(dims[i], 0)))
            at++;
        if (at < count)
            top[at] = top[--count];
        else
            bottom = dim_mul(bottom, dims[i]);
    }
    Dim total = dim_product(node_ir(node)->dims, top, count);
    if (dim_is_constant(total) && dim_is_constant(bottom) && !dim_is(bottom, 0) &&
        !dim_is(dim_mod(total, bottom), 0) && type_is_static(input, NULL))
        shape_conflict(node, "the elements do not divide evenly into the new shape");
    return dim_div(total, bottom);
}

static void check_same_count(Node *node, const Type *input, const Type *output) {
    int64_t before = type_count(input), after = type_count(output);
    if (before >= 0 && after >= 0 && before != after)
        shape_conflict(node, arena_format(node_ir(node)->space.scratch,
                                          "the new shape, %s, has another number of elements",
                                          type_text(node_ir(node)->space.scratch, output)));
}

/* Whether the Reshape fails if `zero` is 0: the input is then empty, and the output cannot be. */
static bool fails_at_zero(const Type *input, DimList shape, Dim zero) {
    bool is_empty = false;
    for (int i = 0; i < input->rank; i++)
        is_empty |= dim_vanishes_with(input->dims[i], zero);
    for (int i = 0; is_empty && i < shape.count; i++) {
        Dim size = shape.items[i];
        bool copies = i < input->rank && (dim_is(size, 0) || dim_vanishes_with(size, zero));
        if (!dim_at_least(size, 0) || (copies && dim_vanishes_with(input->dims[i], zero)))
            return false;
    }
    return is_empty;
}

/* Whether the new shape, without a -1, holds `count` blocks of an input axis and the size of one.
 * With less than a block, only a coincidence could keep the number of elements. */
static bool counts_blocks(const Type *input, DimList shape, Dim count) {
    bool found = false;
    for (int i = 0; i < shape.count; i++) {
        Dim block = shape.items[i];
        if (!dim_at_least(block, 0))
            return false;
        for (int j = 0; !found && dim_at_least(block, 2) && j < input->rank; j++)
            found =
                dim_div(input->dims[j], block) == count && dim_mul(count, block) != input->dims[j];
    }
    return found;
}

/* Whether an entry that is not negative is never 0 in a run that succeeds. With `or_empty`, it may
 * be 0 where the size that it would copy is. */
static bool never_copies(const Type *input, DimList shape, int axis, bool or_empty) {
    Dim size = shape.items[axis], factors[MAX_FACTORS];
    if (dim_at_least(size, 1) || (input->dims && axis >= input->rank))
        return true;
    if (!input->dims || dim_is_constant(size))
        return false;
    for (int i = dim_factors(size, factors); i-- > 0;)
        if (!(or_empty && dim_vanishes_with(input->dims[axis], factors[i])) &&
            !dim_at_least(factors[i], 1) && !fails_at_zero(input, shape, factors[i]) &&
            !counts_blocks(input, shape, factors[i]))
            return false;
    return true;
}

bool reshape_never_copies(const Node *node, int axis) {
    DimList shape = value_list(node_input(node, 1));
    return axis < shape.count && dim_at_least(shape.items[axis], 0) &&
           never_copies(in_type(node, 0), shape, axis, false);
}

/* A computed size that turns out to be 0 copies the input's size, just as a literal 0 does. */
static Dim size_or_copy(const Node *node, DimList shape, int axis) {
    Dim size = shape.items[axis], copy = in_dim(node, 0, axis);
    if (size == copy || never_copies(in_type(node, 0), shape, axis, true))
        return size;
    return dim_max(size, dim_sub(copy, dim_mul(copy, size)));
}

static void infer_reshape(Node *node) {
    const Type *input = in_type(node, 0);
    DimList shape = value_list(node_input(node, 1));
    if (!shape.items || shape.count > MAX_RANK)
        return;
    bool zero_copies = !node_int(node, "allowzero", 0);
    Dim *dims = out_dims(node, 0, shape.count);
    int wildcard = -1, unknown = 0;
    for (int i = 0; i < shape.count; i++) {
        Dim size = shape.items[i];
        if (dim_is(size, -1) && wildcard >= 0)
            shape_conflict(node, "the new shape holds -1 twice");
        if (dim_is(size, 0) && zero_copies && input->dims && i >= input->rank)
            shape_conflict(node, "a 0 in the new shape has no dimension to copy");
        if (dim_is(size, 0) && zero_copies)
            dims[i] = in_dim(node, 0, i);
        else if (dim_is(size, -1))
            wildcard = i;
        else if (dim_is_constant(size))
            dims[i] = size;
        else if (dim_at_least(size, 0))
            dims[i] = zero_copies ? size_or_copy(node, shape, i) : size;
        unknown += !dims[i];
        /* Past the input's rank there is nothing to copy, so a 0 would fail. */
        if (zero_copies && input->dims && i >= input->rank && !node_ir(node)->speculation)
            dim_assume_at_least(dims[i], 1);
    }
    /* Whatever a single unknown entry holds, the number of elements decides its size. */
    for (int i = 0; unknown == 1 && wildcard < 0 && i < shape.count; i++)
        if (!dims[i])
            wildcard = i;
    if (unknown == 1 && input->dims) {
        bool decided = true;
        for (int i = 0; !dim_is(shape.items[wildcard], -1) && i < shape.count; i++)
            decided &= i == wildcard || dim_at_least(dims[i], 1);
        if (decided)
            dims[wildcard] = remaining_size(node, input, dims, shape.count, wildcard);
    }
    check_same_count(node, input, &node->outputs[0]->type);
}

static void infer_flatten(Node *node) {
    const Type *input = in_type(node, 0);
    Dim *dims = out_dims(node, 0, 2);
    int64_t given = node_int(node, "axis", 1);
    if (!input->dims) {
        dims[0] = given ? NULL : dim_of(node, 1);
        return;
    }
    int axis = given == input->rank ? input->rank : resolve_axis(node, given, input->rank);
    if (axis < 0)
        return;
    dims[0] = dim_product(node_ir(node)->dims, input->dims, axis);
    dims[1] = dim_product(node_ir(node)->dims, input->dims + axis, input->rank - axis);
}

static bool squeezed_axes(Node *node, bool *removed) {
    const Type *input = in_type(node, 0);
    Ints axes = node_list(node, "axes", 1);
    if (axes.count)
        return resolve_axes(node, axes, input->rank, removed);
    if (node_has_list(node, "axes", 1))
        return false; /* unknown, or empty, on which runtimes disagree */
    for (int i = 0; i < input->rank; i++) {
        removed[i] = dim_is(input->dims[i], 1);
        if (!removed[i] && !dim_differs(input->dims[i], dim_of(node, 1)))
            return false;
    }
    return true;
}

static void infer_squeeze(Node *node) {
    const Type *input = in_type(node, 0);
    bool removed[MAX_RANK] = {0};
    if (!input->dims || !squeezed_axes(node, removed))
        return;
    Dim kept[MAX_RANK];
    int rank = 0;
    for (int i = 0; i < input->rank; i++) {
        if (!removed[i])
            kept[rank++] = input->dims[i];
        else if (dim_is_constant(input->dims[i]) && !dim_is(input->dims[i], 1))
            shape_conflict(node, "only an axis of size 1 can be removed");
    }
    memcpy((void *)out_dims(node, 0, rank), (const void *)kept, (size_t)rank * sizeof(Dim));
}

static void infer_unsqueeze(Node *node) {
    const Type *input = in_type(node, 0);
    Ints axes = node_list(node, "axes", 1);
    int added = axes.items ? axes.count : value_list(node_input(node, 1)).count;
    if (!input->dims || (!axes.items && !added) || added > MAX_RANK - input->rank)
        return;
    int rank = input->rank + added, next = 0;
    Dim *dims = out_dims(node, 0, rank);
    bool inserted[MAX_RANK];
    if (!axes.items || !resolve_axes(node, axes, rank, inserted))
        return;
    for (int i = 0; i < rank; i++) {
        if (!inserted[i] && next == input->rank)
            shape_conflict(node, "an axis is named twice");
        dims[i] = inserted[i] ? dim_of(node, 1) : in_dim(node, 0, next++);
    }
}

const OpRule reshape_rules[] = {
    {OP_Identity, RULE_RESHAPES, infer_identity, NULL, NULL},
    {OP_Reshape, RULE_RESHAPES, infer_reshape, NULL, NULL},
    {OP_Flatten, RULE_RESHAPES, infer_flatten, NULL, NULL},
    {OP_Squeeze, RULE_RESHAPES, infer_squeeze, NULL, NULL},
    {OP_Unsqueeze, RULE_RESHAPES, infer_unsqueeze, NULL, NULL},
    {0},
};
