/* An If whose condition is not known. PyTorch writes one for each `squeeze` of a dynamic axis. */
#include "cures/control.h"
#include "passes/passes.h"

static Graph *branch_of(const Node *node, bool condition) {
    return node_subgraph(node, condition ? "then_branch" : "else_branch");
}

/* The value of the outer graph whose elements the branch returns, in whatever shape. */
static Value *reshaped_by(const Graph *branch) {
    Value *value = node_input(branch->exit, 0);
    while (value && value->graph == branch && reshaping_producer(value))
        value = node_input(value->producer, 0);
    return value && value->graph != branch ? value : NULL;
}

static bool ignores_shape(const Use *use) {
    const Node *reader = use->node;
    if (reader->op != OP_Reshape || use != reader->inputs || !node_input(reader, 1))
        return false;
    if (node_int(reader, "allowzero", 0))
        return true;
    Ints shape = node_input(reader, 1)->constant ? value_ints(node_input(reader, 1)) : (Ints){0};
    for (int i = 0; i < shape.count; i++)
        if (!shape.items[i])
            return false;
    return shape.items != NULL;
}

bool drop_needless_branch(Node *node) {
    Value *source = node->output_count == 1 ? reshaped_by(branch_of(node, true)) : NULL;
    if (!source || source != reshaped_by(branch_of(node, false)) || !node->outputs[0])
        return false;
    FOR_USES (use, node->outputs[0])
        if (!ignores_shape(use))
            return false;
    return !replace_outputs(node, VALUES(source));
}

static bool has_open_rank(const Node *node) {
    for (int i = 0; node->op == OP_If && !node->fault && i < node->output_count; i++) {
        const Type *a = in_type(branch_of(node, true)->exit, i);
        const Type *b = in_type(branch_of(node, false)->exit, i);
        if (a->dims && b->dims && a->rank != b->rank)
            return true;
    }
    return false;
}

typedef struct Probe {
    int steps_left;
    int reach; /* how many nodes after the If were inferred under an assumption */
} Probe;

/* Whether some later node certainly fails if this If takes that branch, whatever later Ifs do. */
static bool leads_to_fault(Node *node, bool condition, int distance, Probe *probe) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->type = *in_type(branch_of(node, condition)->exit, i);
    for (Node *next = node->next; next != node->graph->exit; next = next->next) {
        if (probe->steps_left-- <= 0)
            return false;
        probe->reach = (int)max_int(probe->reach, ++distance);
        infer_node(next);
        arena_reset(node_ir(node)->space.scratch);
        if (next->fault)
            return true;
        if (has_open_rank(next) && !(next->outputs[0] && next->outputs[0]->type.dims)) {
            if (!leads_to_fault(next, true, distance, probe))
                return false;
            infer_node(next);
            return leads_to_fault(next, false, distance, probe);
        }
    }
    return false;
}

static bool cannot_take(Node *node, bool condition) {
    Probe probe = {MAX_BRANCH_PROBE, 0};
    node_ir(node)->speculation++;
    bool fails = leads_to_fault(node, condition, 0, &probe);
    for (Node *next = node; probe.reach-- >= 0; next = next->next)
        infer_node(next);
    node_ir(node)->speculation--;
    return fails;
}

/* Every run that ends well takes the other branch. */
bool drop_failing_branch(Node *node) {
    if (!has_open_rank(node))
        return false;
    bool then_fails = cannot_take(node, true), else_fails = cannot_take(node, false);
    if (then_fails == else_fails)
        return false;
    node_inline(node, branch_of(node, else_fails));
    return true;
}

static bool has_fixed_operands(const Node *node, int first) {
    for (int i = first; i < node->input_count; i++)
        if (node_input(node, i) && !type_is_static(in_type(node, i), NULL))
            return false;
    return true;
}

/* Whether its dynamic axes come from the first input, and pass through as they are. */
static bool only_carries_sizes(const Node *node) {
    const Type *in = in_type(node, 0), *out = &node->outputs[0]->type;
    if (!in->dims || !out->dims || !has_fixed_operands(node, 1))
        return false;
    for (int i = 0; i < in->rank; i++)
        if (!dim_is_constant(in->dims[i]) &&
            (i >= out->rank || !dim_equal(in->dims[i], out->dims[i])))
            return false;
    return true;
}

/* The condition may be just what guards a node against a bad index, divisor or size. */
static bool cannot_fail(const Node *node) {
    /* clang-format off */
    static const bool is_layer[OP_COUNT] = {
        [OP_AveragePool] = 1, [OP_BatchNormalization] = 1, [OP_Concat] = 1, [OP_Conv] = 1,
        [OP_ConvTranspose] = 1, [OP_Flatten] = 1, [OP_Gemm] = 1, [OP_GlobalAveragePool] = 1,
        [OP_Identity] = 1, [OP_InstanceNormalization] = 1, [OP_LayerNormalization] = 1,
        [OP_LogSoftmax] = 1, [OP_MatMul] = 1, [OP_MaxPool] = 1, [OP_ReduceMax] = 1,
        [OP_ReduceMean] = 1, [OP_ReduceMin] = 1, [OP_ReduceSum] = 1, [OP_Softmax] = 1,
        [OP_Transpose] = 1};
    /* clang-format on */
    const Value *output = node_output(node, 0);
    if (!output || node_has_flag(node, RULE_RANDOM))
        return false;
    if (node->op == OP_Constant || output->known)
        return true;
    if ((node->op == OP_Div || node->op == OP_Mod) && !dtype_is_float(output->type.dtype))
        return false;
    if (node_has_flag(node, RULE_ELEMENTWISE)) {
        for (int i = 0; i < node->input_count; i++)
            if (node_input(node, i) && !broadcasts_into(in_type(node, i), &output->type))
                return false;
        return true;
    }
    if (has_fixed_operands(node, 0) && type_is_static(&output->type, NULL) &&
        (node_has_flag(node, RULE_RESHAPES) || node->op == OP_Slice || node->op == OP_Pad ||
         node->op == OP_Split))
        return true;
    return is_layer[node->op] && only_carries_sizes(node) &&
           (node->op != OP_Concat || has_fixed_operands(node, 0));
}

static bool can_always_run(const Graph *branch) {
    if (!can_copy_graph(branch, 1))
        return false;
    FOR_NODES (node, branch)
        if (!cannot_fail(node))
            return false;
    return true;
}

bool select_between_branches(Node *node) {
    const Graph *yes = branch_of(node, true), *no = branch_of(node, false);
    Builder b = builder_at(node);
    if (!schema_at(OP_Where, b.opset) || type_count(in_type(node, 0)) != 1 ||
        effect_on(b.ir->target, node) <= ON_CPU || !can_always_run(yes) || !can_always_run(no))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        const Type *a = in_type(yes->exit, i), *other = in_type(no->exit, i);
        if (a->kind != TYPE_TENSOR || !dtype_is_arithmetic(a->dtype) || a->dtype != other->dtype ||
            !type_same_shape(a, other))
            return false;
    }
    Value *condition = node_input(node, 0);
    if (in_rank(node, 0))
        condition = build_reshape(&b, condition, (Ints){0});
    Value **results = copy_graph(&b, yes, NULL), **others = copy_graph(&b, no, NULL);
    for (int i = 0; i < node->output_count; i++)
        results[i] = select_where(&b, condition, results[i], others[i]);
    return !replace_outputs(node, (Values){results, node->output_count});
}
