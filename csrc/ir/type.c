#include "ir/type.h"

#include "base/checked.h"
#include "base/limits.h"

static Type type_of_sizes(DimPool *pool, int dtype, size_t rank, const int64_t *sizes) {
    Dim *dims = rank <= MAX_RANK ? NEW_ARRAY(pool->arena, Dim, rank) : NULL;
    for (size_t i = 0; dims && i < rank; i++) {
        dims[i] = dim_constant(pool, sizes[i]);
        if (sizes[i] < 0)
            dims = NULL;
    }
    return tensor_type(dtype > 0 ? dtype : DT_UNKNOWN, dims ? (int)rank : 0, dims);
}

Type type_of_tensor(DimPool *pool, const Tensor *tensor) {
    size_t rank = tensor->proto ? tensor->proto->n_dims : (size_t)tensor->rank;
    return type_of_sizes(pool, tensor->dtype, rank, tensor->dims);
}

Type type_of_sparse(DimPool *pool, const Pb__SparseTensor *sparse) {
    int dtype = sparse->values ? sparse->values->data_type : DT_UNKNOWN;
    return type_of_sizes(pool, dtype, sparse->n_dims, sparse->dims);
}

bool type_is_static(const Type *type, int64_t *sizes) {
    int64_t size;
    for (int i = 0; type->dims && i < type->rank; i++)
        if (!dim_value(type->dims[i], sizes ? &sizes[i] : &size))
            return false;
    return type->dims != NULL;
}

int64_t type_count(const Type *type) {
    int64_t count = 1, size;
    for (int i = 0; type->dims && i < type->rank; i++)
        if (!dim_value(type->dims[i], &size) || size < 0 || !checked_mul(count, size, &count))
            return -1;
    return type->dims ? count : -1;
}

bool type_is_resolved(const Type *type) {
    for (int i = 0; type->dims && i < type->rank; i++)
        if (!dim_is_resolved(type->dims[i]))
            return false;
    return type->dims != NULL;
}

bool type_same_shape(const Type *a, const Type *b) {
    if (!a->dims || !type_has_rank(b, a->rank))
        return false;
    for (int i = 0; i < a->rank; i++)
        if (!dim_equal(a->dims[i], b->dims[i]))
            return false;
    return true;
}

Type type_union(Arena *arena, const Type *a, const Type *b) {
    if (a->kind != b->kind) {
        /* A loop may carry an optional in and its content out, but otherwise kinds must agree. */
        const Type *known = a->kind == TYPE_UNKNOWN || b->kind == TYPE_OPTIONAL ? b : a;
        Type vague = {.kind = known->kind, .dtype = known->dtype};
        if (known->element) {
            Type element = type_union(arena, known->element, &(Type){0});
            vague.element = COPY_ARRAY(arena, Type, &element, 1);
        }
        return vague;
    }
    Type both = {.kind = a->kind, .dtype = a->dtype ? a->dtype : b->dtype};
    if (a->dims && b->dims && a->rank == b->rank) {
        Dim *dims = NEW_ARRAY(arena, Dim, a->rank);
        for (int i = 0; i < a->rank; i++)
            dims[i] = dim_equal(a->dims[i], b->dims[i]) ? a->dims[i] : NULL;
        both.rank = a->rank;
        both.dims = dims;
    }
    if (a->element && b->element) {
        Type element = type_union(arena, a->element, b->element);
        if (dim_is(a->length, 0) != dim_is(b->length, 0))
            element = dim_is(a->length, 0) ? *b->element : *a->element;
        both.element = COPY_ARRAY(arena, Type, &element, 1);
        both.length = a->length == b->length ? a->length : NULL;
    }
    return both;
}

Type type_forget_since(Arena *arena, const Type *type, uint32_t mark) {
    Type result = *type;
    if (type->dims) {
        Dim *dims = NEW_ARRAY(arena, Dim, type->rank);
        for (int i = 0; i < type->rank; i++)
            dims[i] = dim_is_fresh_since(type->dims[i], mark) ? NULL : type->dims[i];
        result.dims = dims;
    }
    if (type->element) {
        Type element = type_forget_since(arena, type->element, mark);
        result.element = COPY_ARRAY(arena, Type, &element, 1);
        result.items = NULL;
        result.length = dim_is_fresh_since(type->length, mark) ? NULL : type->length;
    }
    return result;
}

Type type_from_proto(DimPool *pool, const Pb__Type *proto, DimResolver resolve, void *user) {
    if (!proto)
        return (Type){0};
    const Pb__ContainerType *container =
        proto->sequence_type ? proto->sequence_type : proto->optional_type;
    if (container) {
        Type element = type_from_proto(pool, container->elem_type, NULL, NULL);
        return (Type){.kind = proto->sequence_type ? TYPE_SEQUENCE : TYPE_OPTIONAL,
                      .element = COPY_ARRAY(pool->arena, Type, &element, 1)};
    }
    bool is_other = proto->map_type || proto->opaque_type || proto->sparse_tensor_type ||
                    proto->base.n_unknown_fields;
    if (!proto->tensor_type)
        return (Type){.kind = is_other ? TYPE_OTHER : TYPE_UNKNOWN};
    const Pb__Shape *shape = proto->tensor_type->shape;
    int dtype = proto->tensor_type->elem_type > 0 ? proto->tensor_type->elem_type : DT_UNKNOWN;
    if (!shape || shape->n_dim > MAX_RANK)
        return tensor_type(dtype, 0, NULL);
    Dim *dims = NEW_ARRAY(pool->arena, Dim, shape->n_dim);
    for (int i = 0; i < (int)shape->n_dim; i++) {
        const Pb__Dimension *dim = shape->dim[i];
        const char *name = dim->dim_param;
        if (is_blank(name) || same_string(name, "?") || same_string(name, "-1"))
            name = NULL;
        if (dim->has_dim_value && dim->dim_value >= 0)
            dims[i] = dim_constant(pool, dim->dim_value);
        else if (resolve)
            dims[i] = resolve(user, name, i);
    }
    return tensor_type(dtype, (int)shape->n_dim, dims);
}

static bool is_too_long(const char *text) {
    return !memchr(text, 0, MAX_DIMENSION_TEXT + 1);
}

static Pb__Shape *shape_to_proto(Arena *arena, const Type *type, const Pb__Shape *declared) {
    if (declared && declared->n_dim != (size_t)type->rank)
        declared = NULL;
    Pb__Shape *shape = NEW(arena, Pb__Shape);
    *shape = declared ? *declared : (Pb__Shape)PB__SHAPE__INIT;
    shape->n_dim = (size_t)type->rank;
    shape->dim = NEW_ARRAY(arena, Pb__Dimension *, type->rank);
    for (int i = 0; i < type->rank; i++) {
        Pb__Dimension *dim = shape->dim[i] = NEW(arena, Pb__Dimension);
        *dim = declared ? *declared->dim[i] : (Pb__Dimension)PB__DIMENSION__INIT;
        dim->has_dim_value = dim_value(type->dims[i], &dim->dim_value);
        const char *text = dim->has_dim_value || !type->dims[i] ? NULL : dim_text(type->dims[i]);
        /* Every value would repeat it. What was declared so stays. */
        if (text && is_too_long(text) && !same_string(text, dim->dim_param))
            text = NULL;
        dim->dim_param = (char *)text;
    }
    return shape;
}

Pb__Type *type_to_proto(Arena *arena, const Type *type, const Pb__Type *declared) {
    Pb__Type result = PB__TYPE__INIT;
    if (type->kind == TYPE_TENSOR && type->dtype) {
        const Pb__TensorType *old = declared ? declared->tensor_type : NULL;
        Pb__TensorType tensor = old ? *old : (Pb__TensorType)PB__TENSOR_TYPE__INIT;
        tensor.has_elem_type = true;
        tensor.elem_type = type->dtype;
        tensor.shape = type->dims ? shape_to_proto(arena, type, tensor.shape) : NULL;
        if (old)
            result = *declared;
        result.tensor_type = COPY_ARRAY(arena, Pb__TensorType, &tensor, 1);
    } else if (type->element) {
        Pb__ContainerType container = PB__CONTAINER_TYPE__INIT;
        container.elem_type = type_to_proto(arena, type->element, NULL);
        if (!container.elem_type)
            return NULL;
        *(type->kind == TYPE_SEQUENCE ? &result.sequence_type : &result.optional_type) =
            COPY_ARRAY(arena, Pb__ContainerType, &container, 1);
    } else {
        return NULL;
    }
    return COPY_ARRAY(arena, Pb__Type, &result, 1);
}

const char *type_text(Arena *arena, const Type *type) {
    if (type->element)
        return arena_format(arena, "%s<%s>", type->kind == TYPE_SEQUENCE ? "sequence" : "optional",
                            type_text(arena, type->element));
    Text text = {.arena = arena};
    text_add(&text, dtype_name(type->dtype));
    if (!type->dims)
        return text.data;
    text_add(&text, "[");
    for (int i = 0; i < type->rank; i++) {
        text_add(&text, i ? ", " : "");
        text_add(&text, dim_is_resolved(type->dims[i]) ? dim_text(type->dims[i]) : "?");
    }
    text_add(&text, "]");
    return text.data;
}
