/* Making nodes. Each is inferred as it is made, so its output's type can be read at once.
 *
 *     Builder b = builder_at(node);
 *     Value *sum = BUILD(&b, Add, x, build_scalar(&b, x->type.dtype, 1));
 *     Value *flipped = BUILD_WITH(&b, Transpose, ATTRS(attr_ints(b.ir, "perm", INTS(1, 0))), sum);
 *
 * The `build_*` helpers write the form that the builder's opset calls for.
 */
#pragma once

#include "ops/ops.h"

typedef struct Builder {
    Ir *ir;
    Node *before; /* new nodes go in front of it, and are named after it */
    int opset;
} Builder;

typedef struct Values {
    Value *const *items; /* NULL omits an input */
    int count;
} Values;

typedef struct Attrs {
    const Attr *items; /* NULL is skipped */
    int count;
} Attrs;

#define COUNT_ARGUMENTS(type, ...) ((int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))
#define VALUES(...) ((Values){(Value *[]){__VA_ARGS__}, COUNT_ARGUMENTS(Value *, __VA_ARGS__)})
#define ATTRS(...) ((Attrs){(Attr[]){__VA_ARGS__}, COUNT_ARGUMENTS(Attr, __VA_ARGS__)})
#define NO_ATTRS ((Attrs){NULL, 0})
#define BUILD_WITH(b, op, attrs, ...) build_value(b, OP_##op, VALUES(__VA_ARGS__), attrs)
#define BUILD(b, op, ...) build_value(b, OP_##op, VALUES(__VA_ARGS__), NO_ATTRS)

/* In the node's own opset. */
Builder builder_at(Node *node);

Node *build_node(Builder *b, Op op, Values inputs, Attrs attrs, int output_count);
Value *build_value(Builder *b, Op op, Values inputs, Attrs attrs);
/* The attributes of an existing node. */
Attrs attrs_of(const Node *node);

/* Takes a copy, so the tensor may be in the scratch arena. */
Value *build_constant(Builder *b, const Tensor *tensor);
Value *build_scalar(Builder *b, int dtype, double number);
Value *build_int(Builder *b, int64_t number); /* an int64 scalar */
Value *build_ints(Builder *b, Ints numbers);  /* an int64 vector */

/* `x` itself if it has the type already. */
Value *build_cast(Builder *b, Value *x, int dtype);
Value *build_reshape(Builder *b, Value *x, Ints shape);
Value *build_transpose(Builder *b, Value *x, Ints order);
Value *build_unsqueeze(Builder *b, Value *x, Ints axes);
Value *build_squeeze(Builder *b, Value *x, Ints axes);
Value *build_concat(Builder *b, Values parts, int axis);
Value *build_gather(Builder *b, Value *x, Value *indices, int axis);
/* `steps` may be absent, and must be before opset 10. */
Value *build_slice(Builder *b, Value *x, Ints starts, Ints ends, Ints axes, Ints steps);
Node *build_split(Builder *b, Value *x, int axis, Ints sizes);
Value *build_reduce(Builder *b, Op op, Value *x, Ints axes, bool keep_dims);

/* Sizes at run time, as int64. They are constants where inference knows the number. */
Value *build_size(Builder *b, Value *x, int axis);        /* a vector of one element */
Value *build_scalar_size(Builder *b, Value *x, int axis); /* a scalar */
/* 0, 1, ... up to, but without, the int64 scalar `count`. */
Value *build_range(Builder *b, Value *count);
/* A scalar of the same element type as `x`. */
Value *build_number_like(Builder *b, const Value *x, double number);

/* Points the users of the node's first output at `value`, and removes the node if that leaves it
 * unused. Always true, so that a rewrite can end with `return replace_node(...)`. */
bool replace_node(Node *node, Value *value);
