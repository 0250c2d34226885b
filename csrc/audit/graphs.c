/* Graphs and function bodies: each name is defined once, and each that is read is defined. The
 * order of a graph's nodes and its cycles are left to the import, which sorts them. */
#include "audit/auditor.h"

typedef struct Definition {
    size_t step;
    const ProtobufCMessage *input, *initializer;
} Definition;

static const Definition *find(const Scope *scope, const char *name, const Scope **home) {
    for (; scope; scope = scope->outer) {
        const Definition *definition = map_get(&scope->definitions, name);
        *home = scope;
        if (definition)
            return definition;
    }
    return NULL;
}

/* Returns the earlier definition, if there is one. Otherwise it makes one. */
static Definition *define(Auditor *auditor, Scope *scope, const char *name, Definition definition) {
    void **slot = map_slot(auditor->space.scratch, &scope->definitions, name);
    if (*slot)
        return *slot;
    *slot = COPY_ARRAY(auditor->space.scratch, Definition, &definition, 1);
    return NULL;
}

static void define_outputs(Auditor *auditor, Scope *scope, const Pb__Node *node) {
    for (size_t i = 0; i < node->n_output; i++) {
        const char *name = node->output[i];
        if (is_blank(name))
            continue;
        const Scope *home;
        const Definition *outer = find(scope->outer, name, &home);
        if (define(auditor, scope, name, (Definition){.step = scope->step}))
            flaw(auditor, AN_ERROR(INVALID_GRAPH), node, "the value '%s' is defined twice", name);
        else if (outer && outer->step < home->step) /* the import renames it */
            flaw(auditor, FIXABLE_IF(!auditor->function, AN_ERROR(INVALID_GRAPH)), node,
                 "its output '%s' has the name of a value of an outer graph", name);
    }
}

static void audit_reads(Auditor *auditor, const Scope *scope, const Pb__Node *node) {
    for (size_t i = 0; i < node->n_input; i++) {
        const char *name = node->input[i];
        if (is_blank(name))
            continue;
        const Scope *home;
        const Definition *definition = find(scope, name, &home);
        if (!definition)
            flaw(auditor, AN_ERROR(INVALID_GRAPH), node, "it reads '%s', which nothing defines",
                 name);
        else if (auditor->function && definition->step >= home->step)
            flaw(auditor, AN_ERROR(INVALID_FUNCTION), node,
                 "it reads '%s' before the node that makes it", name);
    }
}

static void audit_nodes(Auditor *auditor, Scope *scope, Pb__Node **nodes, size_t count) {
    for (scope->step = 1; scope->step <= count; scope->step++)
        define_outputs(auditor, scope, nodes[scope->step - 1]);
    for (scope->step = 1; scope->step <= count; scope->step++) {
        audit_reads(auditor, scope, nodes[scope->step - 1]);
        audit_node(auditor, nodes[scope->step - 1], scope);
    }
}

/* A graph while it is audited. */
typedef struct Visit {
    Auditor *auditor;
    Pb__Graph *graph;
    Scope scope;
    const Pb__Node *owner;
    const char *title; /* "the graph", or "its subgraph 'body'" */
} Visit;

/* Returns whether the entry is to be removed. */
static bool drops_repeat(Visit *visit, const char *kind, const char *name, bool is_twin) {
    flaw(visit->auditor, FIXABLE_IF(is_twin, AN_ERROR(INVALID_GRAPH)), visit->owner,
         "the %s '%s' of %s is defined twice", kind, name, visit->title);
    return is_twin && mends(visit->auditor, INVALID_GRAPH, "remove-repeated-entry");
}

static void audit_inputs(Visit *visit) {
    Pb__Graph *graph = visit->graph;
    for (size_t i = 0; i < graph->n_input; i++) {
        const Pb__ValueInfo *input = graph->input[i];
        if (is_blank(input->name)) {
            flaw(visit->auditor, AN_ERROR(INVALID_GRAPH), visit->owner,
                 "input %zu of %s has no name", i, visit->title);
            continue;
        }
        const Definition *earlier =
            define(visit->auditor, &visit->scope, input->name, (Definition){.input = &input->base});
        /* A subgraph's inputs are bound by position. */
        if (earlier && drops_repeat(visit, "input", input->name,
                                    !visit->owner &&
                                        same_message(visit->auditor, earlier->input, &input->base)))
            graph->input[i] = NULL;
    }
    DROP_NULLS(graph->input, graph->n_input);
}

/* Returns whether it is to be removed. */
static bool define_initializer(Visit *visit, const ProtobufCMessage *tensor, const char *name) {
    Auditor *auditor = visit->auditor;
    if (is_blank(name)) {
        flaw(auditor, AN_ERROR(INVALID_GRAPH), visit->owner, "an initializer of %s has no name",
             visit->title);
        return false;
    }
    Definition *earlier = define(auditor, &visit->scope, name, (Definition){.initializer = tensor});
    const ProtobufCMessage *namesake = earlier ? earlier->initializer : NULL;
    if (earlier)
        earlier->initializer = tensor;
    if (namesake)
        return drops_repeat(visit, "initializer", name,
                            namesake->descriptor == tensor->descriptor &&
                                same_message(auditor, namesake, tensor));
    /* The export lists those of the main graph. */
    int64_t version = auditor->model->ir_version;
    if (!earlier && version > 0 && version < 4 && tensor->descriptor == &pb__tensor__descriptor) {
        bool is_fixable = !visit->owner && ((const Pb__Tensor *)tensor)->data_type > 0;
        flaw(auditor, FIXABLE_IF(is_fixable, A_WARNING(INVALID_MODEL)), visit->owner,
             "the initializer '%s' is no input of %s, as it must be before IR version 4", name,
             visit->title);
    }
    return false;
}

static void audit_initializers(Visit *visit) {
    Pb__Graph *graph = visit->graph;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        Pb__Tensor *tensor = graph->initializer[i];
        Holder holder = {NULL, "the initializer", or_empty(tensor->name)};
        audit_tensor(visit->auditor, tensor, holder, true);
        if (define_initializer(visit, &tensor->base, tensor->name))
            graph->initializer[i] = NULL;
    }
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        const Pb__SparseTensor *sparse = graph->sparse_initializer[i];
        const char *name = sparse->values ? or_empty(sparse->values->name) : "";
        audit_sparse_tensor(visit->auditor, sparse, (Holder){NULL, "the sparse initializer", name});
        if (define_initializer(visit, &sparse->base, name))
            graph->sparse_initializer[i] = NULL;
    }
    DROP_NULLS(graph->initializer, graph->n_initializer);
    DROP_NULLS(graph->sparse_initializer, graph->n_sparse_initializer);
}

/* The graph's list has room for the node. */
static void return_through_identity(Visit *visit, Pb__ValueInfo *output, size_t *suffix) {
    Arena *arena = visit->auditor->space.arena;
    const Scope *home;
    char *names[] = {output->name, NULL};
    do
        names[1] = arena_format(arena, "%s.%zu", output->name, ++*suffix);
    while (find(&visit->scope, names[1], &home));
    Pb__Node identity = PB__NODE__INIT;
    identity.op_type = "Identity";
    identity.n_input = identity.n_output = 1;
    identity.input = COPY_ARRAY(arena, char *, names, 2);
    identity.output = identity.input + 1;
    visit->graph->node[visit->graph->n_node++] = COPY_ARRAY(arena, Pb__Node, &identity, 1);
    output->name = names[1];
}

static void audit_outputs(Visit *visit) {
    Auditor *auditor = visit->auditor;
    Pb__Graph *graph = visit->graph;
    size_t suffix = 0;
    for (size_t i = 0; i < graph->n_output; i++) {
        const char *name = or_empty(graph->output[i]->name);
        const Scope *home;
        if (!find(&visit->scope, name, &home)) {
            flaw(auditor, AN_ERROR(INVALID_GRAPH), visit->owner,
                 "nothing defines the output '%s' of %s", name, visit->title);
        } else if (home != &visit->scope) {
            bool is_fixable = !auditor->function && map_get(&auditor->imports->by_domain, "");
            flaw(auditor, FIXABLE_IF(is_fixable, AN_ERROR(INVALID_GRAPH)), visit->owner,
                 "%s returns '%s', a value of an outer graph, without a node of its own",
                 visit->title, name);
            if (!is_fixable || !mends(auditor, INVALID_GRAPH, "add-identity"))
                continue;
            if (!suffix) {
                Pb__Node **nodes = graph->node;
                graph->node =
                    NEW_ARRAY(auditor->space.arena, Pb__Node *, graph->n_node + graph->n_output);
                for (size_t j = 0; j < graph->n_node; j++)
                    graph->node[j] = nodes[j];
            }
            return_through_identity(visit, graph->output[i], &suffix);
        }
    }
}

void audit_graph(Auditor *auditor, Pb__Graph *graph, const Scope *outer, const Pb__Node *owner,
                 const char *role) {
    Visit visit = {auditor, graph, {.outer = outer}, owner, "the graph"};
    if (owner)
        visit.title = arena_format(auditor->space.scratch, "its subgraph '%.200s'", role);
    /* A model with nothing in it is a placeholder, which no runtime will see. */
    bool is_empty = !owner && !graph->n_node && !graph->n_input && !graph->n_output;
    if (is_blank(graph->name) && !is_empty) {
        flaw(auditor, FIXABLE(A_WARNING(INVALID_MODEL)), owner, "%s has no name", visit.title);
        if (mends(auditor, INVALID_MODEL, "name-graph"))
            graph->name = is_blank(role) ? "main_graph" : (char *)role;
    }
    audit_declarations(auditor, graph->input, graph->n_input);
    audit_declarations(auditor, graph->output, graph->n_output);
    audit_declarations(auditor, graph->value_info, graph->n_value_info);
    audit_inputs(&visit);
    audit_initializers(&visit);
    audit_nodes(auditor, &visit.scope, graph->node, graph->n_node);
    audit_outputs(&visit);
}

void audit_function_body(Auditor *auditor) {
    const Pb__Function *function = auditor->function;
    Scope scope = {0};
    audit_declarations(auditor, function->value_info, function->n_value_info);
    for (size_t i = 0; i < function->n_input; i++)
        if (is_blank(function->input[i]))
            flaw(auditor, AN_ERROR(INVALID_GRAPH), NULL, "input %zu has no name", i);
        else if (define(auditor, &scope, function->input[i], (Definition){0}))
            flaw(auditor, AN_ERROR(INVALID_GRAPH), NULL, "the input '%s' is defined twice",
                 function->input[i]);
    audit_nodes(auditor, &scope, function->node, function->n_node);
    Map outputs = {0};
    for (size_t i = 0; i < function->n_output; i++) {
        char *name = function->output[i];
        if (!map_get(&scope.definitions, name))
            flaw(auditor, AN_ERROR(INVALID_GRAPH), NULL, "nothing defines the output '%s'", name);
        else if (replace_namesake(auditor, &outputs, name, name))
            flaw(auditor, AN_ERROR(INVALID_FUNCTION), NULL, "the output '%s' is listed twice",
                 name);
    }
}
