/* Tile and Expand from each other, from Concat or Gather, and by broadcasting. */
#include "cures/pieces.h"

/* The input at the output's rank, and how often each axis is repeated: a count, or NULL for once.
 */
typedef struct Repeats {
    Value *x, *times[MAX_RANK];
    int rank;
} Repeats;

static Value *read_times(Builder *b, Value *list, int index) {
    DimList items = value_list(list);
    int64_t times;
    if (index < items.count && dim_value(items.items[index], &times))
        return times == 1 ? NULL : count_of(b, times);
    return build_gather(b, list, count_of(b, index), 0);
}

static bool read_repeats(Builder *b, const Node *node, Repeats *repeats) {
    Value *x = node_input(node, 0), *list = node_input(node, 1);
    const Type *to = &node->outputs[0]->type;
    int listed = value_list(list).count, rank = to->rank, added = rank - x->type.rank;
    if (!x->type.dims || !to->dims || !value_list(list).items || listed > rank || added < 0)
        return false;
    *repeats = (Repeats){added ? build_unsqueeze(b, x, axes_between(b, 0, added)) : x, {0}, rank};
    for (int axis = 0; axis < rank; axis++) {
        if (axis < rank - listed)
            continue;
        Dim size = axis < added ? dim_of(node, 1) : x->type.dims[axis - added];
        if (node->op == OP_Tile || dim_is(size, 1))
            repeats->times[axis] = read_times(b, list, axis - (rank - listed));
        else if (!dim_equal(size, to->dims[axis]))
            return false;
    }
    return repeats->x->type.dims != NULL;
}

/* Returns NULL if it cannot. */
typedef Value *(*Repeater)(Builder *b, Value *x, int axis, Value *times);

static bool repeat_each_axis(Node *node, Repeater repeater) {
    Builder b = dialect_at(node);
    Repeats repeats;
    if (!read_repeats(&b, node, &repeats))
        return false;
    Value *x = repeats.x;
    for (int axis = repeats.rank - 1; x && axis >= 0; axis--)
        if (repeats.times[axis])
            x = x->type.dims ? repeater(&b, x, axis, repeats.times[axis]) : NULL;
    return replace_if_built(node, x);
}

/* 1 for each of `rank` axes, but `times` for one. */
static Value *build_factors(Builder *b, int rank, int axis, Value *times) {
    Pieces factors = {0};
    for (int i = 0; i < rank; i++)
        add_piece(b, &factors, i == axis ? times : count_of(b, 1));
    return join_pieces(b, factors, 0);
}

static Value *repeat_by_pieces(Builder *b, Value *x, int axis, Value *times) {
    int64_t count = fixed_count(times);
    if (count < 0)
        return NULL;
    return count ? repeat_by_concat(b, x, axis, count) : cut_span(b, x, axis, 0, 0);
}

static Value *repeat_by_gather(Builder *b, Value *x, int axis, Value *times) {
    int64_t size = fixed_size(x, axis), count = fixed_count(times);
    if (size < 1 || count < 0 || count > MAX_TABLE_ELEMENTS / size)
        return NULL;
    int64_t *sources = NEW_ARRAY(b->ir->space.scratch, int64_t, (size * count) + 1);
    for (int64_t i = 0; i < size * count; i++)
        sources[i] = i % size;
    return pick_by_gather(b, x, axis, (Ints){sources, (int)(size * count)});
}

static Value *repeat_by_expand(Builder *b, Value *x, int axis, Value *times) {
    int rank = x->type.rank;
    if (fixed_size(x, axis) == 1)
        return BUILD(b, Expand, x, build_factors(b, rank, axis, times));
    Value *one = count_of(b, 1), *outer = count_along(b, x, 0, axis);
    Value *y = reshape_to_counts(b, x, VALUES(one, outer, one, count_along(b, x, axis, rank)));
    y = BUILD(b, Expand, y, build_factors(b, 4, VIEWED_AXIS, times));
    return reshape_replacing_axis(b, y, x, axis,
                                  VALUES(count_product(b, build_size(b, x, axis), times)));
}

static Value *repeat_in_view(Builder *b, Value *x, int axis, Value *times) {
    if (is_viewed_around(x, axis))
        return NULL;
    Value *y = BUILD(b, Tile, view_around(b, x, axis), build_factors(b, 4, VIEWED_AXIS, times));
    return unview(b, y, x, axis);
}

static bool repeats_to_concat(Node *node, const Attempt *attempt) {
    (void)attempt;
    return repeat_each_axis(node, repeat_by_pieces);
}

static bool repeats_to_gather(Node *node, const Attempt *attempt) {
    return target_has(attempt->target, "Gather") && repeat_each_axis(node, repeat_by_gather);
}

static bool tile_to_expand(Node *node, const Attempt *attempt) {
    (void)attempt;
    return repeat_each_axis(node, repeat_by_expand);
}

static bool tile_in_view(Node *node, const Attempt *attempt) {
    return target_has(attempt->target, "Tile") && repeat_each_axis(node, repeat_in_view);
}

static Value *build_all_factors(Builder *b, const Repeats *repeats) {
    Pieces factors = {0};
    for (int axis = 0; axis < repeats->rank; axis++)
        add_piece(b, &factors, repeats->times[axis] ? repeats->times[axis] : count_of(b, 1));
    return join_pieces(b, factors, 0);
}

static bool expand_to_tile(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Repeats repeats;
    return target_has(attempt->target, "Tile") && read_repeats(&b, node, &repeats) &&
           repeats.rank &&
           replace_node(node, BUILD(&b, Tile, repeats.x, build_all_factors(&b, &repeats)));
}

/* Both operands get the output's rank, and the shape its sizes where they are numbers. */
static bool spell_out_expand(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *shape = node_input(node, 1);
    const Type *to = &node->outputs[0]->type;
    int64_t sizes[MAX_RANK], listed = fixed_size(shape, 0);
    if (!target_has(attempt->target, "Expand") || !to->dims || !x->type.dims || listed < 0)
        return false;
    if (type_is_static(to, sizes))
        shape = build_ints(&b, (Ints){sizes, to->rank});
    else if (listed < to->rank)
        shape = build_concat(
            &b, VALUES(build_filled(&b, DT_INT64, INTS(to->rank - listed), 1), shape), 0);
    if (x->type.rank < to->rank)
        x = build_unsqueeze(&b, x, axes_between(&b, 0, to->rank - x->type.rank));
    Value *y = BUILD(&b, Expand, x, shape);
    return lower_trial(&(Trial){node->graph, y->producer->previous, node, 0}, attempt->goal) &&
           y->producer->graph && effect_on(attempt->target, y->producer) == EFFECT_NONE &&
           replace_node(node, y);
}

/* Variant 0 multiplies by 1 and variant 1 adds -0, neither of which changes any number. */
static bool expand_by_broadcasting(Node *node, const Attempt *attempt) {
    enum { LARGEST_FACTOR = 1 << 14 };
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *shape = node_input(node, 1);
    int dtype = x->type.dtype, working = working_integer(dtype);
    Op op = dtype == DT_BOOL   ? attempt->variant ? OP_Or : OP_And
            : attempt->variant ? OP_Add
                               : OP_Mul;
    double neutral = attempt->variant ? -0.0 : 1;
    Repeats repeats = {0};
    if (!dtype_is_arithmetic(dtype))
        return false;
    bool is_fixed = read_repeats(&b, node, &repeats);
    for (int axis = 0; is_fixed && axis < repeats.rank; axis++)
        is_fixed = !repeats.times[axis] || (fixed_count(repeats.times[axis]) > 0 &&
                                            fixed_count(repeats.times[axis]) <= MAX_TABLE_ELEMENTS);
    x = build_cast(&b, x, working);
    if (!is_fixed) {
        Tensor *one = tensor_new(b.ir->space.scratch, working, 1, (int64_t[]){1});
        tensor_set_double(one, 0, neutral);
        Attr value = attr_tensor(b.ir, "value", tensor_keep(b.ir->space, one));
        x = build_value(&b, op, VALUES(x, BUILD_WITH(&b, ConstantOfShape, ATTRS(value), shape)),
                        NO_ATTRS);
        return replace_node(node, build_cast(&b, x, dtype));
    }
    /* One factor serves as many axes as it can while staying small. */
    for (int end = repeats.rank, axis = end - 1; end > 0; end = axis + 1) {
        int64_t sizes[MAX_RANK], count = 1;
        for (int i = 0; i < repeats.rank; i++)
            sizes[i] = 1;
        for (; axis >= 0; axis--) {
            int64_t times = repeats.times[axis] ? fixed_count(repeats.times[axis]) : 1;
            if (count > 1 && times > 1 && count * times > LARGEST_FACTOR)
                break;
            count *= sizes[axis] = times;
        }
        Value *factor = build_filled(&b, working, (Ints){sizes, repeats.rank}, neutral);
        x = build_value(&b, op, VALUES(x, factor), NO_ATTRS);
    }
    return replace_node(node, build_cast(&b, x, dtype));
}

const Cure repeats_cures[] = {
    {OP_Expand, "spell-out-shape", spell_out_expand, 0},
    {OP_Expand, "expand-to-tile", expand_to_tile, 0},
    {OP_Expand, "expand-by-broadcasting", expand_by_broadcasting, 2},
    {OP_Expand, "repeat-by-concat", repeats_to_concat, 0},
    {OP_Expand, "repeat-by-gather", repeats_to_gather, 0},
    {OP_Tile, "merge-axes", tile_in_view, 0},
    {OP_Tile, "repeat-by-concat", repeats_to_concat, 0},
    {OP_Tile, "tile-to-expand", tile_to_expand, 0},
    {OP_Tile, "repeat-by-gather", repeats_to_gather, 0},
    {0},
};
