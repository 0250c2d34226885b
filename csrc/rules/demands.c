#include "rules/demands.h"

#include "targets/condition.h"
#include "targets/words.h"

typedef struct Demand {
    Breach breach;
    const char *operators;
    const char *broken_when; /* in the language of docs/targets/custom.md, or NULL to ask `test` */
    const char *message;
    bool (*test)(const Node *node);
} Demand;

static bool lacks_its_number(const Node *node) {
    Attr attr = node->attrs[0];
    return (attr->type == ATTR_INT && !attr->has_i) || (attr->type == ATTR_FLOAT && !attr->has_f);
}

static bool has_misshapen_fill(const Node *node) {
    Attr value = node_attr(node, "value");
    return value && (value->t->n_dims != 1 || value->t->dims[0] != 1);
}

/* clang-format off */
#define DEMAND(breach, operators, when, message) {breach, operators, when, message, NULL},
#define TESTED(breach, operators, test, message) {breach, operators, NULL, message, test},
/* clang-format on */
static const Demand demands[] = {
#include "rules/demands.def"
};

typedef struct Search {
    Checker *checker;
    Breach breach;
    onnxfix_severity severity;
    VEC(size_t) rows[OP_COUNT];
    const Condition *conditions[COUNT_OF(demands)]; /* parsed when first needed */
} Search;

static bool is_broken(Search *search, size_t row, Node *node) {
    const Demand *demand = &demands[row];
    Ir *ir = node_ir(node);
    if (demand->test)
        return demand->test(node);
    if (!search->conditions[row])
        search->conditions[row] =
            parse_condition(ir->arena, demand->broken_when, demand->operators);
    return condition_holds(search->conditions[row], &(Subject){.ir = ir, .node = node});
}

static bool is_in_subgraph(const Node *node) {
    for (const Graph *graph = node->graph; graph->owner; graph = graph->owner->graph)
        if (graph->proto)
            return true;
    return false;
}

static void check_node(Node *node, void *user) {
    Search *search = user;
    for (size_t i = 0; !node->fault && node->schema && i < search->rows[node->op].count; i++) {
        size_t row = search->rows[node->op].items[i];
        if (!is_broken(search, row, node))
            continue;
        bool is_harmless = search->breach == BAD_OPERAND && is_in_subgraph(node);
        report(search->checker, node, demands[row].message)->severity =
            is_harmless ? ONNXFIX_NOTE : search->severity;
        break;
    }
    arena_reset(node_ir(node)->space.scratch);
}

void report_breaches(Checker *checker, Graph *graph, Breach breach, onnxfix_severity severity) {
    if (graph->owner)
        return;
    Arena *arena = graph->ir->arena;
    Search *search = NEW(arena, Search);
    search->checker = checker;
    search->breach = breach;
    search->severity = severity;
    for (size_t row = 0; row < COUNT_OF(demands); row++) {
        if (demands[row].breach != breach)
            continue;
        FOR_WORDS (name, arena, demands[row].operators) {
            Op op = op_named("", name);
            VEC_PUSH(arena, search->rows[op], row);
        }
    }
    visit_all_nodes(graph, check_node, search);
}
