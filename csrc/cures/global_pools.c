/* Global pools, reductions, and pools whose window is the whole image, as one another. */
#include "cures/infinities.h"
#include "cures/windows.h"

typedef struct Kin {
    Op global, windowed, reduction;
} Kin;

static Kin kin_of(const Node *node) {
    static const Kin maximum = {OP_GlobalMaxPool, OP_MaxPool, OP_ReduceMax};
    static const Kin average = {OP_GlobalAveragePool, OP_AveragePool, OP_ReduceMean};
    bool is_maximum =
        node->op == maximum.global || node->op == maximum.windowed || node->op == maximum.reduction;
    return is_maximum ? maximum : average;
}

Value *build_norm_terms(Builder *b, Value *x, double p) {
    x = build_cast(b, x, working_float(x->type.dtype));
    if (p == 2)
        return BUILD(b, Mul, x, x);
    x = BUILD(b, Abs, x);
    return p == 1 ? x : BUILD(b, Pow, x, build_number_like(b, x, p));
}

Value *build_norm_root(Builder *b, Value *sums, double p, int dtype) {
    if (p == 2)
        sums = BUILD(b, Sqrt, sums);
    else if (p != 1)
        sums = BUILD(b, Pow, sums, build_number_like(b, sums, 1 / p));
    return build_cast(b, sums, dtype);
}

static bool to_reduction(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    double p = (double)node_int(node, "p", 2);
    if (unfit_for_formula(node, 1) || in_rank(node, 0) < 3 || p < 1)
        return false;
    Ints axes = axes_between(&b, 2, in_rank(node, 0));
    if (node->op != OP_GlobalLpPool)
        return replace_node(node, build_reduce(&b, kin_of(node).reduction, x, axes, true));
    Value *sums = build_reduce(&b, OP_ReduceSum, build_norm_terms(&b, x, p), axes, true);
    return replace_node(node, build_norm_root(&b, sums, p, x->type.dtype));
}

static bool to_windowed(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    int64_t kernel[MAX_RANK];
    int count = in_rank(node, 0) - 2;
    for (int i = 0; i < count; i++)
        if ((kernel[i] = fixed_size(node_input(node, 0), i + 2)) < 1)
            return false;
    if (count < 1)
        return false;
    Op op = node->op == OP_GlobalLpPool ? OP_LpPool : kin_of(node).windowed;
    Attrs attrs =
        ATTRS(attr_ints(b.ir, "kernel_shape", (Ints){kernel, count}), node_attr(node, "p"));
    return replace_node(node, build_value(&b, op, VALUES(node_input(node, 0)), attrs));
}

static bool from_windowed(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Pool pool;
    if (output_is_used(node, 1) || !read_windows(node, &pool) || pool.is_dilated ||
        is_padded(&pool) || !dtype_is_float(x->type.dtype))
        return false;
    for (int i = 0; i < pool.count; i++)
        if (fixed_size(x, i + 2) != pool.axes[i].kernel)
            return false;
    return !replace_outputs(node,
                            VALUES(build_value(&b, kin_of(node).global, VALUES(x), NO_ATTRS)));
}

/* Pools the axes from `first` on, as one image for each place on the others. */
static Value *pool_trailing_axes(Builder *b, const Node *node, Value *x, int first) {
    int rank = x->type.rank, batch = first > 1;
    if (rank != 4 || first != 2)
        x = regroup(b, x, 0,
                    VALUES(count_along(b, x, 0, batch), count_along(b, x, batch, first),
                           count_along(b, x, first, rank - 1), build_size(b, x, rank - 1)));
    return build_value(b, kin_of(node).global, VALUES(x), NO_ATTRS);
}

static bool through_planes(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *ones[MAX_RANK];
    int rank = in_rank(node, 0);
    if (rank < 3 || rank == 4)
        return false;
    for (int i = 2; i < rank; i++)
        ones[i - 2] = count_of(&b, 1);
    Value *y = pool_trailing_axes(&b, node, node_input(node, 0), 2);
    return replace_node(node, regroup(&b, y, 2, (Values){ones, rank - 2}));
}

static bool from_reduction(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *sizes[MAX_RANK];
    bool reduced[MAX_RANK] = {0}, keeps = node_int(node, "keepdims", 1);
    int64_t order[MAX_RANK];
    int rank = in_rank(node, 0), kept = 0, count = 0;
    if (rank < 1 || !dtype_is_float(x->type.dtype) || x->type.dtype == DT_DOUBLE ||
        !reduced_axes(node, reduced))
        return false;
    for (int axis = 0; axis < rank; axis++) {
        /* A pool has no result for an empty image, and ReduceMax has. */
        if (reduced[axis] && node->op == OP_ReduceMax && !dim_at_least(x->type.dims[axis], 1))
            return false;
        if (!reduced[axis])
            order[kept++] = axis;
        if (keeps || !reduced[axis])
            sizes[count++] = reduced[axis] ? count_of(&b, 1) : build_size(&b, x, axis);
    }
    /* Runtimes start a pool at the lowest finite number, so it never gives -Inf. */
    if (kept == rank || (node->op == OP_ReduceMax && deals_in_infinities(x)))
        return false;
    for (int axis = 0, next = kept; axis < rank; axis++)
        if (reduced[axis])
            order[next++] = axis;
    Value *y = pool_trailing_axes(&b, node, reorder_axes(&b, x, (Ints){order, rank}), kept);
    if (!type_same_shape(&y->type, &node->outputs[0]->type))
        y = regroup(&b, y, 0, (Values){sizes, count});
    return replace_node(node, y);
}

const Cure global_pools_cures[] = {
    {OP_GlobalAveragePool, "global-pool-to-2d", through_planes, 0},
    {OP_GlobalAveragePool, "global-pool-to-reduction", to_reduction, 0},
    {OP_GlobalAveragePool, "global-pool-to-pool", to_windowed, 0},
    {OP_GlobalMaxPool, "global-pool-to-2d", through_planes, 0},
    {OP_GlobalMaxPool, "global-pool-to-reduction", to_reduction, 0},
    {OP_GlobalMaxPool, "global-pool-to-pool", to_windowed, 0},
    {OP_GlobalLpPool, "global-pool-to-reduction", to_reduction, 0},
    {OP_GlobalLpPool, "global-pool-to-pool", to_windowed, 0},
    {OP_AveragePool, "pool-to-global-pool", from_windowed, 0},
    {OP_MaxPool, "pool-to-global-pool", from_windowed, 0},
    {OP_ReduceMean, "reduction-to-global-pool", from_reduction, 0},
    {OP_ReduceMax, "reduction-to-global-pool", from_reduction, 0},
    {0},
};
