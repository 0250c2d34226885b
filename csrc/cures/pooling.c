/* Pools with other windows, or as other operators. */
#include <math.h>

#include "cures/windows.h"

enum { LONGEST_AXIS = 1 << 16, MOST_WEIGHTS = 1 << 20, MOST_STEPS = 16 };

/* Of a pool whose indices are not used. */
static bool read_plain_pool(Node *node, Pool *pool) {
    return !output_is_used(node, 1) && read_windows(node, pool);
}

static bool replace_pool(Node *node, Value *y) {
    return y && !replace_outputs(node, VALUES(y));
}

static double window_size(const Pool *pool) {
    double size = 1;
    for (int i = 0; i < pool->count; i++)
        size *= (double)pool->axes[i].kernel;
    return size;
}

/* How many of the positions start, start + dilation, ... of one window lie below `bound`. */
static int64_t taps_below(const Window *window, int64_t start, int64_t bound) {
    return min_int(max_int(-floor_div(start - bound, window->dilation), 0), window->kernel);
}

/* Makes averages over whole windows into the node's, which leave out padding. NULL if the factors
 * depend on the run. */
static Value *correct_averages(Builder *b, const Node *node, const Pool *pool, Value *y) {
    bool counts_padding = node_int(node, "count_include_pad", 0);
    for (int i = 0; i < pool->count; i++) {
        const Window *window = &pool->axes[i];
        int64_t front = counts_padding ? 0 : window->before;
        int64_t back = window->reach - (counts_padding ? window->after : 0);
        if (!front && back <= 0)
            continue;
        int64_t size = fixed_size(node_input(node, 0), i + 2), dims[MAX_RANK];
        int64_t length = fixed_size(node->outputs[0], i + 2);
        if (size < 1 || size > INT32_MAX || length < 1 || length > LONGEST_AXIS)
            return NULL;
        for (int axis = 0; axis < pool->count + 2; axis++)
            dims[axis] = axis == i + 2 ? length : 1;
        Tensor *factors =
            tensor_new(b->ir->space.scratch, in_type(node, 0)->dtype, pool->count + 2, dims);
        int64_t end = window->before + size + window->reach - back;
        for (int64_t at = 0; at < length; at++) {
            int64_t start = at * window->stride;
            int64_t counted = taps_below(window, start, end) - taps_below(window, start, front);
            if (counted < 1)
                return NULL;
            tensor_set_double(factors, at, (double)window->kernel / (double)counted);
        }
        y = BUILD(b, Mul, y, build_constant(b, factors));
    }
    return y;
}

/* Variant 0 pads in the pool, variant 1 only evenly, and variant 2 not at all. */
static bool average_whole_windows(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node), own = builder_at(node);
    Pool pool;
    if (!read_windows(node, &pool))
        return false;
    Pool inner = pool;
    Value *x = node_input(node, 0);
    if (attempt->variant)
        x = pad_beforehand(&b, x, &inner, attempt->variant == 1, build_number_like(&b, x, 0));
    if (attempt->variant && x == node_input(node, 0))
        return false;
    for (int i = 0; i < inner.count; i++)
        if (inner.axes[i].reach >= inner.axes[i].kernel)
            return false;
    Value *y = build_windowed(&own, node, VALUES(x), &inner);
    if (is_padded(&inner) || !attempt->variant)
        node_set_attr(y->producer, attr_int(b.ir, "count_include_pad", 1));
    else
        node_remove_attr(y->producer, "count_include_pad");
    if (!attempt->variant &&
        effect_on(attempt->target, y->producer) >= effect_on(attempt->target, node))
        return false;
    return replace_pool(node, correct_averages(&b, node, &pool, y));
}

/* Even variants keep the padding that both sides have. The last two repeat the edge, which a
 * window without gaps holds anyway. */
static bool pad_outside(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *filler = NULL;
    Pool pool;
    if (!read_plain_pool(node, &pool))
        return false;
    if (attempt->variant < 2 && dtype_is_float(x->type.dtype))
        filler = build_number_like(&b, x, node->op == OP_MaxPool ? -HUGE_VAL : 0);
    else if (attempt->variant < 2 || pool.is_dilated)
        return false;
    Value *padded = pad_beforehand(&b, x, &pool, attempt->variant % 2 == 0, filler);
    return padded != x && replace_pool(node, build_windowed(&b, node, VALUES(padded), &pool));
}

/* A window is a product of intervals, so the last two axes can be pooled before the first. */
static bool pool_planes_then_depth(Node *node, const Attempt *attempt) {
    (void)attempt;
    Pool pool;
    if (!read_plain_pool(node, &pool) || pool.count != 3 ||
        (pool.overhangs && node_int(node, "count_include_pad", 0)))
        return false;
    Builder builder = dialect_at(node), *b = &builder;
    Value *x = node_input(node, 0), *channels = build_size(b, x, 1);
    Value *y =
        regroup(b, x, 1, VALUES(count_along(b, x, 1, 3), build_size(b, x, 3), build_size(b, x, 4)));
    y = build_windowed(b, node, VALUES(y), &(Pool){{pool.axes[1], pool.axes[2]}, .count = 2});
    Value *rows = build_size(b, y, 2), *columns = build_size(b, y, 3);
    y = regroup(b, y, 1, VALUES(channels, build_size(b, x, 2), count_product(b, rows, columns)));
    Window unit = {.kernel = 1, .stride = 1, .dilation = 1};
    y = build_windowed(b, node, VALUES(y), &(Pool){{pool.axes[0], unit}, .count = 2});
    return replace_pool(node, regroup(b, y, 3, VALUES(rows, columns)));
}

/* Takes a window of at most `limit` off the front of `rest`. Its kernel is 1 if there is none. */
static Window peel_window(Window *rest, int64_t limit, bool may_overlap) {
    Window first = {.kernel = 1, .stride = 1, .dilation = 1};
    if (rest->kernel <= limit && rest->stride <= limit)
        return first;
    int64_t factor = rest->before || rest->reach ? 1 : limit;
    while (rest->kernel % factor || rest->stride % factor)
        factor--;
    if (factor > 1) {
        first.kernel = first.stride = factor;
        rest->kernel /= factor;
        rest->stride /= factor;
    } else if (may_overlap && rest->kernel > limit) {
        first.kernel = min_int(limit, rest->kernel - limit + 1);
        rest->kernel -= first.kernel - 1;
        /* Each keeps its padding below its kernel. */
        first.before =
            max_int(min_int(rest->before, first.kernel / 2), rest->before - rest->kernel + 1);
        first.reach =
            max_int(min_int(rest->reach, first.kernel / 2), rest->reach - rest->kernel + 1);
        rest->before -= first.before;
        rest->reach -= first.reach;
    }
    return first;
}

/* NPUs limit the kernel and the stride. Each variant has a lower limit. */
static bool split_kernel(Node *node, const Attempt *attempt) {
    static const int64_t limits[] = {7, 5, 3, 2};
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Pool rest;
    if (!read_plain_pool(node, &rest) || rest.is_dilated)
        return false;
    for (int i = 0; i < rest.count; i++) {
        Window *window = &rest.axes[i];
        int64_t size = fixed_size(x, i + 2);
        if (max_int(window->before, window->reach) >= window->kernel)
            return false;
        /* A single window may have any stride that leaves no room for a second. */
        if (size == window->kernel && !window->before && !window->reach)
            window->stride = window->kernel;
    }
    for (int step = 0; step < MOST_STEPS; step++) {
        Pool first = {.count = rest.count};
        for (int i = 0; i < rest.count; i++)
            first.axes[i] =
                peel_window(&rest.axes[i], limits[attempt->variant], node->op == OP_MaxPool);
        if (window_size(&first) == 1)
            break;
        x = build_windowed(&b, node, VALUES(x), &first);
    }
    for (int i = 0; i < rest.count; i++)
        if (fixed_size(x, i + 2) == rest.axes[i].kernel && !is_padded(&rest))
            rest.axes[i].stride = 1;
    return x != node_input(node, 0) && !(rest.overhangs && node->op == OP_AveragePool) &&
           replace_pool(node, build_windowed(&b, node, VALUES(x), &rest));
}

static bool average_to_conv(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Pool pool;
    int64_t shape[MAX_RANK] = {fixed_size(x, 1), 1};
    if (!read_windows(node, &pool) || shape[0] < 1 ||
        (double)shape[0] * window_size(&pool) > MOST_WEIGHTS)
        return false;
    for (int i = 0; i < pool.count; i++)
        shape[i + 2] = pool.axes[i].kernel;
    Tensor *weight = tensor_new(b.ir->space.scratch, x->type.dtype, pool.count + 2, shape);
    for (int64_t i = 0; i < weight->count; i++)
        tensor_set_double(weight, i, 1 / window_size(&pool));
    Node *conv = build_node(&b, OP_Conv, VALUES(x, build_constant(&b, weight)),
                            ATTRS(attr_int(b.ir, "group", shape[0])), 1);
    write_windows(conv, &pool);
    infer_node(conv);
    return replace_pool(node, correct_averages(&b, node, &pool, conv->outputs[0]));
}

static bool norm_to_average(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    double p = (double)node_int(node, "p", 2);
    Pool pool;
    if (!read_windows(node, &pool) || p < 1)
        return false;
    Node *average =
        build_node(&b, OP_AveragePool, VALUES(build_norm_terms(&b, node_input(node, 0), p)),
                   ATTRS(attr_int(b.ir, "count_include_pad", is_padded(&pool))), 1);
    write_windows(average, &pool);
    infer_node(average);
    Value *sums = times_number(&b, average->outputs[0], window_size(&pool));
    return replace_pool(node, build_norm_root(&b, sums, p, in_type(node, 0)->dtype));
}

static bool to_slices(Node *node, const Attempt *attempt) {
    (void)attempt;
    Pool pool;
    return read_windows(node, &pool) && !decompose_pool(node, &pool);
}

const Cure pooling_cures[] = {
    {OP_AveragePool, "average-whole-windows", average_whole_windows, 3},
    {OP_AveragePool, "pool-3d-to-2d", pool_planes_then_depth, 0},
    {OP_AveragePool, "split-pool", split_kernel, 4},
    {OP_AveragePool, "average-pool-to-conv", average_to_conv, 0},
    {OP_AveragePool, "pool-to-slices", to_slices, 0},
    {OP_MaxPool, "pool-pads-to-pad", pad_outside, 4},
    {OP_MaxPool, "pool-3d-to-2d", pool_planes_then_depth, 0},
    {OP_MaxPool, "split-pool", split_kernel, 4},
    {OP_MaxPool, "pool-to-slices", to_slices, 0},
    {OP_LpPool, "pool-pads-to-pad", pad_outside, 2},
    {OP_LpPool, "lp-pool-to-average", norm_to_average, 0},
    {OP_LpPool, "pool-to-slices", to_slices, 0},
    {0},
};
