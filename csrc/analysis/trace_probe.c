/* Asking a shape rule what its result depends on: it runs again with symbols in place of some
 * operands, and the symbols that come out tell. So no operator needs a second, backward rule. */
#include "analysis/trace_internal.h"

Operands operands_where(const Node *node, TraitTest test) {
    Operands found = {0};
    for (int i = 0; i < node->input_count; i++) {
        const Value *value = node_input(node, i);
        int rank = value ? in_rank(node, i) : -1;
        int total = rank < 0 ? 0 : rank + (int)max_int(tracked_count(value), 0);
        for (int at = 0; at < total; at++) {
            Trait trait = at < rank ? (Trait){value, ASPECT_AXIS, at, NULL}
                                    : (Trait){value, ASPECT_ELEMENT, at - rank, NULL};
            if (test(trait))
                VEC_PUSH(node_ir(node)->space.scratch, found, (Operand){i, trait});
        }
    }
    return found;
}

Dim probe_symbol(Tracer *tracer, size_t index) {
    while (tracer->probes.count <= index)
        VEC_PUSH(tracer->ir->arena, tracer->probes, dim_unnamed(tracer->ir->dims, "probe"));
    return tracer->probes.items[index];
}

static Node *copy_of(Arena *scratch, const Node *node) {
    Node *copy = COPY_ARRAY(scratch, Node, node, 1);
    copy->fault = FAULT_NONE;
    copy->inputs = COPY_ARRAY(scratch, Use, node->inputs, node->input_count);
    copy->outputs = NEW_ARRAY(scratch, Value *, node->output_count);
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        Value *output = copy->outputs[i] = COPY_ARRAY(scratch, Value, node->outputs[i], 1);
        output->type = (Type){.kind = output->type.kind, .dtype = output->type.dtype};
        output->known = NULL;
    }
    return copy;
}

static Value *editable_input(Arena *scratch, const Node *node, Node *copy, int index) {
    if (copy->inputs[index].value != node->inputs[index].value)
        return copy->inputs[index].value;
    Value *value = COPY_ARRAY(scratch, Value, node->inputs[index].value, 1);
    value->type.dims = COPY_ARRAY(scratch, Dim, value->type.dims, value->type.rank);
    return copy->inputs[index].value = value;
}

static void replace_operand(const Node *node, Node *copy, Operand operand, Dim symbol) {
    Arena *scratch = node_ir(node)->space.scratch;
    Value *value = editable_input(scratch, node, copy, operand.input);
    const Value *original = operand.trait.value;
    if (operand.trait.aspect == ASPECT_AXIS) {
        ((Dim *)value->type.dims)[operand.trait.index] = symbol;
        value->constant = value->known = NULL;
        return;
    }
    /* Its elements mean nothing once its shape is another. */
    if (tracked_count(value) < 0)
        return;
    if (value->known == original->known) {
        const Tensor *symbols = in_symbols(node, operand.input);
        value->constant = NULL;
        value->known = tensor_new(scratch, DT_SYMBOLIC, symbols->rank, symbols->dims);
        copy_elements(value->known, 0, symbols, 0, symbols->count);
    }
    ((Sym *)value->known->data)[operand.trait.index] = (Sym){symbol, NULL};
}

Node *rerun(Tracer *tracer, const Node *node, const Operand *operands, size_t count) {
    Ir *ir = tracer->ir;
    Node *copy = copy_of(ir->space.scratch, node);
    for (size_t i = 0; i < count; i++)
        replace_operand(node, copy, operands[i], probe_symbol(tracer, i));
    ir->speculation++;
    ir->rules[node->op]->infer(copy);
    ir->speculation--;
    return copy;
}

Dim size_with_probes(Tracer *tracer, Trait trait, const Operand *operands, size_t count) {
    Node *copy = rerun(tracer, trait.value->producer, operands, count);
    if (copy->fault)
        return NULL;
    if (trait.aspect == ASPECT_ELEMENT)
        track_elements(copy);
    trait.value = copy->outputs[output_index(trait.value)];
    return trait_size(trait);
}
