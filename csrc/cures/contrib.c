/* onnxruntime's fused operators, as the standard ones that they were fused from. No schema has
 * checked them: what does not fit makes a faulty node, which the driver rejects. */
#include "cures/contrib.h"

enum { RMS_NORM_SINCE = 23 };

Value *plus_optional(Builder *b, Value *x, Value *addend) {
    return addend ? BUILD(b, Add, x, addend) : x;
}

static Value *build_gelu(Builder *b, Value *x, bool by_tanh) {
    return BUILD_WITH(b, Gelu, ATTRS(by_tanh ? attr_string(b->ir, "approximate", "tanh") : NULL),
                      x);
}

static Value *gelu(Builder *b, Node *node) {
    Value *x = plus_optional(b, node_input(node, 0), node_input(node, 1));
    return build_gelu(b, x, node->op == OP_MsFastGelu);
}

static Value *quick_gelu(Builder *b, Node *node) {
    Value *x = node_input(node, 0);
    return BUILD(b, Mul, x,
                 BUILD(b, Sigmoid, times_number(b, x, node_float(node, "alpha", 1.702))));
}

static Value *product_gelu(Builder *b, Node *node) {
    Value *product = BUILD(b, MatMul, node_input(node, 0), node_input(node, 1));
    return build_gelu(b, plus_optional(b, product, node_input(node, 2)), true);
}

static Value *split_gelu(Builder *b, Node *node) {
    Value *x = BUILD(b, Add, node_input(node, 0), node_input(node, 1));
    int64_t half = fixed_size(x, -1) / 2;
    if (half < 1)
        return NULL;
    const Node *halves = build_split(b, x, x->type.rank - 1, INTS(half, half));
    return BUILD(b, Mul, halves->outputs[0], build_gelu(b, halves->outputs[1], false));
}

static Value *bias_add(Builder *b, Node *node) {
    return BUILD(b, Add, BUILD(b, Add, node_input(node, 0), node_input(node, 1)),
                 node_input(node, 2));
}

Attrs attrs_for(Builder *b, const Node *node, Op op) {
    const Schema *schema = schema_at(op, b->opset);
    Attr *attrs = NEW_ARRAY(b->ir->space.scratch, Attr, node->attr_count + 1);
    for (int i = 0; i < node->attr_count; i++)
        attrs[i] = schema_attr(schema, node->attrs[i]->name) ? node->attrs[i] : NULL;
    return (Attrs){attrs, node->attr_count};
}

/* FusedConv lists the parameters, and FusedGemm has an attribute for each. */
static Value *fused_activation(Builder *b, const Node *node, Value *x) {
    static const Op known[] = {
        OP_Relu, OP_Tanh,     OP_Sigmoid,  OP_LeakyRelu,       OP_HardSigmoid,
        OP_Elu,  OP_Softplus, OP_Softsign, OP_ThresholdedRelu, OP_Selu};
    static const char *const names[] = {"alpha", "beta", "gamma"};
    static const char *const sources[] = {"activation_alpha", "activation_beta",
                                          "activation_gamma"};
    const char *name = node_string(node, "activation", "");
    Attr list = node_attr(node, "activation_params"), attrs[COUNT_OF(names)] = {0};
    size_t listed = list ? list->n_floats : 0;
    if (same_string(name, "Clip") && listed == 2)
        return BUILD(b, Clip, x, build_number_like(b, x, list->floats[0]),
                     build_number_like(b, x, list->floats[1]));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (i < listed || node_attr(node, sources[i]))
            attrs[i] = attr_float(b->ir, names[i],
                                  i < listed ? list->floats[i] : node_float(node, sources[i], 0));
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (same_string(name, op_name(known[i])))
            return build_value(b, known[i], VALUES(x), (Attrs){attrs, COUNT_OF(names)});
    return *name ? NULL : x;
}

static Value *fused_layer(Builder *b, Node *node) {
    Op op = node->op == OP_MsFusedConv ? OP_Conv : OP_Gemm;
    Values inputs = VALUES(node_input(node, 0), node_input(node, 1), node_input(node, 2));
    Value *y = build_value(b, op, inputs, attrs_for(b, node, op));
    return fused_activation(b, node, plus_optional(b, y, node_input(node, 3)));
}

static Value *transposed_side(Builder *b, const Node *node, int index) {
    Value *x = node_input(node, index);
    int rank = x->type.rank;
    if (rank > 2 && node_int(node, index ? "transBatchB" : "transBatchA", 0))
        x = move_axis(b, x, 0, rank - 2);
    if (rank > 1 && node_int(node, index ? "transB" : "transA", 0))
        x = move_axis(b, x, rank - 1, rank - 2);
    return x;
}

/* A factor that shrinks goes first, so that nothing new overflows. */
static Value *fused_matmul(Builder *b, Node *node) {
    double alpha = node_float(node, "alpha", 1);
    bool shrinks = alpha > -1 && alpha < 1;
    Value *left = transposed_side(b, node, 0);
    Value *right = times_number(b, transposed_side(b, node, 1), shrinks ? alpha : 1);
    return times_number(b, BUILD(b, MatMul, left, right), shrinks ? 1 : alpha);
}

static Value *trilu(Builder *b, Node *node) {
    return BUILD_WITH(b, Trilu, attrs_for(b, node, OP_Trilu), node_input(node, 0),
                      node_input(node, 1));
}

static Value *rms_norm(Builder *b, Node *node) {
    b->opset = RMS_NORM_SINCE;
    return BUILD_WITH(b, RMSNormalization, attrs_for(b, node, OP_RMSNormalization),
                      node_input(node, 0), node_input(node, 1));
}

static Attr small_epsilon(Builder *b, const Node *node) {
    return attr_float(b->ir, "epsilon", node_float(node, "epsilon", 1e-12));
}

static bool skip_layer_norm(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = {node_ir(node), node, RMS_NORM_SINCE};
    bool centers = node->op == OP_MsSkipLayerNormalization;
    Value *sum = BUILD(&b, Add, node_input(node, 0), node_input(node, 1));
    sum = plus_optional(&b, sum, node_input(node, 3 + centers));
    Value *y = build_value(&b, centers ? OP_LayerNormalization : OP_RMSNormalization,
                           VALUES(sum, node_input(node, 2), centers ? node_input(node, 3) : NULL),
                           ATTRS(small_epsilon(&b, node)));
    return !replace_outputs(node, VALUES(y, NULL, NULL, sum));
}

static bool group_norm(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder builder = dialect_at(node), *b = &builder;
    Value *sum = node_input(node, 0), *skip = node_input(node, 3);
    int channels = node_int(node, "channels_last", 1) ? 3 : 1, dtype = sum->type.dtype;
    if (unfit_for_formula(node, node->input_count) || sum->type.rank != 4 ||
        (skip && channels == 1))
        return false;
    if (skip && skip->type.rank == 2)
        skip = build_unsqueeze(b, skip, INTS(1, 2));
    sum = plus_optional(b, plus_optional(b, sum, skip), node_input(node, 4));
    Attrs attrs = ATTRS(attr_int(b->ir, "num_groups", node_int(node, "groups", 0)),
                        node_attr(node, "epsilon"));
    Value *scale = build_cast(b, node_input(node, 1), dtype);
    Value *bias = build_cast(b, node_input(node, 2), dtype);
    Value *y =
        BUILD_WITH(b, GroupNormalization, attrs, move_axis(b, sum, channels, 1), scale, bias);
    if (node_int(node, "activation", 0))
        y = BUILD(b, Mul, y, BUILD(b, Sigmoid, y));
    return !replace_outputs(node, VALUES(move_axis(b, y, 1, channels), sum));
}

static bool embed(Node *node, const Attempt *attempt) {
    (void)attempt;
    enum { IDS, SEGMENT_IDS, WORDS, PLACES, SEGMENTS, SCALE, BIAS, MASK, PLACE_IDS };
    Builder builder = dialect_at(node), *b = &builder;
    Value *ids = node_input(node, IDS), *places = node_input(node, PLACE_IDS);
    Value *mask = node_input(node, MASK), *segments = node_input(node, SEGMENTS);
    places = places ? places : positions_below(b, build_size(b, ids, 1));
    Value *sum = build_gather(b, node_input(node, WORDS), ids, 0);
    sum = BUILD(b, Add, sum, build_gather(b, node_input(node, PLACES), places, 0));
    if (segments && node_input(node, SEGMENT_IDS))
        sum = BUILD(b, Add, sum, build_gather(b, segments, node_input(node, SEGMENT_IDS), 0));
    Value *y = BUILD_WITH(b, LayerNormalization, ATTRS(small_epsilon(b, node)), sum,
                          node_input(node, SCALE), node_input(node, BIAS));
    Value *one = build_scalar(b, DT_INT32, 1), *lengths;
    if (mask)
        lengths = build_reduce(b, OP_ReduceSum, build_cast(b, BUILD(b, Equal, mask, one), DT_INT32),
                               INTS(1), false);
    else
        lengths = BUILD(b, Expand, build_scalar(b, DT_INT32, 0), build_size(b, ids, 0));
    return !replace_outputs(node, VALUES(y, lengths, sum));
}

bool replace_by_formula(Node *node, const Formula *formulas) {
    Builder b = dialect_at(node);
    while (formulas->op != node->op)
        formulas++;
    Value *y = unfit_for_formula(node, formulas->ranked) ? NULL : formulas->build(&b, node);
    return y && !replace_outputs(node, VALUES(y));
}

#define FORMULAS(ROW)                                                                              \
    ROW(MsBiasAdd, 0, bias_add)                                                                    \
    ROW(MsBiasGelu, 0, gelu)                                                                       \
    ROW(MsBiasSplitGelu, 0, split_gelu)                                                            \
    ROW(MsFastGelu, 0, gelu)                                                                       \
    ROW(MsFusedConv, 0, fused_layer)                                                               \
    ROW(MsFusedGemm, 0, fused_layer)                                                               \
    ROW(MsFusedMatMul, 2, fused_matmul)                                                            \
    ROW(MsGelu, 0, gelu)                                                                           \
    ROW(MsGemmFastGelu, 0, product_gelu)                                                           \
    ROW(MsQuickGelu, 0, quick_gelu)                                                                \
    ROW(MsSimplifiedLayerNormalization, 0, rms_norm)                                               \
    ROW(MsTransposeMatMul, 2, fused_matmul)                                                        \
    ROW(MsTrilu, 0, trilu)

static bool unfuse(Node *node, const Attempt *attempt) {
    (void)attempt;
    static const Formula formulas[] = {FORMULAS(FORMULA_ROW)};
    return replace_by_formula(node, formulas);
}

const Cure contrib_cures[] = {
    {OP_MsEmbedLayerNormalization, UNFUSE, embed, 0},
    {OP_MsGroupNorm, UNFUSE, group_norm, 0},
    {OP_MsSkipGroupNorm, UNFUSE, group_norm, 0},
    {OP_MsSkipLayerNormalization, UNFUSE, skip_layer_norm, 0},
    {OP_MsSkipSimplifiedLayerNormalization, UNFUSE, skip_layer_norm, 0},
    FORMULAS(CURE_ROW){0},
};
