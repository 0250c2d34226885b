/* Operators that run a subgraph or a function. */
#include "ir/calls.h"
#include "ops/ops.h"

/* Each pass over a loop's body repeats those of the loops inside it, so deep ones get only one. */
enum { MAX_OPTIMISTIC_DEPTH = 4, MAX_OPTIMISTIC_PASSES = 4 };

static const Type *result_type(const Graph *graph, int index) {
    return in_type(graph->exit, index);
}

static void infer_maybe_run(Graph *graph) {
    graph->ir->speculation++;
    infer_graph(graph);
    graph->ir->speculation--;
}

/* Infers a body that does not fit its node all the same, so that no type in it is left over. */
static void reject_bodies(Node *node) {
    for (int i = 0; i < node->subgraph_count; i++) {
        Graph *graph = node->subgraphs[i].graph;
        for (size_t j = 0; j < graph->inputs.count; j++)
            graph->inputs.items[j]->type = (Type){0};
        infer_maybe_run(graph);
    }
    node_fault(node, FAULT_SIGNATURE, "its subgraph has the wrong number of inputs or outputs");
}

static void pass_result(Node *node, int index, const Graph *graph) {
    const Value *result = node_input(graph->exit, index);
    int64_t count = type_count(result_type(graph, index));
    out_type(node, index, *result_type(graph, index));
    if (node->outputs[index] && count >= 0 && count <= MAX_TRACKED_ELEMENTS)
        node->outputs[index]->known = (Tensor *)value_elements(result);
}

/* Where the branches differ, a condition on sizes still says which size it is. */
static void out_either(Node *node, int index, Dim condition, const Type *a, const Type *b) {
    Type both = type_union(node_ir(node)->arena, a, b);
    out_type(node, index, both);
    Dim *dims = both.dims ? out_dims(node, index, both.rank) : NULL;
    for (int i = 0; dims && i < both.rank; i++) {
        dims[i] = both.dims[i];
        if (!dims[i] && dim_is_resolved(a->dims[i]) && dim_is_resolved(b->dims[i]))
            dims[i] = dim_choose(condition, a->dims[i], b->dims[i]);
    }
}

static void infer_if(Node *node) {
    Graph *branches[] = {node_subgraph(node, "else_branch"), node_subgraph(node, "then_branch")};
    for (int i = 0; i < 2; i++)
        if (branches[i]->inputs.count || branches[i]->exit->input_count != node->output_count ||
            node->subgraph_count != 2) {
            reject_bodies(node);
            return;
        }
    infer_maybe_run(branches[0]);
    infer_maybe_run(branches[1]);
    const Tensor *symbols = in_symbols(node, 0);
    Dim condition = symbols && symbols->count == 1 ? ((const Sym *)symbols->data)->value : NULL;
    for (int i = 0; i < node->output_count; i++) {
        if (dim_is_constant(condition))
            pass_result(node, i, branches[!dim_is(condition, 0)]);
        else
            out_either(node, i, condition, result_type(branches[1], i),
                       result_type(branches[0], i));
    }
}

/* Whether `wider`, a union with `type`, has lost nothing of it. */
static bool is_same_knowledge(const Type *type, const Type *wider) {
    if (type->kind != wider->kind || !type->dims != !wider->dims || type->length != wider->length ||
        !type->element != !wider->element)
        return false;
    for (int i = 0; type->dims && i < type->rank; i++)
        if (type->dims[i] != wider->dims[i])
            return false;
    return !type->element || is_same_knowledge(type->element, wider->element);
}

/* Carried values follow the counter and the condition, and among the results the condition. */
enum { FIRST_CARRIED = 2, FIRST_CARRIED_RESULT = 1 };

typedef struct Iteration {
    Graph *body;
    int count;     /* of carried values */
    Type *carried; /* what holds for each in every iteration */
} Iteration;

static Type without_shape(Arena *arena, const Type *type) {
    return type_union(arena, type, &(Type){0});
}

/* Assumes that carried shapes stay, and gives up each that the body does not confirm. */
static void infer_iteration(Ir *ir, Iteration loop) {
    for (int pass = 0;; pass++) {
        bool is_last = pass == MAX_OPTIMISTIC_PASSES || ir->speculation >= MAX_OPTIMISTIC_DEPTH;
        for (int i = 0; i < loop.count; i++) {
            if (is_last)
                loop.carried[i] = without_shape(ir->arena, &loop.carried[i]);
            loop.carried[i].items = NULL;
            Value *input = loop.body->inputs.items[FIRST_CARRIED + i];
            input->type = loop.carried[i];
            complete_type(ir, &input->type);
            if (input->type.kind == TYPE_SEQUENCE && !input->type.length)
                input->type.length = dim_fresh(ir->dims, NULL);
        }
        infer_maybe_run(loop.body);
        bool settled = true;
        for (int i = 0; i < loop.count && !is_last; i++) {
            const Type *result = result_type(loop.body, FIRST_CARRIED_RESULT + i);
            if (loop.carried[i].kind == TYPE_UNKNOWN)
                continue;
            Type wider = type_union(ir->arena, &loop.carried[i], result);
            if (loop.carried[i].kind == TYPE_OPTIONAL && result->kind != TYPE_OPTIONAL)
                wider = without_shape(ir->arena, &loop.carried[i]);
            settled &= is_same_knowledge(&loop.carried[i], &wider);
            loop.carried[i] = wider;
        }
        if (settled)
            return;
    }
}

/* The final size of something that each iteration changes by the same amount. */
static Dim after_growth(Dim initial, Dim before, Dim after, Dim trips, uint32_t mark) {
    Dim step = dim_sub(after, before);
    return dim_is_fresh_since(step, mark) ? NULL : dim_add(initial, dim_mul(step, trips));
}

static void set_carried_output(Node *node, Iteration loop, int index, Dim trips, uint32_t mark) {
    Arena *arena = node_ir(node)->arena;
    const Type *initial = in_type(node, FIRST_CARRIED + index);
    const Type *before = &loop.body->inputs.items[FIRST_CARRIED + index]->type;
    const Type *after = result_type(loop.body, FIRST_CARRIED_RESULT + index);
    Type type = type_forget_since(arena, &loop.carried[index], mark);
    if (type.kind != after->kind) {
        out_type(node, index, without_shape(arena, after));
        return;
    }
    if (type.kind == TYPE_SEQUENCE && !type.length)
        type.length = after_growth(initial->length, before->length, after->length, trips, mark);
    for (int i = 0; type.dims && i < type.rank; i++)
        if (!type.dims[i])
            ((Dim *)type.dims)[i] =
                after_growth(initial->dims[i], before->dims[i], after->dims[i], trips, mark);
    out_type(node, index, type);
}

/* The output that stacks one result of each iteration. */
static void set_stacked_output(Node *node, int index, const Type *item, int64_t axis, Dim count,
                               uint32_t mark) {
    out_dtype(node, index, item->dtype);
    int at = item->dims ? resolve_axis(node, axis, item->rank + 1) : -1;
    if (at < 0)
        return;
    Type kept = type_forget_since(node_ir(node)->arena, item, mark);
    Dim *dims = out_dims(node, index, item->rank + 1);
    for (int i = 0; i <= item->rank; i++)
        dims[i] = i == at ? count : kept.dims[i - (i > at)];
}

static bool is_true(const Value *value) {
    double truth;
    return value_scalar(value, &truth) && truth != 0;
}

Dim loop_trip_count(const Node *node) {
    const Graph *body = node_subgraph(node, "body");
    const Value *condition = node_input(body->exit, 0);
    while (value_made_by(condition, OP_Identity))
        condition = node_input(condition->producer, 0);
    bool starts = !node_input(node, 1) || is_true(node_input(node, 1));
    bool continues = condition == body->inputs.items[1] || is_true(condition);
    return starts && continues ? dim_max_int(in_scalar(node, 0), 0) : NULL;
}

/* The counter is some number below the limit, which is enough to size x[i : i + 1]. */
static void set_counter(const Node *node, Value *counter) {
    Ir *ir = node_ir(node);
    int64_t sizes[MAX_RANK];
    counter->known = NULL;
    if (type_count(&counter->type) != 1 || !type_is_static(&counter->type, sizes))
        return;
    Dim number = dim_fresh(ir->dims, NULL), last = dim_add_int(in_scalar(node, 0), -1);
    counter->known = tensor_new(ir->arena, DT_SYMBOLIC, counter->type.rank, sizes);
    ((Sym *)counter->known->data)->value = dim_at_least(last, 0) ? dim_min(number, last) : number;
}

/* Stacked results must have one shape, so an annotation may take the body's word for it. */
static Type stacked_item(const Graph *body, int index, uint32_t mark) {
    Ir *ir = body->ir;
    Type item = type_forget_since(ir->arena, result_type(body, index), mark);
    const Value *result = node_input(body->exit, index);
    if (!result || !item.dims || !ir->dims->smallest_input)
        return item;
    Type declared = declared_type(result, true);
    for (int i = 0; type_has_rank(&declared, item.rank) && i < item.rank; i++)
        if (!item.dims[i] && dim_is_constant(declared.dims[i]))
            ((Dim *)item.dims)[i] = declared.dims[i];
    return item;
}

static void infer_loop(Node *node) {
    Ir *ir = node_ir(node);
    Graph *body = node_subgraph(node, "body");
    int count = node->input_count - 2;
    if (count < 0 || body->inputs.count != (size_t)node->input_count ||
        node->output_count < count || body->exit->input_count != node->output_count + 1 ||
        node->subgraph_count != 1) {
        reject_bodies(node);
        return;
    }
    uint32_t mark = ir->dims->next_id;
    for (int i = 0; i < 2; i++) {
        /* They are scalars or have one element, as the body declares. */
        Type *type = &body->inputs.items[i]->type;
        *type = declared_type(body->inputs.items[i], true);
        *type = tensor_type(i ? DT_BOOL : DT_INT64, type->rank, type->dims);
        complete_type(ir, type);
    }
    set_counter(node, body->inputs.items[0]);
    Iteration loop = {body, count, NEW_ARRAY(ir->arena, Type, count)};
    for (int i = 0; i < count; i++)
        loop.carried[i] = *in_type(node, FIRST_CARRIED + i);
    infer_iteration(ir, loop);
    Dim trips = loop_trip_count(node);
    for (int i = 0; i < count; i++)
        set_carried_output(node, loop, i, trips, mark);
    for (int i = count; i < node->output_count; i++) {
        Type item = stacked_item(body, i + 1, mark);
        set_stacked_output(node, i, &item, 0, trips, mark);
    }
}

static Type without_axis(Node *node, const Type *type, int64_t axis, Dim *length) {
    int at = type->dims ? resolve_axis(node, axis, type->rank) : -1;
    if (at < 0)
        return tensor_type(type->dtype, 0, NULL);
    *length = merge_dims(node, *length, type->dims[at], "the scanned inputs differ in length");
    Dim *dims = NEW_ARRAY(node_ir(node)->arena, Dim, type->rank - 1);
    for (int i = 0; i < type->rank - 1; i++)
        dims[i] = type->dims[i + (i >= at)];
    return tensor_type(type->dtype, type->rank - 1, dims);
}

static void infer_scan(Node *node) {
    Graph *body = node_subgraph(node, "body");
    /* Opset 8 has the sequence lengths first, and a batch axis in front of everything. */
    int batched = node->opset < 9, operands = node->input_count - batched;
    int64_t scanned = node_int(node, "num_scan_inputs", 0);
    if (scanned < 1 || scanned > operands || body->inputs.count != (size_t)operands ||
        body->exit->input_count != node->output_count || node->output_count < operands - scanned ||
        node->subgraph_count != 1) {
        reject_bodies(node);
        return;
    }
    int count = operands - (int)scanned;
    uint32_t mark = node_ir(node)->dims->next_id;
    Dim batch = NULL, length = NULL;
    for (int i = 0; i < operands; i++) {
        Type type = *in_type(node, batched + i);
        if (batched)
            type = without_axis(node, &type, 0, &batch);
        if (i >= count)
            type = without_axis(node, &type,
                                ints_at(node_ints(node, "scan_input_axes"), i - count, 0), &length);
        body->inputs.items[i]->type = type;
    }
    infer_maybe_run(body);
    for (int i = 0; i < node->output_count; i++) {
        /* Unlike in a Loop, the state must keep its shape. */
        if (i < count)
            out_type(node, i, body->inputs.items[i]->type);
        else
            set_stacked_output(node, i, result_type(body, i),
                               ints_at(node_ints(node, "scan_output_axes"), i - count, 0), length,
                               mark);
        if (batched && node->outputs[i]) {
            Type item = node->outputs[i]->type;
            set_stacked_output(node, i, &item, 0, batch, mark);
        }
    }
}

static void infer_sequence_map(Node *node) {
    Ir *ir = node_ir(node);
    Graph *body = node_subgraph(node, "body");
    if (body->inputs.count != (size_t)node->input_count ||
        body->exit->input_count != node->output_count || node->subgraph_count != 1) {
        reject_bodies(node);
        return;
    }
    uint32_t mark = ir->dims->next_id;
    for (int i = 0; i < node->input_count; i++) {
        const Type *operand = in_type(node, i);
        body->inputs.items[i]->type = operand->element ? *operand->element : *operand;
        complete_type(ir, &body->inputs.items[i]->type);
    }
    infer_maybe_run(body);
    for (int i = 0; i < node->output_count; i++) {
        Type element = type_forget_since(ir->arena, result_type(body, i), mark);
        out_type(node, i,
                 (Type){.kind = TYPE_SEQUENCE,
                        .element = COPY_ARRAY(ir->arena, Type, &element, 1),
                        .length = in_type(node, 0)->length});
    }
}

static void infer_call(Node *node) {
    Graph *body = call_body(node);
    if (!body)
        return;
    if ((size_t)node->input_count > body->inputs.count ||
        node->output_count > body->exit->input_count) {
        infer_maybe_run(body);
        node_fault(node, FAULT_SIGNATURE, "it has more inputs or outputs than its function");
        return;
    }
    for (int i = 0; i < node->input_count; i++) {
        const Value *actual = node_input(node, i);
        if (actual) {
            body->inputs.items[i]->type = actual->type;
            body->inputs.items[i]->known = (Tensor *)value_elements(actual);
        }
    }
    infer_graph(body);
    for (int i = 0; i < node->output_count; i++)
        pass_result(node, i, body);
}

const OpRule control_rules[] = {
    {OP_If, 0, infer_if, NULL, NULL},     {OP_Loop, 0, infer_loop, NULL, NULL},
    {OP_Scan, 0, infer_scan, NULL, NULL}, {OP_SequenceMap, 0, infer_sequence_map, NULL, NULL},
    {OP_Call, 0, infer_call, NULL, NULL}, {0},
};
