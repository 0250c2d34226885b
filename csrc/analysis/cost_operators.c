/* What each operator costs. Biases, activations and normalization count as nothing. */
#include "analysis/cost.h"
#include "ops/einsum.h"

/* Sizes to multiply. A NULL among them is unknown. */
typedef struct Product {
    Node *node;
    Costs *costs;
    VEC(Dim) sizes;
} Product;

static void times(Product *product, Dim size) {
    VEC_PUSH(node_ir(product->node)->space.scratch, product->sizes, size);
}

static void times_number(Product *product, int64_t number) {
    times(product, dim_of(product->node, number));
}

static void times_axes(Product *product, const Type *type, int first, int last_left_out) {
    if (!type->dims)
        times(product, NULL);
    for (int i = first; type->dims && i < type->rank - last_left_out; i++)
        times(product, type->dims[i]);
}

static const Type *result_of(const Node *node) {
    static const Type unknown;
    return node_output(node, 0) ? &node->outputs[0]->type : &unknown;
}

/* Records the product so far, and starts another. */
static bool finish(Product *product) {
    Cost *cost = cost_add(product->costs, product->node);
    for (size_t i = 0; i < product->sizes.count; i++)
        if (!cost_multiply(cost, node_ir(product->node), product->sizes.items[i]))
            cost->problem = "a size is unknown, or depends on data";
    product->sizes.count = 0;
    return !cost->problem;
}

/* Of two sizes that must be equal. */
static Dim better_known(Dim a, Dim b) {
    return dim_is_constant(b) || !dim_is_resolved(a) ? b : a;
}

static void count_convolution(Product *product, int weight) {
    const Node *node = product->node;
    times_axes(product, node->op == OP_ConvTranspose ? in_type(node, 0) : result_of(node), 0, 0);
    times_axes(product, in_type(node, weight), 1, 0);
}

/* The axis that a product sums over, given the attributes that move it. */
static Dim inner_size(const Node *node, int index, bool is_last, const char *moves_batch) {
    if (is_last || in_rank(node, index) == 1)
        return in_dim(node, index, -1);
    return in_dim(node, index, node_int(node, moves_batch, 0) ? 0 : -2);
}

static void count_matrix_product(Product *product, int right) {
    const Node *node = product->node;
    times_axes(product, result_of(node), 0, 0);
    times(product,
          better_known(inner_size(node, 0, !node_int(node, "transA", 0), "transBatchA"),
                       inner_size(node, right, node_int(node, "transB", 0), "transBatchB")));
}

static void count_packed_product(Product *product, int left) {
    times_axes(product, in_type(product->node, left), 0, 1);
    times(product, attr_dim(product->node, "K"));
    times(product, attr_dim(product->node, "N"));
}

static void count_recurrent(Product *product, int gates) {
    const Node *node = product->node;
    Dim hidden = attr_dim(node, "hidden_size"), width = in_dim(node, 0, 2);
    if (node->schema) {
        hidden = better_known(hidden, in_dim(node, 2, 2));
        width = better_known(width, in_dim(node, 1, 2));
    }
    times_axes(product, in_type(node, 0), 0, 1);
    times_number(product, node_string_is(node, "direction", "", "bidirectional") ? 2 : 1);
    times_number(product, gates);
    times(product, hidden);
    times(product, dim_add(width, hidden));
}

/* Scores and the weighted sum, where the widths are those of all heads together. */
static void times_attention(Product *product, Dim keys, Dim query_width, Dim value_width) {
    const Type *result = result_of(product->node);
    times(product, result->dims && result->rank > 2 ? result->dims[0] : NULL);
    times(product, result->dims && result->rank > 2 ? result->dims[result->rank - 2] : NULL);
    times(product, keys);
    times(product, dim_add(query_width, value_width));
}

/* Whether or not the heads have an axis of their own. */
static Dim width_of_heads(const Type *type) {
    if (type_has_rank(type, 4))
        return dim_mul(type->dims[1], type->dims[3]);
    return type_has_rank(type, 3) ? type->dims[2] : NULL;
}

static Dim with_past(const Node *node, Dim length, int past) {
    return node_input(node, past) ? dim_add(length, in_dim(node, past, -2)) : length;
}

static void count_attention(Product *product, int past) {
    const Node *node = product->node;
    times_attention(product, with_past(node, in_dim(node, 1, -2), past),
                    width_of_heads(in_type(node, 0)), width_of_heads(result_of(node)));
}

static void count_multi_head_attention(Product *product, int past) {
    enum { SHARED_LENGTH = 8 };
    const Node *node = product->node;
    int source = node_input(node, 1) ? 1 : 0;
    Dim keys = in_dim(node, source, in_rank(node, source) == 4 ? 2 : 1);
    Dim width = width_of_heads(result_of(node));
    keys = node_input(node, SHARED_LENGTH) ? dim_add(keys, in_scalar(node, SHARED_LENGTH))
                                           : with_past(node, keys, past);
    times_attention(product, keys, in_rank(node, 0) == 3 ? in_dim(node, 0, 2) : width, width);
}

static void count_group_query_attention(Product *product, int total_length) {
    Dim width = width_of_heads(result_of(product->node));
    times_attention(product, in_scalar(product->node, total_length), width, width);
}

static void count_projecting_attention(Product *product, int past) {
    const Node *node = product->node;
    times_axes(product, in_type(node, 0), 0, 1);
    times_axes(product, in_type(node, 1), 0, 0);
    if (!finish(product))
        return;
    Dim values = width_of_heads(result_of(node));
    bool shares = node_int(node, "past_present_share_buffer", 0);
    times_attention(product, shares ? NULL : with_past(node, in_dim(node, 0, 1), past),
                    dim_div_int(dim_sub(in_dim(node, 1, 1), values), 2), values);
}

/* Each step writes the state and reads it for the result. A delta rule reads it once more. */
static void count_linear_attention(Product *product, int value) {
    const Node *node = product->node;
    bool is_delta = strstr(node_string(node, "update_rule", "gated_delta"), "delta") != NULL;
    times_axes(product, in_type(node, 0), 0, 1);
    times(product, dim_div(in_dim(node, 0, 2), attr_dim(node, "q_num_heads")));
    times(product, dim_add(dim_mul_int(in_dim(node, value, 2), is_delta ? 2 : 1),
                           width_of_heads(result_of(node))));
}

static void count_experts(Product *product, int first_weight) {
    enum { LAYERS = 3 };
    const Node *node = product->node;
    Dim weights = dim_of(node, 0);
    for (int i = first_weight; i < first_weight + 2 * LAYERS; i += 2)
        if (node_input(node, i))
            weights = dim_add(weights, dim_mul(in_dim(node, i, 1), in_dim(node, i, 2)));
    times_axes(product, in_type(node, 0), 0, 1);
    times_number(product, node_int(node, "k", 1));
    times(product, weights);
}

static void mark_labels(bool *marked, const Labels *labels) {
    for (int i = 0; i < labels->count; i++)
        marked[labels->items[i]] = true;
}

/* Operands are multiplied from left to right, and an axis is summed once nothing else needs it. */
static void count_einsum(Product *product, int unused) {
    (void)unused;
    Node *node = product->node;
    const Equation *equation = node->input_count > 1 ? parse_equation(node) : NULL;
    if (!equation) {
        times(product, node->input_count > 1 ? NULL : dim_of(node, 0));
        return;
    }
    int last_use[LABEL_COUNT] = {0};
    for (int i = 0; i <= node->input_count; i++) {
        const Labels *labels = i < node->input_count ? &equation->inputs[i] : &equation->output;
        for (int j = 0; j < labels->count; j++)
            last_use[labels->items[j]] = i;
    }
    bool earlier[LABEL_COUNT] = {0};
    for (int i = 1; i < node->input_count && (i == 1 || finish(product)); i++) {
        bool own[LABEL_COUNT] = {0};
        mark_labels(earlier, &equation->inputs[i - 1]);
        mark_labels(own, &equation->inputs[i]);
        times_number(product, 1);
        for (int label = 0; label < LABEL_COUNT; label++)
            if (earlier[label] ? last_use[label] >= i : own[label] && last_use[label] > i)
                times(product, equation->sizes[label]);
    }
}

typedef struct CostRule {
    Op op;
    int argument;
    void (*count)(Product *product, int argument);
} CostRule;

static const CostRule rules[] = {
    {OP_Attention, 4, count_attention},
    {OP_CausalConvWithState, 1, count_convolution},
    {OP_Conv, 1, count_convolution},
    {OP_ConvInteger, 1, count_convolution},
    {OP_ConvTranspose, 1, count_convolution},
    {OP_DeformConv, 1, count_convolution},
    {OP_Einsum, 0, count_einsum},
    {OP_GRU, 3, count_recurrent},
    {OP_Gemm, 1, count_matrix_product},
    {OP_GroupedMatMul, 1, count_matrix_product},
    {OP_LSTM, 4, count_recurrent},
    {OP_LinearAttention, 2, count_linear_attention},
    {OP_MatMul, 1, count_matrix_product},
    {OP_MatMulInteger, 1, count_matrix_product},
    {OP_QLinearConv, 3, count_convolution},
    {OP_QLinearMatMul, 3, count_matrix_product},
    {OP_RNN, 1, count_recurrent},

    {OP_MsAttention, 4, count_projecting_attention},
    {OP_MsDynamicQuantizeLSTM, 4, count_recurrent},
    {OP_MsDynamicQuantizeMatMul, 1, count_matrix_product},
    {OP_MsFusedConv, 1, count_convolution},
    {OP_MsFusedGemm, 1, count_matrix_product},
    {OP_MsFusedMatMul, 1, count_matrix_product},
    {OP_MsGemmFastGelu, 1, count_matrix_product},
    {OP_MsGroupQueryAttention, 6, count_group_query_attention},
    {OP_MsMatMulBnb4, 0, count_packed_product},
    {OP_MsMatMulIntegerToFloat, 1, count_matrix_product},
    {OP_MsMatMulNBits, 0, count_packed_product},
    {OP_MsMoE, 2, count_experts},
    {OP_MsMultiHeadAttention, 6, count_multi_head_attention},
    {OP_MsQAttention, 8, count_projecting_attention},
    {OP_MsQGemm, 3, count_matrix_product},
    {OP_MsQLinearConv, 3, count_convolution},
    {OP_MsTransposeMatMul, 1, count_matrix_product},

    {OP_MsQMoE, 0, NULL},
    {OP_Unknown, 0, NULL},
};

void add_operator_costs(Costs *costs, Node *node) {
    const CostRule *rule = rules, *end = rules + COUNT_OF(rules);
    while (rule < end && rule->op != node->op)
        rule++;
    if (rule == end)
        return;
    if (!rule->count || node->fault) {
        cost_add(costs, node)->problem =
            rule->count ? node->fault_message : "the cost of this operator is not known";
        return;
    }
    Product product = {.node = node, .costs = costs};
    rule->count(&product, rule->argument);
    if (product.sizes.count)
        finish(&product);
}
