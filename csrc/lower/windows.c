/* The cosine windows and the mel filter bank. */
#include "lower/formula.h"

enum { HAMMING_COEFFICIENTS_SINCE = 29 };

/* level - first * cos(t) + second * cos(2t) */
typedef struct Window {
    double level, first, second;
} Window;

static const Window old_hamming = {25.0 / 46, 21.0 / 46, 0};

static Window window_of(const Node *node) {
    if (node->op == OP_HannWindow)
        return (Window){0.5, 0.5, 0};
    if (node->op == OP_BlackmanWindow)
        return (Window){0.42, 0.5, 0.08};
    if (node->schema->since < HAMMING_COEFFICIENTS_SINCE)
        return old_hamming;
    return (Window){node_float(node, "alpha", 0.54F), node_float(node, "beta", 0.46F), 0};
}

static int result_type(const Node *node) {
    return (int)node_int(node, "output_datatype", DT_FLOAT);
}

static const char *decompose_window(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 0);
    if (problem)
        return problem;
    Builder builder = dialect_at(node), *b = &builder;
    Tensor **folded = evaluate_node(node);
    if (folded && folded[0])
        return replace_outputs(node, VALUES(build_constant(b, folded[0])));
    int working = working_float(result_type(node));
    Window window = window_of(node);
    Value *size = count_from(b, node_input(node, 0)), *period = build_cast(b, size, working);
    if (!node_int(node, "periodic", 1))
        period = plus_number(b, period, -1);
    Value *angle = BUILD(b, Div, build_cast(b, positions_below(b, size), working), period);
    angle = times_number(b, angle, 2 * PI);
    Value *y = plus_number(b, times_number(b, BUILD(b, Cos, angle), -window.first), window.level);
    if (window.second != 0)
        y = BUILD(b, Add, y,
                  times_number(b, BUILD(b, Cos, times_number(b, angle, 2)), window.second));
    return replace_outputs(node, VALUES(build_cast(b, y, result_type(node))));
}

static const char *hamming_down(Node *node, Goal goal) {
    Window window = window_of(node);
    if (window.level != (float)old_hamming.level || window.first != (float)old_hamming.first)
        return decompose_window(node, goal);
    node_remove_attr(node, "alpha");
    node_remove_attr(node, "beta");
    return NULL;
}

static const char *hamming_up(Node *node, Goal goal) {
    if (result_type(node) == DT_DOUBLE) /* attributes would round the coefficients */
        return decompose_window(node, goal);
    node_set_attr(node, attr_float(node_ir(node), "alpha", old_hamming.level));
    node_set_attr(node, attr_float(node_ir(node), "beta", old_hamming.first));
    return NULL;
}

/* The frequency bins at which the triangles start, peak and end. They are rounded down, so they are
 * found in double precision. The mel scale's factor cancels, which leaves log(1 + f / 700). */
static Value *mel_corners(Builder *b, const Node *node, Value *bands, Value *length) {
    const double knee = 700;
    Value *edges[2], *count = count_sum(b, bands, 2);
    for (int i = 0; i < 2; i++) {
        Value *hertz = build_cast(b, node_input(node, 3 + i), DT_DOUBLE);
        edges[i] = BUILD(b, Log, plus_number(b, over_number(b, hertz, knee), 1));
    }
    Value *span = BUILD(b, Sub, edges[1], edges[0]);
    Value *step = BUILD(b, Div, span, build_cast(b, count, DT_DOUBLE));
    Value *mels = BUILD(b, Mul, build_cast(b, positions_below(b, count), DT_DOUBLE), step);
    Value *growth = plus_number(b, BUILD(b, Exp, BUILD(b, Add, mels, edges[0])), -1);
    Value *hertz = times_number(b, growth, knee);
    Value *bins = BUILD(b, Mul, hertz, build_cast(b, count_sum(b, length, 1), DT_DOUBLE));
    bins = BUILD(b, Div, bins, build_cast(b, node_input(node, 2), DT_DOUBLE));
    return build_cast(b, bins, DT_INT64);
}

static const char *decompose_mel(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 0);
    if (problem)
        return problem;
    Builder builder = dialect_at(node), *b = &builder;
    int working = working_float(result_type(node));
    Value *bands = count_from(b, node_input(node, 0)), *length = count_from(b, node_input(node, 1));
    Value *corners = build_cast(b, mel_corners(b, node, bands, length), working);
    Value *start = build_span(b, corners, 0, 0, -2), *peak = build_span(b, corners, 0, 1, -1);
    Value *end = build_span(b, corners, 0, 2, INT64_MAX);
    Value *bins = positions_below(b, count_sum(b, count_quotient(b, length, count_of(b, 2)), 1));
    bins = build_unsqueeze(b, build_cast(b, bins, working), INTS(1));
    Value *rise = BUILD(b, Sub, peak, start), *fall = BUILD(b, Sub, end, peak);
    Value *width = BUILD(b, Where, BUILD(b, Less, bins, peak), rise, fall);
    /* A side without width still has its peak. */
    width = BUILD(b, Max, width, build_scalar(b, working, 1));
    Value *height = BUILD(b, Sub, width, BUILD(b, Abs, BUILD(b, Sub, bins, peak)));
    Value *y = BUILD(b, Div, BUILD(b, Relu, height), width);
    return replace_outputs(node, VALUES(build_cast(b, y, result_type(node))));
}

const Lowering windows_lowerings[] = {
    {OP_BlackmanWindow, 17, decompose_window, NULL, 9, NULL},
    {OP_HammingWindow, 17, decompose_window, NULL, 9, NULL},
    {OP_HammingWindow, 29, hamming_down, hamming_up, 0, NULL},
    {OP_HannWindow, 17, decompose_window, NULL, 9, NULL},
    {OP_MelWeightMatrix, 17, decompose_mel, NULL, 9, NULL},
    {0},
};
