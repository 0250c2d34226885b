/* The model's own fields: its IR version, with what that allows, and its metadata. */
#include <inttypes.h>

#include "audit/auditor.h"
#include "base/checked.h"

enum { FIRST_IR_WITH_IMPORTS = 3, FIRST_IR_WITH_FUNCTIONS = 8 };

static void audit_ir_version(Auditor *auditor) {
    Pb__Model *model = auditor->model;
    const Pb__OperatorSet *standard = map_get(&auditor->model_imports.by_domain, "");
    int64_t version = model->ir_version, newest = ir_version_for(NEWEST_OPSET);
    if (version > newest)
        flaw(auditor, A_WARNING(INVALID_MODEL), NULL,
             "its IR version is %" PRId64 ", and the newest that onnxfix knows is %" PRId64,
             version, newest);
    if (version >= FIRST_IR_WITH_IMPORTS || (version > 0 && !model->n_opset_import))
        return;
    bool is_fixable = standard && standard->version > 0 && standard->version <= NEWEST_OPSET;
    if (version)
        flaw(auditor, FIXABLE_IF(is_fixable, A_WARNING(INVALID_MODEL)), NULL,
             "its IR version is %" PRId64 ", but opset imports need 3 or later", version);
    else
        flaw(auditor, FIXABLE_IF(is_fixable, AN_ERROR(INVALID_MODEL)), NULL,
             "it states no IR version");
    if (!is_fixable || !mends(auditor, INVALID_MODEL, "set-ir-version"))
        return;
    /* Version 3 keeps what an old model means by an initializer that is an input too. */
    model->has_ir_version = true;
    model->ir_version = version > 0 ? FIRST_IR_WITH_IMPORTS
                                    : max_int(ir_version_for((int)standard->version),
                                              model->n_functions ? FIRST_IR_WITH_FUNCTIONS : 0);
}

void audit_dtype(Auditor *auditor, int dtype, const char *name) {
    if (dtype < 0 || dtype >= DT_COUNT) {
        flaw(auditor, A_WARNING(INVALID_MODEL), NULL,
             "'%s' has the element type %d, which onnxfix does not know", name, dtype);
    } else if (dtype > auditor->newest_dtype) {
        auditor->newest_dtype = dtype;
        auditor->newest_dtype_user = name;
    }
}

void audit_declarations(Auditor *auditor, Pb__ValueInfo *const *infos, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (const Pb__Type *type = infos[i]->type; type;) {
            const char *name = or_empty(infos[i]->name);
            const Pb__TensorType *tensor =
                type->tensor_type ? type->tensor_type : type->sparse_tensor_type;
            const Pb__ContainerType *container =
                type->sequence_type ? type->sequence_type : type->optional_type;
            if (tensor || type->map_type)
                audit_dtype(auditor, tensor ? tensor->elem_type : type->map_type->key_type, name);
            if (container)
                type = container->elem_type;
            else
                type = type->map_type ? type->map_type->value_type : NULL;
        }
}

void audit_needed_version(Auditor *auditor) {
    Pb__Model *model = auditor->model;
    int needed = ir_version_for_dtype(auditor->newest_dtype);
    if (model->ir_version < FIRST_IR_WITH_IMPORTS || model->ir_version >= needed)
        return;
    /* Beyond version 3, a caller could override the initializers. */
    bool is_fixable = model->ir_version > FIRST_IR_WITH_IMPORTS;
    flaw(auditor, FIXABLE_IF(is_fixable, A_WARNING(INVALID_MODEL)), NULL,
         "'%s' is %s, which needs IR version %d, but the model has %" PRId64,
         auditor->newest_dtype_user, dtype_name(auditor->newest_dtype), needed, model->ir_version);
    if (is_fixable && mends(auditor, INVALID_MODEL, "set-ir-version"))
        model->ir_version = needed;
}

static void audit_metadata(Auditor *auditor) {
    Pb__Model *model = auditor->model;
    Map entries = {0};
    for (size_t i = 0; i < model->n_metadata_props; i++) {
        Pb__Entry *entry = model->metadata_props[i];
        Pb__Entry *earlier = replace_namesake(auditor, &entries, entry->key, entry);
        if (!earlier)
            continue;
        bool is_twin = same_message(auditor, &earlier->base, &entry->base);
        flaw(auditor, FIXABLE_IF(is_twin, A_WARNING(INVALID_MODEL)), NULL,
             "its metadata has the key '%s' twice, with %s", or_empty(entry->key),
             is_twin ? "the same value" : "different values");
        if (is_twin && mends(auditor, INVALID_MODEL, "remove-repeated-entry"))
            model->metadata_props[i] = NULL;
    }
    DROP_NULLS(model->metadata_props, model->n_metadata_props);
}

void audit_header(Auditor *auditor) {
    audit_ir_version(auditor);
    audit_metadata(auditor);
}
