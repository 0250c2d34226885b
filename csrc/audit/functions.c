/* Functions: their names, and who calls whom. */
#include "audit/auditor.h"
#include "base/checked.h"

/* The bounds that onnx.checker sets. */
enum { MOST_FUNCTIONS = 10000, LONGEST_CALL_CHAIN = 100 };

struct Callee {
    Pb__Function *function;
    VEC(Callee *) calls;
    size_t cursor;
    int64_t chain; /* the longest chain of calls that starts with it */
    enum { UNSEEN, OPEN, DONE } state;
    bool is_called, is_recursive;
};

static const char *identity(Auditor *auditor, const char *domain, const char *name,
                            const char *overload) {
    return arena_format(auditor->space.scratch, "%zu %zu %s%s%s", strlen(or_empty(domain)),
                        strlen(or_empty(name)), or_empty(domain), or_empty(name),
                        or_empty(overload));
}

static Callee *callee_of(Auditor *auditor, const Pb__Node *node) {
    return map_get(&auditor->callees,
                   identity(auditor, node->domain, node->op_type, node->overload));
}

bool is_call(Auditor *auditor, const Pb__Node *node) {
    return callee_of(auditor, node) != NULL;
}

static void collect_calls(Auditor *auditor, Callee *caller, Pb__Node *const *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Callee *callee = callee_of(auditor, nodes[i]);
        if (callee)
            VEC_PUSH(auditor->space.scratch, caller->calls, callee);
        for (size_t j = 0; j < nodes[i]->n_attribute; j++) {
            Attr attr = nodes[i]->attribute[j];
            for (size_t k = attr->g ? 0 : 1; k <= attr->n_graphs; k++) {
                const Pb__Graph *graph = k ? attr->graphs[k - 1] : attr->g;
                collect_calls(auditor, caller, graph->node, graph->n_node);
            }
        }
    }
}

/* Depth first on an explicit stack, since the file sets the depth. */
static void follow_calls(Auditor *auditor, Callee *root, bool is_called) {
    VEC(Callee *) stack = {0};
    VEC_PUSH(auditor->space.scratch, stack, root);
    while (stack.count) {
        Callee *top = stack.items[stack.count - 1];
        top->state = OPEN;
        top->is_called = is_called;
        if (top->cursor == top->calls.count) {
            top->state = DONE;
            top->chain++;
            stack.count--;
            continue;
        }
        Callee *next = top->calls.items[top->cursor];
        if (next->state == UNSEEN) {
            VEC_PUSH(auditor->space.scratch, stack, next);
            continue;
        }
        next->is_recursive |= next->state == OPEN;
        top->chain = max_int(top->chain, next->chain);
        top->cursor++;
    }
}

/* Returns whether it is to be removed. */
static bool index_function(Auditor *auditor, Pb__Function *function) {
    Arena *scratch = auditor->space.scratch;
    Callee *callee = NEW(scratch, Callee);
    callee->function = function;
    void **slot = map_slot(scratch, &auditor->callees,
                           identity(auditor, function->domain, function->name, function->overload));
    const Callee *earlier = *slot;
    if (earlier) {
        bool is_twin = same_message(auditor, &function->base, &earlier->function->base);
        flaw(auditor, FIXABLE_IF(is_twin, AN_ERROR(INVALID_FUNCTION)), NULL,
             "the function '%s' is defined twice", or_empty(function->name));
        return is_twin && mends(auditor, INVALID_FUNCTION, "remove-repeated-entry");
    }
    *slot = callee;
    VEC_PUSH(scratch, auditor->callee_order, callee);
    for (size_t i = 0; i < function->n_opset_import; i++) {
        Pb__OperatorSet *import = function->opset_import[i];
        const char *domain = is_standard_domain(import->domain) ? "" : import->domain;
        if (!map_get(&auditor->function_imports, domain))
            replace_namesake(auditor, &auditor->function_imports, domain, import);
    }
    return false;
}

void index_functions(Auditor *auditor) {
    Pb__Model *model = auditor->model;
    for (size_t i = 0; i < model->n_functions; i++)
        if (index_function(auditor, model->functions[i]))
            model->functions[i] = NULL;
    DROP_NULLS(model->functions, model->n_functions);
}

static void audit_function(Auditor *auditor, const Callee *callee) {
    Pb__Function *function = callee->function;
    auditor->is_dormant = !callee->is_called;
    if (is_blank(function->name))
        flaw(auditor, AN_ERROR(INVALID_FUNCTION), NULL, "a function has no name");
    if (callee->is_recursive)
        flaw(auditor, AN_ERROR(INVALID_FUNCTION), NULL,
             "the function '%s' calls itself, directly or through others",
             or_empty(function->name));
    if (!function->domain) {
        flaw(auditor, FIXABLE(A_WARNING(INVALID_FUNCTION)), NULL,
             "the function '%s' states no domain", or_empty(function->name));
        if (mends(auditor, INVALID_FUNCTION, "respell-domain"))
            function->domain = "";
    }
    Imports imports;
    auditor->function = function;
    open_imports(auditor, &imports, &function->n_opset_import, &function->opset_import);
    audit_formals(auditor);
    audit_function_body(auditor);
    close_imports(auditor);
    auditor->imports = &auditor->model_imports;
    auditor->function = NULL;
    auditor->is_dormant = false;
}

void audit_functions(Auditor *auditor) {
    Callee *const *callees = auditor->callee_order.items;
    size_t count = auditor->callee_order.count;
    if (!count)
        return;
    Callee main_graph = {0};
    collect_calls(auditor, &main_graph, auditor->model->graph->node, auditor->model->graph->n_node);
    for (size_t i = 0; i < count; i++)
        collect_calls(auditor, callees[i], callees[i]->function->node,
                      callees[i]->function->n_node);
    follow_calls(auditor, &main_graph, true);
    const Callee *deepest = callees[0];
    for (size_t i = 0; i < count; i++) {
        if (callees[i]->state == UNSEEN)
            follow_calls(auditor, callees[i], false);
        if (callees[i]->chain > deepest->chain)
            deepest = callees[i];
    }
    if (count > MOST_FUNCTIONS)
        flaw(auditor, A_WARNING(INVALID_FUNCTION), NULL,
             "the model has %zu functions, and ONNX allows %d", count, MOST_FUNCTIONS);
    if (deepest->chain > LONGEST_CALL_CHAIN)
        flaw(auditor, A_WARNING(INVALID_FUNCTION), NULL,
             "the calls from the function '%s' nest deeper than the %d levels that ONNX allows",
             or_empty(deepest->function->name), LONGEST_CALL_CHAIN);
    for (size_t i = 0; i < count; i++)
        audit_function(auditor, callees[i]);
}
