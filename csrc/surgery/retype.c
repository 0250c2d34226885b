/* Retyping at the model's interface: what is asked, whether it can be done, and what it costs. */
#include <math.h>

#include "analysis/lookup.h"
#include "ir/export.h"
#include "lower/lower.h"
#include "surgery/retype_internal.h"

#define REFUSE(ir, ...) trap_fail((ir)->arena->trap, ONNXFIX_BAD_OPTION, __VA_ARGS__)

static Value **find_input(const Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (same_string(graph->inputs.items[i]->name, name))
            return &graph->inputs.items[i];
    return NULL;
}

static int find_output(const Graph *graph, const char *name) {
    for (int i = 0; i < graph->exit->input_count; i++)
        if (same_string(graph->proto->output[i]->name, name))
            return i;
    return -1;
}

_Noreturn static void refuse_name(Ir *ir, const TypeRequest *request) {
    static const char *const sides[] = {"input or output", "input", "output"};
    const Graph *graph = ir->graph;
    if (request->is_input || request->is_output)
        REFUSE(ir, "'%s' is an %s, not an %s", request->name,
               sides[request->is_input ? INPUT_SIDE : OUTPUT_SIDE], sides[request->side]);
    const Value *inner = find_value(ir, request->name);
    if (inner)
        REFUSE(ir, "'%s' is %s, and only inputs and outputs can be retyped", request->name,
               inner->producer || inner->is_input ? "inside the model" : "a weight");
    Names names = {0};
    for (size_t i = 0; request->side != OUTPUT_SIDE && i < graph->inputs.count; i++)
        VEC_PUSH(ir->arena, names, graph->inputs.items[i]->name);
    for (int i = 0; request->side != INPUT_SIDE && i < graph->exit->input_count; i++)
        VEC_PUSH(ir->arena, names, node_input(graph->exit, i)->name);
    REFUSE(ir, "no %s is named '%s'%s", sides[request->side], request->name,
           suggest_names(ir->arena, request->name, names));
}

static bool casts_both_ways(const Schema *cast, int dtype) {
    const AttrSchema *to = cast ? schema_attr(cast, "to") : NULL;
    return to && to->type == ATTR_INT && formal_takes(schema_input(cast, 0), dtype) &&
           formal_takes(schema_output(cast, 0), dtype);
}

static void require_cast(Ir *ir, const char *name, int dtype) {
    if (dtype != DT_STRING && casts_both_ways(schema_at(OP_Cast, ir->opset), dtype))
        return;
    if (ir->opset > NEWEST_OPSET)
        REFUSE(ir, "cannot retype '%s': onnxfix does not know opset %d", name, ir->opset);
    for (int opset = ir->opset; dtype != DT_STRING && opset <= NEWEST_OPSET; opset++)
        if (casts_both_ways(schema_at(OP_Cast, opset), dtype))
            REFUSE(ir,
                   "cannot retype '%s': opset %d has no cast for %s; "
                   "first run onnxfix fix --opset %d",
                   name, ir->opset, dtype_name(dtype), (int)max_int(opset, OLDEST_OPSET));
    REFUSE(ir, "cannot retype '%s': only real numbers and bool convert, and not %s", name,
           dtype_name(dtype));
}

static void resolve_request(Ir *ir, TypeRequest *request) {
    Value **input = find_input(ir->graph, request->name);
    int output = find_output(ir->graph, request->name);
    request->is_input = input != NULL;
    request->is_output = output >= 0;
    if (!(request->is_input && request->side != OUTPUT_SIDE) &&
        !(request->is_output && request->side != INPUT_SIDE))
        refuse_name(ir, request);
    const Value *value = input ? *input : node_input(ir->graph->exit, output);
    Type declared = declared_type(value, false);
    const Type *type = declared.kind ? &declared : &value->type;
    if (type->kind != TYPE_TENSOR || !type->dtype) {
        static const char *const kinds[] = {"of no known type", "of no known type", "a sequence",
                                            "optional", "a map or a sparse tensor"};
        REFUSE(ir, "cannot retype '%s': it is %s, and only tensors of numbers or bool convert",
               request->name, kinds[type->kind]);
    }
    /* If a file declares another type than it computes, one of them is not the one asked for. */
    request->old_dtype =
        type->dtype == request->dtype && value->type.dtype ? value->type.dtype : type->dtype;
    if (request->old_dtype != request->dtype) {
        require_cast(ir, request->name, request->old_dtype);
        require_cast(ir, request->name, request->dtype);
    }
}

static Tensor *convert_default(Ir *ir, const Value *input, int dtype, Cautions *cautions) {
    if (!input->initializer || !tensor_is_loadable(input->initializer) ||
        !dtype_is_arithmetic(input->initializer->dtype) || !dtype_is_arithmetic(dtype))
        REFUSE(ir,
               "cannot retype '%s': its default value is sparse, unreadable, too large or of "
               "a type that onnxfix does not convert",
               input->name);
    const Tensor *from = tensor_load(ir->space, input->initializer);
    Tensor *to = tensor_new(ir->space.scratch, dtype, from->rank, from->dims);
    bool is_rounded = false;
    for (int64_t i = 0; i < from->count; i++) {
        if (convert_element(to, from, i))
            continue;
        if (!dtype_is_float(dtype) || isinf(tensor_double(to, i)))
            REFUSE(ir, "cannot retype '%s': its default value holds %g, which %s does not",
                   input->name, tensor_double(from, i), dtype_name(dtype));
        is_rounded = true;
    }
    if (is_rounded)
        VEC_PUSH(ir->arena, *cautions,
                 arena_format(ir->arena, "the default value of '%s' was rounded to %s", input->name,
                              dtype_name(dtype)));
    return tensor_keep(ir->space, to);
}

static void redirect_output(Graph *graph, const char *name, Value *value) {
    for (int i = 0; i < graph->exit->input_count; i++)
        if (same_string(graph->proto->output[i]->name, name))
            node_set_input(graph->exit, i, value);
}

static void retype_input(Retyper *r, const TypeRequest *request, Cautions *cautions) {
    Graph *graph = r->ir->graph;
    Value **place = find_input(graph, request->name), *old = *place;
    Span span = span_of_dtype(request->dtype);
    if (request->dtype == request->old_dtype) {
        /* A cast further on may still round it. */
        if (dtype_is_integer(request->dtype))
            set_twin(r, old, old, span);
        return;
    }
    Tensor *fallback = old->initializer || old->sparse
                           ? convert_default(r->ir, old, request->dtype, cautions)
                           : NULL;
    Value *fresh = split_value(r, place, request->dtype, span);
    for (size_t i = 0; i < graph->initializers.count; i++)
        if (graph->initializers.items[i] == old)
            graph->initializers.items[i] = fresh;
    fresh->initializer = fallback;
    fresh->constant = old->constant ? fallback : NULL;
    old->initializer = old->constant = NULL;
    /* One name has one type, so an output of that name follows. */
    redirect_output(graph, request->name, fresh);
}

/* Whether the node's only effect on the numbers is a loss that the new type need not share.
 * Truncating, wrapping around and testing for 0 are part of what a model computes. */
static bool only_fits_output(const Node *node, int dtype) {
    if (!node || node->fault || (operand_role(node, 0) != ROLE_CASTS && node->op != OP_Identity))
        return false;
    int from = in_type(node, 0)->dtype, to = node->outputs[0]->type.dtype;
    return dtype_fits_in(from, to) || (from == DT_INT64 && to == DT_INT32) ||
           (dtype_is_arithmetic(from) && dtype_is_float(to) && dtype != DT_BOOL);
}

static void retype_output(Retyper *r, const TypeRequest *request) {
    Graph *graph = r->ir->graph;
    Value *old = node_input(graph->exit, find_output(graph, request->name)), *source = old;
    while (source->producer && source->producer->op == OP_Identity && !source->producer->fault)
        source = node_input(source->producer, 0);
    if (only_fits_output(source->producer, request->dtype))
        source = node_input(source->producer, 0);
    else
        source = old;
    Value *cast = add_cast(r, source, request->dtype, graph->exit);
    /* Who asks for a narrower float expects it to round. */
    if (dtype_is_float(request->old_dtype) && dtype_is_float(request->dtype))
        r->watched.count--;
    cast->name = old->name;
    cast->declared = declaration_with(r->ir, old->declared, request->dtype);
    old->hint = arena_format(r->ir->arena, "%s_%s", old->name, dtype_name(request->old_dtype));
    old->name = NULL;
    redirect_output(graph, request->name, cast);
    VEC_PUSH(r->ir->arena, r->orphans, old);
}

/* "node 'a' (Sin) and 2 more read 'x' as" */
static const char *describe_readers(Arena *arena, const Node *cast) {
    const Value *result = cast->outputs[0];
    const Use *first = result->uses;
    size_t others = 0;
    for (; first->next; first = first->next)
        others++;
    if (value_is_output(result) || first->node == first->node->graph->exit)
        return arena_format(arena, "the output '%s' is", value_label(result));
    return arena_format(arena, "node '%s' (%s) %s '%s' as", node_label(first->node),
                        node_op_text(first->node),
                        others ? arena_format(arena, "and %zu more read", others) : "reads",
                        value_label(node_input(cast, 0)));
}

static void list_cautions(Retyper *r, Cautions *cautions) {
    Arena *arena = r->ir->arena;
    r->searches++;
    for (size_t i = 0; i < r->watched.count; i++) {
        const Node *cast = r->watched.items[i];
        Value *result = cast->outputs[0];
        if (!cast->graph || !result->uses || trace_of(r, result)->search == r->searches)
            continue;
        trace_of(r, result)->search = r->searches;
        Exact x = exact_of(r, node_input(cast, 0));
        int dtype = result->type.dtype;
        if (!dtype_holds(dtype, &x))
            VEC_PUSH(arena, *cautions,
                     arena_format(arena, "%s %s, which %s", describe_readers(arena, cast),
                                  dtype_name(dtype), describe_loss(arena, &x, dtype)));
    }
    for (size_t i = 0; i < r->doubts.count; i++)
        if (r->doubts.items[i].node->graph)
            VEC_PUSH(arena, *cautions, r->doubts.items[i].text);
}

/* Export would refine the outputs' shapes, which nobody asked for. */
static void keep_output_declarations(Ir *ir, Pb__Graph *result) {
    for (size_t i = 0; i < result->n_output; i++) {
        Pb__ValueInfo *old = ir->graph->proto->output[i];
        int dtype = in_type(ir->graph->exit, (int)i)->dtype;
        if (old->type && dtype)
            result->output[i] = declaration_with(ir, old, dtype);
    }
}

static bool is_repeated(Ir *ir, const TypeRequest *requests, size_t index) {
    const TypeRequest *request = &requests[index];
    for (const TypeRequest *earlier = requests; earlier < request; earlier++) {
        if (!same_string(earlier->name, request->name))
            continue;
        if (earlier->dtype != request->dtype)
            REFUSE(ir, "'%s' cannot be both %s and %s", request->name, dtype_name(earlier->dtype),
                   dtype_name(request->dtype));
        return true;
    }
    return false;
}

static bool bypasses_a_rounding(Retyper *r) {
    for (size_t i = 0; i < r->steps.count; i++)
        if (loses_numbers(r, node_output(r->steps.items[i].node, 0)))
            return true;
    return false;
}

Pb__Model *retype(Ir *ir, TypeRequest *requests, size_t count, Cautions *cautions) {
    Retyper r = {.ir = ir};
    bool changes = false, has_recent_dtype = false;
    /* A model of ai.onnx.ml alone imports no opset that a Cast could be in. */
    if (!ir->opset)
        ir->opset = ir->ir_version >= ir_version_for(13) ? 13 : OLDEST_OPSET;
    infer_model(ir, 0);
    for (size_t i = 0; i < count; i++) {
        resolve_request(ir, &requests[i]);
        changes |= requests[i].dtype != requests[i].old_dtype;
        has_recent_dtype |= requests[i].dtype >= DT_BFLOAT16;
    }
    /* Outputs come first, so that their casts can read the twins of the inputs. */
    for (size_t i = 0; i < count; i++)
        if (!is_repeated(ir, requests, i) && !requests[i].is_input &&
            requests[i].dtype != requests[i].old_dtype)
            retype_output(&r, &requests[i]);
    for (size_t i = 0; i < count; i++)
        if (!is_repeated(ir, requests, i) && requests[i].is_input)
            retype_input(&r, &requests[i], cautions);
    carry_graph(&r, ir->graph);
    if (!changes && !bypasses_a_rounding(&r))
        return NULL;
    settle_twins(&r);
    list_cautions(&r, cautions);
    infer_model(ir, 1);
    if (has_recent_dtype && ir->ir_version < ir_version_for(ir->opset))
        set_ir_version(ir);
    Pb__Model *result = ir_export(ir);
    keep_output_declarations(ir, result->graph);
    return result;
}
