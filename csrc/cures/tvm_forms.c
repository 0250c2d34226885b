/* Shape arithmetic in the spellings that TVM's Relax frontend follows. */
#include "cures/cures.h"
#include "passes/passes.h"
#include "targets/tvm_facts.h"

/* These spellings help no other runtime. */
static bool is_for_tvm(const Attempt *attempt) {
    return attempt->target->runtime == &tvm_runtime;
}

static Value *size_of_axis(Builder *b, Value *x, int axis) {
    return build_gather(b, BUILD(b, Shape, x), build_int(b, axis), 0);
}

/* The scalars may be NULL, and then so is the result. */
static Value *list_from(Builder *b, Value **scalars, int count) {
    for (int i = 0; i < count; i++) {
        if (!scalars[i])
            return NULL;
        scalars[i] = build_unsqueeze(b, scalars[i], INTS(0));
    }
    return count == 1 ? scalars[0] : build_concat(b, (Values){scalars, count}, 0);
}

static Dim element_of(const Value *list, int64_t index) {
    DimList sizes = sizes_listed_in(list);
    return sizes.count ? sizes.items[index % sizes.count] : NULL;
}

static Value *respelled(Builder *b, const Value *list, int64_t index, int *steps_left);

static Value *combined(Builder *b, Op op, Value *left, Value *right) {
    return left && right ? build_value(b, op, VALUES(left, right), NO_ATTRS) : NULL;
}

static Value *recomputed(Builder *b, const Node *node, int64_t index, int *steps_left) {
    const Value *first = node_input(node, 0);
    Value *result = NULL;
    switch (node->op) {
    case OP_Add:
    case OP_Sub:
    case OP_Mul:
    case OP_Div:
        result = respelled(b, first, index, steps_left);
        return combined(b, node->op, result, respelled(b, node_input(node, 1), index, steps_left));
    case OP_Neg:
        return combined(b, OP_Sub, build_int(b, 0), respelled(b, first, index, steps_left));
    case OP_ReduceProd:
        for (int64_t i = 0;
             type_count(&node->outputs[0]->type) == 1 && i < type_count(&first->type); i++) {
            Value *factor = respelled(b, first, i, steps_left);
            result = i ? combined(b, OP_Mul, result, factor) : factor;
        }
        return result;
    default:
        return NULL;
    }
}

/* One element of a list of sizes, from scalar Gathers of Shapes and scalar arithmetic; or NULL. */
static Value *respelled(Builder *b, const Value *list, int64_t index, int *steps_left) {
    Dim size = element_of(list, index);
    const Node *node = list->producer;
    int64_t number;
    if (dim_value(size, &number))
        return build_int(b, number);
    if (!size || !node || node->subgraph_count || --*steps_left < 0)
        return NULL;
    for (int i = 0; i < node->input_count; i++) {
        Value *input = node_input(node, i);
        if (node->op == OP_Shape && axis_of_size(input, size) >= 0)
            return size_of_axis(b, input, axis_of_size(input, size));
        if (element_equal_to(input, size) >= 0)
            return respelled(b, input, element_equal_to(input, size), steps_left);
    }
    Value *result = recomputed(b, node, index, steps_left);
    /* What took a detour through floats may still be the size of an axis that is at hand. */
    Value *data = node_input(b->before, 0);
    return result || axis_of_size(data, size) < 0 ? result
                                                  : size_of_axis(b, data, axis_of_size(data, size));
}

static bool respell_sizes(Node *node, const Attempt *attempt) {
    if (!is_for_tvm(attempt))
        return false;
    Builder b = builder_at(node);
    bool changed = false;
    for (int i = 0; i < node->input_count; i++) {
        const Value *list = node_input(node, i);
        if (!list || !element_of(list, 0) || list->type.rank != 1 || list->type.dtype != DT_INT64 ||
            relax_form(list) == RELAX_SHAPE || relax_form(list) == RELAX_CONSTANT)
            continue;
        Value *scalars[MAX_TRACKED_ELEMENTS];
        int steps_left = MAX_RELAX_STEPS, count = sizes_listed_in(list).count;
        for (int j = 0; j < count; j++)
            scalars[j] = respelled(&b, list, j, &steps_left);
        Value *followed = list_from(&b, scalars, count);
        if (!followed)
            return false;
        node_set_input(node, i, followed);
        changed = true;
    }
    return changed;
}

/* The length of a Range from 0 is its limit. */
static bool measure_by_limit(Node *node, const Attempt *attempt) {
    const Value *limit = is_for_tvm(attempt) ? limit_behind(node_input(node, 0)) : NULL;
    if (!limit || type_count(&node->outputs[0]->type) != 1)
        return false;
    Builder b = builder_at(node);
    int steps_left = MAX_RELAX_STEPS;
    Value *size = respelled(&b, limit, 0, &steps_left);
    return size && replace_node(node, list_from(&b, &size, 1));
}

/* An Expand keeps an axis whether its entry is 1 or the size of that axis. */
static bool name_kept_sizes(Node *node, const Attempt *attempt) {
    if (!is_for_tvm(attempt))
        return false;
    Builder b = builder_at(node);
    Value *x = node_input(node, 0), *scalars[MAX_RANK];
    Ints shape = value_ints(node_input(node, 1));
    int rank = (int)max_int(in_rank(node, 0), shape.count);
    if (!shape.items || in_rank(node, 0) < 0 || rank > MAX_RANK || type_is_static(&x->type, NULL))
        return false;
    for (int i = 0; i < rank; i++) {
        int axis = i - (rank - in_rank(node, 0)), entry = i - (rank - shape.count);
        int64_t size = entry < 0 ? 1 : shape.items[entry];
        scalars[i] = size == 1 && axis >= 0 ? size_of_axis(&b, x, axis) : build_int(&b, size);
    }
    node_set_input(node, 1, list_from(&b, scalars, rank));
    return true;
}

/* The same numbers, held as a tensor; or NULL. A Reshape to its own length does that to a shape. */
static Value *as_tensor(Builder *b, Value *value, int *steps_left) {
    RelaxForm form = value ? relax_form(value) : RELAX_UNKNOWN;
    if (form != RELAX_SHAPE && form != RELAX_SIZE)
        return value;
    bool is_whole = value->type.dtype == DT_INT64;
    if (is_whole && form == RELAX_SHAPE && type_count(&value->type) >= 0)
        return build_reshape(b, value, INTS(type_count(&value->type)));
    if (is_whole && type_has_rank(&value->type, 0))
        return build_squeeze(b, build_reshape(b, build_unsqueeze(b, value, INTS(0)), INTS(1)),
                             INTS(0));
    /* Anything else is computed anew from tensors. */
    const Node *node = value->producer;
    Value *inputs[2] = {NULL};
    if (form == RELAX_SHAPE || node->input_count > 2 || node->opset != b->opset ||
        --*steps_left < 0)
        return NULL;
    for (int i = 0; i < node->input_count; i++)
        if (!(inputs[i] = as_tensor(b, node_input(node, i), steps_left)))
            return NULL;
    return build_value(b, node->op, (Values){inputs, node->input_count}, attrs_of(node));
}

static bool sizes_to_tensors(Node *node, const Attempt *attempt) {
    if (!is_for_tvm(attempt))
        return false;
    Builder b = builder_at(node);
    bool changed = false;
    for (int i = 0; i < node->input_count; i++) {
        int steps_left = MAX_RELAX_STEPS;
        if (!needs_tensor_at(node, i))
            continue;
        Value *tensor = as_tensor(&b, node_input(node, i), &steps_left);
        if (!tensor)
            return false;
        node_set_input(node, i, tensor);
        changed = true;
    }
    return changed;
}

/* The same bound of a forward Slice, but between 0 and the size of the axis; or NULL. */
static Value *bound_within(Builder *b, Value *x, int axis, int64_t bound) {
    /* Further back, the sum could be negative and would again be counted from the end. */
    enum { FURTHEST_BACK = -2 };
    int64_t size = fixed_size(x, axis);
    if (size >= 0)
        return build_int(b, bound < 0 ? max_int(bound + size, 0) : min_int(bound, size));
    if (bound > 0)
        return size_of_axis(b, x, axis);
    return bound < FURTHEST_BACK ? NULL
                                 : BUILD(b, Add, size_of_axis(b, x, axis), build_int(b, bound));
}

static bool clamp_bounds(Node *node, const Attempt *attempt) {
    if (!is_for_tvm(attempt))
        return false;
    Builder b = builder_at(node);
    SliceAxis slices[MAX_RANK];
    if (node->opset < 10 || in_type(node, 1)->dtype != DT_INT64 || !slice_axes(node, slices))
        return false;
    Ints axes = node_list(node, "axes", 3);
    bool changed = false;
    for (int side = 1; side <= 2; side++) {
        const Value *list = node_input(node, side);
        int count = sizes_listed_in(list).count, steps_left = MAX_RELAX_STEPS;
        Value *scalars[MAX_RANK];
        if (!count || count > in_rank(node, 0))
            return false;
        for (int i = 0; i < count; i++) {
            int axis = resolve_axis(node, ints_at(axes, i, i), in_rank(node, 0));
            int64_t bound;
            if (axis < 0 || slices[axis].step <= 0)
                return false;
            bool moves = dim_value(element_of(list, i), &bound) &&
                         bound_is_outside(element_of(list, i), in_dim(node, 0, axis));
            scalars[i] = moves ? bound_within(&b, node_input(node, 0), axis, bound)
                               : respelled(&b, list, i, &steps_left);
            changed |= moves;
        }
        Value *bounds = list_from(&b, scalars, count);
        if (!bounds)
            return false;
        node_set_input(node, side, bounds);
    }
    return changed;
}

/* The input, reshaped to sizes that it has already but that are read from the other inputs. It is
 * the input itself if none clashes, and NULL if they might really differ. */
static Value *aligned_input(Builder *b, const Node *node, int index) {
    Value *x = node_input(node, index), *scalars[MAX_RANK] = {NULL};
    bool may_broadcast = node->op != OP_Concat && node->op != OP_ScatterND, clashes = false;
    for (int from_end = 1; from_end <= matched_rank(node); from_end++) {
        int leader = leading_input(node, from_end);
        if (!input_clashes(node, index, leader, from_end))
            continue;
        int axis = matched_axis(node, index, from_end);
        int leading_axis = matched_axis(node, leader, from_end);
        if (may_broadcast && !dim_equal(x->type.dims[axis], in_dim(node, leader, leading_axis)))
            return NULL;
        scalars[axis] = size_of_axis(b, node_input(node, leader), leading_axis);
        clashes = true;
    }
    for (int axis = 0; clashes && axis < x->type.rank; axis++)
        scalars[axis] = scalars[axis] ? scalars[axis] : build_int(b, 0);
    return clashes ? BUILD(b, Reshape, x, list_from(b, scalars, x->type.rank)) : x;
}

static bool align_sizes(Node *node, const Attempt *attempt) {
    if (!is_for_tvm(attempt))
        return false;
    if (node->op != OP_Concat && node->op != OP_ScatterND && node->op != OP_MatMul &&
        !node_broadcasts(node))
        return false;
    Builder b = builder_at(node);
    bool changed = false;
    for (int i = 0; i < node->input_count; i++) {
        Value *aligned = aligned_input(&b, node, i);
        if (!aligned)
            return false;
        changed |= aligned != node_input(node, i);
        node_set_input(node, i, aligned);
    }
    return changed;
}

const Cure tvm_forms_cures[] = {
    {ANY_CURED_OP, "respell-sizes", respell_sizes, 0},
    {OP_Expand, "respell-sizes", name_kept_sizes, 0},
    {OP_Shape, "respell-sizes", measure_by_limit, 0},
    {OP_Slice, "respell-sizes", clamp_bounds, 0},
    {ANY_CURED_OP, "sizes-to-tensor", sizes_to_tensors, 0},
    {ANY_CURED_OP, "align-sizes", align_sizes, 0},
    {0},
};
