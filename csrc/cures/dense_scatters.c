/* Scatters that compare every row with every target. Memory grows with the product of their
 * numbers, so these come after the forms that sort. */
#include "cures/scatters.h"
#include "ir/fuel.h"

enum { MOST_COMPARED = 1 << 26, EXACT_IN_FLOAT = 1 << 24 };

static Dim dim_along(const Value *x, int axis) {
    return x->type.dims && axis < x->type.rank ? x->type.dims[axis] : NULL;
}

/* [rows of the data, updates]: whether the update goes to the row. */
static Value *build_matches(Builder *b, const RowScatter *rows) {
    Value *own = build_unsqueeze(b, positions_below(b, build_size(b, rows->data, 0)), INTS(1));
    return BUILD(b, Equal, own, build_transpose(b, rows->targets, INTS(1, 0)));
}

/* Each row is read from itself or, further down, from its last update. */
static Value *overwrite(Builder *b, const RowScatter *rows) {
    int64_t height = fixed_size(rows->data, 0), count = fixed_size(rows->updates, 0);
    if (height < 0 || count < 1 || height > EXACT_IN_FLOAT - count)
        return NULL;
    Value *own = build_cast(b, positions_below(b, count_of(b, height)), DT_FLOAT);
    Value *below = build_cast(b, positions_below(b, count_of(b, count)), DT_FLOAT);
    Value *offers = BUILD(b, Mul, build_cast(b, build_matches(b, rows), DT_FLOAT),
                          plus_number(b, below, (double)height));
    Value *sources = BUILD(b, Max, build_reduce(b, OP_ReduceMax, offers, INTS(1), false), own);
    Value *all = build_concat(b, VALUES(rows->data, rows->updates), 0);
    return build_gather(b, all, build_cast(b, sources, DT_INT32), 0);
}

static Value *combine(Builder *b, const RowScatter *rows, const Combination *combination) {
    Op op = combination->of_two;
    if (!dim_at_most(dim_mul(dim_mul(dim_along(rows->data, 0), dim_along(rows->updates, 0)),
                             dim_along(rows->data, 1)),
                     MOST_COMPARED) &&
        type_is_static(&rows->data->type, NULL) && type_is_static(&rows->updates->type, NULL))
        return NULL;
    Value *own = build_unsqueeze(b, rows->data, INTS(1));
    Value *idle = op == OP_Add || op == OP_Mul ? build_number_like(b, own, op == OP_Mul) : own;
    Value *matches = build_unsqueeze(b, build_matches(b, rows), INTS(2));
    Value *offers = select_where(b, matches, build_unsqueeze(b, rows->updates, INTS(0)), idle);
    /* With the row itself among them, there is something to reduce even without updates. */
    offers = build_concat(b, VALUES(own, offers), 1);
    return build_reduce(b, combination->of_many, offers, INTS(1), false);
}

/* Variant 1 takes less memory, but an infinite update makes its whole column NaN. */
static bool scatter_by_comparing(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    const Combination *combination = read_combination(node);
    int dtype = in_type(node, 0)->dtype;
    RowScatter rows;
    Value *result = NULL;
    /* Constant targets need no comparing, unless updates must be combined. */
    if (combination && combination->of_two == OP_Identity && node_input(node, 1)->constant)
        return false;
    /* onnxruntime reduces integers by way of float64. */
    if (!combination || !dtype || (combination->of_two != OP_Identity && !dtype_is_float(dtype)) ||
        scatter_as_rows(&b, node, &rows) ||
        dim_at_least(dim_mul(dim_along(rows.data, 0), dim_along(rows.updates, 0)), MOST_COMPARED))
        return false;
    if (!attempt->variant) {
        result = combination->of_two == OP_Identity ? overwrite(&b, &rows)
                                                    : combine(&b, &rows, combination);
    } else if (combination->of_two == OP_Add) {
        Value *weights = build_cast(&b, build_matches(&b, &rows), dtype);
        result = BUILD(&b, Add, rows.data, BUILD(&b, MatMul, weights, rows.updates));
    }
    return result && !replace_by_rows(&b, node, result, rows.moved_axis);
}

static bool would_be_sorted(const Node *node, Goal goal) {
    bool scatters = node->op == OP_ScatterND || node->op == OP_ScatterElements;
    const Combination *combination = scatters && !node->fault ? read_combination(node) : NULL;
    return combination && node_output(node, 0) && goal.opset < combination->since;
}

static bool target_can_sort(Node *scatter) {
    Builder b = dialect_at(scatter);
    Trial trial = trial_open(scatter);
    RowScatter rows;
    bool can = scatter_as_rows(&b, scatter, &rows) != NULL;
    if (!can) {
        Value *count = build_size(&b, rows.targets, 0);
        Node *sort = build_node(&b, OP_TopK, VALUES(rows.targets, count),
                                ATTRS(attr_int(b.ir, "axis", 0)), 2);
        can = effect_on(b.ir->target, sort) <= ON_CPU;
    }
    trial_undo(&trial);
    return can;
}

void avoid_sorting_scatters(Graph *graph, Goal goal) {
    Ir *ir = graph->ir;
    FOR_NODES (node, graph) {
        for (int i = 0; i < node->subgraph_count; i++)
            avoid_sorting_scatters(node->subgraphs[i].graph, goal);
        bool is_done = !would_be_sorted(node, goal) || target_can_sort(node);
        step_begin(node);
        for (int variant = 0; !is_done && variant < 2; variant++) {
            Trial trial = trial_open(node);
            is_done = scatter_by_comparing(node, &(Attempt){ir->target, goal, variant});
            if (is_done)
                ir_note_change(ir, "scatter-by-comparing");
            (is_done ? trial_keep : trial_undo)(&trial);
        }
        step_end(ir, "adapt");
    }
}

const Cure dense_scatters_cures[] = {
    {OP_ScatterND, "scatter-by-comparing", scatter_by_comparing, 2},
    {OP_ScatterElements, "scatter-by-comparing", scatter_by_comparing, 2},
    {OP_Scatter, "scatter-by-comparing", scatter_by_comparing, 2},
    {0},
};
