/* The types of a part. Its inputs get theirs from the whole model, and the rest is inferred anew,
 * so that no shape speaks of a dimension that the part does not have. */
#include "ir/export.h"
#include "surgery/cut_internal.h"

typedef VEC(Pb__ValueInfo *) Declarations;

typedef struct Declarer {
    const Cut *cut;
    Map taken;   /* names of dimensions that the file uses */
    Map renamed; /* from a dimension's old text to the one that replaces it */
    Map present; /* the names on the part's inputs */
    unsigned new_names;
} Declarer;

static Pb__Shape *shape_in(const Pb__Type *type) {
    while (type && (type->sequence_type || type->optional_type))
        type = (type->sequence_type ? type->sequence_type : type->optional_type)->elem_type;
    return type && type->tensor_type ? type->tensor_type->shape : NULL;
}

static void add_names(Arena *arena, Map *names, Pb__ValueInfo *const *infos, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Pb__Shape *shape = shape_in(infos[i]->type);
        for (size_t j = 0; shape && j < shape->n_dim; j++)
            if (shape->dim[j]->dim_param)
                *map_slot(arena, names, shape->dim[j]->dim_param) = names;
    }
}

static bool is_expression(const char *name) {
    return strpbrk(name, "+-*/%(") != NULL;
}

/* An input's dimension is a name, never an expression. Equal sizes get the same one. */
static Dim input_dim(Declarer *declarer, Dim dim) {
    const Cut *cut = declarer->cut;
    DimPool *pool = cut->ir->dims;
    if (!dim || dim_is_constant(dim))
        return dim;
    const char *text = dim_text(dim), *name;
    if (dim_find_symbol(pool, text) || !(is_expression(text) || is_generated_dim_name(text)))
        return dim;
    void **slot = map_slot(cut->arena, &declarer->renamed, text);
    if (*slot)
        return *slot;
    do
        name = arena_format(cut->arena, "size%u", declarer->new_names++);
    while (map_get(&declarer->taken, name) || map_get(&pool->identifiers, name));
    if (dim_is_resolved(dim))
        NOTE(cut, "%s is %s in the whole model", name, text);
    return *slot = (void *)dim_symbol(pool, name);
}

/* Without a declarer, only the rank stays. */
static Type with_input_dims(Arena *arena, Declarer *declarer, Type type) {
    if (type.element) {
        Type element = with_input_dims(arena, declarer, *type.element);
        type.element = COPY_ARRAY(arena, Type, &element, 1);
    }
    Dim *dims = type.dims ? NEW_ARRAY(arena, Dim, type.rank) : NULL;
    for (int i = 0; declarer && dims && i < type.rank; i++)
        dims[i] = input_dim(declarer, type.dims[i]);
    type.dims = dims;
    return type;
}

static Type seen_type(const Cut *cut, const SeenType *seen) {
    int dtype = 1;
    while (dtype < DT_COUNT && !same_string(dtype_name(dtype), seen->dtype))
        dtype++;
    if (dtype == DT_COUNT)
        REFUSE(cut, "'%s' cannot have the type '%s'", seen->name, seen->dtype);
    if (same_string(seen->shape, "*"))
        return tensor_type(dtype, 0, NULL);
    Dim *dims = NEW_ARRAY(cut->arena, Dim, MAX_RANK);
    int rank = 0;
    for (const char *at = seen->shape; *at; at += *at == ',', rank++) {
        if (rank == MAX_RANK)
            return tensor_type(dtype, 0, NULL);
        const char *word = arena_substring(cut->arena, at, strcspn(at, ","));
        int64_t size;
        at += strlen(word);
        if (parse_count(word, &size))
            dims[rank] = dim_constant(cut->ir->dims, size);
        else if (!same_string(word, "?"))
            dims[rank] = dim_symbol(cut->ir->dims, word);
    }
    return tensor_type(dtype, rank, dims);
}

/* Where inference says nothing, the value's readers may, or after a conflict the file. */
static Type best_type(const Value *value) {
    Value typed = *value;
    if (!typed.type.dtype && !typed.type.dims && typed.type.kind <= TYPE_TENSOR)
        type_plugin_output(&typed);
    Type type = typed.type;
    if (value->producer && value->producer->fault && value->declared) {
        Type declared = declared_type(value, true);
        type = declared.kind ? declared : type;
    }
    return type;
}

static Pb__ValueInfo *declare_as(const Cut *cut, const Value *value, Type type) {
    Value typed = *value;
    typed.type = type;
    Pb__ValueInfo *info = declare_value(cut->ir, &typed);
    /* A sequence of maps is more than a Type can say. */
    if (!info && type.element && value->declared && value->declared->type)
        info = COPY_ARRAY(cut->arena, Pb__ValueInfo, value->declared, 1);
    return info;
}

static Pb__ValueInfo *declare_input(Declarer *declarer, Value *value, const SeenType *seen) {
    const Cut *cut = declarer->cut;
    if (seen && !value->type.element)
        return declare_as(cut, value, seen_type(cut, seen));
    if (value->is_input)
        return (Pb__ValueInfo *)value->declared;
    Type type = with_input_dims(cut->arena, declarer, best_type(value));
    Pb__ValueInfo *info = declare_as(cut, value, type);
    if (!info)
        REFUSE(cut,
               "'%s' cannot be an input, because its element type is unknown; declare it in the "
               "model's value_info, or cut elsewhere",
               value->name);
    return info;
}

/* Blanks the sizes that are told in terms of names that may be gone. */
static Pb__ValueInfo *without_lost_names(const Declarer *declarer, const Pb__ValueInfo *old) {
    Arena *arena = declarer->cut->arena;
    Pb__ValueInfo *info = COPY_ARRAY(arena, Pb__ValueInfo, old, 1);
    if (!old->type || !old->type->tensor_type || !old->type->tensor_type->shape)
        return info;
    info->type = COPY_ARRAY(arena, Pb__Type, old->type, 1);
    Pb__TensorType *tensor = COPY_ARRAY(arena, Pb__TensorType, old->type->tensor_type, 1);
    Pb__Shape *shape = COPY_ARRAY(arena, Pb__Shape, tensor->shape, 1);
    shape->dim = COPY_ARRAY(arena, Pb__Dimension *, shape->dim, shape->n_dim);
    tensor->shape = shape;
    info->type->tensor_type = tensor;
    for (size_t i = 0; i < shape->n_dim; i++) {
        const char *name = shape->dim[i]->dim_param;
        if (name && !map_get(&declarer->present, name) &&
            (is_expression(name) || dim_find_symbol(declarer->cut->ir->dims, name))) {
            shape->dim[i] = COPY_ARRAY(arena, Pb__Dimension, shape->dim[i], 1);
            shape->dim[i]->dim_param = NULL;
        }
    }
    return info;
}

static Pb__ValueInfo *declare_result(const Declarer *declarer, const Value *value) {
    const Cut *cut = declarer->cut;
    bool has_no_rule = value->producer && !cut->ir->rules[value->producer->op];
    bool is_stated = value->declared && shape_in(value->declared->type);
    if (is_stated && !role_of(cut, value)->is_given && (value_is_output(value) || has_no_rule))
        return without_lost_names(declarer, value->declared);
    Pb__ValueInfo *info =
        declare_as(cut, value, with_input_dims(cut->arena, NULL, best_type(value)));
    if (info)
        return info;
    info = NEW(cut->arena, Pb__ValueInfo);
    *info = value->declared ? *value->declared : (Pb__ValueInfo)PB__VALUE_INFO__INIT;
    info->name = (char *)value->name;
    return info;
}

static void declare_inputs(Declarer *declarer, Pb__Graph *graph) {
    const Cut *cut = declarer->cut;
    Declarations inputs = {0};
    Map seen = {0};
    for (size_t i = 0; i < cut->request->types.count; i++)
        *map_slot(cut->arena, &seen, cut->request->types.items[i].name) =
            &cut->request->types.items[i];
    for (size_t i = 0; i < cut->inputs.count; i++) {
        Value *value = cut->inputs.items[i];
        VEC_PUSH(cut->arena, inputs, declare_input(declarer, value, map_get(&seen, value->name)));
    }
    /* What is left are the inputs with a default. */
    for (size_t i = 0; i < cut->ir->graph->inputs.count; i++)
        if (is_carried_over(cut, cut->ir->graph->inputs.items[i]))
            VEC_PUSH(cut->arena, inputs, graph->input[i]);
    graph->input = inputs.items;
    graph->n_input = inputs.count;
}

void declare_part(const Cut *cut, Pb__Graph *graph) {
    Declarer declarer = {.cut = cut};
    add_names(cut->arena, &declarer.taken, graph->output, graph->n_output);
    add_names(cut->arena, &declarer.taken, graph->value_info, graph->n_value_info);
    declare_inputs(&declarer, graph);
    add_names(cut->arena, &declarer.present, graph->input, graph->n_input);

    Declarations outputs = {0}, infos = {0};
    for (size_t i = 0; i < cut->outputs.count; i++)
        VEC_PUSH(cut->arena, outputs, declare_result(&declarer, cut->outputs.items[i]));
    /* An import ignores the declarations of values that are gone. */
    for (size_t i = 0; i < graph->n_output; i++)
        VEC_PUSH(cut->arena, infos, without_lost_names(&declarer, graph->output[i]));
    for (size_t i = 0; i < graph->n_value_info; i++)
        VEC_PUSH(cut->arena, infos, without_lost_names(&declarer, graph->value_info[i]));
    graph->output = outputs.items;
    graph->n_output = outputs.count;
    graph->value_info = infos.items;
    graph->n_value_info = infos.count;
}

static void note_if_vague(const Cut *cut, const Pb__ValueInfo *info, const Type *inferred) {
    const Pb__Type *type = info->type;
    if (!inferred->dims && !inferred->element &&
        (!type || (type->tensor_type && !type->tensor_type->shape)))
        NOTE(cut, "the %s of '%s' is unknown, which onnx.checker does not accept",
             type ? "rank" : "type", info->name);
}

void infer_part(const Cut *cut, Ir *part) {
    const Pb__Graph *graph = part->graph->proto;
    part->sizes_are_stale = cut->ir->sizes_are_stale;
    part->inputs_changed = cut->request->types.count > 0;
    part->dims = dim_pool(part->arena, 1);
    infer_inputs(part);
    /* Shapes may assume that a model's inputs are not empty, but a list of boxes inside it may be.
     */
    for (size_t i = 0; i < cut->inputs.count; i++) {
        const Type *before = &cut->inputs.items[i]->type,
                   *now = &part->graph->inputs.items[i]->type;
        for (int axis = 0; now->dims && axis < now->rank; axis++)
            if (!type_has_rank(before, now->rank) || !dim_at_least(before->dims[axis], 1))
                dim_allow_empty(now->dims[axis]);
        note_if_vague(cut, graph->input[i], now);
    }
    infer_graph(part->graph);
    for (size_t i = 0; i < cut->outputs.count; i++)
        if (!role_of(cut, cut->outputs.items[i])->is_given)
            note_if_vague(cut, graph->output[i], in_type(part->graph->exit, (int)i));
}
