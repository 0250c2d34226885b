/* What is read from a sequence, computed from the tensors that went into it. The nodes that make
 * the sequence go once nothing reads it. */
#include "cures/sequences.h"
#include "cures/pieces.h"

/* A tensor, or else a part of a SplitToSequence, which is cut only if it is read. */
typedef struct Item {
    Value *value;
    const Node *split;
    int64_t index;
} Item;

typedef VEC(Item) Items;

/* The size of each part but the last, or 0 if they are listed or unknown. */
static int64_t chunk_size(const Node *split) {
    if (!node_input(split, 1))
        return 1;
    return in_rank(split, 1) == 0 ? max_int(fixed_count(node_input(split, 1)), 0) : 0;
}

static int64_t count_parts(const Node *split) {
    int64_t size = fixed_size(node_input(split, 0), front_axis_of(split)),
            chunk = chunk_size(split);
    if (in_rank(split, 1) == 1)
        return fixed_size(node_input(split, 1), 0);
    return size >= 0 && chunk ? size / chunk + (size % chunk > 0) : -1;
}

/* NULL if its bounds are unknown. */
static Value *build_part(Builder *b, const Node *split, int64_t index) {
    Value *x = node_input(split, 0), *sizes = node_input(split, 1);
    int axis = front_axis_of(split);
    int64_t chunk = chunk_size(split), start, end;
    if (in_rank(split, 1) == 1) {
        Ints listed = value_ints(sizes);
        start = end = 0;
        for (int i = 0; listed.items && i <= index; i++)
            if (listed.items[i] < 0 || !checked_add(start = end, listed.items[i], &end))
                return NULL;
        if (listed.items)
            return cut_span(b, x, axis, start, end);
        sizes = build_cast(b, sizes, DT_INT64);
        Value *last =
            build_reduce(b, OP_ReduceSum, cut_span(b, sizes, 0, 0, index + 1), INTS(0), 1);
        Value *first = count_difference(b, last, cut_span(b, sizes, 0, index, index + 1));
        return slice_between(b, x, axis, first, last);
    }
    if (!chunk || (index < 0 && chunk > 1) || !checked_mul(index, chunk, &start) ||
        !checked_add(start, chunk, &end))
        return NULL;
    x = cut_span(b, x, axis, start, end ? end : INT64_MAX);
    return split_drops_axis(split) ? build_squeeze(b, x, INTS(axis)) : x;
}

static Value *build_item(Builder *b, Item item) {
    return item.value ? item.value : build_part(b, item.split, item.index);
}

/* Input `index` as a position below `end` among `count` items; -1 if it is unknown or outside. */
static int64_t read_position(const Node *node, int index, size_t count, int64_t end) {
    int64_t position = end - 1;
    if (node_input(node, index) && !dim_value(in_scalar(node, index), &position))
        return -1;
    position += position < 0 ? (int64_t)count : 0;
    return position >= 0 && position < end ? position : -1;
}

static bool edits_sequence(const Node *node) {
    return node && !node->fault &&
           (node->op == OP_SequenceInsert || node->op == OP_SequenceErase ||
            node->op == OP_Identity);
}

static bool list_first_items(Arena *arena, const Node *maker, Items *items) {
    if (!maker || maker->fault)
        return false;
    if (maker->op == OP_SplitToSequence) {
        int64_t count = front_axis_of(maker) < 0 ? -1 : count_parts(maker);
        for (int64_t i = 0; count <= MAX_SEQUENCE_ITEMS && i < count; i++)
            VEC_PUSH(arena, *items, (Item){NULL, maker, i});
        return (int64_t)items->count == count;
    }
    for (int i = 0; maker->op == OP_SequenceConstruct && i < maker->input_count; i++)
        VEC_PUSH(arena, *items, (Item){.value = node_input(maker, i)});
    return maker->op == OP_SequenceConstruct || maker->op == OP_SequenceEmpty;
}

static bool apply_edit(Arena *arena, const Node *edit, Items *items) {
    if (edit->op == OP_Identity)
        return true;
    bool inserts = edit->op == OP_SequenceInsert;
    size_t count = items->count;
    int64_t at = read_position(edit, inserts ? 2 : 1, count, (int64_t)count + inserts);
    if (at < 0)
        return false;
    if (inserts) {
        VEC_PUSH(arena, *items, (Item){0});
        memmove(items->items + at + 1, items->items + at, (count - (size_t)at) * sizeof(Item));
        items->items[at].value = node_input(edit, 1);
    } else {
        memmove(items->items + at, items->items + at + 1,
                (--items->count - (size_t)at) * sizeof(Item));
    }
    return true;
}

static bool list_items(Arena *arena, const Value *sequence, Items *items) {
    VEC(const Node *) edits = {0};
    for (; edits_sequence(sequence->producer); sequence = node_input(sequence->producer, 0)) {
        if (edits.count == MAX_SEQUENCE_ITEMS)
            return false;
        VEC_PUSH(arena, edits, sequence->producer);
    }
    bool is_known = list_first_items(arena, sequence->producer, items);
    while (is_known && edits.count)
        is_known = apply_edit(arena, edits.items[--edits.count], items);
    return is_known;
}

/* NULL if there are none, or if they are stacked but not certain to have one shape. */
static Value *join_items(Builder *b, Items items, int64_t axis, bool stacks, bool must_match) {
    Pieces pieces = {0};
    for (size_t i = 0; i < items.count; i++) {
        Value *item = build_item(b, items.items[i]);
        if (item && stacks)
            item = build_unsqueeze(b, item, INTS(axis));
        if (!item || (must_match && i && !type_same_shape(&item->type, &pieces.items[0]->type)))
            return NULL;
        add_piece(b, &pieces, item);
    }
    return items.count ? join_pieces(b, pieces, (int)axis) : NULL;
}

/* The parts of a split can be read without knowing how many there are. */
static Value *read_part(Builder *b, const Node *node, const Node *split) {
    int64_t index;
    if (dim_value(in_scalar(node, 1), &index))
        return chunk_size(split) ? build_part(b, split, index) : NULL;
    if (chunk_size(split) != 1 || in_rank(node, 1) != 0)
        return NULL;
    Value *position = node_input(node, 1);
    position = split_drops_axis(split) ? position : build_reshape(b, position, INTS(1));
    return build_gather(b, node_input(split, 0), position, front_axis_of(split));
}

static bool pick_item(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    const Node *split = value_made_by(node_input(node, 0), OP_SplitToSequence);
    Items items = {0};
    if (split && front_axis_of(split) >= 0 && replace_if_built(node, read_part(&b, node, split)))
        return true;
    if (!list_items(b.ir->space.scratch, node_input(node, 0), &items))
        return false;
    if (dim_is_constant(in_scalar(node, 1))) {
        int64_t at = read_position(node, 1, items.count, (int64_t)items.count);
        return at >= 0 && replace_if_built(node, build_item(&b, items.items[at]));
    }
    Value *stack = in_rank(node, 1) == 0 ? join_items(&b, items, 0, true, true) : NULL;
    return stack && replace_node(node, build_gather(&b, stack, node_input(node, 1), 0));
}

static bool count_items(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    const Node *split = value_made_by(node_input(node, 0), OP_SplitToSequence);
    Items items = {0};
    if (list_items(b.ir->space.scratch, node_input(node, 0), &items))
        return replace_node(node, build_int(&b, (int64_t)items.count));
    int64_t chunk = split && front_axis_of(split) >= 0 ? chunk_size(split) : 0;
    if (!chunk || chunk > INT32_MAX)
        return false;
    Value *size = build_scalar_size(&b, node_input(split, 0), front_axis_of(split));
    size = chunk > 1 ? plus_number(&b, size, (double)(chunk - 1)) : size;
    return replace_node(node, over_number(&b, size, (double)chunk));
}

static bool concat_items(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    int64_t axis = node_int(node, "axis", 0);
    Items items = {0};
    return axis >= -MAX_RANK && axis <= MAX_RANK &&
           list_items(b.ir->space.scratch, node_input(node, 0), &items) &&
           replace_if_built(node,
                            join_items(&b, items, axis, node_int(node, "new_axis", 0), false));
}

const Cure sequences_cures[] = {
    {OP_SequenceAt, "unpack-sequence", pick_item, 0},
    {OP_SequenceLength, "unpack-sequence", count_items, 0},
    {OP_ConcatFromSequence, "unpack-sequence", concat_items, 0},
    {0},
};

bool unpack_objected_sequence(Node *node, const Attempt *attempt) {
    Node *maker = node_input(node, 0)->producer;
    for (int i = 0; i < MAX_SEQUENCE_ITEMS && edits_sequence(maker) &&
                    effect_on(attempt->target, maker) == EFFECT_NONE;
         i++)
        maker = node_input(maker, 0)->producer;
    if (!maker || effect_on(attempt->target, maker) == EFFECT_NONE)
        return false;
    for (const Cure *row = sequences_cures; row->apply; row++)
        if (row->op == node->op)
            return row->apply(node, attempt);
    return false;
}
