/* Keeping track of twins, and choosing between them and their originals. */
#include "passes/passes.h"
#include "surgery/retype_internal.h"

Trace *trace_of(Retyper *r, const Value *value) {
    while (r->traces.count <= value->id)
        VEC_PUSH(r->ir->arena, r->traces, NULL);
    Trace **slot = &r->traces.items[value->id];
    if (!*slot)
        *slot = NEW(r->ir->arena, Trace);
    return *slot;
}

bool is_followed(Retyper *r, const Value *value) {
    const Trace *trace = value && value->id < r->traces.count ? r->traces.items[value->id] : NULL;
    return trace && trace->twin.value;
}

bool has_twin(Retyper *r, const Value *value) {
    return is_followed(r, value) && trace_of(r, value)->twin.value != value;
}

bool loses_numbers(Retyper *r, const Value *value) {
    return has_twin(r, value) && !dtype_holds(value->type.dtype, &trace_of(r, value)->twin);
}

Exact exact_of(Retyper *r, Value *value) {
    if (is_followed(r, value))
        return trace_of(r, value)->twin;
    const Tensor *constant = dtype_is_arithmetic(value->type.dtype) ? value_tensor(value) : NULL;
    return (Exact){value, constant,
                   constant ? span_of_tensor(constant) : span_of_dtype(value->type.dtype)};
}

void set_twin(Retyper *r, Value *value, Value *twin, Span span) {
    trace_of(r, value)->twin = trace_of(r, twin)->twin = (Exact){twin, NULL, span};
}

void add_step(Retyper *r, Node *node, Node *twin) {
    VEC_PUSH(r->ir->arena, r->steps, (Step){node, twin});
}

void change_operand(Retyper *r, Node *node, int index, Value *value) {
    VEC_PUSH(r->ir->arena, r->orphans, node_input(node, index));
    node_set_input(node, index, value);
}

static const char *name_with_dtype(const Value *value, int dtype) {
    return arena_format(value->graph->ir->arena, "%s_%s", value_label(value), dtype_name(dtype));
}

Value *add_cast(Retyper *r, Value *x, int dtype, Node *before) {
    Builder b = builder_at(before);
    Value *cast = BUILD_WITH(&b, Cast, ATTRS(attr_int(b.ir, "to", dtype)), x);
    cast->hint = name_with_dtype(x, dtype);
    cast->producer->origin = x->producer ? x->producer->origin : NULL;
    add_step(r, cast->producer, NULL);
    VEC_PUSH(b.ir->arena, r->watched, cast->producer);
    return cast;
}

static Node *after_definition(const Value *value) {
    return value->producer ? value->producer->next : value->graph->first;
}

Value *convert_exact(Retyper *r, const Exact *exact, int dtype, Node *reader) {
    Value *value = exact->value;
    if (exact->constant) {
        Builder b = builder_at(reader);
        Value *constant =
            build_constant(&b, convert_tensor(b.ir->space.scratch, exact->constant, dtype));
        constant->hint = name_with_dtype(value, dtype);
        return constant;
    }
    if (value->type.dtype == dtype)
        return value;
    Trace *trace = trace_of(r, value);
    for (size_t i = 0; i < trace->conversions.count; i++)
        if (trace->conversions.items[i]->type.dtype == dtype)
            return trace->conversions.items[i];
    Value *cast = add_cast(r, value, dtype, after_definition(value));
    VEC_PUSH(r->ir->arena, trace->conversions, cast);
    return cast;
}

Pb__ValueInfo *declaration_with(Ir *ir, const Pb__ValueInfo *declared, int dtype) {
    Pb__ValueInfo *info = declared ? COPY_ARRAY(ir->arena, Pb__ValueInfo, declared, 1) : NULL;
    if (info && info->type && info->type->tensor_type) {
        Pb__Type *type = info->type = COPY_ARRAY(ir->arena, Pb__Type, info->type, 1);
        type->tensor_type = COPY_ARRAY(ir->arena, Pb__TensorType, type->tensor_type, 1);
        type->tensor_type->has_elem_type = true;
        type->tensor_type->elem_type = dtype;
    }
    return info;
}

Value *split_value(Retyper *r, Value **place, int dtype, Span span) {
    Value *old = *place, *fresh = *place = value_new(old->graph, old->hint);
    /* The name stays with the graph's interface. */
    bool keeps_name = old->producer && value_is_output(old);
    fresh->name = keeps_name ? NULL : old->name;
    fresh->producer = old->producer;
    fresh->is_input = old->is_input;
    fresh->type = tensor_type(dtype, old->type.rank, old->type.dims);
    fresh->declared = declaration_with(r->ir, old->declared, dtype);

    Value *cast = add_cast(r, fresh, old->type.dtype, after_definition(fresh));
    old->producer = cast->producer;
    old->producer->outputs[0] = old;
    old->hint = cast->hint;
    if (keeps_name)
        fresh->hint = name_with_dtype(old, dtype);
    else
        old->name = NULL;
    old->is_input = false;
    /* Only a cast to bool makes 255 mean the same as 1. */
    if (old->type.dtype != DT_BOOL)
        set_twin(r, old, fresh, span);
    return fresh;
}

static bool can_measure(const Use *use, const Value *twin) {
    return operand_role(use->node, use_index(use)) == ROLE_MEASURES &&
           formal_takes(schema_input(use->node->schema, 0), twin->type.dtype);
}

static void measure_twin(Value *value, Value *twin) {
    for (Use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (can_measure(use, twin))
            node_set_input(use->node, 0, twin);
    }
}

static bool is_only_measured(const Step *step) {
    for (int i = 0; i < step->node->output_count; i++)
        for (Use *use = step->node->outputs[i] ? step->node->outputs[i]->uses : NULL; use;
             use = use->next)
            if (!can_measure(use, step->twin->outputs[i]))
                return false;
    return true;
}

static void discard(Retyper *r, Node *node) {
    for (int i = 0; i < node->input_count; i++)
        VEC_PUSH(r->ir->arena, r->orphans, node_input(node, i));
    node_remove(node);
}

static void prefer_twin(Retyper *r, Node *node, Node *twin) {
    for (int i = 0; i < node->output_count; i++) {
        Value *old = node->outputs[i], *fresh = twin->outputs[i];
        if (!old)
            continue;
        measure_twin(old, fresh);
        fresh->hint = name_with_dtype(old, fresh->type.dtype);
        if (old->uses) {
            value_replace(old, add_cast(r, fresh, old->type.dtype, node));
            node->previous->proto = NULL; /* The node's name is for the twin. */
        } else if (!value_is_output(fresh)) {
            fresh->name = old->name;
            fresh->declared = declaration_with(r->ir, old->declared, fresh->type.dtype);
        }
    }
    twin->proto = node->proto;
    twin->is_new = node->is_new;
    discard(r, node);
}

static void settle(Retyper *r, Step step) {
    Node *node = step.node;
    Value *result = node_output(node, 0);
    if (step.twin && (!node_is_unused(step.twin) || is_only_measured(&step))) {
        prefer_twin(r, node, step.twin);
        if (node_is_unused(step.twin))
            discard(r, step.twin);
        return;
    }
    if (step.twin)
        discard(r, step.twin);
    else if (has_twin(r, result))
        measure_twin(result, trace_of(r, result)->twin.value);
    if (operand_role(node, 0) == ROLE_CASTS && in_type(node, 0)->dtype == result->type.dtype)
        value_replace(result, node_input(node, 0));
    if (node_is_unused(node))
        discard(r, node);
}

void settle_twins(Retyper *r) {
    /* Backwards, so that each node's readers are settled before it is. */
    for (size_t i = r->steps.count; i-- > 0;)
        if (r->steps.items[i].node->graph)
            settle(r, r->steps.items[i]);
    while (r->orphans.count) {
        Value *value = r->orphans.items[--r->orphans.count];
        Node *producer = value && !value->uses ? value->producer : NULL;
        if (producer && producer->graph && node_is_unused(producer))
            discard(r, producer);
        /* Weights that were unused before stay, so only these are offered for removal. */
        if (value && !value->uses && value->initializer && value->constant && !value->is_input &&
            !may_be_named_elsewhere(value->graph))
            value->is_new = true;
    }
    remove_unused_constants(r->ir->graph, true);
}
