/* The order of work for each node: signature, element types, the rule, then element values. */
#include <stdarg.h>
#include <stdio.h>

#include "ir/export.h"
#include "ops/ops.h"

void install_rules(Ir *ir) {
    static const OpRule *const families[] = {
#define FAMILY(name) name##_rules,
#include "ops/families.def"
    };
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const OpRule *rule = families[i]; rule->op != OP_Unknown; rule++)
            ir->rules[rule->op] = rule;
}

void node_fault(Node *node, Fault fault, const char *format, ...) {
    if (node->fault)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    node->fault = fault;
    node->fault_message = arena_string(node_ir(node)->arena, message);
}

void shape_conflict(Node *node, const char *problem) {
    enum { SHOWN = 6 };
    Text text = {.arena = node_ir(node)->space.scratch};
    for (int i = 0; i < node->input_count && i < SHOWN; i++)
        if (node_input(node, i))
            TEXT_FORMAT(&text, "%s'%s' is %s", text.length ? ", " : ": ",
                        value_label(node_input(node, i)), type_text(text.arena, in_type(node, i)));
    node_fault(node, FAULT_SHAPE, "%s%s", problem, text_string(&text));
}

void complete_type(Ir *ir, Type *type) {
    Dim *dims = NULL;
    for (int i = 0; type->dims && i < type->rank; i++) {
        if (type->dims[i])
            continue;
        if (!dims)
            type->dims = dims = COPY_ARRAY(ir->arena, Dim, type->dims, type->rank);
        dims[i] = dim_fresh(ir->dims, NULL);
    }
}

static Dim resolve_declared(void *user, const char *name, int axis) {
    (void)axis;
    Dim symbol = name ? dim_find_symbol(user, name) : NULL;
    return symbol ? symbol : dim_fresh(user, is_generated_dim_name(name) ? NULL : name);
}

Type declared_type(const Value *value, bool with_sizes) {
    Ir *ir = value->graph->ir;
    const Pb__Type *proto = value->declared ? value->declared->type : NULL;
    Type type = type_from_proto(ir->dims, proto, resolve_declared, ir->dims);
    for (int i = 0; type.dims && i < type.rank; i++)
        if (dim_is_constant(type.dims[i]) && (!with_sizes || ir->sizes_are_stale))
            ((Dim *)type.dims)[i] = NULL;
    return type;
}

static Dim resolve_input(void *user, const char *name, int axis) {
    const Value *input = user;
    Ir *ir = input->graph->ir;
    return name ? dim_symbol(ir->dims, name)
                : dim_unnamed(ir->dims, arena_format(ir->arena, "%s_dim%d", input->hint, axis));
}

void infer_inputs(Ir *ir) {
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        Value *input = ir->graph->inputs.items[i];
        input->type = type_from_proto(ir->dims, input->declared->type, resolve_input, input);
    }
}

void infer_initializers(Graph *graph) {
    DimPool *pool = graph->ir->dims;
    for (size_t i = 0; i < graph->initializers.count; i++) {
        Value *value = graph->initializers.items[i];
        const Tensor *tensor = value->initializer;
        if (value->is_input && !value->constant)
            continue;
        value->type = tensor ? type_of_tensor(pool, tensor) : type_of_sparse(pool, value->sparse);
    }
}

/* An output has the type of the input that shares its variable, or the only type allowed. */
static Type type_by_schema(const Node *node, int index) {
    const Formal *output = schema_output(node->schema, index);
    if (!output || (output->flags & FORMAL_HETEROGENEOUS) || !output->dtypes)
        return (Type){0};
    Type type = {.kind = TYPE_TENSOR};
    for (int i = 0; i < node->input_count && !type.dtype; i++) {
        const Formal *input = schema_input(node->schema, i);
        if (input && input->variable == output->variable)
            type.dtype = in_type(node, i)->dtype;
    }
    for (int dtype = 1; !type.dtype && dtype < DT_COUNT; dtype++)
        if (output->dtypes == 1U << dtype)
            type.dtype = dtype;
    bool may_be_other = output->flags & (FORMAL_TAKES_SEQUENCE | FORMAL_TAKES_OPTIONAL);
    return type.dtype || !may_be_other ? type : (Type){0};
}

/* A number in the file where we prove otherwise shows that the inputs were edited since. */
static void notice_stale_sizes(Ir *ir, const Value *value) {
    const Pb__Type *declared = value->declared ? value->declared->type : NULL;
    const Pb__Shape *shape =
        declared && declared->tensor_type ? declared->tensor_type->shape : NULL;
    if (!shape || ir->speculation || !type_has_rank(&value->type, (int)shape->n_dim))
        return;
    for (int i = 0; value->type.dims && i < value->type.rank; i++) {
        Dim dim = value->type.dims[i];
        const Pb__Dimension *old = shape->dim[i];
        /* What is symbolic only because an input might be empty proves nothing. */
        if (old->has_dim_value && old->dim_value >= 0 && dim_is_resolved(dim) &&
            !dim_is(dim, old->dim_value) && (dim_is_constant(dim) || !dim_at_most(dim, 1 << 30)))
            ir->sizes_are_stale = true;
    }
}

/* The file fills the gaps that operators without a rule leave, and no others. */
static void consult_declaration(const Node *node, Value *value, bool has_rule) {
    bool inputs_ranked = true, inputs_static = true;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i)) {
            inputs_ranked &= in_rank(node, i) >= 0;
            inputs_static &= type_is_static(in_type(node, i), NULL);
        }
    bool annotating = node_ir(node)->dims->smallest_input > 0;
    Type declared = declared_type(value, annotating || inputs_static);
    if (value->type.kind && value->type.kind != declared.kind)
        return;
    if (has_rule && (inputs_ranked || node->subgraph_count || value_is_output(value)))
        declared.dims = NULL;
    if (value->type.dtype)
        declared.dtype = value->type.dtype;
    if (!value->type.element)
        value->type = declared;
}

static bool share_a_dtype(const Formal *a, const Formal *b) {
    return a && b && a->variable == b->variable &&
           !((a->flags | b->flags) & (FORMAL_HETEROGENEOUS | FORMAL_TAKES_SEQUENCE));
}

/* Only what the file states counts, since the nodes after this one have not been inferred. */
static int stated_dtype(const Value *value) {
    const Pb__Type *declared = value->declared ? value->declared->type : NULL;
    if (value->constant)
        return value->constant->dtype;
    int dtype = declared && declared->tensor_type ? declared->tensor_type->elem_type : 0;
    return dtype > 0 && dtype < DT_COUNT ? dtype : 0;
}

/* The element type that the signatures of a value's readers force on it, or 0. */
static int dtype_by_readers(const Value *value, int *visits_left) {
    int dtype = stated_dtype(value);
    FOR_USES (use, value) {
        const Node *reader = use->node;
        if (dtype || (*visits_left)-- <= 0)
            break;
        if (!reader->schema)
            continue;
        const Formal *formal = schema_input(reader->schema, (int)(use - reader->inputs));
        for (int i = 0; !dtype && i < reader->input_count; i++)
            if (node_input(reader, i) && share_a_dtype(formal, schema_input(reader->schema, i)))
                dtype = stated_dtype(node_input(reader, i));
        for (int i = 0; !dtype && i < reader->output_count; i++)
            if (reader->outputs[i] && share_a_dtype(formal, schema_output(reader->schema, i)))
                dtype = dtype_by_readers(reader->outputs[i], visits_left);
    }
    return dtype;
}

/* The nodes after a plugin can be judged and cured only if their element type is known. */
void type_plugin_output(Value *value) {
    int visits_left = MAX_FIXED_SEARCH;
    value->type.dtype = dtype_by_readers(value, &visits_left);
    if (value->type.dtype)
        value->type.kind = TYPE_TENSOR;
}

static void settle_output(Node *node, Value *value, bool has_rule) {
    Ir *ir = node_ir(node);
    if (node->fault)
        value->type = (Type){.kind = value->type.dtype ? TYPE_TENSOR : TYPE_UNKNOWN,
                             .dtype = value->type.dtype};
    else if (value->declared && !value->type.dims)
        consult_declaration(node, value, has_rule);
    else if (value->declared && !value->type.dtype)
        value->type.dtype = declared_type(value, false).dtype;
    if (ir->target && node->op == OP_Unknown && !value->type.kind)
        type_plugin_output(value);
    notice_stale_sizes(ir, value);
    complete_type(ir, &value->type);
    for (int i = 0; !ir->speculation && value->type.dims && i < value->type.rank; i++)
        dim_assume_at_least(value->type.dims[i], 0);
}

static void check_sizes(Node *node, const Value *value) {
    for (int i = 0; value && value->type.dims && i < value->type.rank; i++)
        if (dim_is_constant(value->type.dims[i]) && !dim_at_least(value->type.dims[i], 0))
            shape_conflict(node, "the output would have a negative size");
}

static void infer_foreign_subgraphs(Node *node) {
    Ir *ir = node_ir(node);
    ir->speculation++;
    for (int i = 0; i < node->subgraph_count; i++) {
        Graph *graph = node->subgraphs[i].graph;
        for (size_t j = 0; j < graph->inputs.count; j++) {
            graph->inputs.items[j]->type = declared_type(graph->inputs.items[j], false);
            graph->inputs.items[j]->known = NULL;
            complete_type(ir, &graph->inputs.items[j]->type);
        }
        infer_graph(graph);
    }
    ir->speculation--;
}

/* Names with two underscores, and contrib operators, let any attribute pass. Rewrites would copy
 * one that holds a graph without what that graph reads. */
static void check_for_stray_subgraph(Node *node) {
    bool runs_graphs = node->op == OP_If || node->op == OP_Loop || node->op == OP_Scan ||
                       node->op == OP_SequenceMap || node->op == OP_Call;
    if (node->subgraph_count && !runs_graphs)
        node_fault(node, FAULT_SIGNATURE, "it cannot hold a subgraph");
}

void infer_node(Node *node) {
    const OpRule *rule = node_ir(node)->rules[node->op];
    node->fault = FAULT_NONE;
    if (node->schema)
        check_signature(node);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]) {
            node->outputs[i]->type = node->schema ? type_by_schema(node, i) : (Type){0};
            node->outputs[i]->known = NULL;
        }
    bool has_rule = rule != NULL;
    if (has_rule && !node->schema && node->op != OP_Call)
        apply_contrib_signature(node);
    if (has_rule)
        check_for_stray_subgraph(node);
    /* Whatever walks the model relies on every node having been inferred. */
    if (!has_rule || node->fault || node->op == OP_Call)
        infer_foreign_subgraphs(node);
    if (has_rule && !node->fault)
        rule->infer(node);
    /* Elements are followed only into a shape that the rule gave. A declared one may not fit. */
    bool is_shaped = has_rule;
    for (int i = 0; i < node->output_count; i++) {
        check_sizes(node, node->outputs[i]);
        is_shaped &= node->outputs[i] && node->outputs[i]->type.dims;
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            settle_output(node, node->outputs[i], has_rule);
    if (is_shaped && !node->fault)
        track_elements(node);
}

void infer_graph(Graph *graph) {
    infer_initializers(graph);
    FOR_NODES (node, graph) {
        infer_node(node);
        ir_tick(graph->ir, "inferring shapes");
        arena_reset(graph->ir->space.scratch);
    }
}

static bool joins_only_inputs(const Node *concat) {
    /* This is asked once for each of them, and false is the safe answer. */
    if (concat->input_count > MAX_TRACKED_ELEMENTS)
        return false;
    for (int i = 0; i < concat->input_count; i++)
        if (!node_input(concat, i) || !node_input(concat, i)->is_input)
            return false;
    return true;
}

/* An input that the model appends to is a cache, which starts out empty. onnxruntime acts on the
 * shapes that we write, so they must hold for that too. */
static void allow_empty_cache(const Value *input, const Value *view, int steps_left) {
    FOR_USES (use, view) {
        const Node *user = use->node;
        int64_t rank = input->type.dims ? input->type.rank : 0, axis = node_int(user, "axis", 0);
        if (user->op == OP_Concat && axis >= -rank && axis < rank) {
            if (axis || !joins_only_inputs(user))
                dim_allow_empty(input->type.dims[(axis + rank) % rank]);
        } else if (steps_left && use == user->inputs && node_output(user, 0) &&
                   (user->op == OP_Slice || user->op == OP_Cast || user->op == OP_Identity)) {
            allow_empty_cache(input, user->outputs[0], steps_left - 1);
        }
    }
}

void infer_model(Ir *ir, int smallest_input) {
    ir->dims = dim_pool(ir->arena, smallest_input);
    infer_inputs(ir);
    for (size_t i = 0; smallest_input && i < ir->graph->inputs.count; i++)
        allow_empty_cache(ir->graph->inputs.items[i], ir->graph->inputs.items[i], 3);
    infer_graph(ir->graph);
}
