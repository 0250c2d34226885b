/* Sequences of a known length become plain tensors, which every runtime takes. */
#include "passes/passes.h"

static Value **items_of(const Node *construct, int extra) {
    Value **items =
        NEW_ARRAY(node_ir(construct)->space.scratch, Value *, construct->input_count + extra);
    for (int i = 0; i < construct->input_count; i++)
        items[i] = node_input(construct, i);
    return items;
}

/* The parts' sizes, where the axis or the list fixes their number. */
static Ints part_sizes(Node *node, Dim size) {
    int64_t total, chunk = 1;
    if (in_rank(node, 1) == 1)
        return value_ints(node_input(node, 1));
    if (!dim_value(size, &total) || total < 1 ||
        (node_input(node, 1) && (in_rank(node, 1) || !dim_value(in_scalar(node, 1), &chunk))) ||
        chunk < 1 || (total - 1) / chunk >= MAX_SEQUENCE_ITEMS)
        return (Ints){0};
    int count = (int)((total - 1) / chunk + 1);
    int64_t *sizes = NEW_ARRAY(node_ir(node)->space.scratch, int64_t, count);
    for (int i = 0; i < count; i++)
        sizes[i] = min_int(chunk, total - i * chunk);
    return (Ints){sizes, count};
}

static bool is_read_by_position(const Value *sequence) {
    FOR_USES (use, sequence)
        if (use->node->op != OP_ConcatFromSequence &&
            (use->node->op != OP_SequenceAt || !value_tensor(node_input(use->node, 1))))
            return false;
    return true;
}

static bool split_to_tensors(Node *node) {
    int rank = in_rank(node, 0);
    int64_t given = node_int(node, "axis", 0), count;
    if (given < -rank || given >= rank || !is_read_by_position(node->outputs[0]))
        return false;
    int axis = (int)(given + rank) % rank;
    Builder b = builder_at(node);
    Value *x = node_input(node, 0);
    Ints sizes = part_sizes(node, in_dim(node, 0, axis));
    Node *split = sizes.count ? build_split(&b, x, axis, sizes) : NULL;
    if (!split && node->opset >= 13 && in_rank(node, 1) == 1 &&
        in_type(node, 1)->dtype == DT_INT64 && dim_value(in_dim(node, 1, 0), &count) && count > 0 &&
        count <= MAX_SEQUENCE_ITEMS)
        split = build_node(&b, OP_Split, VALUES(x, node_input(node, 1)),
                           ATTRS(attr_int(b.ir, "axis", axis)), (int)count);
    if (!split)
        return false;
    Value **parts = COPY_ARRAY(b.ir->space.scratch, Value *, split->outputs, split->output_count);
    for (int i = 0; split_drops_axis(node) && i < split->output_count; i++)
        parts[i] = build_squeeze(&b, parts[i], INTS(axis));
    return replace_node(node, build_value(&b, OP_SequenceConstruct,
                                          (Values){parts, split->output_count}, NO_ATTRS));
}

static bool append_to_construct(Node *node) {
    const Node *source = value_made_by(node_input(node, 0), OP_SequenceEmpty);
    if (!source)
        source = value_made_by(node_input(node, 0), OP_SequenceConstruct);
    if (!source || node_input(node, 2) || source->input_count >= MAX_TRACKED_ELEMENTS)
        return false;
    Builder b = builder_at(node);
    Value **items = items_of(source, 1);
    items[source->input_count] = node_input(node, 1);
    return replace_node(node, build_value(&b, OP_SequenceConstruct,
                                          (Values){items, source->input_count + 1}, NO_ATTRS));
}

static bool pick_item(Node *node) {
    const Node *construct = value_made_by(node_input(node, 0), OP_SequenceConstruct);
    int64_t index;
    if (!construct || !dim_value(in_scalar(node, 1), &index) || index < -construct->input_count ||
        index >= construct->input_count)
        return false;
    return replace_node(
        node, node_input(construct, (int)(index < 0 ? index + construct->input_count : index)));
}

static bool concat_items(Node *node) {
    const Node *construct = value_made_by(node_input(node, 0), OP_SequenceConstruct);
    int64_t axis = node_int(node, "axis", 0);
    if (!construct || axis < -MAX_RANK || axis > MAX_RANK)
        return false;
    Builder b = builder_at(node);
    Value **items = items_of(construct, 0);
    for (int i = 0; node_int(node, "new_axis", 0) && i < construct->input_count; i++)
        items[i] = build_unsqueeze(&b, items[i], INTS(axis));
    return replace_node(node, build_concat(&b, (Values){items, construct->input_count}, (int)axis));
}

const Rewrite sequence_rewrites[] = {
    {OP_SplitToSequence, "unpack-sequence", split_to_tensors},
    {OP_SequenceInsert, "unpack-sequence", append_to_construct},
    {OP_SequenceAt, "unpack-sequence", pick_item},
    {OP_ConcatFromSequence, "unpack-sequence", concat_items},
    {0},
};
