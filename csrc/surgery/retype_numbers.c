/* Which numbers a type holds. */
#include <math.h>

#include "surgery/retype_internal.h"

static int value_bits(int dtype) {
    return dtype == DT_BOOL ? 1 : dtype_bits(dtype) - dtype_is_signed(dtype);
}

Span span_of_dtype(int dtype) {
    if (!dtype_is_integer(dtype) && dtype != DT_BOOL)
        return (Span){-HUGE_VAL, HUGE_VAL, false};
    double end = ldexp(1, value_bits(dtype));
    return (Span){dtype_is_signed(dtype) ? -end : 0, end - 1, true};
}

Span span_union(Span a, Span b) {
    return (Span){fmin(a.low, b.low), fmax(a.high, b.high), a.is_whole && b.is_whole};
}

Span span_of_tensor(const Tensor *tensor) {
    Span span = {0, 0, true};
    for (int64_t i = 0; i < tensor->count; i++) {
        double number = tensor_double(tensor, i);
        span = span_union(span, (Span){number, number, isfinite(number) && number == rint(number)});
    }
    return span;
}

bool dtype_spans(int dtype, Span span) {
    if (!span.is_whole || !dtype_is_arithmetic(dtype))
        return false;
    if (dtype_is_float(dtype))
        return fmax(-span.low, span.high) <= largest_exact_integer(dtype);
    return span.low >= span_of_dtype(dtype).low && span.high < ldexp(1, value_bits(dtype));
}

bool convert_element(Tensor *to, const Tensor *from, int64_t index) {
    double number = tensor_double(from, index);
    bool from_float = dtype_is_float(from->dtype), to_float = dtype_is_float(to->dtype);
    if (from_float || to_float)
        tensor_set_double(to, index, number);
    else
        tensor_set_int(to, index, tensor_int(from, index));
    if (from_float && to_float && isnan(number))
        return true;
    /* A double rounds large integers, and an int64 saturates, so it takes both to tell. */
    return tensor_double(to, index) == number && tensor_int(to, index) == tensor_int(from, index) &&
           (from_float == to_float || number < 0x1p63);
}

Tensor *convert_tensor(Arena *arena, const Tensor *from, int dtype) {
    Tensor *to = tensor_new(arena, dtype, from->rank, from->dims);
    for (int64_t i = 0; i < from->count; i++)
        convert_element(to, from, i);
    return to;
}

bool dtype_holds(int dtype, const Exact *exact) {
    const Tensor *from = exact->constant;
    int own = from ? from->dtype : exact->value->type.dtype;
    if (own == dtype || dtype_fits_in(own, dtype))
        return true;
    if (!from || !dtype_is_arithmetic(dtype))
        return dtype_spans(dtype, exact->span);
    Tensor *to = tensor_new(exact->value->graph->ir->space.scratch, dtype, from->rank, from->dims);
    for (int64_t i = 0; i < from->count; i++)
        if (!convert_element(to, from, i))
            return false;
    return true;
}

const char *describe_loss(Arena *arena, const Exact *exact, int dtype) {
    if (dtype == DT_BOOL)
        return "turns every number but 0 into true";
    if (dtype_is_float(dtype) && exact->span.is_whole)
        return arena_format(arena, "rounds numbers above %.0f", largest_exact_integer(dtype));
    if (!dtype_is_integer(dtype))
        return "can round numbers";
    uint64_t highest = UINT64_MAX >> (64 - value_bits(dtype));
    return arena_format(arena, "holds only whole numbers from %.0f to %llu",
                        span_of_dtype(dtype).low, (unsigned long long)highest);
}
