/* Between [batch, length, heads * size] and [batch, length, heads, size]. */
#pragma once

#include "lower/formula.h"

static inline Value *split_heads(Builder *b, Value *x, int64_t heads) {
    Value *count = count_of(b, heads);
    return regroup(b, x, 2, VALUES(count, count_quotient(b, build_size(b, x, 2), count)));
}

static inline Value *merge_heads(Builder *b, Value *x) {
    return regroup(b, x, 2, VALUES(count_along(b, x, 2, 4)));
}

/* Repeats each head along `axis` until there are `wanted`. */
static inline Value *share_heads(Builder *b, Value *x, int axis, Value *wanted) {
    Value *group = count_quotient(b, wanted, build_size(b, x, axis));
    if (fixed_count(group) == 1)
        return x;
    return build_gather(b, x, BUILD(b, Div, positions_below(b, wanted), group), axis);
}
