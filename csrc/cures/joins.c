/* Split and Concat. */
#include "cures/pieces.h"

/* As a count. It does not hold for the last part, which may be smaller. */
static Value *build_part_size(Builder *b, Node *node, int index) {
    Value *sizes = node_input(node, 1);
    int axis = front_axis_of(node);
    int64_t size = node->outputs[index] ? fixed_size(node->outputs[index], axis) : -1;
    if (size >= 0 || node_ints(node, "split").count > index)
        return count_of(b, ints_at(node_ints(node, "split"), index, size));
    if (sizes && type_count(&sizes->type) != 0)
        return cut_span(b, sizes, 0, index, index + 1);
    Value *whole = count_sum(b, build_size(b, node_input(node, 0), axis), node->output_count - 1);
    return count_quotient(b, whole, count_of(b, node->output_count));
}

static bool split_to_slices(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *start = count_of(&b, 0);
    Pieces parts = {0};
    int axis = front_axis_of(node);
    if (axis < 0)
        return false;
    for (int i = 0; i < node->output_count; i++) {
        Value *end = count_of(&b, fixed_size(x, axis) < 0 ? INT64_MAX : fixed_size(x, axis));
        if (i + 1 < node->output_count) {
            Value *size = build_part_size(&b, node, i);
            end = fixed_count(start) < 0 ? BUILD(&b, Add, start, size)
                                         : count_sum(&b, size, fixed_count(start));
        }
        add_piece(&b, &parts, slice_between(&b, x, axis, start, end));
        start = end;
    }
    return !replace_outputs(node, values_of_pieces(parts));
}

static bool write_split_sizes(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    int axis = front_axis_of(node);
    if (axis < 0 || node_has_list(node, "split", 1))
        return false;
    int64_t *sizes = NEW_ARRAY(b.ir->space.scratch, int64_t, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        if (!node->outputs[i] || (sizes[i] = fixed_size(node->outputs[i], axis)) < 0)
            return false;
    Node *split = build_split(&b, node_input(node, 0), axis, (Ints){sizes, node->output_count});
    return !replace_outputs(node, (Values){split->outputs, split->output_count});
}

static int joined_axis(const Node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (in_rank(node, i) != in_rank(node, 0))
            return -1;
    return front_axis_of(node);
}

/* Joins 64, 16, 4 or 2 inputs at a time. */
static bool concat_in_groups(Node *node, const Attempt *attempt) {
    static const size_t widths[] = {64, 16, 4, 2};
    Builder b = dialect_at(node);
    size_t width = widths[attempt->variant];
    int axis = joined_axis(node);
    Pieces level = {0};
    if (axis < 0 || (size_t)node->input_count <= width)
        return false;
    for (int i = 0; i < node->input_count; i++)
        add_piece(&b, &level, node_input(node, i));
    while (level.count > width) {
        Pieces next = {0};
        for (size_t at = 0; at < level.count; at += width) {
            size_t count = level.count - at < width ? level.count - at : width;
            Value *joined = join_pieces(&b, (Pieces){level.items + at, count, count}, axis);
            if (count > 1 && effect_on(attempt->target, joined->producer) != EFFECT_NONE)
                return false;
            add_piece(&b, &next, joined);
        }
        level = next;
    }
    return replace_node(node, join_pieces(&b, level, axis));
}

static bool concat_in_view(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    int axis = joined_axis(node);
    Pieces views = {0};
    if (!target_has(attempt->target, "Concat") || axis < 0 ||
        is_viewed_around(node_input(node, 0), axis))
        return false;
    for (int i = 0; i < node->input_count; i++)
        add_piece(&b, &views, view_around(&b, node_input(node, i), axis));
    return replace_node(node,
                        unview(&b, join_pieces(&b, views, VIEWED_AXIS), node_input(node, 0), axis));
}

const Cure joins_cures[] = {
    {OP_Split, "write-split-sizes", write_split_sizes, 0},
    {OP_Split, "split-to-slices", split_to_slices, 0},
    {OP_Concat, "concat-in-groups", concat_in_groups, 4},
    {OP_Concat, "merge-axes", concat_in_view, 0},
    {0},
};
