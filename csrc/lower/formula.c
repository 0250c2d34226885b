#include "lower/formula.h"

const char *unfit_for_formula(const Node *node, int ranked) {
    if (node->fault)
        return node->fault_message;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (input && !input->type.dtype)
            return REASON(node, "the element type of '%s' is unknown", value_label(input));
        if (input && i < ranked && !input->type.dims)
            return REASON(node, "the rank of '%s' is unknown", value_label(input));
    }
    return NULL;
}

int working_integer(int dtype) {
    if (!dtype_is_integer(dtype))
        return dtype;
    return dtype_fits_in(dtype, DT_INT32) ? DT_INT32 : DT_INT64;
}

int64_t fixed_size(const Value *x, int axis) {
    int64_t size;
    if (axis < 0)
        axis += x->type.rank;
    bool exists = x->type.dims && axis >= 0 && axis < x->type.rank;
    return exists && dim_value(x->type.dims[axis], &size) ? size : -1;
}

int64_t fixed_count(const Value *count) {
    Ints list = value_ints(count);
    return list.items && list.count == 1 ? max_int(list.items[0], -1) : -1;
}

Ints axes_between(Builder *b, int first, int end) {
    int count = (int)max_int(end - first, 0);
    int64_t *axes = NEW_ARRAY(b->ir->space.scratch, int64_t, count + 1);
    for (int i = 0; i < count; i++)
        axes[i] = first + i;
    return (Ints){axes, count};
}

Value *times_number(Builder *b, Value *x, double number) {
    return number == 1 ? x : BUILD(b, Mul, x, build_number_like(b, x, number));
}

Value *plus_number(Builder *b, Value *x, double number) {
    return BUILD(b, Add, x, build_number_like(b, x, number));
}

Value *over_number(Builder *b, Value *x, double number) {
    return number == 1 ? x : BUILD(b, Div, x, build_number_like(b, x, number));
}

Value *select_where(Builder *b, Value *condition, Value *if_true, Value *if_false) {
    int dtype = if_false->type.dtype;
    int working = dtype == DT_BOOL ? DT_INT32 : working_integer(dtype);
    if_true = build_cast(b, if_true, working);
    if_false = build_cast(b, if_false, working);
    return build_cast(b, BUILD(b, Where, condition, if_true, if_false), dtype);
}

Value *count_of(Builder *b, int64_t number) {
    return build_ints(b, INTS(number));
}

Value *count_from(Builder *b, Value *scalar) {
    const Tensor *tensor = type_count(&scalar->type) == 1 ? value_tensor(scalar) : NULL;
    if (tensor)
        return count_of(b, tensor_int(tensor, 0));
    return build_reshape(b, build_cast(b, scalar, DT_INT64), INTS(1));
}

Value *count_sum(Builder *b, Value *x, int64_t number) {
    int64_t sum;
    if (fixed_count(x) >= 0 && checked_add(fixed_count(x), number, &sum))
        return count_of(b, sum);
    return BUILD(b, Add, x, count_of(b, number));
}

Value *count_difference(Builder *b, Value *x, Value *y) {
    int64_t left = fixed_count(x), right = fixed_count(y);
    return left >= 0 && right >= 0 ? count_of(b, left - right) : BUILD(b, Sub, x, y);
}

Value *count_product(Builder *b, Value *x, Value *y) {
    int64_t left = fixed_count(x), right = fixed_count(y), product;
    if (left == 1 || right == 1)
        return left == 1 ? y : x;
    if (left >= 0 && right >= 0 && checked_mul(left, right, &product))
        return count_of(b, product);
    return BUILD(b, Mul, x, y);
}

Value *count_quotient(Builder *b, Value *x, Value *y) {
    int64_t left = fixed_count(x), right = fixed_count(y);
    return left >= 0 && right > 0 ? count_of(b, left / right) : BUILD(b, Div, x, y);
}

Value *count_along(Builder *b, Value *x, int first, int end) {
    Value *count = count_of(b, 1);
    for (int axis = first; axis < end; axis++)
        count = count_product(b, count, build_size(b, x, axis));
    return count;
}

Value *positions_below(Builder *b, Value *count) {
    enum { LONGEST_CONSTANT = 1 << 14 };
    int64_t number = fixed_count(count);
    if (number >= 0 && number <= LONGEST_CONSTANT)
        return build_ints(b, axes_between(b, 0, (int)number));
    return build_range(b, build_squeeze(b, count, INTS(0)));
}

Value *regroup(Builder *b, Value *x, int kept, Values counts) {
    kept = (int)max_int(kept, 0); /* callers count from a rank, which a faulty part has lost */
    int rank = kept + counts.count;
    int64_t *shape = NEW_ARRAY(b->ir->space.scratch, int64_t, rank + 1);
    bool is_fixed = true;
    for (int i = 0; i < counts.count; i++) {
        shape[kept + i] = fixed_count(counts.items[i]);
        is_fixed &= shape[kept + i] > 0;
    }
    if (is_fixed)
        return build_reshape(b, x, (Ints){shape, rank});
    Value **parts = NEW_ARRAY(b->ir->space.scratch, Value *, rank);
    for (int i = 0; i < rank; i++)
        parts[i] = i < kept ? build_size(b, x, i) : counts.items[i - kept];
    return build_reshape_exactly(b, x, build_concat(b, (Values){parts, rank}, 0));
}

Value *slice_between(Builder *b, Value *x, int axis, Value *start, Value *end) {
    end = end ? end : count_of(b, INT64_MAX);
    return BUILD(b, Slice, x, start, end, count_of(b, axis));
}

Value *reorder_axes(Builder *b, Value *x, Ints order) {
    for (int i = 0; i < order.count; i++)
        if (order.items[i] != i)
            return build_transpose(b, x, order);
    return x;
}

Value *move_axis(Builder *b, Value *x, int from, int to) {
    int rank = x->type.dims ? x->type.rank : 0;
    int64_t *order = NEW_ARRAY(b->ir->space.scratch, int64_t, rank + 1);
    for (int i = 0, next = 0; i < rank; i++) {
        next += next == from;
        order[i] = i == to ? from : next++;
    }
    return reorder_axes(b, x, (Ints){order, rank});
}

Value *pad_axis(Builder *b, Value *x, int axis, Value *before, Value *after, double filler) {
    int rank = x->type.dims ? x->type.rank : 0;
    int64_t *fixed = NEW_ARRAY(b->ir->space.scratch, int64_t, 2 * rank + 1);
    Value **parts = NEW_ARRAY(b->ir->space.scratch, Value *, 2 * rank + 1), *zero = count_of(b, 0);
    bool is_fixed = true;
    for (int i = 0; i < 2 * rank; i++) {
        parts[i] = i == axis ? before : i == rank + axis ? after : zero;
        fixed[i] = fixed_count(parts[i]);
        is_fixed &= fixed[i] >= 0;
    }
    Value *pads = is_fixed ? build_ints(b, (Ints){fixed, 2 * rank})
                           : build_concat(b, (Values){parts, 2 * rank}, 0);
    return BUILD(b, Pad, x, pads, filler == 0 ? NULL : build_number_like(b, x, filler));
}
