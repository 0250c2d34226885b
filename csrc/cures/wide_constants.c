/* int64 constants past the range of int32, where one within it has the same effect. */
#include "cures/cures.h"
#include "cures/intervals.h"

static bool is_wide(int64_t number) {
    return number < INT32_MIN || number > INT32_MAX;
}

/* Runtimes read the largest number of either type as "to the end", also when stepping backwards. */
static int64_t narrowed_bound(int64_t bound) {
    if (bound > INT32_MAX)
        return bound == INT64_MAX ? INT32_MAX : INT32_MAX - 1;
    return bound < INT32_MIN ? -INT32_MAX : bound;
}

static bool clamp_slice(Node *node, const Attempt *attempt) {
    (void)attempt;
    static const char *const lists[] = {NULL, "starts", "ends", NULL, "steps"};
    Builder b = builder_at(node);
    bool changed = false;
    for (int axis = 0; axis < in_rank(node, 0); axis++)
        if (longest_length(in_dim(node, 0, axis)) > INT32_MAX)
            return false;
    for (int i = 0; i < (int)COUNT_OF(lists); i++) {
        Ints given = lists[i] ? node_list(node, lists[i], i) : (Ints){0};
        int64_t *bounds = NEW_ARRAY(b.ir->space.scratch, int64_t, given.count + 1);
        bool has_wide = false;
        for (int j = 0; given.items && j < given.count; j++) {
            has_wide |= is_wide(given.items[j]);
            bounds[j] = narrowed_bound(given.items[j]);
        }
        if (has_wide && node_attr(node, lists[i]))
            node_set_attr(node, attr_ints(b.ir, lists[i], (Ints){bounds, given.count}));
        else if (has_wide)
            node_set_input(node, i, build_ints(&b, (Ints){bounds, given.count}));
        changed |= has_wide;
    }
    return changed;
}

/* Replaces the wide elements of an input by the nearest int32s. Returns on which sides it did. */
enum { LOW_SIDE = 1, HIGH_SIDE = 2 };
static int clamp_input(Node *node, int index) {
    const Value *value = node_input(node, index);
    const Tensor *given = value && value->type.dtype == DT_INT64 ? inspectable_tensor(value) : NULL;
    if (!given)
        return 0;
    Builder b = builder_at(node);
    Tensor *clamped = tensor_new(b.ir->space.scratch, DT_INT64, given->rank, given->dims);
    int sides = 0;
    for (int64_t i = 0; i < given->count; i++) {
        int64_t number = tensor_int(given, i);
        sides |= !is_wide(number) ? 0 : number < 0 ? LOW_SIDE : HIGH_SIDE;
        tensor_set_int(clamped, i, min_int(max_int(number, INT32_MIN), INT32_MAX));
    }
    if (sides)
        node_set_input(node, index, build_constant(&b, clamped));
    return sides;
}

/* The sides on which a value keeps at least `margin` away from the ends of int32. */
static int sides_within(const Value *value, int margin) {
    Interval interval = interval_of(value);
    if (!interval.is_known)
        return 0;
    return (interval.low >= INT32_MIN + margin ? LOW_SIDE : 0) |
           (interval.high <= INT32_MAX - margin ? HIGH_SIDE : 0);
}

/* A comparison stays as it is while the other operand cannot reach the new constant. */
static bool clamp_comparison(Node *node, const Attempt *attempt) {
    int allowed = sides_within(node_input(node, !attempt->variant), 1);
    int sides = clamp_input(node, attempt->variant);
    return sides && !(sides & ~allowed);
}

/* An operand of Min or Max that never wins may be any other that never wins. */
static bool clamp_extreme(Node *node, const Attempt *attempt) {
    (void)attempt;
    int losing = node->op == OP_Min ? HIGH_SIDE : LOW_SIDE, allowed = 0, sides = 0;
    for (int i = 0; i < node->input_count; i++)
        allowed |= sides_within(node_input(node, i), 0) & losing;
    for (int i = 0; i < node->input_count; i++)
        sides |= clamp_input(node, i);
    return sides && sides == allowed;
}

/* A bound that nothing can pass is left out. */
static bool drop_idle_bounds(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (in_type(node, 0)->dtype != DT_INT64)
        return false;
    Interval x = interval_of(node_input(node, 0));
    bool changed = false;
    for (int i = 1; i < node->input_count; i++) {
        Ints bound = value_ints(node_input(node, i));
        if (!bound.items || bound.count != 1 || !is_wide(bound.items[0]))
            continue;
        if (i == 1 ? bound.items[0] > x.low : bound.items[0] < x.high)
            return false;
        if (i == 1 && node_input(node, 2))
            node_set_input(node, 1, NULL);
        else
            node_set_input_count(node, i);
        changed = true;
    }
    return changed;
}

/* Min with the largest int64, or Max with the smallest. */
static bool drop_idle_operand(Node *node, const Attempt *attempt) {
    if (node->input_count != 2 || in_type(node, 0)->dtype != DT_INT64)
        return false;
    Value *x = node_input(node, !attempt->variant);
    Interval kept = interval_of(x), idle = interval_of(node_input(node, attempt->variant));
    return (node->op == OP_Min ? idle.low >= kept.high : idle.high <= kept.low) &&
           type_same_shape(&x->type, &node->outputs[0]->type) && replace_node(node, x);
}

#define NAME "clamp-to-int32"

const Cure wide_constants_cures[] = {
    {OP_Slice, NAME, clamp_slice, 0},
    {OP_Clip, NAME, drop_idle_bounds, 0},
    {OP_Max, NAME, drop_idle_operand, 2},
    {OP_Min, NAME, drop_idle_operand, 2},
    {OP_Max, NAME, clamp_extreme, 0},
    {OP_Min, NAME, clamp_extreme, 0},
    {OP_Equal, NAME, clamp_comparison, 2},
    {OP_Greater, NAME, clamp_comparison, 2},
    {OP_GreaterOrEqual, NAME, clamp_comparison, 2},
    {OP_Less, NAME, clamp_comparison, 2},
    {OP_LessOrEqual, NAME, clamp_comparison, 2},
    {0},
};
