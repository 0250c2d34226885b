/* What is known about a value. Zero-initialised, nothing is. */
#pragma once

#include "ir/tensor.h"

typedef enum TypeKind {
    TYPE_UNKNOWN,
    TYPE_TENSOR,
    TYPE_SEQUENCE,
    TYPE_OPTIONAL,
    TYPE_OTHER /* a map, a sparse tensor or something newer */
} TypeKind;

typedef struct Type {
    TypeKind kind;
    int dtype;       /* tensors only */
    int rank;        /* meaningful if `dims` is set */
    const Dim *dims; /* NULL if the rank is unknown; never NULL for a scalar */
    /* What a sequence or optional holds. A NULL dimension there may vary from item to item. */
    const struct Type *element;
    Dim length;               /* of a sequence, or NULL */
    const struct Type *items; /* each item's type, only if the length is constant */
} Type;

static inline Type tensor_type(int dtype, int rank, const Dim *dims) {
    return (Type){.kind = TYPE_TENSOR, .dtype = dtype, .rank = rank, .dims = dims};
}

static inline bool type_has_rank(const Type *type, int rank) {
    return type->dims && type->rank == rank;
}

Type type_of_tensor(DimPool *pool, const Tensor *tensor);
Type type_of_sparse(DimPool *pool, const Pb__SparseTensor *sparse);
/* Whether every dimension is a number. If so, they are stored in `sizes`, unless it is NULL. */
bool type_is_static(const Type *type, int64_t *sizes);
/* The number of elements, or -1 if it is not a known number. */
int64_t type_count(const Type *type);
bool type_is_resolved(const Type *type);
/* True only with a proof. */
bool type_same_shape(const Type *a, const Type *b);
/* What holds for both, with NULL for dimensions that may differ. */
Type type_union(Arena *arena, const Type *a, const Type *b);
/* Sets the dimensions that `dim_is_fresh_since` to NULL. */
Type type_forget_since(Arena *arena, const Type *type, uint32_t mark);

/* Gives the dimension for a name, for a NULL name, or NULL. */
typedef Dim (*DimResolver)(void *user, const char *name, int axis);
Type type_from_proto(DimPool *pool, const Pb__Type *proto, DimResolver resolve, void *user);
/* NULL if not even the element type is known. What else `declared` holds is carried over. */
Pb__Type *type_to_proto(Arena *arena, const Type *type, const Pb__Type *declared);

/* "float32[batch, 3, 224, 224]" */
const char *type_text(Arena *arena, const Type *type);
