#include "cures/pieces.h"

void add_sizes(Builder *b, Pieces *counts, Value *x, int first, int end) {
    for (int axis = first; axis < end; axis++)
        add_piece(b, counts, build_size(b, x, axis));
}

Value *reshape_to_counts(Builder *b, Value *x, Values counts) {
    int64_t *shape = NEW_ARRAY(b->ir->space.scratch, int64_t, counts.count + 1);
    int copied = 0, open = 0;
    bool is_same = type_has_rank(&x->type, counts.count);
    for (int i = 0; i < counts.count; i++) {
        DimList count = value_list(counts.items[i]);
        Dim size = count.count == 1 ? count.items[0] : NULL;
        bool stays = x->type.dims && i < x->type.rank && dim_equal(size, x->type.dims[i]);
        is_same &= stays;
        if (dim_value(size, &shape[i]) && shape[i] > 0)
            continue;
        shape[i] = stays ? 0 : -1;
        copied += stays;
        open += !stays;
    }
    if (is_same)
        return x;
    /* Beside a size that may be 0, -1 would be ambiguous. */
    if (!open || (open == 1 && !copied))
        return build_reshape(b, x, (Ints){shape, counts.count});
    return build_reshape_exactly(b, x, build_concat(b, counts, 0));
}

Value *reshape_replacing_axis(Builder *b, Value *x, Value *like, int axis, Values counts) {
    Pieces all = {0};
    add_sizes(b, &all, like, 0, axis);
    for (int i = 0; i < counts.count; i++)
        add_piece(b, &all, counts.items[i]);
    add_sizes(b, &all, like, axis + 1, like->type.rank);
    return reshape_to_counts(b, x, values_of_pieces(all));
}

Value *view_around(Builder *b, Value *x, int axis) {
    Value *one = count_of(b, 1), *outer = count_along(b, x, 0, axis);
    Value *size = build_size(b, x, axis), *inner = count_along(b, x, axis + 1, x->type.rank);
    return reshape_to_counts(b, x, VALUES(one, outer, size, inner));
}

bool is_viewed_around(const Value *x, int axis) {
    return axis == VIEWED_AXIS && type_has_rank(&x->type, 4) && fixed_size(x, 0) == 1;
}

Value *unview(Builder *b, Value *viewed, Value *like, int axis) {
    return reshape_replacing_axis(b, viewed, like, axis,
                                  VALUES(build_size(b, viewed, VIEWED_AXIS)));
}

Value *join_pieces(Builder *b, Pieces pieces, int axis) {
    return pieces.count == 1 ? pieces.items[0] : build_concat(b, values_of_pieces(pieces), axis);
}

Value *cut_span(Builder *b, Value *x, int axis, int64_t start, int64_t end) {
    int64_t size = fixed_size(x, axis);
    if (size >= 0) {
        start = start < 0 ? max_int(start + size, 0) : min_int(start, size);
        end = end < 0 ? max_int(end + size, 0) : min_int(end, size);
    }
    return !start && end == (size < 0 ? INT64_MAX : size) ? x : build_span(b, x, axis, start, end);
}

Ints constant_positions(const Value *indices) {
    const Tensor *tensor = value_tensor(indices);
    if (!tensor || !dtype_is_integer(tensor->dtype) || tensor->count > MAX_TABLE_ELEMENTS)
        return (Ints){0};
    int64_t *positions = NEW_ARRAY(indices->graph->ir->space.scratch, int64_t, tensor->count + 1);
    for (int64_t i = 0; i < tensor->count; i++)
        positions[i] = tensor_int(tensor, i);
    return (Ints){positions, (int)tensor->count};
}

int64_t common_step(Ints positions) {
    for (int i = 0; i < positions.count; i++)
        if (positions.items[i] < 0 || positions.items[i] >= INT32_MAX ||
            (i > 1 && positions.items[i] - positions.items[i - 1] !=
                          positions.items[1] - positions.items[0]))
            return 0;
    return positions.count > 1 ? positions.items[1] - positions.items[0] : 0;
}

Value *pick_by_slices(Builder *b, Value *x, int axis, Ints positions) {
    Pieces runs = {0};
    const int64_t *at = positions.items;
    for (int first = 0, last = 0; first < positions.count; first = ++last) {
        while (last + 1 < positions.count && at[last] != -1 && at[last] < at[last + 1] &&
               at[last] + 1 == at[last + 1])
            last++;
        if (runs.count == MAX_PIECES || at[last] == INT64_MAX)
            return NULL;
        add_piece(b, &runs,
                  cut_span(b, x, axis, at[first], at[last] == -1 ? INT64_MAX : at[last] + 1));
    }
    return runs.count ? join_pieces(b, runs, axis) : cut_span(b, x, axis, 0, 0);
}

Value *pick_by_gather(Builder *b, Value *x, int axis, Ints positions) {
    bool is_same = positions.count == fixed_size(x, axis);
    for (int i = 0; is_same && i < positions.count; i++)
        is_same = positions.items[i] == i;
    return is_same ? x : build_gather(b, x, build_ints(b, positions), axis);
}

/* Each digit of `times` takes that many copies of a block, which grows from digit to digit. */
Value *repeat_by_concat(Builder *b, Value *x, int axis, int64_t times) {
    enum { BASE = 16 };
    Pieces copies = {0};
    for (; times > BASE; times /= BASE) {
        for (int i = 0; i < times % BASE; i++)
            add_piece(b, &copies, x);
        x = repeat_by_concat(b, x, axis, BASE);
    }
    for (int i = 0; i < times; i++)
        add_piece(b, &copies, x);
    return join_pieces(b, copies, axis);
}

Value *build_filled(Builder *b, int dtype, Ints shape, double number) {
    Tensor *tensor = tensor_new(b->ir->space.scratch, dtype, shape.count, shape.items);
    for (int64_t i = 0; i < tensor->count; i++)
        tensor_set_double(tensor, i, number);
    return build_constant(b, tensor);
}

Value *build_unit_conv(Builder *b, Value *x, Attr window) {
    int rank = x->type.rank;
    int64_t channels = fixed_size(x, 1), shape[] = {channels, 1, 1, 1, 1};
    if (!suits_windows(x) || rank < 3 || rank > 5 || channels < 1 || channels > MAX_TABLE_ELEMENTS)
        return NULL;
    Attrs attrs = ATTRS(attr_int(b->ir, "group", channels),
                        attr_ints(b->ir, "kernel_shape", (Ints){shape + 2, rank - 2}), window);
    return BUILD_WITH(b, Conv, attrs, x, build_filled(b, x->type.dtype, (Ints){shape, rank}, 1));
}
