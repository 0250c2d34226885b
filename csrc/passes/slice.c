/* Slices in a row, and slices side by side. */
#include "passes/passes.h"

/* A Slice with constant operands, by axis. */
typedef struct Cuts {
    bool is_cut[MAX_RANK];
    int64_t starts[MAX_RANK], ends[MAX_RANK], steps[MAX_RANK];
} Cuts;

static bool read_cuts(const Node *node, Cuts *cuts) {
    Ints starts = node_list(node, "starts", 1), ends = node_list(node, "ends", 2);
    Ints axes = node_list(node, "axes", 3), steps = value_ints(node_input(node, 4));
    int rank = in_rank(node, 0);
    if (rank < 1 || !starts.items || !ends.items || (node_input(node, 3) && !axes.items) ||
        (node_input(node, 4) && !steps.items))
        return false;
    memset(cuts->is_cut, 0, sizeof cuts->is_cut);
    for (int i = 0; i < starts.count; i++) {
        int64_t axis = (ints_at(axes, i, i) + rank) % rank;
        if (cuts->is_cut[axis])
            return false;
        cuts->is_cut[axis] = true;
        cuts->starts[axis] = starts.items[i];
        cuts->ends[axis] = ends.items[i];
        cuts->steps[axis] = ints_at(steps, i, 1);
    }
    return true;
}

static Value *build_cuts(Builder *b, Value *x, const Cuts *cuts) {
    int64_t starts[MAX_RANK], ends[MAX_RANK], axes[MAX_RANK], steps[MAX_RANK];
    int count = 0;
    bool has_steps = false;
    for (int axis = 0; axis < x->type.rank; axis++)
        if (cuts->is_cut[axis]) {
            starts[count] = cuts->starts[axis];
            ends[count] = cuts->ends[axis];
            steps[count] = cuts->steps[axis];
            has_steps |= steps[count] != 1;
            axes[count++] = axis;
        }
    if (!count)
        return x;
    return build_slice(b, x, (Ints){starts, count}, (Ints){ends, count}, (Ints){axes, count},
                       (Ints){has_steps ? steps : NULL, count});
}

/* Two cuts of one axis compose if both go forward, and count from the start. */
static bool compose_cuts(Cuts *outer, const Cuts *inner, int axis) {
    int64_t start = inner->starts[axis], step = inner->steps[axis], offset, reach;
    if (start < 0 || inner->ends[axis] < 0 || step < 1 || outer->starts[axis] < 0 ||
        outer->ends[axis] < 0 || outer->steps[axis] < 1 ||
        !checked_mul(outer->starts[axis], step, &offset) ||
        !checked_add(start, offset, &outer->starts[axis]) ||
        !checked_mul(outer->steps[axis], step, &outer->steps[axis]))
        return false;
    if (!checked_mul(outer->ends[axis], step, &reach) || !checked_add(start, reach, &reach))
        reach = INT64_MAX;
    outer->ends[axis] = min_int(inner->ends[axis], reach);
    return true;
}

/* Where the axis has a known size, counts both ends from its start. */
static void count_from_start(const Node *node, Cuts *cuts, int axis) {
    int64_t size;
    if (cuts->steps[axis] < 1 || !dim_value(in_dim(node, 0, axis), &size))
        return;
    int64_t *bounds[] = {&cuts->starts[axis], &cuts->ends[axis]};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        *bounds[i] = *bounds[i] < 0 ? max_int(*bounds[i] + size, 0) : min_int(*bounds[i], size);
}

static bool merge_slices(Node *node) {
    const Node *first = value_made_by(node_input(node, 0), OP_Slice);
    Cuts inner, outer;
    if (!first || first->opset != node->opset || !read_cuts(first, &inner) ||
        !read_cuts(node, &outer))
        return false;
    for (int axis = 0; axis < in_rank(node, 0); axis++) {
        if (inner.is_cut[axis] && outer.is_cut[axis]) {
            count_from_start(first, &inner, axis);
            count_from_start(node, &outer, axis);
            if (!compose_cuts(&outer, &inner, axis))
                return false;
        } else if (inner.is_cut[axis]) {
            outer.is_cut[axis] = true;
            outer.starts[axis] = inner.starts[axis];
            outer.ends[axis] = inner.ends[axis];
            outer.steps[axis] = inner.steps[axis];
        }
    }
    Builder b = builder_at(node);
    return replace_node(node, build_cuts(&b, node_input(first, 0), &outer));
}

/* A computed bound that is the end of its axis, or a fixed distance before it, is a constant. */
static Ints constant_bounds(const Node *node, int index, Ints axes) {
    DimList bounds = value_list(node_input(node, index));
    int64_t *numbers = NEW_ARRAY(node_ir(node)->space.scratch, int64_t, bounds.count);
    for (int i = 0; i < bounds.count; i++) {
        Dim bound = bounds.items[i], size = in_dim(node, 0, (int)ints_at(axes, i, i));
        if (dim_value(bound, &numbers[i]))
            continue;
        if (dim_le(size, bound))
            numbers[i] = INT64_MAX;
        else if (!dim_at_least(bound, 0) || !dim_value(dim_sub(bound, size), &numbers[i]))
            return (Ints){0};
    }
    return (Ints){bounds.items ? numbers : NULL, bounds.count};
}

static bool use_constant_bounds(Node *node) {
    Ints axes = value_ints(node_input(node, 3)), steps = value_ints(node_input(node, 4));
    if ((node_input(node, 3) && !axes.items) || (node_input(node, 4) && !steps.items) ||
        in_type(node, 1)->dtype != DT_INT64)
        return false;
    for (int i = 0; i < steps.count; i++)
        if (steps.items[i] < 1)
            return false;
    for (int index = 1; index <= 2; index++) {
        Ints bounds =
            node_input(node, index)->constant ? (Ints){0} : constant_bounds(node, index, axes);
        if (bounds.items) {
            Builder b = builder_at(node);
            node_set_input(node, index, build_ints(&b, bounds));
            return true;
        }
    }
    return false;
}

/* The one axis that a Slice cuts with step 1, and where; -1 if it does anything else. */
static int simple_cut(const Node *node, int64_t *start, int64_t *end) {
    Cuts cuts;
    int found = -1;
    if (node->op != OP_Slice || !read_cuts(node, &cuts))
        return -1;
    for (int axis = 0; axis < in_rank(node, 0); axis++) {
        if (!cuts.is_cut[axis])
            continue;
        if (found >= 0 || cuts.steps[axis] != 1 || !dim_is_constant(in_dim(node, 0, axis)))
            return -1;
        count_from_start(node, &cuts, axis);
        *start = cuts.starts[axis];
        *end = cuts.ends[axis];
        found = axis;
    }
    return found >= 0 && *start < *end ? found : -1;
}

/* A Slice that takes exactly one input of a Concat. */
static bool slice_of_concat(Node *node) {
    enum { MAX_SEARCHED_INPUTS = 1024 }; /* a Slice for each would otherwise take quadratic time */
    const Node *concat = value_made_by(node_input(node, 0), OP_Concat);
    int64_t start, end, at = 0, size;
    int axis = concat ? simple_cut(node, &start, &end) : -1;
    if (axis < 0 || (node_int(concat, "axis", 0) + in_rank(node, 0)) % in_rank(node, 0) != axis)
        return false;
    int count = (int)min_int(concat->input_count, MAX_SEARCHED_INPUTS);
    for (int i = 0; i < count; i++, at += size) {
        if (in_rank(concat, i) != in_rank(node, 0) || !dim_value(in_dim(concat, i, axis), &size))
            return false;
        if (at == start && size == end - start)
            return replace_node(node, node_input(concat, i));
        if (size > start - at)
            return false;
    }
    return false;
}

enum { MAX_PARTS = 64 };

/* The sweep has not inferred a later node's computed operands yet. */
static bool has_constant_bounds(const Node *node) {
    for (int i = 1; i < node->input_count; i++)
        if (node_input(node, i) && !node_input(node, i)->constant)
            return false;
    return true;
}

/* Old runtimes slice every type, but split only these. */
static bool splits_everywhere(int dtype) {
    return dtype == DT_FLOAT || dtype == DT_FLOAT16 || dtype == DT_INT32 || dtype == DT_INT64;
}

/* Slices that together cover an axis are one Split, which goes where the first of them is. */
static bool slices_to_split(Node *node) {
    Value *x = node_input(node, 0);
    Node *siblings[MAX_PARTS], *parts[MAX_PARTS];
    int64_t starts[MAX_PARTS], ends[MAX_PARTS], sizes[MAX_PARTS], at = 0, total;
    int axis = x->known ? -1 : simple_cut(node, starts, ends), found = 0, count = 0, looked = 0;
    if (axis < 0 || !splits_everywhere(x->type.dtype) || !dim_value(in_dim(node, 0, axis), &total))
        return false;
    FOR_USES (use, x) {
        if (++looked > MAX_PARTS)
            return false;
        Node *user = use->node;
        if (user->op != OP_Slice || use != user->inputs || user->graph != node->graph ||
            user->opset != node->opset || !has_constant_bounds(user))
            continue;
        infer_node(user);
        if (!user->fault && simple_cut(user, &starts[found], &ends[found]) == axis)
            siblings[found++] = user;
    }
    bool includes_node = false;
    while (at < total) {
        /* The shortest, so that the choice does not depend on the order of the uses. */
        int next = -1;
        for (int i = 0; i < found; i++)
            if (starts[i] == at && (next < 0 || ends[i] < ends[next]))
                next = i;
        if (next < 0)
            return false;
        includes_node |= siblings[next] == node;
        sizes[count] = ends[next] - at;
        parts[count++] = siblings[next];
        at = ends[next];
    }
    if (count < 2 || !includes_node || !node_ir(node)->is_sweeping)
        return false;
    for (int i = 0; i < count; i++)
        if (parts[i] != node && parts[i]->swept == node_ir(node)->sweep_count)
            return false;
    Builder b = builder_at(node);
    Node *split = build_split(&b, x, axis, (Ints){sizes, count});
    for (int i = 0; i < count; i++)
        replace_node(parts[i], split->outputs[i]);
    return true;
}

const Rewrite slice_rewrites[] = {
    {OP_Slice, "constant-bounds", use_constant_bounds},
    {OP_Slice, "merge-slices", merge_slices},
    {OP_Slice, "slice-of-concat", slice_of_concat},
    {OP_Slice, "slices-to-split", slices_to_split},
    {0},
};
