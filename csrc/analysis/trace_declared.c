/* What the file says of a value's type, against what follows from the graph. */
#include "analysis/trace.h"
#include "ir/export.h"

static const Pb__TensorType *declared_tensor(const Value *value) {
    return value->declared && value->declared->type ? value->declared->type->tensor_type : NULL;
}

static bool is_number(const Pb__Dimension *dim) {
    return dim->has_dim_value && dim->dim_value >= 0;
}

static Disagreement compare_dimension(const Value *value, const Pb__Dimension *declared, Dim size) {
    const char *name = declared->dim_param;
    if (!dim_is_resolved(size))
        return FILE_AGREES;
    if (is_number(declared))
        return dim_is(size, declared->dim_value) ? FILE_AGREES : FILE_IS_WRONG;
    Dim namesake = name ? dim_find_symbol(value->graph->ir->dims, name) : NULL;
    if (namesake)
        return dim_differs(namesake, size) ? FILE_IS_WRONG : FILE_AGREES;
    /* The name that a user gave to an output's axis stays, and an expression may be the same one.
     */
    if (!is_generated_dim_name(name))
        return dim_is_constant(size) && !value_is_output(value) ? FILE_IS_VAGUE : FILE_AGREES;
    bool is_expression = name && strpbrk(name, "(*+") && !strstr(name, "unk__");
    return is_expression && !dim_is_constant(size) ? FILE_AGREES : FILE_IS_VAGUE;
}

Disagreement compare_declaration(const Value *value) {
    const Pb__TensorType *declared = declared_tensor(value);
    const Type *type = &value->type;
    if (!value->producer || !value->graph->proto || type->kind != TYPE_TENSOR)
        return FILE_AGREES;
    if (declared && declared->elem_type && type->dtype && declared->elem_type != type->dtype)
        return FILE_IS_WRONG;
    if (!type->dims || !type->dtype)
        return FILE_AGREES;
    if (!declared || !declared->shape)
        return type_is_resolved(type) ? FILE_IS_SILENT : FILE_AGREES;
    if (declared->shape->n_dim != (size_t)type->rank)
        return FILE_IS_WRONG;
    Disagreement worst = FILE_AGREES;
    for (int i = 0; i < type->rank; i++) {
        Disagreement found = compare_dimension(value, declared->shape->dim[i], type->dims[i]);
        worst = found > worst ? found : worst;
    }
    return worst;
}

const char *declaration_text(Arena *arena, const Value *value) {
    return declared_tensor(value) ? declared_type_text(arena, value->declared->type) : NULL;
}
