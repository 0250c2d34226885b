/* A run of reshapes and transposes as one Transpose, with a reshape on either side if need be.
 *
 * The source's axes are cut into factors, finer whenever a Transpose needs a boundary inside one.
 * A reshape leaves their order alone and a Transpose permutes them, so that order says it all. */
#include "passes/passes.h"

enum { MAX_CHAIN = 8, MAX_CUTS = 16, MODEST_RANK = 4 };

typedef struct Factor {
    Dim size;
    int source_axis;
    int position; /* among all factors, in the source's order */
    int axis;     /* in the shape that `align` last saw */
} Factor;

typedef struct Factors {
    Factor items[MAX_CUTS];
    int count;
} Factors;

/* Reshape to `before` unless the source has that shape, Transpose, and reshape to the result. */
typedef struct Layout {
    int rank;
    Dim before[MAX_RANK], after[MAX_RANK];
    int64_t order[MAX_RANK];
} Layout;

static Dim exact_quotient(Dim a, Dim b) {
    Dim quotient = dim_div(a, b);
    return quotient && dim_mul(quotient, b) == a && dim_at_least(quotient, 0) ? quotient : NULL;
}

static bool cut_factor(Factors *factors, int at, Dim outer) {
    Factor *cut = &factors->items[at];
    Dim inner = exact_quotient(cut->size, outer);
    if (!inner || factors->count == MAX_CUTS)
        return false;
    for (int i = 0; i < factors->count; i++)
        factors->items[i].position += factors->items[i].position > cut->position;
    memmove(cut + 1, cut, (size_t)(factors->count++ - at) * sizeof *cut);
    cut[0].size = outer;
    cut[1].size = inner;
    cut[1].position++;
    return true;
}

/* Assigns each factor to an axis of `type`, cutting those that straddle two. */
static bool align(Factors *factors, const Type *type) {
    int at = 0;
    for (int axis = 0; type->dims && axis < type->rank; axis++)
        for (Dim left = type->dims[axis]; !dim_is(left, 1); factors->items[at++].axis = axis) {
            if (at == factors->count ||
                (!exact_quotient(left, factors->items[at].size) && !cut_factor(factors, at, left)))
                return false;
            left = dim_div(left, factors->items[at].size);
        }
    return type->dims && at == factors->count;
}

static bool follow_transpose(Factors *factors, const Node *node) {
    if (!align(factors, in_type(node, 0)))
        return false;
    Ints order = transpose_order(node);
    Factors moved = {.count = 0};
    for (int i = 0; i < order.count; i++)
        for (int j = 0; j < factors->count; j++)
            if (factors->items[j].axis == order.items[i])
                moved.items[moved.count++] = factors->items[j];
    *factors = moved;
    return true;
}

static bool continues(const Factors *factors, int at) {
    return at > 0 && factors->items[at].position == factors->items[at - 1].position + 1;
}

/* Given `after` and where each of its axes starts in the source, works out the rest. */
static void derive_order(Layout *layout, const int *starts) {
    for (int i = 0; i < layout->rank; i++) {
        int place = 0;
        for (int j = 0; j < layout->rank; j++)
            place += starts[j] < starts[i] || (starts[j] == starts[i] && j < i);
        layout->order[i] = place;
        layout->before[place] = layout->after[i];
    }
}

/* The Transpose works on the source's own axes. */
static bool layout_from_source(const Factors *factors, const Type *source, const Type *result,
                               Layout *layout) {
    bool placed[MAX_RANK] = {0};
    int at = 0, unit = 0;
    layout->rank = source->rank;
    for (int i = 0; i < source->rank; i++) {
        while (unit < source->rank && !dim_is(source->dims[unit], 1))
            unit++;
        bool wants_unit = i < result->rank && dim_is(result->dims[i], 1);
        int axis = unit < source->rank && (wants_unit || at == factors->count)
                       ? unit++
                       : factors->items[at].source_axis;
        if (placed[axis])
            return false;
        for (bool first = true; at < factors->count && factors->items[at].source_axis == axis;
             at++) {
            if (!first && !continues(factors, at))
                return false;
            first = false;
        }
        placed[axis] = true;
        layout->order[i] = axis;
        layout->before[axis] = layout->after[i] = source->dims[axis];
    }
    return at == factors->count;
}

/* The Transpose yields the result's own axes. */
static bool layout_from_result(Factors factors, const Type *result, Layout *layout) {
    int starts[MAX_RANK], at = 0;
    if (!align(&factors, result))
        return false;
    layout->rank = result->rank;
    for (int axis = 0; axis < result->rank; axis++) {
        layout->after[axis] = result->dims[axis];
        starts[axis] = axis ? starts[axis - 1] : -1;
        for (bool first = true; at < factors.count && factors.items[at].axis == axis; at++) {
            if (!first && !continues(&factors, at))
                return false;
            starts[axis] = first ? factors.items[at].position : starts[axis];
            first = false;
        }
    }
    derive_order(layout, starts);
    return true;
}

/* The Transpose has as few axes as it can. */
static void layout_from_runs(const Factors *factors, Layout *layout) {
    int starts[MAX_CUTS];
    layout->rank = 0;
    for (int i = 0; i < factors->count; i++) {
        Dim size = factors->items[i].size;
        if (continues(factors, i)) {
            layout->after[layout->rank - 1] = dim_mul(layout->after[layout->rank - 1], size);
        } else {
            starts[layout->rank] = factors->items[i].position;
            layout->after[layout->rank++] = size;
        }
    }
    derive_order(layout, starts);
}

/* How many nodes it takes, or more than any chain has if its reshapes cannot be constant. */
static int cost_of(const Layout *layout, const Type *source, const Type *result, int highest_rank) {
    Type before = tensor_type(0, layout->rank, layout->before);
    Type after = tensor_type(0, layout->rank, layout->after);
    if (layout->rank < 2 || layout->rank > highest_rank || !can_reshape_to(source, &before) ||
        !can_reshape_to(&after, result))
        return MAX_CHAIN + 1;
    return 1 + !type_same_shape(source, &before) + !type_same_shape(&after, result);
}

typedef struct Chain {
    const Node *nodes[MAX_CHAIN]; /* the last one first */
    int length, transposes, highest_rank;
} Chain;

static bool is_layout(const Node *node) {
    return node && !node->fault && node->op != OP_Identity && in_rank(node, 0) >= 0 &&
           (node->op == OP_Transpose || node_has_flag(node, RULE_RESHAPES));
}

static bool trace_factors(const Chain *chain, Factors *factors) {
    const Type *source = in_type(chain->nodes[chain->length - 1], 0);
    factors->count = 0;
    for (int axis = 0; axis < source->rank; axis++) {
        if (factors->count == MAX_CUTS || dim_is(source->dims[axis], 0))
            return false;
        if (!dim_is(source->dims[axis], 1)) {
            factors->items[factors->count] = (Factor){source->dims[axis], axis, factors->count, 0};
            factors->count++;
        }
    }
    for (int i = chain->length - 1; i >= 0; i--)
        if (chain->nodes[i]->op == OP_Transpose && !follow_transpose(factors, chain->nodes[i]))
            return false;
    return true;
}

static bool shorten(Node *node, const Chain *chain) {
    Value *x = node_input(chain->nodes[chain->length - 1], 0);
    const Type *result = &node->outputs[0]->type;
    Factors factors;
    Layout layouts[3];
    if (!result->dims || !trace_factors(chain, &factors))
        return false;
    Builder b = builder_at(node);
    layout_from_runs(&factors, &layouts[2]);
    if (layouts[2].rank < 2)
        return can_reshape_to(&x->type, result) &&
               replace_node(node, build_reshape_to(&b, x, result));
    bool usable[] = {layout_from_source(&factors, &x->type, result, &layouts[0]),
                     layout_from_result(factors, result, &layouts[1]), true};
    /* At equal length, one Transpose still beats two. */
    int best = -1, limit = chain->length + (chain->transposes > 1);
    for (int i = 0; i < 3; i++) {
        int cost = usable[i] ? cost_of(&layouts[i], &x->type, result, chain->highest_rank) : limit;
        if (cost < limit) {
            best = i;
            limit = cost;
        }
    }
    if (best < 0)
        return false;
    const Layout *layout = &layouts[best];
    Type before = tensor_type(0, layout->rank, layout->before);
    Value *moved =
        build_transpose(&b, build_reshape_to(&b, x, &before), (Ints){layout->order, layout->rank});
    /* Inference may know the new value's sizes less well than we do. */
    Value *reshaped = build_reshape_to(&b, moved, result);
    if (reshaped)
        return replace_node(node, reshaped);
    remove_unused_producers(b.ir, VALUES(moved));
    return false;
}

static bool merge_layout_chain(Node *node) {
    Chain chain = {.highest_rank = MODEST_RANK};
    for (const Node *link = node; is_layout(link) && chain.length < MAX_CHAIN;) {
        chain.nodes[chain.length++] = link;
        if (link->op == OP_Transpose) {
            chain.transposes++;
            /* Accelerators limit the rank of a Transpose, so go no higher than the model did. */
            chain.highest_rank = (int)max_int(chain.highest_rank, in_rank(link, 0));
        }
        if (chain.length > 1 && chain.transposes && shorten(node, &chain))
            return true;
        link = value_sole_user(node_input(link, 0)) ? node_input(link, 0)->producer : NULL;
    }
    return false;
}

const Rewrite layout_chain_rewrites[] = {
    {OP_Transpose, "merge-layout-chain", merge_layout_chain},
    {OP_Reshape, "merge-layout-chain", merge_layout_chain},
    {OP_Flatten, "merge-layout-chain", merge_layout_chain},
    {OP_Squeeze, "merge-layout-chain", merge_layout_chain},
    {OP_Unsqueeze, "merge-layout-chain", merge_layout_chain},
    {0},
};
