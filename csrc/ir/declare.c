/* Reconciling what inference found with what the file declared. */
#include "ir/export.h"

static const char *const DIGITS = "0123456789";

/* torch.export calls sizes "s12" and "u0", also inside expressions. */
static bool has_torch_symbol(const char *name) {
    for (const char *at = name; *at; at++) {
        bool starts_word = at == name || strchr(" +-*/%,", at[-1]);
        size_t digits = strspn(at + 1, DIGITS);
        if (starts_word && strchr("su", *at) && digits && strchr(" +-*/%,", at[1 + digits]))
            return true;
    }
    return false;
}

/* TorchScript calls them "Reshapeout_dim_0": operator, value and axis. */
static bool is_torchscript_name(const char *name) {
    const char *suffix = strstr(name, "_dim_");
    if (!suffix || name[0] < 'A' || name[0] > 'Z')
        return false;
    suffix += strlen("_dim_");
    return *suffix && !suffix[strspn(suffix, DIGITS)];
}

bool is_generated_dim_name(const char *name) {
    return is_blank(name) || same_string(name, "?") || same_string(name, "-1") ||
           strstr(name, "unk__") || strchr(name, '(') || is_torchscript_name(name) ||
           has_torch_symbol(name);
}

static Pb__ValueInfo *with_type(Ir *ir, const Value *value, const Pb__ValueInfo *old,
                                const Pb__Type *type) {
    Pb__ValueInfo *info = NEW(ir->arena, Pb__ValueInfo);
    *info = old ? *old : (Pb__ValueInfo)PB__VALUE_INFO__INIT;
    info->name = (char *)value->name;
    info->type = (Pb__Type *)type;
    return info;
}

/* Where inference knows less than the file, and nothing speaks against the file. */
static bool declaration_stands(const Ir *ir, const Type *type, const Pb__Type *declared) {
    if (!declared || (type->kind == TYPE_TENSOR && (type->dims || ir->sizes_are_stale)))
        return false;
    if (type->kind != TYPE_TENSOR || !type->dtype)
        return !type->element || !declared->tensor_type;
    return declared->tensor_type && declared->tensor_type->elem_type == type->dtype;
}

Pb__ValueInfo *declare_value(Ir *ir, const Value *value) {
    const Pb__Type *declared = value->declared ? value->declared->type : NULL;
    const Pb__Type *type = value->type.kind == TYPE_OTHER || !value->type.kind ? declared : NULL;
    if (!type)
        type = type_to_proto(ir->arena, &value->type, declared);
    return type ? with_type(ir, value, value->declared, type) : NULL;
}

static bool keeps_output_dim(const Ir *ir, const Pb__Dimension *declared, Dim inferred) {
    if (declared->has_dim_value)
        return declared->dim_value >= 0 && !dim_is_resolved(inferred) && !ir->sizes_are_stale;
    Dim namesake = declared->dim_param ? dim_find_symbol(ir->dims, declared->dim_param) : NULL;
    if (namesake)
        return !dim_differs(namesake, inferred);
    return !is_generated_dim_name(declared->dim_param) &&
           !(ir->inputs_changed && dim_is_resolved(inferred));
}

static bool may_clash(const Ir *ir, const Pb__Dimension *dim) {
    return after_prefix(dim->dim_param, "unk__") && !dim_find_symbol(ir->dims, dim->dim_param);
}

/* Fresh names are numbered anew in each run, so an old one may now stand for another size. */
static const Pb__Type *without_clashing_names(Ir *ir, const Pb__Type *declared) {
    if (!declared || !declared->tensor_type || !declared->tensor_type->shape)
        return declared;
    Pb__Type *type = COPY_ARRAY(ir->arena, Pb__Type, declared, 1);
    type->tensor_type = COPY_ARRAY(ir->arena, Pb__TensorType, type->tensor_type, 1);
    Pb__Shape *shape = COPY_ARRAY(ir->arena, Pb__Shape, type->tensor_type->shape, 1);
    type->tensor_type->shape = shape;
    shape->dim = COPY_ARRAY(ir->arena, Pb__Dimension *, shape->dim, shape->n_dim);
    for (size_t i = 0; i < shape->n_dim; i++)
        if (may_clash(ir, shape->dim[i])) {
            shape->dim[i] = COPY_ARRAY(ir->arena, Pb__Dimension, shape->dim[i], 1);
            shape->dim[i]->dim_param = NULL;
        }
    return type;
}

Pb__ValueInfo *declare_output(Ir *ir, const Value *value, const Pb__ValueInfo *old, bool is_main) {
    const Pb__Type *declared = old ? old->type : NULL;
    Pb__Type *type = type_to_proto(ir->arena, &value->type, declared);
    if (!type || declaration_stands(ir, &value->type, declared))
        return with_type(ir, value, old, without_clashing_names(ir, declared));
    const Pb__Shape *before =
        declared && declared->tensor_type ? declared->tensor_type->shape : NULL;
    Pb__Shape *after = type->tensor_type ? type->tensor_type->shape : NULL;
    if (is_main && before && !after && type->tensor_type) {
        /* The main graph's outputs must have a rank, so keep that much. */
        Dim *unknown = NEW_ARRAY(ir->arena, Dim, before->n_dim);
        Type ranked = tensor_type(value->type.dtype, (int)before->n_dim, unknown);
        return with_type(ir, value, old, type_to_proto(ir->arena, &ranked, declared));
    }
    /* Of subgraphs, only a Loop's numbers say something that inference may not find. */
    bool is_stacked = !is_main && value->graph->owner && value->graph->owner->op == OP_Loop;
    for (size_t i = 0; before && after && before->n_dim == after->n_dim && i < after->n_dim; i++)
        if ((is_main || (is_stacked && before->dim[i]->has_dim_value)) &&
            keeps_output_dim(ir, before->dim[i], value->type.dims[i]))
            after->dim[i] = before->dim[i];
    return with_type(ir, value, old, type);
}

const char *declared_type_text(Arena *arena, const Pb__Type *type) {
    if (type && (type->sequence_type || type->optional_type)) {
        const Pb__ContainerType *container =
            type->sequence_type ? type->sequence_type : type->optional_type;
        return arena_format(arena, "%s<%s>", type->sequence_type ? "sequence" : "optional",
                            declared_type_text(arena, container->elem_type));
    }
    const Pb__TensorType *declared = type ? type->tensor_type : NULL;
    if (!declared)
        return dtype_name(DT_UNKNOWN);
    Text text = {.arena = arena};
    text_add(&text, dtype_name(declared->elem_type));
    if (!declared->shape)
        return text.data;
    text_add(&text, "[");
    for (size_t i = 0; i < declared->shape->n_dim; i++) {
        const Pb__Dimension *dim = declared->shape->dim[i];
        text_add(&text, i ? ", " : "");
        if (dim->has_dim_value && dim->dim_value >= 0)
            text_add_int(&text, dim->dim_value);
        else
            text_add(&text, is_blank(dim->dim_param) ? "?" : dim->dim_param);
    }
    text_add(&text, "]");
    return text.data;
}
