/* Inferring again what an edit affects, and no further than types keep changing. */
#include "surgery/edit.h"

/* A size that depends on data is another one each time it is inferred, so they all count as one. */
uint64_t hash_shape(const Type *type) {
    uint64_t hash = hash_mix(1, type->dims ? (uint64_t)type->rank + 1 : 0);
    for (int i = 0; type->dims && i < type->rank; i++)
        hash = hash_mix(hash, dim_is_resolved(type->dims[i]) ? (uintptr_t)type->dims[i] : 1);
    return type->element ? hash_mix(hash, hash_shape(type->element)) : hash;
}

static uint64_t hash_elements(const Value *value) {
    const Tensor *tensor = value_elements(value);
    if (!tensor || tensor->count > MAX_TRACKED_ELEMENTS)
        return 0;
    return hash_bytes(1, tensor->data, (size_t)tensor->count * dtype_size(tensor->dtype));
}

static void add_operands(Basis *basis, const Node *node, bool with_elements) {
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (!input)
            continue;
        const Type *type = input->type.element ? input->type.element : &input->type;
        basis->dtypes = hash_mix(basis->dtypes, (uint64_t)type->dtype << 8 | input->type.kind);
        basis->ranks = hash_mix(basis->ranks, type->dims ? (uint64_t)type->rank + 2 : 1);
        basis->details = hash_mix(basis->details, hash_shape(&input->type));
        if (with_elements)
            basis->details = hash_mix(basis->details, hash_elements(input));
    }
}

/* What a plugin makes of its attributes and constants is for its user to say. */
Basis basis_of(const Node *node) {
    Basis basis = {1, 1, 1};
    bool has_rule = node->op != OP_Unknown;
    add_operands(&basis, node, has_rule);
    for (int i = 0; i < node->subgraph_count; i++)
        add_operands(&basis, node->subgraphs[i].graph->exit, false);
    for (int i = 0; has_rule && i < node->attr_count; i++)
        basis.details = hash_mix(basis.details, (uintptr_t)node->attrs[i]);
    return basis;
}

Pb__Type *without_sizes(Arena *arena, const Pb__Type *type, bool keeps_names) {
    Pb__Type *copy = COPY_ARRAY(arena, Pb__Type, type, 1);
    if (!type->tensor_type || !type->tensor_type->shape)
        return copy;
    copy->tensor_type = COPY_ARRAY(arena, Pb__TensorType, type->tensor_type, 1);
    Pb__Shape *shape = COPY_ARRAY(arena, Pb__Shape, type->tensor_type->shape, 1);
    copy->tensor_type->shape = shape;
    shape->dim = COPY_ARRAY(arena, Pb__Dimension *, shape->dim, shape->n_dim);
    for (size_t i = 0; i < shape->n_dim; i++) {
        Pb__Dimension *dim = shape->dim[i] = COPY_ARRAY(arena, Pb__Dimension, shape->dim[i], 1);
        dim->has_dim_value = false;
        dim->dim_param = keeps_names ? dim->dim_param : NULL;
    }
    return copy;
}

/* How much of a declared type is out of date. */
typedef enum Doubt { DOUBT_NONE, DOUBT_SIZES, DOUBT_RANK, DOUBT_ALL } Doubt;

static Doubt doubt_about(const Editor *editor, const Node *node) {
    Basis now = basis_of(node), then = node_record(editor, node)->basis;
    if (now.dtypes != then.dtypes)
        return DOUBT_ALL;
    if (now.details == then.details)
        return DOUBT_NONE;
    /* An operator that we know may take its rank from an attribute or a constant. */
    return now.ranks != then.ranks || node->op != OP_Unknown ? DOUBT_RANK : DOUBT_SIZES;
}

/* Returns whether it took anything back that still stood. */
static bool doubt_value(Editor *editor, Value *value, Doubt doubt) {
    const Pb__ValueInfo *stated = value ? value_record(editor, value)->stated : NULL;
    if (!doubt || !stated || !stated->type || value->declared != stated)
        return false;
    Pb__ValueInfo *info = COPY_ARRAY(&editor->arena, Pb__ValueInfo, stated, 1);
    bool keeps_dtype = doubt != DOUBT_ALL && info->type->tensor_type;
    info->type = keeps_dtype ? without_sizes(&editor->arena, info->type, false) : NULL;
    if (keeps_dtype && doubt == DOUBT_RANK && info->type->tensor_type->shape)
        info->type->tensor_type->shape = NULL;
    value->declared = info;
    return true;
}

static bool review_declarations(Editor *editor, const Node *node) {
    Doubt doubt = doubt_about(editor, node);
    bool changed = false;
    for (int i = 0; i < node->output_count; i++)
        changed |= doubt_value(editor, node->outputs[i], doubt);
    for (int i = 0; i < node->subgraph_count; i++) {
        const Graph *graph = node->subgraphs[i].graph;
        /* A Loop's counter and condition are as its body says, and so is all for a plugin's. */
        for (size_t j = node->op == OP_Loop ? 2 : 0; node->schema && j < graph->inputs.count; j++)
            changed |= doubt_value(editor, graph->inputs.items[j], doubt);
        FOR_NODES (inner, graph)
            changed |= review_declarations(editor, inner);
    }
    return changed;
}

static void restore_declaration(const Editor *editor, Value *value) {
    if (value)
        value->declared = value_record(editor, value)->stated;
}

/* Also makes each node a suspect. */
static void restore_declarations(Editor *editor, Node *node) {
    NodeRecord *record = node_record(editor, node);
    if (!record->is_suspect)
        VEC_PUSH(&editor->arena, editor->suspects, node);
    record->is_suspect = true;
    for (int i = 0; i < node->output_count; i++)
        restore_declaration(editor, node->outputs[i]);
    for (int i = 0; i < node->subgraph_count; i++) {
        const Graph *graph = node->subgraphs[i].graph;
        for (size_t j = 0; j < graph->inputs.count; j++)
            restore_declaration(editor, graph->inputs.items[j]);
        FOR_NODES (inner, graph)
            restore_declarations(editor, inner);
    }
}

static void remember_values(Ir *ir, Value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i])
            REMEMBER(ir, *values[i]);
}

void remember_inference(Node *node) {
    Ir *ir = node_ir(node);
    REMEMBER(ir, node->body);
    REMEMBER(ir, node->fault);
    REMEMBER(ir, node->fault_message);
    remember_values(ir, node->outputs, (size_t)node->output_count);
    for (int i = node->body ? -1 : 0; i < node->subgraph_count; i++) {
        const Graph *graph = i < 0 ? node->body : node->subgraphs[i].graph;
        remember_values(ir, graph->inputs.items, graph->inputs.count);
        remember_values(ir, graph->initializers.items, graph->initializers.count);
        FOR_NODES (inner, graph)
            remember_inference(inner);
    }
}

static bool precedes(const Editor *editor, size_t a, size_t b) {
    return node_record(editor, editor->queue.items[a])->order <
           node_record(editor, editor->queue.items[b])->order;
}

static void swap_queued(Editor *editor, size_t a, size_t b) {
    Node *node = editor->queue.items[a];
    editor->queue.items[a] = editor->queue.items[b];
    editor->queue.items[b] = node;
}

static void sift_up(Editor *editor, size_t at) {
    for (; at && precedes(editor, at, (at - 1) / 2); at = (at - 1) / 2)
        swap_queued(editor, at, (at - 1) / 2);
}

/* The queue is a binary heap by order. */
static Node *pop_earliest(Editor *editor) {
    size_t count = --editor->queue.count;
    swap_queued(editor, 0, count);
    for (size_t at = 0, child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(editor, child + 1, child);
        if (!precedes(editor, child, at))
            break;
        swap_queued(editor, at, child);
    }
    return editor->queue.items[count];
}

void touch_node(Editor *editor, Node *node) {
    node = enclosing_node(node, editor->ir->graph);
    if (!node || node_is_exit(node))
        return;
    VEC_PUSH(&editor->arena, editor->queue, node);
    sift_up(editor, editor->queue.count - 1);
}

void touch_users(Editor *editor, const Value *value) {
    FOR_USES (use, value)
        touch_node(editor, use->node);
}

static bool tells_the_same(const Value *a, const Value *b) {
    const Type *left = &a->type, *right = &b->type;
    if (left->kind != right->kind || left->dtype != right->dtype || left->element ||
        !left->dims != !right->dims || (left->dims && left->rank != right->rank))
        return false;
    for (int i = 0; left->dims && i < left->rank; i++)
        if (left->dims[i] != right->dims[i])
            return false;
    return a->constant == b->constant && hash_elements(a) == hash_elements(b);
}

static void infer_again(Editor *editor, Node *node, Value *before) {
    Ir *ir = editor->ir;
    bool sizes_are_stale = ir->sizes_are_stale;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            before[i] = *node->outputs[i];
    remember_inference(node);
    restore_declarations(editor, node);
    /* In a subgraph, only inference shows whose operands have changed. */
    if (!node->subgraph_count)
        review_declarations(editor, node);
    do {
        infer_node(node);
        ir->sizes_are_stale = sizes_are_stale;
    } while (node->subgraph_count && review_declarations(editor, node));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !tells_the_same(&before[i], node->outputs[i]))
            touch_users(editor, node->outputs[i]);
}

void infer_touched(Editor *editor) {
    REMEMBER(editor->ir, editor->ir->sizes_are_stale);
    REMEMBER(editor->ir, editor->ir->speculation);
    /* Nodes may have moved since they were queued. */
    for (size_t i = 1; i < editor->queue.count; i++)
        sift_up(editor, i);
    for (const Node *last = NULL; editor->queue.count;) {
        Node *node = pop_earliest(editor);
        if (node == last || !node->graph)
            continue;
        last = node;
        /* Inferring a subgraph empties the scratch arena. */
        while (editor->snapshots.count < (size_t)node->output_count)
            VEC_PUSH(&editor->arena, editor->snapshots, (Value){0});
        infer_again(editor, node, editor->snapshots.items);
        ir_tick(editor->ir, "inferring shapes");
        arena_reset(editor->ir->space.scratch);
    }
}
