#include "lower/coordinates.h"

Value *offset_by(Builder *b, Value *x, double number) {
    return number == 0 ? x : plus_number(b, x, number);
}

Value *at_least(Builder *b, Value *x, double number) {
    return BUILD(b, Max, x, build_number_like(b, x, number));
}

/* Max takes no integers before opset 12. */
Value *positive_part(Builder *b, Value *integers) {
    Value *doubled = BUILD(b, Add, integers, BUILD(b, Abs, integers));
    return BUILD(b, Div, doubled, build_number_like(b, integers, 2));
}

/* Older onnxruntime has Round for float64, but neither Floor nor Ceil. */
Value *rounded_down(Builder *b, Value *x) {
    if (x->type.dtype != DT_DOUBLE || b->ir->opset < 11)
        return BUILD(b, Floor, x);
    Value *nearest = BUILD(b, Round, x);
    return BUILD(b, Sub, nearest, build_cast(b, BUILD(b, Greater, nearest, x), DT_DOUBLE));
}

Value *rounded_up(Builder *b, Value *x) {
    if (x->type.dtype != DT_DOUBLE)
        return BUILD(b, Ceil, x);
    return BUILD(b, Neg, rounded_down(b, BUILD(b, Neg, x)));
}

Value *clamped(Builder *b, Value *x, Value *low, Value *high) {
    return BUILD(b, Min, BUILD(b, Max, x, low), high);
}

Value *as_constant_if_known(Builder *b, Value *x) {
    const Tensor *elements = x->constant ? NULL : value_tensor(x);
    return elements ? build_constant(b, elements) : x;
}

Value *element_at(Builder *b, Value *vector, int index) {
    return as_constant_if_known(b, build_gather(b, vector, build_int(b, index), 0));
}

Value *positions(Builder *b, Value *count, int dtype) {
    enum { MAX_LISTED = 1 << 16 };
    double known;
    if (!value_scalar(count, &known) || !(known >= 0 && known <= MAX_LISTED))
        return build_cast(b, build_range(b, count), dtype);
    Tensor *list = tensor_new(b->ir->space.scratch, dtype, 1, (int64_t[]){(int64_t)known});
    for (int64_t i = 0; i < list->count; i++)
        tensor_set_int(list, i, i);
    return build_constant(b, list);
}

Value *with_trailing_axes(Builder *b, Value *x, int rank, int count) {
    return count ? build_unsqueeze(b, x, axes_between(b, rank, rank + count)) : x;
}

Value *list_for_all_axes(Builder *b, Value *list, Ints axes, int rank, int parts, Value *others) {
    int length = rank * parts;
    int64_t *sources = NEW_ARRAY(b->ir->space.scratch, int64_t, length);
    for (int i = 0; i < length; i++)
        sources[i] = i;
    for (int i = 0; i < axes.count; i++) {
        if (axes.items[i] < -rank || axes.items[i] >= rank)
            return NULL;
        int64_t axis = axes.items[i] + (axes.items[i] < 0 ? rank : 0);
        for (int64_t part = 0; part < parts; part++)
            sources[part * rank + axis] = length + part * axes.count + i;
    }
    Value *both = build_concat(b, VALUES(others, list), 0);
    Value *order = build_ints(b, (Ints){sources, length});
    return as_constant_if_known(b, build_gather(b, both, order, 0));
}

Value *repeated(Builder *b, int dtype, int count, double number) {
    Tensor *list = tensor_new(b->ir->space.scratch, dtype, 1, (int64_t[]){count});
    for (int i = 0; i < count; i++)
        tensor_set_double(list, i, number);
    return build_constant(b, list);
}

Value *near_cubic_weight(Builder *b, Value *distance, double a) {
    Value *sum = offset_by(b, times_number(b, distance, a + 2), -(a + 3));
    return offset_by(b, BUILD(b, Mul, BUILD(b, Mul, sum, distance), distance), 1);
}

/* In factors, so that it is exactly 0 at both ends. */
Value *far_cubic_weight(Builder *b, Value *distance, double a) {
    Value *to_end = offset_by(b, distance, -2);
    Value *from_start = times_number(b, offset_by(b, distance, -1), a);
    return BUILD(b, Mul, BUILD(b, Mul, to_end, to_end), from_start);
}
