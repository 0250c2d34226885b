/* The dilations and ceil_mode of pools, and ConvTranspose's automatic padding. */
#include "lower/pool.h"

#include <math.h>

bool read_padding(const Node *node, int axis, int count, Window *window) {
    int64_t size = 1;
    if (pads_to_same(node)) {
        if (window->stride > 1 && !dim_value(in_dim(node, 0, axis + 2), &size))
            return false;
        int64_t total = max_int(window->extent - 1 - (size - 1) % window->stride, 0);
        window->before = (total + node_string_is(node, "auto_pad", "", "SAME_LOWER")) / 2;
        window->after = total - window->before;
    } else if (!node_string_is(node, "auto_pad", "", "VALID")) {
        window->before = ints_at(node_ints(node, "pads"), axis, 0);
        window->after = ints_at(node_ints(node, "pads"), count + axis, 0);
    }
    return true;
}

static void find_reach(const Node *node, int axis, Window *window) {
    window->reach = window->after;
    if (!node_int(node, "ceil_mode", 0) || pads_to_same(node))
        return;
    int64_t size, overhang = window->stride - 1;
    if (dim_value(in_dim(node, 0, axis + 2), &size) && size <= INT32_MAX) {
        int64_t room = size + window->before + window->after - window->extent;
        overhang = -floor_div(-room, window->stride) * window->stride - room;
        window->may_drop = window->after + overhang >= window->extent;
        window->reach = max_int(window->after + overhang - window->may_drop * window->stride, 0);
    } else {
        window->may_drop = window->after + overhang >= window->extent;
        window->reach = min_int(window->after + overhang, window->extent - 1);
    }
}

const char *read_pool(const Node *node, Pool *pool) {
    Ints kernel = node_ints(node, "kernel_shape");
    *pool = (Pool){.count = kernel.count};
    if (node->fault)
        return node->fault_message;
    if (!kernel.count || kernel.count > MAX_RANK - 2)
        return "its kernel does not suit the input";
    for (int i = 0; i < kernel.count; i++) {
        Window *window = &pool->axes[i];
        window->kernel = kernel.items[i];
        window->stride = ints_at(node_ints(node, "strides"), i, 1);
        window->dilation = window->kernel > 1 ? ints_at(node_ints(node, "dilations"), i, 1) : 1;
        window->extent = (window->kernel - 1) * window->dilation + 1;
        pool->is_dilated |= window->dilation > 1;
    }
    for (int i = 0; i < kernel.count; i++) {
        Window *window = &pool->axes[i];
        if (!read_padding(node, i, kernel.count, window) && pool->is_dilated)
            return "with dilations and strides, 'auto_pad' needs static sizes";
        find_reach(node, i, window);
        pool->may_drop |= window->may_drop;
        pool->overhangs |= window->reach > window->after;
    }
    return NULL;
}

static Value *pad_spatially(Builder *b, Value *x, const Pool *pool, bool to_reach, double fill) {
    int rank = pool->count + 2;
    int64_t pads[2 * MAX_RANK] = {0};
    for (int i = 0; i < pool->count; i++) {
        const Window *window = &pool->axes[i];
        pads[2 + i] = window->before;
        pads[rank + 2 + i] = to_reach ? window->reach : min_int(window->after, window->reach);
    }
    Value *amounts = build_ints(b, (Ints){pads, 2 * rank});
    return BUILD(b, Pad, x, amounts, fill == 0 ? NULL : build_number_like(b, x, fill));
}

/* Moves the padding that an average counts out of the pool and into `x`. */
static Value *pad_outside(Builder *b, Value *x, Pool *pool, double fill) {
    x = pad_spatially(b, x, pool, false, fill);
    for (int i = 0; i < pool->count; i++) {
        Window *window = &pool->axes[i];
        window->reach = max_int(window->reach - window->after, 0);
        window->before = window->after = 0;
    }
    return x;
}

/* Combines strided slices, one axis after another. */
static Value *combine_windows(Builder *b, Value *x, const Pool *pool, Op op, double neutral) {
    x = pad_spatially(b, x, pool, true, neutral);
    for (int i = 0; i < pool->count; i++) {
        const Window *window = &pool->axes[i];
        Value *total = NULL;
        for (int64_t start = 0; start < window->extent; start += window->dilation) {
            int64_t rest = window->extent - 1 - start;
            Value *tap = build_slice(b, x, INTS(start), INTS(rest ? -rest : INT64_MAX), INTS(i + 2),
                                     INTS(window->stride));
            total = total ? build_value(b, op, VALUES(total, tap), NO_ATTRS) : tap;
        }
        x = total;
    }
    return x;
}

static Value *average_windows(Builder *b, const Node *node, Value *x, Pool pool) {
    Value *shape = build_slice(b, BUILD(b, Shape, x), INTS(2), INTS(INT64_MAX), INTS(0), (Ints){0});
    shape = build_concat(b, VALUES(build_ints(b, INTS(1, 1)), shape), 0);
    Value *ones = BUILD(b, Expand, build_number_like(b, x, 1), shape);
    Value *sums = combine_windows(b, x, &pool, OP_Add, 0);
    if (node_int(node, "count_include_pad", 0))
        ones = pad_outside(b, ones, &pool, 1);
    return BUILD(b, Div, sums, combine_windows(b, ones, &pool, OP_Add, 0));
}

static Value *norm_windows(Builder *b, const Node *node, Value *x, const Pool *pool) {
    double p = (double)node_int(node, "p", 2);
    Value *magnitudes = BUILD(b, Abs, x);
    Value *powers = BUILD(b, Pow, magnitudes, build_number_like(b, x, p));
    Value *sums = combine_windows(b, powers, pool, OP_Add, 0);
    return BUILD(b, Pow, sums, build_number_like(b, x, 1 / p));
}

const char *decompose_pool(Node *node, const Pool *pool) {
    int dtype = in_type(node, 0)->dtype;
    if (output_is_used(node, 1))
        return "with these dilations, its indices have no exact form there";
    if (!dtype)
        return "the element type of its input must be known";
    for (int i = 0; i < pool->count; i++)
        if (pool->axes[i].kernel > MAX_UNROLLED_TAPS)
            return "its dilated kernel is too large to unroll";
    Builder b = dialect_at(node);
    Value *x = build_cast(&b, node_input(node, 0), working_float(dtype));
    if (node->op == OP_MaxPool)
        x = combine_windows(&b, x, pool, OP_Max, -HUGE_VAL);
    else if (node->op == OP_LpPool)
        x = norm_windows(&b, node, x, pool);
    else
        x = average_windows(&b, node, x, *pool);
    return replace_outputs(node, VALUES(build_cast(&b, x, dtype)));
}

const char *round_pool_down(Node *node, Pool *pool) {
    Builder b = dialect_at(node);
    if (!node_int(node, "ceil_mode", 0) || pads_to_same(node)) {
        node_remove_attr(node, "ceil_mode");
        return NULL;
    }
    for (int i = 0; i < pool->count; i++)
        if (pool->is_dilated && pool->axes[i].reach >= pool->axes[i].kernel)
            return decompose_pool(node, pool); /* runtimes refuse that much padding */
    if (node_int(node, "count_include_pad", 0) && pool->overhangs) {
        node_set_input(node, 0, pad_outside(&b, node_input(node, 0), pool, 0));
        node_remove_attr(node, "count_include_pad");
    }
    int64_t pads[2 * MAX_RANK];
    for (int i = 0; i < pool->count; i++) {
        pads[i] = pool->axes[i].before;
        pads[pool->count + i] = pool->axes[i].reach;
    }
    node_set_attr(node, attr_ints(b.ir, "pads", (Ints){pads, 2 * pool->count}));
    node_remove_attr(node, "auto_pad");
    node_remove_attr(node, "ceil_mode");
    return NULL;
}

/* Older runtimes also count the overhang of the last window as padding. */
static const char *settle_last_window(Node *node) {
    Pool pool;
    if (!node_int(node, "ceil_mode", 0) || pads_to_same(node))
        return NULL;
    const char *problem = read_pool(node, &pool);
    if (problem)
        return problem;
    bool is_ambiguous = pool.may_drop || (pool.overhangs && node_int(node, "count_include_pad", 0));
    if (!is_ambiguous)
        return NULL;
    ir_note_change(node_ir(node), "convert-node");
    return round_pool_down(node, &pool);
}

static const char *pool_without_dilations(Node *node, Goal goal) {
    (void)goal;
    Pool pool;
    if (!node_attr(node, "dilations"))
        return NULL;
    const char *problem = read_pool(node, &pool);
    if (problem)
        return problem;
    if (pool.is_dilated)
        return decompose_pool(node, &pool);
    node_remove_attr(node, "dilations");
    return NULL;
}

static const char *pool_without_ceil_mode(Node *node, Goal goal) {
    Pool pool;
    const char *problem = pool_without_dilations(node, goal);
    if (problem || !node->graph || !node_int(node, "ceil_mode", 0))
        return problem;
    problem = read_pool(node, &pool);
    return problem ? problem : round_pool_down(node, &pool);
}

static const char *max_pool_of_floats(Node *node, Goal goal) {
    (void)goal;
    int dtype = in_type(node, 0)->dtype;
    if (!dtype_is_integer(dtype))
        return NULL;
    Builder b = builder_at(node);
    Value *x = build_cast(&b, node_input(node, 0), DT_FLOAT);
    Node *pool = build_node(&b, OP_MaxPool, VALUES(x), attrs_of(node), node->output_count);
    return replace_outputs(node,
                           VALUES(build_cast(&b, pool->outputs[0], dtype), node_output(pool, 1)));
}

/* Opset 11 moved the odd pixel of automatic padding to the other side, and runtimes followed at
 * different times, so the padding is written out. */
static const char *write_out_padding(Node *node, Goal goal) {
    Ints shape = node_ints(node, "output_shape"), kernel = node_ints(node, "kernel_shape");
    int count = kernel.count ? kernel.count : in_rank(node, 1) - 2;
    const char *unknown = goal.opset < 11 ? "its automatic padding needs static sizes" : NULL;
    if (!shape.count && !pads_to_same(node))
        return NULL;
    if (node->fault || count < 1 || count > MAX_RANK - 2 || (shape.count && shape.count < count))
        return unknown;
    int64_t pads[2 * MAX_RANK];
    for (int i = 0; i < count; i++) {
        int64_t stride = ints_at(node_ints(node, "strides"), i, 1), total;
        Dim taps = kernel.count ? dim_of(node, kernel.items[i]) : in_dim(node, 1, i + 2);
        Dim excess =
            dim_mul_int(dim_add_int(taps, -1), ints_at(node_ints(node, "dilations"), i, 1));
        excess = dim_add_int(excess, 1 - stride + ints_at(node_ints(node, "output_padding"), i, 0));
        if (shape.count)
            excess = dim_sub(dim_add(excess, dim_mul_int(in_dim(node, 0, i + 2), stride)),
                             dim_of(node, shape.items[shape.count - count + i]));
        if (!dim_value(excess, &total))
            return unknown;
        if (total < 0) /* nothing is cut off, so there is no odd pixel to place */
            return NULL;
        pads[i] =
            node_string_is(node, "auto_pad", "", "SAME_UPPER") ? total / 2 : total - total / 2;
        pads[count + i] = total - pads[i];
    }
    node_set_attr(node, attr_ints(node_ir(node), "pads", (Ints){pads, 2 * count}));
    node_remove_attr(node, "auto_pad");
    node_remove_attr(node, "output_shape");
    return NULL;
}

const char *settle_windows(Node *node, Goal goal) {
    enum { AGREED_SINCE = 22 };
    if (node->fault || goal.opset >= AGREED_SINCE)
        return NULL;
    if (node->op == OP_ConvTranspose)
        return write_out_padding(node, goal);
    bool is_pool = node->op == OP_MaxPool || node->op == OP_AveragePool || node->op == OP_LpPool;
    return is_pool ? settle_last_window(node) : NULL;
}

#define STATIC_SAME "`auto_pad` with dilations and strides needs static sizes"

const Lowering pool_lowerings[] = {
    {OP_AveragePool, 19, pool_without_dilations, NULL, 0, STATIC_SAME},
    {OP_AveragePool, 10, pool_without_ceil_mode, NULL, 0, NULL},
    {OP_LpPool, 18, pool_without_ceil_mode, NULL, 0, STATIC_SAME},
    {OP_MaxPool, 12, max_pool_of_floats, NULL, 0, NULL},
    {OP_MaxPool, 10, pool_without_ceil_mode, NULL, 0, "no `Indices` with dilations"},
    {OP_ConvTranspose, 11, write_out_padding, NULL, 0, "`output_shape` needs static sizes"},
    {0},
};
