/* Operators that run a subgraph or a function. */
#include "ir/import.h"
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
    double condition;
    bool decided = value_scalar(node_input(node, 0), &condition);
    for (int i = 0; i < node->output_count; i++)
        out_type(node, i,
                 decided ? *result_type(branches[condition != 0], i)
                         : type_union(node_ir(node)->arena, result_type(branches[0], i),
                                      result_type(branches[1], i)));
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

typedef struct Iteration {
    Graph *body;
    int count;                     /* of carried values */
    int first_input, first_result; /* their places in the body */
    Type *carried;                 /* what holds for each in every iteration */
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
            Value *input = loop.body->inputs.items[loop.first_input + i];
            input->type = loop.carried[i];
            complete_type(ir, &input->type);
        }
        infer_maybe_run(loop.body);
        bool settled = true;
        for (int i = 0; i < loop.count && !is_last; i++) {
            const Type *result = result_type(loop.body, loop.first_result + i);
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

static Iteration begin_iteration(Node *node, int count, int first_operand, int first_input,
                                 int first_result) {
    Iteration loop = {node_subgraph(node, "body"), count, first_input, first_result,
                      NEW_ARRAY(node_ir(node)->arena, Type, count)};
    for (int i = 0; i < count; i++)
        loop.carried[i] = *in_type(node, first_operand + i);
    return loop;
}

static void set_carried_outputs(Node *node, Iteration loop, uint32_t mark) {
    Arena *arena = node_ir(node)->arena;
    for (int i = 0; i < loop.count; i++) {
        const Type *result = result_type(loop.body, loop.first_result + i);
        Type type = type_forget_since(arena, &loop.carried[i], mark);
        out_type(node, i, type.kind == result->kind ? type : without_shape(arena, result));
    }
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

static Dim trip_count(const Node *node, const Graph *body) {
    const Value *condition = node_input(body->exit, 0);
    while (value_made_by(condition, OP_Identity))
        condition = node_input(condition->producer, 0);
    bool starts = !node_input(node, 1) || is_true(node_input(node, 1));
    bool continues = condition == body->inputs.items[1] || is_true(condition);
    return starts && continues ? dim_max_int(in_scalar(node, 0), 0) : NULL;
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
    Iteration loop = begin_iteration(node, count, 2, 2, 1);
    infer_iteration(ir, loop);
    set_carried_outputs(node, loop, mark);
    for (int i = count; i < node->output_count; i++)
        set_stacked_output(node, i, result_type(body, i + 1), 0, trip_count(node, body), mark);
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
    Iteration loop = begin_iteration(node, count, batched, 0, 0);
    Dim batch = NULL, length = NULL;
    for (int i = 0; i < operands; i++) {
        Type type = *in_type(node, batched + i);
        if (batched)
            type = without_axis(node, &type, 0, &batch);
        if (i < count)
            loop.carried[i] = type;
        else
            body->inputs.items[i]->type = without_axis(
                node, &type, ints_at(node_ints(node, "scan_input_axes"), i - count, 0), &length);
    }
    infer_iteration(node_ir(node), loop);
    set_carried_outputs(node, loop, mark);
    for (int i = 0; i < node->output_count; i++) {
        if (i >= count)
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
    if (!node->body)
        node->body = ir_instantiate(node);
    Graph *body = node->body;
    if (!body)
        return;
    if ((size_t)node->input_count > body->inputs.count ||
        node->output_count > body->exit->input_count) {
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
        out_type(node, i, *result_type(body, i));
}

const OpRule control_rules[] = {
    {OP_If, 0, infer_if, NULL, NULL},     {OP_Loop, 0, infer_loop, NULL, NULL},
    {OP_Scan, 0, infer_scan, NULL, NULL}, {OP_SequenceMap, 0, infer_sequence_map, NULL, NULL},
    {OP_Call, 0, infer_call, NULL, NULL}, {0},
};
