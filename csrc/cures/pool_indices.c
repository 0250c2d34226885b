/* The indices that MaxPool gives and MaxUnpool takes. */
#include <math.h>

#include "cures/windows.h"

enum { MOST_TAPS = 64 };

/* How far the index moves with one step along an axis. */
static Value *index_step(Builder *b, const Node *node, int axis) {
    Value *x = node_input(node, 0);
    if (axis >= 2 && node_int(node, "storage_order", 0))
        return count_along(b, x, 2, axis);
    return count_along(b, x, axis + 1, x->type.rank);
}

/* The largest element of each window so far, and how far its index is from the window's first. */
typedef struct Winners {
    Value *values, *offsets;
} Winners;

static Winners compare_along(Builder *b, Winners all, int axis, const Window *window, Value *step) {
    Winners best = {0};
    for (int64_t i = 0; i < window->kernel; i++) {
        Winners tap = {build_tap(b, all.values, axis, window, i),
                       count_product(b, step, count_of(b, i * window->dilation))};
        if (all.offsets)
            tap.offsets = BUILD(b, Add, build_tap(b, all.offsets, axis, window, i), tap.offsets);
        if (i) {
            Value *wins = BUILD(b, Greater, tap.values, best.values);
            tap.values = BUILD(b, Where, wins, tap.values, best.values);
            tap.offsets = BUILD(b, Where, wins, tap.offsets, best.offsets);
        }
        best = tap;
    }
    /* Without a comparison, the offsets have no axes to take the next taps from. */
    return window->kernel > 1 || all.offsets ? best : (Winners){best.values, NULL};
}

/* The last axis goes first, so that among equal elements the first in the image wins. */
static Value *find_indices(Builder *b, const Node *node, const Pool *pool, Value *maxima) {
    Value *x = node_input(node, 0);
    Pool valid = *pool;
    x = build_cast(b, x, working_float(x->type.dtype));
    Winners best = {pad_beforehand(b, x, &valid, false, build_number_like(b, x, -HUGE_VAL)), NULL};
    for (int axis = pool->count + 1; axis >= 2; axis--)
        best = compare_along(b, best, axis, &pool->axes[axis - 2], index_step(b, node, axis));
    Value *indices = best.offsets;
    for (int axis = 0; axis < pool->count + 2; axis++) {
        Value *starts = positions_below(b, build_size(b, maxima, axis));
        if (axis >= 2)
            starts = offset_by(b, times_number(b, starts, (double)pool->axes[axis - 2].stride),
                               (double)-pool->axes[axis - 2].before);
        starts = BUILD(b, Mul, starts, index_step(b, node, axis));
        starts = with_trailing_axes(b, starts, 1, pool->count + 1 - axis);
        indices = indices ? BUILD(b, Add, indices, starts) : starts;
    }
    return indices;
}

static bool compute_indices(Node *node, const Attempt *attempt) {
    (void)attempt;
    Pool pool;
    if (node->output_count < 2 || !read_windows(node, &pool))
        return false;
    for (int i = 0; i < pool.count && output_is_used(node, 1); i++)
        if (pool.axes[i].kernel > MOST_TAPS)
            return false;
    Builder b = dialect_at(node), own = builder_at(node);
    Value *y = BUILD_WITH(&own, MaxPool, attrs_of(node), node_input(node, 0));
    node_remove_attr(y->producer, "storage_order");
    Value *indices = output_is_used(node, 1) ? find_indices(&b, node, &pool, y) : NULL;
    return !replace_outputs(node, VALUES(y, indices));
}

static bool unpool_to_scatter(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder builder = dialect_at(node), *b = &builder;
    Value *x = node_input(node, 0), *sizes[MAX_RANK], *total = NULL;
    Ints kernel = node_ints(node, "kernel_shape"), pads = node_ints(node, "pads");
    int rank = in_rank(node, 0);
    if (unfit_for_formula(node, 2) || rank != kernel.count + 2 ||
        !type_has_rank(&node->outputs[0]->type, rank))
        return false;
    for (int axis = 0, i = -2; axis < rank; axis++, i++) {
        int64_t stride = i < 0 ? 1 : ints_at(node_ints(node, "strides"), i, 1), extra = 0;
        if (i >= 0)
            extra =
                kernel.items[i] - stride - ints_at(pads, i, 0) - ints_at(pads, kernel.count + i, 0);
        /* For a larger `output_shape`, the standard and the runtimes read the indices differently.
         */
        if (!dim_equal(node->outputs[0]->type.dims[axis],
                       dim_add_int(dim_mul_int(in_dim(node, 0, axis), stride), extra)))
            return false;
        sizes[axis] = count_product(b, build_size(b, x, axis), count_of(b, stride));
        sizes[axis] = extra ? count_sum(b, sizes[axis], extra) : sizes[axis];
        total = total ? count_product(b, total, sizes[axis]) : sizes[axis];
    }
    Value *zeros = BUILD(b, Expand, build_number_like(b, x, 0), total);
    Value *indices = build_reshape(b, node_input(node, 1), INTS(-1));
    Value *y = BUILD(b, ScatterElements, zeros, indices, build_reshape(b, x, INTS(-1)));
    return replace_node(node, regroup(b, y, 0, (Values){sizes, rank}));
}

const Cure pool_indices_cures[] = {
    {OP_MaxPool, "compute-pool-indices", compute_indices, 0},
    {OP_MaxUnpool, "unpool-to-scatter", unpool_to_scatter, 0},
    {0},
};
