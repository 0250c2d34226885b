#include "ir/export.h"
#include "rules/flaws.h"

typedef enum Conflict { NO_CONFLICT, IN_SHAPE, IN_TYPE } Conflict;

static TypeKind kind_of(const Pb__Type *type) {
    if (type->sequence_type || type->optional_type)
        return type->sequence_type ? TYPE_SEQUENCE : TYPE_OPTIONAL;
    if (type->tensor_type)
        return TYPE_TENSOR;
    return type->map_type || type->opaque_type || type->sparse_tensor_type ? TYPE_OTHER
                                                                           : TYPE_UNKNOWN;
}

/* Only numbers conflict: a name may stand for any size. */
static Conflict conflict_of_tensors(const Pb__TensorType *declared, const Type *type) {
    if (declared->elem_type && type->dtype && declared->elem_type != type->dtype)
        return IN_TYPE;
    if (!declared->shape || !type->dims)
        return NO_CONFLICT;
    if (declared->shape->n_dim != (size_t)type->rank)
        return IN_SHAPE;
    for (int i = 0; i < type->rank; i++) {
        const Pb__Dimension *dim = declared->shape->dim[i];
        if (dim->has_dim_value && dim_is_constant(type->dims[i]) &&
            !dim_is(type->dims[i], dim->dim_value))
            return IN_SHAPE;
    }
    return NO_CONFLICT;
}

static Conflict conflict_of(const Pb__Type *declared, const Type *type) {
    if (!declared || !kind_of(declared) || !type->kind)
        return NO_CONFLICT;
    if (kind_of(declared) != type->kind)
        return IN_TYPE;
    if (type->kind == TYPE_TENSOR)
        return conflict_of_tensors(declared->tensor_type, type);
    const Pb__ContainerType *container =
        declared->sequence_type ? declared->sequence_type : declared->optional_type;
    return container && type->element ? conflict_of(container->elem_type, type->element)
                                      : NO_CONFLICT;
}

static const char *declared_text(Arena *arena, const Pb__Type *type) {
    if (kind_of(type) == TYPE_OTHER)
        return type->map_type ? "a map" : type->opaque_type ? "opaque" : "sparse";
    return declared_type_text(arena, type);
}

/* `written` is what fix would put in the place of `old`, or NULL. */
static void compare(Checker *checker, const Value *value, const Type *type,
                    const Pb__ValueInfo *old, const Pb__ValueInfo *written) {
    const Pb__ValueInfo *info = checker->is_fixed ? written : old;
    Conflict conflict = info ? conflict_of(info->type, type) : NO_CONFLICT;
    /* To inference, a sparse initializer is the tensor that it stands for. */
    if (!conflict || (value->producer && value->producer->fault) ||
        (value->sparse && info->type->sparse_tensor_type))
        return;
    Arena *scratch = value->graph->ir->space.scratch;
    onnxfix_finding *finding =
        REPORT(checker, value->producer, "the file says that '%s' is %s, but it is %s",
               value_label(value), declared_text(scratch, info->type), type_text(scratch, type));
    finding->fixable = !written || !conflict_of(written->type, type);
    /* Of a value that no node makes, onnxruntime heeds only the first declaration, and it drops an
     * initializer that nothing reads. */
    if (conflict == IN_TYPE && (value->producer || (value->uses && old == value->declared)))
        finding->severity = ONNXFIX_ERROR;
}

static void check_port(Checker *checker, const Graph *graph, const Value *value,
                       const Pb__ValueInfo *old) {
    if (conflict_of(old->type, &value->type))
        compare(checker, value, &value->type, old,
                declare_output(graph->ir, value, old, !graph->owner));
}

static void check_inputs(Checker *checker, const Graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        if (graph->owner) {
            check_port(checker, graph, input, input->declared);
        } else if (input->initializer && !input->initializer->problem) {
            Type type = type_of_tensor(graph->ir->dims, input->initializer);
            compare(checker, input, &type, input->declared, input->declared);
        }
    }
}

static void add_value(Map *values, Value *value) {
    if (value)
        *map_slot(value->graph->ir->space.scratch, values, value->hint) = value;
}

/* A value may be declared several times, and knows only the first. */
static void check_value_infos(Checker *checker, const Graph *graph) {
    Map values = {0};
    for (size_t i = 0; i < graph->initializers.count; i++)
        add_value(&values, graph->initializers.items[i]);
    FOR_NODES (node, graph)
        for (int i = 0; i < node->output_count; i++)
            add_value(&values, node->outputs[i]);
    for (size_t i = 0; i < graph->proto->n_value_info; i++) {
        const Pb__ValueInfo *info = graph->proto->value_info[i];
        const Value *value = info->name ? map_get(&values, info->name) : NULL;
        if (!value || !conflict_of(info->type, &value->type))
            continue;
        /* An input's or output's own declaration overrides this one. */
        size_t before = checker->findings->list.count;
        compare(checker, value, &value->type, info, NULL);
        if ((value->is_input || value_is_output(value)) && checker->findings->list.count > before)
            checker->findings->list.items[before].severity = ONNXFIX_WARNING;
    }
}

static void check(Checker *checker, Graph *graph) {
    if (is_in_function(graph))
        return;
    check_inputs(checker, graph);
    if (!checker->is_fixed && graph->proto->n_value_info)
        check_value_infos(checker, graph);
    for (int i = 0; i < graph->exit->input_count; i++)
        check_port(checker, graph, node_input(graph->exit, i), graph->proto->output[i]);
}

const Rule wrong_declaration_rule = {
    .code = "wrong-declaration",
    .severity = ONNXFIX_WARNING,
    .severities = "warning or error",
    .fixable_when = "except for inputs and sequences",
    .check_graph = check,
    .explanation =
        "The file declares another type, rank or fixed size for a value than the one that follows "
        "from the graph, or for an input than its initializer has. The usual cause is an input or "
        "a node that was edited after the shapes were written. A wrong type is an error, since "
        "onnxruntime refuses it. A wrong shape is a warning: onnxruntime overrules it, and "
        "converters may trust it. `fix` writes the inferred type and shape.",
};
