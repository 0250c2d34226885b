/* Cures that hold for any operator that slides a window. */
#include "cures/windows.h"

#include <math.h>

enum { MOST_SKIPPED = 16, LONGEST_STRIDE = 1024 };

static bool convolves(const Node *node) {
    return node->op == OP_Conv || node->op == OP_ConvTranspose;
}

bool write_kernel_shape(Node *node) {
    int64_t kernel[MAX_RANK];
    int count = in_rank(node, 0) - 2;
    if (unfit_for_formula(node, node->input_count) || count < 1 || count > MAX_RANK - 4 ||
        (node_input(node, 2) && in_rank(node, 2) != 1))
        return false;
    if (!convolves(node))
        return true;
    for (int i = 0; i < count; i++) {
        kernel[i] = fixed_size(node_input(node, 1), i + 2);
        if (kernel[i] < 1 || kernel[i] > INT32_MAX ||
            ints_at(node_ints(node, "kernel_shape"), i, kernel[i]) != kernel[i])
            return false;
    }
    node_set_attr(node, attr_ints(node_ir(node), "kernel_shape", (Ints){kernel, count}));
    return true;
}

bool read_windows(Node *node, Pool *pool) {
    if (!write_kernel_shape(node) || read_pool(node, pool))
        return false;
    for (int i = 0; i < pool->count; i++) {
        Window window = pool->axes[i];
        if (!read_padding(node, i, pool->count, &window) || window.before < 0 || window.after < 0 ||
            window.extent > INT32_MAX)
            return false;
    }
    /* Runtimes disagree on the automatic padding of a dilated pool. */
    return convolves(node) || !pool->is_dilated || !pads_to_same(node);
}

void write_windows(Node *node, const Pool *pool) {
    Ir *ir = node_ir(node);
    int64_t kernel[MAX_RANK], strides[MAX_RANK], dilations[MAX_RANK], pads[2 * MAX_RANK];
    int count = pool->count;
    bool is_dilated = false;
    for (int i = 0; i < count; i++) {
        const Window *window = &pool->axes[i];
        kernel[i] = window->kernel;
        strides[i] = window->stride;
        dilations[i] = window->dilation;
        pads[i] = window->before;
        pads[count + i] = window->reach;
        is_dilated |= window->dilation > 1;
    }
    node_set_attr(node, attr_ints(ir, "kernel_shape", (Ints){kernel, count}));
    node_set_attr(node, attr_ints(ir, "strides", (Ints){strides, count}));
    node_set_attr(node, attr_ints(ir, "pads", (Ints){pads, 2 * count}));
    node_remove_attr(node, "auto_pad");
    node_remove_attr(node, "ceil_mode");
    if (is_dilated || convolves(node))
        node_set_attr(node, attr_ints(ir, "dilations", (Ints){dilations, count}));
    else
        node_remove_attr(node, "dilations");
}

Value *build_windowed(Builder *b, const Node *node, Values inputs, const Pool *pool) {
    /* It starts without an input, so that the old windows are never held against the new one. */
    Node *part = build_node(b, node->op, (Values){0}, attrs_of(node), 1);
    for (int i = 0; i < inputs.count; i++)
        if (inputs.items[i])
            node_set_input(part, i, inputs.items[i]);
    node_remove_attr(part, "storage_order");
    write_windows(part, pool);
    infer_node(part);
    return part->outputs[0];
}

bool is_padded(const Pool *pool) {
    for (int i = 0; i < pool->count; i++)
        if (pool->axes[i].before || pool->axes[i].reach)
            return true;
    return false;
}

Value *pad_beforehand(Builder *b, Value *x, Pool *pool, bool keeps_even, Value *filler) {
    int rank = pool->count + 2;
    int64_t pads[2 * MAX_RANK] = {0};
    bool grows = false;
    for (int i = 0; i < pool->count; i++) {
        Window *window = &pool->axes[i];
        int64_t kept = keeps_even ? min_int(window->before, window->reach) : 0;
        pads[2 + i] = window->before - kept;
        pads[rank + 2 + i] = window->reach - kept;
        grows |= pads[2 + i] || pads[rank + 2 + i];
        window->before = window->after = window->reach = kept;
    }
    if (!grows)
        return x;
    double number;
    bool is_default = !filler || (value_scalar(filler, &number) && number == 0);
    Attrs mode = ATTRS(filler ? NULL : attr_string(b->ir, "mode", "edge"));
    Value *amounts = build_ints(b, (Ints){pads, 2 * rank});
    return BUILD_WITH(b, Pad, mode, x, amounts, is_default ? NULL : filler);
}

Value *build_tap(Builder *b, Value *x, int axis, const Window *window, int64_t index) {
    int64_t start = index * window->dilation, rest = window->extent - 1 - start;
    if (window->kernel == 1 && window->stride == 1)
        return x;
    return build_slice(b, x, INTS(start), INTS(rest ? -rest : INT64_MAX), INTS(axis),
                       window->stride > 1 ? INTS(window->stride) : (Ints){0});
}

Value *add_channel_bias(Builder *b, Value *x, Value *bias, int rank) {
    return bias ? BUILD(b, Add, x, with_trailing_axes(b, bias, 1, rank - 2)) : x;
}

void split_evenly(Builder *b, Value *x, int axis, int count, int64_t size, Value **parts) {
    int64_t *sizes = NEW_ARRAY(b->ir->space.scratch, int64_t, count);
    for (int i = 0; i < count; i++)
        sizes[i] = size;
    const Node *split = x && count > 1 ? build_split(b, x, axis, (Ints){sizes, count}) : NULL;
    for (int i = 0; i < count; i++)
        parts[i] = split ? split->outputs[i] : x;
}

Value *spread_axis(Builder *b, Value *x, int axis, int64_t step) {
    if (step == 1 || !x->type.dims)
        return x;
    Value *sizes[MAX_RANK], *y = build_unsqueeze(b, x, INTS(axis + 1));
    for (int i = axis; i < x->type.rank; i++)
        sizes[i - axis] = count_product(b, build_size(b, x, i), count_of(b, i == axis ? step : 1));
    y = pad_axis(b, y, axis + 1, count_of(b, 0), count_of(b, step - 1), 0);
    y = regroup(b, y, axis, (Values){sizes, x->type.rank - axis});
    return build_span(b, y, axis, 0, 1 - step);
}

static bool spell_out(Node *node, const Attempt *attempt) {
    Effect effect = effect_on(attempt->target, node);
    Pool pool;
    if (!read_windows(node, &pool) || (pool.overhangs && node_int(node, "count_include_pad", 0)))
        return false;
    for (int i = 0; i < pool.count && !convolves(node); i++)
        if (pool.axes[i].reach >= pool.axes[i].kernel) /* runtimes refuse that much padding */
            return false;
    write_windows(node, &pool);
    if (!is_padded(&pool))
        node_remove_attr(node, "count_include_pad");
    return effect_on(attempt->target, node) < effect;
}

/* The padding of one side, which depends on the remainder of the size over the stride. */
static Value *padding_for(Builder *b, const Node *node, const Window *window, Value *remainder,
                          bool is_front) {
    int64_t amounts[LONGEST_STRIDE];
    bool is_larger = is_front == node_string_is(node, "auto_pad", "", "SAME_LOWER");
    for (int64_t i = 0; i < window->stride; i++)
        amounts[i] = (max_int(window->extent - 1 - i, 0) + is_larger) / 2;
    return build_gather(b, build_ints(b, (Ints){amounts, (int)window->stride}), remainder, 0);
}

static bool pad_at_run_time(Node *node, const Attempt *attempt) {
    (void)attempt;
    Pool pool;
    bool pads_with_zeros = node->op != OP_MaxPool;
    if (!pads_to_same(node) || read_windows(node, &pool) || !write_kernel_shape(node) ||
        output_is_used(node, 1) || !dtype_is_float(in_type(node, 0)->dtype) ||
        (node->op == OP_AveragePool && !node_int(node, "count_include_pad", 0)))
        return false;
    node_remove_attr(node, "ceil_mode");
    Attr automatic = node_attr(node, "auto_pad");
    node_remove_attr(node, "auto_pad");
    node_remove_attr(node, "pads");
    if (!read_windows(node, &pool) || (pool.is_dilated && !convolves(node)))
        return false;
    node_set_attr(node, automatic);
    Builder b = dialect_at(node);
    int rank = pool.count + 2;
    Value *x = node_input(node, 0), *pads[2 * MAX_RANK], *zero = count_of(&b, 0);
    pads[0] = pads[1] = pads[rank] = pads[rank + 1] = zero;
    for (int i = 0; i < pool.count; i++) {
        const Window *window = &pool.axes[i];
        if (window->stride > LONGEST_STRIDE)
            return false;
        Value *last = count_sum(&b, build_size(&b, x, i + 2), -1);
        Value *stride = count_of(&b, window->stride);
        Value *covered = count_product(&b, count_quotient(&b, last, stride), stride);
        Value *remainder = count_difference(&b, last, covered);
        pads[i + 2] = padding_for(&b, node, window, remainder, true);
        pads[rank + i + 2] = padding_for(&b, node, window, remainder, false);
    }
    Value *filler = pads_with_zeros ? NULL : build_number_like(&b, x, -HUGE_VAL);
    node_set_input(node, 0,
                   BUILD(&b, Pad, x, build_concat(&b, (Values){pads, 2 * rank}, 0), filler));
    write_windows(node, &pool);
    return true;
}

/* An axis of length 1 goes in front of the only spatial one. */
static bool through_two_axes(Node *node, const Attempt *attempt) {
    (void)attempt;
    static const struct {
        const char *name;
        int64_t neutral;
    } lists[] = {{"kernel_shape", 1},   {"strides", 1},      {"dilations", 1},
                 {"output_padding", 0}, {"output_shape", 1}, {"pads", 0}};
    if (in_rank(node, 0) != 3 || node_ints(node, "output_shape").count > 1)
        return false;
    Builder b = dialect_at(node), own = builder_at(node);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        Ints list = node_ints(node, lists[i].name);
        int64_t longer[] = {lists[i].neutral, ints_at(list, 0, 0), 0, ints_at(list, 1, 0)};
        if (list.count)
            node_set_attr(node, attr_ints(b.ir, lists[i].name, (Ints){longer, 2 * list.count}));
    }
    Value *x = build_unsqueeze(&b, node_input(node, 0), INTS(2));
    Value *weight = convolves(node) ? build_unsqueeze(&b, node_input(node, 1), INTS(2)) : NULL;
    bool has_indices = output_is_used(node, 1);
    Node *planar = build_node(&own, node->op, VALUES(x, weight, node_input(node, 2)),
                              attrs_of(node), 1 + has_indices);
    Value *y = build_squeeze(&b, planar->outputs[0], INTS(2));
    Value *indices = has_indices ? build_squeeze(&b, planar->outputs[1], INTS(2)) : NULL;
    return !replace_outputs(node, VALUES(y, indices));
}

/* It computes the windows that it then skips, so the strides must be small. */
static bool stride_afterwards(Node *node, const Attempt *attempt) {
    (void)attempt;
    Pool pool;
    if (!read_windows(node, &pool) || output_is_used(node, 1) || node_int(node, "ceil_mode", 0))
        return false;
    int64_t steps[MAX_RANK], starts[MAX_RANK] = {0}, ends[MAX_RANK], skipped = 1;
    for (int i = 0; i < pool.count && skipped <= MOST_SKIPPED; i++) {
        skipped *= steps[i] = pool.axes[i].stride;
        ends[i] = INT64_MAX;
        pool.axes[i].stride = 1;
    }
    if (skipped == 1 || skipped > MOST_SKIPPED)
        return false;
    Builder b = dialect_at(node);
    Values inputs = VALUES(node_input(node, 0), node_input(node, 1), node_input(node, 2));
    Value *y = build_slice(&b, build_windowed(&b, node, inputs, &pool), (Ints){starts, pool.count},
                           (Ints){ends, pool.count}, axes_between(&b, 2, pool.count + 2),
                           (Ints){steps, pool.count});
    return !replace_outputs(node, VALUES(y));
}

#define FOR_WINDOWS(name, apply)                                                                   \
    {OP_Conv, name, apply, 0}, {OP_MaxPool, name, apply, 0}, {OP_AveragePool, name, apply, 0},     \
        {OP_LpPool, name, apply, 0}

const Cure windows_cures[] = {
    FOR_WINDOWS("spell-out-window", spell_out),
    FOR_WINDOWS("window-1d-to-2d", through_two_axes),
    {OP_ConvTranspose, "window-1d-to-2d", through_two_axes, 0},
    FOR_WINDOWS("pad-at-run-time", pad_at_run_time),
    {0},
};

/* These cost more than the cures of one operator, and are tried after them. */
const Cure strides_cures[] = {
    FOR_WINDOWS("stride-to-slice", stride_afterwards),
    {0},
};
