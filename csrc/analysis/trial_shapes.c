/* Inference as a cheap test of whether a model takes some input shapes. */
#include <math.h>

#include "analysis/ranges.h"

static void apply(Ir *ir, Value *input, const TrialInput *trial) {
    if (input->type.kind != TYPE_TENSOR || trial->shape.count > MAX_RANK)
        return;
    Dim *dims = NEW_ARRAY(ir->arena, Dim, trial->shape.count + 1);
    for (int i = 0; i < trial->shape.count; i++)
        dims[i] = dim_constant(ir->dims, trial->shape.items[i]);
    input->type = tensor_type(input->type.dtype, trial->shape.count, dims);
    if (trial->flag >= 0 && type_count(&input->type) == 1 &&
        dtype_is_arithmetic(input->type.dtype)) {
        input->known =
            tensor_new(ir->arena, input->type.dtype, trial->shape.count, trial->shape.items);
        tensor_set_int(input->known, 0, trial->flag);
    }
}

void infer_trial(Ir *ir, const TrialInput *inputs, size_t count) {
    Map trials = {0};
    for (size_t i = 0; i < count; i++)
        *map_slot(ir->arena, &trials, inputs[i].name) = (void *)&inputs[i];
    ir->dims = dim_pool(ir->arena, 0);
    ir->inputs_changed = true;
    infer_inputs(ir);
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        Value *input = ir->graph->inputs.items[i];
        const TrialInput *trial = input->name ? map_get(&trials, input->name) : NULL;
        if (trial)
            apply(ir, input, trial);
    }
    infer_graph(ir->graph);
}

/* Runtimes disagree about a window that is larger than its input. */
static bool window_overhangs(const Node *node) {
    bool has_window = node->op == OP_Conv || node->op == OP_MaxPool || node->op == OP_AveragePool;
    return has_window && node_output(node, 0) && type_count(&node->outputs[0]->type) < 1 &&
           type_count(in_type(node, 0)) > 0;
}

static Graph *certain_body(const Node *node) {
    double condition = 0;
    if (node->op == OP_If && !node->fault && value_scalar(node_input(node, 0), &condition))
        return node_subgraph(node, condition != 0 ? "then_branch" : "else_branch");
    return node->body;
}

static void judge(Graph *graph, Verdict *verdict) {
    FOR_NODES (node, graph) {
        Graph *body = certain_body(node);
        if (body)
            judge(body, verdict);
        if (!verdict->node && (node->fault == FAULT_SHAPE || window_overhangs(node)))
            verdict->node = node;
        if (verdict->node)
            return;
        verdict->progress++;
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] && node->op != OP_Constant)
                verdict->largest =
                    fmax(verdict->largest, (double)type_count(&node->outputs[i]->type));
    }
}

Verdict judge_trial(Ir *ir) {
    Verdict verdict = {0};
    judge(ir->graph, &verdict);
    for (int i = 0; verdict.node && i < verdict.node->input_count; i++)
        for (int axis = 0; axis < in_rank(verdict.node, i); axis++) {
            int64_t size = 0;
            if (dim_value(in_dim(verdict.node, i, axis), &size))
                VEC_PUSH(ir->arena, verdict.sizes, size);
        }
    return verdict;
}
